"""The words that a plan is written in."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects.builtin import FixedBitwidthType
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.masks import Limit
from xgpu.analysis.windows import Window
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import LaneLayout
from xgpu.xdsl_extras.shapes import element_type_of


class Fragment(NamedTuple):
    """A kind of matrix that a subgroup holds in its registers."""

    role: Role
    shape: tuple[int, int]
    element: Attribute
    """An integer input says here whether it is signed."""
    layout: LaneLayout | None = None


class Clearing(NamedTuple):
    """A masked contraction's demand for zeros past these limits of an operand."""

    op: Operation
    limits: tuple[Limit, ...]


class Piece(NamedTuple):
    """A window of a vector, wanted as a fragment. One vector may be wanted as many pieces."""

    value: SSAValue
    window: Window
    fragment: Fragment
    clearing: Clearing | None = None


Build = Callable[[Builder, Sequence[SSAValue]], SSAValue | None]
"""Emits a step's ops, given the values of its inputs. It cannot fail: the checks came first."""


class Carry(NamedTuple):
    """Stands for a `Build` where a loop or branch carries the inputs, in values of this type."""

    type: Attribute


class Step(NamedTuple):
    """How to make a piece, or store one, in the place of `op`."""

    op: Operation
    inputs: Sequence[Piece]
    build: Build | Carry
    load_order: str | None = None
    """How a load laid the piece out, where pieces that meet must agree on that."""


class Refusal(Exception):
    """Why a group stays as it is. `cause` continues a sentence that starts with the op's name."""

    def __init__(self, op: Operation, cause: str):
        super().__init__(f"not converted: '{op.name}' {cause}")
        self.op = op


class NoInstruction(Refusal):
    """The back end has no matrix op for a contraction, though another may."""


def element_of(value: SSAValue) -> Attribute:
    return element_type_of(value.type)


def bits_of(element: Attribute) -> int:
    """The width of an element type; that of `index` counts as 64."""
    return element.bitwidth if isinstance(element, FixedBitwidthType) else 64


@cache
def name_of(element: Attribute) -> str:
    """As `hardware` spells an element type."""
    return str(element)
