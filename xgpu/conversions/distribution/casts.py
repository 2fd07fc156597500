"""Where two layouts meet: a piece is made from the pieces in which its vector was computed."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import VectorType, i1
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr

from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import (
    Cast,
    Fragment,
    Piece,
    Tiling,
    element_of,
    register_type,
)
from xgpu.conversions.distribution.threads import Threads
from xgpu.conversions.distribution.through_memory import IN_MEMORY, reloaded, stored
from xgpu.dialects.gpu import ShuffleMode
from xgpu.hardware.layout_conversions import Conversion, cheapest_conversion, source_registers
from xgpu.hardware.layouts import Digits, Layout, count
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul
from xgpu.xdsl_extras.refusals import Refusal

MAX_WHOLE = 4096
"""The most elements of a vector that one thread holds whole."""

_SHUFFLES_FOR_A_REGISTER = 2
"""With more, on average, workgroup memory is faster."""


def converted(analysis: Analysis, piece: Piece, tiling: Tiling) -> Cast:
    """The cheapest way from a tiling of the piece's vector: registers, shuffles or memory."""
    value, source = piece.value, tiling.block.repeated(shape_of(piece.value))
    if any(map(int.__ge__, piece.origin, shape_of(value))):
        type = register_type(piece.fragment)
        return Cast(lambda threads, _: threads.zeros(type), analysis.place_of(value))
    conversion = cheapest_conversion(source, piece.layout, piece.origin)
    if conversion is Conversion.MEMORY:
        return reloaded(analysis, piece)
    choices = source_registers(source, piece.layout, piece.origin)
    is_dear = sum(map(len, choices)) > _SHUFFLES_FOR_A_REGISTER * len(choices)
    if is_dear and analysis.scope.is_workgroup:
        return reloaded(analysis, piece)
    held, fragment = count(tiling.piece.registers), Fragment(tiling.piece, element_of(value))
    numbers = sorted({each // held for registers in choices for each in registers})
    inputs = [Piece(value, source.element(each * held), fragment) for each in numbers]
    lanes_differ = any(digit.dim is not None for digit in source.lanes)
    crosses_lanes = conversion is Conversion.SHUFFLES and lanes_differ
    build = partial(_exchange, source, piece, numbers, crosses_lanes)
    return Cast(build, analysis.place_of(value), inputs)


def from_whole(analysis: Analysis, piece: Piece) -> Cast:
    """For a vector that no rule makes, which every thread therefore holds as the source did."""
    value, place = piece.value, analysis.place_of(piece.value)
    maker = value.owner if isinstance(value.owner, Operation) else None
    if not analysis.scope.is_workgroup:
        if maker and element_of(value) != i1:
            cause = "is not a splat" if isinstance(maker, arith.ConstantOp) else None
            raise Refusal(maker, cause or "gives a vector that cannot be made as a fragment")
        analysis.require_uniform(place, [value])
    tiling = analysis.tilings[value] = whole_tiling(analysis, value, maker or place)
    if piece.fragment is IN_MEMORY:
        return stored(analysis, piece)
    if not tiling.has(piece):
        return converted(analysis, piece, tiling)
    shape = register_type(piece.fragment).get_shape()
    return Cast(lambda threads, _: threads.reshape(value, shape), place)


def whole_tiling(analysis: Analysis, value: SSAValue, op: Operation) -> Tiling:
    """For an operand or result of an op that has no rule."""
    if (size := cast(VectorType, value.type).element_count()) > MAX_WHOLE:
        cause = f"has no rule, so each thread would hold {size} elements; the limit is {MAX_WHOLE}"
        raise Refusal(op, cause)
    return Tiling.of(analysis.scope.whole(shape_of(value)))


def cleared(piece: Piece) -> Cast:
    assert piece.clearing is not None
    limits, type = piece.clearing.limits(piece), register_type(piece.fragment)

    def build(threads: Threads, inputs: Sequence[SSAValue]) -> SSAValue:
        return threads.select(threads.mask_of(limits, type), inputs[0], threads.zeros(type))

    return Cast(build, piece.clearing.op, [piece._replace(clearing=None)])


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
