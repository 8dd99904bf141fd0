"""scripts/reproduce, on a plan of toy runs."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import DEVICE, ENVIRONMENT, PATIENCE, PROGRAM, ROOT, metrics, result_of

PAGE = ROOT / "docs/results.md"
TINY = {"layers": [12], "epochs": 4}


def reproduce(*words, code=0):
    done = subprocess.run(
        [ROOT / "scripts/reproduce", *map(str, words)],
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == code, done.stderr
    return done.stdout + done.stderr


def measure(*words, code=0):
    options = ["--results", "results", "--runs", "runs", "--program", PROGRAM, "--device", DEVICE]
    return reproduce("run", *words, *options, code=code)


def write_plan(*rows, data="./digits"):
    Path("results").mkdir(exist_ok=True)
    defaults = {"table": "presets", "recipe": "quick", "seeds": [1], "changes": TINY}
    plan = {
        "format_version": 1,
        "data": data,
        "thresholds": [60, 0],
        "rows": [defaults | row for row in rows],
    }
    Path("results/plan.json").write_text(json.dumps(plan))


def tables():
    reproduce("tables", "--results", "results", "--page", shutil.copy(PAGE, "page.md"))
    return Path("page.md").read_text()


@pytest.fixture(autouse=True)
def _data(_in_own_folder, digits):
    shutil.copytree(digits, "results/digits")


def test_the_page_shows_the_results_that_are_in_the_repository():
    reproduce("tables", "--page", shutil.copy(PAGE, "page.md"))
    assert Path("page.md").read_text() == PAGE.read_text()


def test_every_table_is_made_from_small_files(digits):
    write_plan(
        {"name": "net", "table": "paper", "seeds": [1, 2], "paper": {"error": 0.5, "hours": 3}},
        {"name": "blind", "table": "choices", "folds": 2, "changes": TINY | {"holdout": {"count": 50}}},
        {"name": "both", "table": "committee", "variants": [{}, {"input": {"deskew": True}}], "average": 2},
        {"name": "later", "recipe": "absent"},
    )
    measure("net-seed-2")
    assert "| `net` | 1, 2 | not measured, " in tables()
    assert "mean 0." not in tables()
    log = measure(code=3)
    assert "net-seed-2: training" not in log
    assert "there is no preset absent" in log

    def evaluated(pattern, *flags):
        return [
            result_of("eval", model, "--data", digits, "--device", DEVICE, *flags)["errors"]
            for model in sorted(Path("runs").glob(pattern))
        ]

    net = evaluated("net-*/run/best.safetensors")
    runs = sorted(file.parent for file in Path("runs").glob("blind-*/run/*/metrics.csv"))
    folds = [int(metrics(run)[-1]["validation_errors"]) for run in runs]
    (together,), (averaged,) = evaluated("both-*/run"), evaluated("both-*/run", "--average", 2)
    (folder,) = Path("runs").glob("net-seed-1-*/run")
    rows = metrics(folder)
    first = next(epoch for epoch, row in enumerate(rows, 1) if int(row["test_errors"]) <= 120)
    shutil.rmtree("runs")

    result = json.loads(Path("results/net-seed-1.json").read_text())
    assert "--seed 1" in result["commands"][0]
    assert (
        abs(
            result["runs"][0]["reached"][0]["first"]
            - sum(float(row["train_seconds"]) for row in rows[:first])
        )
        <= 1e-4
    )
    page = tables()
    assert f"| `net` | 1, 2 | {net[0]}, {net[1]} (mean {sum(net) / 4:.3f}%) |" in page
    assert f"| {result['cards'][0]} | 0.50% | 3 h |" in page
    assert f"| {folds[0]}, {folds[1]} | {sum(folds)} ({sum(folds):.2f}%) |" in page
    assert f"| {together} ({together / 2:.2f}%) | {averaged} ({averaged / 2:.2f}%) |" in page
    assert " s | never, never | never, never |" in page
    assert "| `later` | 1 | not measured |" in page

    write_plan({"name": "net", "table": "paper", "changes": TINY | {"epochs": 5}})
    assert "| `net` | 1 | not measured |" in tables()


def test_a_committee_of_other_pieces_trains_them_once(digits):
    vote = {"name": "vote", "table": "committee", "recipe": "", "seeds": [], "changes": {}, "average": 2}
    vote |= {"members": ["net-seed-1", "net-seed-3"]}
    write_plan({"name": "net", "seeds": [1, 2, 3], "logged": 1}, vote)
    measure("vote")
    models = sorted(Path("runs").glob("*/run/best.safetensors"))
    assert [model.parts[1][:10] for model in models] == vote["members"]
    assert ["test_errors" in metrics(model.parent)[0] for model in models] == [True, False]
    written = [model.with_name("run.json").stat().st_mtime_ns for model in models]
    measure()
    assert written == [model.with_name("run.json").stat().st_mtime_ns for model in models]

    def errors(*words):
        return result_of("eval", *words, "--data", digits, "--device", DEVICE)["errors"]

    together, averaged = errors(*models), errors(*models, "--average", 2)
    page = tables()
    assert f"| `net-seed-1`, `net-seed-3` | {errors(models[0])}, {errors(models[1])} | {together} (" in page
    assert f"%) | {averaged} (" in page
    assert " s | never | never |" in page

    write_plan({"name": "net", "seeds": [1, 2, 3], "changes": TINY | {"epochs": 5}}, vote)
    assert "with today's settings" in reproduce("list", "vote", "--results", "results")
    write_plan({"name": "net"}, vote)
    assert "member net-seed-3 of vote is no piece" in measure(code=2)


def test_the_first_format_of_plans_and_results_opens():
    stored = ROOT / "tests/cli/fixtures/results-v1"
    reproduce("tables", "--results", stored, "--page", shutil.copy(PAGE, "page.md"))
    page = Path("page.md").read_text()
    assert "| 174, 201, 176 | 551 (1.84%) |" in page
    assert "| `quick` | 1 | 174 (1.74%) | 190 (1.90%) | 0.57 s |" in page
    assert '`{"input": {"ink_width": 20}}` | not measured |' in page


def test_a_study_on_folds_by_group(monkeypatch):
    Path("writers.csv").write_text("".join(f"1,{i // 120}\n" for i in range(700)))
    study = {"name": "blind", "table": "tuning", "folds": 2, "changes": TINY | {"holdout": {"count": 350}}}
    write_plan(study | {"groups": {"file": "$ELSEWHERE/writers.csv", "column": 2}, "average": 2})
    assert "cannot find the groups' file" in measure(code=2)
    monkeypatch.setitem(ENVIRONMENT, "ELSEWHERE", str(Path.cwd()))
    assert "errors in 700" in measure()
    records = [json.loads(file.read_text()) for file in Path("runs").glob("*/run/*/run.json")]
    assert sorted(record["holdout_count"] for record in records) == [340, 360]
    assert "writers.csv" not in json.loads(Path("results/blind-seed-1.json").read_text())["commands"][0]
    assert ", in folds by group |" in tables()
    flags = ["--data", "results/digits", "--groups", "writers.csv", "--group-column", 2, "--device", DEVICE]
    averaged = sum(
        result_of("eval", model, "--held-out", "--average", 2, *flags)["errors"]
        for model in Path("runs").glob("*/run/*/last.safetensors")
    )
    assert f"| {averaged} ({averaged / 7:.2f}%) |" in tables()
    write_plan(study)
    assert "with today's settings" in reproduce("list", "--results", "results")


def test_a_spent_budget_saves_and_the_next_call_goes_on():
    write_plan({"name": "long", "changes": TINY | {"epochs": 10**6}})
    epochs = [0]
    for budget in (0.3 * 2**attempt for attempt in range(8)):  # starting may take all of a small one
        assert "stopped" in measure("--budget", budget, code=3)
        saved = sum(len(metrics(folder)) for folder in Path("runs").glob("*/run"))
        epochs += [saved] * (saved > epochs[-1])
        if len(epochs) == 3:
            break
    (log,) = Path("runs").glob("*/log.txt")
    assert f"resuming with {epochs[1]} of" in log.read_text()
    assert not Path("results/long-seed-1.json").exists()


def test_mistakes_are_named():
    write_plan({"name": "wrong", "changes": {"layer": [1]}}, {"name": "right"})
    assert "no piece is named nothing" in measure("nothing", code=2)
    assert "unknown key 'layer'" in measure(code=2)
    assert Path("results/right-seed-1.json").exists()
    write_plan({"name": "../up"})
    assert "only letters" in measure(code=2)


@pytest.mark.parametrize(
    ("row", "plan", "words"),
    [
        ({"changes": [1]}, {}, "'changes' of net must be an object"),
        ({"changes": {"epochs": {"a": 1}}}, {}, "'epochs'"),
        ({"table": "committee", "variants": [1]}, {}, "variants of net must be a list of objects"),
        ({"average": "2"}, {}, "'average' of net must be a whole number"),
        ({"groups": {"file": "a"}}, {}, "groups of net need folds"),
        ({"table": "tuning", "folds": 1, "groups": {"file": 1}}, {}, "file of net must be a path"),
        ({"seeds": []}, {}, "seeds of net"),
        ({}, {"data": 3}, "'data' must be"),
        ({}, {"thresholds": 1}, "'thresholds' must be"),
        ({}, {"thresholds": ["1"]}, "'thresholds' must be"),
    ],
)
def test_a_value_of_the_wrong_kind_is_named(row, plan, words):
    write_plan({"name": "net"} | row)
    file = Path("results/plan.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | plan))
    assert words in measure(code=2)


def test_any_budget_and_any_program_get_an_answer():
    write_plan({"name": "net"})
    assert "invalid seconds value" in measure("--budget", "nan", code=2)
    for program in map(shutil.which, ("true", "echo")):
        assert "no result" in reproduce(
            "run", "--results=results", "--runs=runs", "--program", program, code=2
        )
    assert "errors in 200" in measure("--budget", "inf")
