"""A trained net with its input pipeline."""

import functools
import json
import tempfile
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from perceptile import _core
from perceptile._errors import Error
from perceptile._images import split_of_images
from perceptile._tables import split_of_table


class Model:
    """A net and all that is needed to predict from raw samples. `load` and `Net.model` make one.

    Images are [count, height, width], of any size: integers from 0 to 255, or floats from 0 to 1. A table is
    a data frame or a dict of columns, which are matched by name, or else rows in the order of `features`.
    None, NaN and "" are gaps.
    """

    __module__ = "perceptile"

    def __init__(self, native: _core.Model) -> None:
        if not isinstance(native, _core.Model):
            raise Error("a Model comes from Model.load or Net.model")
        self._native = native

    @staticmethod
    def load(file: str | PathLike[str]) -> "Model":
        return Model(_core.Model.load(file))

    def save(self, file: str | PathLike[str]) -> None:
        self._native.save(file)

    @property
    def widths(self) -> list[int]:
        """The inputs, each hidden layer, and the outputs."""
        return self._native.widths

    @property
    def parameters(self) -> NDArray[np.float32]:
        """A copy: for each layer in turn, the weights as [outputs, inputs], and then the biases."""
        return self._native.parameters.ravel()

    @property
    def class_names(self) -> list[str]:
        """In a regression, the targets' names."""
        return self._native.class_names

    @property
    def input_kind(self) -> str:
        """One of "images", "table" and "vectors"."""
        return self._native.input_kind.name

    @property
    def features(self) -> list[_core.Feature]:
        """One for each column that a model of a table takes."""
        return self._native.features

    @property
    def is_regression(self) -> bool:
        return bool(self._native.targets)

    @property
    def recipe(self) -> dict[str, Any] | None:
        """The recipe that trained it, if the file says."""
        text = self._native.recipe_json
        return json.loads(text) if text else None

    def inputs_for(self, samples: Any) -> NDArray[np.float32]:
        """What a `Net` of this model takes for the samples, [rows, inputs]."""
        return self._native.inputs_for(self._split(samples))

    def targets_for(self, values: ArrayLike) -> NDArray[np.float32]:
        """What a `Net` of this regression is trained toward, for values in the targets' units."""
        given = np.ascontiguousarray(values, np.float64)
        if given.ndim > 2:
            raise Error(f"targets are [rows] or [rows, targets], not {list(given.shape)}")
        return self._native.targets_for(given[:, None] if given.ndim == 1 else given)

    def predict(self, samples: Any, device: str = "cpu", threads: int = 0) -> NDArray[np.int64]:
        """Each sample's class, as an index into `class_names`."""
        self._require_classes()
        return self._committee.labels(self._split(samples), device, threads).ravel()

    def probabilities(self, samples: Any, device: str = "cpu", threads: int = 0) -> NDArray[np.float32]:
        """The confidence in each class, [rows, classes]."""
        self._require_classes()
        return self._committee.probabilities(self._split(samples), device, threads)

    def values(self, samples: Any, device: str = "cpu", threads: int = 0) -> NDArray[np.float64]:
        """A regression's predictions in the targets' units, [rows, targets]."""
        if not self.is_regression:
            raise Error("a classifier has no targets; ask it to `predict`")
        return self._committee.values(self._split(samples), device, threads)

    def __repr__(self) -> str:
        return f"<perceptile.Model {'-'.join(map(str, self.widths))} for {self.input_kind}>"

    def __getstate__(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.safetensors")
            self.save(file)
            return file.read_bytes()

    def __setstate__(self, content: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "model.safetensors")
            file.write_bytes(content)
            self._native = _core.Model.load(file)

    @functools.cached_property
    def _committee(self) -> _core.Committee:
        """It keeps the net on the device from one call to the next."""
        return _core.Committee(self._native)

    def _require_classes(self) -> None:
        if self.is_regression:
            raise Error("a regression has no classes; ask for its `values`")

    def _split(self, samples: Any) -> _core.Split:
        # In a file, a net of vectors looks the same as one of images that are one row high.
        images = self.input_kind == "images" or (
            self.input_kind == "vectors" and getattr(samples, "ndim", 2) == 3
        )
        return (split_of_images if images else split_of_table)(samples, self._native)


def native_model(model: object) -> _core.Model:
    if not isinstance(model, Model):
        raise Error(f"'model' must be a perceptile.Model, not a {type(model).__name__}")
    return model._native
