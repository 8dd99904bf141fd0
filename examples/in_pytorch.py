"""Loads a saved model of images as a PyTorch module, and prints the class that it gives each image.

usage: python3 in_pytorch.py MODEL IMAGES_IDX_GZ
"""

import gzip
import json
import struct
import sys
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors import safe_open
from torch.nn import functional

ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "scaled-tanh": lambda z: 1.7159 * torch.tanh(0.6666 * z),
    "tanh": torch.tanh,
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "sigmoid": torch.sigmoid,
}


class Net(torch.nn.Module):
    """Takes [count, height, width] from 0 (background) to 1 (ink), and gives [count, classes] scores."""

    def __init__(self, file: str) -> None:
        super().__init__()
        with safe_open(file, "numpy") as stored:
            metadata, names = stored.metadata(), stored.keys()
            tensors = {name: torch.from_numpy(stored.get_tensor(name)) for name in names}
        self.grid = json.loads(metadata["input"])
        if metadata["format_version"] not in ("1", "4") or "padding" in self.grid or "features" in metadata:
            raise ValueError(f"{file} is not a model of images that are only resized")
        self.class_names = json.loads(metadata["class_names"])
        self.activation = ACTIVATIONS[metadata["activation"]]
        shapes = [tensors[f"layers.{n}.weight"].shape for n in range(len(tensors) // 2)]
        self.layers = torch.nn.ModuleList(torch.nn.Linear(inputs, outputs) for outputs, inputs in shapes)
        self.load_state_dict(tensors)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        # `interpolate` would repeat the edge pixels, where Perceptile sees background.
        identity = torch.eye(2, 3, device=images.device).expand(len(images), 2, 3)
        size = (len(images), 1, self.grid["height"], self.grid["width"])
        points = functional.affine_grid(identity, size, align_corners=False)
        mode = self.grid.get("interpolation", "bilinear")
        resized = functional.grid_sample(images[:, None], points, mode, "zeros", align_corners=False)
        x = self.grid["scale"] * resized.clamp(0, 1).flatten(1) + self.grid["offset"]
        for layer in self.layers[:-1]:
            x = self.activation(layer(x))
        return self.layers[-1](x)


def main(model: str, images_file: str) -> None:
    content = bytearray(gzip.decompress(Path(images_file).read_bytes()))
    shape = struct.unpack_from(">3I", content, 4)
    images = torch.frombuffer(content, dtype=torch.uint8, offset=16).reshape(shape) / 255
    net = Net(model)
    with torch.no_grad():
        for label in net(images).argmax(1).tolist():
            print(net.class_names[label])


if __name__ == "__main__":
    main(*sys.argv[1:])
