"""Tells a solution's exceptions from those of a broken toolchain."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from perceptile._errors import Error
from perceptile.testing._request import Fault


def _require_extensions() -> None:
    from torch.utils.cpp_extension import load

    with TemporaryDirectory() as folder:
        file = Path(folder, "empty.cu" if torch.cuda.is_available() else "empty.cpp")
        file.write_text("#include <Python.h>\n")
        try:
            load("perceptile_empty", [str(file)], build_directory=folder, is_python_module=False)
        except Exception as error:
            raise Error(f"PyTorch cannot build even an empty extension: {error}") from None


@contextmanager
def blamed_on_solution() -> Iterator[None]:
    try:
        yield
    except (Fault, Error, torch.cuda.OutOfMemoryError):
        raise
    except (Exception, SystemExit) as error:
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__)]
        # That file compiles only Triton's own C code.
        if any(file.endswith("triton/runtime/build.py") for file in files):
            raise Error(f"Triton cannot build its launcher: {error}") from None
        if any(file.endswith("utils/cpp_extension.py") for file in files):
            _require_extensions()
        raise Fault(f"it raises {type(error).__name__}: {str(error)[-3000:]}") from None
