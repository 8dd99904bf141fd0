"""What `predict` takes and prints. test_pictures.py has what it sees."""

import csv
import io
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from drawing import ink, jpeg, png, read_png
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import (
    DEVICE,
    refusal_of,
    renamed_classes,
    result_of,
    run,
    sample,
    start,
    train,
    write_flowers,
    write_split,
)
from test_model import scores


def write_digit(file, digit):
    Path(file).parent.mkdir(parents=True, exist_ok=True)
    Path(file).write_bytes(png(255 - 255 * ink(digit)))
    return file


def write_rows(file, images):
    header = ",".join(f"pixel{i}" for i in range(images[0].size))
    np.savetxt(file, images.reshape(len(images), -1), "%d", ",", header=header, comments="")
    return file


def test_rows_get_the_softmax_of_the_model_file(reader):
    images = sample("test")[0][:300]
    predictions = result_of("predict", "--model", reader, write_rows("rows.csv", images))
    powers = np.exp(scores(reader, images))
    shares = powers / powers.sum(axis=1, keepdims=True)
    assert [one["row"] for one in predictions] == list(range(1, 301))
    for one, expected in zip(predictions, shares, strict=True):
        second, first = np.sort(expected)[-2:]
        ours = [
            one["confidence"],
            expected[int(one["label"])],
            one["second_confidence"],
            expected[int(one["second"])],
        ]
        assert np.abs(np.array(ours) - [first, first, second, second]).max() <= 1e-4

    table = run("predict", "--model", reader, "rows.csv", "--csv")[0]
    assert table.splitlines() == ["ImageId,Label", *(f"{one['row']},{one['label']}" for one in predictions)]


def test_confidences_of_squared_error_are_shares_too(finished):
    rows = write_rows("rows.csv", sample("test")[0][:50])
    predictions = result_of("predict", "--model", finished / "best.safetensors", rows)
    assert all(0 <= one["second_confidence"] <= one["confidence"] for one in predictions)
    assert 0 < max(one["confidence"] + one["second_confidence"] for one in predictions) <= 1.00001


def test_rows_on_grey_paper_are_read_as_photos(reader):
    images = np.array([190 - 150 * ink(digit, (28, 28), 18, 2) for digit in "734"] + [np.full((28, 28), 190)])
    predictions = result_of("predict", "--model", reader, write_rows("rows.csv", images))
    assert [one["label"] for one in predictions] == ["7", "3", "4", None]
    assert predictions[3]["blank"]


def test_a_folder_gives_its_pictures_in_order(reader):
    for name, digit in {"10.png": "3", "2.png": "7", "more/no ending": "0", ".hidden/1.png": "1"}.items():
        write_digit(f"scans/{name}", digit)
    Path("scans/11.png").write_bytes(jpeg(255 * ink("4", (32, 32), 20, 2)))
    Path("scans/Thumbs.db").write_bytes(bytes(64))
    os.mkfifo("scans/pipe")
    for _ in range(2):  # the second time, the sheet is in the folder
        predictions = result_of("predict", "--model", reader, "scans", "--show", "scans/seen.png")
        assert [(one["file"], one["label"]) for one in predictions] == [
            ("scans/2.png", "7"),
            ("scans/10.png", "3"),
            ("scans/11.png", "4"),
            ("scans/more/no ending", "0"),
        ]
    assert read_png(Path("scans/seen.png").read_bytes()).shape == (31, 121)


def test_links_are_followed_and_an_unreadable_subfolder_does_not_stop_the_rest(reader):
    write_digit("scans/7.png", "7")
    write_digit("elsewhere/3.png", "3")
    Path("scans/link").symlink_to("../elsewhere")
    Path("scans/loop").symlink_to(".")
    # Nested beyond the longest path, which not even root can open.
    Path("scans/deep").mkdir()
    for _ in range(17):
        Path("outer").mkdir()
        Path("scans/deep").rename(Path("outer", "d" * 250))
        Path("outer").rename("scans/deep")
    failure, *others = result_of("predict", "--model", reader, "scans", code=2)
    assert "cannot read scans/deep/" in failure["error"]
    assert [(one["file"], one["label"]) for one in others] == [
        ("scans/7.png", "7"),
        ("scans/link/3.png", "3"),
    ]


def test_only_an_earlier_output_is_replaced(reader, finished):
    photo = write_digit("scans/a.png", "7")
    before = Path(photo).read_bytes()
    commands = {
        "predicted.png": ["predict", "--model", reader, write_digit("scans/b.png", "3"), "--show"],
        "deformed.png": ["deform", "--data", "sample", "-o"],
        "page.html": ["report", finished, "-o"],
    }
    for output, command in commands.items():
        assert "overwrite" in refusal_of(*command, photo)
        assert f"{command[-1]}: cannot write nowhere/" in refusal_of(*command, f"nowhere/{output}")
        Path(output).touch()
        run(*command, output)
        run(*command, output)
    assert "overwrite" in refusal_of("predict", "--model", reader, "scans", "--show", photo)
    assert "overwrite" in refusal_of("report", finished, "-o", "deformed.png")
    again = ["predict", "--model", reader, "--show", "predicted.png", "predicted.png"]
    assert "overwrite" in refusal_of(*again)
    assert [one["file"] for one in result_of(*again, photo)] == [photo]
    assert Path(photo).read_bytes() == before


def test_an_array_may_be_one_sample(reader):
    image = sample("test")[0][0]
    shapes = [(1, 28, 28), (28, 28), (784,), (28, 28, 1)]
    for number, shape in enumerate(shapes):
        np.save(f"{number}.npy", image.reshape(shape))
    predictions = result_of("predict", "--model", reader, *(f"{number}.npy" for number in range(4)))
    assert [one["confidence"] for one in predictions] == [predictions[0]["confidence"]] * 4
    np.save("large.npy", np.pad(image, 18))
    assert "--shape" in result_of("predict", "--model", reader, "large.npy", code=2)[0]["error"]
    assert len(result_of("predict", "--model", reader, "large.npy", "--shape", "64x64")) == 1


def test_unreadable_files_do_not_stop_the_rest(reader):
    Path("page.png").write_text("<html>404</html>")
    Path("empty").mkdir()
    Path("blank.png").write_bytes(png(np.zeros((9, 9))))
    with Path(write_digit("huge.png", "3")).open("ab") as file:
        file.truncate(1 << 30)
    files = ["page.png", "missing.jpg", "empty", "huge.png", "blank.png", write_digit("last.png", "7")]
    *failures, blank, last = result_of("predict", "--model", reader, *files, code=2)
    for failure, cause in zip(failures, ["HTML page", "No such file", "no pictures", "256 MiB"], strict=True):
        assert cause in failure["error"]
        assert failure["label"] is None
    assert blank["blank"]
    assert last["label"] == "7"

    out, log = run("predict", "--model", reader, *files, code=2)
    assert [line.split()[1] for line in out.splitlines()] == ["unreadable"] * 4 + ["blank", "7"]
    assert "page.png: not a picture" in log
    assert run("predict", "--model", reader, *files, "--csv", code=2)[0].endswith("blank.png,\nlast.png,7\n")


def test_names_stay_text_in_a_table(reader):
    model = renamed_classes(reader, "named.safetensors", {"7": '=HYPERLINK("x","y")', "3": "-1"})
    names = {"=1+1.png": "'=1+1.png", " @a.png": "' @a.png", 'a,"b".png': 'a,"b".png', "a;=b": "a;'=b"}
    names |= {"a\n=b.png": "a\\x0a=b.png", "+é.png": "'+é.png"}
    files = [write_digit(name, "7") for name in names]
    table = run("predict", "--model", model, "--csv", *files, write_digit("three.png", "3"))[0]
    expected = [[cell, '\'=HYPERLINK("x","y")'] for cell in names.values()]
    assert list(csv.reader(io.StringIO(table)))[1:] == [*expected, ["three.png", "-1"]]


def test_flags_that_cannot_be_met(reader):
    picture = write_digit("seven.png", "7")
    before = Path(picture).read_bytes()
    assert "overwrite" in refusal_of("predict", "--model", reader, picture, "--show", f"./{picture}")
    assert Path(picture).read_bytes() == before
    assert "choose one" in refusal_of("predict", "--model", reader, picture, "--csv")
    assert "unknown framing" in refusal_of("predict", "--model", reader, picture, "--framing", "tight")


def test_a_model_of_plain_features_takes_rows_by_their_column_names():
    model = result_of(*train(write_flowers("flowers.csv"), "run", epochs=20, lr=0.02))["model"]
    Path("new.csv").write_text("width<i>,length\n0.5,50\n2.5,10\n")
    assert run("predict", "--model", model, "new.csv", "--csv")[0] == "ImageId,Label\n1,'=long\n2,<b>wide\n"
    Path("ids.csv").write_text("FlowerId,width<i>,length\n017,0.5,50\n=5,2.5,10\n")
    assert (
        run("predict", "--model", model, "ids.csv", "--csv")[0] == "FlowerId,Label\n017,'=long\n'=5,<b>wide\n"
    )
    (failure,) = result_of("predict", "--model", model, write_digit("seven.png", "7"), code=2)
    assert "rows of a table" in failure["error"]


def test_a_model_of_class_folders_reads_its_own_kind_of_picture():
    for number in range(40):
        digit = "07"[number % 2]
        file = Path("new" if number >= 30 else f"data/is {digit}", f"{number}.png")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(png(110 - 90 * ink(digit, (48, 40), 24 + number % 5 * 2, 4)))
    model = result_of(*train("data", "run", "--no-deform", epochs=60))["model"]
    assert [one["label"] for one in result_of("predict", "--model", model, "new")] == ["is 0", "is 7"] * 5


def shapes(kind):
    """Two classes of 16x16 images that are framed in this way."""
    random = np.random.default_rng(3)
    images = np.zeros((60, 16, 16))
    for number, image in enumerate(images):
        size, corner = (random.integers(5, 10), random.integers(0, 6)) if kind == "plain" else (16, 0)
        if kind == "strokes":
            image[:] = 255 * ink("0", (128, 128), 112, 16).reshape(16, 8, 16, 8).mean(axis=(1, 3))
        else:
            image[corner : corner + size, corner + size // 4 : corner + size * 3 // 4] = 255
            image[corner + size // 2 : corner + size] *= 0.4 if number % 2 else 1
    if kind == "whole":
        images = images / 4 + np.linspace(190, 40, 16)[:, None]
    return images.astype(np.uint8), np.arange(60, dtype=np.uint8) % 2


@pytest.mark.parametrize("kind", ["strokes", "object", "plain", "whole"])
def test_pictures_are_framed_as_the_training_images_were(kind, tmp_path):
    images, labels = shapes(kind)
    trained = result_of(*train(write_split(tmp_path / "data", "train", images, labels), "run"))["model"]
    model = shutil.move(trained, "alone.safetensors")
    shutil.rmtree("run")
    with safe_open(model, "numpy") as file:
        metadata = file.metadata()
    assert json.loads(metadata.pop("framing"))["kind"] == kind

    large = images[1].repeat(8, axis=0).repeat(8, axis=1)
    if kind in ("strokes", "object"):
        large = np.pad(large, ((20, 150), (90, 30)))
    Path("large.png").write_bytes(png(large if kind == "whole" else 255 - large))

    def seen(model, file, *flags):
        result_of("predict", "--model", model, file, "--show", "seen.png", *flags)
        return 255 - read_png(Path("seen.png").read_bytes())

    trained_on = seen(model, write_rows("rows.csv", images[1:2]))
    assert np.abs(seen(model, "large.png") - trained_on).sum() / trained_on.sum() <= 0.25
    del metadata["crc32"]
    save_file(load_file(model), unframed := "unframed.safetensors", metadata)
    assert np.abs(seen(unframed, "large.png") - trained_on).sum() / trained_on.sum() > 0.25
    if kind != "strokes":
        assert (
            np.abs(seen(unframed, "large.png", "--framing", kind) - trained_on).sum() / trained_on.sum()
            <= 0.25
        )


def test_digits_saved_as_pictures_are_read_as_well_as_in_their_data_set(reader, tmp_path):
    images, labels = (part[:200] for part in sample("test"))
    Path("digits").mkdir()
    for number, image in enumerate(images):
        Path(f"digits/{number}.png").write_bytes(png(255 - image))
    predictions = result_of("predict", "--model", reader, "digits")
    errors = sum(one["label"] != str(label) for one, label in zip(predictions, labels, strict=True))
    data = write_split(tmp_path / "data", "t10k", images, labels)
    assert errors <= result_of("eval", reader, "--data", data, "--device", DEVICE)["errors"] + 4


def test_probabilities_of_every_class(reader):
    images = np.concatenate([sample("test")[0][:20], np.zeros((1, 28, 28), "u1")])
    command = ["predict", "--model", reader, write_rows("rows.csv", images), "--probabilities"]
    powers = np.exp(scores(reader, images[:20]))
    expected = powers / powers.sum(axis=1, keepdims=True)
    classes = list("0123456789")

    *predictions, blank = result_of(*command)
    assert blank["probabilities"] is None
    ours = [[one["probabilities"][name] for name in classes] for one in predictions]
    assert np.abs(np.array(ours) - expected).max() <= 1e-4

    header, *rows, blank = csv.reader(io.StringIO(run(*command, "--csv")[0]))
    assert header == ["ImageId", "Label", *classes]
    assert blank == ["21", *[""] * 11]
    assert np.abs(np.array(rows, float)[:, 2:] - expected).max() <= 1e-4

    listed = ", ".join(f"{name} ({100 * share:.1f}%)" for name, share in zip(classes, ours[0], strict=True))
    assert run(*command)[0].splitlines()[0].endswith(f"  all {listed}")


def test_a_regression_gives_a_value_for_each_target():
    rows = [f"{x / 10},{1000 + 3 * x + 0.5},{-x / 7}" for x in range(200)]
    Path("train.csv").write_text("\n".join(["x,price,=loss", *rows]))
    flags = ["--label-column", "price,=loss"]
    model = result_of(*train("train.csv", "run", *flags, epochs=100, engine=None))["model"]
    Path("new.csv").write_text("id,x\n007,5\n008,15\n")
    expected = np.array([[1150.5, -50 / 7], [1450.5, -150 / 7]])

    predictions = result_of("predict", "--model", model, "new.csv")
    assert [(one["row"], one["id"]) for one in predictions] == [(1, "007"), (2, "008")]
    values = np.array([[one["values"]["price"], one["values"]["=loss"]] for one in predictions])
    assert (np.abs(values - expected) <= [20, 1]).all()
    header, *rows = csv.reader(io.StringIO(run("predict", "--model", model, "new.csv", "--csv")[0]))
    assert header == ["id", "price", "'=loss"]
    assert [[row[0], *map(float, row[1:])] for row in rows] == [["007", *values[0]], ["008", *values[1]]]
    first = run("predict", "--model", model, "new.csv")[0].splitlines()[0]
    assert first == f"new.csv:1  price {values[0, 0]:.10g}  =loss {values[0, 1]:.10g}"
    assert "regression" in refusal_of("predict", "--model", model, "new.csv", "--probabilities")


def test_memory_does_not_grow_with_rows_times_classes():
    def peak_mib(rows):
        Path("rows.csv").write_text("a,b\n" + "".join(f"{i % 97}.5,{i % 89}.5\n" for i in range(rows)))
        with Path("out.csv").open("w") as out:
            process = start("predict", "--model", model, "rows.csv", "--csv", stdout=out, stderr=out)
            _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        assert status == 0
        assert Path("out.csv").read_text().splitlines()[-1].startswith(f"{rows},")
        return usage.ru_maxrss / 1024

    lines = (f"{i % 97}.5,{i % 89}.5,c{i % 1000}\n" for i in range(3000))
    Path("train.csv").write_text("a,b,label\n" + "".join(lines))
    model = result_of(*train("train.csv", "run", "--recipe", "table", epochs=0, engine=None))["model"]
    # A float for each row and class would take 76 MiB more.
    assert peak_mib(24_000) - peak_mib(4000) <= 25
