"""Choosing settings without the test split, and logging it without choosing by it."""

import json
import shutil
from pathlib import Path

import numpy as np
from safetensors import safe_open
from support import DEVICE, contents, metrics, refusal_of, result_of, run, sample, train, write_split
from test_report import page_of


def held_out(*models, data, **options):
    return result_of("eval", *models, "--data", data, "--held-out", "--device", DEVICE, **options)


def test_a_run_with_a_holdout_shows_no_test_figure_unless_asked(digits):
    command = train(digits, "run", holdout=100, fold=7)
    out, log = run(*command)
    assert "600 images to train on, 100 held out (fold 7), 0 to test" in log
    assert "of 100 (" in out
    assert "test errors" not in out
    result = result_of(*command, "--resume")
    assert [result[key] for key in ("train_count", "validation_count", "fold")] == [600, 100, 7]
    assert result["test_errors"] is None
    assert json.loads(Path("run/recipe.json").read_text())["holdout"] == {"count": 100, "fold": 7}

    evaluation = held_out(result["model"], data=digits)
    assert (evaluation["split"], evaluation["count"]) == ("holdout", 100)
    assert abs(evaluation["errors"] - result["validation_errors"]) <= (DEVICE != "cpu")  # 16-bit validation
    for flags in ([], ["--data", digits]):
        facts = page_of("run", *flags)["facts"].text
        assert f"Holdout error{evaluation['errors']:.2f}%" in facts
        assert "Test" not in facts
    assert "Test error" in page_of("run", "--data", digits, "--test", digits)["facts"].text

    assert result_of(*command, "--resume", "--test", digits)["test_count"] == 200
    assert "'holdout.fold' was 7" in refusal_of(*train(digits, "run", "--resume", holdout=100))
    assert "needs a test split" in refusal_of(*train(digits, "other", "--log-test", holdout=100))


def test_each_row_is_held_out_by_one_fold_and_then_shapes_nothing():
    def outcome(fold, last_value):
        rows = [f"{i * i},{i % 3},{'ab'[i % 2]}\n" for i in range(11)] + [f"{last_value},1,a\n"]
        Path("table.csv").write_text("x,y,label\n" + "".join(rows))
        result_of(*train("table.csv", f"{fold}-{last_value}", holdout=4, fold=fold, seed=fold))
        with safe_open(f"{fold}-{last_value}/last.safetensors", "numpy") as file:
            return file.metadata()["features"], file.get_tensor("layers.0.weight").tobytes()

    assert sorted(outcome(fold, 5) == outcome(fold, 500) for fold in (1, 2, 3)) == [False, False, True]


def test_a_holdout_that_cannot_be_had_is_refused(digits, finished):
    assert "leaves none of the 700" in refusal_of(*train(digits, "run", holdout=700))
    assert "make only 2 of 300" in refusal_of(*train(digits, "run", holdout=300, fold=3))
    assert "--fold needs --holdout" in refusal_of(*train(digits, "run", fold=1))
    assert "needs --members" in refusal_of(*train(digits, "run", holdout=1, fold="each"))
    assert not Path("run").exists()
    assert (
        "not trained with --holdout" in held_out(finished / "best.safetensors", data=digits, code=2)["error"]
    )
    models = [result_of(*train(digits, fold, holdout=9, fold=fold, epochs=0))["model"] for fold in (1, 2)]
    assert "2/best.safetensors: it held out other" in held_out(*models, data=digits, code=2)["error"]


def test_a_holdout_is_not_looked_for_in_other_data():
    rows = np.column_stack([np.random.default_rng(1).normal(size=(60, 3)), np.arange(60) % 2])
    for name, ordered in (("a.csv", rows), ("b.csv", rows[::-1])):
        np.savetxt(name, ordered, fmt="%g", delimiter=",", header="x,y,z,label", comments="")
    model = result_of(*train("a.csv", "run", holdout=10))["model"]
    assert held_out(model, data="a.csv")["count"] == 10
    assert "was trained on other data" in held_out(model, data="b.csv", code=2)["error"]


def test_a_start_that_may_know_the_holdout_gets_a_note(digits, finished):
    def is_noted(out, start, fold):
        return "did not hold out this fold" in run(*train(digits, out, holdout=9, fold=fold, init=start))[1]

    assert is_noted("first", finished / "best.safetensors", 1)
    blind = result_of(*train(digits, "blind", holdout=9, fold=1))["model"]
    assert [is_noted(fold, blind, fold) for fold in (1, 2)] == [False, True]


def test_logged_test_errors_choose_nothing(digits, finished, tmp_path):
    images, labels = (part[:200] for part in sample("test"))
    mislabelled = write_split(shutil.copytree(digits, tmp_path / "data"), "t10k", images, np.roll(labels, 1))
    for name, data in {"right": digits, "wrong": mislabelled}.items():
        result = result_of(*train(data, name, "--log-test"))
        assert int(metrics(Path(name))[result["best_epoch"] - 1]["test_errors"]) == result["test_errors"]
        for model in ("best.safetensors", "last.safetensors"):
            assert contents(Path(name))[model] == contents(finished)[model]
    assert "test_errors" not in metrics(finished)[0]
    assert "--log-test" in refusal_of(*train(mislabelled, "right", "--log-test", "--resume"))
    assert result_of("report", "right")["count"] == 200
