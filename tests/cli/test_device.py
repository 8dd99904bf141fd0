"""What `--device auto` does with a GPU that it cannot use. A mock of the driver describes the card."""

import subprocess
from pathlib import Path

import pytest
from support import refusal_of, result_of, run, train

MOCK = """
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int* count) { *count = 1; return 0; }
int cuDeviceGet(int* device, int index) { *device = index; return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) {
  *value = which == 75 ? CAPABILITY / 10 : CAPABILITY % 10;
  return which != 75 && which != 76;
}
"""


def mock_driver(version, capability):
    """The environment of a machine with that driver and card."""
    numbers = [f"-DVERSION={version}", f"-DCAPABILITY={capability}"]
    command = ["cc", "-shared", "-fPIC", *numbers, "-xc", "-", "-o", "libcuda.so.1"]
    subprocess.run(command, input=MOCK, text=True, check=True)
    return {"LD_LIBRARY_PATH": str(Path.cwd())}


def test_a_card_that_is_too_old_leaves_the_work_to_the_cpu(digits):
    machine = mock_driver(12040, 61)
    _, log = run(*train(digits, "run", device="auto", engine=None), environment=machine)
    assert "using the CPU, because the GPU is too old: it has compute capability 6.1" in log
    assert "device  cpu" in log
    _, log = run(*train(digits, "other", device="cpu", engine=None), environment=machine)
    assert "because" not in log


def test_a_card_that_another_build_could_use_stops_every_command(digits):
    machine = mock_driver(12020, 86)
    reason = refusal_of(*train(digits, "run", device="cuda"), environment=machine)
    if "failed to start" in reason:
        pytest.skip("it needs a build without CUDA, or with CUDA 13 or later")
    advice = "-DPERCEPTILE_CUDA=ON" if "no GPU support" in reason else "rebuild with CUDA 12"
    assert result_of(*train(digits, "run", device="cpu", engine=None), environment=machine)["device"] == "cpu"
    for command in (
        train(digits, "other", device="auto"),
        train(digits, "other", device="auto", members=2),
        ["eval", "run/best.safetensors", "--data", digits],
        ["predict", "--device", "auto", "--model", "run/best.safetensors", digits],
    ):
        _, message = run(*command, code=2, environment=machine)
        assert advice in message
        assert "--device cpu" in message
    assert not Path("other").exists()
