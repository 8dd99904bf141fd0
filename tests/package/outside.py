"""Uses Perceptile from outside the checkout. PERCEPTILE_BUILD names the build under test (default: build)."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("PERCEPTILE_BUILD", ROOT / "build")).resolve()
CONSUMER = Path(__file__).with_name("consumer")
ENVIRONMENT = {"OMP_NUM_THREADS": "1", **os.environ, "PERCEPTILE_OFFLINE": "1"}


def attempt(*command, environment=None, **options):
    return subprocess.run(
        list(map(str, command)),
        env=ENVIRONMENT | (environment or {}),
        capture_output=True,
        text=True,
        **options,
    )


def run(*command, **options):
    """Returns standard output."""
    result = attempt(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def error_rates(output):
    return [int(errors) / int(count) for errors, count in re.findall(r"(\d+) errors in (\d+)", output)]


def configure_consumer(folder, **settings):
    flags = [f"-D{name}={value}" for name, value in settings.items()]
    return ["cmake", "-S", CONSUMER, "-B", folder, "-G", "Ninja", *flags]


def check_c_consumer(program, **options):
    assert run(program, **options) == "0 1 1 0\n"


def check_cpp_consumer(program):
    (rate,) = error_rates(run(program))
    assert rate <= 0.25  # guessing gives 0.9


def check_run_consumer(program):
    assert [run(program) for _ in range(4)] == ["1 stopped\n", "2 stopped\n", "3 finished\n", "3 finished\n"]
