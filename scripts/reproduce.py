"""Measures the figures of docs/results.md, piece by piece, and writes its tables."""

import argparse
import csv
import json
import os
import shlex
import signal
import subprocess
import sys
import time
import zlib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate
from pathlib import Path

from reproduce_plan import FORMAT_VERSION, ROOT, Failure, Json, Piece, Plan, write_whole
from reproduce_tables import MISSING, with_tables

EXIT_FAILED, EXIT_UNFINISHED = 2, 3
LONGEST_BUDGET = 2e6  # seconds; a wait is 32 bits of milliseconds


class Stopped(Exception):
    """The budget is spent, or a signal came."""


@dataclass
class Program:
    file: Path
    device: str
    deadline: float

    def result_of(self, words: list[str], folder: Path) -> Json:
        """Runs it in `folder`. At the deadline or on a signal, it is told to save and stop."""
        if time.monotonic() >= self.deadline:
            raise Stopped
        command = [str(self.file), *words, "--device", self.device, "--json"]
        with (
            (folder / "log.txt").open("a") as log,
            subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=log, text=True) as process,
        ):
            try:
                out, _ = process.communicate(timeout=self.deadline - time.monotonic())
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                process.terminate()
                process.communicate()
                raise Stopped from None
        try:
            result: Json = dict(json.loads(out))
        except (TypeError, ValueError):
            result = {}
        if process.returncode != 0 or not result:
            silence = f"{self.file} ended with {process.returncode} and no result; see {log.name}"
            raise Failure(result.get("error", silence))
        return result

    def version(self) -> str:
        return subprocess.check_output([self.file, "--version"], text=True).strip()


def group_flags(piece: Piece, folder: Path) -> list[str]:
    """Also links the groups' file into `folder`, so that the recorded command holds no local path."""
    groups = piece.row.groups
    words = []
    if "file" in groups:
        file = piece.plan.folder / os.path.expandvars(groups["file"])
        if not file.is_file():
            raise Failure(f"cannot find the groups' file {file}")
        link = folder / "groups"
        link.unlink(missing_ok=True)
        link.symlink_to(file.resolve())
        words += ["--groups", link.name]
    return [*words, "--group-column", str(groups["column"])] if "column" in groups else words


def train_command(piece: Piece, data: str, folder: Path) -> list[str]:
    """Also writes the recipes into `folder`. The program's own presets may be older than their files."""
    row = piece.row
    sources = {f"recipe-{number}.json": recipe for number, recipe in enumerate(row.recipes(), 1)}
    for source, recipe in sources.items():
        write_whole(folder / source, json.dumps(recipe, indent=2) + "\n")
    words = ["train", "--data", data, "--seed", str(piece.seed)]
    words += [word for source in sources for word in ("--recipe", source)]
    if row.folds:
        return [*words, *group_flags(piece, folder), "--members", str(row.folds), "--fold", "each"]
    if row.variants:
        return [*words, "--members", str(len(sources))]
    return [*words, "--log-test"] if piece.logged else words


def reached(times: list[float], errors: list[int], most: float) -> Json:
    """The times after which the errors were first at most that, and never above it again."""
    met = [count <= most + 1e-9 for count in errors]
    lasting = len(met) - met[::-1].index(False) if False in met else 0
    return {
        "first": times[met.index(True)] if True in met else None,
        "lasting": times[lasting] if lasting < len(met) else None,
    }


def history(folder: Path) -> list[dict[str, str]]:
    return list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))


def describe_run(folder: Path, errors: int, limits: list[float]) -> Json:
    rows = history(folder)
    times = [round(total, 4) for total in accumulate(float(row["train_seconds"]) for row in rows)]
    logged = [int(row["test_errors"]) for row in rows if "test_errors" in row]
    return {
        "seed": json.loads((folder / "recipe.json").read_text())["seed"],
        "errors": errors,
        "best_epoch": max((int(row["epoch"]) for row in rows if row["best"] == "1"), default=None),
        "train_seconds": times[-1] if times else 0,
        "reached": [reached(times, logged, most) for most in limits],
    }


def data_of(plan: Plan) -> str:
    return str((plan.folder / plan.data).resolve()) if "/" in plan.data else plan.data


def train(piece: Piece, program: Program, runs: Path) -> tuple[Path, list[str], Json]:
    """Its folder, command and result. A finished run is only read."""
    # Other settings get another folder, so that a changed preset does not meet its old checkpoint.
    shaping = {key: value for key, value in piece.settings().items() if key not in ("average", "thresholds")}
    shaping |= {} if piece.logged else {"logged": False}
    folder = runs / f"{piece.name}-{zlib.crc32(json.dumps(shaping, sort_keys=True).encode()):08x}"
    folder.mkdir(parents=True, exist_ok=True)
    print(f"{piece.name}: training; the log is {folder / 'log.txt'}", file=sys.stderr)
    command = [*train_command(piece, data_of(piece.plan), folder), "--out", "run", "--resume"]
    return folder, command, program.result_of(command, folder)


def result_file(
    piece: Piece, program: Program, commands: list[list[str]], nets: dict[Path, int], figures: Json
) -> Json:
    """`nets` has the errors of each run folder."""
    limits = [level * figures["count"] / 100 for level in piece.plan.thresholds]
    limits = limits if piece.logged and not (piece.row.folds or piece.row.variants) else []
    records = [json.loads((run / "run.json").read_text()) for run in nets]
    return {
        "format_version": FORMAT_VERSION,
        "program": program.version(),
        "commands": [shlex.join(["perceptile", *words]) for words in commands],
        "cards": sorted({card for record in records for card in record["devices"]}),
        **figures,
        "runs": [describe_run(run, errors, limits) for run, errors in nets.items()],
        "settings": piece.settings(),
    }


def measure_vote(piece: Piece, program: Program, runs: Path) -> Json:
    nets, vote = {}, ["eval", "--data", data_of(piece.plan)]
    for member in piece.members():
        folder, _, trained = train(member, program, runs)
        nets[folder / "run"] = trained["test_errors"]
        vote.append(f"{folder.name}/{trained['model']}")
    commands = [vote, [*vote, "--average", str(piece.row.average)]] if piece.row.average else [vote]
    plain, *averaged = (program.result_of(command, runs) for command in commands)
    figures = {
        "errors": plain["errors"],
        "averaged_errors": averaged[0]["errors"] if averaged else None,
        "count": plain["count"],
    }
    return result_file(piece, program, commands, nets, figures)


def measure(piece: Piece, program: Program, runs: Path) -> Json:
    folder, command, trained = train(piece, program, runs)
    commands, data = [command], data_of(piece.plan)
    if "members" in trained:
        model, count = "run", trained["count"]
        members = {folder / "run" / one["folder"]: one["errors"] for one in trained["members"]}
        errors = trained["committee"]
        if piece.row.folds:
            # The best epoch is chosen on these same digits, which would flatter an erratic run.
            members = {run: int(history(run)[-1]["validation_errors"]) for run in members}
            errors = sum(members.values())
            count = sum(one.get("count", count) for one in trained["members"])
    else:
        model, errors, count = trained["model"], trained["test_errors"], trained["test_count"]
        members = {folder / "run": errors}
    averaged = None
    if piece.row.average:
        scored = [[model]]
        if piece.row.folds:
            held_out = ["--held-out", *group_flags(piece, folder)]
            scored = [[str(run.relative_to(folder) / "last.safetensors"), *held_out] for run in members]
        commands += [
            ["eval", *words, "--data", data, "--average", str(piece.row.average)] for words in scored
        ]
        averaged = sum(program.result_of(command, folder)["errors"] for command in commands[1:])
    figures = {"errors": errors, "averaged_errors": averaged, "count": count}
    return result_file(piece, program, commands, members, figures)


def chosen(plan: Plan, patterns: list[str]) -> list[Piece]:
    """In the order of the patterns, each of which names pieces or rows."""
    pieces: dict[str, Piece] = {}
    for pattern in patterns or ["*"]:
        found = [one for one in plan.pieces() if fnmatchcase(one.name, pattern) or one.row.name == pattern]
        if not found:
            raise Failure(f"no piece is named {pattern}; see `scripts/reproduce list`")
        pieces |= {one.name: one for one in found}
    return list(pieces.values())


def status(piece: Piece) -> str:
    if result := piece.result():
        return f"{result['errors']} errors in {result['count']}"
    if preset := piece.absent_preset():
        return f"{MISSING}: there is no preset {preset}"
    return f"{MISSING} with today's settings" if piece.file.exists() else MISSING


def run_pieces(pieces: list[Piece], program: Program, runs: Path) -> bool:
    """Returns false if one failed. The others are still measured."""
    if not os.access(program.file, os.X_OK):
        raise Failure(f"cannot run {program.file}; build it, or name it with --program")
    succeeded = True
    for piece in pieces:
        if piece.result() or piece.absent_preset():
            continue
        try:
            result = (measure_vote if piece.row.members else measure)(piece, program, runs)
            write_whole(piece.file, json.dumps(result, indent=2) + "\n")
        except Failure as failure:
            print(f"{piece.name}: {failure}", file=sys.stderr)
            succeeded = False
        except (Stopped, KeyboardInterrupt):
            print(f"{piece.name}: stopped; repeat the command to continue", file=sys.stderr)
            break
    return succeeded


def seconds(text: str) -> float:
    if not float(text) >= 0:
        raise ValueError
    return min(float(text), LONGEST_BUDGET)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/reproduce", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    listing = commands.add_parser("list", help="say which pieces are measured")
    running = commands.add_parser("run", help="measure those that are not, or go on with them")
    writing = commands.add_parser("tables", help="write the page's tables from the result files")
    for command in (listing, running, writing):
        command.add_argument(
            "--results",
            type=Path,
            default=ROOT / "data/results",
            metavar="DIR",
            help="the folder of plan.json and of the result files",
        )
    for command in (listing, running):
        command.add_argument("names", nargs="*", help="of pieces or rows; * and ? are wildcards")
    built = Path(os.environ.get("PERCEPTILE_BUILD", ROOT / "build")) / "bin/perceptile"
    running.add_argument("--program", type=Path, default=built, metavar="FILE", help="the perceptile to run")
    running.add_argument("--device", default="auto", help="as perceptile takes it")
    running.add_argument(
        "--runs", type=Path, default=ROOT / "runs/reproduce", metavar="DIR", help="for the run folders"
    )
    running.add_argument(
        "--budget",
        type=seconds,
        default=LONGEST_BUDGET,
        metavar="SECONDS",
        help="then save and stop, which takes a few more",
    )
    writing.add_argument("--page", type=Path, default=ROOT / "docs/results.md", metavar="FILE")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    plan = Plan.load(arguments.results)
    if arguments.command == "tables":
        write_whole(arguments.page, with_tables(arguments.page.read_text(encoding="utf-8"), plan))
        return 0
    pieces = chosen(plan, arguments.names)
    code = 0
    if arguments.command == "run":
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        program = Program(arguments.program.resolve(), arguments.device, time.monotonic() + arguments.budget)
        if not run_pieces(pieces, program, arguments.runs):
            code = EXIT_FAILED
        elif not all(piece.result() for piece in pieces):
            code = EXIT_UNFINISHED
    for piece in pieces:
        print(f"{piece.name:<30} {status(piece)}")
    return code


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (Failure, OSError) as failure:
        print(f"reproduce: {failure}", file=sys.stderr)
        sys.exit(EXIT_FAILED)
