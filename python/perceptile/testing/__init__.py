"""The testbed for PyTorch kernels. docs/reference/pytorch-kernels.md describes it."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import sys
import sysconfig
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from perceptile._errors import Error
from perceptile.testing._request import ROUNDOFFS, Request

__all__ = ["Rejected", "Unsupported", "Verdict", "check"]

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Verdict:
    """What `perceptile-testbed verify` would print, and its JSON."""

    text: str
    json: dict[str, Any]

    def __str__(self) -> str:
        return self.text


class Rejected(AssertionError):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict


class Unsupported(Error):
    """The solution may be right, but it could not be judged."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict)
        self.verdict = verdict


def check(
    task: StrPath,
    solution: StrPath | None = None,
    *,
    backward: bool | None = None,
    sizes: Sequence[Mapping[str, int]] = (),
    arithmetic: str | None = None,
    device: str = "cuda",
    seed: int | None = None,
    time_limit: float = 600,
    junit: StrPath | None = None,
) -> Verdict:
    """Judges a solution of a KernelBench task's file, or of a robust-kbench task's folder.

    It returns only for a pass, and otherwise raises Rejected or Unsupported. A fault of the task, of the
    arguments or of the machine raises Error.
    """
    __tracebackhide__ = True
    if arithmetic not in (None, *ROUNDOFFS):
        raise Error(f"the arithmetic is one of {', '.join(ROUNDOFFS)}, not {arithmetic!r}")
    if backward is None:
        backward = solution is not None and Path(solution).stem.startswith("backward")
    if solution is None:
        solution = Path(task, "backward.cu" if backward else "forward.cu") if Path(task).is_dir() else task
    for path in (task, solution):
        if not Path(path).exists():
            raise Error(f"there is no '{path}'")
    seed = secrets.randbits(31) if seed is None else seed
    request = Request(str(task), str(solution), backward, [dict(s) for s in sizes], arithmetic, device, seed)

    program = _testbed()
    with TemporaryDirectory() as folder:
        file = Path(folder, "findings.json")
        file.write_text(json.dumps(_findings(request, file, time_limit)))
        flags = [] if junit is None else ["--junit", str(junit)]
        text, document = (
            subprocess.run([program, "report", file, *form], capture_output=True, text=True)
            for form in ([], ["--json", *flags])
        )
    verdict = Verdict(text.stdout, json.loads(document.stdout))
    if "error" in verdict.json:
        raise Error(verdict.json["error"])
    if verdict.json["verdict"] != "pass":
        raise (Rejected if verdict.json["verdict"] == "reject" else Unsupported)(verdict)
    return verdict


def _testbed() -> str:
    folders = [sysconfig.get_path("scripts"), os.environ.get("PATH", "")]
    program = shutil.which("perceptile-testbed", path=os.pathsep.join(folders))
    if program is None:
        raise Error("perceptile-testbed was not found; put its folder in PATH")
    return program


def _findings(request: Request, file: Path, time_limit: float) -> dict[str, Any]:
    """The worker rewrites the file as each gate starts, with that gate as failed."""
    start = time.monotonic()
    log = file.with_name("log")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}
    command = [sys.executable, "-m", "perceptile.testing._worker", json.dumps(asdict(request)), str(file)]
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment, process_group=0
        ) as worker,
    ):
        try:
            ending = f"ended with exit code {worker.wait(time_limit)}"
        except subprocess.TimeoutExpired:
            ending = f"took over {time_limit:g} s"
        finally:
            if worker.returncode is None:
                os.killpg(worker.pid, signal.SIGKILL)
    ending = f"the worker {ending}\n{log.read_text(errors='replace')[-2000:]}"
    findings: dict[str, Any] = json.loads(file.read_text()) if file.exists() else {"error": ending}
    if "error" in findings:
        raise Error(findings["error"])
    for gate in findings["gates"]:
        gate["detail"] = gate["detail"] or ending
    return findings | {"seconds": time.monotonic() - start}
