"""The words that a plan is written in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple, cast

from xdsl.dialects.builtin import AnyDenseElement, IntegerType, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import RewritePattern

from xgpu.analysis.masks import Limit, limits_of, overhang
from xgpu.analysis.views import View, shape_of
from xgpu.conversions.distribution.threads import Threads
from xgpu.hardware.instructions import Role
from xgpu.hardware.layouts import Layout, Point, count, position
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.shapes import element_bits, element_type_of


class Fragment(NamedTuple):
    """A way for threads to hold a box of elements. Each has its registers in one small vector."""

    layout: Layout
    element: Attribute
    """It may be narrower than the vector's, where an instruction extends its own inputs."""
    role: Role | None = None
    """Only for `!gpu.mma_matrix`. That hides its lanes, so its layout has only registers."""


class Clearing(NamedTuple):
    """A contraction's demand for zeros in an operand, past the end of K and outside its mask."""

    op: Operation
    k_dim: int
    mask: View | None

    def limits(self, piece: Piece) -> tuple[Limit, ...]:
        limits = tuple(each for each in piece.overhang() if each.dim == self.k_dim)
        if self.mask is None:
            return limits
        mask, origin, fragment, _ = piece.through(self.mask)
        return limits + (limits_of(mask, origin, fragment.layout) or ())


class Piece(NamedTuple):
    """The box of a vector that starts at `origin`, wanted as a fragment.

    It may reach outside the vector. What its registers hold there has no meaning.
    """

    value: SSAValue
    origin: Point
    fragment: Fragment
    clearing: Clearing | None = None

    @property
    def layout(self) -> Layout:
        return self.fragment.layout

    def of(self, other: SSAValue) -> Piece:
        """The same elements of another vector of this shape."""
        element = element_of(other)
        if element == element_of(self.value):
            return Piece(other, self.origin, self.fragment)
        return Piece(other, self.origin, self.fragment._replace(element=element))

    def through(self, view: View) -> Piece:
        """The same elements, in the vector that this one is a view of."""
        layout = self.layout.remap(view.dims, len(view.origin))
        return Piece(view.source, view.pull(self.origin), self.fragment._replace(layout=layout))

    def is_narrow(self) -> bool:
        """Whether it is wanted as it was before an extension."""
        return element_bits(self.fragment.element) < element_bits(element_of(self.value))

    def overhang(self) -> tuple[Limit, ...]:
        """The limits that its elements must keep to be inside the vector."""
        return overhang(self.layout, self.origin, shape_of(self.value))


class Tiling(NamedTuple):
    """How a vector is cut into the pieces in which it is computed."""

    piece: Layout
    block: Layout
    """`piece` with more registers, which number further pieces. It is dense, and repeats."""
    role: Role | None = None

    @staticmethod
    def of(layout: Layout, role: Role | None = None) -> Tiling:
        return Tiling(layout, layout, role)

    def changed(self, change: Callable[[Layout], Layout]) -> Tiling:
        return Tiling(change(self.piece), change(self.block), self.role)

    def pieces(
        self, value: SSAValue, start: Point = (), along: Sequence[int] | None = None
    ) -> list[Piece]:
        """All of them or, with `along`, those whose other dimensions start at `start`."""
        fragment, shape = Fragment(self.piece, element_of(value), self.role), shape_of(value)
        origins = (
            _origins(self, shape)
            if along is None
            else _lines(self, shape, tuple(along)).get(start, ())
        )
        return [Piece(value, origin, fragment) for origin in origins]

    def has(self, piece: Piece) -> bool:
        return piece.layout == self.piece and piece.origin in _origins(self, shape_of(piece.value))


class Step(NamedTuple):
    """A rule's decision: `pattern` makes a piece, or does the work of `op`, from these pieces."""

    pattern: type[RewritePattern]
    """A `DistributionPattern`."""
    op: Operation
    inputs: Sequence[Piece] = ()
    choice: Any = None
    """Whatever else the pattern must know."""
    load_order: str | None = None
    """How a load laid an opaque piece out, where pieces that meet must agree on that."""


class Cast(NamedTuple):
    """Makes a piece from other pieces of the same vector, before `op`, once a pattern needs it."""

    build: Callable[[Threads, Sequence[SSAValue]], SSAValue]
    op: Operation
    inputs: Sequence[Piece] = ()
    load_order: str | None = None


class NoInstruction(Refusal):
    """The back end has no matrix op for a contraction, though another may."""


@lru_cache(maxsize=256)
def register_type(fragment: Fragment) -> VectorType[AnyDenseElement]:
    """A thread's part of a fragment. The lowest digit of a register's number is its column."""
    registers = fragment.layout.registers
    return VectorType(signless(fragment.element), [count(registers[1:]), count(registers[:1])])


def element_of(value: SSAValue) -> Attribute:
    return element_type_of(value.type)


def signless(element: Attribute) -> AnyDenseElement:
    is_integer = isinstance(element, IntegerType)
    return IntegerType(element.bitwidth) if is_integer else cast(AnyDenseElement, element)


@cache
def name_of(element: Attribute) -> str:
    """As `hardware` spells an element type."""
    return str(element)


@lru_cache(maxsize=256)
def _origins(tiling: Tiling, shape: Point) -> dict[Point, None]:
    """Of the pieces that are not wholly past the end, in row-major order."""
    digits = tiling.block.repeated(shape).registers[len(tiling.piece.registers) :]
    origins = sorted(position(digits, number, len(shape)) for number in range(count(digits)))
    return dict.fromkeys(x for x in origins if all(map(int.__lt__, x, shape)))


@lru_cache(maxsize=256)
def _lines(tiling: Tiling, shape: Point, along: tuple[int, ...]) -> dict[Point, list[Point]]:
    lines: dict[Point, list[Point]] = {}
    for origin in _origins(tiling, shape):
        start = tuple(at for dim, at in enumerate(origin) if dim not in along)
        lines.setdefault(start, []).append(origin)
    return lines
