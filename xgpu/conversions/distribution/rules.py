"""What a rule is, and what it may ask. Rules decide; they never touch the IR."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar, cast

from xdsl.ir import Block, Operation, SSAValue

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.insertions import Insertions
from xgpu.analysis.transfers import Buffers
from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.distribution.pieces import Piece, Refusal, Step, Tiling
from xgpu.conversions.distribution.scope import Scope

if TYPE_CHECKING:
    from xgpu.conversions.distribution.backends.backend import Backend
    from xgpu.conversions.distribution.matmul import Matmul
    from xgpu.conversions.distribution.tilings import Tilings

_Op = TypeVar("_Op", bound=Operation)


class Analysis:
    """What is known of the code that one back end is to spread over one scope."""

    tilings: Tilings

    def __init__(
        self,
        flow: ValueFlow,
        scope: Scope,
        backend: Backend,
        matmuls: Mapping[Operation, Matmul],
        uniformity: Uniformity | None = None,
    ):
        """Without `uniformity`, all threads run alike, as the one thread of a tile kernel does."""
        self.flow, self.carried = flow, flow.carried
        self.scope, self.backend, self.matmuls = scope, backend, matmuls
        self.buffers, self.insertions = Buffers(), Insertions()
        self._uniformity = uniformity

    @cached_property
    def congruences(self) -> Congruences:
        return Congruences(self.flow)

    def require_uniform(self, op: Operation, operands: Sequence[SSAValue] = ()) -> None:
        """Refuses the op unless all lanes reach it, and agree on these operands."""
        if self._uniformity and (obstacle := self._uniformity.obstacle(op, operands)):
            raise Refusal(op, obstacle)

    def place_of(self, value: SSAValue) -> Operation:
        """An op before which all the pieces of the value are at hand."""
        owner = value.owner
        return cast(Operation, owner.first_op if isinstance(owner, Block) else owner.next_op)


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
