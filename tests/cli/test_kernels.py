"""`train --kernel`. Verifying is slow, so the testbed judges two files and a script plays it for the rest."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import support
from safetensors.numpy import load_file
from support import DEVICE, PROGRAM, ROOT, contents, finish, refusal_of, result_of, run, start, wait_until

TESTBED = PROGRAM.with_name("perceptile-testbed")


def train(data, out, *kernels, **settings):
    switches = [f"--kernel={kernel}" for kernel in kernels]
    return support.train(data, out, *switches, **{"layers": 4, "epochs": 1, "engine": None} | settings)


@pytest.fixture(scope="module")
def few_digits(tmp_path_factory):
    images, labels = support.sample("train")
    return support.write_split(tmp_path_factory.mktemp("few"), "train", images[:60], labels[:60])


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    if not TESTBED.exists():
        pytest.skip("perceptile-testbed is not beside the program")
    return {"XDG_CACHE_HOME": str(tmp_path_factory.mktemp("cache"))}


def ask_testbed(cache, *arguments):
    return subprocess.check_output([TESTBED, *arguments], env=support.ENVIRONMENT | cache, text=True)


@pytest.fixture(scope="module")
def correct(tmp_path_factory, cache):
    file = tmp_path_factory.mktemp("source") / "my $(kernel).cu"
    file.write_text(ask_testbed(cache, "new", "linear-forward"))
    return file


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """Moves the program away from the real testbed, and returns a function that writes a script as one."""
    for folder in ("alone", "path"):
        (tmp_path / folder).mkdir()
    monkeypatch.setattr(support, "PROGRAM", shutil.copy(PROGRAM, tmp_path / "alone"))
    monkeypatch.setitem(support.ENVIRONMENT, "PATH", str(tmp_path / "path"))
    Path("kernel.cu").touch()

    def write(script, folder="path"):
        file = tmp_path / folder / TESTBED.name
        file.write_text(f"#!/bin/sh\nPATH='{os.defpath}'\n{script}\n")
        file.chmod(0o755)

    return write


@pytest.mark.parametrize(("batch", "launches"), [(1, 2 * 60), (16, 2 * 4)])
def test_a_correct_kernel_trains_as_the_built_in_one(batch, launches, few_digits, correct, cache):
    result = result_of(*train(few_digits, "outside", correct, batch=batch), environment=cache)
    assert result["kernels"] == [{"file": str(correct), "name": "linear-forward", "launches": launches}]
    assert result["engine"] == "step"
    built_in = result_of(*train(few_digits, "built-in", batch=batch, engine="step"))
    assert built_in["kernels"] == []
    initial = result_of(*train(few_digits, "initial", epochs=0))
    got, want, before = (load_file(one["model"]) for one in (result, built_in, initial))
    for name in want:
        assert np.abs(got[name] - want[name]).max() <= 1e-3 * np.abs(want[name] - before[name]).max()


def test_a_wrong_kernel_is_rejected_before_a_folder_is_made(few_digits, cache):
    wrong = ROOT / "tests/testbed/kernels/faulty/bias-not-added.cu"
    _, log = run(*train(few_digits, "run", wrong), code=1, environment=cache)
    assert "exact" in log
    assert f"rejected the kernel {wrong}" in log
    assert not Path("run").exists()


def test_a_run_resumes_only_with_its_own_kernels(few_digits, correct, cache, stand_in):
    binary = ask_testbed(cache | {"PATH": os.environ["PATH"]}, "prepare", "--device", DEVICE, correct)
    stand_in(f"echo '{binary.strip()}'")
    _, log = run(*train(few_digits, "run", correct))
    assert f"kernel  linear-forward ({correct})" in log
    before = contents(Path("run"))
    for kernels in ([], ["kernel.cu"]):
        assert "other kernels" in refusal_of(*train(few_digits, "run", *kernels), "--resume")
    assert contents(Path("run")) == before
    assert result_of(*train(few_digits, "run", shutil.copy(correct, "moved.cu")), "--resume")["finished"]

    Path("kernel.cu").write_text('#include "tile.h"\n')
    Path("tile.h").write_text("constexpr int tile = 16;\n")
    result_of(*train(few_digits, "included", "kernel.cu"))
    Path("tile.h").write_text("constexpr int tile = 32;\n")
    assert "other kernels" in refusal_of(*train(few_digits, "included", "kernel.cu"), "--resume")

    result_of(*train(few_digits, "plain"))
    assert "digests were none" in refusal_of(*train(few_digits, "plain", correct), "--resume")

    assert "would serve no call" in refusal_of(*train(few_digits, "twice", correct, correct))
    assert not Path("twice").exists()


def test_mistakes_are_found_before_anything_is_built(few_digits, stand_in):
    stand_in("touch built")
    for engine in ("resident", "sweep", "batch", "fused"):
        assert "--kernel needs the engine 'step'" in refusal_of(
            *train(few_digits, "run", "kernel.cu", engine=engine)
        )
    assert "absent.cu" in refusal_of(*train(few_digits, "run", "kernel.cu", "absent.cu"))
    assert "it is empty" in refusal_of(*train(few_digits, "run"), "--kernel", "")
    assert not Path("built").exists()
    assert not Path("run").exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (None, "needs perceptile-testbed"),
        ("exit 2", "could not be judged: perceptile-testbed exited with 2"),
        ("kill -KILL $$", "ended by signal 9"),
        ("true", "named no binary"),
        ("echo kernel.cu", "cannot load the kernel"),
    ],
)
def test_a_kernel_without_a_verdict_does_not_train(script, cause, few_digits, stand_in):
    if script:
        stand_in(script)
    assert cause in refusal_of(*train(few_digits, "run", "kernel.cu"))
    assert not Path("run").exists()


def test_the_testbed_beside_the_program_gets_the_name_as_it_is(few_digits, stand_in):
    stand_in("exit 2")
    stand_in("printf '%s\\n' \"$@\" >words; exit 1", folder="alone")
    name = "-a b;$(c).cu"
    Path(name).touch()
    assert name in result_of(*train(few_digits, "run", name, device="cpu"), code=1)["error"]
    assert Path("words").read_text().splitlines() == ["prepare", "--device", "cpu", "--", name]


def test_a_signal_reaches_the_testbed(few_digits, stand_in):
    stand_in("trap 'touch cleared; exit 143' TERM; touch started; for _ in $(seq 600); do sleep 0.1; done")
    process = start(*train(few_digits, "run", "kernel.cu"))
    wait_until(Path("started").exists, process)
    process.terminate()
    finish(process, -signal.SIGTERM)
    assert Path("cleared").exists()
    assert not Path("run").exists()
