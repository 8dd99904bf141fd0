"""What the extension needs to know about NumPy, PyTorch and CuPy. It imports neither of the last two."""

import functools
import operator
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np

from perceptile._errors import Error


class Library(NamedTuple):
    """binding/arrays.hpp reads the fields by position.

    A `stream` is the caller's argument. New arrays are made on it, because a caching allocator lends memory
    to one stream. A `gpu` of -1 is the host.
    """

    export: Callable[[Any], object] | None
    """Gives a DLPack capsule without ordering any streams. With None, the array is asked as it is."""
    row_major: Callable[[Any, Any], object]
    """Takes an array and a stream."""
    empty: Callable[[tuple[int, ...], int, Any], object]
    """Takes a shape, a gpu and a stream."""
    current_stream: Callable[[int], int]


def stream_handle(stream: Any) -> int:
    """The cudaStream_t of a PyTorch stream, of a CuPy stream, or of that number itself."""
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or isinstance(handle, bool) or handle < 0:
        raise Error(f"'stream' must be a PyTorch or CuPy stream, or a cudaStream_t as an int, not {stream!r}")
    return handle


_NUMPY = Library(
    export=None,
    row_major=lambda array, stream: np.array(array, array.dtype.newbyteorder("="), order="C"),
    empty=lambda shape, gpu, stream: np.empty(shape, np.float32),
    current_stream=lambda gpu: 0,
)


def _pytorch(torch: Any) -> Library:
    def on(stream: Any, gpu: int) -> AbstractContextManager[Any]:
        if stream is None or gpu < 0:
            return nullcontext()
        if not isinstance(stream, torch.cuda.Stream):
            handle = stream_handle(stream)
            # ExternalStream takes 0 as a request for a new stream.
            stream = torch.cuda.ExternalStream(handle, gpu) if handle else torch.cuda.default_stream(gpu)
        context: AbstractContextManager[Any] = torch.cuda.stream(stream)
        return context

    def row_major(tensor: Any, stream: Any) -> object:
        with on(stream, tensor.get_device()):
            return tensor.detach().contiguous()

    def empty(shape: tuple[int, ...], gpu: int, stream: Any) -> object:
        with on(stream, gpu):
            return torch.empty(shape, dtype=torch.float32, device="cpu" if gpu < 0 else gpu)

    # Tensor.__dlpack__ and torch.cuda.current_stream each cost more than a small net's whole prediction.
    return Library(
        torch.utils.dlpack.to_dlpack, row_major, empty, lambda gpu: torch._C._cuda_getCurrentRawStream(gpu)
    )


def _cupy(cupy: Any) -> Library:
    def on(stream: Any) -> Any:
        if stream is None:
            return nullcontext()
        if isinstance(stream, cupy.cuda.Stream):
            return stream
        handle = stream_handle(stream)
        return cupy.cuda.ExternalStream(handle) if handle else cupy.cuda.Stream.null

    def row_major(array: Any, stream: Any) -> object:
        with array.device, on(stream):
            return array.copy(order="C")

    def empty(shape: tuple[int, ...], gpu: int, stream: Any) -> object:
        with cupy.cuda.Device(gpu), on(stream):
            return cupy.empty(shape, np.float32)

    export = operator.methodcaller("__dlpack__", stream=-1)
    return Library(export, row_major, empty, lambda gpu: cupy.cuda.get_current_stream(gpu).ptr)


@functools.cache
def library_of(kind: type) -> Library:
    if issubclass(kind, np.ndarray):
        return _NUMPY
    if (torch := sys.modules.get("torch")) and issubclass(kind, torch.Tensor):
        return _pytorch(torch)
    if (cupy := sys.modules.get("cupy")) and issubclass(kind, cupy.ndarray):
        return _cupy(cupy)
    raise Error(f"a Net takes NumPy, PyTorch and CuPy arrays, not a {kind.__name__}")
