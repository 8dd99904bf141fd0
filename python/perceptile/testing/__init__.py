"""The testbed for PyTorch kernels. docs/reference/pytorch-kernels.md describes it."""

import json
import os
import shutil
import subprocess
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from perceptile._errors import Error
from perceptile.testing._findings import findings_of
from perceptile.testing._request import Request, StrPath

__all__ = ["Rejected", "Unsupported", "Verdict", "check"]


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
    request = Request.of(task, solution, backward, sizes, arithmetic, device, seed)
    program = _testbed()
    with TemporaryDirectory() as folder:
        file = Path(folder, "findings.json")
        file.write_text(json.dumps(findings_of(request, time_limit)))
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
