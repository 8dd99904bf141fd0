from collections.abc import Sequence
from enum import Enum
from os import PathLike
from typing import Any, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.typing import NDArray

from perceptile import _model
from perceptile._recipes import RecipeLike

class _Array(Protocol):
    def __dlpack_device__(self) -> tuple[Any, int]: ...

class _TorchStream(Protocol):
    @property
    def cuda_stream(self) -> int: ...

class _CupyStream(Protocol):
    @property
    def ptr(self) -> int: ...

_Stream: TypeAlias = _TorchStream | _CupyStream | int | None
_Path: TypeAlias = str | PathLike[str]
_Result = TypeVar("_Result", bound=_Array)

class StepStats:
    @property
    def loss(self) -> float:
        """The mean over the rows, each before its own update."""
    @property
    def errors(self) -> int: ...

class Net:
    """A net on a device, which works on NumPy, PyTorch and CuPy arrays as they are.

    It takes the first layer's inputs, and gives the last layer's values before any squashing. It never
    applies a model's pipeline: `Model.inputs_for` does.
    """

    def __init__(
        self, recipe: RecipeLike, device: str, inputs: int, outputs: int, *, threads: int = 0
    ) -> None: ...
    @staticmethod
    def load(source: _Path | bytes, device: str = "auto", threads: int = 0) -> Net:
        """Takes a model file, or what `save` wrote or returned."""
    @staticmethod
    def from_model(
        model: _model.Model, device: str = "auto", recipe: RecipeLike = None, *, threads: int = 0
    ) -> Net:
        """With no recipe, it trains by the model's. The model's layers and activation replace a recipe's."""
    @overload
    def save(self) -> bytes: ...
    @overload
    def save(self, file: _Path) -> None: ...
    @overload
    def predict(self, x: _Array, y: _Result, stream: _Stream = None) -> _Result: ...
    @overload
    def predict(self, x: _Array, y: None = None, stream: _Stream = None) -> Any: ...
    @overload
    def predict_fp32(self, x: _Array, y: _Result, stream: _Stream = None) -> _Result: ...
    @overload
    def predict_fp32(self, x: _Array, y: None = None, stream: _Stream = None) -> Any: ...
    def train(
        self, x: _Array, targets: _Array, rate: float, weights: _Array | None = None, stream: _Stream = None
    ) -> None:
        """Trains on the rows in order, in the recipe's batches, toward integer labels or floats."""
    def take_stats(self, stream: _Stream = None) -> StepStats:
        """Waits, and covers the rows since the last such call. It raises if the GPU skipped a step."""
    @overload
    def forward(self, x: _Array, y: _Result, stream: _Stream = None) -> _Result: ...
    @overload
    def forward(self, x: _Array, y: None = None, stream: _Stream = None) -> Any: ...
    @overload
    def backward(self, dy: _Array, dx: _Result, stream: _Stream = None) -> _Result: ...
    @overload
    def backward(self, dy: _Array, dx: None = None, stream: _Stream = None) -> None: ...
    def update(self, rate: float, stream: _Stream = None) -> None:
        """Takes one step of the recipe's optimiser, along the latest `backward`'s gradient."""
    @overload
    def gradient(self, flat: _Result, stream: _Stream = None) -> _Result: ...
    @overload
    def gradient(self, flat: None = None, stream: _Stream = None) -> Any: ...
    def set_parameters(self, flat: _Array, stream: _Stream = None) -> None:
        """Takes float32: for each layer in turn, the weights as [outputs, inputs], and then the biases."""
    def model(self) -> _model.Model: ...
    @property
    def widths(self) -> list[int]: ...
    @property
    def parameter_count(self) -> int: ...
    @property
    def device(self) -> str: ...
    @property
    def recipe(self) -> dict[str, Any]: ...

class InputKind(Enum):
    images = 0
    table = 1
    vectors = 2

class Feature:
    name: str
    mean: float
    deviation: float
    categories: list[str]
    marks_gaps: bool

class InputMapping:
    height: int
    width: int
    scale: float
    offset: float
    padding: int
    deskew: bool
    ink_width: int

class InkLevels:
    background: float
    ink: float

class InputFormat:
    height: int
    width: int
    range: InkLevels | None
    transposed: bool | None

class Split:
    @staticmethod
    def of_bytes(images: NDArray[np.uint8], /) -> Split: ...
    @staticmethod
    def of_floats(images: NDArray[np.float32], /) -> Split: ...
    @staticmethod
    def of_table(
        cells: NDArray[np.float64],
        names: Sequence[str],
        origins: Sequence[float],
        categories: Sequence[Sequence[str]],
        /,
    ) -> Split: ...

class Dataset:
    @staticmethod
    def with_labels(split: Split, labels: NDArray[np.int32], classes: Sequence[str], /) -> Dataset: ...
    @staticmethod
    def with_targets(split: Split, targets: NDArray[np.float64], names: Sequence[str], /) -> Dataset: ...
    def recipe(self) -> str: ...

class Model:
    widths: list[int]
    activation: str
    parameters: NDArray[np.float32]
    input_kind: InputKind
    input: InputMapping
    format: InputFormat
    class_names: list[str]
    recipe_json: str
    features: list[Feature]
    targets: list[Feature]
    @staticmethod
    def load(file: _Path, /) -> Model: ...
    def save(self, file: _Path, /) -> None: ...
    def inputs_for(self, split: Split, /) -> NDArray[np.float32]: ...
    def targets_for(self, values: NDArray[np.float64], /) -> NDArray[np.float32]: ...

class Committee:
    def __init__(self, model: Model, /) -> None: ...
    def labels(self, split: Split, device: str, threads: int, /) -> NDArray[np.int64]: ...
    def probabilities(self, split: Split, device: str, threads: int, /) -> NDArray[np.float32]: ...
    def values(self, split: Split, device: str, threads: int, /) -> NDArray[np.float64]: ...

def spelt_as(categories: Sequence[str], cells: Sequence[str], /) -> list[str]: ...
def number_in(cell: str, /) -> float | None:
    """What a word stands for among numbers: a truth, or NaN for a gap."""

def fit(data: Dataset, recipe: str, device: str, threads: int, /) -> Model: ...
def preset(name: str, /) -> str: ...
def best_device() -> str:
    """What "auto" stands for: the first usable GPU as "cuda:N", or else "cpu"."""
