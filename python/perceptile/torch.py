"""A multi-layer perceptron as a PyTorch module."""

import itertools
import threading
from collections.abc import Sequence
from typing import Any

import torch

from perceptile._core import Net
from perceptile._errors import Error

__all__ = ["MLP"]


class _Nets:
    """A module's Net on each device. They hold nothing of value, so a copy starts with none."""

    def __init__(self, recipe: dict[str, Any], inputs: int, outputs: int) -> None:
        self.recipe, self.inputs, self.outputs = recipe, inputs, outputs
        self.lock = threading.Lock()
        # Stands for the forward whose activations a net still holds.
        self.latest: object | None = None
        self._on_device: dict[torch.device, Net] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Nets, (self.recipe, self.inputs, self.outputs)

    def on(self, device: torch.device) -> Net:
        if device not in self._on_device:
            threads = torch.get_num_threads()
            self._on_device[device] = Net(
                self.recipe, str(device), self.inputs, self.outputs, threads=threads
            )
        return self._on_device[device]

    def loaded_with(self, weights: torch.Tensor) -> Net:
        """It always copies them, since a write through `.data` or by a CUDA graph leaves no trace."""
        self.latest = None
        net = self.on(weights.device)
        net.set_parameters(weights)
        return net


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: torch.Tensor, weights: torch.Tensor, nets: _Nets) -> torch.Tensor:
        context.save_for_backward(x, weights)
        context.nets, context.token = nets, object()
        with nets.lock:
            y = nets.loaded_with(weights).forward(x, x.new_empty((len(x), nets.outputs)))
            nets.latest = context.token
        return y

    @staticmethod
    def backward(context: Any, dy: torch.Tensor) -> Any:
        return *_Gradients.apply(dy, *context.saved_tensors, context), None


class _Gradients(torch.autograd.Function):
    """A function of its own, so that a second derivative fails and is not taken for zero."""

    @staticmethod
    def backward(_context: Any, *_gradients: torch.Tensor) -> Any:
        raise Error("the MLP has no second derivatives")

    @staticmethod
    def forward(
        _own: Any, dy: torch.Tensor, x: torch.Tensor, weights: torch.Tensor, context: Any
    ) -> tuple[torch.Tensor | None, torch.Tensor | None]:
        nets: _Nets = context.nets
        wants_dx, wants_gradient, _ = context.needs_input_grad
        with nets.lock:
            if nets.latest is not context.token:
                nets.loaded_with(weights).forward(x)
            nets.latest = None
            net = nets.on(weights.device)
            dx = net.backward(dy, x.new_empty(x.shape) if wants_dx else None)
            return dx, net.gradient(weights.new_empty(weights.shape)) if wants_gradient else None


class MLP(torch.nn.Module):
    """Linear layers of the `hidden` widths, each followed by `activation`, and then a linear output layer.

    It maps [..., inputs] to [..., outputs], in the input's dtype. `precision` is that of the products on
    a GPU, whatever autocast says: "bf16", "fp16" or "fp32". The CPU computes in fp32.

    `weights` is its only Parameter: for each layer, the weights as [outputs, inputs], then the biases.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int,
        hidden: Sequence[int] = (64, 64),
        activation: str = "relu",
        precision: str = "bf16",
    ) -> None:
        super().__init__()
        self.widths = [inputs, *hidden, outputs]
        # PyTorch's optimiser does the steps, so the recipe asks for no moments and no on-line engine.
        recipe = {
            "layers": list(hidden),
            "activation": activation,
            "precision": precision,
            "initialization": {"kind": "fan-in"},
            "optimizer": {"kind": "sgd"},
            "batch": 256,
        }
        self._nets = _Nets(recipe, inputs, outputs)
        self.weights = torch.nn.Parameter(self._initial_weights())

    def _initial_weights(self) -> torch.Tensor:
        recipe = self._nets.recipe | {"seed": int(torch.randint(2**62, (), device="cpu"))}
        net = Net(recipe, "cpu", self.widths[0], self.widths[-1], threads=1)
        return torch.tensor(net.model().parameters)

    def reset_parameters(self) -> None:
        """Draws new weights as torch.nn.Linear does, with a seed from PyTorch's generator."""
        with torch.no_grad():
            self.weights.copy_(self._initial_weights())

    def layers(self) -> list[tuple[torch.Tensor, torch.Tensor]]:
        """Each layer's weights, [outputs, inputs], and its biases, as views of `weights`."""
        views, first = [], 0
        for inputs, outputs in itertools.pairwise(self.widths):
            biases = first + outputs * inputs
            views.append(
                (self.weights[first:biases].view(outputs, inputs), self.weights[biases : biases + outputs])
            )
            first = biases + outputs
        return views

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        nets, weights = self._nets, self.weights.float()
        if x.ndim == 0 or x.shape[-1] != nets.inputs:
            raise Error(f"the MLP takes [..., {nets.inputs}], not {list(x.shape)}")
        if x.device != weights.device:
            raise Error(f"the input is on {x.device}, but the MLP is on {weights.device}")
        rows = x.reshape(-1, nets.inputs)
        # A trace would keep the empty result, and not the call that fills it.
        if torch.jit.is_tracing() or (torch.is_grad_enabled() and (x.requires_grad or weights.requires_grad)):
            y = _Function.apply(rows, weights, nets)
        else:
            with nets.lock:
                y = nets.loaded_with(weights).predict(rows, x.new_empty((len(rows), nets.outputs)))
        return y.view(*x.shape[:-1], nets.outputs)

    def extra_repr(self) -> str:
        recipe = self._nets.recipe
        return f"{'-'.join(map(str, self.widths))}, {recipe['activation']}, {recipe['precision']}"
