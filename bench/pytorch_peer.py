"""What the PyTorch peers share."""

from collections.abc import Sequence
from typing import Any

import torch
from host_timing import Call
from torch import Tensor

Layers = Sequence[tuple[Tensor, Tensor]]


def captured(call: Call) -> tuple[Call, Any]:
    """The replay of a CUDA graph of the call, and the result that each replay fills."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            call()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = call()

    def replay(_owner: Call = call) -> None:
        """The call owns memory that the graph uses, such as an optimiser's state, so it lives as long."""
        graph.replay()

    return replay, result


def relu_net(layers: Layers, values: Tensor) -> Tensor:
    """Each layer is its weights and its biases."""
    for weight, bias in layers[:-1]:
        values = torch.nn.functional.linear(values, weight, bias).relu_()
    return torch.nn.functional.linear(values, *layers[-1])
