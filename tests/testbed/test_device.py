"""What the testbed and the translator do with a GPU that they cannot use. The driver is a mock."""

import subprocess

import pytest
from harness import PROGRAM, ROOT, run

MOCK = """
static const int cards[] = {CARDS};
int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int* version) { *version = VERSION; return 0; }
int cuDeviceGetCount(int* count) { *count = sizeof cards / sizeof *cards; return 0; }
int cuDeviceGet(int* device, int index) { *device = index; return 0; }
int cuDeviceGetAttribute(int* value, int which, int device) {
  *value = which == 75 ? cards[device] / 10 : cards[device] % 10;
  return which != 75 && which != 76;
}
"""


@pytest.fixture(params=["perceptile-testbed", "perceptile-translate"])
def on_machine(request, tmp_path):
    """Runs a short job of either program on a machine with that driver and cards of those capabilities."""
    program = PROGRAM.with_name(request.param)
    if not program.exists():
        pytest.skip("there is no translator")
    job = ["verify", "builtin:activation-forward", "--gate", "build"]
    if request.param == "perceptile-translate":
        job = [ROOT / "tests/translate/bundle-v1/source.c", "-o", tmp_path / "bundle"]

    def start(version, cards, device):
        numbers = [f"-DVERSION={version}", f"-DCARDS={cards}"]
        command = ["cc", "-shared", "-fPIC", *numbers, "-xc", "-", "-o", tmp_path / "libcuda.so.1"]
        subprocess.run(command, input=MOCK, text=True, check=True)
        return run(*job, "--device", device, program=program, LD_LIBRARY_PATH=str(tmp_path))

    return start


def test_a_card_that_is_too_old_leaves_the_work_to_the_host_shim(on_machine):
    done = on_machine(12040, "61", "auto")
    assert done.returncode == 0, done.stderr
    assert "using the host shim, because the GPU is too old: it has compute capability 6.1" in done.stderr
    done = on_machine(12040, "61", "cuda")
    assert done.returncode == 2
    assert "too old" in done.stderr
    assert "--device cpu" in done.stderr


def test_a_card_that_another_build_could_use_stops_the_program(on_machine):
    reason = on_machine(12020, "86", "cuda").stderr
    if "failed to start" in reason:
        pytest.skip("it needs a build without CUDA, or with CUDA 13 or later")
    advice = "-DPERCEPTILE_CUDA=ON" if "no GPU support" in reason else "rebuild with CUDA 12"
    for cards, device in (("86", "auto"), ("61,86", "auto"), ("86", "cuda"), ("61,86", "cuda:1")):
        done = on_machine(12020, cards, device)
        assert done.returncode == 2
        assert advice in done.stderr
        assert "--device cpu" in done.stderr
    done = on_machine(12020, "86", "cpu")
    assert done.returncode == 0, done.stderr
    assert "because" not in done.stderr
