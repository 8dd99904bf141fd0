"""Hands arrays of images to the library."""

from typing import Any

import numpy as np

from perceptile import _core
from perceptile._errors import Error


def split_of_images(samples: Any, model: _core.Model) -> _core.Split:
    """Takes images that are stored as the model's training files stored theirs."""
    images, stored = np.asarray(samples), model.format
    if images.dtype.kind not in "iuf":
        raise Error(f"the model takes images of numbers, not of {images.dtype}")
    if images.ndim == 2 and stored.height > 0 and images.shape[1] == stored.height * stored.width:
        sides = (stored.width, stored.height) if stored.transposed else (stored.height, stored.width)
        images = images.reshape(len(images), *sides)
    if images.ndim != 3:
        raise Error(f"the model takes images as [count, height, width], not {list(images.shape)}")
    if stored.transposed:
        images = images.transpose(0, 2, 1)

    background, ink = (stored.range.background, stored.range.ink) if stored.range else (0.0, 255.0)
    if sorted([background, ink]) in ([0, 1], [0, 255]):
        full = 1.0 if images.dtype.kind == "f" else 255.0
        background, ink = (0.0, full) if ink > background else (full, 0.0)
    low, high = sorted([background, ink])
    if images.size > 0 and not low <= images.min() <= images.max() <= high:
        raise Error(
            f"the model takes {images.dtype} pixels from {low:g} to {high:g}, "
            f"but these run from {images.min():g} to {images.max():g}"
        )
    if (background, ink) == (0, 255):
        return _core.Split.of_bytes(np.ascontiguousarray(images, np.uint8))
    return _core.Split.of_floats(np.ascontiguousarray((images - background) / (ink - background), np.float32))
