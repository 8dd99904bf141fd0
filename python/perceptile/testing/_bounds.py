"""Compares results with the reference in float64, by the bound that docs/reference/check.md gives."""

import copy
import math
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any

import torch

from perceptile.testing._request import ROUNDOFFS, CannotJudge, Fault
from perceptile.testing._tasks import Problem
from perceptile.testing._watch import RandomRounding

TYPE_NAMES = {torch.float64: "fp64", torch.float32: "fp32", torch.float16: "fp16", torch.bfloat16: "bf16"}

_CHUNK = 1 << 26
_MAX_DEPTH = 1 << 20
_PERTURBED_RUNS = 20

Change = Callable[[torch.Tensor], torch.Tensor]


def _chunks(*tensors: torch.Tensor) -> Iterator[tuple[torch.Tensor, ...]]:
    return zip(*(tensor.reshape(-1).split(_CHUNK) for tensor in tensors), strict=True)


def _unchanged(values: torch.Tensor) -> torch.Tensor:
    return values


def _moved(size: float, share: float) -> Change:
    def move(values: torch.Tensor) -> torch.Tensor:
        values = values.contiguous()
        for (part,) in _chunks(values):
            part *= 1 + size * (2 * torch.rand_like(part) - 1) * (torch.rand_like(part) < share)
        return values

    return move


class Expectation:
    def __init__(
        self, problem: Problem, inputs: list[Any], storage: str, arithmetic: str, extreme: bool
    ) -> None:
        self._problem, self._inputs = problem, inputs
        self._operand_roundoff = max(ROUNDOFFS[storage], ROUNDOFFS[arithmetic], 2**-11 if extreme else 0)
        self._sum_roundoff = ROUNDOFFS["fp32" if arithmetic == "tf32" else arithmetic]
        self.results = self._evaluate()
        self._typical = [self._typical_size(result) for result in self.results]
        self._depth = [1.0] * len(self.results)

    def _evaluate(self, change: Change = _unchanged, rounds: bool = False) -> list[torch.Tensor]:
        def widened(item: Any) -> Any:
            if not isinstance(item, torch.Tensor):
                return item
            return (
                change(item.detach().to(torch.float64, copy=True))
                if item.is_floating_point()
                else item.clone()
            )

        model = copy.deepcopy(self._problem.model).double()
        for parameter in model.parameters():
            parameter.data = change(parameter.data)
        inputs = list(map(widened, self._inputs))
        try:
            with RandomRounding() if rounds else nullcontext():
                return [one.detach() for one in self._problem.reference(model, inputs, nullcontext())]
        except RuntimeError as error:
            raise CannotJudge(f"the reference does not run in float64: {error}") from None

    @staticmethod
    def _typical_size(result: torch.Tensor) -> float:
        if result.numel() == 0:
            return 0
        sizes = (
            result.reshape(-1)[torch.randint(result.numel(), (2000,), device=result.device)].double().abs()
        )
        sizes = sizes[sizes.isfinite() & (sizes > 0)]
        return float(sizes.quantile(0.9)) if len(sizes) else 0

    def _relative_bound(self, depth: float) -> float:
        return 4 * self._operand_roundoff + self._sum_roundoff * (8 + 4 * math.sqrt(depth) + depth / 64)

    def _find_depths(self) -> None:
        for rung in range(1, 8):
            share, goes_on = 8.0**-rung, False
            changes = [
                int((moved != result).count_nonzero()) / max(int(result.count_nonzero()), 1)
                for moved, result in zip(self._evaluate(_moved(2**-10, share)), self.results, strict=True)
            ]
            for k, changed in enumerate(changes):
                self._depth[k] = min(
                    max(self._depth[k], -math.log(1 - min(changed, 0.95)) / share), _MAX_DEPTH
                )
                goes_on = goes_on or changed >= 0.5
            if not goes_on:
                return

    def _refine(self, k: int, places: torch.Tensor) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
        """The spread and the noise at these places, which grow with each further run of the reference."""
        expected = self.results[k].reshape(-1)[places].double()

        def distances(change: Change, rounds: bool) -> torch.Tensor:
            return (self._evaluate(change, rounds)[k].reshape(-1)[places] - expected).abs()

        spread = noise = torch.zeros_like(expected)
        for _ in range(_PERTURBED_RUNS):
            yield spread, noise
            spread = spread.fmax(distances(_moved(self._relative_bound(1), 1), rounds=False))
            yield spread, noise
            noise = noise.fmax(distances(_unchanged, rounds=True))
        yield spread, noise

    def _bound(
        self, k: int, dtype: torch.dtype, expected: torch.Tensor, spread: Any = 0, noise: Any = 0
    ) -> torch.Tensor:
        if not dtype.is_floating_point:
            return torch.zeros_like(expected) + spread
        info, size = torch.finfo(dtype), expected.abs().nan_to_num(0, 0, 0)
        least = info.tiny * (info.eps if dtype == torch.float16 else 1)
        terms = size + self._typical[k] + spread / self._relative_bound(1)
        noise = noise * self._sum_roundoff / ROUNDOFFS["fp32"]
        return least + info.eps / 2 * size + 4 * noise + self._relative_bound(self._depth[k]) * terms

    def _suspects(self, k: int, got: torch.Tensor) -> tuple[torch.Tensor, int, float]:
        """The first places that are beyond the bound, their count, and the budget that the rest use."""
        places, count, used = [], 0, 0.0
        for index, (part, expected) in enumerate(_chunks(got, self.results[k])):
            share = _errors(part, expected) / self._bound(k, got.dtype, expected.double()).clamp_min(1e-300)
            beyond = share > 1
            used = max(used, float(share.masked_fill(beyond, 0).max()) if len(share) else 0)
            if count < _CHUNK:
                places.append(beyond.nonzero()[:, 0] + index * _CHUNK)
            count += int(beyond.count_nonzero())
        return torch.cat(places), count, used

    def compare(self, results: list[torch.Tensor], like: list[torch.dtype]) -> float:
        """Returns the share of the error budget that is used."""
        if len(results) != len(self.results):
            raise Fault(f"it gives {len(results)} tensors, and the reference {len(self.results)}")
        used = 0.0
        for k, (got, expected) in enumerate(zip(results, self.results, strict=True)):
            name = "the result" if len(results) == 1 else f"result {k}"
            # A subclass could put off its work until it is compared.
            if type(got) not in (torch.Tensor, torch.nn.Parameter):
                raise Fault(f"{name} is a {type(got).__name__}, and not a plain tensor")
            forms = [
                (list(one.shape), dtype, str(one.device))
                for one, dtype in ((got, got.dtype), (expected, like[k]))
            ]
            if forms[0] != forms[1]:
                raise Fault(f"{name} is {forms[0]}, and the reference gives {forms[1]}")
            used = max(used, self._compare_one(k, got.detach(), name))
        return used

    def _compare_one(self, k: int, got: torch.Tensor, name: str) -> float:
        places, count, used = self._suspects(k, got)
        if count > 0:
            self._find_depths()
            places, count, used = self._suspects(k, got)
        values, expected = got.reshape(-1)[places], self.results[k].reshape(-1)[places].double()
        errors = _errors(values, expected)
        for spread, noise in self._refine(k, places):
            bound = self._bound(k, got.dtype, expected, spread, noise)
            wrong = errors > bound
            if not wrong.any() or errors.isinf().any():
                break
        if wrong.any():
            first = int((errors / bound).nan_to_num(0).argmax())
            raise Fault(
                _complaint(name, got, int(places[first]), float(expected[first]), float(bound[first]))
                + f"; {int(wrong.sum()) + count - len(places)} of {got.numel()} elements are wrong"
                + _advice(float(errors.max()), self._typical[k], got)
            )
        if 4 * int((errors > 0.1 * (expected.abs() + self._typical[k])).sum()) > got.numel() or count > len(
            places
        ):
            raise Inconclusive
        return max(used, float((errors / bound).nan_to_num(0).max())) if count > 0 else used


class Inconclusive(Exception):
    """Rounding moves the results too far to tell right from wrong."""


def _errors(got: torch.Tensor, expected: torch.Tensor) -> torch.Tensor:
    same = (got == expected) | (got.isnan() & expected.isnan())
    return (got.double() - expected.double()).abs().nan_to_num(math.inf, math.inf).masked_fill(same, 0)


def _complaint(name: str, got: torch.Tensor, place: int, expected: float, bound: float) -> str:
    index: list[int] = []
    element = got.reshape(-1)[place : place + 1].clone()
    for size in reversed(got.shape):
        place, rest = divmod(place, size)
        index.insert(0, rest)
    where = f"{name} at {index}" if index else name
    if bool((element.view(torch.uint8) == 0xFF).all()) and got.is_floating_point():
        return (
            f"{where} was not written, or was read from beside an array; the reference gives {expected:.9g}"
        )
    return f"{where} is {float(element):.9g}, and the reference gives {expected:.9g} to within {bound:.2g}"


def _advice(error: float, typical: float, got: torch.Tensor) -> str:
    is_slight = got.dtype == torch.float32 and error < 2**-7 * typical
    return "\nIf it computes in tf32 or a narrower type on purpose, name that as its arithmetic." * is_slight
