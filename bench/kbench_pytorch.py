"""Times PyTorch on robust-kbench's MNIST shapes, beside the built-in kernels.

Ours are timed by `perceptile-testbed`, and PyTorch's here in the same way: fp32, the same number of calls in
a CUDA graph between two events, each call on its own operands, which are written anew before every replay.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

RELU = 3
CROSS_ENTROPY = 1
Case = dict[str, Any]
Call = tuple[list[Tensor], Callable[..., object]]


def uniform(*shape: int) -> Tensor:
    return torch.rand(shape, device="cuda") * 2 - 1


def forward(case: Case) -> Call:
    rows, inputs, outputs = case["rows"], case["inputs"], case["outputs"]
    operands = [uniform(rows, inputs), uniform(outputs, inputs), uniform(outputs)]
    if case["activation"] == RELU:  # with cuBLASLt's fused epilogue
        return operands, lambda x, weights, bias: torch._addmm_activation(bias, x, weights.T)
    return operands, functional.linear


def backward(case: Case) -> Call:
    return [uniform(case["rows"], case["outputs"]), uniform(case["outputs"], case["inputs"])], torch.mm


def update(case: Case) -> Call:
    operands = [uniform(case["rows"], case["outputs"]), uniform(case["rows"], case["inputs"])]
    return operands, lambda delta, x: (delta.T @ x, delta.sum(0))


def relu_backward(case: Case) -> Call:
    operands = [uniform(case["rows"], case["outputs"]) for _ in range(2)]
    return operands, lambda gradient, z: torch.ops.aten.threshold_backward(gradient, z, 0)


def cross_entropy(case: Case) -> Call:
    """Ours is one kernel for the loss and its gradient. This is the loss alone, which is the harder test."""
    labels = torch.randint(case["outputs"], (case["rows"],), device="cuda")
    return [uniform(case["rows"], case["outputs"]), labels], lambda z, y: functional.cross_entropy(
        z, y, reduction="none"
    )


def microseconds(call: Call, count: int) -> float:
    fresh, function = call
    sets = [[operand.clone() for operand in fresh] for _ in range(count)]
    start, stop = (torch.cuda.Event(enable_timing=True, external=True) for _ in range(2))
    function(*fresh)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        start.record()
        results = [function(*operands) for operands in sets]
        stop.record()
    times = []
    for _ in range(31):
        for operands in sets:
            for operand, values in zip(operands, fresh, strict=True):
                operand.copy_(values)
        graph.replay()
        torch.cuda.synchronize()
        times.append(1e3 * start.elapsed_time(stop) / len(results))
    return float(statistics.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--testbed", default="perceptile-testbed")
    testbed = parser.parse_args().testbed
    peers: list[tuple[str, Callable[[Case], Call], Callable[[Case], bool]]] = [
        ("linear-forward", forward, lambda case: case["rows"] > 1),
        ("linear-backward", backward, lambda case: case["rows"] > 1),
        ("weight-update", update, lambda case: case["rows"] > 1),
        ("activation-backward", relu_backward, lambda case: case["activation"] == RELU),
        ("loss", cross_entropy, lambda case: case["variant"] == CROSS_ENTROPY),
    ]
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n{'':50} ours us  PyTorch us  ratio")
    for operation, call_for, is_wanted in peers:
        command = [testbed, "verify", f"builtin:{operation}", "--gate", "timing", "--json"]
        for case in filter(is_wanted, json.loads(subprocess.check_output(command))["timings"][0]["cases"]):
            ours, theirs = case["warm"]["us"], microseconds(call_for(case), case["calls_per_graph"])
            print(f"{operation:20} {case['name']:29} {ours:7.2f} {theirs:11.2f} {theirs / ours:6.2f}")


if __name__ == "__main__":
    main()
