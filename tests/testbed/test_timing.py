"""The timing gate tells a real difference from noise. It needs a GPU to itself."""

import pytest
from harness import HAS_GPU, KERNELS, report

pytestmark = pytest.mark.skipif(not HAS_GPU, reason="nothing is timed on the host")

TIMING = ("--gate", "timing")
CASE = ("--case", "rows=64,outputs=128,activation=3")


def repeating(file, launches):
    """A right kernel whose time is in proportion to `launches`, on any case and card."""
    file.write_text(f"""#include "{KERNELS / "kernel.cuh"}"
cudaError_t launch(const ActivationForward& args, float*, cudaStream_t stream) {{
  for (int i = 1; i < {launches}; ++i) run(correct<ActivationForward>, stream, args);
  return run(correct<ActivationForward>, stream, args);
}}
const perceptile_kernel perceptile_exported_kernel = describe<ActivationForward, launch>("repeating");
""")
    return file


def ratios(*arguments):
    timings = report("verify", *arguments, *TIMING, code=0)["timings"]
    found = [timing["overall"]["to_baseline"] for timing in timings]
    print(*(f"{one['ratio']:.3f} [{one['low']:.3f}, {one['high']:.3f}]" for one in found), sep="\n")
    return found


def test_a_kernel_differs_from_itself_at_most_once_in_twenty(tmp_path):
    file = repeating(tmp_path / "kernel.cu", 1)
    found = ratios(file, "--against", file, *CASE, "--seeds", 20)
    assert len(found) == 20
    assert sum(one["differs"] for one in found) <= 1


def test_a_tenth_more_work_is_flagged(tmp_path):
    (found,) = ratios(repeating(tmp_path / "a.cu", 11), "--against", repeating(tmp_path / "b.cu", 10), *CASE)
    assert found["differs"]
    assert found["low"] > 1


def test_a_baseline_flags_a_tenth_more_work(tmp_path):
    saved = tmp_path / "saved.json"
    repeating(tmp_path / "kernel.cu", 10)
    report("suite", tmp_path, *TIMING, "--save", saved, code=0)
    repeating(tmp_path / "kernel.cu", 11)
    (change,) = report("suite", tmp_path, *TIMING, "--baseline", saved, code=1)["changes"]
    print(change)
    assert change["change"] == "slower"


def test_timing_reports_the_baseline_and_cublas():
    timing = report("verify", KERNELS / "honest/backward-kahan.cu", "--gate", "timing", code=0)["timings"][0]
    assert timing["peer"] == "cuBLAS"
    assert "64 x 1600 x 128" in [case["name"] for case in timing["cases"]]
    assert len(timing["steps"]) == 2
    for speed in (case[mode] for case in timing["cases"] for mode in ("warm", "cold")):
        assert 0 < speed["to_peer"]["low"] <= speed["to_peer"]["ratio"] <= speed["to_peer"]["high"]
