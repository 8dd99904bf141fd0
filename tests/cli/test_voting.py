"""Committees, averaging over deformations, and the images as each model prepares them."""

import json
from pathlib import Path

import numpy as np
import pytest
from drawing import read_png
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import (
    DEVICE,
    refusal_of,
    renamed_classes,
    result_of,
    run,
    sample,
    train,
    write_flowers,
    write_recipe,
    write_split,
)
from test_model import resized, resizing, scores
from test_predict import write_digit, write_rows

IMAGES, LABELS = (part[:200] for part in sample("test"))


def evaluate(*words, data):
    return result_of("eval", *words, "--data", data, "--device", DEVICE)


def predicted(*words, images=IMAGES):
    """The two best classes of each image, and the confidence of the first."""
    rows = result_of("predict", *words, write_rows("rows.csv", images), "--device", DEVICE)
    guesses = np.array([[int(row["label"]), int(row["second"])] for row in rows])
    return guesses, np.array([row["confidence"] for row in rows])


def confusion(labels, guesses):
    return np.bincount(10 * labels + guesses, minlength=100).reshape(10, 10).tolist()


def model_with(data, folder, **settings):
    recipe = write_recipe(Path("recipe.json"), loss="cross-entropy", **settings)
    return result_of(*train(data, folder, "--no-deform", recipe=recipe, lr=0.005))["model"]


def cells(file, columns):
    """A sheet's cells as ink, [count, 29, 29]."""
    sheet = 255 - read_png(Path(file).read_bytes()).squeeze().astype(int)[1:, 1:]
    return sheet.reshape(-1, 30, columns, 30).swapaxes(1, 2).reshape(-1, 30, 30)[:, :29, :29]


def test_a_committee_takes_the_mean_confidence_of_each_class_by_name(reader, digits):
    other = model_with(digits, "other", input={"height": 14, "width": 20, "scale": 1, "offset": 0})
    powers = [np.exp(scores(model, IMAGES)) for model in (reader, other)]
    mean = sum(one / one.sum(axis=1, keepdims=True) for one in powers) / 2
    ranking = np.argsort(-mean)[:, :2]

    tensors = load_file(other)
    with safe_open(other, "numpy") as file:
        metadata = {key: value for key, value in file.metadata().items() if key != "crc32"}
    rolled = {name: np.roll(tensors[name], 3, axis=0) for name in ("layers.1.weight", "layers.1.bias")}
    names = {"class_names": json.dumps(list("7890123456"))}
    save_file(tensors | rolled, "rolled.safetensors", metadata | names)

    guesses, confidences = predicted("--model", reader, "rolled.safetensors")
    assert guesses.tolist() == ranking.tolist()
    assert np.abs(confidences - mean.max(axis=1)).max() <= 1e-4
    result = evaluate(reader, "rolled.safetensors", data=digits)
    assert result["confusion"] == confusion(LABELS, ranking[:, 0])
    assert 0 < result["top_two_errors"] == (ranking != LABELS[:, None]).all(axis=1).sum() < result["errors"]


def test_averaging_uses_neither_the_label_nor_the_place_in_the_file(reader, tmp_path):
    guesses, confidences = predicted("--model", reader, "--average", 4)
    backwards = predicted("--model", reader, "--average", 4, images=IMAGES[::-1])[1]
    assert np.abs(backwards[::-1] - confidences).max() <= 1e-4
    for flags in ([], ["--average", 4, "--seed", 2]):
        assert np.abs(predicted("--model", reader, *flags)[1] - confidences).max() > 0.05
    assert (guesses[:, 0] == LABELS).mean() >= 0.8

    for labels in (LABELS, np.random.default_rng(1).permutation(LABELS), np.where(LABELS < 9, 1, 7)):
        data = write_split(tmp_path / "data", "train", IMAGES, labels.astype(np.uint8))
        assert evaluate(reader, "--average", 4, data=data)["confusion"] == confusion(labels, guesses[:, 0])


def test_models_that_cannot_vote_together_are_named(reader, digits):
    renamed = renamed_classes(reader, "renamed.safetensors", {"7": "seven"})
    table = result_of(*train(write_flowers("flowers.csv"), "table"))["model"]
    picture = write_digit("seven.png", "7")
    for model, cause in [(renamed, "lacks its class 'seven'"), (table, "the other a table")]:
        for command in (
            ["eval", reader, model, "--data", digits],
            ["predict", "--model", reader, "--model", model, picture],
        ):
            message = refusal_of(*command)
            assert message.startswith(f"{model}: it cannot vote")
            assert cause in message
    assert "cannot be deformed" in refusal_of("eval", table, "--data", "flowers.csv", "--average", 1)
    assert "at least 0" in refusal_of("eval", reader, "--data", digits, "--average", -1)
    assert "--average" in refusal_of("eval", reader, "--data", digits, "--seed", 1)
    assert "summary.json" in refusal_of("eval", ".", "--data", digits)
    assert "name the files" in refusal_of("predict", "--model", reader, renamed)


def slopes(images):
    y, x = np.indices(images.shape[1:])
    weights = images / images.sum(axis=(1, 2), keepdims=True)
    dy, dx = (axis - (weights * axis).sum(axis=(1, 2), keepdims=True) for axis in (y, x))
    return (weights * dy * dx).sum(axis=(1, 2)) / (weights * dy * dy).sum(axis=(1, 2))


def assert_padded(seen):
    assert np.array_equal(seen, np.pad(IMAGES, [(0, 0), (0, 1), (0, 1)]))


def assert_upright(seen):
    """Each is the image's bilinear look-up through the resizing and the shear."""
    places = (np.arange(29) + 0.5) * 28 / 29 - 0.5
    for ours, image, slope in zip(seen, IMAGES, slopes(IMAGES).clip(-1, 1), strict=True):
        centre = np.average(np.arange(28), weights=image.sum(axis=1))
        columns = places + slope * (places[:, None] - centre)
        weights = np.maximum(0, 1 - np.abs(columns[..., None] - np.arange(28)))
        assert np.abs(ours - np.einsum("yxk,yk->yx", weights, resizing(28, 29) @ image)).max() <= 0.501


def assert_14_wide(seen):
    assert np.abs(slopes(seen)[np.abs(slopes(IMAGES)) <= 1]).max() <= 0.05
    widths = np.ptp([np.flatnonzero(image.max(axis=0) >= 64)[[0, -1]] for image in seen], axis=1) + 1
    assert np.abs(widths - 14).max() <= 2  # the ones too


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        ({"padding": 1}, assert_padded),
        ({"deskew": True}, assert_upright),
        ({"deskew": True, "ink_width": 14}, assert_14_wide),
    ],
)
def test_every_command_prepares_images_as_the_recipe_says(settings, check, tmp_path):
    data = write_split(tmp_path / "data", "train", IMAGES, LABELS)
    model = model_with(data, "run", input=settings)
    assert settings.items() <= result_of("inspect", model)["input"].items()
    guesses, _ = predicted("--model", model, "--show", "seen.png")
    seen = cells("seen.png", 10)
    check(seen)

    run("deform", "--data", data, "--recipe", "recipe.json", "-o", "sheet.png")
    assert np.array_equal(cells("sheet.png", 16)[::16], seen[:12])
    result = evaluate(model, data=data)
    assert result["confusion"] == confusion(LABELS, guesses[:, 0])
    assert result_of("report", "run")["errors"] == result["errors"]

    # Training, and training on from the model, equal a plain net's on images that are already prepared.
    ready = write_split(tmp_path / "ready", "train", seen.astype(np.uint8), LABELS)
    plain = model_with(ready, "plain")
    ours = result_of(*train(data, "further", init=model))["model"]
    theirs = result_of(*train(ready, "plain-further", init=plain))["model"]
    assert np.array_equal(load_file(ours)["layers.0.weight"], load_file(theirs)["layers.0.weight"])


def test_every_command_resizes_with_the_interpolation_of_the_model(tmp_path):
    data = write_split(tmp_path / "data", "train", IMAGES, LABELS)
    model = model_with(data, "run", input={"interpolation": "bicubic"})
    further = result_of(*train(data, "further", init=model))["model"]
    for file in (model, further):
        assert result_of("inspect", file)["input"]["interpolation"] == "bicubic"

    guesses, confidences = predicted("--model", model, "--show", "seen.png")
    seen = cells("seen.png", 10)
    assert np.abs(seen - 255 * resized(IMAGES, 29, 29, "bicubic")).max() <= 0.501
    powers = np.exp(scores(model, IMAGES))
    assert np.abs(confidences - powers.max(axis=1) / powers.sum(axis=1)).max() <= 1e-4

    run("deform", "--data", data, "--recipe", "recipe.json", "-o", "sheet.png")
    assert np.abs(cells("sheet.png", 16)[::16] - 255 * resized(IMAGES[:12], 29, 29, "bicubic")).max() <= 0.501
    result = evaluate(model, data=data)
    assert result["confusion"] == confusion(LABELS, guesses[:, 0])
    assert result_of("report", "run")["errors"] == result["errors"]

    # Training equals a bilinear net's on images that are already resized.
    ready = tmp_path / "ready.npz"
    np.savez(ready, x_train=resized(IMAGES, 29, 29, "bicubic").astype(np.float32), y_train=LABELS)
    ours, theirs = (load_file(file)["layers.0.weight"] for file in (model, model_with(ready, "plain")))
    blurred = load_file(model_with(data, "blurred"))["layers.0.weight"]
    assert np.linalg.norm(ours - theirs) <= 0.01 * np.linalg.norm(ours - blurred)
