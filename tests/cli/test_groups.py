"""Holdouts of whole groups, and the files that give the groups."""

import gzip
import json
import os
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file
from support import DEVICE, contents, refusal_of, result_of, run, train
from test_holdout import held_out
from test_report import page_of, repeat

FIXTURES = Path(__file__).with_name("fixtures")

# The nearest to two halves are the last group and all the others.
SIZES = {"007": 1, "7": 2, "Zoë": 4, "A1": 8, "12": 16, "B 2": 33}
NAMES = [name for turn in range(33) for name, size in reversed(SIZES.items()) if turn < size]
NUMBERS = [list(SIZES).index(name) + 100 for name in NAMES]
# The digits' writers: halves by group have 360 and 340 digits.
WRITERS = [f"writer-{min(i // 120, 5)}" for i in range(700)]


def write_lines(file, lines, end="\n", encoding="utf-8"):
    Path(file).write_bytes("".join(f"{line}{end}" for line in lines).encode(encoding))
    return file


def write_table(file, columns="patient,a,b,outcome", groups=NAMES, header=True):
    def cells(i):
        known = {"patient": groups[i], "a": i * i / 8 + 0.3, "b": i % 5 + 0.5, "outcome": i % 2}
        known |= {"id": 1000 - 7 * i}
        return ",".join(str(known[name]) for name in columns.split(","))

    return write_lines(file, [columns] * header + [cells(i) for i in range(len(groups))])


def partition(data, *flags):
    """The digests that a run finds for the samples and for the groups, and the count held out."""
    shutil.rmtree("probe", ignore_errors=True)
    result_of(*train(data, "probe", *flags, holdout=32, epochs=0))
    record = json.loads(Path("probe/run.json").read_text())
    return record["train_digest"], record["groups_digest"], record["holdout_count"]


@pytest.fixture
def writers():
    return write_lines("writers.txt", WRITERS)


@pytest.fixture
def plain():
    return write_table("plain.csv", "a,b,outcome")


@pytest.fixture
def expected(plain):
    found = partition(plain, "--groups", write_lines("reference.txt", NUMBERS))
    assert found[0] == result_of("inspect", plain)["splits"][0]["digest"]
    assert found[2] in (31, 33)
    return found


def test_every_count_is_that_of_the_whole_groups(digits, writers):
    command = train(digits, "run", groups=writers, holdout=350, fold=2)
    out, log = run(*command)
    result = result_of(*command, "--resume")
    held = result["validation_count"]
    assert sorted([held, result["train_count"]]) == [340, 360]
    assert f"{700 - held} images to train on, {held} held out in whole groups (fold 2)" in log
    assert log.count(f" of {held} (") == 2
    assert f"{result['validation_errors']} of {held} (" in out

    evaluation = held_out(result["model"], "--groups", writers, data=digits)
    assert evaluation["count"] == held
    assert abs(evaluation["errors"] - result["validation_errors"]) <= (DEVICE != "cpu")  # 16-bit validation
    assert result_of("report", "run")["count"] == held
    assert repeat(page_of("run")) == Path(result["model"]).read_bytes()

    curves = page_of("run")["curves"].text
    Path(writers).rename("moved.txt")
    assert "could not be read" in page_of("run")["note"].text
    assert page_of("run")["curves"].text == curves
    Path("run/run.json").unlink()
    assert result_of("report", "run", "--data", digits, "--groups", "moved.txt")["count"] == held


def test_a_held_out_group_shapes_nothing():
    def outcome(fold, changed):
        rows = [f"{name},{i + 100 * (name == changed)},{'ab'[i % 2]}" for i, name in enumerate(NAMES)]
        table = write_lines("table.csv", ["shop,x,label", *rows])
        out = f"{fold}-{changed}"
        result_of(*train(table, out, "--group-column", "shop", holdout=32, fold=fold))
        with safe_open(f"{out}/last.safetensors", "numpy") as file:
            return file.metadata()["features"], file.get_tensor("layers.0.weight").tobytes()

    def held(fold):
        unchanged = outcome(fold, None)
        return [name for name in SIZES if outcome(fold, name) == unchanged]

    assert sorted([held(1), held(2)]) == [["007", "7", "Zoë", "A1", "12"], ["B 2"]]


def test_other_groups_are_refused_by_name(digits, writers):
    others = write_lines("others.txt", WRITERS[::-1])
    model = result_of(*train(digits, "run", groups=writers, holdout=350))["model"]
    model = shutil.copy(model, "copy.safetensors")  # no run.json stands beside it
    before = contents(Path("run"))
    for flags, cause in {(): "--groups or --group-column", ("--groups", others): "their digest was"}.items():
        for message in (
            refusal_of(*train(digits, "run", "--resume", *flags, holdout=350)),
            held_out(model, *flags, data=digits, code=2)["error"],
            refusal_of("report", "run", "--data", digits, *flags),
        ):
            assert "other groups" in message
            assert cause in message
        log = run(*train(digits, None, *flags, holdout=350, init=model, epochs=0))[1]
        assert "did not hold out this fold" in log
    assert "did not" not in run(*train(digits, None, groups=writers, holdout=350, init=model, epochs=0))[1]
    assert contents(Path("run")) == before

    model = shutil.copy(result_of(*train(digits, "random", holdout=350))["model"], "random.safetensors")
    assert "the run had none" in held_out(model, "--groups", writers, data=digits, code=2)["error"]
    assert "the run had none" in refusal_of(*train(digits, "random", "--resume", groups=writers, holdout=350))
    table = write_table("table.csv", groups=NUMBERS)
    result_of(*train(table, "rows", "--group-column", "patient", holdout=32))
    assert "other groups" in refusal_of(*train(table, "rows", "--resume", "--label-column=last", holdout=32))


def test_members_have_the_counts_of_their_folds(digits, writers):
    command = train(digits, "folds", "--resume", groups=writers, holdout=350, fold="each", members=2)
    result = result_of(*command)
    members = result["members"]
    assert (result["format_version"], result["count"], result["committee"]) == (2, None, None)
    assert sorted(one["count"] for one in members) == [340, 360]
    text = run(*command)[0]
    assert all(f"{one['errors']} of {one['count']} (" in text for one in members)
    rates = sorted(one["errors"] / one["count"] for one in members)
    pooled = sum(one["errors"] for one in members) / 700
    assert [result[key] for key in ("lowest_rate", "highest_rate", "error_rate")] == [*rates, pooled]
    assert [result[key] for key in ("lowest", "highest", "mean")] == [None] * 3
    assert f"mean         {pooled:.3%} of" in text
    assert f"range        {rates[0]:.3%} to {rates[1]:.3%}" in text
    assert repeat(page_of("folds/member-2")) == Path("folds/member-2/best.safetensors").read_bytes()

    result = result_of(*train(digits, "same", groups=writers, holdout=350, members=2))
    together = held_out("same", "--groups", writers, data=digits)
    assert (together["errors"], together["count"]) == (result["committee"], result["count"])

    too_many = train(digits, "new", groups=writers, holdout=100, fold="each", members=7)
    assert "no fold 7: the samples have only 6 groups" in refusal_of(*too_many)
    assert not Path("new").exists()


def test_the_formats_that_came_with_groups(digits):
    result_of(*train(digits, "run", members=2, holdout=350))
    shutil.copy(FIXTURES / "summary-v2.json", "run/summary.json")
    assert len(result_of("eval", "run", "--data", digits, "--device", DEVICE)["models"]) == 2
    shutil.copy(FIXTURES / "run-v3.json", "run/member-1/run.json")
    assert "trained on other data" in held_out("run", data=digits, code=2)["error"]

    model, table = FIXTURES / "model-v4-groups.safetensors", write_table("table.csv")
    assert held_out(model, "--group-column", "patient", data=table)["count"] == 33
    assert "other groups" in held_out(model, data=table, code=2)["error"]


def test_only_a_model_with_groups_has_their_digest(plain):
    def stored(out, *flags):
        with safe_open(result_of(*train(plain, out, *flags, holdout=32))["model"], "numpy") as file:
            return file.metadata()["format_version"], file.metadata().get("groups_digest")

    numbers = np.array([list(dict.fromkeys(NAMES)).index(name) for name in NAMES], "<i4")
    digest = f"{zlib.crc32(numbers.tobytes()):08x}"
    assert stored("grouped", "--groups", write_lines("groups.txt", NAMES)) == ("4", digest)
    assert stored("random") == ("2", None)


@pytest.mark.parametrize("groups", [NAMES, NUMBERS], ids=["names", "numbers"])
def test_a_report_knows_the_samples_whatever_their_other_columns(groups):
    table = write_table("table.csv", groups=groups)
    result_of(*train(table, "run", "--group-column", "patient", holdout=32))
    for file in (table, write_table("turned.csv", "b,patient,a,outcome", groups)):
        assert "--group-column" in refusal_of("report", "run", "--data", file)
        assert result_of("report", "run", "--data", file, "--group-column", "patient")["count"] == 33
    assert result_of("report", "run", "--data", write_table("new.csv", groups=groups[:50]))["count"] == 50

    result_of(*train(table, "all", "--group-column", "patient", holdout=0))
    assert "samples that the net trained on" in run("report", "all", "--data", table)[1]


def test_a_column_of_groups_is_no_feature(expected):
    for columns, header, column in [
        ("patient,a,b,outcome", True, "Patient"),
        ("a,patient,b,outcome", True, 2),
        ("id,a,b,outcome,patient", True, "last"),
        ("patient,a,b,outcome", False, "first"),
    ]:
        for groups in (NAMES, NUMBERS):
            table = write_table("table.csv", columns, groups, header)
            assert partition(table, "--group-column", column) == expected, (columns, groups[0])


@pytest.mark.parametrize("groups", [NAMES, NUMBERS], ids=["names", "numbers"])
@pytest.mark.parametrize("header", [True, False], ids=["header", "bare"])
def test_files_to_score_may_have_the_column_or_lack_it(groups, header):
    flags = ["--group-column", "patient" if header else 4]
    table = write_table("table.csv", "a,b,outcome,patient", groups, header)
    model = result_of(*train(table, "run", *flags, holdout=32))["model"]
    lacking = write_table("lacking.csv", "a,b,outcome", header=header)
    gaps = write_table("gaps.csv", "a,b,outcome,patient", ["NA", *groups[1:]], header)

    def scored(file, *words):
        confusion = result_of("eval", model, "--data", file, "--device", DEVICE, *words)["confusion"]
        return confusion, [row["confidence"] for row in result_of("predict", "--model", model, file, *words)]

    wanted = scored(lacking)
    for file in (table, lacking, gaps):
        assert scored(file, *flags) == wanted
        if header:
            assert scored(file) == wanted
        tested = result_of(*train(table, "run", "--resume", *flags, holdout=32, test=file))
        assert tested["test_errors"] == wanted[0][0][1] + wanted[0][1][0]


def test_a_table_of_pictures_with_its_writers():
    pixels = np.random.default_rng(1).integers(256, size=(len(NAMES), 64))
    header = ",".join(["writer", "label", *(f"pixel{k}" for k in range(64))])
    rows = [",".join(map(str, [name, i % 2, *pixels[i]])) for i, name in enumerate(NAMES)]
    table = write_lines("table.csv", [header, *rows])
    result = result_of(*train(table, "run", "--group-column", "writer", holdout=32))
    assert result["validation_count"] in (31, 33)
    assert result_of("eval", result["model"], "--data", table, "--device", DEVICE)["count"] == 64
    assert len(result_of("predict", "--model", result["model"], table)) == 64


def test_a_file_of_groups_in_any_format(plain, expected):
    wide = np.column_stack([np.arange(64) % 10, np.zeros(64), NUMBERS]).astype(">i4")
    Path("wide.gz").write_bytes(gzip.compress(struct.pack(">3I", 0xC02, 64, 3) + wide.tobytes()))
    np.save("names.npy", np.array(NAMES))
    np.save("long.npy", np.array(NUMBERS) + 2**40)
    numbered = [f"{i},{name}" for i, name in enumerate(NAMES)]
    for file, *flags in [
        ("wide.gz", "--group-column", 3),
        ("wide.gz", "--group-column", "last"),
        ("names.npy",),
        ("long.npy",),
        (write_lines("names.txt", NAMES),),
        (write_lines("header.txt", ["writer", *NAMES]),),
        (write_lines("excel.csv", ["writer", *NAMES], "\r\n", "cp1252"),),
        (write_lines("series.csv", [0, *NUMBERS]),),
        (write_lines("pandas.csv", [",writer", *numbered]),),
        (write_lines("line.txt", [",".join(map(str, NUMBERS))]),),
        (write_lines("digits.txt", [10**12 + number for number in NUMBERS]),),
        (write_lines("named.csv", ["site;group", *(f"x;{name}" for name in NAMES)]),),
        (write_table("wide.csv"), "--group-column", "patient"),
        (write_lines("titled.txt", ["Visits", "", "Group", *(f"w{name}" for name in NAMES)]),),
        (write_lines("trailing.csv", ["shop,", *(f"w{name}," for name in NAMES)]), "--group-column", "shop"),
    ]:
        assert partition(plain, "--groups", file, *flags) == expected, file


def test_names_above_numbers_are_no_titles(plain):
    names = ["A1"] * 20 + ["B"] * 12 + ["007"] * 16 + ["7"] * 16
    wanted = partition(plain, "--groups", write_lines("numbers.txt", [names.index(name) for name in names]))
    assert partition(plain, "--groups", write_lines("names.txt", names)) == wanted
    assert partition(plain, "--groups", write_lines("header.txt", ["writer", *names])) == wanted
    alone = write_lines("alone.txt", ["group", "Ann", *(f"w{name}" for name in names[1:])])
    assert "64 training samples are in 5 groups" in run("inspect", plain, "--groups", alone)[1]


def test_groups_are_matched_by_id(expected):
    table = write_table("table.csv", "id,a,b,outcome")
    header, *rows = Path(write_table("groups.csv", "id,patient")).read_text().splitlines()
    assert partition(table, "--groups", write_lines("groups.csv", [header, "5,A1", *rows[::-1]])) == expected
    short = write_lines("groups.csv", [header, *rows[1:]])
    assert "no group for the id '1000'" in refusal_of("inspect", table, "--groups", short)


@pytest.mark.parametrize("form", ["{}", "V{}", "{}0000001"], ids=["numbers", "names", "long"])
def test_groups_are_matched_by_any_column_that_both_files_have(expected, form):
    visits = [form.format(5000 + i) for i in range(64)]
    rows = [f"{i + 1},{i % 5}.5,{visit},{i % 2}" for i, visit in enumerate(visits)]
    table = write_lines("table.csv", ["id,a,visit,label", *rows])
    pairs = [f"{visit},w{number}" for visit, number in zip(visits, NUMBERS, strict=True)][::-1]
    renumbered = [f"{i + 1},{pair}" for i, pair in enumerate(pairs)]
    for lines in (["visit,patient", *pairs], ["id,Visit,group", *renumbered]):
        assert partition(table, "--groups", write_lines("groups.csv", lines))[1:] == expected[1:]


def test_a_key_that_matches_nothing_is_refused(plain, expected):
    def listing(header, keys):
        return write_lines("groups.csv", [header, *(f"{k},{n}" for k, n in zip(keys, NAMES, strict=True))])

    shuffled = [i * 5 % 64 for i in range(64)]
    for header, keys in [
        (",patient", shuffled),
        ("id,patient", range(500, 564)),
        ("visit,group", [f"V{key}" for key in [*shuffled[:-1], 0]]),
    ]:
        message = refusal_of("inspect", plain, "--groups", listing(header, keys))
        assert "column 1" in message
        assert "matches no column of the samples" in message
    assert partition(plain, "--groups", listing(",patient", range(64))) == expected

    both = [f"{key},{i % 2},{NAMES[i]}" for i, key in enumerate(range(64))]
    file = write_lines("both.csv", ["id,label,group", *both])
    assert partition(write_table("values.csv", "a,b"), "--labels", file, "--groups", file) == expected


def test_pictures_are_matched_by_their_names():
    files = [Path(f"pictures/{'ab'[i // 32]}/{i % 32:02}.pgm") for i in range(64)]
    for i, file in enumerate(files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(b"P5 4 4 255 " + bytes(range(i, i + 16)))
    wanted = partition("pictures", "--groups", write_lines("sorted.txt", NAMES))

    def listing(spell):
        rows = [f"{spell(file)},{file.parent.name},{name}" for file, name in zip(files, NAMES, strict=True)]
        return write_lines("list.csv", ["file,label,group", *rows[::-1]])

    assert partition("pictures", "--groups", listing(str)) == wanted
    assert (
        partition("pictures", "--groups", listing(lambda file: f"{file.parent.name}\\{file.name}")) == wanted
    )
    assert "'00.pgm' twice" in refusal_of("inspect", "pictures", "--groups", listing(lambda file: file.name))
    for suffix in ("", ".png"):
        assert (
            partition("pictures", "--groups", listing(lambda file, end=suffix: file.with_suffix(end)))
            == wanted
        )
    assert "'00' twice" in refusal_of("inspect", "pictures", "--groups", listing(lambda file: file.stem))
    strangers = listing(lambda file: f"scan-{file.parent.name}{file.stem}")
    assert "matches no picture" in refusal_of("inspect", "pictures", "--groups", strangers)
    twin = Path(shutil.copy(files[0], "pictures/a/00.ppm"))
    stems = listing(lambda file: file.with_suffix(""))
    assert "'a/00' fits two pictures" in refusal_of("inspect", "pictures", "--groups", stems)
    twin.unlink()
    shutil.copy(files[0], "pictures/b/new.pgm")
    assert "no group for the picture 'b/new.pgm'" in refusal_of(
        "inspect", "pictures", "--groups", listing(str)
    )


def test_what_is_wrong_with_the_groups_is_named(digits, plain):
    def refusal(data, *flags, holdout=32):
        return refusal_of(*train(data, "run", *flags, holdout=holdout))

    good, gap = write_lines("good.txt", NAMES), [*NAMES[:5], "", *NAMES[6:]]
    np.save("nan.npy", [*NUMBERS[:-1], np.nan])
    np.save("wide.npy", np.zeros((64, 3), int))
    np.save("huge.npy", np.array(NUMBERS) + 2**60)
    for file, cause in [
        (write_lines("short.txt", NAMES[1:]), "groups of 63 samples, but there are 64"),
        (write_lines("long.txt", NAMES * 2), "groups of 128 samples, but there are 64"),
        (write_lines("gap.txt", gap), "the line below line 5"),
        (write_lines("hidden-gap.txt", ["writer", *(name and f"w{name}" for name in gap)]), "is empty"),
        (write_lines("cut.txt", ["writer", *(f"w{name}" for name in NAMES[1:])]), "a row is missing"),
        (write_lines("na.txt", [*NAMES[:-1], "NA"]), "line 64, column 1 holds 'NA'"),
        ("nan.npy", "row 64 is missing"),
        ("huge.npy", "as text"),
        ("wide.npy", "3 columns: name that of the groups with --group-column"),
        (write_table("wide.csv"), "--group-column"),
        ("absent.txt", "absent.txt"),
    ]:
        assert cause in refusal(plain, "--groups", file)
    assert "columns 1 to 3" in refusal(plain, "--groups", "wide.npy", "--group-column", 0)
    assert "at least 2 groups" in refusal(plain, "--groups", write_lines("one.txt", ["a"] * 64))
    assert "need --holdout" in refusal(plain, "--groups", good, holdout=None)
    assert "no column 'shop'" in refusal(plain, "--group-column", "shop")
    assert "is not a table" in refusal(digits, "--group-column", 1)
    table = write_table("table.csv", groups=gap)
    assert "line 7, column 1 ('patient') is empty" in refusal(table, "--group-column", "patient")
    assert not Path("run").exists()


def test_the_labels_are_not_taken_as_groups_by_mistake():
    table = write_lines("table.csv", ["shop,x,class", *(f"s{i % 4},{i}.5,{'ab'[i % 2]}" for i in range(64))])
    for flags in ([], ["--label-column", "class"]):
        assert "('class') holds the labels" in refusal_of("inspect", table, "--group-column", "class", *flags)
    log = run("inspect", table, "--group-column", "class", "--label-column", "shop")[1]
    assert "labels in column 1 ('shop')" in log


def alternating(groups, *forms):
    return [forms[i % len(forms)].format(group) for i, group in enumerate(groups)]


@pytest.mark.parametrize(
    "forms",
    [
        ("P{}", "P{}\xa0", "\u200bP{}"),
        ("P {}", "P\xa0{}", "P  {}"),
        ("{}", "{}.0", "{}.00"),
        ("Jos\xe9 \uae40{}", "Jose\u0301 \u1100\u1175\u11b7{}"),
    ],
    ids=["ends", "spaces", "decimals", "normalisation"],
)
def test_spellings_that_are_certainly_one_name_are_one_group(plain, expected, forms):
    names = alternating(NUMBERS, *forms)
    np.save("names.npy", np.array(names))
    assert partition(write_table("table.csv", groups=names), "--group-column", "patient") == expected
    assert partition(plain, "--groups", "names.npy") == expected
    assert partition(plain, "--groups", write_lines("names.txt", ["group", *names])) == expected


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ("Ann", "ann", "letter case"),
        ("Émile", "émile", "letter case"),
        ("800", "800.0", "the same number"),
    ],
)
def test_spellings_that_may_be_one_name_are_refused(one, other, cause):
    table = write_table("table.csv", groups=[*NAMES[:-2], one, other])
    message = refusal_of("inspect", table, "--group-column", "patient")
    assert f"'{one}' in line 64, column 1 ('patient') and '{other}' in line 65" in message
    assert cause in message


def test_labels_that_look_the_same_are_one_class():
    rows = [f"{i}.5,{name}" for i, name in enumerate(["caf\xe9", "caf\xe9\xa0", "cafe\u0301", "tea"] * 4)]
    assert result_of("inspect", write_lines("table.csv", ["x,label", *rows]))["class_names"] == [
        "caf\xe9",
        "tea",
    ]


def test_names_that_differ_visibly_are_two_groups():
    names = ["007", "7", "1.1", "1.10", "Jose", "Jose\u0301", "Zo\xe9", "Zo\xeb"]
    log = run("inspect", write_table("table.csv", groups=names * 8), "--group-column", "patient")[1]
    assert "are in 8 groups" in log


@pytest.mark.parametrize(("mark", "form"), [(",", "8.{}"), (".", "8,{}"), (",", "1.{}")])
def test_the_groups_have_no_say_in_the_decimal_mark(plain, expected, mark, form):
    names = [form.format(number if form[0] == "1" else number - 99) for number in NUMBERS]
    rows = Path(plain).read_text().translate({ord(","): ";", ord("."): mark}).splitlines()
    lines = [f"{name};{row}" for name, row in zip(["patient", *names], rows, strict=True)]
    assert partition(write_lines("bare.csv", lines[1:]), "--group-column", 1) == expected
    table = write_lines("table.csv", lines)
    assert partition(plain, "--groups", table, "--group-column", "patient") == expected
    assert partition(table, "--group-column", "patient") == expected
    scores = [result_of("predict", "--model", "probe/best.safetensors", file) for file in (table, plain)]
    assert [row["confidence"] for row in scores[0]] == [row["confidence"] for row in scores[1]]


@pytest.mark.parametrize("classes", ["ab", "01"], ids=["names", "numbers"])
def test_a_bare_file_to_predict_has_either_groups_or_labels(classes):
    def write(file, first, last):
        cells = [[NUMBERS[i], i * i / 8 + 0.3, i % 5 + 0.5, classes[i % 2]] for i in range(64)]
        return write_lines(file, [",".join(map(str, row[first:last])) for row in cells])

    model = result_of(*train(write("table.csv", 0, 4), "run", "--group-column", 1, holdout=32))["model"]
    command = ["predict", "--model", model, "--group-column", 1]

    def scored(*words):
        return [row["confidence"] for row in result_of(*command, *words)]

    wanted, labelled = scored(write("values.csv", 1, 3)), write("labelled.csv", 1, 4)
    assert scored(write("grouped.csv", 0, 3)) == wanted
    assert scored(labelled, "--label-column", "last") == wanted
    if classes == "ab":
        assert scored(labelled) == wanted
    else:
        assert "takes 2 features, but it has 3 columns" in run(*command, labelled, code=2)[1]


def test_a_holdout_of_0_trains_on_all_groups_and_leaves_their_column_out(plain):
    table = write_table("table.csv", groups=NUMBERS)
    models = [
        load_file(result_of(*command)["model"])["layers.0.weight"].tobytes()
        for command in (train(table, "a", "--group-column", "patient", holdout=0), train(plain, "b"))
    ]
    assert models[0] == models[1]


def test_the_writers_of_mnist_make_two_halves():
    file = Path(os.environ.get("PERCEPTILE_DATA", "")) / "qmnist/qmnist-train-labels-idx2-int.gz"
    if not file.exists():
        pytest.skip("PERCEPTILE_DATA has no qmnist/")
    writers = np.frombuffer(gzip.decompress(file.read_bytes()), ">i4", offset=12).reshape(-1, 8)[:, 2]
    # With the writers as the classes, the rows of a confusion matrix show who was held out.
    np.savez("data.npz", x_train=np.zeros((60000, 2, 2), np.uint8), y_train=writers)
    flags = ["--groups", file, "--group-column", 3]
    result_of(*train("data.npz", "run", *flags, holdout=30000, fold="each", members=2, epochs=0, layers=1))
    first, second = (
        np.sum(held_out(f"run/member-{k}/best.safetensors", *flags, data="data.npz")["confusion"], axis=1)
        for k in (1, 2)
    )
    assert (first.sum(), second.sum()) == (30000, 30000)
    assert not np.any(first * second)
    assert np.array_equal(first + second, np.unique(writers, return_counts=True)[1])
