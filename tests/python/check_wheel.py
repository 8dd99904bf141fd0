"""scripts/wheel runs this in a clean environment that has only the wheel and NumPy."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import perceptile

package, programs = Path(perceptile.__file__).parent, Path(sys.executable).parent
assert package.is_relative_to(sys.prefix)
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
assert not list(package.parent.glob("perceptile.libs/libclang*"))
mapped = Path("/proc/self/maps").read_text().split()
blas = {word for word in mapped if "openblas" in word}
assert blas and all(Path(file).is_relative_to(Path(sys.prefix).resolve()) for file in blas)

x = np.random.default_rng(0).standard_normal((5000, 4))
net = perceptile.Net("table", "auto", 4, 4)
net.train(x, x.argmax(1), 0.005)
assert np.mean(net.predict(x).argmax(1) == x.argmax(1)) >= 0.9


def run(program, *arguments):
    return subprocess.run(
        [programs / program, *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout


file = json.loads(run("perceptile", "train", "--data", "sample", "--epochs", "1", "--json"))["model"]
assert json.loads(run("perceptile", "eval", file, "--data", "sample", "--json"))["errors"] <= 400
assert perceptile.Model.load(file).class_names == list("0123456789")
for program in programs.glob("perceptile-*"):
    assert run(program.name, "--version").split()[-1] == run("perceptile", "--version").split()[-1]
if (programs / "perceptile-testbed").exists():
    Path("kernel.cu").write_text(run("perceptile-testbed", "new", "linear-forward"))
    assert "__global__" in Path("kernel.cu").read_text()
