"""What a back end provides. Each method checks, raising `Refusal`, and returns how to build."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith, vector
from xdsl.ir import Attribute, Operation

from xgpu.analysis.transfers import Transfer
from xgpu.analysis.windows import Window
from xgpu.conversions.vector_to_gpu.pieces import Build, Clearing, Fragment, Step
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
    tf32: bool = False
    """Whether it may ignore the low bits of f32 inputs."""


class Conversion(NamedTuple):
    """How to make a fragment from the same elements in another form."""

    source: Fragment
    build: Build
    load_order: str | None = None


class Fragments(ABC):
    """One form in which a subgroup holds a matrix, and all but multiplying in that form."""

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
    def clear(self, clearing: Clearing, fragment: Fragment) -> Build:
        """Its input is the fragment before it is cleared."""

    def view(self, op: Operation) -> Build:
        """Its input already holds the elements that the op picks."""
        return lambda _, inputs: inputs[0]


class Backend(Fragments):
    splits_tiles: bool
    """Whether fragments must have the shapes of instructions."""

    @abstractmethod
    def multiplies(self, op: Operation, problem: Problem) -> Sequence[Multiply]:
        """The matrix ops that can tile the problem, best first; at least one."""

    @abstractmethod
    def multiply(self, multiply: Multiply) -> Build:
        """Its inputs are A, B and C."""

    def form_of(self, fragment: Fragment) -> Fragments:
        return self

    def other_form(self, fragment: Fragment) -> Fragment | None:
        """The same matrix in the back end's second form, if it has one."""
        return None

    def conversion(self, op: Operation, fragment: Fragment) -> Conversion | None:
        """From the other form, at the place of `op`."""
        return None
