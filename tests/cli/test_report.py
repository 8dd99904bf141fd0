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
    rows = page["table"].all("tr")[1:]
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
    assert [cell.text for cell in page["table"].all("th")].count(name) == 2


def test_relative_data_is_found_from_elsewhere_and_moved_data_is_asked_for(digits, tmp_path):
    shutil.copytree(digits, "data")
    errors = result_of(*train("data", "run"))["test_errors"]
    assert result_of("report", ".", cwd="run") == {"file": "./report.html", "errors": errors, "count": 200}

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
    assert "no test split" in page["note"].text
    assert "width<i>" in page["weights"].text
    assert {"=long", "<b>wide"} <= {cell.text for cell in page["confusion"].all("th")}
    assert not page.all("img")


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
    assert page["weights"].all("img")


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
