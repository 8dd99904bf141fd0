"""Draws digits, and writes and reads picture files, with nothing but NumPy."""

import itertools
import struct
import zlib

import numpy as np


def arc(x, y, across, down, first, last):
    angles = np.radians(np.linspace(first, last, 13))
    return list(zip(x + across * np.cos(angles), y + down * np.sin(angles), strict=True))


# Pen paths in a unit square. None of these digits is another one turned or mirrored.
PATHS = {
    "0": [arc(0.5, 0.5, 0.33, 0.5, 0, 360)],
    "1": [[(0.5, 0), (0.5, 1)]],
    "3": [arc(0.45, 0.23, 0.3, 0.23, -150, 90) + arc(0.45, 0.73, 0.36, 0.27, -90, 150)],
    "4": [[(0.2, 0), (0.1, 0.55), (0.9, 0.55)], [(0.72, 0), (0.68, 1)]],
    "5": [[(0.25, 0.03), (0.2, 0.42), *arc(0.42, 0.7, 0.34, 0.3, -100, 150)], [(0.42, 0.03), (0.92, 0)]],
    "7": [[(0.1, 0), (0.9, 0), (0.4, 1)]],
}


def ink(digit, shape=(200, 200), size=120, pen=10, corner=None):
    """How much of each pixel the pen covers. By default the digit is in the middle."""
    top, left = corner or ((shape[0] - size) // 2, (shape[1] - size) // 2)
    rows = slice(max(0, top - pen), min(shape[0], top + size + pen))
    columns = slice(max(0, left - pen), min(shape[1], left + size + pen))
    y, x = np.mgrid[rows, columns]
    points = (x - left + 1j * (y - top)) / size
    distance = np.full(points.shape, np.inf)
    for path in PATHS[digit]:
        for start, end in itertools.pairwise(complex(*point) for point in path):
            along = np.clip(((points - start) / (end - start or 1)).real, 0, 1)
            distance = np.minimum(distance, abs(points - start - along * (end - start)))
    cover = np.zeros(shape, np.float32)
    cover[rows, columns] = np.clip(pen / 2 + 0.5 - distance * size, 0, 1)
    return cover


def as_bytes(levels):
    return np.clip(np.rint(levels), 0, 255).astype(np.uint8)


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def png_of(height, width, channels, data, extra=b""):
    header = struct.pack(">2I5B", width, height, 8, {1: 0, 2: 4, 3: 2, 4: 6}[channels], 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + extra + chunk(b"IDAT", data) + chunk(b"IEND", b"")


def png(levels, extra=b""):
    pixels = np.atleast_3d(as_bytes(levels))
    unfiltered = np.pad(pixels.reshape(len(pixels), -1), ((0, 0), (1, 0)))
    return png_of(*pixels.shape, zlib.compress(unfiltered.tobytes(), 1), extra)


def exif(orientation, order=">"):
    mark = b"MM" if order == ">" else b"II"
    return mark + struct.pack(
        order + "HIH" + "HHIHH" * 2 + "I", 42, 8, 2, 0x100, 3, 1, 5, 0, 0x112, 3, 1, orientation, 0, 0
    )


def jpeg(levels, exif_data=None):
    """Each of the grey `levels` becomes a flat block of 8x8, which needs no cosine transform."""

    def segment(kind, content):
        return bytes([0xFF, kind]) + struct.pack(">H", len(content) + 2) + content

    bits = ""
    for step in np.diff(as_bytes(levels).astype(int).ravel(), prepend=128).tolist():
        length = abs(step).bit_length()
        value = f"{step if step > 0 else step + (1 << length) - 1:0{length}b}" if step else ""
        bits += f"{length:04b}{value}0"
    bits += "1" * (-len(bits) % 8)
    scan = int(bits, 2).to_bytes(len(bits) // 8, "big").replace(b"\xff", b"\xff\x00")
    height, width = levels.shape
    segments = [
        segment(0xE1, b"Exif\0\0" + exif_data) if exif_data else b"",
        segment(0xDB, bytes([0] + [8] * 64)),
        segment(0xC0, struct.pack(">B2H4B", 8, 8 * height, 8 * width, 1, 1, 0x11, 0)),
        segment(0xC4, bytes([0x00, 0, 0, 0, 12, *[0] * 12, *range(12)])),
        segment(0xC4, bytes([0x10, 1, *[0] * 15, 0])),
        segment(0xDA, bytes([1, 1, 0, 0, 63, 0])),
    ]
    return b"\xff\xd8" + b"".join(segments) + scan + b"\xff\xd9"


def read_png(content):
    """The levels of a grey PNG with one data chunk, as the program writes them."""
    width, height = struct.unpack(">2I", content[16:24])
    data = zlib.decompress(content[content.index(b"IDAT") + 4 :])
    levels = [[0] * (width + 1) for _ in range(height + 1)]
    for y in range(height):
        kind, *row = data[y * (width + 1) : (y + 1) * (width + 1)]
        for x, value in enumerate(row):
            a, b, c = levels[y + 1][x], levels[y][x + 1], levels[y][x]
            paeth = min((abs(b - c), 0, a), (abs(a - c), 1, b), (abs(a + b - 2 * c), 2, c))[2]
            levels[y + 1][x + 1] = (value + (0, a, b, (a + b) // 2, paeth)[kind]) % 256
    return np.array(levels)[1:, 1:]
