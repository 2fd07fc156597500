"""Contractions and reductions that no matrix unit took, unrolled over rows; and `vector.mask`."""

import math
from collections.abc import Mapping, Sequence
from typing import cast

from xdsl.dialects import llvm, vector
from xdsl.dialects.builtin import VectorType
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.conversions.to_llvm.elements import Elements, length_of, visited
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.patterns.vector_memory import gather, transfer_read, transfer_write
from xgpu.conversions.to_llvm.types import element_bits, is_float, is_signed, row_type, shape_of
from xgpu.dialects import llvm as llvm_extras
from xgpu.dialects.vector import (
    ContractionOp,
    GatherOp,
    MaskOp,
    MultiDimReductionOp,
    OuterProductOp,
)
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type

PATTERNS = Patterns()

MAX_UNROLLED_TERMS = 2**18

# For each kind: the op, and the value that it leaves others unchanged by.
_ON_FLOATS: Mapping[Kind, tuple[type[Operation], float]] = {
    Kind.ADD: (llvm.FAddOp, -0.0),
    Kind.MUL: (llvm.FMulOp, 1.0),
    Kind.MINNUMF: (llvm.VectorFMinOp, math.nan),
    Kind.MAXNUMF: (llvm.VectorFMaxOp, math.nan),
    Kind.MINIMUMF: (llvm_extras.MinimumOp, math.inf),
    Kind.MAXIMUMF: (llvm_extras.MaximumOp, -math.inf),
}


def _on_integers(bits: int) -> Mapping[Kind, tuple[type[Operation], float]]:
    return {
        Kind.ADD: (llvm.AddOp, 0),
        Kind.MUL: (llvm.MulOp, 1),
        Kind.AND: (llvm.AndOp, -1),
        Kind.OR: (llvm.OrOp, 0),
        Kind.XOR: (llvm.XOrOp, 0),
        Kind.MINSI: (llvm_extras.SMinOp, 2 ** (bits - 1) - 1),
        Kind.MAXSI: (llvm_extras.SMaxOp, -(2 ** (bits - 1))),
        Kind.MINUI: (llvm_extras.UMinOp, -1),
        Kind.MAXUI: (llvm_extras.UMaxOp, 0),
    }


def _extended(b: Lowering, old: SSAValue, element: Attribute) -> Elements:
    if is_float(b.type_of(old)) != is_float(element):
        raise Unsupported("it mixes integers and floats")
    source = element_type_of(old.type)
    rows = b.rows(b.value(old))
    if element_bits(rows[0].type) == element_bits(element) and b.types.convert(source) != element:
        raise Unsupported(f"{source} cannot be extended to {element}")
    type = with_element_type(rows[0].type, element)
    return Elements(b, *(b.resize(row, type, signed=is_signed(source)) for row in rows))


def _reduce(
    b: Lowering,
    result: SSAValue,
    kind: Kind,
    factors: Sequence[tuple[SSAValue, Sequence[int]]],
    kept: Sequence[int],
    acc: SSAValue | None,
    mask: SSAValue | None,
) -> SSAValue:
    """Combines products of `factors` into `acc`, over all loops but the `kept` ones, in order.

    A factor is an old value with the loop of each of its dimensions. A mask has all the loops.
    """
    type = b.type_of(result)
    element, length = element_type_of(row_type(type)), length_of(row_type(type))
    table = _ON_FLOATS if is_float(type) else _on_integers(element_bits(type))
    if kind not in table:
        raise Unsupported(f"'{kind}' does not combine values of {element}")
    (combine, neutral), (multiply, _) = table[kind], table[Kind.MUL]
    extents = {
        d: n for value, loops in factors for d, n in zip(loops, shape_of(value), strict=True)
    }
    if math.prod(extents.values()) > MAX_UNROLLED_TERMS:
        raise Unsupported(f"it would unroll into more than {MAX_UNROLLED_TERMS} terms; tile it")
    order = [*kept, *sorted(extents.keys() - set(kept))]
    row_count = math.prod(shape_of(result)) // length

    def terms(loops: Sequence[int]) -> list[list[list[int]]]:
        """An operand's element numbers, by row of the result, step and column."""
        walks = [(loops.index(d) if d in loops else None, range(extents[d])) for d in order]
        numbers = list(visited([extents[loop] for loop in loops], walks))
        size = len(numbers) // row_count
        rows = (numbers[start : start + size] for start in range(0, len(numbers), size))
        steps = size // length
        return [[row[step::steps] for step in range(steps)] for row in rows]

    def pick(source: Elements, numbers: Sequence[int]) -> SSAValue:
        return source.scalar(numbers[0]) if length == 1 else source.row(numbers)

    sources = [(_extended(b, value, element), terms(loops)) for value, loops in factors]
    masks = None if mask is None else (Elements(b, mask), terms(range(len(order))))
    initial = None if acc is None else Elements(b, b.value(acc))
    fuses = kind is Kind.ADD and is_float(type) and len(factors) == 2

    def row(index: int) -> SSAValue:
        if initial is None:
            total = b.constant(neutral, element if length == 1 else VectorType(element, [length]))
        else:
            total = pick(initial, range(index * length, (index + 1) * length))
        for step in range(len(sources[0][1][index])):
            values = [pick(source, numbers[index][step]) for source, numbers in sources]
            if fuses:
                updated = b.pure(llvm.FMAOp, *values, total)
            else:
                term = values[0] if len(values) == 1 else b.pure(multiply, *values)
                updated = b.pure(combine, total, term)
            if masks is not None:
                updated = b.select(pick(masks[0], masks[1][index][step]), updated, total)
            total = updated
        return total

    return Elements(b, *map(row, range(row_count))).arranged(type)


@PATTERNS.lowers(ContractionOp)
def _contract(b: Lowering, op: ContractionOp, mask: SSAValue | None = None) -> SSAValue:
    lhs, rhs, kept = (map.eval(range(map.num_dims), []) for map in op.maps)
    return _reduce(b, op.result, op.kind.data, [(op.lhs, lhs), (op.rhs, rhs)], kept, op.acc, mask)


@PATTERNS.lowers(OuterProductOp)
def _outer_product(b: Lowering, op: OuterProductOp, mask: SSAValue | None = None) -> SSAValue:
    loops = range(len(shape_of(op.result)))
    factors = [(op.lhs, loops[:1]), (op.rhs, loops[1:])]
    return _reduce(b, op.result, op.kind.data, factors, loops, op.acc, mask)


@PATTERNS.lowers(MultiDimReductionOp)
def _multi_reduction(
    b: Lowering, op: MultiDimReductionOp, mask: SSAValue | None = None
) -> SSAValue:
    loops = range(len(shape_of(op.source)))
    kept = [loop for loop in loops if loop not in op.reduction_dims.get_values()]
    return _reduce(b, op.dest, op.kind.data, [(op.source, loops)], kept, op.acc, mask)


@PATTERNS.lowers(vector.ReductionOp)
def _reduction(b: Lowering, op: vector.ReductionOp, mask: SSAValue | None = None) -> SSAValue:
    loops = range(len(shape_of(op.vector)))
    return _reduce(b, op.dest, op.kind.data, [(op.vector, loops)], [], op.acc, mask)


_MASKABLE = {
    ContractionOp.name: _contract,
    GatherOp.name: gather,
    MultiDimReductionOp.name: _multi_reduction,
    OuterProductOp.name: _outer_product,
    vector.ReductionOp.name: _reduction,
    vector.TransferReadOp.name: transfer_read,
    vector.TransferWriteOp.name: transfer_write,
}


@PATTERNS.lowers(MaskOp)
def _mask(b: Lowering, op: MaskOp) -> Sequence[SSAValue]:
    *masked, terminator = op.mask_region.block.ops
    mask = b.value(op.mask)
    for inner in masked:
        with b.at(inner):
            if inner.name not in _MASKABLE:
                raise Unsupported("it has no masked form")
            result = _MASKABLE[inner.name](b, inner, mask)
            b.define(inner.results, [] if result is None else [result])
    results = b.values(terminator.operands)
    if op.passthru is None:
        return results
    is_read = masked and isinstance(masked[0], vector.TransferReadOp)
    if shape_of(op.mask) != shape_of(op.passthru) or (
        is_read
        and not cast(vector.TransferReadOp, masked[0]).permutation_map.data.is_minor_identity()
    ):
        raise Unsupported("with a passthru, the mask must have the shape and order of the result")
    rows = map(b.select, *map(b.rows, (mask, results[0], b.value(op.passthru))))
    return [b.from_rows(results[0].type, rows)]
