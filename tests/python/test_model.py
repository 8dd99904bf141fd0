import pickle
from pathlib import Path

import numpy as np
import pytest
from support import (
    assert_close,
    command_line,
    rows,
    sample_digits,
    small_net,
    table_classifier,
    table_regression,
    trained_file,
    write_table,
)

from perceptile import Error, Model, Net


def test_images_get_the_command_lines_answers():
    file, (images, labels) = trained_file("sample"), sample_digits()
    model = Model.load(file)
    errors = command_line("eval", file, "--data", "sample")["errors"]
    assert model.class_names == list("0123456789") and errors <= 300
    for form in (images, images / 255, images.astype(np.int64)):
        assert np.sum(model.predict(form) != labels) == errors
    assert np.array_equal(model.probabilities(images).argmax(1), model.predict(images))
    assert np.array_equal(
        Net.load(file, "cpu").predict(model.inputs_for(images)).argmax(1), model.predict(images)
    )
    with pytest.raises(Error, match="from 0 to 1, but these run from 0 to 255"):
        model.predict(images.astype(float))


@pytest.mark.parametrize(("background", "ink"), [(255, 0), (-1, 1)])
def test_images_are_read_as_the_training_files_were(background, ink):
    images, labels = sample_digits()
    stored = images.transpose(0, 2, 1) / 255 * (ink - background) + background
    stored = stored.round().astype(np.uint8) if background == 255 else stored.astype(np.float32)
    np.savez("digits.npz", x_train=stored, y_train=labels)
    file = trained_file("digits.npz", f"--range={background}:{ink}", "--transposed=yes", epochs=20)
    errors = command_line("eval", file, "--data", "digits.npz")["errors"]
    assert np.sum(Model.load(file).predict(stored) != labels) == errors <= 300


def test_a_table_gets_the_command_lines_answers_in_any_form():
    pandas = pytest.importorskip("pandas")
    table, file = write_table(), table_classifier()
    model = Model.load(file)
    errors = command_line("eval", file, "--data", "table.csv")["errors"]
    assert np.sum(np.take(model.class_names, model.predict(table)) != table["kind"]) == errors <= 30
    frame = pandas.read_csv("table.csv")
    lists = frame[["time", "colour", "size"]].to_numpy().tolist()
    for form in (frame, frame.convert_dtypes(), frame.iloc[:, ::-1].rename(columns=str.upper), lists):
        assert np.array_equal(model.inputs_for(form), model.inputs_for(table))


def test_a_regression_answers_in_the_targets_units():
    table, file = write_table(), table_regression()
    model = Model.load(file)
    values = model.values(table)
    rmse = np.sqrt(np.mean((values[:, 0] - table["price"]) ** 2))
    assert rmse == pytest.approx(command_line("eval", file, "--data", "table.csv")["rmse"], rel=1e-4)
    assert rmse <= table["price"].std() / 4
    assert_close(model.targets_for(values), Net.from_model(model, "cpu").predict(model.inputs_for(table)))


def test_a_bad_table_is_named():
    table, model = write_table(), Model.load(table_classifier())
    for samples, cause in [
        ({"time": [1], "size": [2]}, "'colour'"),
        (table | {"size": table["colour"]}, "numbers as 'size'"),
        (table | {"size": np.full(300, np.inf)}, "infinite"),
        (table | {"size": [1]}, "every row"),
        ([[1, "red"]], "3 features"),
    ]:
        with pytest.raises(Error, match=cause):
            model.predict(samples)
    with pytest.raises(Error, match="no targets"):
        model.values(table)


def test_a_model_of_vectors_is_saved_and_pickled():
    net, x = small_net(), rows(20)
    net.model().save("model.safetensors")
    for model in (Model.load("model.safetensors"), pickle.loads(pickle.dumps(net.model()))):
        assert np.array_equal(model.predict(x), net.predict(x).argmax(1))
        assert model.probabilities(x[:0]).shape == (0, 3)


def test_cells_are_read_as_in_a_file():
    random = np.random.default_rng(2)
    member, colour = random.random(200) < 0.5, random.choice(["red", "blue"], 200)
    lines = [
        f"{m},{c},{k % 7},{int(m != (c == 'red'))}"
        for k, (m, c) in enumerate(zip(member, colour, strict=True))
    ]
    Path("table.csv").write_text("\n".join(["member,colour,size,label", *lines]))
    model = Model.load(trained_file("table.csv", "--label-column", "label"))

    def inputs(member, colour, size):
        return model.inputs_for({"member": member, "colour": colour, "size": size}).tolist()

    expected = inputs(["true", "false"], ["red", None], [1, None])
    assert expected != inputs(["other", "other"], ["red", None], [1, None])
    assert inputs([True, False], ["Red", "?"], ["1", "?"]) == expected
    assert inputs(["yes", "no"], [" red", "NA"], [True, "unknown"]) == expected
    assert inputs([1, 0], ["RED", np.nan], [1.0, ""]) == expected
