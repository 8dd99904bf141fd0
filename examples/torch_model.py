"""Trains a convolutional net on the sample of digits, with a perceptile.torch.MLP as its head.

usage: python3 torch_model.py [FOLDER_OF_IDX_GZ]
"""

import gzip
import sys
from pathlib import Path

import torch
from torch import nn

import perceptile
from perceptile.torch import MLP

SAMPLE = Path(__file__).resolve().parents[1] / "data" / "sample"


def read_split(folder: Path, split: str, device: str) -> tuple[torch.Tensor, torch.Tensor]:
    def read(name: str, header: int) -> torch.Tensor:
        content = bytearray(gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(content, dtype=torch.uint8, offset=header).to(device)

    return read("images-idx3", 16).reshape(-1, 1, 28, 28) / 255, read("labels-idx1", 8).long()


def main(folder: Path) -> None:
    device = perceptile.best_device() if torch.cuda.is_available() else "cpu"
    torch.manual_seed(1)
    model = nn.Sequential(
        nn.Conv2d(1, 8, kernel_size=5, stride=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        MLP(8 * 6 * 6, 10, hidden=[100, 50], activation="gelu"),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-3)

    images, labels = read_split(folder, "train", device)
    for _ in range(3):
        for batch in torch.randperm(len(images)).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()

    images, labels = read_split(folder, "test", device)
    with torch.no_grad():
        print(f"test accuracy {(model(images).argmax(1) == labels).float().mean():.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else SAMPLE)
