import re
from pathlib import Path

import numpy as np
from support import run_example


def test_the_example_fits_a_picture():
    psnr = float(re.findall(r"PSNR (\S+) dB", run_example("fit_picture.py", "fit.ppm"))[-1])
    magic, size, _, pixels = Path("fit.ppm").read_bytes().split(b"\n", 3)
    assert (magic, size) == (b"P6", b"256 128")
    original, fitted = np.hsplit(np.frombuffer(pixels, np.uint8).reshape(128, 256, 3) / 255, 2)
    assert psnr >= 25 and np.mean((original - fitted) ** 2) <= 10**-2.5 <= original.var() / 10
