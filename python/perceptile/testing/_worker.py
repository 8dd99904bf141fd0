"""The process that loads the solution. It writes its findings for `perceptile-testbed report`."""

import json
import random
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from perceptile._errors import Error
from perceptile.testing._blame import blamed_on_solution
from perceptile.testing._gates import VALUES, Trial
from perceptile.testing._request import CannotJudge, Fault, Request
from perceptile.testing._tasks import KernelBenchTask, RobustTask
from perceptile.testing._watch import Untouched

GATES = ("build", "rounding", "kernels", "streams", "timing")

_ACTIVATIONS = {"relu", "tanh", "gelu", "silu", "sigmoid"}
_SLOPES = {"threshold_backward", "tanh_backward", "gelu_backward", "silu_backward", "sigmoid_backward"}
# Each of our operations, the operators that make it up, and those that it may have as well.
_OPERATIONS = [
    ("gemm", {"mm"}, set()),
    ("linear-forward", {"addmm"}, _ACTIVATIONS),
    ("linear-backward", {"mm", "sum"}, _SLOPES),
    ("loss", {"_log_softmax", "nll_loss_forward"}, set()),
    ("loss", {"_log_softmax_backward_data", "nll_loss_backward"}, set()),
    *(("activation-forward", {name}, set()) for name in _ACTIVATIONS),
    *(("activation-backward", {name}, set()) for name in _SLOPES),
]


def note_for(operators: set[str]) -> str:
    for name, needed, allowed in _OPERATIONS:
        if needed <= operators <= needed | allowed:
            return (
                f"It has the shape of the operation {name}. To train with its CUDA kernel, launch that "
                f"from the file that `perceptile-testbed new {name}` prints, and pass the file to "
                "`perceptile train --kernel`."
            )
    return ""


class Worker:
    def __init__(self, request: Request, file: Path) -> None:
        self.request, self.file = request, file
        self.on_gpu = torch.device(request.device).type == "cuda"
        if self.on_gpu and not torch.cuda.is_available():
            raise Error("PyTorch finds no GPU")
        if self.on_gpu:
            torch.cuda.set_device(torch.device(request.device).index or 0)
        self.gates = {
            name: {"name": name, "status": "not run", "detail": "an earlier gate failed", "seconds": 0.0}
            for name in GATES
        }
        self.findings: dict[str, Any] = {
            "file": request.solution,
            "seed": request.seed,
            "replay": request.command(),
            "gates": list(self.gates.values()),
            "baseline": "PyTorch",
            "tried": [],
            "timed": [],
        }
        if self.on_gpu:
            self.findings["card"] = torch.cuda.get_device_name()
        self.untouched = Untouched()
        self.task = (RobustTask if Path(request.task).is_dir() else KernelBenchTask)(request)
        self.clock = time.monotonic
        self.budgets: list[float] = []
        self.trial: Trial | None = None

    def save(self) -> None:
        self.file.write_text(json.dumps(self.findings))

    def gate(self, name: str, check: Callable[[], str]) -> None:
        gate: dict[str, Any] = self.gates[name]
        earlier = dict(gate)
        gate.update(status="fail", detail="")
        self.save()
        start = self.clock()
        try:
            gate.update(detail=check(), status="pass")
        except Fault as fault:
            gate["detail"] = str(fault)
            if self.trial is not None:
                gate["case"] = f"{self.trial.problem.name}, with {self.trial.values} values"
            raise
        except (CannotJudge, torch.cuda.OutOfMemoryError):
            gate.update(earlier)
            raise
        finally:
            gate["seconds"] += self.clock() - start

    def build(self) -> str:
        with blamed_on_solution():
            self.name = self.task.load_solution()
        self.untouched.require()
        return f"{self.name}, against the task's model in float64"

    def rounding(self, make: Callable[[], Trial]) -> str:
        self.trial = None
        trial = self.trial = make()
        self.findings["kernel"] = {
            "name": self.name,
            "operation": Path(self.request.task).absolute().stem,
            "storage": trial.storage,
            "arithmetic": trial.arithmetic,
        }
        used = [trial.try_values("the task's")[0]]
        trial.vary_parameters()
        used += [trial.try_values(values)[0] for values in VALUES]
        if used[0] is None:
            raise CannotJudge("rounding moves the results too far to tell right from wrong")
        self.budgets += [share for share in used if share is not None]
        self.gates["rounding"]["budget_used"] = max(self.budgets)
        self.findings["tried"].append(trial.problem.name)
        return f"{len(self.budgets)} cases, in poisoned memory between guard bands"

    def kernels(self) -> str:
        assert self.trial is not None
        self.trial.require_own_kernels()
        self.findings["note"] = note_for({name for name, _ in self.trial.operators})
        return "its results come from kernels of its own"

    def streams(self) -> str:
        assert self.trial is not None
        self.trial.require_own_stream()
        return "its work is ordered with the caller's stream"

    def timing(self) -> str:
        assert self.trial is not None
        self.findings["timed"].append(self.trial.time(random.Random(self.request.seed)))
        count = len(self.findings["timed"])
        return f"{count} {'case' if count == 1 else 'cases'}, with the results checked"

    def run(self) -> None:
        try:
            self.gate("build", self.build)
            for name in () if self.on_gpu else ("streams", "timing"):
                self.gates[name]["detail"] = "it needs a GPU"
            for problem in self.task.problems():
                self.gate(
                    "rounding", partial(self.rounding, partial(Trial, problem, self.request, self.untouched))
                )
                self.gate("kernels", self.kernels)
                if self.on_gpu:
                    self.gate("streams", self.streams)
                    self.gate("timing", self.timing)
        except Fault:
            self.findings["timed"] = []
        except (CannotJudge, torch.cuda.OutOfMemoryError) as reason:
            self.findings["reason"] = f"{reason}\nOther sizes can be named in place of the task's."
            for gate in self.gates.values():
                gate["detail"] = "it could not be judged" if gate["status"] == "not run" else gate["detail"]
        self.save()


def main(request: str, file: str) -> None:
    try:
        Worker(Request(**json.loads(request)), Path(file)).run()
    except Error as error:
        Path(file).write_text(json.dumps({"error": str(error)}))
    except Exception:
        Path(file).write_text(json.dumps({"error": f"the task could not be run:\n{traceback.format_exc()}"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
