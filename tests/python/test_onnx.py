import numpy as np
import pytest
from support import (
    ACTIVATIONS,
    assert_close,
    rows,
    sample_digits,
    small_net,
    table_classifier,
    table_regression,
    trained_file,
    write_table,
)

from perceptile import Error, Model, Net, export_onnx

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")


def exported_output(model, name, **inputs):
    export_onnx(model, "model.onnx")
    onnx.checker.check_model("model.onnx", full_check=True)
    return onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"]).run([name], inputs)[
        0
    ]


def scores(model, samples):
    return Net.from_model(model, "cpu").predict(model.inputs_for(samples))


def table_inputs(table):
    table["colour"][0] = "pink"
    table["time"][1] = np.nan  # the training data had no gap here
    return {
        "numbers": np.stack([table["time"], table["size"]], 1),
        "categories": table["colour"][:, None].astype(object),
    }


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation(activation):
    net, x = small_net(activation=activation), 4 * rows(50)
    assert_close(exported_output(net.model(), "scores", inputs=x), net.predict(x))


def test_a_table_with_gaps_and_categories():
    table, model = write_table(), Model.load(table_classifier())
    assert_close(exported_output(model, "scores", **table_inputs(table)), scores(model, table))


def test_a_regression():
    table, model = write_table(), Model.load(table_regression())
    assert_close(exported_output(model, "values", **table_inputs(table)) - 5000, model.values(table) - 5000)


@pytest.mark.parametrize(("padding", "interpolation"), [(0, "bilinear"), (0, "bicubic"), (3, "bilinear")])
def test_images_on_the_grid(padding, interpolation):
    grid = {"height": 28 + padding, "width": 20 + padding, "padding": padding, "interpolation": interpolation}
    model = Model.load(trained_file("sample", input=grid | {"scale": 3, "offset": -0.5}, epochs=1))
    images = sample_digits()[0][:50, :, 4:24] / np.float32(255)
    assert_close(exported_output(model, "scores", images=images), scores(model, images))


@pytest.mark.parametrize("warp", [{"deskew": True}, {"ink_width": 14}])
def test_a_warp_is_refused(warp):
    with pytest.raises(Error, match=next(iter(warp))):
        export_onnx(Model.load(trained_file("sample", input=warp, epochs=1)), "model.onnx")
