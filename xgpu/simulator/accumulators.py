"""Finds an op that reads the result of a wgmma before the wait for it.

The result is computed at once, as one array. Registers are views of that array, so it shows
where they came from however they are passed around.
"""

import numpy as np
from xdsl.ir import Operation
from xdsl.traits import IsTerminator

from xgpu.simulator.registry import Step
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, Value
from xgpu.xdsl_extras.diagnostics import Diagnostic

WGMMA_OPS = (
    "nvvm.wgmma.mma_async",
    "nvvm.wgmma.mma_async.rs",
    "nvgpu.warpgroup.mma",
    "hopper.wgmma",
)

_MOVES = {
    *("llvm.extractvalue", "llvm.insertvalue", "llvm.extractelement", "llvm.insertelement"),
    *("llvm.shufflevector", "llvm.bitcast", "llvm.call", "func.call", "vector.bitcast"),
    *("vector.extract", "vector.insert", "vector.extract_strided_slice", "vector.shape_cast"),
    *("vector.insert_strided_slice", "vector.from_elements", "vector.to_elements"),
    *("vector.shuffle", "vector.broadcast", "builtin.unrealized_conversion_cast"),
}


def only_moves(op: Operation) -> bool:
    """Whether the op gives registers other names, and so needs no instruction."""
    passes_on = op.has_trait(IsTerminator, value_if_unregistered=False)
    return op.name in _MOVES or passes_on or op.name in ("scf.for", "scf.while", "affine.for")


class Accumulators:
    """Those that are in flight. Each subgroup numbers its wgmmas from 1."""

    def __init__(self, threads: Threads):
        self.issued = np.zeros((*threads.shape[:2], 1), np.int64)
        self.retired = self.issued.copy()
        self.in_flight: dict[int, tuple[Array, Array, Operation]] = {}

    def hold(self, threads: Threads, result: Array) -> None:
        """Until the strand's latest wgmma is retired. The result must own its memory."""
        self.in_flight[id(result)] = result, self.issued * threads.strand, threads.op

    def forget_retired(self) -> None:
        entries = self.in_flight.items()
        self.in_flight = {key: each for key, each in entries if (each[1] > self.retired).any()}

    def pass_on(self, x: Value, copy: Value) -> None:
        """A vector that takes in a register is as unfinished as that."""
        if (entry := self.in_flight.get(id(_owner(x)))) is not None:
            self.in_flight[id(_owner(copy))] = _owner(copy), *entry[1:]

    def require_retired(self, threads: Threads, x: Value) -> None:
        if (entry := self.in_flight.get(id(_owner(x)))) is None:
            return
        _, number, wgmma = entry
        if (early := threads.active(number > self.retired)).any():
            note = Diagnostic.at(wgmma, "note", "the wgmma is here")
            message = "reads the result of a wgmma before the wait for its group"
            threads.tolerate(threads.fault(message, early, note))


def _owner(x: Value) -> Array:
    return x if getattr(x, "base", None) is None else x.base


def watched(op: Operation, step: Step) -> Step:
    """The step, after a check of each operand that may come from a wgmma."""
    suspects = [
        position
        for position, operand in enumerate(op.operands)
        if not isinstance(owner := operand.owner, Operation)
        or (owner.name in WGMMA_OPS or owner.name in _MOVES or owner.regions)
    ]

    def copied(threads: Threads, *operands: Value) -> Value:
        result = step(threads, *operands)
        if (accumulators := threads.state.get(Accumulators)) and accumulators.in_flight:
            for position in suspects:
                accumulators.pass_on(operands[position], result)
        return result

    if suspects and op.name == "llvm.insertelement":
        return copied
    if not suspects or op.name in WGMMA_OPS or only_moves(op):
        return step

    def checked(threads: Threads, *operands: Value) -> Value:
        if (accumulators := threads.state.get(Accumulators)) and accumulators.in_flight:
            for position in suspects:
                accumulators.require_retired(threads, operands[position])
        return step(threads, *operands)

    return checked
