"""The Python side of `perceptile-bench calls`, which runs it: the package, beside PyTorch or onnxruntime.

usage: calls_peers.py JOBS_JSON TIMES_JSON DEVICE THREADS
"""

import json
import math
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import perceptile

Call = Callable[[], object]
Times = dict[str, list[float]]
RATE = 1e-4


def time_calls(contenders: dict[str, Call], wait: Call, pause: float = 0) -> Times:
    """Microseconds a call, as in calls.cpp. The pause lets one library's threads stop spinning."""

    def seconds(call: Call, calls: int) -> float:
        time.sleep(pause)
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) / calls

    def warm_seconds(call: Call) -> float:
        first = seconds(call, 1)
        second = first if first > 1 else seconds(call, 1)
        return second if second >= 0.03 else seconds(call, 20)

    warm = {name: warm_seconds(call) for name, call in contenders.items()}
    times: Times = {name: [] for name in contenders}
    for _ in range(1 if max(warm.values()) > 1 else 7):
        for name, call in contenders.items():
            times[name].append(1e6 * seconds(call, math.ceil(0.01 / warm[name])))
    return times


def difference(got: Any, want: Any) -> float:
    share = float(abs(got - want).max() / abs(want).max())
    return share if math.isfinite(share) else 1e9


def on_cpu(kind: str, file: str, rows: int, threads: int) -> tuple[Times, float]:
    import onnxruntime

    net = perceptile.Net.load(file, "cpu", threads=threads)
    generator = np.random.default_rng(1)
    x = generator.random((rows, net.widths[0]), np.float32) * 2 - 1
    if kind == "train":
        labels = generator.integers(net.widths[-1], size=rows)
        return time_calls({"Python": lambda: net.train(x, labels, RATE)}, net.take_stats), 0

    perceptile.export_onnx(net.model(), "model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession("model.onnx", options, ["CPUExecutionProvider"])
    feed, wanted = {session.get_inputs()[0].name: x}, [session.get_outputs()[0].name]
    contenders: dict[str, Call] = {
        "Python": lambda: net.predict(x),
        "peer": lambda: session.run(wanted, feed),
    }
    times = time_calls(contenders, lambda: None, pause=0.05)
    feed = {name: values[-64:] for name, values in feed.items()}
    return times, difference(net.predict(x[-64:]), session.run(wanted, feed)[0])


def on_gpu(kind: str, file: str, rows: int, device: str) -> tuple[Times, float]:
    import torch
    from safetensors.torch import load_file

    def captured(call: Call) -> tuple[Call, Any]:
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            call()
        torch.cuda.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = call()
        return graph.replay, result

    net = perceptile.Net.load(file, device)
    x = (torch.rand(rows, net.widths[0], device=device) * 2 - 1).bfloat16()
    if kind == "train":
        labels = torch.randint(net.widths[-1], (rows,), device=device)
        return time_calls({"Python": lambda: net.train(x, labels, RATE)}, torch.cuda.synchronize), 0

    tensors = {name: tensor.to(device, torch.bfloat16) for name, tensor in load_file(file).items()}
    layers = [(tensors[f"layers.{n}.weight"], tensors[f"layers.{n}.bias"]) for n in range(len(tensors) // 2)]

    def in_pytorch() -> Any:
        values = x
        for weight, bias in layers[:-1]:
            values = torch.nn.functional.linear(values, weight, bias).relu_()
        return torch.nn.functional.linear(values, *layers[-1])

    replay, theirs = captured(in_pytorch)
    y = torch.empty_like(theirs)
    contenders: dict[str, Call] = {"Python": lambda: net.predict(x, y), "peer": replay}
    if kind == "predict":
        contenders["Python, graph"] = captured(contenders["Python"])[0]
        return time_calls(contenders, torch.cuda.synchronize), difference(y.float(), theirs.float())

    rows_on_host = x.float().cpu()
    array = rows_on_host.numpy()

    def there_and_back() -> Any:
        x.copy_(rows_on_host)
        replay()
        return theirs.cpu()

    times = time_calls({"Python": lambda: net.predict(array), "peer": there_and_back}, torch.cuda.synchronize)
    return times, difference(net.predict(array), theirs.float().cpu().numpy())


def main(jobs_file: str, times_file: str, device: str, threads: str) -> None:
    results = []
    for job in json.loads(Path(jobs_file).read_text()):
        case = job["kind"], job["model"], job["rows"]
        times, error = on_cpu(*case, int(threads)) if device == "cpu" else on_gpu(*case, device)
        results.append({"times": times, "error": error})
    Path(times_file).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
