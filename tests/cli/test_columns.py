"""What a table's columns become: numbers, categories, classes, targets or nothing."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import DEVICE, refusal_of, result_of, run, train
from test_tables import real, save, text

COUNT = 60
RANDOM = np.random.default_rng(3)
SIZES = RANDOM.normal(20, 3, COUNT).round(2).tolist()
MASSES = RANDOM.normal(5, 1, COUNT).round(2).tolist()
TEAMS = [["red", "blue", "green"][i % 3] for i in range(COUNT)]
KINDS = ["fern" if team == "red" else "moss" for team in TEAMS]
PRICES = [round(3 * size - mass, 2) for size, mass in zip(SIZES, MASSES, strict=True)]


def table(name="table.csv", *, header=True, **columns):
    return save(text([columns] * header + list(zip(*columns.values(), strict=True))), name)


def plants(name="table.csv", **changes):
    columns = {"size": SIZES, "team": TEAMS, "mass": MASSES, "label": KINDS} | changes
    return table(name, **{key: cells for key, cells in columns.items() if cells is not None})


def changed(cells, **at):
    return [at.get(f"row{i}", cell) for i, cell in enumerate(cells)]


def split_of(file, *flags):
    return result_of("inspect", file, *flags)["splits"][0]


def fit(file, *flags, out="run", epochs=30):
    return result_of(*train(file, out, *flags, epochs=epochs, lr=0.02))["model"]


def stored(model, key):
    with safe_open(model, "numpy") as file:
        return json.loads(file.metadata()[key])


def features_of(file, *flags):
    return {feature["name"]: feature for feature in stored(fit(file, *flags, epochs=0), "features")}


def predicted(model, file, *flags):
    return [row["label"] for row in result_of("predict", "--model", model, file, *flags)]


def evaluation(model, file, *flags):
    return result_of("eval", model, "--data", file, "--device", DEVICE, *flags)


@pytest.fixture
def model():
    return fit(plants("train.csv"))


def test_a_category_decides_the_class(model):
    assert sorted(stored(model, "features")[1]["categories"]) == ["blue", "green", "red"]
    assert predicted(model, plants(label=None)) == KINDS
    assert predicted(model, plants(team=[f"{team.upper()}\xa0" for team in TEAMS])) == KINDS


@pytest.mark.parametrize("header", [True, False])
def test_a_table_of_text_alone(header):
    tops = [["flat", "bell"][i // 7 % 2] for i in range(COUNT)]
    file = table(header=header, top=tops, team=TEAMS, kind=KINDS)
    assert {"count": COUNT, "width": 2}.items() <= split_of(file, "--label-column", "last").items()
    model = fit(file, "--label-column", "last")
    assert predicted(model, save("flat,red\n")) == ["fern"]
    assert predicted(model, table(header=header, top=tops, team=TEAMS)) == KINDS


def spelt(yes, no):
    return [yes if kind == "fern" else no for kind in KINDS]


@pytest.mark.parametrize("trained", [("True", "False"), ("y", "n"), (1, 0)], ids=str)
def test_booleans_are_the_same_in_any_spelling(trained):
    model = fit(plants(team=spelt(*trained)))
    for words in [("TRUE", "FALSE"), ("yes", "no"), ("T", "F"), (1, 0)]:
        assert predicted(model, plants(team=spelt(*words))) == KINDS


def test_gaps_are_the_same_in_any_spelling():
    def digest(gap):
        return split_of(plants(size=changed(SIZES, row0=gap, row9=gap)))["digest"]

    assert len({digest(gap) for gap in ["", "NA", "?", "nan", "NaN", "null", "#N/A", "None", "-"]}) == 1
    size = features_of("table.csv")["size"]
    assert size["marks_gaps"]
    assert size["mean"] == pytest.approx(np.mean(np.delete(SIZES, [0, 9])))


def test_rows_that_are_mostly_gaps_are_kept():
    empty = {"row0": "", "row4": "", f"row{COUNT - 1}": ""}
    columns = {"label": KINDS, **{name: changed(SIZES, **empty) for name in "abc"}}
    for header in (True, False):
        assert split_of(table(header=header, **columns))["count"] == COUNT


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (changed(SIZES, row5="2O.1"), "line 7, column 1 ('size') holds '2O.1'"),
        (changed(SIZES, row5="big", row6="big", row8="small"), "line 7, column 1 ('size') holds 'big'"),
        (changed([i % 4 for i in range(COUNT)], row5="two"), "holds 'two'"),
        ([f"{size} cm" for size in SIZES], "line 2, column 1 ('size') holds"),
        ([f'"${1000 * size:,.0f}"' for size in SIZES], "save plain numbers"),
        ([f"{i % 20}%" for i in range(COUNT)], "save plain numbers"),
        ([" ".join(["0", "255"] * 8)] * COUNT, "a list of 16 numbers"),
    ],
    ids=["typo", "words", "among codes", "units", "currency", "shares", "list"],
)
def test_numbers_with_text_do_not_become_categories(cells, cause):
    message = refusal_of("inspect", plants(size=cells))
    assert cause in message
    assert "--ignore" in message
    assert split_of("table.csv", "--ignore", "size")["digest"] == split_of(plants(size=None))["digest"]


def test_codes_and_rare_words_are_categories():
    cabins = [f"{'ABC'[i % 3]}{i // 8}" if i % 2 else "" for i in range(COUNT)]
    features = features_of(plants(doors=[[2, 3, 4, "5more"][i % 4] for i in range(COUNT)], cabin=cabins))
    assert sorted(features["doors"]["categories"]) == ["2", "3", "4", "5more"]
    assert "B0" in features["cabin"]["categories"]


def test_ids_dates_and_free_text_are_left_out_by_name():
    file = plants(
        CustomerId=range(900, 900 - COUNT, -1),
        day=[f"2024-03-{i % 9 + 1:02}" for i in range(COUNT)],
        remark=[f'"seen by Ann, {"very " * i}late"' for i in range(COUNT)],
    )
    log = run("inspect", file)[1]
    assert all(f"('{name}'), which" in log for name in ("CustomerId", "day", "remark"))
    assert split_of(table("users.csv", userid=range(900, 0, -15), size=SIZES, label=KINDS))["width"] == 1
    assert list(features_of(file, "--ignore", "1,mass")) == ["team"]
    assert "--ignore: it has no column 'weight'" in refusal_of("inspect", file, "--ignore", "weight")


def test_timestamps_keep_their_digits():
    """All of them round to one fp32."""
    times = [1_700_000_000 + i % 7 + 40 * (kind == "fern") for i, kind in enumerate(KINDS)]
    model = fit(table(time=times, label=KINDS))
    assert stored(model, "features")[0]["deviation"] == pytest.approx(np.std(times))
    assert [predicted(model, table("one.csv", time=[time]))[0] for time in times[:3]] == KINDS[:3]
    np.savez("times", x=np.c_[times].astype(float), y=np.array(KINDS))
    assert stored(fit("times.npz", out="array"), "features")[0]["deviation"] == pytest.approx(np.std(times))


def test_labels_keep_their_spelling():
    labels = ["007", "6", "6.0", "6.0000", "6e0", "16777217"] * 10
    model = fit(plants(label=labels), epochs=0)
    assert stored(model, "class_names") == ["6", "007", "16777217"]
    assert evaluation(model, plants(label=[7] * COUNT))["count"] == COUNT


def test_labels_keep_their_joiners():
    names = ["\u0645\u06cc\u200c\u0631\u0648\u062f", "\U0001f469\u200d\U0001f52c"]
    assert result_of("inspect", plants(label=spelt(*names)))["class_names"] == names


def test_test_labels_may_end_in_a_full_stop(model):
    stopped = plants("test.csv", label=[f"{kind}." for kind in KINDS])
    train_split, test_split = result_of("inspect", ".")["splits"]
    assert train_split["digest"] == test_split["digest"]
    assert evaluation(model, stopped)["errors"] == 0


def test_targets_in_a_column_a_file_or_an_array():
    both = table(size=SIZES, price=PRICES, mass=MASSES, tax=[price / 5 for price in PRICES])
    model = fit(both, "--label-column", "price,tax", epochs=60)
    assert [target["mean"] for target in stored(model, "targets")] == pytest.approx(
        [np.mean(PRICES), np.mean(PRICES) / 5]
    )
    assert evaluation(model, both)["rmse"] < np.std(PRICES) / 5

    wanted = split_of(both, "--label-column", "price,tax")["digest"]
    inputs = table("inputs.csv", size=SIZES, mass=MASSES)
    np.save("answers.npy", np.c_[PRICES, np.divide(PRICES, 5)])
    assert split_of(inputs, "--labels", "answers.npy")["digest"] == wanted
    listed = table("answers.csv", price=PRICES, tax=[price / 5 for price in PRICES])
    assert split_of(inputs, "--labels", listed)["digest"] == wanted
    one = split_of(both, "--label-column", "price", "--ignore", "tax")["digest"]
    assert split_of(inputs, "--labels", table("answers.csv", price=PRICES))["digest"] == one


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([i % 3 for i in range(600)], "classify"),
        ([i % 300 for i in range(600)], "classify"),
        ([i % 5 / 2 for i in range(600)], "regress"),
        (RANDOM.normal(1500, 400, 600).astype(int), "regress"),
        (RANDOM.normal(40, 9, 600).astype(int), None),
        (range(600), None),
    ],
    ids=["few", "numbered", "fractions", "seldom repeating", "ages", "ids"],
)
def test_the_values_decide_the_task(values, task):
    file = table(x=RANDOM.random(600).round(3), target=values)
    digests = {name: split_of(file, "--task", name)["digest"] for name in ("classify", "regress")}
    assert digests["classify"] != digests["regress"]
    if task is None:
        assert "--task" in refusal_of("inspect", file)
    else:
        assert split_of(file)["digest"] == digests[task]


def test_a_model_decides_the_task():
    model = fit(table(size=SIZES, price=PRICES), "--label-column", "price", epochs=0)
    assert evaluation(model, table(price=[55, 55], size=SIZES[:2]))["rmse"] > 0
    assert "line 3" in refusal_of("eval", model, "--data", table(price=[55, ""], size=SIZES[:2]))


@pytest.mark.parametrize("bits", [(1, 0), ("True", "False")], ids=str)
def test_one_hot_labels_never_become_features(bits):
    block = {name: [bits[team != name] for team in TEAMS] for name in ("red", "blue", "green")}
    wanted = split_of(table("plain.csv", size=SIZES, label=TEAMS))["digest"]
    file = table(size=SIZES, **block)
    for flags in ([], ["--label-column", "green"], ["--label-column", "blue"]):
        assert "--label-column red,blue,green" in refusal_of("inspect", file, *flags)
    assert split_of(file, "--label-column", "red,blue,green")["digest"] == wanted
    assert evaluation(fit(file, "--label-column", "2,3,4", epochs=0), file)["count"] == COUNT
    assert split_of(table(size=SIZES, **block, label=TEAMS))["digest"] == wanted


@pytest.mark.parametrize(
    "columns",
    [
        {"species": KINDS, "size": SIZES, "team": TEAMS},
        {"size": SIZES, "mass": MASSES, "sex": spelt("F", "M")},
        {"size": SIZES, "survived": spelt(0, 1), "port": TEAMS},
        {"price": PRICES, "size": SIZES, "rooms": [i % 4 + 1 for i in range(COUNT)]},
        {"size": SIZES, "price": PRICES},
    ],
    ids=lambda columns: ",".join(columns),
)
def test_a_last_column_is_not_the_label_unasked(columns):
    assert "--label-column" in refusal_of("inspect", table(**columns))


def test_totals_are_never_trained_on():
    rows = list(zip(TEAMS, SIZES, PRICES, strict=True))

    def digest(*lines):
        return split_of(save(text([["team", "size", "target"], *lines])))["digest"]

    def summary(word, part=rows, sum_up=np.sum):
        return [word, *sum_up([row[1:] for row in part], 0).round(2)]

    wanted = digest(*rows)
    assert digest(*rows, summary("")) == wanted
    assert digest(*rows, ["", "", summary("")[2]]) == wanted
    assert digest(*rows, summary("Total"), summary("Average", sum_up=np.mean)) == wanted
    assert digest(summary("Total"), *rows) == wanted
    first, second = summary("Subtotal", rows[:9]), summary("Subtotal", rows[9:])
    assert digest(*rows[:9], first, *rows[9:], second, summary("Grand Total")) == wanted
    assert digest(*rows, ["average", 31.5, 12.5]) != wanted
    assert digest(*rows, summary("red")) != wanted


def test_a_model_takes_its_features_whatever_else_there_is(model):
    junk = ["", "1,5", "?", '"x\ny"'] * (COUNT // 4)
    file = table(
        junk=[cell.replace(",", ";") for cell in junk], label=KINDS, Mass=MASSES, team=TEAMS, size=SIZES
    )
    assert evaluation(model, file)["errors"] == 0
    strange = plants(label=None, team=changed(TEAMS, row1="pink", row2=""), size=changed(SIZES, row0=""))
    assert predicted(model, strange)[3:] == KINDS[3:]
    assert "such as 'pink'" in run("predict", "--model", model, strange)[1]
    assert predicted(model, table(header=False, size=SIZES, team=TEAMS, mass=MASSES)) == KINDS
    assert (
        evaluation(model, table(header=False, label=KINDS, size=SIZES, team=TEAMS, mass=MASSES))["errors"]
        == 0
    )


def test_a_model_remembers_its_label_column_and_what_was_ignored():
    columns = {"noise": MASSES, "kind": spelt(1, 0), "team": TEAMS, "other": spelt(0, 1)}
    for header in (True, False):
        file = table(header=header, **columns)
        model = fit(file, "--label-column", 2, "--ignore", "1,4", out=f"run-{header}")
        assert evaluation(model, file)["errors"] == 0
        assert (
            result_of(*train(file, f"run-{header}", "--resume", epochs=30, lr=0.02))["train_count"] == COUNT
        )


def test_a_model_without_a_format_leaves_text_columns_out():
    model = fit(plants(), "--ignore", "team", epochs=1)
    with safe_open(model, "numpy") as file:
        metadata = file.metadata()
    kept = {key: metadata[key] for key in metadata if key not in ("crc32", "input_format")}
    assert len(kept) == len(metadata) - 2
    save_file(load_file(model), "old.safetensors", kept)
    wanted = evaluation(model, "table.csv")["confusion"]
    for header in (True, False):
        file = table(header=header, size=SIZES, team=TEAMS, mass=MASSES, kind=KINDS)
        assert evaluation("old.safetensors", file)["confusion"] == wanted


def test_a_new_head_finds_its_labels_afresh(model):
    file = plants(price=PRICES)
    tuned = fit(file, "--init", model, "--new-head", "--label-column", "price", out="tuned", epochs=0)
    assert [target["name"] for target in stored(tuned, "targets")] == ["price"]
    assert [feature["name"] for feature in stored(tuned, "features")] == ["size", "team", "mass"]


def test_a_header_of_counts_names_no_column():
    def counted(name, count):
        return save(text([[count, 2, "fern"], *zip(SIZES[:count], MASSES, spelt(0, 1), strict=False)]), name)

    flags = ["--header", 1, "--test", counted("few.csv", 12)]
    assert result_of(*train(counted("many.csv", COUNT), "run", *flags))["test_count"] == 12


@pytest.mark.parametrize("factor", [10, 0.001])
@pytest.mark.parametrize("count", [1, COUNT])
def test_rows_in_other_units_are_refused(factor, count):
    lengths = np.add(MASSES, 10)
    model = fit(plants(mass=lengths), epochs=0)
    file = table(size=np.multiply(SIZES[:count], factor), team=TEAMS[:count], mass=lengths[:count] * factor)
    log = run("predict", "--model", model, file, code=2)[1]
    assert "far from the training data" in log
    assert "--extrapolate" in log
    assert len(predicted(model, file, "--extrapolate")) == count


def test_predictions_keep_the_numbers_of_their_rows(model):
    file = save("size,team,mass\n20,red,5\n,,\n21,blue,5\n\n,red,\n,,\n")
    rows = result_of("predict", "--model", model, file)
    assert [(row["row"], row["label"]) for row in rows] == [(1, "fern"), (3, "moss"), (4, "fern")]


def test_labels_are_joined_on_any_key_that_both_files_have():
    visits = [5000 + 7 * i for i in range(COUNT)]
    wanted = split_of(table("whole.csv", visit=visits, size=SIZES, label=KINDS))["digest"]
    answers = table("answers.csv", visit=visits[::-1], label=KINDS[::-1])
    assert split_of(table(visit=visits, size=SIZES), "--labels", answers)["digest"] == wanted
    assert "matches no column" in refusal_of("inspect", table(size=SIZES), "--labels", answers)


def notes_of(*arguments):
    return run(*arguments)[1]


def test_codes_in_place_of_a_models_categories_are_refused(model):
    coded = plants(team=[i % 3 for i in range(COUNT)])
    assert "'team') holds numbers" in run("predict", "--model", model, coded, code=2)[1]
    assert len(predicted(model, coded, "--extrapolate")) == COUNT
    assert predicted(model, plants(team=changed(TEAMS, row0=7)))[1:] == KINDS[1:]


@pytest.mark.parametrize(
    ("masses", "note"),
    [([1000 * mass for mass in MASSES], "lies far"), ([""] * COUNT, "is mostly gaps")],
    ids=["grams", "empty"],
)
def test_one_column_that_has_changed_is_named(masses, note):
    others = {"depth": SIZES[::-1], "age": MASSES[::-1]}
    model = fit(plants("train.csv", **others), epochs=0)
    assert f"('mass') {note}" in notes_of("predict", "--model", model, plants(mass=masses, **others))
    assert "'mass'" not in notes_of("predict", "--model", model, "train.csv")


def test_the_training_files_own_rare_categories_get_no_note():
    teams = changed(TEAMS * 10, row0="mauve")
    model = fit(table(size=SIZES * 10, team=teams, label=KINDS * 10), epochs=0)
    assert "mauve" not in stored(model, "features")[1]["categories"]
    assert "mauve" not in notes_of("eval", model, "--data", "table.csv", "--device", DEVICE)
    assert "mauve" in notes_of("predict", "--model", model, "table.csv")


@pytest.mark.parametrize("spell", ["{0:02}.03.2024", "10.0.{0}.1", "+1 555 010 {0:04}"])
def test_dates_and_addresses_are_no_amounts(spell):
    wanted = split_of(plants())["digest"]
    assert split_of(plants(seen=[spell.format(i) for i in range(COUNT)]))["digest"] == wanted


@pytest.mark.parametrize("spell", ["{0} years", "{0}th", '"({0}.5, {0}.9]"'])
def test_a_dozen_bins_are_categories(spell):
    bins = [spell.format(4 + i % 12) for i in range(COUNT)]
    categories = features_of(plants(span=bins))["span"]["categories"]
    assert set(categories) == {cell.strip('"') for cell in bins}


def test_a_class_among_the_features_is_not_the_label_unasked():
    file = table(size=SIZES, **{"class": TEAMS}, mass=MASSES, kind=KINDS)
    assert "--label-column" in refusal_of("inspect", file)
    assert result_of("inspect", file, "--label-column", "class")["class_names"] == ["blue", "green", "red"]
    assert result_of("inspect", table(size=SIZES, **{"class": KINDS}))["class_names"] == ["fern", "moss"]


@pytest.mark.parametrize(("name", "values"), [("sexe", ("Male", "Female")), ("Geschlecht", ("m", "w"))])
def test_a_last_column_that_describes_the_sample_is_not_the_label_unasked(name, values):
    file = table(size=SIZES, price=PRICES, **{name: spelt(*values)})
    assert "--label-column" in refusal_of("inspect", file)
    assert result_of("inspect", file, "--label-column", name)["class_names"] == sorted(values)


def test_a_column_of_another_name_is_not_scored_unasked(model):
    file = plants(label=None, predicted=KINDS)
    assert "--label-column" in refusal_of("eval", model, "--data", file)
    assert evaluation(model, file, "--label-column", "predicted")["errors"] == 0


def test_a_copy_of_the_labels_is_named():
    assert "--ignore code" in notes_of("inspect", plants(code=spelt(3, 8)))
    assert "--ignore" not in notes_of("inspect", plants())


def test_a_models_feature_cannot_be_its_label(model):
    flags = ["--label-column", "team"]
    for command in (
        train("train.csv", "next", "--new-head", init=model),
        ["eval", model, "--data", "train.csv"],
    ):
        assert "takes column 2 ('team') as a feature" in refusal_of(*command, *flags)


def test_a_row_of_means_in_any_language_is_left_out():
    def rows(first, size, price):
        return table(**{"": [*range(COUNT), first]}, size=[*SIZES, size], target=[*PRICES, price])

    assert split_of(rows("Moyenne", np.mean(SIZES).round(2), np.mean(PRICES).round(2)))["count"] == COUNT
    assert split_of(rows("extra", max(SIZES), max(PRICES)))["count"] == COUNT + 1


def test_the_rows_of_describe_are_not_trained_on():
    def described(values):
        quantiles = np.quantile(values, [0, 0.25, 0.5, 0.75, 1]).tolist()
        return [*values, COUNT, float(np.mean(values)), float(np.std(values)), *quantiles]

    index = [*range(COUNT), "count", "mean", "std", "min", "25%", "50%", "75%", "max"]
    file = table(**{"": index}, size=described(SIZES), target=described(PRICES))
    assert split_of(file)["digest"] == split_of(table(size=SIZES, target=PRICES))["digest"]


@pytest.mark.parametrize("above", ["Survey of 2024\n\n", "sep=,\n"])
@pytest.mark.parametrize("labels", [KINDS, spelt(0, 1)], ids=["names", "numbers"])
def test_a_title_above_a_single_column_of_labels(above, labels):
    wanted = split_of(plants(label=labels))["digest"]
    answers = save(above + text([["label"], *zip(labels)]), "answers.csv")
    assert split_of(plants(label=None), "--labels", answers)["digest"] == wanted


def test_lone_labels_get_one_note():
    notes = notes_of("inspect", plants(label=changed(KINDS, row0="ferm", row1="mass", row2="mos")))
    assert notes.count("mistyped") == 1
    assert "3 labels" in notes


def test_a_corner_that_is_always_zero_is_not_the_label():
    pixels = np.random.default_rng(1).integers(0, 17, (COUNT, 64))
    pixels[:, 0] = 0
    file = save(text(np.column_stack([pixels, np.arange(COUNT) % 3]).tolist()))
    assert result_of("inspect", file, "--shape", "8x8")["class_names"] == ["0", "1", "2"]


def test_rival_data_sets_are_not_ranked():
    Path("data/older").mkdir(parents=True)
    plants("data/ferns_train.csv")
    plants("data/older/train.csv")
    assert "several data sets" in refusal_of("inspect", "data")


@pytest.mark.parametrize(
    ("name", "label", "count", "width"),
    [
        ("iris", "target", 112, 4),
        ("digits", "target", 1347, 8),
        ("penguins", "species", 258, 6),
        ("titanic", "Survived", 668, 8),
        ("letter", "letter", 15000, 16),
        ("adult", "income", 32561, 14),
        ("concrete", "strength", 772, 8),
        ("diabetes", "target", 331, 10),
    ],
)
def test_real_tables_need_only_their_label_column(name, label, count, width):
    result = result_of("inspect", real(f"tables/{name}"), "--label-column", label)
    assert [split["width"] for split in result["splits"]] == [width] * 2
    assert result["splits"][0]["count"] == count
    assert bool(result["class_names"]) == (name not in ("concrete", "diabetes"))
