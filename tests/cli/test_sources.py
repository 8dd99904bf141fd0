"""NumPy files, class folders of pictures, and data sets that are known by name."""

import gzip
import io
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import idx, refusal_of, result_of, run, sample, train, write_recipe, write_split

IMAGES, LABELS = (part[:40] for part in sample("train"))
BY_CLASS = np.argsort(LABELS, kind="stable")


def digests(*arguments):
    return [split["digest"] for split in result_of("inspect", *arguments)["splits"]]


def digest_as_idx(images=IMAGES, labels=LABELS):
    (digest,) = digests(write_split(Path(".reference"), "train", images, labels))
    return digest


def npy(array, **options):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, **options)
    return stream.getvalue()


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return name


ARRAYS = {
    **{
        kind: npy(IMAGES.astype(kind))
        for kind in ("u1", "<u2", ">i2", "<i4", ">u4", "<i8", "<u8", "<f2", ">f4", "<f8")
    },
    "zero-to-one": npy(IMAGES.astype("f4") / 255),
    "fortran": npy(np.asfortranarray(IMAGES)),
    "flat": npy(IMAGES.reshape(40, -1)),
    "flat-floats": npy(IMAGES.reshape(40, -1) / 255),
    "channel-last": npy(IMAGES[..., None]),
    "flat-with-a-channel": npy(IMAGES.reshape(40, -1, 1)),
    "version-3": npy(IMAGES, version=(3, 0)),
    "gzip": gzip.compress(npy(IMAGES)),
}


@pytest.mark.parametrize("way", ARRAYS)
def test_npy_images_are_the_same_however_they_were_saved(way):
    write("y_train.npy", npy(LABELS.astype(int)))
    assert digests(write("X_train.npy", ARRAYS[way])) == [digest_as_idx()]


def test_npy_labels_may_be_names_or_one_hot_or_a_column():
    names = np.array([f"Ziffer ä{label}" for label in LABELS])
    expected = [digest_as_idx()]
    images = write("pictures", npy(IMAGES))
    for labels in (
        np.eye(10, dtype=bool)[LABELS],
        2.0 * np.eye(10)[LABELS] - 1,
        255 * np.eye(10, dtype="u1")[LABELS],
        0.9 * np.eye(10)[LABELS] + 0.01,
        np.c_[np.arange(40) + 1, LABELS],
        LABELS[:, None],
        np.char.encode(names),
        names.astype(">U12"),
        names,
    ):
        assert digests(images, "--labels", write("answers", npy(labels))) == expected
    assert result_of("inspect", images, "--labels", "answers")["class_names"] == sorted(set(names))
    assert digests(write("both.npy", npy(np.c_[LABELS, IMAGES.reshape(40, -1)]))) == expected


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.eye(10)[LABELS] * (np.arange(40) != 7)[:, None], "row 8"),
        (np.eye(10)[LABELS] * (1 + (np.arange(40) == 7))[:, None], "row 8"),
        (np.c_[np.arange(40).clip(1), LABELS], "2 columns"),
        (np.c_[np.arange(40)[::-1], LABELS], "matches no column"),
        (np.c_[np.arange(40), LABELS, LABELS], "3 columns"),
        (np.c_[np.arange(40), LABELS].astype(str), "not labels"),
    ],
    ids=["a row of zeros", "a stray 2", "an id twice", "ids of nothing", "ids and two more", "text"],
)
def test_npy_labels_whose_first_column_is_not_the_class(labels, cause):
    assert cause in refusal_of("inspect", write("pictures", npy(IMAGES)), "--labels", write("l", npy(labels)))


def test_npz_in_each_layout():
    expected = [digest_as_idx(), digest_as_idx(IMAGES[::-1], LABELS[::-1])]
    np.savez_compressed("keras", x_test=IMAGES[::-1], x_train=IMAGES, y_train=LABELS, y_test=LABELS[::-1])
    assert digests("keras.npz") == digests(".") == expected
    np.savez("unnamed", IMAGES, LABELS)
    np.savez("scikit", data=IMAGES, target=LABELS, feature_names=[1])
    assert digests("unnamed.npz") == digests("scikit.npz") == expected[:1]
    Path("apart").mkdir()
    for part, step in (("train", 1), ("test", -1)):
        np.savez(f"apart/k-{part}-imgs", IMAGES[::step])
        np.savez(f"apart/k-{part}-labels", LABELS[::step])
    assert digests("apart") == expected
    assert result_of(*train("unnamed.npz", "run", test="keras.npz"))["test_count"] == 40


def zipped(name, content, method=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", method) as archive:
        archive.writestr(name, content)
    return stream.getvalue()


def endless(start, filler):
    """A gzip file of about 8 MB that unpacks to 8 GB."""
    return gzip.compress(start) + gzip.compress(filler * (2**22 // len(filler))) * 2000


BAD_FILES = {
    "pickled": lambda: npy(np.array([1, None])),
    "records": lambda: npy(np.zeros(3, [("a", "f4")])),
    "'<c8'": lambda: npy(np.zeros((3, 2, 2), "c8")),
    "text, not numbers": lambda: npy(np.array([["a", "b"]])),
    "not grey images": lambda: npy(np.zeros((3, 8, 8, 5))),
    "row 2, column 1 is not finite": lambda: npy(np.array([[1, 2], [np.inf, 4]])),
    "cut off: its header claims": lambda: npy(IMAGES)[:-1],
    "inside its NumPy header": lambda: npy(IMAGES)[:50],
    "16 GiB": lambda: npy(IMAGES).replace(b"(40, 28, 28), }        ", b"(4000000000, 28, 28), }"),
    "no table of contents": lambda: zipped("x.npy", npy(IMAGES))[:-30],
    "checksum": lambda: zipped("x.npy", npy(IMAGES)).replace(b"\xfe", b"\xfd"),
    "save it as CSV": lambda: zipped("xl/workbook.xml", "<a/>"),
    "250 times": lambda: endless(b"label,a\n", b"0,0\n"),
    "250 times its size": lambda: endless(struct.pack(">4I", 0x803, 10**7, 28, 28), b"\0"),
    "unpack it first": lambda: zipped("x.npy", bytes(65 << 20), zipfile.ZIP_DEFLATED),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_array_or_archive(cause):
    assert cause in refusal_of("inspect", write("file", BAD_FILES[cause]()))


def test_text_above_the_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.write(b"0,0\n" * 100)
        file.truncate(2**32 + 1)
    assert "4 GiB" in refusal_of("inspect", "huge.csv")


def png(image):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">2I5B", *image.shape[::-1], 8, 0, 0, 0, 0))
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in image))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def write_classes(folder, change=lambda index, image: image, names="0123456789"):
    for index, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        # The content decides, whatever the suffix says.
        write(
            f"{folder}/{names[label]}/image_{index:02}{['.png', '.JPG', ''][index % 3]}",
            png(change(index, image)),
        )
    for clutter in (".DS_Store", f"{names[1]}/Thumbs.db", f"{names[1]}/._image_00.png", "__MACOSX/a.png"):
        write(f"{folder}/{clutter}", b"clutter")
    return folder


@pytest.mark.parametrize(
    "splits",
    [["."], [".", "test"], ["train", "test"], ["set/Training", "set/Testing"], ["train/train", "val"]],
    ids=str,
)
def test_class_folders_in_each_layout(splits):
    for split in splits:
        write_classes(f"data/{split}")
    assert digests("data") == [digest_as_idx(IMAGES[BY_CLASS], LABELS[BY_CLASS])] * len(splits)


@pytest.mark.parametrize(
    ("change", "note"),
    [
        (lambda index, image: 255 - image, "inverted 40 of 40"),
        (lambda index, image: 255 - image if index % 2 else image, "inverted 20 of 40"),
        (
            lambda index, image: image.repeat(2, 0).repeat(3, 1) if index < 5 else image,
            "resized the pictures to 28x28",
        ),
    ],
    ids=["paper", "mixed", "sizes"],
)
def test_pictures_are_made_alike(change, note):
    assert digests(write_classes("data", change)) == [digest_as_idx(IMAGES[BY_CLASS], LABELS[BY_CLASS])]
    assert note in run("inspect", "data")[1]


def test_folders_that_are_not_read_are_named():
    write_classes("data/train")
    write_classes("data/eval")
    write("data/test/1.png", png(IMAGES[0]))
    assert "passed over data/eval, data/test; --test" in run("inspect", "data")[1]
    assert "passed over data/test\n" in run(*train("data", "run", test="data/eval", epochs=0))[1]
    Path("data/train").rename("data/validation")
    assert "--test" in refusal_of("inspect", "data")


@pytest.mark.parametrize(
    ("test", "other"),
    [
        ("test.csv", "a/1.png"),
        ("test.csv", "train/a/1.png"),
        ("test.csv", "train.zip"),
        ("test/a/1.png", "all.csv"),
    ],
)
def test_a_test_split_is_not_trained_on_beside_data_of_another_kind(test, other):
    for name in (test, test.replace("a/", "b/"), other, other.replace("a/", "b/")):
        write(f"data/{name}", png(IMAGES[0]) if name.endswith(".png") else b"x,label\n1,a\n2,b\n")
    assert "is a test split" in refusal_of("inspect", "data")


def test_class_folders_beside_a_training_file_are_named():
    write("data/train.csv", b"x,label\n1,a\n2,b\n")
    write("data/plots/1.png", png(IMAGES[0]))
    assert "passed over data/plots" in run("inspect", "data")[1]


def test_a_class_called_train_may_have_subfolders_and_links():
    for index, folder in enumerate(["bus", "car", "train", "train", "train/steam", "../elsewhere"]):
        write(f"data/{folder}/{index}.png", png(IMAGES[index]))
    Path("data/car/more").symlink_to("../../elsewhere")
    Path("data/bus/up").symlink_to("..")
    result = result_of("inspect", "data")
    assert (result["class_names"], result["splits"][0]["count"]) == (["bus", "car", "train"], 6)
    for file in Path("data/train").glob("*.png"):
        file.unlink()
    assert "--test" in refusal_of("inspect", "data")


@pytest.mark.parametrize("inverted", [True, False])
def test_the_training_pictures_decide_what_is_inverted(inverted):
    def paper(smudged):
        smudge = np.pad(np.full((4, 4), 220, "u1"), (0, 24))
        return lambda index, image: 255 - np.maximum(image, smudge * (index < smudged))

    write_classes("data/train", paper(0 if inverted else 20))
    write_classes("data/test", paper(20 if inverted else 0))
    assert digests("data")[1] == digests("data/test", "--range", "255:0" if inverted else "0:255")[0]
    result = result_of(*train("data", "run", "--no-deform", epochs=20))
    assert result["test_errors"] < 15
    assert result_of("eval", result["model"], "--data", "data/test")["errors"] == result["test_errors"]


def test_class_folders_train_and_keep_their_names():
    names = ["2", "10", "Boat", "car", "lorry", "red van", "test", "train", "tram", "zug ä"]
    write_classes("data", lambda index, image: image.repeat(8, 0).repeat(4, 1), names)
    (split,) = result_of("inspect", "data")["splits"]
    assert (split["count"], split["height"], split["width"]) == (40, 56, 28)
    assert result_of("inspect", result_of(*train("data", "run"))["model"])["class_names"] == names

    write("data/car/notes.txt", b"mine")
    assert "left out 1 file" in run("inspect", "data")[1]
    write("data/car/broken.png", b"<html>")
    assert "broken.png" in refusal_of("inspect", "data")


def test_emnist_is_turned_upright_unless_the_flag_says_otherwise():
    stored = IMAGES.transpose(0, 2, 1)
    for name in ("emnist-digits", "renamed"):
        write(f"{name}-labels", idx(LABELS))
        write(f"{name}-images", idx(stored))
    assert "--transposed no" in run("inspect", "emnist-digits-images")[1]
    assert (
        digests("emnist-digits-images")
        == digests("renamed-images", "--transposed", "yes")
        == [digest_as_idx()]
    )
    assert digests("emnist-digits-images", "--transposed", "no") == [digest_as_idx(stored)]


def test_garments_are_not_digits(tmp_path):
    write_split(tmp_path / "fashion-mnist", "train", IMAGES, LABELS)
    for source in ("fashion-mnist", "./fashion-mnist"):
        names = result_of("inspect", source, environment={"PERCEPTILE_DATA": str(tmp_path)})["class_names"]
        assert (names[1], names[7]) == ("Trouser", "Sneaker")


@pytest.mark.parametrize(
    ("folder", "first_label", "applies"),
    [("digits", 0, True), ("letters", 1, False), ("FashionMNIST", 0, False)],
)
def test_the_narrow_angle_applies_only_to_digits(folder, first_label, applies):
    data = write_split(Path(folder), "train", IMAGES, LABELS + first_label)

    def weights(angle):
        recipe = write_recipe(Path("recipe.json"), deformation={"narrow_angle": angle})
        return load_file(result_of(*train(data, f"run-{angle}", recipe=recipe))["model"])["layers.0.weight"]

    assert np.array_equal(weights(0), weights(15)) != applies
