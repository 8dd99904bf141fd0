"""What the worker is asked. This does not import PyTorch."""

import os
import secrets
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from perceptile._errors import Error

StrPath = str | os.PathLike[str]

ROUNDOFFS = {"fp64": 2**-53, "fp32": 2**-24, "tf32": 2**-11, "fp16": 2**-11, "bf16": 2**-8}


@dataclass(frozen=True)
class Request:
    task: str
    solution: str
    backward: bool
    sizes: list[dict[str, int]]
    arithmetic: str | None
    device: str
    seed: int

    @classmethod
    def of(
        cls,
        task: StrPath,
        solution: StrPath | None,
        backward: bool | None,
        sizes: Sequence[Mapping[str, int]],
        arithmetic: str | None,
        device: str,
        seed: int | None,
    ) -> Self:
        """Checks the user's arguments, and fills in the defaults."""
        if arithmetic not in (None, *ROUNDOFFS):
            raise Error(f"the arithmetic is one of {', '.join(ROUNDOFFS)}, not {arithmetic!r}")
        if backward is None:
            backward = solution is not None and Path(solution).stem.startswith("backward")
        if solution is None:
            solution = (
                Path(task, "backward.cu" if backward else "forward.cu") if Path(task).is_dir() else task
            )
        for path in (task, solution):
            if not Path(path).exists():
                raise Error(f"there is no '{path}'")
        seed = secrets.randbits(31) if seed is None else seed
        return cls(str(task), str(solution), backward, [dict(s) for s in sizes], arithmetic, device, seed)

    def command(self) -> str:
        words = ["python", "-m", "perceptile.testing", self.task, self.solution, "--seed", str(self.seed)]
        for sizes in self.sizes:
            words += ["--shape", ",".join(f"{name}={size}" for name, size in sizes.items())]
        words += ["--backward"] * self.backward
        words += ["--arithmetic", self.arithmetic] if self.arithmetic else []
        return shlex.join(words + (["--device", self.device] if self.device != "cuda" else []))


class Fault(Exception):
    """Ends a gate with a rejection."""


class CannotJudge(Exception):
    """Ends the check with the verdict `unsupported`."""
