"""A translated function meets the same runner as a kernel: initcheck, --seeds and --all."""

import json
import shlex

import pytest
from harness import failure, report, statuses

SOURCE = "void twice(int n, const float* x, float* y) { for (int i = 0; i < n; ++i) y[i] = 2 * x[i]; }\n"
LAUNCHER = """#include "kernel.cu"
cudaError_t twice_launch(int n, const float* x, float* y, cudaStream_t stream) {
  kernel<<<(n + 63) / 64, 64, 0, stream>>>(n, x, y);
  return cudaGetLastError();
}
"""
RIGHT = "y[i] = 2 * x[i];"


def parameter(name, kind, *, array):
    return {"name": name, "array": array, "bytes": 4, "members": [{"offset": 0, "type": kind}]}


def case(size, *, whole=True, values=()):
    """With `values`, a quarter of x comes from those, at places that the fill's seed picks."""
    fill = {"order": "random", "low": 1, "high": 9, "whole": whole, "seed": 1, "shift": 0, "values": []}
    return {"irregular": False, "arguments": [size, fill | {"values": list(values)}, fill]}


def bundle(folder, body, cases=None):
    """The kernel's thread i runs `body`, if i < n."""
    parameters = [parameter("n", "int", array=False), *(parameter(x, "float", array=True) for x in "xy")]
    function = {
        "name": "twice",
        "callee": "twice",
        "language": "c",
        "returns": False,
        "parameters": parameters,
    }
    header = {"format": "perceptile-bundle", "format_version": 1, "function": function}
    cases = cases or [case(5), case(7, whole=False), case(3000), case(3001, whole=False)]
    (folder / "bundle.json").write_text(json.dumps(header))
    (folder / "cases.json").write_text(json.dumps({"cases": cases, "timed": []}))
    (folder / "source.c").write_text(SOURCE)
    (folder / "launcher.cu").write_text(LAUNCHER)
    (folder / "kernel.cu").write_text(f"""__global__ void kernel(int n, const float* x, float* y) {{
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) {{ {body} }}
}}
""")
    return folder


def details(verdict):
    return {gate["name"]: gate["detail"] for gate in verdict["gates"]}


def test_a_right_translation_passes_initcheck_and_every_seed(tmp_path):
    verdict = report("verify", bundle(tmp_path, RIGHT), "--seeds", 3, code=0)
    assert "initcheck" in details(verdict)["sanitizers"]
    for gate in ("exact", "rounding", "memory", "sanitizers"):
        assert details(verdict)[gate].endswith("in each of 3 seeds")
    assert verdict["parallel"]


def test_initcheck_finds_a_read_of_an_output_that_leaves_the_results_right(tmp_path):
    folder = bundle(tmp_path, "if (*(volatile float*)&y[i] == 12345.5F) y[i] = 0; " + RIGHT)
    report("verify", folder, "--gate", "exact", code=0)
    found = failure(report("verify", folder, code=1))
    assert found["name"] == "sanitizers"
    assert found["detail"].startswith("initcheck")
    assert "on the input n = " in found["detail"]


def test_further_seeds_find_a_fault_that_the_stored_cases_miss_and_it_replays(tmp_path):
    cases = [case(4, values=[-7]), case(3000)]
    folder = bundle(tmp_path, "y[i] = i == 0 && x[i] == -7 ? 0 : 2 * x[i];", cases)
    report("verify", folder, "--gate", "exact", code=0)
    found = failure(report("verify", folder, "--gate", "exact", "--seed", 1, "--seeds", 30, code=1))
    assert found["name"] == "exact"
    assert found["detail"].startswith("y[0] is 0")
    again = failure(report(*shlex.split(found["replay"])[1:], code=1))
    assert (again["detail"], again["replay"]) == (found["detail"], found["replay"])


@pytest.mark.parametrize(("flags", "failed"), [([], {"exact"}), (["--all"], {"exact", "rounding", "memory"})])
def test_all_goes_on_after_a_gate_has_failed(tmp_path, flags, failed):
    spoils_input = "if (n == 3000 && i == 0) const_cast<float*>(x)[0] = -1;"
    folder = bundle(tmp_path, f"y[i] = 2 * x[i] + (n < 10); {spoils_input}")
    verdict = report("verify", folder, *flags, code=1)
    assert {name for name, status in statuses(verdict).items() if status == "fail"} == failed
    assert statuses(verdict)["parallel"] == ("pass" if flags else "not run")
    last = [gate for gate in verdict["gates"] if gate["status"] == "fail"][-1]
    assert statuses(report(*shlex.split(last["replay"])[1:], code=1))[last["name"]] == "fail"


def test_a_cuda_function_that_the_shim_lacks_is_no_rejection(tmp_path):
    folder = bundle(tmp_path, RIGHT)
    declared = 'extern "C" cudaError_t cudaProfilerStop();\ncudaError_t twice_launch'
    text = LAUNCHER.replace("cudaError_t twice_launch", declared).replace(
        "cudaGetLastError", "cudaProfilerStop"
    )
    (folder / "launcher.cu").write_text(text)
    verdict = report("verify", folder, "--device", "cpu", code=2)
    assert verdict["reason"] == "it needs a GPU: the host shim lacks cudaProfilerStop"
