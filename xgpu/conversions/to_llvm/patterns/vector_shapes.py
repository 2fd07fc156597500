"""The vector ops that build vectors or move their elements."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, product
from typing import cast

from xdsl.dialects import llvm, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.conversions.to_llvm.elements import Elements, visited
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.patterns.arith import by_rows, one_to_one, result_row
from xgpu.conversions.to_llvm.types import element_bits, member_types, shape_of
from xgpu.dialects import vector as vector_extras
from xgpu.dialects.llvm import ExtractElementOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported

PATTERNS = Patterns({vector.FMAOp.name: one_to_one(llvm.FMAOp)})


def _moved(b: Lowering, op: Operation, numbers: Iterable[int]) -> SSAValue:
    """The result of an op, given the number of each of its elements among the operands'."""
    type = b.type_of(op.results[0])
    return Elements(b, *b.values(op.operands)).arranged(type, numbers)


@PATTERNS.lowers(vector_extras.ShapeCastOp)
def _shape_cast(b: Lowering, op: Operation) -> SSAValue:
    return _moved(b, op, count())


@PATTERNS.lowers(vector.BroadcastOp)
def _broadcast(b: Lowering, op: vector.BroadcastOp) -> SSAValue:
    source, result = shape_of(op.source), shape_of(op.vector)
    dims = enumerate(result, len(source) - len(result))
    walks = [(dim if dim >= 0 and source[dim] > 1 else None, range(size)) for dim, size in dims]
    return _moved(b, op, visited(source, walks))


@PATTERNS.lowers(vector_extras.TransposeOp)
def _transpose(b: Lowering, op: vector_extras.TransposeOp) -> SSAValue:
    shape = shape_of(op.operands[0])
    walks = [(dim, range(shape[dim])) for dim in op.permutation.get_values()]
    return _moved(b, op, visited(shape, walks))


@PATTERNS.lowers(vector.ShuffleOp)
def _shuffle(b: Lowering, op: vector.ShuffleOp) -> SSAValue:
    # The index -1 asks for poison, for which the last element will do.
    length = sum((shape_of(operand) or (1,))[0] for operand in op.operands)
    picks, shape = [pick % length for pick in op.mask.get_values()], shape_of(op.result)
    return _moved(b, op, visited(shape, enumerate([picks, *map(range, shape[1:])])))


def _window(shape: Sequence[int], offsets: Sequence[int], sizes: Sequence[int]) -> Iterator[int]:
    """Dimensions without an offset are whole."""
    ranges = [range(offset, offset + size) for offset, size in zip(offsets, sizes, strict=True)]
    return visited(shape, enumerate([*ranges, *map(range, shape[len(ranges) :])]))


@PATTERNS.lowers(vector_extras.ExtractStridedSliceOp)
def _extract_slice(b: Lowering, op: vector_extras.ExtractStridedSliceOp) -> SSAValue:
    return _moved(b, op, _window(shape_of(op.operands[0]), op.offset_values, op.size_values))


@PATTERNS.lowers(vector_extras.InsertStridedSliceOp)
def _insert_slice(b: Lowering, op: vector_extras.InsertStridedSliceOp) -> SSAValue:
    source, dest = map(shape_of, op.operands)
    window = _window(dest, op.offset_values, (1,) * (len(dest) - len(source)) + tuple(source))
    inserted = dict(zip(window, count()))
    # Only the rows that change are visited, so that a chain of insertions stays cheap.
    rows, length = list(b.rows(b.value(op.operands[1]))), dest[-1]
    touched = dict.fromkeys(at // length for at in inserted)
    elements = Elements(b, b.value(op.operands[0]), *(rows[row] for row in touched))
    for start, row in zip(count(len(inserted), length), touched):
        rows[row] = elements.row([inserted.get(row * length + i, start + i) for i in range(length)])
    return b.from_rows(b.type_of(op.results[0]), rows)


@PATTERNS.lowers(vector_extras.FromElementsOp)
def _from_elements(b: Lowering, op: vector_extras.FromElementsOp) -> SSAValue:
    return b.from_elements(b.type_of(op.dest), b.values(op.elements))


@PATTERNS.lowers(vector_extras.ToElementsOp)
def _to_elements(b: Lowering, op: vector_extras.ToElementsOp) -> Sequence[SSAValue]:
    return b.elements(b.value(op.source))


@PATTERNS.lowers(vector.BitcastOp)
def _bitcast(b: Lowering, op: vector.BitcastOp) -> SSAValue:
    source, type = b.rows(b.value(op.source))[0].type, result_row(b, op)
    if len({element_bits(row) * len(member_types(row)) for row in (source, type)}) > 1:
        raise Unsupported("the index type has another width than the op assumes")
    return by_rows(b, op, lambda row: b.bitcast(row, type))


def _position(b: Lowering, op: vector.ExtractOp | vector.InsertOp) -> list[int | SSAValue]:
    def known(index: int | SSAValue) -> int | SSAValue:
        if isinstance(index, int):
            return index
        return b.value(index) if (number := integer_constant(b.value(index))) is None else number

    return [known(index) for index in op.get_mixed_position()]


def _extracted(b: Lowering, value: SSAValue, position: Sequence[int | SSAValue]) -> SSAValue:
    for index in position:
        types = member_types(value.type)
        if isinstance(index, int):
            value = b.member(value, index) if 0 <= index < len(types) else b.poison(types[0])
        elif isinstance(value.type, VectorType):
            value = b.pure(ExtractElementOp, value, index, type=types[0])
        else:
            value, *others = b.members(value)
            for number, other in enumerate(others, 1):
                value = b.select_rows(b.icmp("eq", index, b.index(number)), other, value)
    return value


def _inserted(
    b: Lowering, whole: SSAValue, part: SSAValue, position: Sequence[int | SSAValue]
) -> SSAValue:
    if not position:
        return part if part.type == whole.type else b.from_elements(whole.type, b.elements(part))
    index, *inner = position
    if isinstance(whole.type, VectorType):
        (part,) = b.elements(part)
    if isinstance(index, int):
        if not 0 <= index < len(member_types(whole.type)):
            return b.poison(whole.type)
        if inner or part.type != member_types(whole.type)[0]:
            part = _inserted(b, b.member(whole, index), part, inner)
        return b.with_member(whole, part, index)
    if isinstance(whole.type, VectorType):
        return b.pure(llvm.InsertElementOp, whole, part, index)
    members = (
        b.select_rows(b.icmp("eq", index, b.index(number)), _inserted(b, old, part, inner), old)
        for number, old in enumerate(b.members(whole))
    )
    return b.aggregate(whole.type, members)


@PATTERNS.lowers(vector.ExtractOp)
def _extract(b: Lowering, op: vector.ExtractOp) -> SSAValue:
    part, type = _extracted(b, b.value(op.vector), _position(b, op)), b.type_of(op.result)
    return part if part.type == type else b.from_elements(type, b.elements(part))


@PATTERNS.lowers(vector.InsertOp)
def _insert(b: Lowering, op: vector.InsertOp) -> SSAValue:
    return _inserted(b, b.value(op.dest), b.value(op.source), _position(b, op))


@PATTERNS.lowers(vector_extras.StepOp)
def _step(b: Lowering, op: vector_extras.StepOp) -> SSAValue:
    type = cast(VectorType, b.type_of(op.result))
    return b.constant_row(range(type.element_count()), type)


@PATTERNS.lowers(vector_extras.ConstantMaskOp)
def _constant_mask(b: Lowering, op: vector_extras.ConstantMaskOp) -> SSAValue:
    type, row = b.type_of(op.result), cast(VectorType, result_row(b, op))
    shape, sizes = shape_of(op.result) or (1,), op.mask_dim_sizes.get_values()
    enabled, length = set(visited(shape, enumerate(map(range, sizes)))), shape[-1]
    starts = range(0, math.prod(shape), length)
    rows = ([int(start + i in enabled) for i in range(length)] for start in starts)
    return b.from_rows(type, (b.constant_row(bits, row) for bits in rows))


@PATTERNS.lowers(vector.CreateMaskOp)
def _create_mask(b: Lowering, op: vector.CreateMaskOp) -> SSAValue:
    type, row = b.type_of(op.mask_vector), result_row(b, op)
    dims = zip(shape_of(op.mask_vector) or (1,), b.values(op.mask_dim_sizes), strict=True)
    *outer, last = [[b.icmp("slt", b.index(i), bound) for i in range(size)] for size, bound in dims]
    enabled = b.aggregate(row, last)

    def masked_row(conditions: Sequence[SSAValue]) -> SSAValue:
        condition = b.all_of(conditions)
        return enabled if condition is None else b.select(condition, enabled, b.constant(0, row))

    return b.from_rows(type, map(masked_row, product(*outer)))
