"""Passes through workgroup memory what PTX leaves undefined for wmma.

That is a load or store whose lines are misaligned or overlap, and a change of element type: a
lane need not hold the same elements of two types.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import prod
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import AnyFloat, UnitAttr, VectorType, f16, f32
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import Rewriter

from xgpu.analysis.congruence import element_bytes
from xgpu.conversions.gpu_to_nvvm.row_alignment import trap_if_misaligned
from xgpu.conversions.gpu_to_nvvm.wmma import WIDENED, Fragment
from xgpu.conversions.to_llvm import Unsupported
from xgpu.conversions.to_llvm.lowering import illegal
from xgpu.dialects.gpu import (
    LaneIdOp,
    SubgroupMmaConstantMatrixOp,
    SubgroupMmaElementwiseOp,
    SubgroupMmaLoadMatrixOp,
    SubgroupMmaStoreMatrixOp,
    is_private_memory,
)
from xgpu.hardware.chips import Vendor
from xgpu.transforms.legalization import DeviceCode, Rewrite
from xgpu.transforms.legalization.building import (
    Access,
    Lines,
    branch,
    builder_at,
    constant,
    is_aligned,
    multiply_add,
)
from xgpu.transforms.legalization.extensions import extended
from xgpu.transforms.legalization.shapes import matrix_type
from xgpu.transforms.subgroup_barriers import subgroup_barrier
from xgpu.transforms.subgroup_scratch import ScratchTile, SubgroupScratch, for_each_element

_WARP = 32


def widen_at_sources(code: DeviceCode) -> Iterator[Rewrite]:
    """Makes the `extf` of a load or a constant part of that op, since operands cannot be stored."""
    for op in code.ops_of(SubgroupMmaElementwiseOp):
        if (narrow := extended(op)) is None:
            continue
        source = narrow.owner
        if isinstance(source, SubgroupMmaConstantMatrixOp) or (
            isinstance(source, SubgroupMmaLoadMatrixOp)
            and _can_stage(lines := Lines(source))
            and lines.element == lines.matrix.element_type
        ):
            yield partial(_widen, source, op)
        elif op.res.type.get_operand() != "COp":
            cause = (
                "wmma can widen an operand only as it is loaded, or along with the other operand"
            )
            raise illegal(op, cause)


def _widen(
    source: SubgroupMmaConstantMatrixOp | SubgroupMmaLoadMatrixOp, op: SubgroupMmaElementwiseOp
) -> None:
    builder, type = builder_at(source), op.res.type
    if isinstance(source, SubgroupMmaConstantMatrixOp):
        scalar = builder.insert(arith.ExtFOp(source.value, cast(AnyFloat, type.element_type)))
        wide = SubgroupMmaConstantMatrixOp(type, scalar)
    else:
        lines = Lines(source)
        wide = SubgroupMmaLoadMatrixOp(
            type, lines.buffer, lines.indices, lines.lead, lines.transposed
        )
        wide.attributes[WIDENED] = UnitAttr()
    Rewriter.replace_op(op, [], builder.insert(wide).results)
    if source.res.first_use is None:
        Rewriter.erase_op(source)


def stage_matrices(code: DeviceCode) -> Iterator[Rewrite]:
    """What has no instruction at all stays, for the lowering to refuse."""
    accesses = code.ops_of(SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp)
    extensions = [op for op in code.ops_of(SubgroupMmaElementwiseOp) if _widens_accumulator(op)]
    if not (accesses or extensions):
        return
    scratch = SubgroupScratch(code.flow.launches)
    yield from (partial(_widen_accumulator, scratch, op) for op in extensions)
    for op in accesses:
        if rewrite := _plan_access(op, code, scratch):
            yield rewrite


def _plan_access(op: Access, code: DeviceCode, scratch: SubgroupScratch) -> Rewrite | None:
    lines = Lines(op)
    if not _is_fragment(lines.matrix) or len(lines.indices) != lines.buffer_type.get_num_dims():
        return None
    fragment = Fragment.of(lines.matrix)
    alignment = fragment.start_alignment(lines.length)
    start = code.congruences.of_address(lines.buffer, lines.indices)
    is_direct = WIDENED not in op.attributes and fragment.takes_stride(lines.lead, lines.length)
    if is_direct and start.is_multiple_of(alignment):
        return None
    is_widened = WIDENED in op.attributes
    can_stage = _can_stage(lines) and (is_widened or element_bytes(lines.buffer) == fragment.size)
    if can_stage and not (is_direct and start.may_be_multiple_of(alignment)):
        return partial(_stage, scratch, op)
    if not is_direct or is_private_memory(lines.buffer_type):
        return None
    if can_stage and scratch.has_room_at(op):
        return partial(_stage_if_misaligned, scratch, op, alignment)
    if element_bytes(lines.buffer) is None or not start.may_be_multiple_of(alignment):
        raise illegal(op, f"wmma needs a tile that starts on a multiple of {alignment} bytes")
    return partial(trap_if_misaligned, op, lines.buffer, lines.indices, alignment)


def _is_fragment(type: Attribute) -> bool:
    try:
        Fragment.of(type)
    except Unsupported:
        return False
    return True


def _can_stage(lines: Lines) -> bool:
    return lines.has_view and not is_private_memory(lines.buffer_type)


def _widens_accumulator(op: SubgroupMmaElementwiseOp) -> bool:
    types = *op.operand_types, op.res.type
    is_sum = op.res.type.get_operand() == "COp"
    return is_sum and extended(op) is not None and all(map(_is_fragment, types))


def _stage(scratch: SubgroupScratch, op: Access) -> None:
    Rewriter.replace_op(op, [], _staged(scratch, op, builder_at(op)))


def _stage_if_misaligned(scratch: SubgroupScratch, op: Access, alignment: int) -> None:
    builder, lines = builder_at(op), Lines(op)
    condition = is_aligned(builder, lines.buffer, lines.indices, alignment)
    results = branch(
        builder,
        op,
        condition,
        lambda b: b.insert(op.clone()).results,
        partial(_staged, scratch, op),
    )
    Rewriter.replace_op(op, [], results)


def _staged(scratch: SubgroupScratch, op: Access, builder: Builder) -> Sequence[SSAValue]:
    """Lines stay lines, so that an operand keeps the layout that its product is told."""
    lines, is_widened = Lines(op), WIDENED in op.attributes
    shape, view = (lines.count, lines.length), lines.view(builder)
    element = lines.matrix.element_type if is_widened else lines.element
    tile = scratch.tile(builder, op, shape, element)
    place = tile.memref, tile.indices, tile.lead_dimension, lines.transposed

    def copy_in(inner: Builder, line: SSAValue, column: SSAValue) -> None:
        index = multiply_add(inner, line, lines.lead, column)
        value = inner.insert(memref.LoadOp.get(view, [index])).res
        if is_widened:
            value = inner.insert(arith.ExtFOp(value, cast(AnyFloat, element))).result
        inner.insert(memref.StoreOp.get(value, tile.memref, [line, column]))

    def copy_out(inner: Builder, line: SSAValue, column: SSAValue) -> None:
        index = multiply_add(inner, line, lines.lead, column)
        value = inner.insert(memref.LoadOp.get(tile.memref, [line, column]))
        inner.insert(memref.StoreOp.get(value, view, [index]))

    _order_lanes(builder)
    if isinstance(op, SubgroupMmaStoreMatrixOp):
        builder.insert(SubgroupMmaStoreMatrixOp(op.src, *place))
        _order_lanes(builder)
        for_each_element(builder, shape, copy_out)
        _order_lanes(builder)
        return ()
    for_each_element(builder, shape, copy_in)
    _order_lanes(builder)
    load = builder.insert(SubgroupMmaLoadMatrixOp(lines.matrix, *place))
    load.attributes |= op.attributes
    return load.results


def _widen_accumulator(scratch: SubgroupScratch, op: SubgroupMmaElementwiseOp) -> None:
    """The two tiles share their memory, so the elements wait in registers."""
    builder, shape = builder_at(op), matrix_type(op.res).get_shape()
    narrow, wide = (scratch.tile(builder, op, shape, element) for element in (f16, f32))
    run, columns = prod(shape) // _WARP, constant(builder, shape[1])
    first = builder.insert(arith.MuliOp(builder.insert(LaneIdOp()), constant(builder, run)))
    indices = [
        builder.insert(make(first, columns)).result for make in (arith.DivUIOp, arith.RemUIOp)
    ]

    _order_lanes(builder)
    builder.insert(SubgroupMmaStoreMatrixOp(op.args[0], *_place(narrow)))
    _order_lanes(builder)
    mine = builder.insert(vector.LoadOp(narrow.memref, indices, VectorType(f16, [run])))
    widened = builder.insert(arith.ExtFOp(mine, VectorType(f32, [run])))
    _order_lanes(builder)
    builder.insert(vector.StoreOp(widened, wide.memref, indices))
    _order_lanes(builder)
    Rewriter.replace_op(op, SubgroupMmaLoadMatrixOp(op.res.type, *_place(wide)))


def _place(tile: ScratchTile) -> tuple[SSAValue, Sequence[SSAValue], int]:
    return tile.memref, tile.indices, tile.lead_dimension


def _order_lanes(builder: Builder) -> None:
    builder.insert(subgroup_barrier(Vendor.NVIDIA))
