"""What `train` does unasked, and the flags that change it."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import DEVICE, metrics, refusal_of, result_of, run, sample, write_split


def save_table(name, header, *columns):
    rows = [header, *zip(*columns, strict=True)]
    Path(name).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return name


def rings(name, rows, seed=1):
    """No line parts the two classes."""
    x, y = np.random.default_rng(seed).normal(size=(2, rows)).round(4)
    return save_table(name, ["u", "v", "label"], x, y, np.where(x * x + y * y > 1.4, "outer", "inner"))


def prices(name, rows, seed=1):
    random = np.random.default_rng(seed)
    area, place = random.uniform(30, 200, rows).round(1), random.choice(["city", "village"], rows)
    price = area * np.where(place == "city", 5000, 2000) + random.normal(0, 5000, rows)
    return save_table(name, ["area", "place", "price"], area, place, price.round(2))


def train(data, *flags, out="run"):
    return result_of("train", "--data", data, "--out", out, "--device", DEVICE, *flags)


def recipe(folder="run"):
    return json.loads(Path(folder, "recipe.json").read_text())


def test_a_small_table_ends_trained_on_all_its_rows():
    flags = ["--data", rings("train.csv", 600), "--test", rings("test.csv", 500, 2), "--device", DEVICE]
    out, log = run("train", *flags, "--out", "run")
    assert "validation" not in out + log
    assert "training-set errors" in out
    assert "guessing" not in log
    result = result_of("train", *flags, "--out", "run", "--resume")
    assert result["test_errors"] <= 15
    assert (result["train_count"], result["best_epoch"]) == (600, result["epochs"])
    assert result["validated_on_training_set"]


def test_a_large_table_stops_early_on_a_holdout_and_is_still_tested():
    random = np.random.default_rng(1)
    for name, rows in (("train.csv", 5000), ("test.csv", 1000)):
        cells = random.normal(size=(30, rows)).round(3)
        labels = (cells[0] + random.normal(size=rows) > 0).astype(int)
        save_table(name, [f"{chr(97 + k % 26)}_{k}" for k in range(30)] + ["label"], *cells, labels)
    result = train(".")
    assert (result["train_count"], result["validation_count"]) == (4500, 500)
    assert result["finished"]
    assert result["epochs"] < recipe()["epochs"] / 2
    assert result["test_errors"] < 290  # 250 with the rule itself
    assert train(".", "--resume")["epochs"] == result["epochs"]


def test_only_digits_are_deformed_as_digits():
    images, labels = sample("train")
    train(write_split(Path("digits"), "train", images[:200], labels[:200]), "--epochs", 0, out="a")
    assert recipe("a")["name"] == "quick"
    noise = np.random.default_rng(1).integers(256, size=(200, 20, 32), dtype=np.uint8)
    train(write_split(Path("noise"), "train", noise, labels[:200]), "--epochs", 0, out="b")
    picked = recipe("b")
    assert (picked["name"], picked["deformation"]["enabled"], picked["input"]["width"]) == (
        "pictures",
        False,
        32,
    )


def test_a_single_epoch_on_few_rows_still_has_steps_to_learn_from():
    train(rings("train.csv", 400), "--epochs", 1)
    assert recipe()["batch"] == 8
    train("train.csv", "--epochs", 1, "--batch", 100, out="told")
    assert recipe("told")["batch"] == 100


def test_a_run_that_learns_nothing_says_so():
    table = save_table("t.csv", ["a", "label"], [1.5, 1.5, 2.5, 2.5] * 20, ["x", "y"] * 40)
    assert "no better than always guessing" in run("train", "--data", table, "--device", DEVICE)[1]


@pytest.mark.parametrize("engine", ["auto", "sweep"])
def test_a_regression_gives_its_errors_in_the_targets_units(engine):
    flags = ["--test", prices("test.csv", 300, 2), "--label-column", "price", "--engine", engine]
    result = train(prices("train.csv", 900), *flags)
    assert result["test_errors"] is None
    assert 4000 < result["test_rmse"] < 9000  # the noise is 5,000, and the deviation 240,000
    scores = result_of("eval", "run", "--data", "test.csv", "--device", DEVICE)
    assert scores["rmse"] == pytest.approx(result["test_rmse"], rel=1e-4)
    assert scores["r2"] > 0.998
    assert scores["targets"][0]["name"] == "price"


def test_members_of_a_regression_vote_by_their_mean():
    flags = ["--test", prices("test.csv", 100, 2), "--label-column", "price", "--members", 2, "--epochs", 5]
    result = train(prices("train.csv", 300), *flags)
    assert 0 < result["committee_rmse"] <= np.mean([member["rmse"] for member in result["members"]])
    assert (
        result_of("eval", "run", "--data", "test.csv", "--device", DEVICE)["rmse"] == result["committee_rmse"]
    )


@pytest.mark.parametrize("share", ["0.25", "25%"])
def test_a_holdout_by_share(share):
    result = train(rings("train.csv", 200), "--holdout", share, "--epochs", 2)
    assert (result["train_count"], result["validation_count"]) == (150, 50)
    assert "--holdout" in refusal_of("train", "--data", "train.csv", "--holdout", "1.5")


def test_validation_on_a_file_of_its_own():
    result = train(rings("train.csv", 300), "--validation", rings("other.csv", 70, 2), "--epochs", 9)
    scores = result_of("eval", "run", "--data", "other.csv", "--device", DEVICE)
    assert (result["train_count"], result["validation_count"]) == (300, 70)
    assert result["validation_errors"] == scores["errors"]
    assert result["validation_loss"] == pytest.approx(scores["log_loss"], rel=1e-3)
    assert (
        float(metrics(Path("run"))[result["best_epoch"] - 1]["validation_loss"]) == result["validation_loss"]
    )
    for k, one in enumerate(scores["classes"]):
        confusion = np.array(scores["confusion"])
        assert one["recall"] == confusion[k, k] / confusion[k].sum()
        assert one["precision"] == confusion[k, k] / confusion[:, k].sum()
    assert "--validation" in refusal_of(
        "train", "--data", "train.csv", "--validation", "other.csv", "--holdout", 9
    )
    assert "are the training samples" in refusal_of(
        "train", "--data", "train.csv", "--validation", "train.csv"
    )


def test_set_overrides_any_key():
    settings = [
        "layers=7,5",
        "optimizer.kind=sgd",
        "deformation.alpha=[1,2]",
        "name=12",
        "shuffle=false",
        "epochs=1",
    ]
    flags = [word for setting in settings for word in ("--set", setting)]
    train(rings("train.csv", 60), *flags, "--class-weights", "inner=2.5")
    stored = recipe()
    assert (stored["layers"], stored["optimizer"]["kind"], stored["name"]) == ([7, 5], "sgd", "12")
    assert (stored["deformation"]["alpha"], stored["shuffle"], stored["epochs"]) == ([1, 2], False, 1)
    assert stored["class_weights"] == {"inner": 2.5}
    assert train("train.csv", *flags, "--class-weights", "inner=2.5", "--resume")["finished"]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("optimizer.knd=sgd", "unknown key 'optimizer.knd' (choose from kind"),
        ("epochs=many", "'epochs' must be a whole number"),
        ("epochs", "not KEY=VALUE"),
        ("epochs.x=1", "'epochs' must be"),
        ("=1", "unknown key ''"),
        ("rate.warmup=2", "'rate.warmup' must be"),
    ],
)
def test_a_bad_setting_is_named(setting, cause):
    assert cause in refusal_of("train", "--data", rings("train.csv", 60), "--set", setting)


def test_a_new_head_fine_tunes_to_other_classes():
    train(rings("train.csv", 300), "--epochs", 3)
    x, y = np.random.default_rng(3).normal(size=(2, 300)).round(3)
    other = save_table(
        "other.csv",
        ["u", "v", "side"],
        x,
        y,
        np.array(["left", "middle", "right"])[np.digitize(x, [-0.5, 0.5])],
    )
    flags = ["--init", "run", "--label-column", "side"]
    assert "--new-head" in refusal_of("train", "--data", other, *flags)
    train(other, *flags, "--new-head", "--epochs", 0, out="start")
    before, after = (load_file(f"{folder}/best.safetensors") for folder in ("run", "start"))
    assert np.array_equal(before["layers.1.weight"], after["layers.1.weight"])
    assert after["layers.2.bias"].shape == (3,)
    assert train(other, *flags, "--new-head", out="tuned")["validation_errors"] < 15


@pytest.mark.parametrize("command", ["train", "eval", "predict", "report", "inspect", "deform"])
def test_help_has_examples(command):
    assert f"Examples:\n  perceptile {command} " in run(command, "--help")[0]
