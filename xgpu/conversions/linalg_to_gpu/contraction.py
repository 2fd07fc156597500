"""A matrix product's tiles as a `vector.contract`.

The matrix units take signed bytes. An operand that is unsigned, or has a zero point, is such
bytes `a` plus an *offset* `p` that is the same along K. The offsets are put right after the loop:

    sum((a + p) * (b + q)) = sum(a * b) + q * sum(a) + p * sum(b) + K * p * q
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IntegerType, StringAttr, i8
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xgpu.analysis.linalg.products import Product, ProductOperand
from xgpu.conversions.linalg_to_gpu.tiles import Loops, Span, Tile, Tiles
from xgpu.conversions.linalg_to_gpu.vectorization import Vectorizer
from xgpu.dialects.arith import ExtFOp, ExtSIOp, ExtUIOp, IndexCastOp, SIToFPOp, TruncIOp, UIToFPOp
from xgpu.dialects.tile import INSTRUCTION, SUBGROUP_GRID, Schedule
from xgpu.dialects.tile.hints import SubgroupGrid
from xgpu.dialects.vector import ContractionOp, GatherOp, MultiDimReductionOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.kernel_builder import Number
from xgpu.xdsl_extras.constants import integer_constant, wrapped_integer
from xgpu.xdsl_extras.positions import inherit_span

_ONES = -1
"""A loop of its own. The matrix units sum an operand by multiplying it with columns of ones."""
_COLUMNS_OF_ONES = 16


class Contraction:
    """Its accumulators are the product's, and then the sums of the operands that offsets need."""

    def __init__(
        self,
        t: Tiles,
        body: Callable[[], Vectorizer],
        product: Product,
        schedule: Schedule,
        chip: Chip,
        inner: dict[int, tuple[int, Number]],
    ):
        """`inner` has the tile size and the extent of each reduction loop."""
        self._t, self._body, self._product, self._schedule = t, body, product, schedule
        self._element, self._operands = product.element(chip), (product.lhs, product.rhs)
        batch = t.long(x for x in product.generic.parallel if x not in (product.m, product.n))
        self._loops = (*batch, product.m, product.n)
        self._reduced = tuple(loop for loop, (size, _) in inner.items() if size > 1)
        self._extents = [extent for _, extent in inner.values()]
        self._offsets = [self._offset(each) for each in self._operands]
        self._summed = [side for side in (0, 1) if self._offsets[1 - side]]
        t.spans[_ONES] = Span(0, _COLUMNS_OF_ONES, _COLUMNS_OF_ONES)

    def start(self) -> list[Tile]:
        t, generic, wide = self._t, self._product.generic, self._product.accumulator
        for each in generic.inputs:  # What is the same for all of K is read once.
            if each.argument.uses and generic.loops_of(each.argument).isdisjoint(
                generic.reductions
            ):
                self._body().read(each, generic.parallel)
        init = t.cast(ExtSIOp, self._body().read(generic.outputs[0]), wide)
        accumulator = ((*self._free_loops(side), _ONES) for side in self._summed)
        return [_spread(t, init, self._loops), *(_spread(t, t.zero(wide), x) for x in accumulator)]

    def step(self, old: Sequence[Tile]) -> list[Tile]:
        t, product, reduced = self._t, self._product, self._reduced
        values = [each.value for each in self._operands]
        tiles = self._body().compute(values, unused=product.generic.parallel)
        lhs, rhs = operands = [
            as_operand(t, product, operand, tile, self._element, reduced)
            for operand, tile in zip(self._operands, tiles, strict=True)
        ]
        new = [contracted(t, product, self._schedule, lhs, rhs, old[0], reduced)]
        for side, accumulator in zip(self._summed, old[1:], strict=True):
            one = t.constant(wrapped_integer(1, cast(IntegerType, self._element)))
            ones = _spread(t, one, (_ONES, *reduced))
            new.append(contracted(t, product, None, operands[side], ones, accumulator, reduced))
        return new

    def finish(self, accumulators: Sequence[Tile]) -> Tile:
        t, (total, *accumulator), wide = self._t, accumulators, self._product.accumulator
        terms: list[tuple[Tile, Tile]] = []
        for side, (value, (*loops, _)) in zip(self._summed, accumulator, strict=True):
            # Its columns are all equal.
            zeros = t.along(t.zero(wide), tuple(loops))
            column = t.b.add(MultiDimReductionOp(value, zeros, [len(loops)], Kind.OR)).dest
            terms.append((Tile(column, tuple(loops)), cast(Tile, self._offsets[1 - side])))
        if accumulator[1:]:
            count = t.cast(IndexCastOp, Tile(t.b.value(cast(Number, prod(self._extents)))), wide)
            terms.append((count, t.map(arith.MuliOp, *cast(list[Tile], self._offsets))))
        for pair in terms:
            total = t.map(arith.AddiOp, total, t.map(arith.MuliOp, *pair))
        return t.cast(TruncIOp, total, self._product.generic.outputs[0].argument.type)

    def _offset(self, operand: ProductOperand) -> Tile | None:
        t, wide = self._t, cast(IntegerType, self._product.accumulator)
        (shift, sign), number = (
            operand.shift or (None, 0),
            128 * _is_flipped(operand, self._element),
        )
        known = 0 if shift is None else integer_constant(shift)
        if shift is None or known is not None:
            number += sign * (known or 0)
            return t.constant(wrapped_integer(number, wide)) if number else None
        tile = t.cast(ExtSIOp, self._body().compute([shift])[0], wide)
        combine = arith.AddiOp if sign > 0 else arith.SubiOp
        return t.map(combine, t.constant(wrapped_integer(number, wide)), tile)

    def _free_loops(self, side: int) -> Loops:
        return tuple(loop for loop in self._loops if loop in self._operands[side].loops)


def as_operand(
    t: Tiles,
    product: Product,
    operand: ProductOperand,
    tile: Tile,
    element: Attribute,
    reduced: Loops = (),
) -> Tile:
    """In the type that is multiplied, and with zeros past the ends of K or the `reduced` loops."""
    is_direct, reduced = product.generic.op_of(operand.value) is None, reduced or (product.k,)
    is_padded = is_direct or isinstance(tile.value.owner, GatherOp)
    if _is_flipped(operand, element):
        tile, is_padded = t.map(arith.XOrIOp, tile, t.constant(wrapped_integer(128, i8))), False
    elif isinstance(tile.element, AnyFloat):
        tile = t.cast(ExtFOp, tile, element)
    elif isinstance(element, AnyFloat):
        tile = t.cast(UIToFPOp if operand.is_unsigned else SIToFPOp, tile, element)
    else:
        tile = t.cast(ExtUIOp if operand.is_unsigned else ExtSIOp, tile, element)
    missing = tuple(loop for loop in reduced if loop not in tile.loops)
    tile = _spread(t, tile, (*tile.loops, *missing))
    if is_padded and not missing:
        return tile
    return t.masked(tile, t.inside(tile.loops, reduced), t.zero(element))


def contracted(
    t: Tiles,
    product: Product,
    schedule: Schedule | None,
    lhs: Tile,
    rhs: Tile,
    accumulator: Tile,
    reduced: Loops = (),
) -> Tile:
    """It sums along the `reduced` loops, by default along K."""
    loops, reduced = accumulator.loops, reduced or (product.k,)
    missing = tuple(loop for loop in loops if loop not in (*lhs.loops, *rhs.loops))
    lhs, order = _spread(t, lhs, (*missing, *lhs.loops)), [*loops, *reduced]
    maps = [
        AffineMap(len(order), 0, tuple(AffineDimExpr(order.index(x)) for x in each.loops))
        for each in (lhs, rhs, accumulator)
    ]
    iterators = ["parallel"] * len(loops) + ["reduction"] * len(reduced)
    op = ContractionOp(lhs.value, rhs.value, accumulator.value, maps, iterators)
    if schedule and schedule.instruction:
        op.attributes[INSTRUCTION] = StringAttr(schedule.instruction)
    if schedule and (counts := schedule.subgroups)[1:]:
        grid = SubgroupGrid(1, counts[product.m], counts[product.n], counts[product.k])
        op.attributes[SUBGROUP_GRID] = grid.as_attribute()
    inherit_span(op, product.generic.op)
    return Tile(t.b.add(op).result, loops)


def _is_flipped(operand: ProductOperand, element: Attribute) -> bool:
    """Whether it is made signed, by taking 128 away."""
    return operand.is_unsigned and operand.value.type == element == i8


def _spread(t: Tiles, tile: Tile, loops: Loops) -> Tile:
    return Tile(t.along(tile, loops), loops)
