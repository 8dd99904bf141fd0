import pickle
import re

import numpy as np
import pytest
from support import assert_close, command_line, interrupted_soon, labels_of, rows, run_example

pytest.importorskip("sklearn")
from sklearn.datasets import load_wine
from sklearn.utils.estimator_checks import check_estimator

from perceptile import Model
from perceptile.sklearn import MLPClassifier, MLPRegressor

# The check asks float64 results to agree to 1e-7, but the net sums in fp32, in an order that depends on the
# number of rows. The test after it makes the same comparison at fp32's precision.
EXCEPTIONS = {MLPClassifier: set(), MLPRegressor: {"check_methods_subset_invariance"}}


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_scikit_learns_own_checks_pass(kind):
    results = check_estimator(kind(device="cpu", threads=1), on_fail=None, on_skip=None)
    assert len(results) >= 40
    failed = [r for r in results if r["status"] == "failed" and r["check_name"] not in EXCEPTIONS[kind]]
    assert {r["check_name"]: r["exception"] for r in failed} == {}


def test_a_row_alone_gets_the_value_that_it_gets_in_a_batch():
    x = rows(40)
    estimator = MLPRegressor(random_state=0).fit(x, x[:, 0])
    assert_close(np.concatenate([estimator.predict(row[None]) for row in x]), estimator.predict(x))


def test_the_defaults_are_the_command_lines():
    x, y = load_wine(return_X_y=True)
    header = ",".join([*(f"x{k}" for k in range(13)), "label"])
    np.savetxt("wine.csv", np.column_stack([x, y]), "%g", ",", header=header, comments="")
    theirs = Model.load(command_line("train", "--data", "wine.csv")["model"])
    ours = MLPClassifier(recipe={"seed": 1}, device="cpu").fit(x, y)
    assert ours.model_.recipe == theirs.recipe
    assert abs(ours.predict_proba(x) - theirs.probabilities(x)).max() <= 1e-3


def test_the_random_state_decides_the_weights():
    x = rows(40)
    a, b, c = (MLPRegressor(random_state=seed).fit(x, x[:, 0]).model_.parameters for seed in (1, 1, 2))
    assert np.array_equal(a, b) and not np.array_equal(a, c)


def test_settings_reach_the_recipe():
    settings = {"learning_rate_init": 0.02, "batch_size": 5, "max_iter": 2, "recipe": {"loss": "huber"}}
    recipe = MLPRegressor((7, 6), "relu", **settings).fit(rows(40), rows(40, 2)).model_.recipe
    wanted = {"layers": [7, 6], "activation": "relu", "batch": 5, "epochs": 2, "loss": "huber"}
    assert recipe | wanted == recipe and recipe["rate"]["first"] == 0.02


def test_large_offsets_keep_their_last_digits():
    x = rows(400).astype(np.float64)
    x, y = x + 1e12, x[:, 0] - x[:, 1] + 1e10
    x[::7, 4] = np.nan
    assert MLPRegressor(random_state=0).fit(x[:300], y[:300]).score(x[300:], y[300:]) >= 0.98


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
def test_partial_fit_learns_a_stream_and_survives_pickling(kind):
    x = rows(3000)
    y, first = (
        (np.array(list("cab"))[labels_of(x)], {"classes": list("abc")})
        if kind is MLPClassifier
        else (500 + 90 * x[:, 0], {})
    )
    x = 1000 + 50 * x
    estimator = kind(random_state=0).partial_fit(x[:100], y[:100], **first)
    twin = pickle.loads(pickle.dumps(estimator))
    for start in range(100, 2500, 100):
        for each in (estimator, twin):
            each.partial_fit(x[start : start + 100], y[start : start + 100])
    assert estimator.score(x[2500:], y[2500:]) >= 0.9
    assert np.array_equal(estimator.model_.parameters, twin.model_.parameters)


def test_ctrl_c_ends_a_fit():
    estimator = MLPRegressor(max_iter=10**8)
    with interrupted_soon():
        estimator.fit(rows(40), rows(40, 2))
    assert not hasattr(estimator, "model_")


def test_the_example_of_a_pipeline():
    assert float(re.search(r"test accuracy (\S+)", run_example("sklearn_pipeline.py"))[1]) >= 0.95
