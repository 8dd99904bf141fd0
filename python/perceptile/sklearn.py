"""Estimators for scikit-learn, which train as `perceptile train` does on a table."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from perceptile import _core
from perceptile._model import Model
from perceptile._recipes import as_json
from perceptile._tables import split_for_training

__all__ = ["MLPClassifier", "MLPRegressor"]

_CELLS = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class _MLP(BaseEstimator):
    model_: Model

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int | None = None,
        activation: str | None = None,
        *,
        learning_rate_init: float | None = None,
        batch_size: int | None = None,
        max_iter: int | None = None,
        recipe: Mapping[str, Any] | None = None,
        device: str = "auto",
        threads: int = 0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        """A setting that is None is chosen to suit the data. `recipe` changes any key of that choice."""
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.learning_rate_init = learning_rate_init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.recipe = recipe
        self.device = device
        self.threads = threads
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _recipe_for(self, data: _core.Dataset) -> dict[str, Any]:
        recipe: dict[str, Any] = json.loads(data.recipe())
        recipe["seed"] = check_random_state(self.random_state).randint(2**31 - 1)
        changes = dict(self.recipe or {})
        # These two exclude each other, so the caller's choice of one ends the other.
        if changes.get("patience") or changes.get("weight_averaging"):
            recipe |= {"patience": 0, "weight_averaging": 0}
        for key, value in changes.items():
            # Another kind of optimiser has other keys.
            merges = isinstance(value, Mapping) and isinstance(recipe.get(key), dict) and "kind" not in value
            recipe[key] = recipe[key] | dict(value) if merges else value
        layers = None if self.hidden_layer_sizes is None else np.atleast_1d(self.hidden_layer_sizes)
        named = {
            "layers": layers,
            "activation": self.activation,
            "batch": self.batch_size,
            "epochs": self.max_iter,
        }
        recipe |= {key: value for key, value in named.items() if value is not None}
        if self.learning_rate_init is not None:
            recipe["rate"]["first"] = self.learning_rate_init
        return recipe

    def _split(self, X: NDArray[np.float64]) -> _core.Split:
        return split_for_training(X, list(getattr(self, "feature_names_in_", [""] * X.shape[1])))

    def _forget(self) -> None:
        """A fit that fails must not leave an earlier model beside new classes or columns."""
        self.__dict__.pop("model_", None)
        self._net: _core.Net | None = None

    def _fit(self, data: _core.Dataset) -> None:
        recipe = self._recipe_for(data)
        self.model_ = Model(_core.fit(data, as_json(recipe), self.device, self.threads))
        self.n_iter_ = recipe["epochs"]

    def _start(self, data: _core.Dataset) -> None:
        """Makes an untrained model, whose pipeline is measured on `data`."""
        recipe = self._recipe_for(data) | {
            "epochs": 0,
            "holdout": {"count": 0},
            "patience": 0,
            "weight_averaging": 0,
        }
        self.model_ = Model(_core.fit(data, as_json(recipe), self.device, self.threads))
        self.n_iter_ = 0

    def _train_once(self, X: NDArray[np.float64], targets: NDArray[Any]) -> None:
        if self._net is None:
            self._net = _core.Net.from_model(self.model_, self.device, threads=self.threads)
        rate = (
            self._net.recipe["rate"]["first"] if self.learning_rate_init is None else self.learning_rate_init
        )
        self._net.train(self.model_.inputs_for(X), targets, rate)
        self.loss_ = self._net.take_stats().loss
        self.model_ = self._net.model()
        self.n_iter_ += 1

    def _cells(self, X: ArrayLike) -> NDArray[np.float64]:
        check_is_fitted(self)
        cells: NDArray[np.float64] = validate_data(self, X, reset=False, **_CELLS)
        return cells


class MLPClassifier(ClassifierMixin, _MLP):
    """A classifier that standardises its features, and takes NaN as a gap. `model_` is its Model."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._forget()
        cells, y = validate_data(self, X, y, **_CELLS)
        check_classification_targets(y)
        self.classes_ = unique_labels(y)
        self._fit(self._dataset(cells, y))
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Trains once on the rows, in order. The first call needs all `classes`, and fixes the scaling."""
        first = not self.__sklearn_is_fitted__()
        cells, y = validate_data(self, X, y, reset=first, **_CELLS)
        check_classification_targets(y)
        if first:
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self._forget()
            self.classes_ = unique_labels(classes)
            self._start(self._dataset(cells, y))
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise ValueError(f"`classes={classes}` is not the same as before: {self.classes_}")
        self._train_once(cells, self._labels(y))
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        cells = self._cells(X)
        classes: NDArray[Any] = self.classes_[self.model_.predict(cells, self.device, self.threads)]
        return classes

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float32]:
        cells = self._cells(X)
        return self.model_.probabilities(cells, self.device, self.threads)

    def _labels(self, y: ArrayLike) -> NDArray[np.int32]:
        if len(unknown := np.setdiff1d(y, self.classes_)):
            raise ValueError(f"y has labels that are not in `classes`: {unknown}")
        return np.asarray(np.searchsorted(self.classes_, y), np.int32)

    def _dataset(self, X: NDArray[np.float64], y: ArrayLike) -> _core.Dataset:
        if len(self.classes_) < 2:
            raise ValueError("A classifier needs at least 2 classes, but the data has only 1 class.")
        return _core.Dataset.with_labels(
            self._split(X), self._labels(y), [str(name) for name in self.classes_]
        )


class MLPRegressor(RegressorMixin, _MLP):
    """A regressor that standardises its features and targets, and takes a NaN in X as a gap."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._forget()
        cells, y = validate_data(self, X, y, multi_output=True, y_numeric=True, **_CELLS)
        self._fit(self._dataset(cells, y))
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Trains once on the rows, in order. The first call fixes the scaling."""
        first = not self.__sklearn_is_fitted__()
        cells, y = validate_data(self, X, y, reset=first, multi_output=True, y_numeric=True, **_CELLS)
        if first:
            self._forget()
            self._start(self._dataset(cells, y))
        self._train_once(cells, self.model_.targets_for(y))
        return self

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        cells = self._cells(X)
        values = self.model_.values(cells, self.device, self.threads)
        return values[:, 0] if values.shape[1] == 1 else values

    def _dataset(self, X: NDArray[np.float64], y: ArrayLike) -> _core.Dataset:
        targets = np.ascontiguousarray(np.asarray(y).reshape(len(X), -1).T, np.float64)
        return _core.Dataset.with_targets(self._split(X), targets, [str(k) for k in range(len(targets))])
