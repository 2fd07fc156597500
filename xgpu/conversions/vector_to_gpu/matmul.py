"""A sum of products read as matrix products, whatever the order of its loops and operands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from math import prod

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, Signedness, StringAttr
from xdsl.dialects.vector import CombiningKindFlag
from xdsl.ir import Attribute, OpResult, SSAValue

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.elementwise import EXTENSIONS
from xgpu.analysis.masks import limits_of
from xgpu.analysis.products import SumOfProducts
from xgpu.analysis.windows import Axes, Window, view_of
from xgpu.conversions.vector_to_gpu.pieces import Clearing, Fragment, Piece, Refusal, element_of

INSTRUCTION_ATTRIBUTE = "xgpu.instruction"
"""On a contraction, names the instruction to use where the chip has several that fit."""

_MAX_SOURCES = 32
"""How far back an extension is looked for. The limit keeps the time linear."""


@dataclass(frozen=True)
class Input:
    value: SSAValue
    loops: Sequence[int | None]
    narrow_element: Attribute

    def window(self, position: Sequence[int], row_loop: int, col_loop: int) -> Window:
        origin = tuple(0 if loop is None else position[loop] for loop in self.loops)
        return Window(origin, (self.loops.index(row_loop), self.loops.index(col_loop)))


class Matmul:
    """Raises `Refusal` for a contraction that is not a sum of matrix products."""

    def __init__(self, sums: SumOfProducts, carried: CarriedValues):
        self.op, self.acc, self.mask = sums.op, sums.acc, sums.mask
        op, self._attributes = sums.op, sums.inner.attributes
        if sums.kind != CombiningKindFlag.ADD:
            raise Refusal(op, f"has the kind {sums.kind}, and a matrix op only adds")
        self._inputs = tuple(
            Input(value, loops, _narrow_element(value, carried)) for value, loops in sums.operands
        )
        self._result_loops, self._reductions = sums.result_loops, sums.reductions
        self._extents = [dim.size for dim in sums.loops]
        if sorted([*self._reductions, *self._result_loops]) != list(range(len(sums.loops))):
            raise Refusal(op, "has a result whose dimensions are not its parallel loops")
        if not sums.is_matrix_product():
            raise Refusal(op, "is not a matrix product: it needs an M, an N and a K dimension")
        if any(dim.scalable for dim in sums.loops):
            raise Refusal(op, "works on scalable vectors")
        rows, cols = sums.free_loops()
        self._k_loop = self._longest(self._reductions)
        first, second = sorted(self._result_loops.index(self._longest(x)) for x in (rows, cols))
        self.axes = first, second
        """The result's dimensions that best serve as rows and columns."""

    @property
    def k(self) -> int:
        return self._extents[self._k_loop]

    @property
    def instruction(self) -> str | None:
        name = self._attributes.get(INSTRUCTION_ATTRIBUTE)
        return name.data if isinstance(name, StringAttr) else None

    @property
    def volume(self) -> int:
        """The number of multiplications."""
        return prod(self._extents)

    def inputs(self, axes: Axes) -> tuple[Input, Input]:
        """A and B. The transpose of a product is a product too, so either operand may be A."""
        row, col = (None if axis is None else self._result_loops[axis] for axis in axes)
        for a, b in (self._inputs, self._inputs[::-1]):
            if row in a.loops and col in b.loops and row not in b.loops and col not in a.loops:
                return a, b
        raise Refusal(self.op, "has a result that is used across other dimensions than M and N")

    def operands(self, window: Window, a: Fragment, b: Fragment) -> Iterator[Piece]:
        """The pieces of A and B, in turn, whose products sum to this window of the result."""
        (lhs, rhs), k = self.inputs(window.axes), a.shape[1]
        row, col = (self._result_loops[axis] for axis in window.axes if axis is not None)
        position = [0] * len(self._extents)
        for loop, start in zip(self._result_loops, window.origin, strict=True):
            position[loop] = start
        steps = [
            range(0, self._extents[loop], k if loop == self._k_loop else 1)
            for loop in self._reductions
        ]
        for starts in product(*steps):
            for loop, start in zip(self._reductions, starts, strict=True):
                position[loop] = start
            yield self._piece(lhs, position, (row, self._k_loop), a)
            yield self._piece(rhs, position, (self._k_loop, col), b)

    def _piece(
        self, input: Input, position: Sequence[int], loops: tuple[int, int], fragment: Fragment
    ) -> Piece:
        window = input.window(position, *loops)
        if self.mask is None:
            return Piece(input.value, window, fragment)
        # A box leaves out whole rows and columns of the operands, and zeros add nothing to a sum.
        origin = tuple(at if loop in input.loops else 0 for loop, at in enumerate(position))
        if (limits := limits_of(self.mask, Window(origin, loops), fragment.shape)) is None:
            raise Refusal(self.op, "has a mask that is not a box, as vector.create_mask makes")
        return Piece(input.value, window, fragment, Clearing(self.op, limits) if limits else None)

    def _longest(self, loops: Sequence[int]) -> int:
        return max(reversed(loops), key=self._extents.__getitem__)


def _narrow_element(value: SSAValue, carried: CarriedValues) -> Attribute:
    """The element type before any extension. That of an integer says which extension it was."""
    sources, found = [value], set[Attribute]()
    for source in sources:  # The list grows as it is read.
        if slot := carried.slot_of(source):
            sources += [sent for sent in slot.sent if sent not in sources]
        elif isinstance(source, OpResult) and (view := view_of(source.op)):
            sources.append(view.source)
        else:
            found.add(_before_extension(source))
        if len(sources) > _MAX_SOURCES:
            return element_of(value)
    return found.pop() if len(found) == 1 else element_of(value)


def _before_extension(value: SSAValue) -> Attribute:
    if not isinstance(op := value.owner, EXTENSIONS):
        return element_of(value)
    narrow = element_of(op.operands[0])
    if isinstance(narrow, IntegerType):
        is_signed = isinstance(op, arith.ExtSIOp)
        return IntegerType(narrow.bitwidth, Signedness.SIGNED if is_signed else Signedness.UNSIGNED)
    return narrow
