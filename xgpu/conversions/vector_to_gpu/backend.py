"""What a back end provides. Each method checks, raising `Refusal`, and returns how to build."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, vector
from xdsl.ir import Attribute, Operation

from xgpu.analysis.transfers import Transfer
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.pieces import Build, Fragment, Step
from xgpu.hardware.instructions import MatrixInstruction

Splat = arith.ConstantOp | vector.BroadcastOp
"""An op that gives a vector whose elements are all one scalar."""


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


class Multiply(NamedTuple):
    """One matrix op, as the fragments that it takes."""

    a: Fragment
    b: Fragment
    c: Fragment
    instruction: MatrixInstruction | None = None
    caveat: str | None = None


class Backend(ABC):
    splits_tiles: bool
    """Whether fragments have the shapes of instructions, and not those of the vectors."""

    @abstractmethod
    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        """The matrix ops that can tile the problem, best first; at least one."""

    @abstractmethod
    def type_of(self, op: Operation, fragment: Fragment) -> Attribute:
        """The type of a value that holds the fragment."""

    @abstractmethod
    def load(self, read: Transfer, window: Window, fragment: Fragment) -> Step:
        """`window` is a window of the vector that is read."""

    @abstractmethod
    def store(self, write: Transfer, window: Window, fragment: Fragment) -> Build: ...

    @abstractmethod
    def splat(self, op: Splat, fragment: Fragment) -> Build: ...

    @abstractmethod
    def elementwise(self, op: Operation, fragment: Fragment) -> Build:
        """Its inputs are the op's vector operands."""

    @abstractmethod
    def multiply(self, multiply: Multiply) -> Build:
        """Its inputs are A, B and C."""

    def view(self, op: Operation) -> Build:
        """Its input already holds the elements that the op picks."""
        return lambda _, inputs: inputs[0]
