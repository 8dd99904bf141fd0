"""`coverify --train`, with a scripted server and scripted trainers."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

import pytest
from programs import BIN, ENVIRONMENT, ROOT, SAXPY, report, run, saxpy_cuda, write
from scripted_model import gives, says

FILL = "void saxpy(int n, float a, const float* x, float* y) { for (int i = 0; i < n; ++i) y[i] = a; }"

# It keeps each request and the pairs that came with it, and then runs its argument for that round.
TRAINER = """
import json, os, pathlib, sys
request = json.load(sys.stdin)
request["lines"] = [json.loads(line)["messages"] for line in open(request["pairs"])]
pathlib.Path(request["out"], "request.json").write_text(json.dumps(request))
os.execlp("sh", "sh", "-c", sys.argv[request["round"]])
"""


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "functions" / "a.cu", saxpy_cuda())
    write(tmp_path / "functions" / "b.cu", saxpy_cuda("y[i] = a;"))
    return tmp_path / "functions"


def flags(folder, server, *steps):
    trainer = shlex.join([sys.executable, "-c", TRAINER, *steps])
    limits = ["--jobs", 1, "--repairs", 0, "--extra-inputs", 0, "--rounds", len(steps)]
    return ["coverify", folder, *server.flags, *limits, "--train", trainer]


def request_of(folder, number):
    return json.loads((folder / "coverified" / "models" / f"round-{number}" / "request.json").read_text())


def test_the_compiler_seeds_both_directions_and_each_round_has_the_last_model(server, folder):
    write(folder / "c.c", SAXPY)
    server.script = [gives(SAXPY), says("No."), gives(FILL)]
    command = flags(folder, server, "echo loading; echo first", "echo second", "exit 1")
    result = report(*command)
    assert (result["seeds"], result["verified_by_round"], result["pairs"]) == (1, [2, 3, 3], 4)
    assert result["models"] == [{"round": 1, "name": "first"}, {"round": 2, "name": "second"}]
    assert [request["model"] for request in server.requests] == ["scripted", "scripted", "first"]
    first, second = request_of(folder, 1), request_of(folder, 2)
    assert [(one["model"], len(one["lines"])) for one in (first, second)] == [("scripted", 3), ("first", 4)]
    _, to_cuda, back = first["lines"]
    assert "if (i < n)" in to_cuda[1]["content"]
    assert to_cuda[1]["content"] in back[0]["content"]
    assert SAXPY in back[1]["content"]
    assert server.requests[0]["messages"][:-1] == back
    assert report(*command) == result


def test_a_trainer_that_fails_costs_one_round_and_loses_nothing(server, folder):
    server.script = [gives(SAXPY), says("No."), gives(FILL)]
    done = run(*flags(folder, server, "echo no memory >&2; exit 3", "echo second"), "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["failed_trainings"], result["verified_by_round"]) == (2, [1], [1, 2])
    assert "no memory" in Path(done.stderr.split("; see ")[1].splitlines()[0]).read_text()
    assert {request["model"] for request in server.requests} == {"scripted"}
    assert len(request_of(folder, 2)["lines"]) == 2


def test_a_kill_ends_the_trainer_and_the_same_command_goes_on(server, folder, tmp_path):
    server.script = [gives(SAXPY), says("No."), says("No.")]
    pid = tmp_path / "pid"
    stalls_once = f"[ -e {pid} ] || {{ echo $$ >{pid}.new; mv {pid}.new {pid}; exec sleep 100; }}; echo first"
    command = flags(folder, server, stalls_once, "exit 1")
    with subprocess.Popen(
        [BIN / "perceptile-translate", *map(str, command)], env=ENVIRONMENT | {"TMPDIR": tmp_path}
    ) as process:
        while not pid.exists():
            assert process.poll() is None
            time.sleep(0.01)
        assert "another" in report(*command, code=2)["error"]
        process.kill()
    deadline = time.monotonic() + 20
    while Path("/proc", pid.read_text().strip(), "exe").exists():
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert report(*command)["models"] == [{"round": 1, "name": "first"}]
    assert [request["model"] for request in server.requests] == ["scripted", "scripted", "first"]


def test_a_list_of_models_of_version_1_is_resumed(server, folder):
    (folder / "coverified" / "records").mkdir(parents=True)
    write(folder / "coverified" / "models.json", Path(__file__).with_name("models-v1.json").read_text())
    server.script = [says("No.")] * 4
    report(*flags(folder, server, "exit 1", "echo second"))
    assert [request["model"] for request in server.requests] == ["scripted", "scripted", "tuned", "tuned"]


def test_the_generated_loops_compile(tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "random_loops.py", tmp_path, "--c", "40"], check=True)
    texts = run("--plain", *tmp_path.glob("*.c"), program="test-compile").stdout.split("\f")[:-1]
    assert [text.count("__global__") for text in texts] == [1] * 40
    subprocess.run(["gfortran", "-fsyntax-only", *tmp_path.glob("*.f90")], check=True)
