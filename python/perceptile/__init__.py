"""Multi-layer perceptrons on their own CUDA kernels and on the CPU.

`perceptile.torch` and `perceptile.sklearn` must be imported by name, since they need those libraries.
"""

from perceptile._core import Net, StepStats, best_device
from perceptile._errors import Diverged, Error
from perceptile._model import Model
from perceptile._onnx import export_onnx

__all__ = ["Diverged", "Error", "Model", "Net", "StepStats", "best_device", "export_onnx"]
