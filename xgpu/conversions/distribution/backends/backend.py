"""What a back end provides. Like a rule it only decides, and may raise `Refusal`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.transfers import Transfer
from xgpu.conversions.distribution.pieces import Cast, Fragment, Piece, Step, Tiling, register_type

if TYPE_CHECKING:
    from xgpu.conversions.distribution.rules import Analysis
    from xgpu.conversions.distribution.threads import Threads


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


Build = Callable[["Threads", SSAValue, SSAValue, SSAValue], SSAValue]


class Multiply(NamedTuple):
    """One matrix op: the fragments that it takes, and how to build C + A x B from them."""

    a: Fragment
    b: Fragment
    c: Fragment
    build: Build


class Backend(ABC):
    """By default, fragments are plain vectors in each thread, and the rules do all else."""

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
