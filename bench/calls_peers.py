"""The Python side of `perceptile-bench calls`, which runs it: the package, beside PyTorch or onnxruntime.

usage: calls_peers.py JOBS_JSON TIMES_JSON DEVICE THREADS
"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
from host_timing import Call, Times, time_calls

import perceptile

RATE = 1e-4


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
    from pytorch_peer import captured, relu_net
    from safetensors.torch import load_file

    net = perceptile.Net.load(file, device)
    x = (torch.rand(rows, net.widths[0], device=device) * 2 - 1).bfloat16()
    if kind == "train":
        labels = torch.randint(net.widths[-1], (rows,), device=device)
        return time_calls({"Python": lambda: net.train(x, labels, RATE)}, torch.cuda.synchronize), 0

    tensors = {name: tensor.to(device, torch.bfloat16) for name, tensor in load_file(file).items()}
    layers = [(tensors[f"layers.{n}.weight"], tensors[f"layers.{n}.bias"]) for n in range(len(tensors) // 2)]

    replay, theirs = captured(lambda: relu_net(layers, x))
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
