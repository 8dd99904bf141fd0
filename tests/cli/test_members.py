"""`train --members`, alone and under a launcher."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from support import (
    DEVICE,
    ENVIRONMENT,
    PATIENCE,
    PROGRAM,
    contents,
    finish,
    metrics,
    refusal_of,
    result_of,
    run,
    start,
    train,
    wait_until,
    write_flowers,
    write_recipe,
)
from test_report import page_of, repeat

FIXTURES = Path(__file__).with_name("fixtures")


def untimed_files(folder):
    """All but the state and the seconds in metrics.csv, which time the run, and the place of its command."""
    files = {
        str(file.relative_to(folder)): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()
    }
    for member in Path(folder).glob("member-*"):
        files[f"{member.name}/state.safetensors"] = None
        files[f"{member.name}/metrics.csv"] = [row | {"train_seconds": None} for row in metrics(member)]
        files[f"{member.name}/run.json"] = json.loads(files[f"{member.name}/run.json"]) | {"directory": None}
    return files


def names_in(folder):
    return sorted(entry.name for entry in Path(folder).iterdir())


def mpirun(*arguments):
    """Starts two ranks that talk over loopback only."""
    if not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed")
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-n", "2"]
    local = {
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_plm_rsh_agent": "false",
        "OMPI_MCA_odls_base_sigkill_timeout": "0",
    }
    command = ["mpirun", *options, PROGRAM, *map(str, arguments)]
    return subprocess.Popen(
        command, env=ENVIRONMENT | local, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


def slurm_task(index, count):
    return {"SLURM_STEP_NUM_TASKS": str(count), "SLURM_PROCID": str(index), "SLURM_LOCALID": "0"}


@pytest.fixture(scope="module")
def three(tmp_path_factory, digits):
    folder = tmp_path_factory.mktemp("three")
    result_of(*train(digits, folder, members=3))
    return folder


def test_members_are_runs_of_successive_seeds(three, digits, finished):
    folder = shutil.copytree(three, Path("members"))
    result = result_of(*train(digits, folder, "--resume", members=3))
    summary = json.loads((folder / "summary.json").read_text())
    assert result == {"folder": "members", "finished": True, "missing": []} | summary
    assert [(one["folder"], one["seed"]) for one in result["members"]] == [
        (f"member-{n}", n) for n in (1, 2, 3)
    ]
    assert contents(folder / "member-1")["best.safetensors"] == contents(finished)["best.safetensors"]
    assert repeat(page_of(folder / "member-3")) == (folder / "member-3/best.safetensors").read_bytes()

    def errors_of(*models):
        return result_of("eval", *models, "--data", digits, "--device", DEVICE)["errors"]

    models = sorted(folder.glob("*/best.safetensors"))
    errors = [errors_of(model) for model in models]
    assert [one["errors"] for one in result["members"]] == errors
    assert (result["mean"], result["lowest"], result["highest"]) == (
        sum(errors) / 3,
        min(errors),
        max(errors),
    )
    assert (result["split"], result["count"]) == ("test", 200)
    assert result["committee"] == errors_of(*models) == errors_of(folder)
    text = run(*train(digits, folder, "--resume", members=3))[0]
    assert f"range        {min(errors)} to {max(errors)}\ncommittee    {result['committee']} of 200" in text

    shutil.copy(FIXTURES / "summary-v1.json", folder / "summary.json")
    assert errors_of(folder) == errors_of(*models[:2])
    for text, cause in [("{", "not a summary"), ('{"format_version": 3}', "format_version is 3")]:
        (folder / "summary.json").write_text(text)
        assert cause in refusal_of("eval", folder, "--data", digits)


def test_variants_take_turns_and_folds_stay_blind(digits):
    upright = write_recipe(Path("upright.json"), name="upright", input={"deskew": True})
    variants = ["--recipe", "quick", "--recipe", upright]
    result = result_of(*train(digits, "folds", *variants, members=4, holdout=100, fold="each", seed=5))
    plan = [(one["recipe"], one["seed"], one["fold"]) for one in result["members"]]
    assert plan == [("quick", 5, 1), ("upright", 6, 1), ("quick", 7, 2), ("upright", 8, 2)]
    assert (result["split"], result["count"], result["committee"]) == ("holdout", 100, None)

    result = result_of(*train(digits, None, *variants, holdout=100))
    together = result_of("eval", "runs/quick-1", "--data", digits, "--held-out", "--device", DEVICE)
    assert (len(together["models"]), together["errors"]) == (2, result["committee"])


def test_members_of_a_table_and_of_a_model():
    result = result_of(*train(write_flowers("flowers.csv"), "first", members=2))
    assert (result["finished"], result["split"]) == (True, "train")
    start_from = "first/member-2/best.safetensors"
    assert result_of(*train("flowers.csv", "second", members=2, init=start_from, layers=None))["finished"]


def test_what_is_refused_changes_nothing(three, digits, finished):
    folder = shutil.copytree(three, Path("members"))
    assert "holds other members" in refusal_of(*train(digits, folder, members=3))
    assert "'epochs' was 2" in refusal_of(*train(digits, folder, "--resume", members=4, epochs=3))
    assert "give --members 3 or more" in refusal_of(*train(digits, folder, "--resume", members=2))
    assert "holds members" in refusal_of(*train(digits, folder))
    assert untimed_files(folder) == untimed_files(three)
    assert "a single run" in refusal_of(*train(digits, finished, "--resume", members=2))
    assert "--members must be from 1" in refusal_of(*train(digits, "new", members=0))
    assert "number of recipes" in refusal_of(
        *train(digits, "new", "--recipe=quick", "--recipe=fast", members=1)
    )
    assert "no fold 3" in refusal_of(*train(digits, "new", members=3, holdout=300, fold="each"))
    assert "need --out" in refusal_of(*train(digits, None, members=2), environment=slurm_task(0, 2))
    assert names_in(".") == ["members"]


def test_a_member_that_diverges_does_not_stop_the_next(digits):
    wild = write_recipe(Path("wild.json"), activation="relu", rate={"first": 1e6})
    message = result_of(*train(digits, "run", "--recipe", wild, "--recipe", "quick"), code=1)["error"]
    assert message.startswith("member-1: training diverged")
    assert len(metrics(Path("run/member-2"))) == 2
    assert not Path("run/summary.json").exists()


def test_a_signal_stops_all_members(digits):
    process = start(*train(digits, "run", "--json", members=2, epochs=10**6), stderr=subprocess.DEVNULL)
    wait_until(Path("run/member-1/metrics.csv").exists, process)
    process.terminate()
    result = json.loads(finish(process, 128 + signal.SIGTERM)[0])
    assert result == {"folder": "run", "finished": False, "missing": ["member-1", "member-2"]}
    assert names_in("run") == ["member-1"]


def test_under_slurm_the_last_task_reports_and_a_batch_script_trains_all(three, digits):
    command = train(digits, "step", "--json", members=3)
    assert run(*command, environment=slurm_task(0, 2))[0] == ""
    assert names_in("step") == ["member-1", "member-3"]
    assert json.loads(run(*command, environment=slurm_task(1, 2))[0])["finished"]
    assert untimed_files("step") == untimed_files(three)
    assert [bool(run(*command, "--resume", environment=slurm_task(task, 4))[0]) for task in (0, 1, 3)] == [
        True,
        False,
        False,
    ]

    script = {"SLURM_NTASKS": "2", "SLURM_PROCID": "0", "SLURM_LOCALID": "0"}
    result_of(*train(digits, "script", members=3), environment=script)
    assert untimed_files("script") == untimed_files(three)


@pytest.mark.parametrize(
    ("script", "has_terminal", "variables", "trained"),
    [
        pytest.param("shell", True, {"SLURM_PTY_PORT": "40123"}, [1, 2, 3], id="srun --pty"),
        pytest.param("slurm_script", False, {"PMI_RANK": "2"}, [1, 2, 3], id="sbatch from a task"),
        pytest.param("wrapper", False, {"SLURM_PTY_PORT": "40123"}, [1], id="srun from a pty shell"),
    ],
)
def test_only_a_task_of_the_step_is_a_rank(digits, script, has_terminal, variables, trained):
    task = Path(script).absolute()
    task.write_text('export SLURM_TASK_PID=$$\n"$@"\nexit $?\n')
    step = slurm_task(0, 4) | {"SLURM_STEP_ID": "0", "PMI_SIZE": "4", "PMI_RANK": "0"} | variables
    command = ["sh", task, PROGRAM, *map(str, train(digits, "run", members=3))]
    keyboard, terminal = os.openpty()
    with os.fdopen(keyboard), os.fdopen(terminal):
        stdin = terminal if has_terminal else subprocess.PIPE
        subprocess.run(command, env=ENVIRONMENT | step, stdin=stdin, timeout=PATIENCE, check=True)
    assert [name for name in names_in("run") if "member" in name] == [f"member-{n}" for n in trained]


@pytest.mark.parametrize(("step", "trained"), [("batch", 3), ("0", 1)])
def test_a_batch_script_that_execs_the_program_is_no_rank(digits, step, trained):
    Path("slurm_script").write_text('export SLURM_TASK_PID=$$\nexec "$@"\n')
    parent = [f"slurmstepd: [77.{step}]", "-c", 'sh ./slurm_script "$@"; exit $?', "-"]
    command = [*parent, PROGRAM, *map(str, train(digits, "run", members=3))]
    variables = ENVIRONMENT | slurm_task(0, 4) | {"SLURM_STEP_ID": "0"}
    subprocess.run(command, executable="sh", env=variables, timeout=PATIENCE, check=True)
    assert sum("member" in name for name in names_in("run")) == trained


def test_every_rank_names_the_missing_members(digits):
    wild = write_recipe(Path("wild.json"), activation="relu", rate={"first": 1e6})
    command = train(digits, "run", "--json", "--recipe", wild, "--recipe", "quick")
    for task, code, missing in [(2, 0, "member-1, member-2"), (1, 0, "member-1"), (0, 1, "member-1")]:
        log = run(*command, code=code, environment=slurm_task(task, 3))[1]
        assert f"rank {task} of 3 ends; not finished: {missing}\n" in log
        assert "unset SLURM_STEP_NUM_TASKS" in log


def test_a_member_of_other_settings_is_not_counted(digits):
    run(*train(digits, "run", members=2, lr=0.001), environment=slurm_task(0, 2))
    assert "not finished: member-1" in run(*train(digits, "run", members=2), environment=slurm_task(1, 2))[1]
    assert not Path("run/summary.json").exists()


def test_two_ranks_of_open_mpi_write_the_same_files_as_one(three, digits):
    out, log = finish(mpirun(*train(digits, "run", "--json", members=3)))
    assert json.loads(out)["finished"]
    assert "member  2 of 3, on rank 1 of 2" in log
    assert untimed_files("run") == untimed_files(three)


def rank_of(launcher, index):
    """The process id of one of its children."""
    entry = f"OMPI_COMM_WORLD_RANK={index}".encode()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has ended
            is_child = f"\nPPid:\t{launcher.pid}\n".encode() in (process / "status").read_bytes()
            if is_child and entry in (process / "environ").read_bytes().split(b"\0"):
                return int(process.name)
    raise AssertionError(f"mpirun has no rank {index}")


def test_a_rerun_after_a_lost_rank_trains_only_what_is_missing(digits):
    trial = result_of(*train(digits, "trial", epochs=5))
    epochs = round(0.5 / min(float(row["train_seconds"]) for row in metrics(Path("trial")))) + trial["epochs"]
    short, long = (write_recipe(Path(f"{count}.json"), epochs=count) for count in (2, epochs))

    def command(folder):
        return train(digits, folder, "--resume", "--json", "--recipe", short, "--recipe", long, epochs=None)

    launcher = mpirun(*command("run"))
    try:
        wait_until(Path("run/member-2/metrics.csv").exists, launcher)
        os.kill(lost := rank_of(launcher, 1), signal.SIGSTOP)
        wait_until(lambda: len(metrics(Path("run/member-1"))) == 2, launcher)
        os.kill(lost, signal.SIGKILL)
        launcher.communicate(timeout=PATIENCE)
    finally:
        launcher.terminate()
    assert launcher.returncode != 0
    assert not Path("run/summary.json").exists()
    done = contents(Path("run/member-1"))

    out, log = finish(mpirun(*command("run")))
    assert json.loads(out)["finished"]
    assert f"epoch {epochs}/{epochs} " in log
    assert "/2 " not in log
    assert contents(Path("run/member-1")) == done
    result_of(*command("unbroken"))
    assert untimed_files("run") == untimed_files("unbroken")
