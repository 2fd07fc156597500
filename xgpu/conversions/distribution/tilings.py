"""The forward half of the layout analysis.

A contraction, a reduction or an anchor fixes how its result is tiled, and what is computed from
that result takes its tiling over. Every other vector is *free*: it comes from memory or from
constants, and is made anew in whichever layout a user wants.
"""

from collections.abc import Callable, Mapping
from functools import cached_property

from xdsl.ir import Operation, SSAValue

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.pieces import Tiling, element_of
from xgpu.conversions.distribution.scope import Scope
from xgpu.dialects.vector import MaskOp
from xgpu.hardware.coalescing import coalesced_layout, widest_run
from xgpu.hardware.layouts import Digit, Point
from xgpu.xdsl_extras.shapes import element_bits


class Tilings(dict[SSAValue, Tiling]):
    def __init__(
        self,
        carried: CarriedValues,
        scope: Scope,
        passed_on: Callable[[Operation, int, Tiling], Tiling | None],
        kernel: Operation | None = None,
    ):
        """`passed_on` gives the tiling of an op's result from that of a numbered operand."""
        self._carried, self._scope, self._passed_on, self._kernel = (
            carried,
            scope,
            passed_on,
            kernel,
        )

    def fix(self, value: SSAValue, tiling: Tiling) -> None:
        self.fix_all({value: tiling})

    def fix_all(self, tilings: Mapping[SSAValue, Tiling]) -> None:
        """Tiles the values and what follows from them. The first tiling to reach a vector wins."""
        pending = list(tilings.items())
        for value, tiling in pending:  # The list grows as it is read.
            if value in self:
                continue
            self[value] = tiling
            for use in value.uses:
                if slot := self._carried.slot_fed_by(use):
                    pending += ((each, tiling) for each in slot.received)
                    continue
                parent = use.operation.parent_op()
                user = parent if isinstance(parent, MaskOp) else use.operation
                if passed := self._passed_on(user, use.index, tiling):
                    pending.append((user.results[0], passed))

    def for_memory(self, value: SSAValue, contiguous: int | None = None) -> Tiling:
        """The value's tiling or, if it is free, one that suits the kernel's transfers of its shape.

        All free vectors of one shape get the same, so a read that several ops use is made once.
        """
        if tiling := self.get(value):
            return tiling
        shape, scope = shape_of(value), self._scope
        run = self._runs.get(shape)
        if run is None or contiguous not in (None, run.dim):
            run = _run(value, len(shape) - 1 if contiguous is None else contiguous)
        return Tiling.of(coalesced_layout(shape, run, scope.lanes, scope.subgroups))

    @cached_property
    def _runs(self) -> dict[Point, Digit]:
        runs: dict[Point, Digit] = {}
        for op in self._kernel.walk() if self._kernel else ():
            if isinstance(op, (*READS, *WRITES)):
                transfer = transfer_of(op)
                if (dim := transfer.contiguous_dim()) is not None:
                    run, shape = _run(transfer.vector, dim), shape_of(transfer.vector)
                    known = runs.setdefault(shape, run)
                    runs[shape] = max(known, run) if known.dim == dim else known
        return runs


def _run(value: SSAValue, dim: int) -> Digit:
    return widest_run(shape_of(value), dim, max(element_bits(element_of(value)) // 8, 1))
