import json
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors
from outside import BUILD, ROOT, attempt, error_rates, run

EXAMPLES = ROOT / "examples"
SAMPLE = ROOT / "data" / "sample"
PROGRAM = BUILD / "bin" / "perceptile"


def check_digits(output):
    """The example learnt, and the program finds in its file the error that it printed."""
    (rate,) = error_rates(output)
    assert rate <= 0.2  # guessing gives 0.9
    result = json.loads(run(PROGRAM, "eval", "digits.safetensors", "--data", "sample", "--json"))
    assert result["errors"] / result["count"] == rate


def test_training_takes_under_30_lines():
    assert len((EXAMPLES / "train.cpp").read_text().splitlines()) < 30
    check_digits(run(BUILD / "bin" / "example-train"))


def test_a_stream_is_learnt_and_learnt_anew_when_it_changes():
    rates = error_rates(run(BUILD / "bin" / "example-stream"))
    assert len(rates) == 20
    assert rates[9] <= 0.08
    assert rates[10] >= 2 * rates[9]
    assert rates[19] <= 0.08


def test_a_program_calls_the_matrix_product():
    program = BUILD / "bin" / "example-multiply"
    if (
        not program.exists()
        or attempt(PROGRAM, "train", "--data", "sample", "--epochs", 0, "--device", "cuda").returncode
    ):
        pytest.skip("there is no GPU")
    assert run(program) == "65536 of 65536 sums are right\n"


def test_python_trains_through_the_c_api():
    library = BUILD / "lib" / "libperceptile.so"
    check_digits(run(sys.executable, EXAMPLES / "from_python.py", library, SAMPLE))


@pytest.fixture
def python_with_torch(tmp_path):
    """Debian has PyTorch for the system's Python, but not safetensors, so that one is lent ours."""
    lent = tmp_path / "lent"
    lent.mkdir()
    (lent / "safetensors").symlink_to(Path(safetensors.__file__).parent)
    for python in (sys.executable, "/usr/bin/python3"):
        probe = "import importlib.util as i; assert i.find_spec('torch')"
        if Path(python).exists() and attempt(python, "-c", probe).returncode == 0:
            return ["env", f"PYTHONPATH={lent}", python]
    pytest.skip("no Python has PyTorch; Debian's package is python3-torch")


@pytest.mark.parametrize(
    ("activation", "interpolation"),
    [
        ("scaled-tanh", "bilinear"),
        ("tanh", "bicubic"),
        ("relu", "bicubic"),
        ("silu", "bilinear"),
        ("gelu", "bilinear"),
        ("sigmoid", "bicubic"),
    ],
)
def test_pytorch_predicts_the_same_from_a_saved_model(activation, interpolation, python_with_torch):
    grid = {"height": 17, "width": 31, "scale": 3, "offset": -0.5, "interpolation": interpolation}
    recipe = {"activation": activation, "input": grid, "initialization": {"kind": "fan-in"}}
    Path("recipe.json").write_text(json.dumps(recipe | {"layers": [33, 17], "loss": "cross-entropy"}))
    rate = 0.1 if activation == "sigmoid" else 0.003  # its slope is at most a quarter
    flags = ["--recipe", "recipe.json", "--data", "sample", "--lr", rate, "--no-deform", "--json"]
    model = json.loads(run(PROGRAM, "train", *flags))["model"]
    output = run(*python_with_torch, EXAMPLES / "in_pytorch.py", model, SAMPLE / "test-images-idx3-ubyte.gz")
    labels = np.array(output.split(), np.uint8)
    assert len(set(labels)) == 10

    # With PyTorch's answers for labels, any disagreement is an error.
    Path("test-images-idx3-ubyte.gz").symlink_to(SAMPLE / "test-images-idx3-ubyte.gz")
    Path("test-labels-idx1-ubyte").write_bytes(np.array([0x801, 1000], ">u4").tobytes() + labels.tobytes())
    result = json.loads(run(PROGRAM, "eval", model, "--data", "test-images-idx3-ubyte.gz", "--json"))
    assert (result["errors"], result["count"]) == (0, 1000)
