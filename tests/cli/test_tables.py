"""CSV and other text: the same samples however they were saved, or a message that names the way out."""

import gzip
import json
import os
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from support import DEVICE, refusal_of, result_of, run, sample, train

IMAGES, LABELS = (part[:40] for part in sample("train"))
PIXELS = IMAGES.reshape(len(IMAGES), -1)
NAMES = [f"pixel{i}" for i in range(784)]
ROWS = [[label, *pixels] for label, pixels in zip(LABELS.tolist(), PIXELS.tolist(), strict=True)]
HEADED = [["label", *NAMES], *ROWS]

PETS = [
    ["mass", "age", "kind"],
    *([1200.5 + 97 * i, i % 7 + 0.25, "cat" if i % 3 else "dog"] for i in range(12)),
]


def digest(values, labels, height, width):
    """As docs/reference/data.md defines it."""
    classes = np.unique(labels, return_inverse=True)[1].astype("<i4")
    sizes = struct.pack("<3i", len(labels), height, width)
    return f"{zlib.crc32(sizes + values.tobytes() + classes.tobytes()):08x}"


DIGITS_DIGEST = digest(PIXELS, LABELS, 28, 28)
PETS_DIGEST = digest(np.array([row[:2] for row in PETS[1:]], "<f4"), [row[2] for row in PETS[1:]], 1, 2)


def text(rows, separator=",", end="\n", cell=str):
    return "".join(separator.join(map(cell, row)) + end for row in rows)


def save(content, name="table.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def split_of(content, *flags):
    (split,) = result_of("inspect", save(content), *flags)["splits"]
    return split


def scaled(spell):
    return [[row[0], *map(spell, row[1:])] for row in ROWS]


def with_commas(cell):
    return str(cell).replace(".", ",")


def with_cell(rows, row, column, cell):
    changed = [list(cells) for cells in rows]
    changed[row][column] = cell
    return changed


SAVED_DIGITS = {
    "plain": lambda: text(ROWS),
    "header": lambda: text(HEADED),
    "label-last": lambda: text([*row[1:], row[0]] for row in ROWS),
    "label-last-header": lambda: text([[*NAMES, "what"], *([*row[1:], row[0]] for row in ROWS)]),
    "label-in-the-middle": lambda: text([*row[1:9], row[0], *row[9:]] for row in HEADED),
    "sorted-by-name": lambda: text(zip(*sorted(zip(*HEADED, strict=True)), strict=True)),
    "zero-to-one": lambda: text(scaled(lambda level: f"{level / 255:.4f}")),
    "minus-one-to-one": lambda: text(scaled(lambda level: level / 127.5 - 1)),
    "point-zero": lambda: text(ROWS, cell=lambda level: f"{level}.0"),
    "savetxt": lambda: "# " + text(HEADED[:1], " ") + text(ROWS, " ", cell=lambda level: f"{level:.18e}"),
    "aligned": lambda: text(ROWS, " ", " \n", lambda level: f"{level:4}"),
    "tabs": lambda: text(HEADED, "\t"),
    "decimal-commas": lambda: text(scaled(lambda level: level / 255), ";", cell=with_commas),
    "quoted-decimal-commas": lambda: text(ROWS, cell=lambda level: f'"{level},0"'),
    "excel": lambda: "\ufeffsep=;\r\n" + text(HEADED, ";", ";\r\n") + ";;;\r\n",
    "utf-16": lambda: text(HEADED, "\t", "\r\n").encode("utf-16"),
    "old-mac": lambda: text(HEADED, end="\r").rstrip(),
    "quotes": lambda: text(HEADED, ", ", cell=lambda cell: f'"{cell}"'),
    "blank-rows": lambda: text(HEADED, end="\n \n\n"),
    "title": lambda: "My digits, 2nd try\nRows,40\n\n" + text(HEADED),
    "title-without-header": lambda: "My digits\n" + text(ROWS),
    "pandas": lambda: text([["", *range(785)], *([i, *row] for i, row in enumerate(ROWS))]),
    "pandas-without-index": lambda: text([range(785), *ROWS]),
    "r": lambda: text([HEADED[0], *([f'"{i + 1}"', *row] for i, row in enumerate(ROWS))], " "),
    "ids-and-a-writer": lambda: text(
        [["image_id", *HEADED[0], "writer"], *([900 - i, *row, i % 5] for i, row in enumerate(ROWS))]
    ),
    "ids-without-a-header": lambda: text([900 - 7 * i, *row] for i, row in enumerate(ROWS)),
    "saved-twice-by-pandas": lambda: text(
        [["", "Unnamed: 0", *HEADED[0]], *([i, i, *row] for i, row in enumerate(ROWS))]
    ),
    "gzip": lambda: gzip.compress(text(HEADED).encode()),
}


@pytest.mark.parametrize("way", SAVED_DIGITS)
def test_digits_are_the_same_however_they_were_saved(way):
    assert split_of(SAVED_DIGITS[way]())["digest"] == DIGITS_DIGEST


def grouped(cell):
    return f"{cell:,}" if isinstance(cell, float) else cell


NUMBERED_PETS = [[*row[:2], int(row[2] == "dog")] for row in PETS[1:]]
SAVED_PETS = {
    "plain": text(PETS),
    "no-header": text(PETS[1:]),
    "label-first": text([row[2], *row[:2]] for row in PETS[1:]),
    "a-class-called-target": text(PETS[1:]).replace("dog", "target"),
    "decimal-commas": text(PETS, ";", cell=with_commas),
    "spaces-and-decimal-commas": text(PETS, " ", cell=with_commas),
    "thousands": text(PETS, cell=lambda cell: f'"{grouped(cell)}"'),
    "thousands-points": text(PETS, ";", cell=lambda cell: grouped(cell).translate({44: ".", 46: ","})),
    "units": text([PETS[0], ["g", "years", ""], *PETS[1:]]),
    "dashes-for-units": text([PETS[0], ["-", "-", ""], *PETS[1:]]),
    "totals": text([*PETS, ["Total", 34, ""]]),
    "totals-named-last": text([*PETS, [*np.sum([row[:2] for row in PETS[1:]], 0), "all"]]),
    "totals-in-numbers": text([PETS[0], *NUMBERED_PETS, np.sum(NUMBERED_PETS, 0)]),
    "named-ids": text([["PetId", *PETS[0]], *([7 * i, *row] for i, row in enumerate(PETS[1:]))]),
    "ids": text([["Id", *PETS[0]], *([i, *row] for i, row in enumerate(PETS[1:]))]),
    "names": text([["name", *PETS[0]], *([f'"Rex, no. {i}"', *row] for i, row in enumerate(PETS[1:]))]),
    "windows-1252": text([["Größe", *PETS[0][1:]], *PETS[1:]]).encode("cp1252"),
}


@pytest.mark.parametrize("way", SAVED_PETS)
def test_features_are_the_same_however_they_were_saved(way):
    assert split_of(SAVED_PETS[way])["digest"] == PETS_DIGEST


def test_class_names_are_kept():
    names = ['5" nail', "Type 2", "a,b", "größer"]
    rows = [[i + 0.5, '"' + names[i % 4].replace('"', '""') + '"'] for i in range(8)]
    for encoding in ("utf-8", "cp1252"):
        assert result_of("inspect", save(text(rows, "\t").encode(encoding)))["class_names"] == names


SMALL = [[i % 2, i + 0.5, i % 3] for i in range(12)]
NOISE = [[i % 2, *row] for i, row in enumerate(np.random.default_rng(1).random((30, 100)).round(3).tolist())]
THOUSANDS = "a;class\n1.200;x\n3.400;y\n"


@pytest.mark.parametrize(
    ("content", "cause", "flags", "expected"),
    [
        (text(SMALL), "column 1 or in column 3", ["--label-column", "last"], {"classes": 3}),
        (text(SMALL), "column 1 or in column 3", ["--label-column", "1"], {"classes": 2}),
        (text([["Class", "b", "target"], *SMALL]), "'Class'", ["--label-column", "class"], {"classes": 2}),
        (text(NOISE), "pictures or plain features", ["--shape", "features"], {"width": 100}),
        (text(NOISE), "pictures or plain features", ["--shape", "5x20"], {"height": 5}),
        (text(row[:561] for row in HEADED), "not square", ["--shape", "20x28"], {"height": 20}),
        (text(scaled(lambda v: v * 257)), "0 to 65535", ["--range", "0:65535"], {"digest": DIGITS_DIGEST}),
        (text(scaled(lambda v: v / 255 - 0.5)), "-0.5", ["--range", "-0.5:0.5"], {"digest": DIGITS_DIGEST}),
        (
            THOUSANDS,
            "'1.200'",
            ["--decimal", "comma"],
            {"digest": digest(np.float32([1200, 3400]), [0, 1], 1, 1)},
        ),
        (
            THOUSANDS,
            "'1.200'",
            ["--decimal", "point"],
            {"digest": digest(np.float32([1.2, 3.4]), [0, 1], 1, 1)},
        ),
        (
            "0,1,2\n" + text([10 * i, i, i % 2] for i in range(8)),
            "header or data",
            ["--header", "1"],
            {"count": 8},
        ),
        (
            "cat 1,5\ndog 2,5\n" * 3,
            "commas",
            ["--decimal", "comma"],
            {"digest": digest(np.float32([1.5, 2.5] * 3), [0, 1] * 3, 1, 1)},
        ),
        (text([[9000, 9100, "kind"], *PETS[1:]]), "line 1", ["--header", "1"], {"digest": PETS_DIGEST}),
        ("kind,4,6,8\n" + "a,9,2,4.5\nb,3,7,9\n" * 3, "header or data", ["--header", "1"], {"count": 6}),
        ("kind,4,6,8\n" + "a,9,2,4.5\nb,3,7,9\n" * 3, "header or data", ["--header", "0"], {"count": 7}),
        ("12,2\n" + text(PETS[1:]), "line 1", ["--header", "1"], {"digest": PETS_DIGEST}),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_doubt_names_the_flag_that_settles_it(content, cause, flags, expected):
    message = refusal_of("inspect", save(content))
    assert cause in message
    assert flags[0] in message
    assert expected.items() <= split_of(content, *flags).items()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text(HEADED)[:-99], "line 41"),
        (text(with_cell(HEADED, 3, 300, "")), "line 4, column 301 ('pixel299') is empty"),
        (text(with_cell(ROWS, 0, 300, "n/a")), "line 1, column 301 holds 'n/a'"),
        (text(with_cell(ROWS, 5, 784, "nan")), "line 6, column 785 holds 'nan'"),
        (text(with_cell(ROWS, 5, 0, "seven")), "line 6, column 1 holds 'seven'"),
        (text(with_cell(HEADED, 5, 0, 0.5)), "'0.5' in line 6"),
        (text(HEADED + HEADED), "line 42"),
        (text(with_cell(PETS, 2, 2, "")), "label is missing"),
        (text(with_cell(PETS, 2, 2, "NA")), "line 3, column 3 ('kind') holds 'NA'"),
        (text(with_cell(PETS, 2, 2, "Cat")), "'Cat' and 'cat'"),
        (text(with_cell(PETS, 2, 0, "1e99")), "'1e99'"),
        (text(with_cell(PETS, 2, 0, "1,5"), ";"), "decimal mark"),
        (text(PETS, cell=with_commas), "decimal commas need quotes"),
        ("l.5,cat\n1.5,dog\n2.5,cat\n3.5,dog\n", "line 1, column 1 holds 'l.5'"),
        (text(PETS[:1]), "no rows of data"),
        ("404 Not Found", "404 Not Found"),
        ("1," * 2_000_001, "2000000 columns"),
        (text([["a", "label"], *([0.5, i // 2] for i in range(2 * 16385))]), "16384 different labels"),
    ],
    ids=lambda value: value if len(value) < 48 else "",
)
def test_a_bad_table_is_refused_with_the_place(content, cause):
    assert cause in refusal_of("inspect", save(content))


@pytest.mark.parametrize(
    "flags",
    [
        ["--shape", "28"],
        ["--shape", "3x3"],
        ["--range", "5:5"],
        ["--range", "0:16"],
        ["--header", "-1"],
        ["--label-column", "digit"],
        ["--decimal", "dot"],
    ],
    ids=" ".join,
)
def test_a_flag_that_does_not_fit(flags):
    assert flags[0] in refusal_of("inspect", save(text(ROWS)), *flags)


def test_faint_pictures_get_a_note_and_a_flag(finished):
    faint = text(scaled(lambda level: level / 16))
    assert "--range 0:16" in run("inspect", save(faint))[1]
    assert "--range 0:16" in run("predict", "--model", finished / "best.safetensors", "table.csv")[1]
    assert split_of(faint, "--range", f"0:{255 / 16}")["digest"] == DIGITS_DIGEST


def test_dark_ink_on_paper_gets_a_note_and_a_flag():
    paper = text(scaled(lambda level: 255 - level))
    assert "--range 0:255 keeps them" in run("inspect", save(paper))[1]
    assert split_of(paper)["digest"] == DIGITS_DIGEST
    assert split_of(paper, "--range", "255:0")["digest"] == DIGITS_DIGEST


@pytest.mark.parametrize(
    "labels",
    [
        text([label] for label in LABELS),
        text([LABELS], " "),
        text([["id", "label"], *enumerate(LABELS)]),
        text(np.eye(10, dtype=int)[LABELS]),
        text([["name"], *([f"number {label}"] for label in LABELS)]),
        text([label] for label in [0, *LABELS]),
        text([["", 0], *enumerate(LABELS)]),
        text(2 * np.eye(10, dtype=int)[LABELS] - 1),
    ],
    ids=["column", "row", "ids", "one-hot", "names", "pandas", "pandas-with-index", "plus-minus-one"],
)
def test_labels_in_a_file_of_their_own(labels):
    assert "--labels" in refusal_of("inspect", save(text(PIXELS)))
    assert split_of(text(PIXELS), "--labels", save(labels, "answers"))["digest"] == DIGITS_DIGEST
    save(labels, "table_labels.txt")
    assert split_of(text(PIXELS))["digest"] == DIGITS_DIGEST


@pytest.mark.parametrize(("name", "spell"), [("id", lambda i: 2**40 + i), ("file", "{}.png".format)])
def test_labels_are_matched_to_samples_by_their_ids(name, spell):
    save(text([[name, *NAMES], *([spell(i), *row] for i, row in enumerate(PIXELS))]), "X.csv")
    answers = [[name, "answer"], *([spell(i), LABELS[i]] for i in reversed(range(40)))]
    save(text(answers), "y.csv")
    assert result_of("inspect", ".")["splits"][0]["digest"] == DIGITS_DIGEST
    assert "matches no column" in refusal_of("inspect", save(text(PIXELS)), "--labels", "y.csv")
    save(text(with_cell(answers, 1, 0, spell(40))), "y.csv")
    assert f"no label for the id '{spell(39)}'" in refusal_of("inspect", "X.csv")
    save(text([*answers, answers[1]]), "y.csv")
    assert "twice" in refusal_of("inspect", "X.csv")


def test_labels_that_never_repeat_need_the_task():
    table = save(text([7 * i, *row] for i, row in enumerate(PIXELS)))
    assert "--task" in refusal_of("inspect", table)
    assert "does it hold ids?" in run("inspect", table, "--task", "classify")[1]


def test_row_numbers_that_pandas_made_up_are_not_matched():
    def samples(first):
        return text([["id", *NAMES], *([first - i, *row] for i, row in enumerate(PIXELS))])

    save(text([["", "label"], *enumerate(LABELS)]), "table_labels.csv")
    assert split_of(samples(900))["digest"] == DIGITS_DIGEST
    assert "another order" in refusal_of("inspect", save(samples(39)))


def test_a_label_file_and_a_column_that_disagree():
    table = text([["mass", "age", "class"], *([*row[:2], i % 4] for i, row in enumerate(PETS[1:]))])
    save(text(row[2:] for row in PETS), "table_labels.csv")
    assert "--label-column none" in refusal_of("inspect", save(table))
    assert {"width": 3, "classes": 2}.items() <= split_of(table, "--label-column", "none").items()
    assert {"width": 2, "classes": 4}.items() <= split_of(table, "--label-column", "class").items()
    assert split_of(text(PETS).replace("kind", "class"))["digest"] == PETS_DIGEST


def test_the_splits_may_differ_in_encoding():
    table = text(PETS).replace("dog", "Kätzchen").replace("cat", "Hund")
    save(table, "train.csv")
    save(table.encode("cp1252"), "test.csv")
    assert [split["digest"] for split in result_of("inspect", ".")["splits"]] == [PETS_DIGEST] * 2


def test_na_is_a_class_among_other_codes():
    table = text(PETS).replace("dog", "NA").replace("cat", "EU")
    assert result_of("inspect", save(table))["class_names"] == ["EU", "NA"]


def test_a_test_file_is_not_trained_on_in_place_of_another():
    save(text(ROWS), "digits.csv")
    save(text(ROWS[:20]), "test.csv")
    assert "--test" in refusal_of("inspect", ".")
    assert result_of(*train("digits.csv", "run", test=".", epochs=0))["test_count"] == 20
    Path("test.csv").rename("train.csv")
    assert "passed over ./digits.csv" in run("inspect", ".")[1]


def test_kaggles_folder_has_a_test_file_without_labels():
    save(text(HEADED), "train.csv")
    save(text(row[1:] for row in HEADED), "test.csv")
    save("ImageId,Label\n1,0\n", "sample_submission.csv")
    assert [split["digest"] for split in result_of("inspect", ".")["splits"]] == [DIGITS_DIGEST]
    assert "test.csv: it has no labels" in run("inspect", ".")[1]
    assert "found no labels" in refusal_of(*train("train.csv", "run", test="test.csv"))


def test_a_table_trains_as_standardised_features():
    """The class shows only in a column that is a million times smaller than its neighbour."""
    random = np.random.default_rng(2)
    kinds = random.integers(2, size=300)
    values = np.c_[random.normal(5e4, 1e3, 300), random.normal(0, 1e-4, 300) + kinds * 1e-3, [7.5] * 300]
    rows = [[*row, ["no", "yes"][kind]] for row, kind in zip(values.tolist(), kinds, strict=True)]
    header = ["loud", "quiet", "fixed", "answer"]
    save(text([header, *rows[:200]]), "train.csv")
    save(text(row[::-1] for row in [header, *rows[200:]]), "test.csv")

    result = result_of(*train(".", "run", epochs=20))
    assert (result["test_errors"], result["test_count"]) == (0, 100)
    assert not json.loads(Path("run/recipe.json").read_text())["deformation"]["enabled"]
    with safe_open(result["model"], "numpy") as model:
        features = json.loads(model.metadata()["features"])
    assert [feature["name"] for feature in features] == header[:3]
    assert np.allclose([feature["mean"] for feature in features], values[:200].mean(0), atol=0)
    assert np.allclose([feature["deviation"] for feature in features], [*values[:200, :2].std(0), 1], atol=0)

    evaluate = ["eval", result["model"], "--device", DEVICE, "--data"]
    assert result_of(*evaluate, "test.csv")["errors"] == 0
    assert result_of(*train(".", "run", "--resume", epochs=20))["test_errors"] == 0
    assert result_of(*train("test.csv", "more", init=result["model"], epochs=1))["validation_errors"] == 0
    assert "feature 'loud'" in refusal_of(*evaluate, save(text(row[1:] for row in [header, *rows])))
    assert "takes plain features" in refusal_of(*evaluate, "sample")


def real(name):
    path = Path(os.environ.get("PERCEPTILE_DATA", "/absent"), name)
    if not path.exists():
        pytest.skip(f"no {name} in $PERCEPTILE_DATA")
    return path


def test_real_usps_is_what_numpy_reads():
    splits = result_of("inspect", real("usps"))["splits"]
    for split, name in zip(splits, ["train", "test"], strict=True):
        table = np.loadtxt(real(f"usps/zip.{name}.gz"), np.float32)
        assert split["digest"] == digest((table[:, 1:] + 1) / 2, table[:, 0], 16, 16)


def test_real_csv_files():
    table = np.loadtxt(real("csv/mnist_train_100.csv"), np.uint8, delimiter=",")
    (split,) = result_of("inspect", real("csv/mnist_train_100.csv"))["splits"]
    assert split["digest"] == digest(table[:, 1:], table[:, 0], 28, 28)
    assert "found no labels" in refusal_of("inspect", real("csv/unlabelled.csv"))
