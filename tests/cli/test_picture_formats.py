"""A model reads later pictures as it read its training pictures, in every command."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from drawing import as_bytes, ink, png, read_png
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import refusal_of, result_of, run, sample, train

IMAGES, LABELS = (part[:60] for part in sample("test"))
# Levels that every scale in these tests can hold exactly.
SIXTEENTHS = np.rint(IMAGES / 255 * 16)


def write_rows(file, images, labels=None, names=None):
    rows = images.reshape(len(images), -1)
    names = names or [f"pixel{i}" for i in range(rows.shape[1])]
    if labels is not None:
        rows, names = np.c_[labels, rows], ["label", *names]
    np.savetxt(file, rows, "%.9g", ",", header=",".join(names), comments="")
    return file


def save(array):
    np.save("array.npy", array)
    return "array.npy"


def outputs(model, *inputs):
    predictions = result_of("predict", "--model", model, *inputs, "--probabilities")
    return np.array([list(one["probabilities"].values()) for one in predictions])


def assert_alike(first, second):
    assert first.shape == second.shape
    assert np.abs(first - second).max() <= 1e-4


def failure(model, file):
    return result_of("predict", "--model", model, file, code=2)[0]["error"]


def trained(data, *flags, out="run"):
    return result_of(*train(data, out, "--no-deform", *flags, recipe="quick", lr=0.005, epochs=6))["model"]


def digest(*arguments):
    return result_of("inspect", *arguments)["splits"][0]["digest"]


STORED = {
    "0 to 16": lambda levels: levels,
    "0 to 255": lambda levels: levels * 255 / 16,
    "0 to 1": lambda levels: levels / 16,
    "-1 to 1": lambda levels: levels / 8 - 1,
    "paper of 16": lambda levels: 16 - levels,
    "paper of 255": lambda levels: 255 - levels * 255 / 16,
}


@pytest.mark.parametrize("first", ["0 to 16", "0 to 255", "paper of 255"])
def test_another_scale_or_polarity_is_converted(first):
    model = trained(write_rows("train.csv", STORED[first](SIXTEENTHS), LABELS))
    expected = outputs(model, "train.csv")
    errors = result_of("eval", model, "--data", "train.csv")["errors"]
    assert errors == (expected.argmax(axis=1) != LABELS).sum() < 30
    for store in STORED.values():
        assert_alike(outputs(model, write_rows("rows.csv", store(SIXTEENTHS), LABELS)), expected)
        assert result_of("eval", model, "--data", "rows.csv")["errors"] == errors
    assert_alike(outputs(model, write_rows("percent.csv", SIXTEENTHS * 100 / 16)), expected)
    mixed = np.array([list(STORED.values())[i % 6](image) for i, image in enumerate(SIXTEENTHS)])
    assert_alike(outputs(model, write_rows("mixed.csv", mixed)), expected)


@pytest.mark.parametrize(
    ("stored", "flags"),
    [
        (IMAGES / 255 - 0.5, ["--range", "-0.5:0.5"]),
        (IMAGES * 257.0, ["--range", "0:65535"]),
        (IMAGES.transpose(0, 2, 1), ["--transposed", "yes"]),
        (IMAGES[:, :, 4:24], ["--shape", "28x20"]),
        (IMAGES[:, 4:24, 6:22].transpose(0, 2, 1), ["--shape", "16x20", "--transposed", "yes"]),
    ],
    ids=["centred", "16 bits", "transposed", "oblong", "oblong and transposed"],
)
def test_a_model_keeps_its_reading_flags(stored, flags):
    data = write_rows("train.csv", stored, LABELS)
    first = trained(data, *flags)
    tuned = result_of("train", "--init", first, "--data", data, "--epochs", 1, "--lr", 1e-5, "--out", "tuned")
    for model in (first, tuned["model"]):
        expected = outputs(model, data, *flags)
        assert_alike(outputs(model, data), expected)
        assert_alike(outputs(model, save(stored.reshape(60, -1))), expected)
        errors = (expected.argmax(axis=1) != LABELS).sum()
        assert result_of("eval", model, "--data", data)["errors"] == errors < 30


def test_pictures_and_built_in_sets_take_no_stored_range_or_orientation():
    plain = trained(write_rows("plain.csv", IMAGES, LABELS), out="plain")
    odd = write_rows("odd.csv", (255 - IMAGES.transpose(0, 2, 1)) * 257.0, LABELS)
    model = trained(odd, "--range", "65535:0", "--transposed", "yes")
    Path("seven.png").write_bytes(png(255 * ink("7")))
    assert_alike(outputs(model, "seven.png"), outputs(plain, "seven.png"))
    assert_alike(outputs(model, "plain.csv", "--transposed", "no"), outputs(plain, "plain.csv"))
    errors = [result_of("eval", one, "--data", "sample")["errors"] for one in (model, plain)]
    assert errors[0] == errors[1]


@pytest.mark.parametrize("stray", [1.02, 255, -1, -0.02])
def test_a_stray_pixel_does_not_rescale_a_file(stray, reader):
    images = IMAGES / 255
    images[3, 14, 14] = np.clip(stray, 0, 1)
    expected = outputs(reader, write_rows("clean.csv", images))
    images[3, 14, 14] = stray
    assert_alike(outputs(reader, write_rows("stray.csv", images)), expected)


def test_an_unknown_scale_is_refused(reader):
    assert "--range" in failure(reader, save((IMAGES - 33.0) / 78))


def write_photos(folder, sizes):
    for number in range(24):
        digit, size = "0137"[number % 4], sizes[number % len(sizes)]
        cover = ink(digit, size, min(size) // 3 + number, 5, (9 + number, 30 - number))
        Path(folder, digit).mkdir(parents=True, exist_ok=True)
        Path(folder, digit, f"{number}.png").write_bytes(png(200 - 160 * cover))
    return folder


def log_loss_of_predict(model, folder):
    predictions = result_of("predict", "--model", model, folder, "--probabilities")
    return -np.mean([np.log(one["probabilities"][Path(one["file"]).parent.name]) for one in predictions])


def test_eval_and_fine_tuning_frame_photos_as_predict_does(reader):
    photos = write_photos("photos", [(120, 160)])
    tuned = result_of(
        "train", "--init", reader, "--data", photos, "--epochs", 1, "--lr", 1e-4, "--out", "run"
    )
    for model in (reader, tuned["model"]):
        result = result_of("eval", model, "--data", photos)
        assert result["errors"] <= 1
        assert abs(result["log_loss"] - log_loss_of_predict(model, photos)) <= 1e-4
    assert "not the data" not in run("report", "run")[1]


@pytest.mark.parametrize(
    "flags",
    [[], ["--shape", "20x24"], ["--transposed", "yes"], ["--range", "0:255"], ["--range", "255:0"]],
    ids=str,
)
def test_a_model_of_class_folders_sees_its_pictures_alike_everywhere(flags):
    write_photos("photos/train", [(150, 200), (150, 200), (300, 140), (90, 100)])
    write_photos("photos/test", [(300, 140), (90, 100)])
    result = result_of(
        *train("photos", "run", "--no-deform", *flags, epochs=20, holdout=4, loss="cross-entropy")
    )
    model = result["model"]
    assert result_of("eval", model, "--data", "photos", "--held-out")["count"] == 4  # it checks the digest
    for split in ("photos/train", "photos/test"):
        loss = result_of("eval", model, "--data", split)["log_loss"]
        assert abs(loss - log_loss_of_predict(model, split)) <= 1e-4


def test_a_model_of_framed_picture_files_takes_its_own_as_they_are_and_frames_photos():
    for number, (image, label) in enumerate(zip(IMAGES, LABELS, strict=True)):
        Path(f"digits/{label}").mkdir(parents=True, exist_ok=True)
        Path(f"digits/{label}/{number}.png").write_bytes(png(255 - image))
    model = trained("digits")
    assert_alike(outputs(model, f"digits/{LABELS[5]}/5.png"), outputs(model, save(IMAGES[5])))
    Path("corner.png").write_bytes(png(255 - 255 * ink("7", (300, 400), 60, 4, (5, 5))))
    run("predict", "--model", model, "corner.png", "--show", "seen.png")
    assert 18 <= (read_png(Path("seen.png").read_bytes()).min(axis=1) < 128).sum() <= 22


def test_a_model_with_no_stored_format_keeps_faint_rows_faint():
    model = trained(write_rows("train.csv", SIXTEENTHS, LABELS), "--range", "0:255")
    with safe_open(model, "numpy") as file:
        metadata = {
            key: value for key, value in file.metadata().items() if key not in ("crc32", "input_format")
        }
    save_file(load_file(model), "bare.safetensors", metadata)
    for one in (model, "bare.safetensors"):
        assert_alike(outputs(one, "train.csv"), outputs(model, "train.csv", "--range", "0:255"))


def test_a_validation_source_is_read_as_the_training_data():
    write_rows("train.csv", SIXTEENTHS, LABELS)
    write_rows("valid.csv", 255 - SIXTEENTHS[:25] * 255 / 16, LABELS[:25])
    write_rows("same.csv", SIXTEENTHS[:25], LABELS[:25])
    models = [trained("train.csv", "--validation", f"{name}.csv", out=name) for name in ("valid", "same")]
    assert "25 to validate on" in run(*train("train.csv", "log", validation="valid.csv"))[1]
    assert_alike(*(outputs(model, "train.csv") for model in models))


@pytest.mark.parametrize("name", ["{}x{}", "pixel_{}_{}"])
def test_pixel_columns_are_put_in_order(name):
    names = [name.format(row + 1, column + 1) for row in range(28) for column in range(28)]
    expected = digest(write_rows("plain.csv", IMAGES, LABELS))
    for order in (np.argsort(names), np.arange(784).reshape(28, 28).T.ravel()):
        rows = IMAGES.reshape(60, -1)[:, order]
        assert digest(write_rows("sorted.csv", rows, LABELS, [names[i] for i in order])) == expected


@pytest.mark.parametrize(
    "stored",
    [
        IMAGES.astype("i1"),
        IMAGES.astype("i1").reshape(60, -1),
        (IMAGES.astype(int) - 128).astype("i1"),
        np.stack([IMAGES] * 3, axis=-1),
        np.stack([IMAGES / 255] * 3, axis=-1),
        np.stack([np.zeros_like(IMAGES)] * 3 + [IMAGES], axis=-1),
    ],
    ids=["int8", "flat int8", "shifted int8", "RGB", "RGB floats", "ink in the alpha channel"],
)
def test_arrays_of_signed_bytes_or_with_a_colour_axis(stored, reader):
    expected = outputs(reader, write_rows("rows.csv", IMAGES))
    assert_alike(outputs(reader, save(stored)), expected)


def test_colour_planes_in_pytorchs_order(reader):
    colours = np.stack([IMAGES, IMAGES // 2, IMAGES // 3], axis=-1)
    expected = outputs(reader, save(colours))
    assert_alike(outputs(reader, save(np.moveaxis(colours, -1, 1))), expected)


def test_one_picture_in_colour_or_as_a_grid_of_text(reader):
    image = as_bytes(255 * ink("7", (28, 28), 14, 2, (2, 3)))
    Path("seven.png").write_bytes(png(image))
    np.savetxt("grid.txt", image, "%d")
    np.savetxt("grid.csv", image / 255, delimiter=",")
    for file in ("grid.txt", "grid.csv", save(np.dstack([image] * 3))):
        assert_alike(outputs(reader, file), outputs(reader, "seven.png"))


def test_other_shapes_are_not_taken_for_pictures(reader):
    for array in (
        np.moveaxis(IMAGES, 0, -1),
        np.moveaxis(IMAGES[:10], 0, -1),
        np.tile(IMAGES[0].ravel(), (100, 1)).T,
    ):
        assert "last axis" in failure(reader, save(array))
    four = IMAGES[:, 14, 12:16]
    np.savetxt("four.csv", four, "%d", ",")
    words = [chr(97 + i // 8) + chr(97 + i % 8) for i in range(64)]
    for file in ("four.csv", save(four), write_rows("words.csv", IMAGES[:, 10:18, 10:18], names=words)):
        assert "--shape" in failure(reader, file)


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_is_named(protocol):
    Path("digits.pkl.gz").write_bytes(gzip.compress(pickle.dumps((IMAGES, LABELS), protocol)))
    assert "Python pickle" in refusal_of("inspect", "digits.pkl.gz")


def test_all_damaged_pictures_are_named_at_once():
    write_photos("photos", [(90, 100)])
    damaged = ["photos/0/a.png", "photos/3/b.jpg", "photos/7/c.png"]
    for file, content in zip(damaged, [b"", b"<html>", png(IMAGES[0])[:-30]], strict=True):
        Path(file).write_bytes(content)
    message = refusal_of("inspect", "photos")
    assert all(file in message for file in damaged)
