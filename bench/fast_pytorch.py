"""The `fast` recipe in PyTorch at its best, as the peer of `perceptile-bench train`.

bf16 autocast, fused AdamW, each step replayed from a CUDA graph, and a whole epoch deformed at once on the
GPU. The time covers deformation and training, as Perceptile's "training s" does. Warm-up and compilation are
left out, and so is the averaging of the last four epochs' weights.
"""

import argparse
import gzip
import json
import math
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from pytorch_peer import captured
from torch import Tensor, nn
from torch.nn import functional

RECIPE = Path(__file__).parent.parent / "data" / "recipes" / "fast.json"
GRID = 29
CONTRAST_PIVOT = 0.4
Recipe = dict[str, Any]


def read_split(folder: Path, prefix: str) -> tuple[Tensor, Tensor]:
    """The images and their labels."""

    def read(name: str, header: int) -> Tensor:
        content = bytearray(gzip.decompress((folder / f"{prefix}-{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header).cuda()

    return read("images-idx3", 16).view(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long()


def deform(images: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
    count = len(images)
    limits = recipe["deformation"]

    def between(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(count, 1, 1, device="cuda")

    stroke = between(-limits["stroke"], limits["stroke"])[:, None]
    thick = functional.max_pool2d(images, 3, 1, 1)
    thin = -functional.max_pool2d(-functional.pad(images, (0, 1, 0, 1)), 2, 1)
    images = torch.lerp(images, torch.where(stroke > 0, thick, thin), stroke.abs())

    # The blur is two batched products with each image's own banded matrix, padded for the tensor cores.
    index = torch.arange(32, device="cuda")
    distance = (index[:, None] - index).abs()
    taps = torch.exp(-(index**2) / (2 * between(5, 6)[:, 0] ** 2)) * (index <= 10)
    band = (taps / (2 * taps.sum(1, keepdim=True) - 1)).half()[:, distance] * (index[:, None] < GRID)
    noise = torch.rand(2, count, 32, 32, device="cuda", dtype=torch.half) * 2 - 1
    field_x, field_y = ((band.mT @ axis @ band)[:, :GRID, :GRID] for axis in noise)

    narrow = ((labels == 1) | (labels == 7))[:, None, None]
    angle = between(-1, 1) * torch.where(narrow, math.radians(7.5), math.radians(15))
    rotates = between(0, 1) < 0.5
    shear = torch.tan(torch.where(rotates, between(-1, 1) * math.radians(limits["shear"]), angle))
    cosine, sine = torch.cos(angle * rotates), torch.sin(angle * rotates)
    gamma, alpha = between(0.15, 0.2), between(36, 38)
    x = index[:GRID] - GRID // 2
    y = x[:, None]

    def source(along_x: Tensor, along_y: Tensor, field: Tensor) -> Tensor:
        scaled = (along_x * x + along_y * y) / (1 + gamma * between(-1, 1))
        return (scaled + limits["shift"] * between(-1, 1) + alpha * field) / (GRID / 2)

    grid = torch.stack(
        [source(cosine + shear * sine, shear * cosine - sine, field_x), source(sine, cosine, field_y)], -1
    )
    ink = look_up(images, grid, recipe)
    ink = (ink + between(0, limits["contrast"]) * (ink - CONTRAST_PIVOT)).clamp(0, 1)
    return to_input(ink + limits["noise"] * (2 * torch.rand_like(ink) - 1), recipe)


def look_up(images: Tensor, grid: Tensor, recipe: Recipe) -> Tensor:
    mode = recipe["input"]["interpolation"]
    return functional.grid_sample(images, grid, mode, align_corners=False)[:, 0].clamp(0, 1)


def to_input(ink: Tensor, recipe: Recipe) -> Tensor:
    """Padded from 841 to 848 columns, without which cuBLAS could not use its fastest kernels."""
    mapped = ink.flatten(1) * recipe["input"]["scale"] + recipe["input"]["offset"]
    return functional.pad(mapped, (0, -(GRID**2) % 8)).bfloat16()


class Net(nn.Module):
    def __init__(self, hidden: list[int]) -> None:
        super().__init__()
        widths = [GRID**2 + -(GRID**2) % 8, *hidden, 16]  # the ten classes are padded too
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))

    def forward(self, values: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            for layer in self.layers[:-1]:
                values = functional.silu(layer(values))
            return self.layers[-1](values)[:, :10].float()


class Replay:
    """A step on a fixed number of rows, recorded in a CUDA graph."""

    def __init__(self, step: Callable[[Tensor, Tensor], None], inputs: Tensor, labels: Tensor) -> None:
        self.inputs, self.labels = inputs.clone(), labels.clone()
        self.replay, _ = captured(lambda: step(self.inputs, self.labels))

    def __call__(self, inputs: Tensor, labels: Tensor) -> None:
        self.inputs.copy_(inputs)
        self.labels.copy_(labels)
        self.replay()


def main() -> None:
    recipe: Recipe = json.loads(RECIPE.read_text())
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mnist", type=Path, help="the folder of the four gzipped IDX files")
    parser.add_argument("--epochs", type=int, default=recipe["epochs"])
    parser.add_argument(
        "--compile", action="store_true", help="also pass the deformation and the loss to torch.compile"
    )
    options = parser.parse_args()
    torch.manual_seed(1)
    images, labels = read_split(options.mnist, "train")
    net = Net(recipe["layers"]).cuda()
    adam, batch = recipe["optimizer"], recipe["batch"]
    # Zero until the clock starts, so the warm-up leaves the weights alone.
    rate = torch.zeros((), device="cuda")
    optimizer = torch.optim.AdamW(
        net.parameters(),
        rate,
        (adam["beta1"], adam["beta2"]),
        weight_decay=adam["weight_decay"],
        fused=True,
        capturable=True,
    )

    def loss_of(inputs: Tensor, targets: Tensor) -> Tensor:
        return functional.cross_entropy(net(inputs), targets, label_smoothing=recipe["label_smoothing"])

    loss = torch.compile(loss_of, dynamic=False) if options.compile else loss_of
    deformed = torch.compile(deform, dynamic=False) if options.compile else deform

    def step(inputs: Tensor, targets: Tensor) -> None:
        optimizer.zero_grad()
        loss(inputs, targets).backward()
        optimizer.step()

    inputs = deformed(images, labels, recipe)
    torch.cuda.synchronize()
    replays = {
        rows: Replay(step, inputs[:rows], labels[:rows]) for rows in {batch, len(labels) % batch} - {0}
    }
    steps = options.epochs * math.ceil(len(labels) / batch)
    warmup = recipe["rate"]["warmup"] * steps
    done = 0
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(options.epochs):
        order = torch.randperm(len(labels), device="cuda")
        targets = labels[order]
        inputs = deformed(images[order], targets, recipe)
        for rows, row_targets in zip(inputs.split(batch), targets.split(batch), strict=True):
            done += 1
            rate.fill_(recipe["rate"]["first"] * min(done / warmup, (steps - done) / (steps - warmup)))
            replays[len(rows)](rows, row_targets)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start

    test_images, test_labels = read_split(options.mnist, "t10k")
    identity = torch.eye(2, 3, device="cuda").expand(len(test_images), 2, 3)
    grid = functional.affine_grid(identity, [len(test_images), 1, GRID, GRID], align_corners=False)
    with torch.no_grad():
        scores = net(to_input(look_up(test_images, grid, recipe), recipe))
    errors = int((scores.argmax(1) != test_labels).sum())
    card = torch.cuda.get_device_name()
    print(f"PyTorch {torch.__version__} on {card}: {seconds:.2f} s, {errors} test errors")


if __name__ == "__main__":
    main()
