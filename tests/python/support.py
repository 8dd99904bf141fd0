import gzip
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import perceptile

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = Path(perceptile.__file__).resolve().parent
PROGRAM = Path(os.environ.get("PERCEPTILE_BUILD", PACKAGE.parents[1])).resolve() / "bin" / "perceptile"
ACTIVATIONS = ["scaled-tanh", "tanh", "relu", "silu", "gelu", "sigmoid"]
RECIPE = {"preset": "table", "layers": [19, 12], "activation": "tanh", "batch": 8}


def small_net(device="cpu", **changes):
    return perceptile.Net(RECIPE | changes, device, 5, 3, threads=1)


def rows(count, columns=5, seed=0):
    return np.random.default_rng(seed).standard_normal((count, columns), np.float32)


def labels_of(x):
    return x[:, :3].argmax(1)


def reference_scores(net, x):
    """Those of a tanh net, in double."""
    rest = net.model().parameters.astype(np.float64)
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(net.widths)):
        weights, biases, rest = np.split(rest, [inputs * outputs, (inputs + 1) * outputs])
        x = (np.tanh(x) if layer else x) @ weights.reshape(outputs, inputs).T + biases
    return x


def assert_close(actual, expected, bound=1e-5):
    """The bound is a share of the largest expected value."""
    assert actual.shape == expected.shape
    assert float(abs(actual - expected).max()) <= bound * float(abs(expected).max())


@contextmanager
def interrupted_soon():
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def run_python(*arguments):
    path = os.pathsep.join([str(PACKAGE.parent), *sys.path[1:]])
    return run(sys.executable, *arguments, env=os.environ | {"PYTHONPATH": path})


def run_example(name, *arguments):
    return run_python(ROOT / "examples" / name, *arguments)


def command_line(*arguments):
    if not PROGRAM.exists():
        pytest.skip(f"there is no {PROGRAM}")
    return json.loads(run(PROGRAM, *arguments, "--device", "cpu", "--json"))


def trained_file(data, *flags, **changes):
    recipe = RECIPE | {"epochs": 3, "batch": 32, "rate": {"first": 0.003}} | changes
    Path("recipe.json").write_text(json.dumps(recipe))
    return command_line("train", "--data", data, "--recipe", "recipe.json", *flags)["model"]


def sample_digits():
    def read(name, header):
        content = gzip.decompress((ROOT / "data" / "sample" / f"test-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 28, 28), read("labels-idx1", 8)


def write_table():
    """Writes table.csv and returns its columns: large numbers, categories and gaps, a class and a price."""
    random = np.random.default_rng(1)
    time = 1.7e9 + random.uniform(0, 20, 300).round(3)
    colour = random.choice(["red", "green", "blue", ""], 300)
    size = np.where(random.random(300) < 0.1, np.nan, random.normal(5, 2, 300).round(3))
    price = 5000 + 10 * (time - 1.7e9) + 100 * (colour == "red") + 20 * np.nan_to_num(size)
    kind = np.where(price > np.median(price), "dear", "cheap")
    table = {"time": time, "colour": colour, "size": size, "price": price, "kind": kind}
    lines = [
        ",".join(str(cell).replace("nan", "") for cell in row) for row in zip(*table.values(), strict=True)
    ]
    Path("table.csv").write_text("\n".join([",".join(table), *lines]) + "\n")
    return table


def table_classifier():
    return trained_file("table.csv", "--label-column", "kind", "--ignore", "price", epochs=10)


def table_regression():
    return trained_file("table.csv", "--label-column", "price", "--ignore", "kind", epochs=30)
