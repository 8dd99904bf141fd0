import base64
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from drawing import read_png
from support import (
    ENVIRONMENT,
    PROGRAM,
    metrics,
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
from test_model import scores


class Element:
    def __init__(self, tag, attributes):
        self.tag, self.attributes, self.children, self.text = tag, dict(attributes), [], ""

    def all(self, name=None):
        """The descendants with this tag, id or class."""
        found = [element for child in self.children for element in (child, *child.all())]
        return [e for e in found if name in (None, e.tag, e.attributes.get("id"), e.attributes.get("class"))]

    def __getitem__(self, name):
        (only,) = self.all(name)
        return only


class Parser(HTMLParser):
    """Fails unless every tag is closed in order."""

    def __init__(self, source):
        super().__init__()
        self.open = [Element("", [])]
        self.feed(source)
        (self.root,) = self.open

    def handle_starttag(self, tag, attrs):
        self.open[-1].children.append(element := Element(tag, attrs))
        if tag not in ("meta", "img"):
            self.open.append(element)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        for element in self.open:
            element.text += data


def page_of(folder, *flags, **options):
    return Parser(
        Path(result_of("report", folder, *flags, **options)["file"]).read_text(encoding="utf-8")
    ).root


def pixels_of(element):
    return read_png(
        base64.b64decode(
            element["img"].attributes["src"].removeprefix("data:image/png;base64,"), validate=True
        )
    )


def notes_of(page):
    return " ".join(note.text for note in page.all("note"))


def rows_of(section):
    """The rows of its table, each by its headings."""
    headings, *rows = ([cell.text for cell in row.children] for row in section.all("tr"))
    return [dict(zip(headings, row, strict=True)) for row in rows]


def charts_of(page):
    return {chart["b"].text: chart for chart in page.all("chart")}


def values_at(chart, heights):
    """Reads heights off a chart's own axis, whether that is linear or logarithmic."""
    labels = chart.all("value")[::-1]
    places = [float(label.attributes["y"]) - 4 for label in labels]
    ticks = np.array([float(label.text.rstrip("%")) for label in labels])
    if ticks.min() > 0 and ticks[0] / ticks[1] >= 10:
        return np.exp(np.interp(heights, places, np.log(ticks)))
    return np.interp(heights, places, ticks)


def curves_of(chart):
    names = [key.text for key in chart["figcaption"].all("span")]
    lines = [line.attributes["points"].split() for line in chart.all("polyline")]
    heights = [[float(point.split(",")[1]) for point in line] for line in lines]
    return {name: values_at(chart, line) for name, line in zip(names, heights, strict=True)}


def column_of(folder, name):
    return np.array([float(row[name]) for row in metrics(Path(folder))])


def write_columns(file, **columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    Path(file).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return file


def measurements(seed, count=400):
    """Features of which only `strong`, `colour` and `weak` matter, and the quantity that they make."""
    random = np.random.default_rng(seed)
    columns = {name: random.normal(size=count).round(3) for name in ("noise", "weak", "strong")}
    columns["static"] = (1000 * random.normal(size=count)).round(1)
    columns["town"] = random.choice([f"town {letter}" for letter in "abcdefghijkl"], count)
    columns["colour"] = random.choice(["red", "green", "blue"], count)
    return columns, 4 * columns["strong"] + 4 * (columns["colour"] == "red") + columns["weak"]


def write_kinds(file, seed, count=400):
    columns, quantity = measurements(seed, count)
    return write_columns(file, **columns, label=np.where(quantity > 1, "high", "low"))


def train_table(data, out, *switches, **settings):
    defaults = {"recipe": "table", "batch": 32, "epochs": 30}
    return result_of(*train(data, out, *switches, **defaults | settings))


def repeat(page):
    """Runs the page's command in a shell, and returns the new model."""
    path = {"PATH": f"{PROGRAM.parent}:{ENVIRONMENT['PATH']}"}
    subprocess.run(
        ["bash", "-c", page["command"].text], env=ENVIRONMENT | path, check=True, capture_output=True
    )
    (model,) = Path("runs").glob("*/best.safetensors")
    return model.read_bytes()


@pytest.fixture
def folder(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_the_page_shows_what_the_model_gets_wrong(folder, digits):
    page = page_of(folder)
    model = folder / "best.safetensors"
    evaluation = result_of("eval", model, "--data", digits, "--device", "cpu")
    rows = page.all("table")[0].all("tr")[1:]
    assert [[int(cell.text) for cell in row.all("td")] for row in rows] == evaluation["confusion"]
    assert f"{evaluation['errors'] / 2:.2f}%" in page["facts"].text

    images, labels = (part[:200] for part in sample("test"))
    ranking = np.argsort(-scores(model, images))
    cards = {int(card.all("small")[0].text[1:]): card for card in page.all("card")}
    assert sorted(cards) == np.flatnonzero(ranking[:, 0] != labels).tolist()
    for index, card in cards.items():
        assert int(card["b"].text) == labels[index]
        assert [int(guess.text) for guess in card.all("span")] == ranking[index, :2].tolist()
        ink = (255 - pixels_of(card)).mean()
        assert abs(ink - images[index].mean()) <= 0.5


def test_the_page_holds_curves_pictures_and_nothing_from_outside(folder, digits):
    page = page_of(folder)
    errors = page.all("chart")[0]
    ticks = {float(text.text[:-1]): float(text.attributes["y"]) - 4 for text in errors.all("value")}
    for line, column in zip(errors.all("polyline"), ["train_errors", "validation_errors"], strict=True):
        drawn = [float(point.split(",")[1]) for point in line.attributes["points"].split()]
        expected = np.interp(
            [int(row[column]) / 7 for row in metrics(folder)], list(ticks), list(ticks.values())
        )
        assert np.abs(drawn - expected).max() <= 0.2

    run("deform", "--data", digits, "-o", "sheet.png")
    assert (pixels_of(page["deformed"]) == read_png(Path("sheet.png").read_bytes())[:241, :361]).all()
    assert pixels_of(page["weights"]).shape == (61, 361)
    assert not page.all("script") + page.all("link")
    assert all(image.attributes["src"].startswith("data:") for image in page.all("img"))
    assert not re.search(r"https?:|url\(|@import", (folder / "report.html").read_text())


def test_names_stay_text_in_the_page_and_in_its_command(digits):
    name = "<script>alert(1)</script>'\"&amp; é"
    data = shutil.copytree(digits, "it's $(touch oops) <img src=x>\n\\")
    recipe = write_recipe(Path("my recipe.json"), name=name)
    model = Path(result_of(*train(data, "run", "--resume", recipe=recipe, seed=5))["model"])
    assert repeat(page_of("run")) == model.read_bytes()
    assert not Path("oops").exists()

    for file in ("run/run.json", "run/state.safetensors"):
        Path(file).unlink()
    Path("classes").mkdir()
    images, labels = sample("test")
    write_split(Path("classes"), "train", images[labels < 3], labels[labels < 3])
    renamed_classes(model, model, {"7": name})
    page = page_of("run", "--data", "classes")
    assert not page.all("script")
    assert page["h1"].text == page["title"].text == f"{name} on classes"
    assert [cell.text for cell in page["confusion"].all("th")].count(name) == 2


def test_relative_data_is_found_from_elsewhere_and_moved_data_is_asked_for(digits, tmp_path):
    shutil.copytree(digits, "data")
    errors = result_of(*train("data", "run"))["test_errors"]
    assert result_of("report", ".", cwd="run") == {
        "file": "./report.html",
        "errors": errors,
        "count": 200,
        "rmse": None,
    }

    Path("data").rename("moved")
    page = page_of("run")
    assert "--data" in page["note"].text
    assert page.all("chart")
    assert not page.all("card")
    page = page_of("run", "--data", "moved", "-o", tmp_path / "page.html")
    assert len(page.all("card")) == errors
    assert not page.all("note")
    assert "not the data that the run trained on" in page_of("run", "--data", "sample")["note"].text


def test_a_run_on_a_table_is_read_again_with_its_flags():
    write_flowers("flowers.csv")
    Path("flowers.csv").write_text(Path("flowers.csv").read_text().replace("label", "sort"))
    result_of(*train("flowers.csv", "run", "--label-column", "sort", epochs=0))
    page = page_of("run")
    assert "no test split" in notes_of(page)
    assert "width<i>" in page["features"].text
    assert {"=long", "<b>wide"} <= {cell.text for cell in page["confusion"].all("th")}
    assert not page.all("img")


def test_each_class_has_its_recall_and_precision(folder, digits):
    page = page_of(folder)
    evaluation = result_of("eval", folder, "--data", digits, "--device", "cpu")
    confusion = np.array(evaluation["confusion"])
    rows = rows_of(page["classes"])
    assert [row["Class"] for row in rows] == list("0123456789")
    for k, row in enumerate(rows):
        assert int(row["Samples"]) == confusion[k].sum()
        for name, total in (("Recall", confusion[k].sum()), ("Precision", confusion[:, k].sum())):
            assert row[name] == (f"{confusion[k, k] / total:.1%}" if total else "\N{EN DASH}")
    assert f"Test log-loss{evaluation['log_loss']:.4g}" in page["facts"].text


def test_many_classes_get_lists_in_place_of_a_matrix():
    index = np.arange(600)
    write_columns("many.csv", x=np.sin(index % 150), y=np.cos(index), label=[f"k{i % 150}" for i in index])
    train_table("many.csv", "run", epochs=2)
    page = page_of("run")
    recalls = [float(row["Recall"][:-1]) for row in rows_of(page["classes"])]
    assert len(recalls) == 100
    assert recalls == sorted(recalls)
    pairs = rows_of(page["confusion"])
    assert len(pairs) == 50
    assert all(pair["Label"] != pair["Guess"] for pair in pairs)


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("tested", [True, False], ids=["test split", "trained-on rows"])
def test_noise_ranks_below_real_features(task, tested):
    for file, seed in (("train.csv", 1), ("other.csv", 2)):
        columns, quantity = measurements(seed)
        answers = quantity.round(3) if task == "regress" else np.where(quantity > 1, "high", "low")
        write_columns(file, **columns, label=answers)
    train_table("train.csv", "run", test="other.csv" if tested else None)
    ranked = [row["Feature"] for row in rows_of(page_of("run")["features"])]
    assert ranked[:3] == ["strong", "colour", "weak"]
    assert sorted(ranked[3:]) == ["noise", "static", "town"]

    first = Path("run/report.html").read_bytes()
    run("report", "run")
    assert Path("run/report.html").read_bytes() == first


def test_a_features_effect_is_what_eval_finds_with_its_column_exchanged():
    columns, quantity = measurements(1)
    write_columns("train.csv", **columns, label=quantity.round(3))
    columns, quantity = measurements(2, count=12)  # so few that each row meets every other
    write_columns("few.csv", **columns, label=quantity.round(3))
    train_table("train.csv", "run", test="few.csv", layers="24,12")
    effects = {row["Feature"]: float(row["Rise in RMSE"]) for row in rows_of(page_of("run")["features"])}

    rows, donors = np.nonzero(1 - np.eye(12))
    plain = result_of("eval", "run", "--data", "few.csv")["rmse"]
    for name in columns:
        pairs = {other: cells[donors if other == name else rows] for other, cells in columns.items()}
        write_columns("pairs.csv", **pairs, label=quantity.round(3)[rows])
        assert abs(result_of("eval", "run", "--data", "pairs.csv")["rmse"] - plain - effects[name]) <= 0.001


def test_a_wide_table_is_ranked_on_fewer_rows():
    cells = np.random.default_rng(0).normal(size=(500, 300)).round(2)
    columns = {f"gene {k}": column for k, column in enumerate(cells)}
    write_columns("wide.csv", **columns, label=np.where(cells[321] > 0, "up", "down"))
    train_table("wide.csv", "run", "--shape", "features", layers="256,256", epochs=4)
    section = page_of("run")["features"]
    assert int(re.search(r"among (\d+) of the 300", section.text)[1]) < 300
    assert "30 of 500 features" in section.text
    assert rows_of(section)[0]["Feature"] == "gene 321"


def test_a_regression_is_reported_in_its_targets_units():
    for file, seed in (("train.csv", 1), ("other.csv", 2)):
        columns, quantity = measurements(seed)
        targets = {"<price>": (250_000 + 1000 * quantity).round(1), "depth": (columns["weak"] / 50).round(5)}
        if file == "other.csv":
            targets["depth"][37] += 0.2
        write_columns(file, **columns, **targets)
    trained = train_table("train.csv", "run", "--label-column", "<price>,depth", test="other.csv")
    result = result_of("report", "run")
    assert (result["errors"], result["count"]) == (None, 400)
    assert result["rmse"] == pytest.approx(trained["test_rmse"], rel=1e-4)

    page = page_of("run")
    charts = charts_of(page)
    assert "Errors" not in charts
    assert not page.all("confusion")
    for row, (name, truth) in zip(rows_of(page["targets"]), targets.items(), strict=True):
        assert row["Target"] == name
        fit, misses = charts[f"Predicted {name}"], charts[f"Residuals of {name}"]
        predicted, residuals = (
            values_at(chart, [float(dot.attributes["cy"]) for dot in chart.all("circle")])
            for chart in (fit, misses)
        )
        assert np.abs(predicted + residuals - truth).max() <= np.ptp(truth) / 500
        assert np.corrcoef([float(dot.attributes["cx"]) for dot in fit.all("circle")], truth)[0, 1] >= 0.9999
        assert float(row["RMSE"]) == pytest.approx(np.sqrt(np.mean(residuals**2)), rel=0.01)
        assert float(row["R²"]) == pytest.approx(1 - np.mean(residuals**2) / truth.var(), abs=0.005)
    worst = rows_of(page["misses"])[0]
    assert (worst["Sample"], worst["Target"]) == ("#37", "depth")
    assert float(worst["True"]) == pytest.approx(targets["depth"][37])
    assert float(worst["Residual"]) == pytest.approx(0.2, abs=0.02)


def test_a_regression_on_pictures_shows_those_that_it_misses():
    images = sample("train")[0][:300]
    ink = images.mean(axis=(1, 2))
    np.savez("ink.npz", x_train=images, y_train=ink)
    result_of(*train("ink.npz", "run", "--no-deform", task="regress", recipe="fast", batch=32))
    page = page_of("run")
    assert "Training RMSE" in page["facts"].text
    assert page["deformed"].all("img")
    misses = rows_of(page["misses"])
    assert len(misses) == 25
    for miss, row in zip(misses, page["misses"].all("tr")[1:], strict=True):
        index = int(miss["Sample"][1:])
        assert abs(float(miss["True"]) - ink[index]) <= 0.01
        assert abs((255 - pixels_of(row)).mean() - ink[index]) <= 3


def test_trained_on_rows_are_never_called_validation(folder):
    train_table(write_kinds("kinds.csv", 1), "table")
    for page in (page_of(folder), page_of("table"), page_of(folder, "table")):
        assert "validation" not in page["body"].text.lower()
    assert "Training error" in page_of("table")["facts"].text

    copy = shutil.copy("kinds.csv", "copy.csv")
    assert "are the training samples" in refusal_of(*train("kinds.csv", "twice", validation=copy))

    Path("kinds.csv").write_text("".join(Path("kinds.csv").read_text().splitlines(keepends=True)[:-1]))
    page = page_of("table")
    assert "has changed" in notes_of(page)
    assert "Training error" in page["facts"].text


def test_a_validation_split_is_scored_and_drawn():
    validation = write_kinds("later.csv", 2, count=150)
    result = train_table(
        write_kinds("kinds.csv", 1), "run", "--set", "patience=2", validation=validation, epochs=500
    )
    assert len(metrics(Path("run"))) < 500
    page = page_of("run")
    assert "not finished" not in notes_of(page)
    assert "stopped early" in page["facts"].text
    assert f"Validation error{result['validation_errors'] / 150:.2%}" in page["facts"].text
    assert result_of("report", "run")["count"] == 150
    charts = charts_of(page)
    assert curves_of(charts["Loss"])["validation"] == pytest.approx(
        column_of("run", "validation_loss"), rel=0.02
    )
    errors = column_of("run", "validation_errors")
    assert curves_of(charts["Errors"])["validation"][errors > 0] == pytest.approx(
        errors[errors > 0] / 1.5, rel=0.02
    )

    assert "Training error" in page_of("run", "--data", "kinds.csv")["facts"].text
    Path("run/run.json").unlink()
    assert (
        "Validation error" in page_of("run", "--data", "kinds.csv", "--validation", validation)["facts"].text
    )


def test_a_run_is_read_again_with_its_columns_and_its_task():
    columns, quantity = measurements(1)
    write_columns("grades.csv", **columns, grade=np.digitize(quantity, [-2, 1, 4]))
    train_table(write_kinds("kinds.csv", 1), "first", ignore="noise,town")
    train_table("grades.csv", "run", "--new-head", "--label-column", "grade", init="first", task="regress")
    for name in ("first", "run"):
        page = page_of(name)
        assert "trained on" in page["note"].text
        assert "no test split" in page["note"].text
        assert {row["Feature"] for row in rows_of(page["features"])} == {"strong", "weak", "colour", "static"}
    assert rows_of(page["targets"])[0]["Target"] == "grade"


def test_runs_are_compared(folder, digits):
    errors = result_of(*train(digits, "<b>", layers=12, epochs=3))["test_errors"]
    result = result_of("report", folder, "<b>")
    assert result["file"] == "comparison.html"
    assert result["runs"][0]["errors"] == result_of("report", folder)["errors"]
    assert result["runs"][1] == {"folder": "<b>", "errors": errors, "count": 200, "rmse": None}

    page = page_of(folder, "<b>")
    assert not page.all("note")
    assert [(row["Run"], int(row["Errors"])) for row in rows_of(page["figures"])] == [
        (one["folder"], one["errors"]) for one in result["runs"]
    ]
    assert [list(row.values()) for row in rows_of(page["settings"])] == [
        ["layers", "[24]", "[12]"],
        ["epochs", "2", "3"],
    ]
    curves = curves_of(charts_of(page)["Training-set errors"])
    for name in (str(folder), "<b>"):
        assert curves[name] == pytest.approx(column_of(name, "validation_errors") / 7, rel=0.02)


def test_a_comparison_says_which_runs_were_scored_on_other_samples():
    data = write_kinds("kinds.csv", 1)
    train_table(data, "one", test=write_kinds("a.csv", 2))
    train_table(data, "fewer", test="a.csv", ignore="noise")
    train_table(data, "other", test=write_kinds("b.csv", 3))
    assert "different data" not in notes_of(page_of("one", "fewer"))
    assert "different columns" in notes_of(page_of("one", "fewer"))
    page = page_of("one", "other", "fewer")
    assert "different data" in notes_of(page)
    assert [row["Set"] for row in rows_of(page["figures"])] == ["1", "2", "1"]
    assert not page_of("one", "other", "--data", data, "--test", "a.csv")["figures"].text.count("Set")

    Path("b.csv").unlink()
    assert [one["count"] for one in result_of("report", "one", "other")["runs"]] == [400, None]
    assert "other: The run's data could not be read" in notes_of(page_of("one", "other"))


def test_a_folder_of_members_is_compared(digits):
    summary = result_of(*train(digits, "three", members=3, epochs=1))
    result = result_of("report", "three")
    assert result["file"] == "three/report.html"
    assert [one["errors"] for one in result["runs"]] == [one["errors"] for one in summary["members"]]
    assert [row["Key"] for row in rows_of(page_of("three")["settings"])] == ["seed"]

    Path("three/member-2/metrics.csv").unlink()
    page = page_of("three")
    assert "member-2 has saved nothing" in notes_of(page)
    assert len(rows_of(page["figures"])) == 2


def test_a_folder_without_a_record(folder, digits):
    (folder / "run.json").unlink()
    assert "--data" in page_of(folder)["note"].text
    page = page_of(folder, "--data", digits)
    assert page.all("card")
    assert f"--recipe {folder}/recipe.json --data {digits}" in page["command"].text

    result_of(*train("sample", "other", epochs=0))
    Path("other/run.json").unlink()
    assert result_of("report", "other")["count"] == 1000


def test_a_folder_of_the_first_format(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "train/fixtures/run-v1", tmp_path / "run")
    page = page_of(folder)
    assert len(page.all("chart")) == 3
    assert list(curves_of(charts_of(page)["Loss"])) == ["while training"]
    assert page["weights"].all("img")


def test_an_older_run_on_a_table_keeps_its_columns():
    """It left out a column of categories, and held its timestamps in fp32."""
    shutil.copytree(Path(__file__).with_name("fixtures") / "table-run-v2", ".", dirs_exist_ok=True)
    page = page_of(".")
    assert "Holdout error50.00%" in page["facts"].text
    assert {row["Feature"] for row in rows_of(page["features"])} == {"x", "y", "time"}


@pytest.mark.parametrize("version", [1, 2])
def test_a_record_of_each_format(version, folder):
    shutil.copy(Path(__file__).with_name("fixtures") / f"run-v{version}.json", folder / "run.json")
    assert "perceptile train --data sample --layers 4 --epochs 1" in page_of(folder)["command"].text


def test_resuming_a_finished_run_keeps_its_record(folder, digits):
    record = (folder / "run.json").read_bytes()
    result_of(*train(digits, folder, "--resume"))
    assert (folder / "run.json").read_bytes() == record


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("run.json", "{", "not the record of a run"),
        ("run.json", json.dumps({"format_version": 4}), "format_version is 4"),
        ("metrics.csv", "epoch,train_loss\n1,nan\n", "line 2"),
        ("metrics.csv", "epoch,best\n7,1\n", "not epoch 1"),
        ("metrics.csv", "", "no column 'epoch'"),
    ],
)
def test_a_damaged_folder(file, content, cause, folder):
    (folder / file).write_text(content)
    message = refusal_of("report", folder)
    assert file in message
    assert cause in message
    assert not (folder / "report.html").exists()


def test_what_is_no_run():
    assert "not a folder" in refusal_of("report", "missing")
    assert "no metrics.csv" in refusal_of("report", ".")
