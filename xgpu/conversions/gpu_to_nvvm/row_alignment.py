"""`ldmatrix` and `cp.async` at addresses that are not proved to be aligned."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, cf, memref
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, VectorType, i32
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from xgpu.analysis.congruence import element_bytes
from xgpu.dialects import nvgpu, nvvm
from xgpu.dialects.gpu import LaneIdOp, ShuffleMode, ShuffleOp
from xgpu.dialects.vector import FromElementsOp
from xgpu.transforms.legalization import DeviceCode, Rewrite
from xgpu.transforms.legalization.building import (
    branch,
    builder_at,
    constant,
    is_aligned,
    multiply_add,
)
from xgpu.xdsl_extras.strides import has_unit_minor_stride

_ROW_BYTES = 16
_ROWS = 8
_LANES_IN_A_ROW = 4
_WARP = 32


def guard_rows(code: DeviceCode) -> Iterator[Rewrite]:
    def is_in_doubt(buffer: SSAValue, indices: Sequence[SSAValue], alignment: int) -> bool:
        return _is_addressable(buffer, indices) and not code.congruences.of_address(
            buffer, indices
        ).is_multiple_of(alignment)

    for op in code.ops_of(nvgpu.LdMatrixOp):
        if op.indices and is_in_doubt(op.src_memref, op.indices, _ROW_BYTES):
            yield partial(_guard_ldmatrix, op)
    for op in code.ops_of(nvgpu.DeviceAsyncCopyOp):
        if nvgpu.IS_ALIGNED in op.attributes:
            continue
        size = op.dst_elements.value.data * (element_bytes(op.dst) or 1)
        for buffer, indices, count in (
            (op.src, op.src_indices, op.src_elements),
            (op.dst, op.dst_indices, None),
        ):
            if is_in_doubt(buffer, indices, size):
                yield partial(trap_if_misaligned, op, buffer, indices, size, count)


def trap_if_misaligned(
    op: Operation,
    buffer: SSAValue,
    indices: Sequence[SSAValue],
    alignment: int,
    count: SSAValue | None = None,
) -> None:
    """`count` is of the elements accessed. If it is 0, any address will do."""
    builder = builder_at(op)
    is_safe = is_aligned(builder, buffer, indices, alignment)
    if count is not None:
        is_empty = builder.insert(arith.CmpiOp(count, constant(builder, 0), "eq"))
        is_safe = builder.insert(arith.OrIOp(is_safe, is_empty)).result
    builder.insert(cf.AssertOp(is_safe, f"{op.name} needs a multiple of {alignment} bytes"))


def _is_addressable(buffer: SSAValue, indices: Sequence[SSAValue]) -> bool:
    """If it is not, the lowering says why."""
    type = cast(MemRefType, buffer.type)
    is_bytes = element_bytes(buffer) and nvgpu.element_bits(type) % 8 == 0
    return bool(is_bytes and has_unit_minor_stride(type)) and len(indices) == type.get_num_dims()


def _guard_ldmatrix(op: nvgpu.LdMatrixOp) -> None:
    builder = builder_at(op)
    lanes = builder.insert(arith.ConstantOp(IntegerAttr(-1, i32))).result
    mine = is_aligned(builder, op.src_memref, op.indices, _ROW_BYTES)
    everyones = builder.insert(nvvm.VoteSyncOp(nvvm.VoteSyncKind.ALL, lanes, mine)).res
    results = branch(
        builder, op, everyones, lambda b: b.insert(op.clone()).results, partial(_by_elements, op)
    )
    Rewriter.replace_op(op, [], results)


def _by_elements(op: nvgpu.LdMatrixOp, builder: Builder) -> Sequence[SSAValue]:
    """Lane 8i + r points at row r of tile i. Four lanes share a row, or else a column."""
    type = cast(VectorType, op.res.type)
    tiles, run = type.get_shape()
    lane, four = builder.insert(LaneIdOp()), constant(builder, _LANES_IN_A_ROW)
    group = builder.insert(arith.DivUIOp(lane, four)).result
    in_group = builder.insert(arith.RemUIOp(lane, four)).result
    places = [multiply_add(builder, in_group, run, constant(builder, n)) for n in range(run)]
    elements: list[SSAValue] = []
    for first in (constant(builder, _ROWS * tile) for tile in range(tiles)):
        for place in places:
            row, column = (place, group) if op.transpose.value.data else (group, place)
            source = builder.insert(arith.AddiOp(first, row)).result
            *leading, last = (_from_lane(builder, index, source) for index in op.indices)
            indices = [*leading, builder.insert(arith.AddiOp(last, column))]
            elements.append(builder.insert(memref.LoadOp.get(op.src_memref, indices)).res)
    return builder.insert(FromElementsOp(elements, type)).results


def _from_lane(builder: Builder, index: SSAValue, lane: SSAValue) -> SSAValue:
    """32 bits hold any index into workgroup memory."""
    word, source = (builder.insert(arith.IndexCastOp(each, i32)) for each in (index, lane))
    width = builder.insert(arith.ConstantOp(IntegerAttr(_WARP, i32)))
    moved = builder.insert(ShuffleOp(word, source, width, ShuffleMode.IDX)).results[0]
    return builder.insert(arith.IndexCastOp(moved, IndexType())).result
