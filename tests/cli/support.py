"""Runs the program as a user would. These variables choose what is tested:

PERCEPTILE_BIN          the program, or its folder (default: build/bin)
PERCEPTILE_TEST_DEVICE  its --device (default: cpu)
PERCEPTILE_TEST_ENGINE  its --engine for on-line recipes (default: auto)
"""

import csv
import gzip
import json
import os
import resource
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("PERCEPTILE_BIN", ROOT / "build" / "bin")).resolve()
if PROGRAM.is_dir():
    PROGRAM /= "perceptile"
DEVICE = os.environ.get("PERCEPTILE_TEST_DEVICE", "cpu")
ENGINE = os.environ.get("PERCEPTILE_TEST_ENGINE", "auto")

# The nets here are too small to gain from threads, which only fight with other tests.
ENVIRONMENT = {"OMP_NUM_THREADS": "1", **os.environ, "PERCEPTILE_OFFLINE": "1"}
for name in ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"):  # a launcher may run the tests
    ENVIRONMENT.pop(name, None)
PATIENCE = 300  # seconds; only a hang takes that long
RUN_FILES = {
    ".lock",
    "best.safetensors",
    "last.safetensors",
    "state.safetensors",
    "recipe.json",
    "metrics.csv",
    "run.json",
}


def start(*arguments, environment=None, **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(
        [PROGRAM, *map(str, arguments)], env=ENVIRONMENT | (environment or {}), text=True, **streams | options
    )


def finish(process, code=0):
    """Returns standard output and standard error."""
    try:
        out, log = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == code, log
    return out, log


def run(*arguments, code=0, **options):
    return finish(start(*arguments, **options), code)


def result_of(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options)[0])


def refusal_of(*arguments, **options):
    """The message of a command that must exit with 2."""
    message = result_of(*arguments, code=2, **options)["error"]
    assert message
    return message


def train(data, out, *switches, **settings):
    """The arguments of a short run. A setting is a flag's name and value; None leaves the flag out."""
    online = "batch" not in settings
    defaults = {"device": DEVICE, "engine": ENGINE if online else None, "layers": 24, "epochs": 2}
    flags = defaults | {"data": data, "out": out} | settings
    pairs = [(f"--{name}", value) for name, value in flags.items() if value is not None]
    return ["train", *switches, *(word for pair in pairs for word in pair)]


def with_file_size_limit(size):
    """Options for `start` under which a write fails part way, as on a full disk."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None or condition(), "the program ended first"
        assert time.monotonic() < deadline
        time.sleep(0.002)


def metrics(folder):
    file = folder / "metrics.csv"
    return list(csv.DictReader(file.read_text().splitlines())) if file.exists() else []


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def write_recipe(file, **settings):
    file.write_text(json.dumps(settings))
    return file


def renamed_classes(model, copy, new_names):
    with safe_open(model, "numpy") as file:
        metadata = {key: value for key, value in file.metadata().items() if key != "crc32"}
    names = [new_names.get(name, name) for name in json.loads(metadata["class_names"])]
    save_file(load_file(model), copy, metadata | {"class_names": json.dumps(names)})
    return copy


def write_flowers(file):
    """A table of two features, whose names and classes look like markup and formulas."""
    rows = [f"{50 + i % 7},0.{i % 9 + 1},=long\n{10 + i % 5},2.{i % 9 + 1},<b>wide\n" for i in range(30)]
    Path(file).write_text("length,width<i>,label\n" + "".join(rows))
    return file


def idx(array):
    return struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()


def write_split(folder, name, images, labels):
    folder.mkdir(exist_ok=True)
    (folder / f"{name}-images-idx3-ubyte").write_bytes(idx(images))
    (folder / f"{name}-labels-idx1-ubyte").write_bytes(idx(labels))
    return folder


def sample(split):
    """The images and labels of a split of data/sample."""

    def payload(kind, header):
        content = gzip.decompress((ROOT / "data" / "sample" / f"{split}-{kind}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return payload("images-idx3", 16).reshape(-1, 28, 28), payload("labels-idx1", 8)
