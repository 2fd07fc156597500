"""Refuses a run as soon as it is sure to pass the step limit.

The forecast is a lower bound: it counts only code that must run, and trips that are known.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import prod

import numpy as np
from xdsl.dialects.builtin import IndexType, IntegerType, SymbolRefAttr
from xdsl.ir import Operation, OpResult, Region, SSAValue

from xgpu.simulator.attributes import attribute
from xgpu.simulator.errors import Fault
from xgpu.simulator.limits import MAX_CALL_DEPTH
from xgpu.simulator.registry import find_model
from xgpu.simulator.symbols import lookup
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value
from xgpu.xdsl_extras.refusals import Unsupported

_PURE = ("arith.", "affine.apply", "affine.min", "affine.max", "memref.dim", "tensor.dim")
_LONGEST_CHAIN = 32
_DEEPEST_NEST = 2 * MAX_CALL_DEPTH


@dataclass(slots=True)
class Loop:
    """A counted loop, or the batches of a launch, under way."""

    op: Operation
    values: Mapping[int, Value] | None
    """Those of the call that it is in. A launch gets them once its body begins."""
    trips: int
    start: int
    """The steps before it."""
    done: int = 0
    is_forecast: bool = False


def trip_counts(lower: Array, upper: Array, step: Array) -> Array:
    distance = upper.astype(np.uint64) - lower.astype(np.uint64)
    trips = (distance - 1) // np.maximum(step, 1).astype(np.uint64) + 1
    return np.where(lower < upper, trips, 0)


def refuse_if_too_long(threads: Threads, loops: Sequence[Loop], limit: int) -> None:
    """Looks at each loop once, so it takes less time than the steps that it counts."""
    for loop in loops:
        if loop.is_forecast or loop.values is None or (region := _body(loop.op)) is None:
            continue
        loop.is_forecast = True
        forecast = _Forecast(threads, region, loop.values)
        if (least := loop.start + loop.trips * forecast.steps(region)) > limit:
            op = loop.op if loop.trips > 1 else forecast.longest[1] or loop.op
            raise Fault.at(
                op,
                f"this takes at least {least} steps, which is past the limit of {limit} steps; "
                "--max-steps raises it",
            )


def _callee(op: Operation) -> Operation | None:
    name = attribute(op, "kernel" if op.name == "gpu.launch_func" else "callee")
    return lookup(op, name) if isinstance(name, SymbolRefAttr) else None


def _body(op: Operation) -> Region | None:
    owner = op if op.regions else _callee(op)
    return owner.regions[0] if owner is not None and owner.regions else None


class _Forecast:
    """For a region that runs many times, from the values that are the same each time."""

    def __init__(self, threads: Threads, region: Region, values: Mapping[int, Value]):
        self._threads, self._region, self._values = threads, region, values
        self._known: dict[SSAValue, Value] = {}
        self._calls: dict[object, int] = {}
        self.longest: tuple[int, Operation | None] = 0, None

    def steps(self, region: Region, depth: int = 0) -> int:
        if (block := region.first_block) is None or depth > _DEEPEST_NEST:
            return 0
        total = 0
        for op in block.ops:
            total += 1
            if op.regions or op.name in ("func.call", "llvm.call"):
                total += (inner := self._steps_within(op, depth + 1))
                if depth == 0 and inner > self.longest[0]:
                    self.longest = inner, op
        return total or 1

    def _steps_within(self, op: Operation, depth: int) -> int:
        if not op.regions:
            return self._call(op, depth)
        if op.name == "scf.if" and (flag := self._value(op.operands[0])) is not None:
            return self.steps(op.regions[0 if flag.any() else 1], depth) if flag.size == 1 else 0
        if op.name in ("scf.execute_region", "memref.alloca_scope", "gpu.launch"):
            return self.steps(op.regions[0], depth)
        return (trips := self._trips(op)) and trips * self.steps(op.regions[0], depth)

    def _trips(self, op: Operation) -> int:
        if (model := find_model(op)) is None or model.bounds is None:
            return 0
        carried = 0 if op.name == "affine.parallel" else len(op.results)
        operands = [self._value(each) for each in op.operands[: len(op.operands) - carried]]
        if all(each is not None for each in operands):
            with suppress(Fault, Unsupported):
                bounds = model.bounds(op)(self._threads, operands)
                return prod(int(trip_counts(*each).min()) for each in bounds)
        return 0

    def _call(self, op: Operation, depth: int) -> int:
        if (region := _body(op)) is None or not (region.first_block and region.first_block.ops):
            return 0
        arguments = [self._value(each) for each in op.operands]
        key = region, *(x.tobytes() if isinstance(x, np.ndarray) else id(x) for x in arguments)
        if key not in self._calls:
            caller = self._known, self._values
            self._calls[key] = 0
            self._known = dict(zip(region.first_block.args, arguments, strict=False))
            self._values = {}
            self._calls[key] = self.steps(region, depth)
            self._known, self._values = caller
        return self._calls[key]

    def _value(self, value: SSAValue, depth: int = 0) -> Value:
        """None unless it is known, and a buffer or an integer."""
        if value not in self._known:
            self._known[value] = None if depth > _LONGEST_CHAIN else self._find(value, depth)
        return self._known[value]

    def _find(self, value: SSAValue, depth: int) -> Value:
        owner = value.owner
        is_parameter = owner.parent is self._region and _is_function(self._region.parent)
        if id(value) in self._values and (is_parameter or not self._region.is_ancestor(owner)):
            return self._values[id(value)]
        if not (
            isinstance(value, OpResult)
            and isinstance(value.type, IndexType | IntegerType)
            and value.op.name.startswith(_PURE)
            and len(value.op.results) == 1
            and (model := find_model(value.op))
        ):
            return None
        operands = [self._value(each, depth + 1) for each in value.op.operands]
        if all(each is not None for each in operands):
            with suppress(Fault, Unsupported):
                return model.prepare(value.op)(self._threads, *operands)
        return None


def _is_function(op: Operation | None) -> bool:
    return op is not None and attribute(op, "function_type") is not None
