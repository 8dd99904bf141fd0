"""The peer of `perceptile-bench shapes`, which runs it: each net in PyTorch, in the fastest of its modes.

usage: shapes_peer.py JOBS_JSON TIMES_JSON DEVICE THREADS

Weights and the optimiser's state are fp32, under autocast. On a GPU, widths are padded to multiples of 8 for
cuBLAS, and a CUDA graph holds a step on each of a few batches, which are read where they lie. Inference has
16-bit weights. Compiling takes most of the time, so processes do it side by side and then time in turn.
"""

import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from pathlib import Path
from threading import BrokenBarrierError
from typing import Any

import numpy as np
import torch
from host_timing import Call, time_calls
from pytorch_peer import Layers, captured, relu_net
from torch import Tensor
from torch._dynamo import config as dynamo_config
from torch.nn import functional

Job = dict[str, Any]
TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
# Whether each compiles the net, and the optimiser. One that is not compiled is PyTorch's fused kernel.
MODES = {"eager": (False, False), "compiled net": (True, False), "compiled": (True, True)}


class Peer:
    """One shape, with a net of its own for each mode."""

    def __init__(self, job: Job, device: str) -> None:
        self.job, self.device, self.recipe = job, torch.device(device), job["recipe"]
        self.on_gpu = self.device.type == "cuda"
        self.type = TYPES[self.recipe["precision"]]
        self.widths = [width + (-width % 8 if self.on_gpu else 0) for width in job["widths"]]
        self.batches = self.read_batches()
        self.nets: dict[str, Layers] = {}
        self.cycles: dict[str, Call] = {}
        self.set_up: dict[str, float] = {}
        start = time.perf_counter()
        for mode in MODES if job["compile"] else ["eager"]:
            self.nets[mode] = self.new_net()
            self.cycles[mode] = self.recorded(self.cycle(self.nets[mode], *MODES[mode]))
            self.set_up[mode] = time.perf_counter() - start  # a mode builds on what the last has compiled

    def read_batches(self) -> list[tuple[Tensor, Tensor]]:
        batch, folder = self.recipe["batch"], Path(self.job["folder"])
        rows = batch * self.job["batches"]
        x, labels = (
            torch.tensor(np.load(folder / name, "r")[:rows], device=self.device)
            for name in ("x.npy", "labels.npy")
        )
        x = x.flatten(1) * (self.recipe["input"]["scale"] / 255) + self.recipe["input"]["offset"]
        x = functional.pad(x, (0, self.widths[0] - x.shape[1])).to(self.type)
        return [(a.clone(), b.long()) for a, b in zip(x.split(batch), labels.split(batch), strict=True)]

    def new_net(self) -> Layers:
        torch.manual_seed(1)
        layers = [torch.nn.Linear(a, b, device=self.device) for a, b in pairwise(self.widths)]
        return [(layer.weight, layer.bias) for layer in layers]

    def recorded(self, call: Call) -> Call:
        if self.on_gpu:
            return captured(call)[0]
        call()
        return call

    def new_optimizer(self, layers: Layers, fused: bool) -> Any:
        parameters = [tensor for layer in layers for tensor in layer]
        settings, rate = self.recipe["optimizer"], self.recipe["rate"]["first"]
        if settings["kind"] == "sgd":
            return torch.optim.SGD(parameters, rate, fused=fused or None)
        return torch.optim.AdamW(
            parameters,
            rate,
            (settings["beta1"], settings["beta2"]),
            weight_decay=settings["weight_decay"],
            fused=fused or None,
            capturable=self.on_gpu,
        )

    def cycle(self, layers: Layers, compile_net: bool, compile_optimizer: bool) -> Call:
        """A step on each batch."""
        classes, squared = self.job["widths"][-1], self.recipe["loss"] == "mse"
        kind, operand = self.device.type, self.type

        def loss_of(net: Layers, x: Tensor, labels: Tensor) -> Tensor:
            with torch.autocast(kind, operand, enabled=operand != torch.float32, cache_enabled=False):
                scores = relu_net(net, x)[:, :classes].float()
            if not squared:
                return functional.cross_entropy(scores, labels)
            targets = torch.where(torch.arange(classes, device=x.device) == labels[:, None], 1.0, -1.0)
            return functional.mse_loss(scores, targets, reduction="sum") / (2 * len(x))

        optimizer = self.new_optimizer(layers, fused=not compile_optimizer)
        loss: Callable[..., Tensor] = torch.compile(loss_of, dynamic=False) if compile_net else loss_of
        update = torch.compile(optimizer.step, dynamic=False) if compile_optimizer else optimizer.step

        def steps() -> None:
            for x, labels in self.batches:
                optimizer.zero_grad()
                loss(layers, x, labels).backward()
                update()

        return steps

    def for_inference(self, mode: str) -> Layers:
        return [(w.detach().to(self.type), b.detach().to(self.type)) for w, b in self.nets[mode]]

    def error_rate(self, mode: str) -> float:
        layers, classes = self.for_inference(mode), self.job["widths"][-1]
        wrong = [relu_net(layers, x)[:, :classes].argmax(1) != labels for x, labels in self.batches]
        return float(torch.cat(wrong).float().mean())

    def measure(self) -> Job:
        wait = torch.cuda.synchronize if self.on_gpu else lambda: None
        times = time_calls(self.cycles, wait)
        mode = min(times, key=lambda name: statistics.median(times[name]))
        for _ in range(self.job["max_steps"] // len(self.batches)):
            if self.error_rate(mode) <= self.job["max_error_rate"]:
                break
            self.cycles[mode]()
        layers, x = self.for_inference(mode), self.batches[0][0]
        return {
            "mode": mode,
            "step": [turn / len(self.batches) for turn in times[mode]],
            "predict": time_calls({"": self.recorded(lambda: relu_net(layers, x))}, wait)[""],
            "set_up_seconds": self.set_up[mode],
            "error_rate": self.error_rate(mode),
        }


class Workers:
    """Forked processes, which share the jobs and then take turns with the device."""

    def __init__(self, jobs_file: Path, device: str, threads: int) -> None:
        jobs: list[Job] = json.loads(jobs_file.read_text())
        self.jobs, self.device, self.threads = jobs, device, threads
        self.started = jobs_file.stat().st_mtime  # it is written just before Python starts
        self.count = min(len(jobs), len(os.sched_getaffinity(0)), 16) if jobs[0]["compile"] else 1
        self.context = multiprocessing.get_context("fork")
        self.barrier, self.turn = self.context.Barrier(self.count), self.context.Lock()

    def work(self, worker: int) -> list[Job]:
        torch.set_flush_denormal(True)
        torch.set_num_threads(self.threads if self.device == "cpu" else 1)
        torch.compiler.reset()  # which imports what the optimisers need too
        dynamo_config.cache_size_limit = 8 + 4 * len(self.jobs)  # all shapes share their functions' code
        start_up = time.time() - self.started
        try:
            peers = [Peer(job, self.device) for job in self.jobs[worker :: self.count]]
            self.barrier.wait()
            with self.turn:
                results = [peer.measure() for peer in peers]
            self.barrier.wait()  # since a process that ends disturbs the device
        except BrokenBarrierError:
            return []  # another worker reports why
        except Exception:
            self.barrier.abort()
            raise
        return [result | {"set_up_seconds": start_up + result["set_up_seconds"]} for result in results]


workers: Workers  # a global, because locks reach a child only by inheritance


def work(worker: int) -> list[Job]:
    return workers.work(worker)


def main(jobs_file: str, times_file: str, device: str, threads: str) -> None:
    global workers
    workers = Workers(Path(jobs_file), device, int(threads))
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    with ProcessPoolExecutor(workers.count, workers.context) as pool:
        shares = list(pool.map(work, range(workers.count)))
    results = [shares[index % workers.count][index // workers.count] for index in range(len(workers.jobs))]
    Path(times_file).write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
