"""Fits a picture from its pixels' coordinates, and writes the original beside the net's version.

With a GPU and CuPy, the data stays on the GPU throughout.

usage: python3 fit_picture.py [RESULT.ppm]
"""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np

import perceptile

SIDE = 128
EPOCHS = 40
RECIPE = {
    "layers": [64, 64, 64],
    "activation": "relu",
    "loss": "mse",
    "initialization": {"kind": "fan-in"},
    "optimizer": {"kind": "adamw", "beta2": 0.99},
    "batch": 256,
}


def flower(xp: Any, points: Any) -> Any:
    """The colour at each point: seven petals on ripples."""
    radius, angle = xp.hypot(points[:, 0], points[:, 1]), xp.arctan2(points[:, 1], points[:, 0])
    petal = (radius < 0.6 + 0.25 * xp.cos(7 * angle))[:, None]
    inside = xp.stack([1 - radius / 4, 0.9 - radius, radius / 2], axis=1)
    outside = xp.stack([radius / 8, 0.4 + 0.15 * xp.sin(25 * radius), 0.6 + 0.3 * points[:, 1]], axis=1)
    return xp.where(petal, inside, outside).astype(np.float32)


def main(result: str = "fit.ppm") -> None:
    on_gpu = perceptile.best_device() != "cpu" and importlib.util.find_spec("cupy") is not None
    xp = importlib.import_module("cupy" if on_gpu else "numpy")

    axis = xp.linspace(-1, 1, SIDE)
    points = xp.stack(xp.meshgrid(axis, axis), axis=2).reshape(-1, 2)
    colours = flower(xp, points)
    # Waves of rising frequency let a small net draw sharp edges.
    phases = (points[:, :, None] * (np.pi / 2) * 2.0 ** xp.arange(6)).reshape(len(points), -1)
    x = xp.concatenate([xp.sin(phases), xp.cos(phases)], axis=1).astype(np.float32)

    net = perceptile.Net(RECIPE, "auto", inputs=x.shape[1], outputs=3)
    print(f"Training on {net.device}, from {xp.__name__} arrays")
    xp.random.seed(1)
    for epoch in range(1, EPOCHS + 1):
        order = xp.random.permutation(len(x))
        net.train(x[order], colours[order], rate=0.02 * (1 - (epoch - 1) / EPOCHS))
        if epoch % 10 == 0:
            error = float(((net.predict(x) - colours) ** 2).mean())
            print(f"epoch {epoch}: PSNR {-10 * np.log10(error):.1f} dB")

    both = xp.concatenate([half.reshape(SIDE, SIDE, 3) for half in (colours, net.predict(x))], axis=1)
    pixels = (255 * both.clip(0, 1) + 0.5).astype(np.uint8)
    Path(result).write_bytes(f"P6\n{2 * SIDE} {SIDE}\n255\n".encode() + pixels.tobytes())


if __name__ == "__main__":
    main(*sys.argv[1:])
