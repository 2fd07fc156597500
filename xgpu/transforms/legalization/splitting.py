"""Cuts matrices whose sizes are multiples of an instruction's into that instruction's operands."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from math import prod

from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue, Use
from xdsl.rewriter import Rewriter

from xgpu.analysis.carried_values import CarriedValues, Slot
from xgpu.dialects.gpu import (
    MMAMatrixType,
    SubgroupMmaComputeOp,
    SubgroupMmaConstantMatrixOp,
    SubgroupMmaElementwiseOp,
    SubgroupMmaLoadMatrixOp,
    SubgroupMmaStoreMatrixOp,
)
from xgpu.transforms.carried_values import Carried, set_carried
from xgpu.transforms.legalization.building import Access, Lines, builder_at, constant
from xgpu.transforms.legalization.code import DeviceCode, Rewrite
from xgpu.transforms.legalization.extensions import extended
from xgpu.transforms.legalization.groups import Groups
from xgpu.transforms.legalization.shapes import InstructionShapes, Shape, matrix_type
from xgpu.xdsl_extras.signatures import new_value

MAX_TILES = 256
"""Of one matrix. A subgroup's registers hold far fewer."""

_MATRIX_OPS = (
    SubgroupMmaComputeOp,
    SubgroupMmaConstantMatrixOp,
    SubgroupMmaElementwiseOp,
    SubgroupMmaLoadMatrixOp,
    SubgroupMmaStoreMatrixOp,
)


def split_matrices(shapes: InstructionShapes, code: DeviceCode) -> Iterator[Rewrite]:
    """Matrices that meet in an op are cut for the same instruction. What cannot be cut stays."""
    ops = code.ops_of(*_MATRIX_OPS)
    if all(map(shapes.fit, {frozenset(map(matrix_type, _matrices(op))) for op in ops})):
        return
    tiles: dict[SSAValue, Shape] = {}
    for group in _groups(code):
        types = set(map(matrix_type, group))
        best = min(shapes.tilings(types), key=_most_tiles, default=None)
        if best is not None and 1 < _most_tiles(best) <= MAX_TILES:
            tiles |= {value: best[matrix_type(value)] for value in group}
    if tiles:
        ops = [op for op in ops if not tiles.keys().isdisjoint(_matrices(op))]
        yield partial(_Splitter(tiles).split, ops, code.flow.carried)


def _matrices(op: Operation) -> list[SSAValue]:
    return [each for each in (*op.operands, *op.results) if isinstance(each.type, MMAMatrixType)]


def _most_tiles(tiles: Mapping[MMAMatrixType, Shape]) -> int:
    return max(prod(type.get_shape()) // prod(tile) for type, tile in tiles.items())


def _groups(code: DeviceCode) -> Groups[SSAValue]:
    groups, carried, defined = Groups[SSAValue](), code.flow.carried, set[SSAValue]()
    for op in code.ops:
        can_split = isinstance(op, _MATRIX_OPS) and _can_split(op)
        if can_split:
            groups.join(_matrices(op))
            defined.update(op.results)
        for index, value in enumerate(op.operands):
            if not isinstance(value.type, MMAMatrixType):
                continue
            if slot := carried.slot_fed_by(Use(op, index)):
                groups.join([value, *slot.received])
            if not (slot or can_split) or not (value in defined or carried.slot_of(value)):
                groups.exclude([value])
    return groups


def _can_split(op: Operation) -> bool:
    if isinstance(op, Access):
        return Lines(op).has_view
    if isinstance(op, SubgroupMmaElementwiseOp):
        widens_accumulator = extended(op) is not None and op.res.type.get_operand() == "COp"
        return widens_accumulator or set(op.operand_types) == {op.res.type}
    return True


class _Splitter:
    def __init__(self, tiles: Mapping[SSAValue, Shape]):
        self._tiles = tiles
        self._pieces: dict[SSAValue, Sequence[SSAValue]] = {}
        """In the order of `_corners`."""

    def split(self, ops: Sequence[Operation], carried: CarriedValues) -> None:
        slots = {slot: None for value in self._tiles if (slot := carried.slot_of(value))}
        for slot in slots:
            for value, receiver in zip(slot.received, slot.channel.receivers, strict=True):
                type = self._type(value)
                self._pieces[value] = [new_value(receiver, type) for _ in self._corners(value)]
        for op in ops:
            pieces = list(self._split(builder_at(op), op))
            self._pieces |= dict.fromkeys(op.results, pieces)
        for channel in dict.fromkeys(slot.channel for slot in slots):
            old = [Slot(channel, place) for place in range(channel.width)]
            set_carried(channel, [each for slot in old for each in self._carried(slot)])
        for op in reversed(ops):
            Rewriter.erase_op(op)

    def _carried(self, slot: Slot) -> Iterator[Carried]:
        sent, received = (
            zip(*(self._pieces.get(value, [value]) for value in values), strict=True)
            for values in (slot.sent, slot.received)
        )
        return map(Carried, sent, received)

    def _type(self, value: SSAValue) -> MMAMatrixType:
        type = matrix_type(value)
        return MMAMatrixType(self._tiles[value], type.element_type, type.get_operand())

    def _corners(self, value: SSAValue) -> list[tuple[int, ...]]:
        sizes = zip(matrix_type(value).get_shape(), self._tiles[value], strict=True)
        return list(product(*(range(0, size, step) for size, step in sizes)))

    def _split(self, builder: Builder, op: Operation) -> Iterator[SSAValue]:
        def copy(*operands: SSAValue) -> Sequence[SSAValue]:
            new = op.create(
                operands=operands,
                result_types=[self._type(result) for result in op.results],
                properties=dict(op.properties),
                attributes=dict(op.attributes),
            )
            return builder.insert(new).results

        if isinstance(op, Access):
            lines, (matrix,) = Lines(op), _matrices(op)
            view = lines.view(builder)
            for number, corner in enumerate(self._corners(matrix)):
                line, place = reversed(corner) if lines.transposed else corner
                stored = [] if op.results else [self._pieces[matrix][number]]
                yield from copy(*stored, view, constant(builder, line * lines.lead + place))
        elif isinstance(op, SubgroupMmaComputeOp):
            a, b, c = (self._pieces[each] for each in op.operands)
            depth = matrix_type(op.op_a).get_shape()[1] // self._tiles[op.op_a][1]
            width = len(b) // depth
            for number, total in enumerate(c):
                row, column = divmod(number, width)
                for k in range(depth):
                    (total,) = copy(a[row * depth + k], b[k * width + column], total)
                yield total
        elif isinstance(op, SubgroupMmaConstantMatrixOp):
            yield from [*copy(op.value)] * len(self._corners(op.res))
        else:
            for operands in zip(*(self._pieces[each] for each in op.operands), strict=True):
                yield from copy(*operands)
