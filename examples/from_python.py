"""Trains on digits through the C API, with nothing but Python's standard library.

usage: python3 from_python.py LIBPERCEPTILE_SO FOLDER_LIKE_DATA_SAMPLE
"""

import ctypes
import gzip
import json
import sys
from ctypes import POINTER, c_char_p, c_double, c_float, c_int, c_int32, c_int64, c_void_p
from pathlib import Path

Callback = ctypes.CFUNCTYPE(c_int, c_void_p, c_int32, c_double, c_int64)
SAMPLES = (POINTER(c_float), c_int64, c_int32, c_int32)  # values, count, height, width


def bind(file: str) -> ctypes.CDLL:
    """Declares the functions that are used here, and makes their failures raise."""
    library = ctypes.CDLL(file)
    library.perceptile_last_error.restype = c_char_p
    library.perceptile_destroy.argtypes = [c_void_p]
    library.perceptile_destroy.restype = None

    def declare(name: str, result: type[c_int | c_void_p], *arguments: type) -> None:
        def check(value: int | None, *_: object) -> int | None:
            if (value != 0) if result is c_int else (value is None):
                raise RuntimeError(library.perceptile_last_error().decode(errors="replace"))
            return value

        function = getattr(library, name)
        function.restype, function.argtypes, function.errcheck = result, arguments, check

    declare("perceptile_create", c_void_p, c_char_p, c_char_p, c_int32, c_int32)
    declare("perceptile_load", c_void_p, c_char_p, c_char_p, c_char_p)
    declare("perceptile_save", c_int, c_void_p, c_char_p)
    declare("perceptile_fit", c_int, c_void_p, *SAMPLES, POINTER(c_int32), Callback, c_void_p)
    declare("perceptile_predict", c_int, c_void_p, *SAMPLES, POINTER(c_int32), POINTER(c_float))
    return library


def read_digits(folder: Path, split: str) -> tuple[ctypes.Array[c_float], ctypes.Array[c_int32]]:
    pixels = gzip.decompress((folder / f"{split}-images-idx3-ubyte.gz").read_bytes())[16:]
    labels = gzip.decompress((folder / f"{split}-labels-idx1-ubyte.gz").read_bytes())[8:]
    return (c_float * len(pixels))(*(pixel / 255 for pixel in pixels)), (c_int32 * len(labels))(*labels)


def report(_context: object, epoch: int, loss: float, validation_errors: int) -> int:
    print(f"epoch {epoch}: loss {loss:.3f}, {validation_errors} validation errors")
    return 0  # anything else would stop


def main(library_file: str, folder: str) -> None:
    library = bind(library_file)
    recipe = {"layers": [100], "loss": "cross-entropy", "rate": {"first": 3e-3, "last": 2e-4}, "epochs": 5}

    net = library.perceptile_create(json.dumps(recipe).encode(), b"auto", 0, 10)
    images, labels = read_digits(Path(folder), "train")
    library.perceptile_fit(net, images, len(labels), 28, 28, labels, Callback(report), None)
    library.perceptile_save(net, b"digits.safetensors")
    library.perceptile_destroy(net)

    net = library.perceptile_load(b"digits.safetensors", None, b"cpu")
    images, labels = read_digits(Path(folder), "test")
    guesses = (c_int32 * len(labels))()
    library.perceptile_predict(net, images, len(labels), 28, 28, guesses, None)
    library.perceptile_destroy(net)
    errors = sum(guess != label for guess, label in zip(guesses, labels, strict=True))
    print(f"{errors} errors in {len(labels)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
