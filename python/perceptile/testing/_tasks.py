"""KernelBench's and robust-kbench's tasks, in one form."""

import copy
import hashlib
import importlib.util
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.utils._pytree import tree_flatten

from perceptile._errors import Error
from perceptile.testing._request import Fault, Request

Watch = AbstractContextManager[Any]
# Takes a module, its inputs, and what to enter around the work that is judged.
Call = Callable[[torch.nn.Module, list[Any], Watch], list[torch.Tensor]]


@dataclass
class Problem:
    """A task at one set of sizes."""

    name: str
    model: torch.nn.Module
    make_own_model: Callable[[], torch.nn.Module]
    make_inputs: Callable[[], list[Any]]
    reference: Call
    solution: Call


def load_module(file: Path, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, file)
    if spec is None or spec.loader is None:
        raise Error(f"'{file}' is not a Python file")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def tensors_in(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_flatten(value)[0] if isinstance(leaf, torch.Tensor)]


def _forward(model: torch.nn.Module, inputs: list[Any], watch: Watch, **keywords: Any) -> list[torch.Tensor]:
    with torch.no_grad(), watch:
        return tensors_in(model(*inputs, **keywords))


class Task:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.device = torch.device(request.device)
        self.solution: Any = None

    def load_solution(self) -> str:
        """Returns the name of what is judged."""
        raise NotImplementedError

    def problems(self) -> Iterator[Problem]:
        raise NotImplementedError

    def _seeded(self, make: Callable[[], torch.nn.Module]) -> torch.nn.Module:
        torch.manual_seed(self.request.seed)
        return make().to(self.device)

    def _drawn(self, make: Callable[[], list[Any]]) -> list[Any]:
        # The host would take many seconds for a task's gigabytes.
        with self.device if self.device.type == "cuda" else nullcontext():
            return [item.to(self.device) if isinstance(item, torch.Tensor) else item for item in make()]


class KernelBenchTask(Task):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        # Where the file holds the solution too, only load_solution may run its code.
        self.module = (
            None
            if request.task == request.solution
            else self._checked(load_module(Path(request.task), "task"))
        )
        if request.backward:
            raise Error("only a robust-kbench task has a backward")

    def _checked(self, module: ModuleType) -> ModuleType:
        names = ["Model", "get_inputs", "get_init_inputs", *itertools.chain(*self.request.sizes)]
        if missing := [name for name in names if not hasattr(module, name)]:
            raise Error(f"'{self.request.task}' does not define {', '.join(missing)}")
        return module

    def load_solution(self) -> str:
        module = load_module(Path(self.request.solution), "solution")
        if not hasattr(module, "ModelNew"):
            raise Fault("it does not define ModelNew")
        self.module, self.solution = self.module or self._checked(module), module.ModelNew
        return "ModelNew"

    def problems(self) -> Iterator[Problem]:
        module: Any = self.module
        for sizes in self.request.sizes or [{}]:
            own_sizes = {name: getattr(module, name) for name in sizes}
            vars(module).update(sizes)
            yield Problem(
                name=_text_of(
                    sizes or {name: size for name, size in vars(module).items() if type(size) is int}
                ),
                model=self._seeded(lambda: module.Model(*module.get_init_inputs())),
                make_own_model=partial(self._seeded, lambda: self.solution(*module.get_init_inputs())),
                make_inputs=partial(self._drawn, module.get_inputs),
                reference=_forward,
                solution=_forward,
            )
            vars(module).update(own_sizes)


class RobustTask(Task):
    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self.direction = "backward" if request.backward else "forward"
        files = [Path(request.task, name.format(self.direction)) for name in ("func_{}.py", "config_{}.json")]
        if missing := [file.name for file in files if not file.exists()]:
            raise Error(f"'{request.task}' has no {' and no '.join(missing)}")
        self.module: Any = load_module(files[0], "task")
        self.configs = json.loads(files[1].read_text())

    def load_solution(self) -> str:
        file = Path(self.request.solution)
        if file.suffix == ".py":
            module = load_module(file, "solution")
        else:
            from torch.utils.cpp_extension import load

            name = "perceptile_" + hashlib.sha256(file.read_bytes()).hexdigest()[:16]
            module = load(name, [str(file)], extra_cuda_cflags=["-O3"])
        if not hasattr(module, self.direction):
            raise Fault(f"it does not define {self.direction}")
        self.solution = getattr(module, self.direction)
        return self.direction

    def problems(self) -> Iterator[Problem]:
        parts = ("input", "init", "shared")
        single, multi = (
            [self.configs[f"{kind}_{part}_configs"] for part in parts] for kind in ("single", "multi")
        )
        settings = [*itertools.product(*single), *itertools.product(*multi)]
        if self.request.sizes:
            if unknown := set().union(*self.request.sizes).difference(*settings[0]):
                raise Error(f"the task has no size {', '.join(sorted(unknown))}")
            settings = [
                tuple({name: sizes.get(name, value) for name, value in part.items()} for part in settings[0])
                for sizes in self.request.sizes
            ]
        for index, (of_inputs, of_init, shared) in enumerate(settings):
            if settings.index(settings[index]) < index:
                continue
            model = self._seeded(partial(self.module.Model, **of_init, **shared))
            draw = partial(self._drawn, partial(self.module.get_inputs, **of_inputs, **shared))
            backward = self.request.backward
            yield Problem(
                name=_text_of(of_inputs | of_init | shared),
                model=model,
                make_own_model=partial(copy.deepcopy, model),
                make_inputs=partial(self._with_gradient, model, draw) if backward else draw,
                reference=self._reference_backward if backward else _forward,
                solution=self._own_backward if backward else partial(_forward, fn=self.solution),
            )

    @staticmethod
    def _with_gradient(model: torch.nn.Module, draw: Callable[[], list[Any]]) -> list[Any]:
        inputs = draw()
        return [*inputs, torch.randn_like(_forward(model, inputs, nullcontext())[0])]

    @staticmethod
    def _gradients(
        model: torch.nn.Module, inputs: list[Any], watch: Watch, **keywords: Any
    ) -> list[torch.Tensor]:
        *arguments, gradient = (
            item.detach().requires_grad_(item.is_floating_point()) if isinstance(item, torch.Tensor) else item
            for item in inputs
        )
        output = model(*arguments, **keywords)
        leaves = [leaf for leaf in (*tensors_in(arguments), *model.parameters()) if leaf.requires_grad]
        with watch:
            found = torch.autograd.grad(output, leaves, gradient.detach(), allow_unused=True)
        return [
            torch.zeros_like(leaf) if one is None else one for leaf, one in zip(leaves, found, strict=True)
        ]

    _reference_backward = _gradients

    def _own_backward(self, model: torch.nn.Module, inputs: list[Any], watch: Watch) -> list[torch.Tensor]:
        function = self.module.AutogradFunction
        function.backward_fn = staticmethod(self.solution)
        return self._gradients(model, inputs, watch, fn=function.apply)


def _text_of(sizes: dict[str, Any]) -> str:
    return ",".join(f"{name}={size}" for name, size in sizes.items()) or "the task's sizes"
