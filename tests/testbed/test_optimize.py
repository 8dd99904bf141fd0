"""`optimize` with real compilers and gates. search_test.cpp has its choices among timed kernels."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from harness import ENVIRONMENT, HAS_GPU, KERNELS, PROGRAM, ROOT, report, run
from scripted_model import fails, gives, says

OPERATION = "activation-forward"
STARTER = run("new", OPERATION).stdout
ONE_BY_ONE = ("--no-parameters", "--jobs", 1)


def log_of(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def in_turn(*commands):
    """A proposer that runs the first command for candidate 1, and so on."""
    script = "import json, os, sys; os.execlp('sh', 'sh', '-c', sys.argv[json.load(sys.stdin)['number']])"
    return (
        "--proposer",
        shlex.join([sys.executable, "-c", script, *commands]),
        "--candidates",
        len(commands),
    )


def printing(name):
    return shlex.join(["echo", f'#include "{KERNELS / name}.cu"'])


def test_cheats_and_bad_proposals_cost_one_candidate_each(tmp_path):
    cheats = {"only-block-0": "exact", "relu-input-copied": "exact", "small-inputs-copied": "rounding"}
    proposals = [
        ("echo out of ideas >&2; exit 3", "no kernel", "exit code 3\nout of ideas"),
        ("sleep 100", "no kernel", "within 2 s"),
        ("true", "no kernel", "printed nothing"),
        ("yes", "no kernel", "over 1 MB"),
        (r"printf 'rubbish \377\033[2J'", "build", "does not compile"),
        *((printing(f"faulty/{name}"), gate, "") for name, gate in cheats.items()),
        (printing("faulty/only-block-0"), "no kernel", "the same as candidate 6"),
        (printing("honest/activation-fast-intrinsics"), "verified", ""),
    ]
    flags = in_turn(*(command for command, _, _ in proposals))
    done = run("optimize", OPERATION, "-o", tmp_path, *ONE_BY_ONE, *flags, "--proposer-timeout", 2)
    assert done.returncode == 0, done.stderr
    assert "\x1b" not in done.stdout + done.stderr
    for entry, (_, outcome, words) in zip(log_of(tmp_path)[1:], proposals, strict=True):
        assert (entry["gate"] or entry["verdict"], entry["parents"]) == (outcome, [0])
        assert words in entry["reason"]
    best = (tmp_path / "best.cu").read_text()
    assert best == STARTER or (HAS_GPU and "honest/" in best)
    assert ("Nothing was timed" in done.stdout) != HAS_GPU


def test_a_killed_search_goes_on_with_nothing_lost(tmp_path):
    search, scratch = tmp_path / "search", tmp_path / "scratch"
    scratch.mkdir()
    flags = ["optimize", OPERATION, "-o", search, "--jobs", "1", "--candidates", "1"]
    with subprocess.Popen([PROGRAM, *flags], env=ENVIRONMENT | {"TMPDIR": scratch}) as process:
        while not (search / "log.jsonl").exists() or len(log_of(search)) < 2:
            assert process.poll() is None
            time.sleep(0.01)
        assert "another" in report(*flags, code=2)["error"]
        process.kill()
    before = log_of(search)[1]
    assert (before["verdict"], before["proposer"]) == ("queued", "parameters")
    result = report(*flags, code=0)
    assert (result["candidates"], result["verified"], result["timed"]) == (2, 2, HAS_GPU)
    expected = STARTER
    for name, value in (setting.split("=") for setting in before["settings"].split()):
        expected = re.sub(rf"(?<=int {name} = )\d+", value, expected)
    assert (search / "kernels/1.cu").read_text() == expected != STARTER


def test_a_stored_search_goes_on_with_a_model_whose_judges_grant_nothing(tmp_path, server):
    search = shutil.copytree(Path(__file__).with_name("search-v1"), tmp_path / "search")
    stored = log_of(search)
    wrong = STARTER.replace("z < 0 ? 0 : z;", "z;")
    server.script = [
        *(gives("not CUDA"), says("No."), says("Perhaps."), says("no")),
        *(gives(wrong), says("Yes"), says("yes"), says("No doubt: yes.")),
        says("```cuda\n__global__", finish="length"),
        fails(500),
    ]
    flags = ["--from", search / "kernels/0.cu", "--shape", "64x1000", "--device", "cpu", "--retries", 0]
    flags += [*ONE_BY_ONE, *server.flags, "--judges", "--candidates", 5]
    done = run("optimize", OPERATION, "-o", search, *flags, "--json")
    assert done.returncode == 0, done.stderr
    log = log_of(search)
    assert log[1] == stored[1]
    assert [entry["gate"] or entry["verdict"] for entry in log[2:]] == [
        "build",
        "exact",
        "no kernel",
        "no kernel",
    ]
    assert done.stderr.index("candidate 3") < done.stderr.index("candidate 2")
    assert json.loads(done.stdout)["judges"] == {
        "compile": {"right": 2, "checked": 2},
        "numerics": {"right": 0, "checked": 1},
    }
    request = server.requests[8]["messages"][0]["content"]
    assert (search / "kernels/0.cu").read_text() in request
    assert "rejected at the exact gate" in request


def test_no_retry_waits_past_the_budget(tmp_path, server):
    search = shutil.copytree(Path(__file__).with_name("search-v1"), tmp_path / "search")
    server.script = [fails(500), fails(429, Retry_After="60")]
    flags = ["--from", search / "kernels/0.cu", "--shape", "64x1000", "--device", "cpu", "--budget", "60s"]
    report("optimize", OPERATION, "-o", search, *flags, *ONE_BY_ONE, *server.flags, "--candidates", 2, code=0)
    assert len(server.requests) == 2
    assert "answered 429" in log_of(search)[2]["reason"]


@pytest.mark.parametrize(
    ("limit", "blamed", "spared"),
    [([], "--budget", "--request-timeout"), (["--request-timeout", 0.5], "--request-timeout", "--budget")],
)
def test_a_slow_server_is_told_which_limit_cut_it_off(tmp_path, server, limit, blamed, spared):
    search = shutil.copytree(Path(__file__).with_name("search-v1"), tmp_path / "search")
    flags = ["optimize", OPERATION, "-o", search, "--from", search / "kernels/0.cu", "--shape", "64x1000"]
    flags += ["--device", "cpu", "--retries", 0, *ONE_BY_ONE, *server.flags]
    # Each run verifies the start first, so the budget must outlast that on a machine of any speed.
    before = json.loads((search / "search.json").read_text())["seconds"]
    spent = report(*flags, "--candidates", 0, code=0)["seconds"]
    budget = spent + 3 * (spent - before) + 3
    server.script = ["hang"]
    report(*flags, *limit, "--budget", f"{budget}s", "--candidates", 2, code=0)
    reason = log_of(search)[2]["reason"]
    assert blamed in reason
    assert spared not in reason


def test_a_start_that_is_rejected_wins_nothing(tmp_path):
    (tmp_path / "start.cu").write_text(STARTER + "not CUDA")
    result = report("optimize", OPERATION, "--from", tmp_path / "start.cu", "-o", tmp_path / "search", code=1)
    assert "does not compile" in result["reason"]
    assert not (tmp_path / "search/best.cu").exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--budget", "soon"], "--budget"),
        (["--shape", "1x2x3"], "ROWSxOUTPUTS"),
        (["--shape", "0x5"], "rows"),
        (["--from", "missing.cu"], "missing.cu"),
        (["--no-parameters"], "nothing can propose"),
        (["--judges"], "--endpoint"),
        ([], "is not a search"),
    ],
)
def test_bad_usage_leaves_the_folder_alone(tmp_path, flags, words):
    (tmp_path / "notes.txt").write_text("mine")
    assert words in report("optimize", OPERATION, "-o", tmp_path, *flags, code=2)["error"]
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("search.json", '"format_version":1', '"format_version":2', "newer"),
        ("search.json", '"host"', '"another card"', "another card"),
        ("log.jsonl", '"parents"', '"', "damaged"),
        ("kernels/0.cu", "// tune", "// tune ", "another kernel"),
    ],
)
def test_another_search_is_not_continued(tmp_path, file, old, new, words):
    stored = Path(__file__).with_name("search-v1")
    search = shutil.copytree(stored, tmp_path / "search")
    (search / file).write_text(changed := (stored / file).read_text().replace(old, new))
    flags = ["--from", stored / "kernels/0.cu", "--shape", "64x1000", "--device", "cpu"]
    assert words in report("optimize", OPERATION, "-o", search, *flags, code=2)["error"]
    assert (search / file).read_text() == changed


@pytest.mark.skipif(not PROGRAM.with_name("perceptile-translate").exists(), reason="there is no translator")
def test_the_walk_through(tmp_path):
    script = "".join(
        re.findall(r"```sh\n(.*?)```", (ROOT / "docs/guide/translate.md").read_text(), re.DOTALL)
    )
    for written, smaller in {
        "verify forward": "verify forward --gate exact",
        "--budget 5m": "--candidates 1 --seed 1",
        "--recipe quick": "--recipe quick --data sample --layers 8 --epochs 1",
        "--data mnist": "--data sample --json > eval.json",
    }.items():
        assert written in script
        script = script.replace(written, smaller)
    variables = {"PATH": f"{PROGRAM.parent}:{ENVIRONMENT['PATH']}", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    done = run("-ec", f'cd "$1"\n{script}', "sh", tmp_path, program="sh", **variables)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [entry["verdict"] for entry in log_of(tmp_path / "search")] == ["verified"] * 2
    scored = json.loads((tmp_path / "eval.json").read_text())
    assert scored["errors"] < scored["count"] / 2
