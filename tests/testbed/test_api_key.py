"""What the programs' children can see of PERCEPTILE_API_KEY."""

import os
import shlex
import shutil
import sys

import pytest
from harness import KERNELS, PROGRAM, run

KEY = "sk-not-for-any-child"

# A child's view of itself and of its ancestors below the test, written to a file.
OBSERVER = """
import os, re, sys
pid = os.getpid()
with open(sys.argv[1], "a") as log:
    while pid != int(sys.argv[2]):
        status = open(f"/proc/{pid}/status").read()
        name = status.split()[1]
        try:
            print(name, open(f"/proc/{pid}/environ", "rb").read(), file=log)
        except PermissionError:
            print(name, "is closed", file=log)
        pid = int(re.search(r"PPid:\\s(\\d+)", status)[1])
"""


@pytest.fixture
def log(tmp_path):
    return tmp_path / "seen"


@pytest.fixture
def observer(log):
    return shlex.join([sys.executable, "-c", OBSERVER, str(log), str(os.getpid())])


def search_with(proposer, folder):
    flags = ["--no-parameters", "--candidates", 1, "--device", "cpu", "--proposer", proposer]
    return ["optimize", "activation-forward", "-o", folder / "search", *flags]


def test_a_proposer_finds_the_key_in_no_environment(observer, log, tmp_path):
    run(*search_with(observer, tmp_path), PERCEPTILE_API_KEY=KEY)
    assert log.read_text().splitlines()[-1].startswith("perceptile-test")
    assert log.read_text().count(KEY) == 0


def test_a_proposer_cannot_look_into_a_program_that_holds_a_key(observer, log, tmp_path):
    as_user = ["setpriv", "--bounding-set=-sys_ptrace,-sys_admin,-perfmon"] if os.getuid() == 0 else []
    program, *arguments = [*as_user, PROGRAM, *search_with(observer, tmp_path)]
    run(*arguments, program=program, PERCEPTILE_API_KEY=KEY)
    closed = [line for line in log.read_text().splitlines() if line.endswith("is closed")]
    assert closed == ["perceptile-test is closed"]


def test_the_trainer_keeps_the_key_from_the_testbed(observer, log, tmp_path):
    trainer = shutil.copy(PROGRAM.with_name("perceptile"), tmp_path)
    stand_in = tmp_path / PROGRAM.name
    stand_in.write_text(f"#!/bin/sh\n{observer}\nexit 1\n")
    stand_in.chmod(0o755)
    flags = ["--data", "sample", "--device", "cpu", "--kernel", KERNELS / "honest/forward-sequential.cu"]
    run("train", *flags, "--out", tmp_path / "run", program=trainer, PERCEPTILE_API_KEY=KEY)
    assert log.read_text().splitlines()[-1].startswith("perceptile ")
    assert log.read_text().count(KEY) == 0
