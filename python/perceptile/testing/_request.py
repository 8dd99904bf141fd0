"""What the worker is asked. This does not import PyTorch."""

import shlex
from dataclasses import dataclass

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
