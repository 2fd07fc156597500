"""What a rule is. Rules decide; they never touch the IR."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Generic, TypeVar

from xdsl.ir import Operation

from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import Piece, Step, Tiling
from xgpu.xdsl_extras.refusals import Refusal

_Op = TypeVar("_Op", bound=Operation)


class Rule(Generic[_Op]):
    """Decides how one kind of op is spread over threads. Any method may raise `Refusal`."""

    passes_layouts_on = False
    """Whether the op only moves elements about, and so gives any layout for free."""

    def __init__(self, analysis: Analysis):
        self.analysis = analysis

    def accepts(self, op: _Op) -> bool:
        """Where it does not, the op is run whole by every thread."""
        return True

    def tiling(self, op: _Op, operand: int, tiling: Tiling) -> Tiling | None:
        """The tiling of the result, given that of an operand. With None it stays free."""
        return None

    def step(self, op: _Op, piece: Piece) -> Step:
        """How to make a piece of the result."""
        raise Refusal(op, "gives a vector that cannot be made as a fragment")

    def roots(self, op: _Op) -> Iterable[Step]:
        """The steps that do the work of an op which writes memory or gives a scalar."""
        return ()
