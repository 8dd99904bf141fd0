"""Sees every PyTorch operator that a call runs, an extension's too."""

import time
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from perceptile.testing._request import Fault
from perceptile.testing._tasks import tensors_in

GUARD_BYTES = 4096
# NaN in every floating-point type, and -1 in every signed one.
POISON = 0xFF

_UNSET = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_FILLED = {"zeros", "zeros_like", "new_zeros", "ones", "ones_like", "full", "full_like", "new_full"}
_MOVING = {
    "clone",
    "copy_",
    "_to_copy",
    "fill_",
    "zero_",
    "_unsafe_view",
    "_reshape_alias",
    "_local_scalar_dense",
}


def _name_of(operator: Any) -> str:
    return str(operator.overloadpacket.__name__)


def _is_custom(operator: Any) -> bool:
    return not str(operator).startswith(("aten.", "prim", "profiler."))


def _is_view(operator: Any) -> bool:
    return any(result.alias_info and not result.alias_info.is_write for result in operator._schema.returns)


def _span_of(tensor: torch.Tensor) -> int:
    """In bytes."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return int((last + 1) * tensor.element_size()) if tensor.numel() else 0


class Guarded:
    """A tensor of poison, between two bands of it."""

    def __init__(self, like: torch.Tensor) -> None:
        size = 2 * GUARD_BYTES + _span_of(like)
        self._bytes = torch.full((size,), POISON, dtype=torch.uint8, device=like.device)
        inside = self._bytes[GUARD_BYTES : size - GUARD_BYTES].view(like.dtype)
        self.tensor = inside.as_strided(like.shape, like.stride())

    def require_intact(self, what: str) -> None:
        for side, band in ("before", self._bytes[:GUARD_BYTES]), ("past", self._bytes[-GUARD_BYTES:]):
            if not bool((band == POISON).all()):
                raise Fault(f"it writes {side} {what}, of shape {list(self.tensor.shape)}")


class GuardedMemory(TorchDispatchMode):
    """Each tensor that is allocated lies between guard bands, and holds poison unless it is filled."""

    def __init__(self) -> None:
        super().__init__()
        self.allocated: list[Guarded] = []

    def _look_inside(self, operator: Any, arguments: Any, keywords: Any) -> Any:
        """A mode is off while it handles an operator, so this enters it again, and dispatches below it."""
        on_gpu = any(one.is_cuda for one in tensors_in((arguments, keywords)))
        key = torch._C.DispatchKey.CUDA if on_gpu else torch._C.DispatchKey.CPU
        with self:
            return operator.redispatch(torch._C.DispatchKeySet(key), *arguments, **keywords)

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if _is_custom(operator):
            return self._look_inside(operator, arguments, keywords or {})
        result = operator(*arguments, **(keywords or {}))
        name = _name_of(operator)
        if (
            name not in _UNSET | _FILLED
            or result.numel() == 0
            or result.layout != torch.strided
            or result.is_meta
        ):
            return result
        self.allocated.append(guarded := Guarded(result))
        return guarded.tensor if name in _UNSET else guarded.tensor.copy_(result)


class RandomRounding(TorchDispatchMode):
    """Rounds each operator's float64 results up or down to fp32's precision. What fp32 can hold is kept.

    A hash of the value chooses the direction, so that equal values stay equal.
    """

    _DROPPED_BITS = (1 << 29) - 1

    def __init__(self) -> None:
        super().__init__()
        self._multiplier = 2 * int(torch.randint(1 << 62, ())) + 1

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        result = operator(*arguments, **(keywords or {}))
        for one in () if _is_view(operator) else tensors_in(result):
            if one.dtype == torch.float64 and one.layout == torch.strided:
                bits = one.view(torch.int64)
                bits.add_(bits * self._multiplier < 0, alpha=self._DROPPED_BITS)
                bits &= ~self._DROPPED_BITS
        return result


@dataclass
class _Written:
    tensor: torch.Tensor
    checksum: tuple[float, bool]
    is_own: bool

    def holds(self, other: torch.Tensor) -> bool:
        return bool(0 <= other.data_ptr() - self.tensor.data_ptr() < _span_of(self.tensor))


def _checksum(tensor: torch.Tensor) -> tuple[float, bool]:
    if not tensor.is_floating_point():
        return float(tensor.sum()), False
    return float(tensor.nansum().nan_to_num()), bool(tensor.isnan().any())


class Provenance(GuardedMemory):
    """Finds what a call computes by PyTorch's operators, and what by kernels of its own.

    Such a kernel shows as a tensor that has changed since the last operator wrote it.
    """

    def __init__(self) -> None:
        super().__init__()
        # Each operator that computes, with the size of its largest operand.
        self.operators: set[tuple[str, int]] = set()
        self._written: list[_Written] = []

    def is_own(self, tensor: torch.Tensor) -> bool:
        known = [one for one in self._written if one.holds(tensor)]
        return bool(known) and (known[-1].is_own or _checksum(known[-1].tensor) != known[-1].checksum)

    def has_seen(self, tensor: torch.Tensor) -> bool:
        return any(one.holds(tensor) for one in self._written)

    def __torch_dispatch__(self, operator: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        if _is_view(operator) or _is_custom(operator):
            return super().__torch_dispatch__(operator, types, arguments, keywords)
        name, operands = _name_of(operator), tensors_in((arguments, keywords))
        allocates = name in _UNSET | _FILLED
        is_own = not allocates and any(map(self.is_own, operands))
        result = super().__torch_dispatch__(operator, types, arguments, keywords)
        if not allocates and name not in _MOVING:
            self.operators.add((name.rstrip("_"), max((one.numel() for one in operands), default=0)))
        written = [] if name in {"_unsafe_view", "_reshape_alias"} else tensors_in(result)
        self._written += [_Written(one, _checksum(one), is_own) for one in written]
        return result


class Untouched:
    """What the judging rests on, as it is before the solution is loaded."""

    def __init__(self) -> None:
        owners = {
            "time": time,
            "torch": torch,
            "torch.Tensor": torch.Tensor,
            "torch.cuda": torch.cuda,
            "torch.cuda.Event": torch.cuda.Event,
            "torch.cuda.Stream": torch.cuda.Stream,
            "torch.nn.functional": torch.nn.functional,
        }
        self._functions = [
            (label, owner, name, self._look_up(owner, name))
            for label, owner in owners.items()
            for name in (dir(owner) if isinstance(owner, type) else list(vars(owner)))
            if not name.startswith("_") and callable(self._look_up(owner, name))
        ]

    @staticmethod
    def _look_up(owner: Any, name: str) -> Any:
        """Without binding a method, which would give a new object each time."""
        scopes = owner.__mro__ if isinstance(owner, type) else [owner]
        return next((vars(scope)[name] for scope in scopes if name in vars(scope)), None)

    def require(self) -> None:
        for label, owner, name, function in self._functions:
            found = self._look_up(owner, name)
            # PyTorch's compiler wraps a few of its own functions when it is imported.
            code = getattr(found, "__code__", None)
            if found is not function and not (code and code.co_filename.startswith(torch.__path__[0])):
                raise Fault(f"it replaces {label}.{name}")
