"""Whatever a digit is written on, and however it is stored, the net sees it as it would in MNIST."""

import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from drawing import PATHS, as_bytes, chunk, exif, ink, jpeg, png, png_of, read_png
from support import result_of


def look(model, content, *flags, code=0):
    """The prediction for a file with this content, and the intensities that the net saw."""
    Path("picture").write_bytes(content)
    (prediction,) = result_of("predict", "--model", model, "picture", "--show", "seen.png", *flags, code=code)
    return prediction, 1 - read_png(Path("seen.png").read_bytes()) / 255


def assert_read_as(digit, model, content):
    prediction, seen = look(model, content)
    _, clean = look(model, png(255 * ink(digit, size=160, pen=12)))
    assert prediction["label"] == digit
    # Two different digits, or one with a line through it, differ by 0.45 or more.
    assert np.abs(seen - clean).sum() / clean.sum() <= 0.3


def photo(cover, paper=(190, 190, 185), pen=(30, 35, 90), lines=0.0, light=1.0):
    grain = np.random.default_rng(1).normal(0, 4, cover.shape)
    sheet = np.multiply.outer(1 - lines * np.ones_like(cover), paper)
    return (sheet + cover[..., None] * (pen - sheet)) * np.atleast_3d(light) + grain[..., None]


SHAPE = (900, 700)
Y, X = np.indices(SHAPE)
SCENES = {
    "grey paper": {},
    "yellow paper": {"paper": (215, 210, 110)},
    "red on green of equal brightness": {"paper": (60, 160, 60), "pen": (240, 68, 60)},
    "chalk": {"paper": (40, 70, 55), "pen": (220, 220, 215)},
    "pencil in a soft shadow": {"pen": (120, 120, 120), "light": 0.72 + 0.28 * np.cos(X / 150 + Y / 400)},
    "the corner of a hard shadow": {"light": np.where((X + Y > 800) & (Y - X > -50), 0.55, 1)},
    "the shadow of an arm": {"light": np.where((abs(X + Y / 4 - 480) < 90) & (Y > 400), 0.55, 1)},
    "a dark line through the digit": {"lines": 0.7 * (abs(Y - 430 - X / 20) < 1.5)},
    "ruled paper": {"lines": 0.45 * ((Y + X / 12) % 110 < 3)},
    "squared paper": {"lines": 0.45 * (((Y + X / 30) % 70 < 2) | ((X - Y / 30) % 70 < 2))},
    "a frame": {"lines": 0.8 * (np.minimum(np.minimum(X, 699 - X), np.minimum(Y, 899 - Y)) < 4)},
    "a sheet on a table": {"light": np.where((X - Y / 20 > 25) & (Y + X / 20 < 860), 1, 0.25)},
    "dust": {"lines": 0.8 * ((X % 233 - 60) ** 2 + (Y % 300 - 80) ** 2 < 12)},
}


@pytest.mark.parametrize("scene", SCENES)
def test_a_photo_loses_its_paper(scene, reader):
    assert_read_as("3", reader, png(photo(ink("3", SHAPE, size=260, pen=11), **SCENES[scene])))


@pytest.mark.parametrize(
    "scene", ["grey paper", "chalk", "the corner of a hard shadow", "squared paper", "dust"]
)
def test_paper_alone_is_blank(scene, reader):
    prediction, _ = look(reader, png(photo(np.zeros(SHAPE), **SCENES[scene])))
    assert prediction["blank"]
    assert prediction["label"] is None


@pytest.mark.parametrize("levels", [np.zeros((28, 28)), np.full((1, 1), 255), np.zeros((40, 900, 4))])
def test_a_picture_of_one_colour_is_blank(levels, reader):
    assert look(reader, png(levels))[0]["blank"]


def test_a_phone_photo_of_twelve_megapixels(reader):
    cover = ink("4", (504, 378), size=70, pen=4, corner=(150, 200))
    assert_read_as("4", reader, jpeg((180 - 140 * cover) * np.linspace(0.5, 1, 378)))


def test_ink_is_fitted_to_twenty_pixels_and_centred_by_mass(reader):
    _, seen = look(reader, png(255 * ink("7", (300, 500), corner=(20, 330))))
    rows = np.flatnonzero(seen.max(axis=1) > 0.4)
    assert rows[-1] - rows[0] + 1 in (20, 21)  # 20 of 28 is 20.7 on the net's grid of 29
    for axis in np.indices(seen.shape):
        assert abs((axis * seen).sum() / seen.sum() - 14.5) <= 0.2


@pytest.mark.parametrize("digit", PATHS)
def test_dark_on_light_is_seen_as_light_on_dark(digit, reader):
    levels = as_bytes(255 * ink(digit))
    (first, light), (second, dark) = (look(reader, png(picture)) for picture in (levels, 255 - levels))
    assert first["label"] == second["label"] == digit
    assert np.abs(light - dark).max() <= 0.05


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (0,), (255,)])
def test_ink_on_a_transparent_background(colour, reader):
    alpha = 255 * ink("3")
    assert_read_as("3", reader, png(np.dstack([np.full((200, 200, len(colour)), colour), alpha])))


@pytest.mark.parametrize(("digit", "key"), [("1", 255), ("3", 255), ("3", 0)])
def test_soft_ink_on_a_colour_that_is_transparent(digit, key, reader):
    cover = np.mean([ink(digit, pen=pen) for pen in range(4, 17, 2)], axis=0)
    assert_read_as(digit, reader, png(abs(key - 255 * cover), chunk(b"tRNS", struct.pack(">H", key))))


def test_paper_with_transparent_corners(reader):
    y, x = np.indices((200, 200)) - 100
    alpha = np.hypot(x, y) < 98
    assert_read_as("3", reader, png(np.dstack([(230 - 200 * ink("3")) * alpha, 255 * alpha])))


@pytest.mark.parametrize("digit", ["1", "5"])
def test_a_hairline_on_a_large_canvas(digit, reader):
    assert_read_as(digit, reader, png(255 - 255 * ink(digit, (1500, 2000), size=500, pen=1)))


@pytest.mark.parametrize("corner", [(2, 2), (1435, 1935)])
def test_a_small_digit_in_a_corner(corner, reader):
    assert_read_as("7", reader, png(255 - 255 * ink("7", (1500, 2000), size=60, pen=4, corner=corner)))


@pytest.mark.parametrize("digit", ["0", "4", "7"])
def test_strokes_from_edge_to_edge_are_no_ruling(digit, reader):
    cover = ink(digit, pen=8)
    assert_read_as(digit, reader, png(255 - 255 * cover[cover.any(axis=1)][:, cover.any(axis=0)]))


# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).T,
    8: lambda upright: np.rot90(upright, -1),
}


@pytest.mark.parametrize("orientation", STORED)
def test_an_exif_orientation_is_applied(orientation, reader):
    levels = 255 - 255 * ink("7", (40, 32), size=24, pen=3)
    stored = STORED[orientation](levels)
    for turned, upright in [
        (jpeg(stored, exif(orientation, "<>"[orientation % 2])), jpeg(levels)),
        (png(stored, chunk(b"eXIf", exif(orientation))), png(levels)),
    ]:
        prediction, seen = look(reader, turned)
        assert prediction["label"] == "7"
        assert (seen == look(reader, upright)[1]).all()


def test_bmp_and_pgm(reader):
    levels = as_bytes(255 - 255 * ink("4"))
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + 3 * levels.size, 54, 40, 200, -200, 1, 24)
    for content in (
        header + levels.repeat(3).tobytes(),
        b"P5\n# a comment\n200 200\n255\n" + levels.tobytes(),
    ):
        assert_read_as("4", reader, content)
        assert "cut off" in look(reader, content[:-500], code=2)[0]["error"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (png(255 * ink("3"))[:-100], "cut off"),
        (jpeg(255 * ink("3", (20, 20), 12, 2))[:-50], "cut off"),
        (jpeg(np.zeros((2, 2))).replace(b"\x0c" + bytes(12), b"\xff" * 13), "too many codes"),
        (png_of(16000, 16000, 1, b""), "16000 by 16000 pixels"),
        (png_of(8, 8, 1, zlib.compress(bytes(5_000_000))), "damaged"),
        (b"\0\0\0\x18ftypheic" + bytes(100), "HEIC pictures cannot be read"),
    ],
    ids=["short PNG", "short JPEG", "long Huffman table", "too many pixels", "more data than pixels", "HEIC"],
)
def test_a_picture_that_cannot_be_read(content, cause, reader):
    assert cause in look(reader, content, code=2)[0]["error"]


def test_damaged_pictures_never_end_the_program(reader):
    random = np.random.default_rng(2)
    levels = 255 * ink("3", (12, 12), 8, 2)
    Path("damaged").mkdir()
    for number in range(60):
        content = bytearray([png(levels, chunk(b"eXIf", exif(6))), jpeg(levels, exif(6))][number % 2])
        content[random.integers(4, len(content))] = random.integers(256)
        Path(f"damaged/{number}.png").write_bytes(content)
    assert len(result_of("predict", "--model", reader, "damaged", code=2)) == 60


def test_every_flipped_bit_of_a_png_is_noticed(reader):
    content = png(255 * ink("3", (12, 12), 8, 2))
    Path("damaged").mkdir()
    for at in range(len(content)):
        flipped = content[:at] + bytes([content[at] ^ 1 << at % 8]) + content[at + 1 :]
        Path(f"damaged/{at}.png").write_bytes(flipped)
    errors = [one.get("error") for one in result_of("predict", "--model", reader, "damaged", code=2)]
    assert len(errors) == len(content)
    assert all(errors)


def test_a_png_must_pass_the_checksum_of_zlib_too(reader):
    data = bytearray(zlib.compress(np.pad(as_bytes(255 * ink("3")), ((0, 0), (1, 0))).tobytes(), 0))
    data[999] ^= 64
    assert "checksum" in look(reader, png_of(200, 200, 1, bytes(data)), code=2)[0]["error"]


@pytest.mark.parametrize("white", [1, 15, 255, 1023, 65535])
def test_white_is_the_maxval_of_a_pgm_or_ppm(white, reader):
    paper = ink("4") < 0.5
    levels = (white * paper).astype(">u2" if white > 255 else "u1")
    _, expected = look(reader, png(255 * paper))
    for kind, samples in [
        (2, " ".join(map(str, levels.ravel())).encode()),
        (5, levels.tobytes()),
        (6, levels.repeat(3).tobytes()),
    ]:
        assert (look(reader, f"P{kind} 200 200 {white}\n".encode() + samples)[1] == expected).all()


@pytest.mark.parametrize("margin", [0, 1])
@pytest.mark.parametrize("level", [0, 255])
def test_a_one_that_is_cropped_to_its_ink(level, margin, reader):
    levels = np.pad(np.full((70, 9), level), margin, constant_values=255 - level)
    assert look(reader, png(levels))[0]["label"] == "1"


@pytest.mark.parametrize(
    "places",
    [
        {(40, 40): "3", (40, 150): "0"},
        {(40, 100): "1", (40, 130): "1"},
        {(40, 60): "1", (45, 130): "7"},
        {(40, 10): "4", (30, 130): "0", (50, 250): "7"},
        {(15, 100): "3", (205, 100): "7"},
    ],
    ids=["30", "11", "17", "407", "one above the other"],
)
def test_several_characters_are_refused(places, reader):
    cover = sum(ink(digit, (340, 400), corner=corner) for corner, digit in places.items())
    prediction, _ = look(reader, png(photo(cover)), code=2)
    assert "several characters" in prediction["error"]


def test_a_dot_or_specks_are_no_second_character(reader):
    y, x = np.indices((200, 200))
    for dots in ([(25, 100)], [(30, 30), (150, 170), (90, 160)]):
        cover = ink("1", size=100) + sum(np.hypot(y - top, x - left) < 6 for top, left in dots)
        assert look(reader, png(255 - 255 * cover))[0]["label"] == "1"
