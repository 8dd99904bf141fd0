"""Resuming a run whose preset has changed since it began."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import (
    ROOT,
    contents,
    finish,
    metrics,
    refusal_of,
    result_of,
    run,
    start,
    train,
    wait_until,
    write_flowers,
    write_recipe,
)
from test_report import page_of

TODAY = json.loads((ROOT / "data/recipes/fast.json").read_text())
EARLIER = TODAY | {"layers": [9], "label_smoothing": 0.25, "epochs": 3, "batch": 50}


@pytest.fixture
def earlier():
    return write_recipe(Path("earlier.json"), **EARLIER)


def command(data, folder, *switches, recipe="fast", **settings):
    plain = {"engine": None, "layers": None, "epochs": None}
    return train(data, folder, "--resume", *switches, recipe=recipe, **plain | settings)


def make_it_the_preset(folder):
    """Leaves the folder as a version whose `fast` was earlier.json would have."""
    for record in Path(folder).rglob("run.json"):
        record.write_text(record.read_text().replace('"earlier.json"', '"fast"'))


def test_a_stopped_run_goes_on_with_its_own_recipe(digits):
    epoch_seconds = (
        result_of(*command(digits, "trial", recipe=write_recipe(Path("trial.json"), **EARLIER)))[
            "train_seconds"
        ]
        / 3
    )
    earlier = write_recipe(Path("earlier.json"), **EARLIER | {"epochs": round(1 / epoch_seconds) + 3})
    process = start(*command(digits, "run", recipe=earlier), stderr=subprocess.DEVNULL)
    wait_until(lambda: metrics(Path("run")), process)
    process.terminate()
    finish(process, 128 + signal.SIGTERM)
    make_it_the_preset("run")

    log = run(*command(digits, "run"))[1]
    assert "the preset fast has changed: 'layers' was [9]" in log
    assert "resuming with" in log
    result_of(*command(digits, "unbroken", recipe=earlier))
    for file in ("recipe.json", "best.safetensors", "last.safetensors"):
        assert contents(Path("run"))[file] == contents(Path("unbroken"))[file]
    assert "the preset fast has changed" in page_of("run")["command"].text

    Path("run/run.json").unlink()
    assert result_of(*command(digits, "run"))["finished"]


def test_other_settings_are_still_refused(digits, earlier):
    result_of(*command(digits, "run", "--no-shuffle", recipe=earlier, lr=0.002))
    assert "'layers' was [9]" in refusal_of(*command(digits, "run", "--no-shuffle", lr=0.002, layers=8))
    # The file has the preset's name, but was not the preset.
    assert "'label_smoothing' was" in refusal_of(*command(digits, "run", "--no-shuffle", lr=0.002, layers=9))
    make_it_the_preset("run")
    before = contents(Path("run"))
    for settings, cause in [
        ({"epochs": TODAY["epochs"]}, f"'epochs' was 3 and is now {TODAY['epochs']}"),
        ({"lr": 0.003}, "'rate.first' was 0.002 and is now 0.003"),
        ({"lr": None}, "'rate.first' was 0.002"),
        ({"seed": 2}, "'seed' was 1 and is now 2"),
        ({"holdout": 50}, "'holdout.count' was 0"),
        ({"recipe": "quick", "layers": 9}, "'name' was"),
        ({"recipe": ROOT / "data/recipes/fast.json", "layers": 9}, "'label_smoothing' was 0.25"),
    ]:
        assert cause in refusal_of(*command(digits, "run", "--no-shuffle", **{"lr": 0.002} | settings))
    assert "'shuffle' was false" in refusal_of(*command(digits, "run", lr=0.002))
    assert result_of(*command(digits, "run", "--no-shuffle", lr=0.002, epochs=3))["finished"]
    assert contents(Path("run")) == before


def test_members_that_have_not_begun_take_the_recipe_of_the_others(digits, earlier):
    other = write_recipe(Path("other.json"), layers=[5], epochs=1)

    def members(folder, recipe="fast", **settings):
        plan = {"members": 6, "holdout": 100, "fold": "each", "seed": 4} | settings
        return command(digits, folder, "--recipe", other, recipe=recipe, **plan)

    unbroken = result_of(*members("unbroken", earlier))
    shutil.copytree("unbroken", "run")
    make_it_the_preset("run")
    for lost in ("member-2", "member-5", "member-6"):
        shutil.rmtree(f"run/{lost}")
    assert "'seed' was 4 and is now 1" in refusal_of(*members("run", seed=None))
    assert result_of(*members("run")) == unbroken | {"folder": "run"}
    for model in Path("unbroken").glob("*/last.safetensors"):
        assert (Path("run") / model.relative_to("unbroken")).read_bytes() == model.read_bytes()


def test_a_table_or_a_start_is_no_change_of_the_preset(digits, finished):
    for data, settings in [
        (write_flowers("flowers.csv"), {"layers": 4}),
        (digits, {"init": finished / "best.safetensors"}),
    ]:
        folder = f"run-{next(iter(settings))}"
        for _ in range(2):
            assert "has changed" not in run(*command(data, folder, epochs=1, **settings))[1]
        assert "has changed" not in page_of(folder)["command"].text
