"""Runs perceptile-testbed as a user would. PERCEPTILE_BIN names its folder (default: build/bin)."""

import json
import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
KERNELS = Path(__file__).with_name("kernels")
PROGRAM = Path(os.environ.get("PERCEPTILE_BIN", ROOT / "build" / "bin")).resolve() / "perceptile-testbed"
ENVIRONMENT = {"OMP_NUM_THREADS": "1", **os.environ, "PERCEPTILE_OFFLINE": "1"}
GATES = ["build", "exact", "rounding", "memory", "sanitizers", "coverage", "training", "timing"]
HAS_GPU = (
    shutil.which("nvidia-smi") is not None
    and subprocess.run(["nvidia-smi", "-L"], capture_output=True, check=False).returncode == 0
)


def run(*arguments, program=PROGRAM, **variables):
    command = [program, *map(str, arguments)]
    return subprocess.run(
        command, env=ENVIRONMENT | variables, capture_output=True, text=True, timeout=3000, check=False
    )


def report(*arguments, code, **variables):
    done = run(*arguments, "--json", **variables)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout)


def failure(verdict):
    return next((gate for gate in verdict["gates"] if gate["status"] == "fail"), None)


def statuses(verdict):
    return {gate["name"]: gate["status"] for gate in verdict["gates"]}
