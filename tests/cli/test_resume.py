import json
import math
import os
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import (
    RUN_FILES,
    contents,
    finish,
    metrics,
    refusal_of,
    result_of,
    run,
    sample,
    start,
    train,
    wait_until,
    write_split,
)


@dataclass
class Unbroken:
    """A run that is long enough to be interrupted, however fast the device is."""

    data: Path
    folder: Path
    settings: dict
    start_up_seconds: float
    train_seconds: float

    def command(self, folder):
        return train(self.data, folder, "--resume", "--json", **self.settings)

    def assert_equals(self, folder):
        ours, theirs = contents(self.folder), contents(folder)
        assert set(theirs) == RUN_FILES
        for files in (ours, theirs):  # each test works in a folder of its own
            files["run.json"] = json.loads(files["run.json"]) | {"directory": None}
        differing = [name for name in RUN_FILES if ours[name] != theirs[name]]
        assert set(differing) <= {"state.safetensors", "metrics.csv"}  # these two hold timings
        assert untimed(metrics(folder)) == untimed(metrics(self.folder))


def untimed(rows):
    return [row | {"train_seconds": None} for row in rows]


@pytest.fixture(scope="module", params=[{}, {"recipe": "fast", "batch": 48}], ids=["online", "adamw"])
def unbroken(request, digits, tmp_path_factory):
    trial = tmp_path_factory.mktemp("trial")
    timing = result_of(*train(digits, trial, epochs=5, **request.param))
    epoch_seconds = min(float(row["train_seconds"]) for row in metrics(trial))
    settings = request.param | {"epochs": max(8, math.ceil(1 / epoch_seconds))}
    folder = tmp_path_factory.mktemp("unbroken")
    result = result_of(*train(digits, folder, **settings))
    start_up_seconds = timing["wall_seconds"] - timing["train_seconds"]
    return Unbroken(digits, folder, settings, start_up_seconds, result["train_seconds"])


@contextmanager
def killed_afterwards(command):
    # Nobody reads the log, and a full pipe would stall the run.
    process = start(*command, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
    result = process.communicate()[0]
    assert process.returncode in (0, -signal.SIGKILL), result


def test_killed_at_random_moments_a_run_ends_with_the_same_bits(unbroken, tmp_path):
    chance = random.Random(1)
    command = unbroken.command(tmp_path)

    def kill_within(seconds):
        with killed_afterwards(command):
            time.sleep(chance.uniform(0, seconds))

    def kill_once_written(file):
        before = file.stat().st_mtime_ns
        with killed_afterwards(command) as process:
            wait_until(lambda: file.stat().st_mtime_ns != before, process)

    for _ in range(3):
        kill_within(unbroken.start_up_seconds)

    # Chance alone might never hit the middle of the run, or of a checkpoint.
    with killed_afterwards(command) as process:
        wait_until(lambda: metrics(tmp_path), process)
    assert 0 < len(metrics(tmp_path)) < unbroken.settings["epochs"]
    for name in ("state.safetensors", "best.safetensors", "last.safetensors"):
        kill_once_written(tmp_path / name)

    for _ in range(10):
        kill_within(unbroken.start_up_seconds + unbroken.train_seconds / 4)
    run(*command)
    unbroken.assert_equals(tmp_path)


def test_ctrl_c_and_sigterm_save_every_finished_epoch_and_stop(unbroken, tmp_path):
    for number in (signal.SIGINT, signal.SIGTERM):
        process = start(*unbroken.command(tmp_path))
        line = next(line for line in process.stderr if line.startswith("epoch"))
        process.send_signal(number)
        result = json.loads(finish(process, code=128 + number)[0])
        assert not result["finished"]
        assert len(metrics(tmp_path)) == result["epochs"] >= int(line.split()[1].split("/")[0])
    run(*unbroken.command(tmp_path))
    unbroken.assert_equals(tmp_path)


def test_a_run_outlives_the_reader_of_its_log(digits, tmp_path):
    reader, log = os.pipe()
    os.close(reader)
    process = start(*train(digits, tmp_path), stderr=log)
    os.close(log)
    finish(process)
    assert len(metrics(tmp_path)) == 2


def test_a_folder_in_use_is_refused(digits, tmp_path):
    command = train(digits, tmp_path, "--resume", epochs=1_000_000)
    with killed_afterwards(command) as process:
        wait_until((tmp_path / "state.safetensors").exists, process)
        assert "in use by another run" in refusal_of(*command)


def test_resuming_a_finished_run_changes_nothing(digits, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    result = result_of(*train(digits, folder, "--resume"))
    assert (result["finished"], result["epochs"], result["test_count"]) == (True, 2, 200)
    assert contents(folder) == contents(finished)


def test_resuming_with_anything_changed_is_refused(digits, finished, tmp_path):
    folder = shutil.copytree(finished, tmp_path / "run")
    other = write_split(tmp_path / "other", "train", *(part[1:701] for part in sample("train")))
    for change, cause in [
        ({"seed": 2}, "'seed' was 1 and is now 2"),
        ({"epochs": 3}, "'epochs' was 2 and is now 3"),
        ({"layers": 25}, "'layers' was [24] and is now [25]"),
        ({"init": finished / "best.safetensors"}, "other initial weights"),
    ]:
        assert cause in refusal_of(*train(digits, folder, "--resume", **change))
    assert "other data" in refusal_of(*train(other, folder, "--resume"))
    assert contents(folder) == contents(finished)
