"""A model file is enough for another program to predict with."""

import json

import numpy as np
import pytest
from safetensors import safe_open
from support import DEVICE, result_of, sample, train, write_recipe, write_split

ACTIVATIONS = {
    "scaled-tanh": lambda z: 1.7159 * np.tanh(0.6666 * z),
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z / (1 + np.exp(-z)),
}


def cubic(distances, a=-0.75):
    """Keys' kernel."""
    near = (a + 2) * distances**3 - (a + 3) * distances**2 + 1
    far = a * (distances**3 - 5 * distances**2 + 8 * distances - 4)
    return np.where(distances <= 1, near, np.where(distances < 2, far, 0))


def resizing(source, target, interpolation="bilinear"):
    """The [target, source] matrix of a resize, centre on centre, with background outside."""
    positions = (np.arange(target) + 0.5) * source / target - 0.5
    distances = np.abs(positions[:, None] - np.arange(source))
    return cubic(distances) if interpolation == "bicubic" else np.maximum(0, 1 - distances)


def resized(images, height, width, interpolation):
    """Intensities from 0 to 1."""
    down = resizing(images.shape[1], height, interpolation)
    across = resizing(images.shape[2], width, interpolation)
    return (down @ (images / 255) @ across.T).clip(0, 1)


def scores(model, images):
    with safe_open(model, "numpy") as file:
        metadata = file.metadata()
        grid = json.loads(metadata["input"])
        x = resized(images, grid["height"], grid["width"], grid.get("interpolation", "bilinear"))
        x = grid["scale"] * x.reshape(len(x), -1) + grid["offset"]
        for layer in range(len(file.keys()) // 2):
            z = x @ file.get_tensor(f"layers.{layer}.weight").T + file.get_tensor(f"layers.{layer}.bias")
            x = ACTIVATIONS[metadata["activation"]](z)
    return z


@pytest.mark.parametrize(
    "settings",
    [
        {"activation": "scaled-tanh", "loss": "mse"},
        {"activation": "tanh", "loss": "cross-entropy", "input": {"height": 17, "width": 31}},
        {"activation": "relu", "loss": "mse", "input": {"scale": 1, "offset": 0, "interpolation": "bicubic"}},
        {"activation": "silu", "loss": "cross-entropy", "input": {"scale": 3.4, "offset": -0.425}},
    ],
    ids=lambda settings: settings["activation"],
)
def test_numpy_predicts_the_same_from_a_saved_model(settings, digits, tmp_path):
    recipe = write_recipe(tmp_path / "recipe.json", initialization={"kind": "fan-in"}, **settings)
    command = train(
        digits, tmp_path / "run", "--no-deform", recipe=recipe, layers="33,17", lr=0.003, epochs=8
    )
    model = result_of(*command)["model"]
    images, _ = sample("test")
    z = scores(model, images)
    second, first = np.sort(z)[:, -2:].T
    clear = first - second > 1e-4  # rounding may settle a near tie either way
    predictions = z.argmax(axis=1).astype(np.uint8)[clear]
    assert len(predictions) >= 990
    assert len(set(predictions)) >= 5

    # With NumPy's predictions for labels, any disagreement is an error.
    data = write_split(tmp_path / "predicted", "train", images[clear], predictions)
    result = result_of("eval", model, "--data", data, "--device", DEVICE)
    assert result["errors"] == 0
    assert result["confusion"] == np.diag(np.bincount(predictions, minlength=10)).tolist()
