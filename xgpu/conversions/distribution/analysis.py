"""What a rule may ask: facts about the code, and what the back end provides."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple, cast

from xdsl.ir import Attribute, Block, Operation, SSAValue

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.insertions import Insertions
from xgpu.analysis.transfers import Buffers, Transfer
from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.distribution.matmul import Matmul
from xgpu.conversions.distribution.pieces import Cast, Fragment, Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.scope import Scope
from xgpu.conversions.distribution.threads import Threads
from xgpu.conversions.distribution.tilings import Tilings
from xgpu.xdsl_extras.refusals import Refusal


class Problem(NamedTuple):
    """The sizes and element types of a matrix product."""

    m: int
    n: int
    k: int
    inputs: tuple[Attribute, Attribute]
    narrow_inputs: tuple[Attribute, Attribute]
    """The same before any extension."""
    accumulator: Attribute
    instruction: str | None
    """The name of the only instruction that may be used."""
    may_pad: bool
    """Whether an instruction may reach past the end of the matrices."""


Build = Callable[[Threads, SSAValue, SSAValue, SSAValue], SSAValue]


class Multiply(NamedTuple):
    """One matrix op: the fragments that it takes, and how to build C + A x B from them."""

    a: Fragment
    b: Fragment
    c: Fragment
    build: Build


class Backend(ABC):
    """Like a rule it only decides, and may raise `Refusal`.

    By default, fragments are plain vectors in each thread, and the rules do all else.
    """

    shares_indices = True
    """Whether the accesses of one transfer share their indices. In MLIR's output they do not."""

    @abstractmethod
    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        """The matrix ops that can tile the problem, best first; at least one."""

    def type_of(self, op: Operation, fragment: Fragment) -> Attribute:
        """The type of a value that holds the fragment."""
        return register_type(fragment)

    def load(self, analysis: Analysis, read: Transfer, piece: Piece, is_whole: bool) -> Step | None:
        """A better way than one in which each thread loads for itself, if there is one."""
        return None

    def store(self, analysis: Analysis, write: Transfer, piece: Piece) -> Step | Piece:
        """Its own way to store the piece, or the piece that each thread is to store for itself."""
        return piece

    def tiling_to_store(self, write: Transfer, tiling: Tiling) -> Tiling:
        """For opaque fragments, which cannot reach past the end of a vector."""
        return tiling

    def to_opaque(self, analysis: Analysis, piece: Piece) -> Cast | None:
        """Makes an opaque piece from plain vectors."""
        return None

    def from_opaque(self, analysis: Analysis, piece: Piece) -> Cast | None:
        """Makes plain vectors from an opaque accumulator."""
        return None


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
