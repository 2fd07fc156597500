"""What the rewrites build with: branches, and the addresses behind memrefs."""

from collections.abc import Callable, Sequence
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import (
    MemRefType,
    StridedLayoutAttr,
    VectorType,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from xgpu.analysis.congruence import element_bytes
from xgpu.dialects.gpu import MMAMatrixType, SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp
from xgpu.dialects.memref import ExtractAlignedPointerAsIndexOp, ReinterpretCastOp
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.strides import StridesAndOffset, strides_and_offset

Access = SubgroupMmaLoadMatrixOp | SubgroupMmaStoreMatrixOp
Build = Callable[[Builder], Sequence[SSAValue]]


def builder_at(op: Operation, point: InsertPoint | None = None) -> Builder:
    """It inserts before `op` by default, and credits what it builds to it."""
    handlers = [lambda new: inherit_span(cast(Operation, new), op)]
    return Builder(point or InsertPoint.before(op), operation_insertion_handler=handlers)


def constant(builder: Builder, number: int) -> SSAValue:
    return builder.insert(index_constant(number)).result


def multiply_add(builder: Builder, x: SSAValue, operand: SSAValue | int, y: SSAValue) -> SSAValue:
    if operand != 1:
        operand = constant(builder, operand) if isinstance(operand, int) else operand
        x = builder.insert(arith.MuliOp(x, operand)).result
    return builder.insert(arith.AddiOp(x, y)).result


def branch(
    builder: Builder, op: Operation, condition: SSAValue, then: Build, otherwise: Build
) -> Sequence[SSAValue]:
    """An `scf.if` with the results of `op`."""
    regions = Region(Block()), Region(Block())
    results = builder.insert(scf.IfOp(condition, op.result_types, *regions)).results
    for region, build in zip(regions, (then, otherwise), strict=True):
        inner = builder_at(op, InsertPoint.at_end(region.block))
        inner.insert(scf.YieldOp(*build(inner)))
    return results


def is_aligned(
    builder: Builder, buffer: SSAValue, indices: Sequence[SSAValue], alignment: int
) -> SSAValue:
    """Whether the element's address is a multiple of `alignment` bytes."""
    _, offset = _base_and_offset(builder, buffer, indices)
    start = builder.insert(ExtractAlignedPointerAsIndexOp.get(buffer)).aligned_pointer
    address = multiply_add(builder, offset, cast(int, element_bytes(buffer)), start)
    excess = builder.insert(arith.AndIOp(address, constant(builder, alignment - 1)))
    return builder.insert(arith.CmpiOp(excess, constant(builder, 0), "eq")).result


def _base_and_offset(
    builder: Builder, buffer: SSAValue, indices: Sequence[SSAValue]
) -> tuple[SSAValue, SSAValue]:
    metadata = builder.insert(memref.ExtractStridedMetaDataOp(buffer))
    strides, _ = cast(StridesAndOffset, strides_and_offset(cast(MemRefType, buffer.type)))
    offset: SSAValue = metadata.offset
    for index, static, dynamic in zip(indices, strides, metadata.strides, strict=True):
        offset = multiply_add(builder, index, dynamic if static is None else static, offset)
    return metadata.base_buffer, offset


class Lines:
    """The memory that a load or store reaches: the rows, or columns, of its matrix."""

    def __init__(self, op: Access):
        is_load = isinstance(op, SubgroupMmaLoadMatrixOp)
        self.buffer = op.src_memref if is_load else op.dst_memref
        self.buffer_type = cast(MemRefType, self.buffer.type)
        self.matrix = cast(MMAMatrixType, (op.res if is_load else op.src).type)
        self.indices, self.lead = op.indices, op.lead_dimension.value.data
        self.transposed = op.transpose is not None
        self.count, self.length = self.matrix.get_shape()[:: -1 if self.transposed else 1]
        self._may_overlap = is_load

    @property
    def element(self) -> Attribute:
        return self.buffer_type.element_type

    @property
    def has_view(self) -> bool:
        """A store whose lines overlap has none, since nothing says which element stays."""
        return (
            len(self.indices) == self.buffer_type.get_num_dims()
            and not isinstance(self.element, VectorType)
            and (0 if self._may_overlap else self.length) <= self.lead < 2**31
        )

    def view(self, builder: Builder) -> SSAValue:
        """A memref of one dimension, from the first element to the last."""
        base, offset = _base_and_offset(builder, self.buffer, self.indices)
        size, layout = (self.count - 1) * self.lead + self.length, StridedLayoutAttr([1], None)
        type = MemRefType(self.element, [size], layout, self.buffer_type.memory_space)
        return builder.insert(
            ReinterpretCastOp.from_dynamic(base, [offset], [size], [1], type)
        ).result
