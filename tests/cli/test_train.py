import json
import os
import pty
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import (
    DEVICE,
    ENGINE,
    RUN_FILES,
    contents,
    finish,
    metrics,
    result_of,
    run,
    start,
    train,
    write_recipe,
)


def weights(file):
    return np.concatenate([tensor.ravel() for _, tensor in sorted(load_file(file).items())])


def test_a_run_learns_and_reports_its_best_model(tmp_path):
    result = result_of(*train("sample", tmp_path, "--no-deform", epochs=3))
    rows = metrics(tmp_path)
    assert set(contents(tmp_path)) == RUN_FILES
    assert result["device"].startswith(DEVICE)
    assert result["engine"] in {row["engine"] for row in rows}
    assert ENGINE in ("auto", result["engine"])
    assert result["epochs"] == 3
    assert [row["epoch"] for row in rows] == ["1", "2", "3"]
    assert result["validation_errors"] == min(int(row["validation_errors"]) for row in rows)
    assert result["train_seconds"] == pytest.approx(
        sum(float(row["train_seconds"]) for row in rows), rel=1e-4
    )
    assert result["us_per_sample"] == pytest.approx(1e6 * result["train_seconds"] / (3 * 4000))
    assert result["train_seconds"] < result["wall_seconds"]
    assert result["test_errors"] <= 150  # of 1,000; guessing makes 900

    evaluation = result_of("eval", result["model"], "--data", "sample", "--device", DEVICE)
    assert (evaluation["errors"], evaluation["count"]) == (result["test_errors"], result["test_count"])


def test_fast_learns_in_ragged_batches(tmp_path):
    result = result_of(
        *train("sample", tmp_path, "--no-deform", recipe="fast", batch=48, lr="0.01:0", epochs=3)
    )
    assert result["test_errors"] <= 150


def test_flags_override_the_recipe_and_are_written_out(digits, tmp_path):
    flags = {"layers": "7,5", "epochs": 3, "batch": 9, "lr": "0.04:0.01", "loss": "mse", "seed": "010"}
    result_of(*train(digits, tmp_path, "--no-deform", "--no-shuffle", **flags))
    recipe = json.loads((tmp_path / "recipe.json").read_text())
    expected = {"name": "quick", "layers": [7, 5], "epochs": 3, "batch": 9, "loss": "mse", "seed": 10}
    assert {key: recipe[key] for key in expected} == expected
    assert not recipe["shuffle"]
    assert not recipe["deformation"]["enabled"]
    assert [float(row["rate"]) for row in metrics(tmp_path)] == [0.04, 0.02, 0.01]


def test_a_single_rate_is_constant_even_with_a_warm_up(digits, tmp_path):
    recipe = write_recipe(tmp_path / "slow.json", rate={"decay": "linear", "warmup": 0.9})
    result_of(*train(digits, tmp_path / "run", recipe=recipe, lr=0.002, epochs=3))
    assert [float(row["rate"]) for row in metrics(tmp_path / "run")] == [0.002] * 3


def test_the_written_recipe_repeats_the_run_and_another_seed_does_not(digits, finished, tmp_path):
    same = {"recipe": finished / "recipe.json", "layers": None, "epochs": None, "engine": None}
    result_of(*train(digits, tmp_path / "same", **same))
    result_of(*train(digits, tmp_path / "other", seed=2, **same))
    original = weights(finished / "last.safetensors")
    assert np.array_equal(weights(tmp_path / "same" / "last.safetensors"), original)
    assert not np.array_equal(weights(tmp_path / "other" / "last.safetensors"), original)


def test_no_epochs_write_the_initial_weights_that_a_run_starts_from(digits, finished, tmp_path):
    initial = result_of(*train(digits, tmp_path / "initial", epochs=0))
    assert (initial["epochs"], initial["best_epoch"]) == (0, None)
    assert 0.049 <= np.abs(weights(initial["model"])).max() <= 0.05

    result_of(*train(digits, tmp_path / "run", init=initial["model"], layers=None))
    assert np.array_equal(
        weights(tmp_path / "run" / "last.safetensors"), weights(finished / "last.safetensors")
    )


def test_init_takes_the_models_weights(digits, finished, tmp_path):
    result = result_of(*train(digits, tmp_path, init=finished / "last.safetensors", layers=None, epochs=0))
    assert np.array_equal(weights(result["model"]), weights(finished / "last.safetensors"))


def test_one_file_gives_no_test_figure_unless_a_test_set_is_named(digits, tmp_path):
    images = digits / "train-images-idx3-ubyte"
    result = result_of(*train(images, tmp_path / "alone"))
    assert (result["train_count"], result["test_errors"], result["test_count"]) == (700, None, None)
    assert result_of(*train(images, tmp_path / "tested", test="sample"))["test_count"] == 1000


def test_each_run_gets_a_new_folder_by_default(digits):
    models = [result_of(*train(digits, None, epochs=0))["model"] for _ in range(2)]
    assert models == ["runs/quick-1/best.safetensors", "runs/quick-2/best.safetensors"]
    assert all(Path(model).is_file() for model in models)


def test_a_log_gets_plain_lines_that_name_device_and_engine(tmp_path):
    out, log = run(*train("sample", tmp_path))
    assert "\x1b" not in log
    assert f"\ndevice  {DEVICE}" in log
    assert re.search(r"\nengine  (step|resident|sweep)\b", log)
    epochs = [line.split() for line in log.splitlines() if line.startswith("epoch")]
    assert [words[1] for words in epochs] == ["1/2", "2/2"]
    assert all(row["engine"] in words for row, words in zip(metrics(tmp_path), epochs, strict=True))
    (figure,) = (line for line in out.splitlines() if line.startswith("test errors"))
    assert "not the MNIST benchmark" in figure


def test_a_terminal_gets_a_bar_with_the_time_left(digits, tmp_path):
    screen, terminal = pty.openpty()
    process = start(*train(digits, tmp_path), stderr=terminal, environment={"TERM": "xterm"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # how Linux says that the other end has closed
        while piece := os.read(screen, 4096):
            shown += piece
    os.close(screen)
    finish(process)
    assert b"\r\x1b[K[#" in shown
    assert b" s left" in shown


def test_a_recipes_name_stays_text(digits, tmp_path):
    name = "../\x1b[2J\n%s{}é"
    out, log = run(*train(digits, None, recipe=write_recipe(tmp_path / "odd.json", name=name), epochs=0))
    assert "../\\x1b[2J\\x0a%s{}é" in log
    assert "\x1b" not in out + log
    (folder,) = (tmp_path / "runs").iterdir()
    assert result_of("inspect", folder / "best.safetensors")["recipe"]["name"] == name


def test_a_diverged_run_exits_with_1_and_keeps_a_sound_checkpoint(digits, tmp_path):
    recipe = write_recipe(tmp_path / "wild.json", activation="relu", rate={"first": 1e-3, "last": 1e20})
    command = train(digits, tmp_path / "run", recipe=recipe, epochs=3)
    for resume in ([], ["--resume"]):
        assert "diverged in epoch 2" in result_of(*command, *resume, code=1)["error"]
        assert set(contents(tmp_path / "run")) == RUN_FILES
        assert np.abs(weights(tmp_path / "run" / "last.safetensors")).max() <= 1
