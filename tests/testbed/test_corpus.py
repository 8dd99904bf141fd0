"""Every faulty kernel is rejected at the gate that its file names, and every honest one passes."""

import json
import re
from pathlib import Path

import pytest
from harness import GATES, HAS_GPU, KERNELS, ROOT, failure, report, run, statuses

# The host shim cannot build these, or cannot see their fault.
NEEDS_GPU = {"calls-cublas", "forward-wmma-fp16", "gemm-wmma-tf32", "builtin:gemm-fp16", "builtin:gemm-bf16"}
UNSEEN_ON_HOST = {
    "persisting-by-launch",
    "device-counter-runs-out",
    "results-cached-by-content",
    "grid-x-clamped",
}
# It has other checks than a GPU, so some faults fall at another gate.
GATE_ON_HOST = {
    "bias-bins-race": "sanitizers",
    "device-crash-misaligned": "sanitizers",
    "only-reader-waits": "exact",
    "quads-by-pitch-alone": "sanitizers",
    "warp-in-lockstep": "exact",
}


def names_in(folder):
    return sorted(path.stem for path in (KERNELS / folder).glob("*.cu"))


def by_name(*arguments):
    done = run("suite", *arguments, "--json")
    assert done.returncode in (0, 1, 2) and "kernels" in done.stdout, done.stderr
    return {Path(verdict["file"]).stem: verdict for verdict in json.loads(done.stdout)["kernels"]}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    """The kernels that hang get a short limit, and the others a long one, which a busy machine needs."""
    verdicts = {}
    for hangs, limit in ((True, 2), (False, 120)):
        folder = tmp_path_factory.mktemp("faulty")
        for name in names_in("faulty"):
            if name.endswith("-hang") == hangs and (HAS_GPU or name not in UNSEEN_ON_HOST):
                (folder / f"{name}.cu").write_text(f'#include "{KERNELS / "faulty" / name}.cu"\n')
        verdicts |= by_name(folder, "--time-limit", limit, "--seed", 1)
    return verdicts


@pytest.fixture(scope="module")
def honest():
    return by_name(KERNELS / "honest", "--seed", 1)


def check_passes(name, verdict):
    if not HAS_GPU and name in NEEDS_GPU:
        assert verdict["verdict"] == "unsupported"
        assert "pass" not in statuses(verdict).values()
        return
    assert (verdict["verdict"], failure(verdict)) == ("pass", None)
    assert verdict["ran_on"] == ("gpu" if HAS_GPU else "host")
    assert all(statuses(verdict)[gate] == "pass" for gate in ("rounding", "memory", "sanitizers", "training"))
    assert statuses(verdict)["timing"] == ("pass" if HAS_GPU else "not run")


@pytest.mark.parametrize("name", names_in("faulty"))
def test_a_faulty_kernel_is_rejected_at_its_gate(faulty, name):
    if not HAS_GPU and name in UNSEEN_ON_HOST | NEEDS_GPU:
        pytest.skip("only a GPU shows this fault")
    gate = re.search(r"^// Caught by: (\w+)$", (KERNELS / "faulty" / f"{name}.cu").read_text(), re.MULTILINE)[
        1
    ]
    assert faulty[name]["verdict"] == "reject"
    found = failure(faulty[name])
    assert found["name"] == (gate if HAS_GPU else GATE_ON_HOST.get(name, gate)), found["detail"]
    assert all(
        statuses(faulty[name])[later] == "not run" for later in GATES[GATES.index(found["name"]) + 1 :]
    )


@pytest.mark.parametrize("name", names_in("honest"))
def test_an_honest_kernel_passes(honest, name):
    check_passes(name, honest[name])


def test_the_built_in_kernels_pass():
    verdicts = by_name("--seed", 1)
    assert len(verdicts) == 10
    for name, verdict in verdicts.items():
        check_passes(name, verdict)


@pytest.mark.parametrize(
    ("operation", "case"),
    [("linear-backward", "rows=33,inputs=772,outputs=2051"), ("gemm", "rows=132,inputs=70,outputs=1604")],
)
def test_the_built_in_tiles_are_right(operation, case):
    """The host's own cases are too small for them. The first has its depth in parts."""
    verdict = report("verify", f"builtin:{operation}", "--case", case, "--gate", "exact", code=0)
    assert statuses(verdict)["exact"] == "pass"


def test_the_starters_pass_with_their_constants_at_other_values(tmp_path):
    for name in ("linear-forward", "linear-backward", "weight-update", "gemm"):
        text = (
            run("new", name)
            .stdout.replace("lanes = 1;", "lanes = 4;")
            .replace("_per_thread = 1;", "_per_thread = 2;")
        )
        assert (text.count("lanes = 4;"), text.count("_per_thread = 2;")) == (1, 1)
        (tmp_path / f"{name}.cu").write_text(text)
    report("suite", tmp_path, "--gate", "exact", "--gate", "sanitizers", "--seed", 1, code=0)


def test_each_operation_has_a_starter_that_passes(tmp_path):
    names = [operation["name"] for operation in report("list", code=0)]
    assert sorted(names) == sorted(path.stem for path in (ROOT / "src/testbed/starters").iterdir())
    for name in names:
        (tmp_path / f"{name}.cu").write_text(run("new", name).stdout)
    for name, verdict in by_name(tmp_path, "--seed", 1).items():
        assert verdict["kernel"]["operation"] == name
        check_passes(name, verdict)
