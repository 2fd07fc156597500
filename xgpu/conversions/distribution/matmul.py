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
from xgpu.analysis.views import View, view_of
from xgpu.conversions.distribution.pieces import Clearing, Fragment, Piece, element_of
from xgpu.dialects.tile.hints import INSTRUCTION, subgroup_grid_of
from xgpu.hardware.instructions import Family
from xgpu.hardware.layouts import Layout
from xgpu.xdsl_extras.refusals import Refusal

Axes = tuple[int, int]
"""The result's dimensions that are a matrix's rows and columns."""

_MAX_SOURCES = 32
"""How far back an extension is looked for. The limit keeps the time linear."""


@dataclass(frozen=True)
class Input:
    value: SSAValue
    loops: Sequence[int | None]
    dims: Sequence[int | None]
    """The other way round: its dimension for each loop."""
    narrow_element: Attribute


class Matmul:
    """Raises `Refusal` for a contraction that is not a sum of matrix products."""

    def __init__(self, contraction: SumOfProducts, carried: CarriedValues):
        self.op, self.acc, self.mask = contraction.op, contraction.acc, contraction.mask
        self.acc_index = len(contraction.inner.operands) - 1
        op, self._attributes = contraction.op, contraction.inner.attributes
        self.subgroup_grid = subgroup_grid_of(contraction.inner)
        if contraction.kind != CombiningKindFlag.ADD:
            raise Refusal(op, f"has the kind {contraction.kind}, and a matrix op only adds")
        all_loops = range(len(contraction.loops))
        self._inputs = tuple(
            Input(
                value,
                loops,
                [loops.index(x) if x in loops else None for x in all_loops],
                _narrow_element(value, carried),
            )
            for value, loops in contraction.operands
        )
        self._result_loops, self._reductions = contraction.result_loops, contraction.reductions
        self._extents = [dim.size for dim in contraction.loops]
        if sorted([*self._reductions, *self._result_loops]) != list(range(len(contraction.loops))):
            raise Refusal(op, "has a result whose dimensions are not its parallel loops")
        if not contraction.is_matrix_product():
            raise Refusal(op, "is not a matrix product: it needs an M, an N and a K dimension")
        if any(dim.scalable for dim in contraction.loops):
            raise Refusal(op, "works on scalable vectors")
        if (
            self.mask
            and limits_of(self.mask, (0,) * len(all_loops), Layout(len(all_loops))) is None
        ):
            raise Refusal(op, "has a mask that is not a box, as vector.create_mask makes")
        rows, cols = contraction.free_loops()
        self._k_loop = self._longest(self._reductions)
        first, second = sorted(self._result_loops.index(self._longest(x)) for x in (rows, cols))
        self.axes = first, second
        """The result's dimensions that best serve as rows and columns."""

    @property
    def k(self) -> int:
        return self._extents[self._k_loop]

    @property
    def instruction(self) -> str | None:
        name = self._attributes.get(INSTRUCTION)
        return name.data if isinstance(name, StringAttr) else None

    @property
    def volume(self) -> int:
        """The number of multiplications."""
        return prod(self._extents)

    def inputs(self, axes: Axes) -> tuple[Input, Input]:
        """A and B. The transpose of a product is a product too, so either operand may be A."""
        row, col = (self._result_loops[axis] for axis in axes)
        for a, b in (self._inputs, self._inputs[::-1]):
            if row in a.loops and col in b.loops and row not in b.loops and col not in a.loops:
                return a, b
        raise Refusal(self.op, "has a result that is used across other dimensions than M and N")

    def operands(self, result: Piece, axes: Axes, a: Fragment, b: Fragment) -> Iterator[Piece]:
        """The pieces of A and B, in turn, whose products sum to a piece of the result."""
        (lhs, rhs), rank = self.inputs(axes), len(self._extents)
        row, col = (self._result_loops[axis] for axis in axes)
        # Each subgroup takes the rows of A, and the columns of B, that it has of the result.
        subgroups = result.layout.remap(self._result_loops, rank).subgroups
        a_loops = a.layout.remap((row, self._k_loop), rank)._replace(subgroups=subgroups)
        b_loops = b.layout.remap((self._k_loop, col), rank)._replace(subgroups=subgroups)
        position = [0] * rank
        for loop, start in zip(self._result_loops, result.origin, strict=True):
            position[loop] = start
        steps = [
            range(0, self._extents[loop], a.layout.shape[1] if loop == self._k_loop else 1)
            for loop in self._reductions
        ]
        for starts in product(*steps):
            for loop, start in zip(self._reductions, starts, strict=True):
                position[loop] = start
            yield self._piece(lhs, position, a_loops, a)
            yield self._piece(rhs, position, b_loops, b)

    def _piece(
        self, input: Input, position: Sequence[int], in_loops: Layout, fragment: Fragment
    ) -> Piece:
        origin = tuple(0 if loop is None else position[loop] for loop in input.loops)
        layout = in_loops.remap(input.dims, len(origin))
        piece = Piece(input.value, origin, Fragment(layout, fragment.element, fragment.role))
        if self.mask is None and self.k % in_loops.shape[self._k_loop] == 0:
            return piece
        # Zeros add nothing to a sum, and a box leaves out whole rows and columns of the operands.
        mask = self.mask and View(self.mask, tuple(input.loops), (0,) * len(position))
        clearing = Clearing(self.op, input.loops.index(self._k_loop), mask)
        return piece._replace(clearing=clearing) if clearing.limits(piece) else piece

    def _longest(self, loops: Sequence[int]) -> int:
        return max(reversed(loops), key=self._extents.__getitem__)


def is_for_one_thread(contraction: SumOfProducts) -> bool:
    """Whether it asks for plain multiply-adds, as those that stand for an instruction do."""
    return contraction.inner.attributes.get(INSTRUCTION) == StringAttr(Family.FMA.value)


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
