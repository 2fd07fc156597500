"""Gathers through constant tables of indices, which is how PyTorch exports a strided view."""

from collections.abc import Sequence
from itertools import count, product
from math import prod
from typing import cast

from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, DenseResourceAttr, IndexType, i64
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.linalg.generics import Generic, Point, uniform_value
from xgpu.analysis.linalg.subscripts import Subscript, folded
from xgpu.dialects.linalg import shape_of
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.sizes import SizedPattern
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.resources import dense_elements, lacks_data

_MOST_ENTRIES = 2**18
_SIGNED_LESS = 2


class StridedLookup(SizedPattern):
    """If the tables only count in steps, the gather is a copy through an indexing map."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        generic = Generic.of(op)
        if not (generic and generic.is_elementwise and generic.inputs and len(op.results) == 1):
            return
        if not isinstance(extract := generic.yields[0].owner, tensor.ExtractOp):
            return
        if generic.loops_along(generic.outputs[0]) != list(range(len(generic.extents))):
            return
        known = _subscripts_in(generic, extract)
        if known is None or (point := _all_of(extract.indices, known)) is None:
            return
        bounds = zip(point, shape_of(extract.tensor), strict=True)
        if all(size and x.least >= 0 and x.greatest < size for x, size in bounds):
            b = GenericBuilder(rewriter, self.sizes.extents(generic))
            rewriter.replace(op, [], [b.result(b.read(extract.tensor, point), op.results[0].type)])


def _subscripts_in(generic: Generic, extract: Operation) -> dict[SSAValue, Subscript] | None:
    """Of the whole body, if that only computes the indices. A truth value is 0 or 1."""
    known: dict[SSAValue, Subscript] = {}
    for each in generic.inputs:
        if (entry := _entry(each.value, each.at(generic.point))) is None:
            return None
        known[each.argument] = entry
    for op in (each for each in list(generic.body.ops)[:-1] if each is not extract):
        operands = _all_of(op.operands, known)
        if operands is None or (result := _result_of(op, operands)) is None:
            return None
        known[op.results[0]] = result
    return known


def _all_of(values: Sequence[SSAValue], known: dict[SSAValue, Subscript]) -> list[Subscript] | None:
    found = [known.get(each) or _constant(each) for each in values]
    return None if None in found else cast(list[Subscript], found)


def _constant(value: SSAValue | None) -> Subscript | None:
    number = None if value is None else integer_constant(value)
    return None if number is None else Subscript({}, number)


def _result_of(op: Operation, operands: Sequence[Subscript]) -> Subscript | None:
    if isinstance(op, arith.CmpiOp) and op.predicate.value.data == _SIGNED_LESS:
        gap = operands[0] - operands[1]
        return Subscript({}, int(gap.greatest < 0)) if gap.greatest < 0 or gap.least >= 0 else None
    if list(op.result_types) not in ([i64], [IndexType()]):  # A narrower integer may wrap.
        return None
    match op.name, operands:
        case "arith.select", (condition, x, y) if not condition.terms:
            return x if condition.constant else y
        case "arith.index_cast", (x,):
            return x
        case name, (x, y):
            return folded(name, x, y)
        case _:
            return _constant(op.results[0])


def _entry(table: SSAValue, point: Point) -> Subscript | None:
    """The element at a point, as a sum of multiples of the digits of its indices."""
    if (same := uniform_value(table)) is not None:
        return _constant(same)
    value = table.owner.value if isinstance(table.owner, arith.ConstantOp) else None
    if not isinstance(value, DenseIntOrFPElementsAttr | DenseResourceAttr) or lacks_data(value):
        return None
    shape = cast(Sequence[int], shape_of(table))
    if (dense := dense_elements(value)).get_element_type() != i64 or not 0 < prod(
        shape
    ) <= _MOST_ENTRIES:
        return None
    entries = cast(Sequence[int], dense.get_values())
    total, lines = Subscript({}, entries[0]), list[list[int]]()
    for dim, (index, size) in enumerate(zip(point, shape, strict=True)):
        line = [entries[n * prod(shape[dim + 1 :])] - entries[0] for n in range(size)]
        lines.append(fitted := [0] * size)
        step = 1
        while step < size:
            rise = line[step]
            base = next(n for n in count(2) if n * step >= size or line[n * step] != n * rise)
            total += index // step % base * rise
            fitted[:] = (x + n // step % base * rise for n, x in enumerate(fitted))
            step *= base
    is_exact = all(x == entries[0] + sum(y) for x, y in zip(entries, product(*lines), strict=True))
    return total if is_exact else None
