"""Where two layouts meet: a piece is made from the pieces in which its vector was computed."""

from collections.abc import Sequence
from functools import partial
from math import gcd
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import MemRefType, NoneType, VectorType, i1
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr

from xgpu.analysis.masks import Limit
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.access import Access, load, plan_access, store
from xgpu.conversions.distribution.pieces import (
    Cast,
    Fragment,
    Piece,
    Refusal,
    Tiling,
    element_of,
    register_type,
)
from xgpu.conversions.distribution.rules import Analysis
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.gpu import ShuffleMode
from xgpu.hardware.layout_conversions import Conversion, cheapest_conversion, source_registers
from xgpu.hardware.layouts import Digits, Layout, Point, count
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul
from xgpu.xdsl_extras.strides import row_major_strides

IN_MEMORY = Fragment(Layout(0), NoneType())
"""Stands for the whole vector, in a workgroup buffer of its shape."""

MAX_WHOLE = 4096
"""The most elements of a vector that one thread holds whole."""

_SHUFFLES_FOR_A_REGISTER = 2
"""With more, on average, workgroup memory is faster."""


def in_memory(value: SSAValue) -> Piece:
    return Piece(value, (), IN_MEMORY)


def converted(analysis: Analysis, piece: Piece, tiling: Tiling) -> Cast:
    value, place = piece.value, analysis.place_of(piece.value)
    source = tiling.block.repeated(shape_of(value))
    conversion = cheapest_conversion(source, piece.layout, piece.origin)
    if conversion is not Conversion.MEMORY:
        choices = source_registers(source, piece.layout, piece.origin)
        is_cheap = sum(map(len, choices)) <= _SHUFFLES_FOR_A_REGISTER * len(choices)
        if is_cheap or not analysis.scope.is_workgroup:
            held, fragment = (
                count(tiling.piece.registers),
                Fragment(tiling.piece, element_of(value)),
            )
            numbers = sorted({each // held for registers in choices for each in registers})
            inputs = [Piece(value, source.element(each * held), fragment) for each in numbers]
            crosses = conversion is Conversion.SHUFFLES and any(
                x.dim is not None for x in source.lanes
            )
            return Cast(partial(_exchange, source, piece, numbers, crosses), place, inputs)
    access = buffer_access(value, piece.origin, piece.layout, piece.overhang())
    type, zeros = register_type(piece.fragment), [None] * piece.layout.rank
    return Cast(
        lambda threads, x: load(threads, x[0], zeros, access, type), place, [in_memory(value)]
    )


def stored(analysis: Analysis, value: SSAValue) -> Cast:
    shape = shape_of(value)
    pieces = analysis.tilings.for_memory(value).pieces(value)

    def build(threads: Threads, inputs: Sequence[SSAValue]) -> SSAValue:
        buffer = threads.allocate(element_of(value), shape)
        for piece, registers in zip(pieces, inputs, strict=True):
            access = buffer_access(value, piece.origin, piece.layout, piece.overhang())
            store(threads, registers, buffer, [None] * len(shape), access)
        threads.barrier()
        return buffer

    return Cast(build, analysis.place_of(value), pieces)


def from_whole(analysis: Analysis, piece: Piece) -> Cast:
    """For a vector that no rule makes, which every thread therefore holds as the source did."""
    value, scope = piece.value, analysis.scope
    if not scope.is_workgroup:
        if isinstance(op := value.owner, Operation) and element_of(value) != i1:
            cause = "is not a splat" if isinstance(op, arith.ConstantOp) else None
            raise Refusal(op, cause or "gives a vector that cannot be made as a fragment")
        analysis.require_uniform(analysis.place_of(value), [value])
    tiling = whole_tiling(analysis, value, analysis.place_of(value))
    analysis.tilings.setdefault(value, tiling)
    if not tiling.has(piece):
        return converted(analysis, piece, tiling)
    shape = register_type(piece.fragment).get_shape()
    return Cast(lambda threads, _: threads.reshape(value, shape), analysis.place_of(value))


def whole_tiling(analysis: Analysis, value: SSAValue, op: Operation) -> Tiling:
    if (size := cast(VectorType, value.type).element_count()) > MAX_WHOLE:
        op = (
            value.owner
            if op is analysis.place_of(value) and isinstance(value.owner, Operation)
            else op
        )
        cause = f"has no rule, so each thread would hold {size} elements; the limit is {MAX_WHOLE}"
        raise Refusal(op, cause)
    return Tiling.of(analysis.scope.whole(shape_of(value)))


def cleared(piece: Piece) -> Cast:
    assert piece.clearing is not None
    limits, type = piece.clearing.limits(piece), register_type(piece.fragment)

    def build(threads: Threads, inputs: Sequence[SSAValue]) -> SSAValue:
        return threads.select(threads.mask_of(limits, type), inputs[0], threads.zeros(type))

    return Cast(build, piece.clearing.op, [piece._replace(clearing=None)])


def buffer_access(
    value: SSAValue, origin: Point, layout: Layout, limits: Sequence[Limit]
) -> Access:
    """Of a buffer that `Threads.allocate` made for the vector, or of a view with its shape."""
    shape = shape_of(value)
    start = gcd(*(at * stride for at, stride in zip(origin, row_major_strides(shape), strict=True)))
    return plan_access(MemRefType(element_of(value), shape), origin, layout, limits, start)


def _exchange(
    source: Layout,
    piece: Piece,
    numbers: Sequence[int],
    crosses_lanes: bool,
    threads: Threads,
    inputs: Sequence[SSAValue],
) -> SSAValue:
    """Takes each register from the lane, and the register there, that holds its element."""
    held = cast(VectorType, inputs[0].type).element_count()
    by_number, results = dict(zip(numbers, inputs, strict=True)), list[SSAValue]()
    for register, choices in enumerate(source_registers(source, piece.layout, piece.origin)):
        point = [
            threads.coordinate(piece.layout, register, *each) for each in enumerate(piece.origin)
        ]
        values = [threads.register(by_number[each // held], each % held) for each in choices]
        if crosses_lanes:
            lane = threads.evaluate(_number_at(source.lanes, point))
            values = [threads.shuffle(each, lane, ShuffleMode.IDX) for each in values]
        result = values[0]
        for choice, value in zip(choices[1:], values[1:], strict=True):
            wanted = threads.evaluate(_number_at(source.registers, point))
            is_it = threads.once(arith.CmpiOp, wanted, threads.index(choice), "eq")
            result = threads.select(is_it, value, result)
        results.append(result)
    return threads.assemble(results, register_type(piece.fragment))


def _number_at(digits: Digits, point: Sequence[AffineExpr]) -> AffineExpr:
    """`hardware.layouts.number_at`, of a point that depends on the thread."""
    number = AffineExpr.constant(0)
    for place, (size, dim, stride) in enumerate(digits):
        if dim is not None:
            number = add(
                number, mul(mod(floordiv(point[dim], stride), size), count(digits[:place]))
            )
    return number
