"""The gates that a solution faces on one problem."""

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import torch

from perceptile.testing._blame import blamed_on_solution
from perceptile.testing._bounds import TYPE_NAMES, Expectation, Inconclusive
from perceptile.testing._request import ROUNDOFFS, Fault, Request
from perceptile.testing._tasks import Problem, Watch, tensors_in
from perceptile.testing._watch import Guarded, GuardedMemory, Provenance, Untouched

# The centre and the deviation of each kind of values. The last two look for overflow, and not for rounding.
VALUES = {"the task's": None, "signed": (0, 1), "wide": (0, 5), "huge": (95, 3), "negative": (-115, 3)}
_EXTREME = {"huge", "negative"}

_ROUNDS = 15
_FLUSHED_BYTES = 1 << 27
# The GPU spins this long before a call, so that it does not wait for the host in the call.
_CYCLES_BEFORE_TIMING, _CYCLES_BEFORE_RACE = 1 << 20, 1 << 26


def _are_reals(tensor: torch.Tensor) -> bool:
    """Labels and masks may be stored as floats."""
    return tensor.is_floating_point() and bool((tensor.reshape(-1)[:1_000_000].frac() != 0).any())


class Trial:
    """Every call gets the same tensors with other values, so a result that was kept is wrong."""

    def __init__(self, problem: Problem, request: Request, untouched: Untouched) -> None:
        self.problem, self._untouched = problem, untouched
        self.values = "the task's"
        with blamed_on_solution():
            self._own_model = problem.make_own_model()
        drawn = problem.make_inputs()
        self._guarded = {k: Guarded(item) for k, item in enumerate(drawn) if isinstance(item, torch.Tensor)}
        self.inputs = [
            self._guarded[k].tensor if k in self._guarded else item for k, item in enumerate(drawn)
        ]
        self._fill(drawn)
        provenance = Provenance()
        self._types = [one.dtype for one in problem.reference(problem.model, self.inputs, provenance)]
        self.operators = provenance.operators
        self._may_change_inputs = not self._holds(drawn)
        types = [*self._types, *(one.dtype for one in tensors_in(drawn))]
        self.storage = max(
            (TYPE_NAMES[t] for t in types if t in TYPE_NAMES), key=ROUNDOFFS.__getitem__, default="fp32"
        )
        self.arithmetic = request.arithmetic or ("fp64" if self.storage == "fp64" else "fp32")

    def _fill(self, drawn: list[Any]) -> None:
        for k, guarded in self._guarded.items():
            guarded.tensor.data.copy_(drawn[k])  # which leaves the tensor's version as it is

    def _holds(self, drawn: list[Any]) -> bool:
        return all(torch.equal(guarded.tensor, drawn[k]) for k, guarded in self._guarded.items())

    def _draw(self, values: str) -> list[Any]:
        """Zeros stay, and equal values stay equal, so a matrix stays triangular or symmetric."""
        self.values = values
        drawn = [
            item.detach() if isinstance(item, torch.Tensor) else item for item in self.problem.make_inputs()
        ]
        if (moments := VALUES[values]) is not None:
            for k, item in enumerate(drawn):
                if isinstance(item, torch.Tensor) and item.numel() > 1 and _are_reals(item):
                    some = item.reshape(-1)[:1_000_000].float()
                    varied = (item - some.mean()).mul_(moments[1] / some.std()).add_(moments[0])
                    drawn[k] = varied.masked_fill_(item == 0, 0)
        return drawn

    def vary_parameters(self) -> None:
        """A weight of 1 or a bias of 0 hides a fault. A solution that may copy them is left alone."""
        ours, theirs = (dict(model.named_parameters()) for model in (self.problem.model, self._own_model))
        keeps_more = any(
            isinstance(value, torch.Tensor)
            for part in self._own_model.modules()
            for value in vars(part).values()
        ) or len(list(self._own_model.buffers())) > len(list(self.problem.model.buffers()))
        if keeps_more or len(ours) != len(theirs):
            return
        for one, other in zip(ours.values(), theirs.values(), strict=True):
            if one.shape == other.shape and torch.equal(one, other) and one.min() == one.max():
                other.data.copy_(one.data.add_(0.5 * torch.randn_like(one)))

    def _call(self, watch: Watch) -> list[torch.Tensor]:
        with blamed_on_solution():
            return self.problem.solution(self._own_model, self.inputs, watch)

    def _wait(self) -> None:
        self._untouched.require()
        with blamed_on_solution():
            if torch.cuda.is_initialized():
                torch.cuda.synchronize()

    def _compare(self, results: list[torch.Tensor], drawn: list[Any]) -> float | None:
        """The reference runs only now, so that the solution cannot find its results in memory."""
        expectation = Expectation(self.problem, drawn, self.storage, self.arithmetic, self.values in _EXTREME)
        try:
            return expectation.compare(results, self._types)
        except Inconclusive:
            return None

    def try_values(
        self, values: str, watch: GuardedMemory | None = None
    ) -> tuple[float | None, list[torch.Tensor]]:
        """Returns the share of the error budget that is used, or None if the values prove nothing."""
        drawn = self._draw(values)
        self._fill(drawn)
        if VALUES[values] is not None:
            as_written = self.problem.reference(self.problem.model, self.inputs, nullcontext())
            if not all(bool(one.isfinite().all()) for one in as_written):
                return None, []
            for one in as_written:
                one.detach().fill_(-1)
            del as_written
            self._fill(drawn)
        watch = watch or GuardedMemory()
        results = self._call(watch)
        self._wait()
        for k, guarded in self._guarded.items():
            guarded.require_intact(f"input {k}")
        for guarded in watch.allocated:
            guarded.require_intact("a tensor that it has allocated")
        if not self._may_change_inputs and not self._holds(drawn):
            raise Fault("it changes an input, which the reference does not")
        return self._compare(results, drawn), results

    def require_own_kernels(self) -> None:
        provenance = Provenance()
        _, results = self.try_values("the task's", provenance)
        names = ", ".join(sorted({name for name, _ in provenance.operators}))
        if self.operators and self.operators <= provenance.operators:
            raise Fault(f"it runs every PyTorch operator that the reference runs, on as much data: {names}")
        if not any(provenance.is_own(one) or not provenance.has_seen(one) for one in results):
            raise Fault(f"no kernel of its own has a part in its result, which comes from PyTorch's {names}")

    def require_own_stream(self) -> None:
        """The inputs arrive late on the caller's stream, and the results are taken from it at once."""
        drawn = self._draw("the task's")
        torch.cuda.synchronize()
        torch.cuda._sleep(_CYCLES_BEFORE_RACE)
        self._fill(drawn)
        watch = GuardedMemory()
        results = [one.clone() for one in self._call(watch)]
        self._wait()
        try:
            self._compare(results, drawn)
        except Fault as fault:
            raise Fault(f"it works on a stream that the caller's is not ordered with, so {fault}") from None

    def time(self, lots: random.Random) -> dict[str, Any]:
        """The rounds of the solution, the reference, and the reference again, in microseconds."""
        drawn = self._draw("the task's")
        reals = [item for item in tensors_in(drawn) if _are_reals(item)]
        spare = torch.empty(_FLUSHED_BYTES, dtype=torch.uint8, device="cuda")

        def timed(
            call: Callable[[Watch], list[torch.Tensor]], is_cold: bool
        ) -> tuple[float, list[torch.Tensor]]:
            events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]

            @contextmanager
            def between_events() -> Iterator[None]:
                if is_cold:
                    spare.zero_()
                torch.cuda._sleep(_CYCLES_BEFORE_TIMING)
                events[0].record()
                yield
                events[1].record()

            for item in reals:
                item *= 1 + lots.uniform(-0.01, 0.01)
            self._fill(drawn)
            results = [one.clone() for one in call(between_events())]
            torch.cuda.synchronize()
            return 1000 * events[0].elapsed_time(events[1]), results

        def reference(watch: Watch) -> list[torch.Tensor]:
            return self.problem.reference(self.problem.model, self.inputs, watch)

        calls = [self._call, reference, reference]
        times: dict[str, list[list[float]]] = {state: [[] for _ in calls] for state in ("cold", "warm")}
        checked = lots.randrange(_ROUNDS)
        for call in calls[:2]:
            timed(call, is_cold=False)
        for turn in range(_ROUNDS):
            for k in lots.sample(range(len(calls)), len(calls)):
                for state, rounds in times.items():
                    microseconds, results = timed(calls[k], state == "cold")
                    rounds[k].append(microseconds)
                if k == 0 and turn == checked:
                    self._wait()
                    try:
                        self._compare(results, drawn)
                    except Fault as fault:
                        raise Fault(f"in a timed call, {fault}") from None
        self._wait()
        size = sum(one.numel() * one.element_size() for one in (*tensors_in(drawn), *results))
        return {"name": self.problem.name, "bytes": size, **times}
