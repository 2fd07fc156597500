"""`gpu.subgroup_mma_*` as MFMA or WMMA. Each lane loads and stores its own elements."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import VectorType, f32, i32
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.gpu_to_rocdl.fragments import Fragments
from xgpu.conversions.to_llvm import Buffer, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.buffers import Index, plus, times
from xgpu.conversions.to_llvm.elements import Elements
from xgpu.conversions.to_llvm.patterns.matrix import elementwise, thread_local
from xgpu.conversions.to_llvm.types import address_space_of, byte_size, element_bits, is_float
from xgpu.dialects import gpu, rocdl
from xgpu.dialects.gpu.mma_matrix import ui8
from xgpu.dialects.gpu.thread_local import ThreadLocalOp
from xgpu.hardware.layouts import Layout, count
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type

_Access = gpu.SubgroupMmaLoadMatrixOp | gpu.SubgroupMmaStoreMatrixOp


class _Runs:
    """Where a lane's elements of a matrix are in memory: in runs that one access moves."""

    def __init__(
        self, b: Lowering, op: _Access, memref: SSAValue, layout: Layout, element: Attribute
    ):
        buffer, lead = Buffer(b, memref), op.lead_dimension.value.data
        if len(op.indices) != buffer.rank:
            raise Unsupported(f"the memref needs {buffer.rank} indices")
        if element_bits(buffer.element) != element_bits(element):
            raise Unsupported("the memref and the matrix must have elements of one width")
        self._strides = (lead, 1) if op.transpose is None else (1, lead)
        b.types.check_fits_index(self._distance(*layout.shape), "the extent of the matrix")
        is_contiguous = self._strides[layout.run.dim or 0] == 1
        self.length = layout.run.size if is_contiguous else 1
        self.type = VectorType(element, [self.length]) if self.length > 1 else element
        # Nothing promises more. The hardware needs no more, and LLVM finds what it can prove.
        self.alignment = byte_size(element)

        indices, offset = b.values(op.indices), self._lane_offset(b, layout)
        if isinstance(buffer.element, VectorType):
            first = b.advance(buffer.address(indices), offset, element)
        else:
            first = buffer.address(indices, offset)
        if address_space_of(first.type) == b.backend.stack_space:
            raise Unsupported("the lanes of a subgroup do not share private memory")
        self.addresses = [
            b.advance(first, self._distance(*layout.element(index)), element)
            for index in range(0, count(layout.registers), self.length)
        ]

    def _distance(self, rows: int, cols: int) -> int:
        return rows * self._strides[0] + cols * self._strides[1]

    def _lane_offset(self, b: Lowering, layout: Layout) -> Index:
        lane, offset, weight = b.backend.lane_id(b), 0, 1
        for base, dim, stride in layout.lanes:
            if step := stride * self._strides[dim or 0]:
                above = b.pure(llvm.UDivOp, lane, b.constant(weight, i32)) if weight > 1 else lane
                digit = b.pure(llvm.URemOp, above, b.constant(base, i32))
                offset = plus(b, offset, times(b, b.resize(digit, b.index_type), step))
            weight *= base
        return offset


def _load(fragments: Fragments, b: Lowering, op: gpu.SubgroupMmaLoadMatrixOp) -> SSAValue:
    layout, element = fragments.layout(op.res.type), element_type_of(b.type_of(op.res))
    runs = _Runs(b, op, op.src_memref, layout, element)
    parts = [
        b.emit(llvm.LoadOp(address, runs.type, alignment=runs.alignment)).results[0]
        for address in runs.addresses
    ]
    if runs.length == 1:
        return b.aggregate(b.type_of(op.res), parts)
    return Elements(b, *parts).row(range(count(layout.registers)))


def _store(fragments: Fragments, b: Lowering, op: gpu.SubgroupMmaStoreMatrixOp) -> None:
    matrix = b.value(op.src)
    runs = _Runs(b, op, op.dst_memref, fragments.layout(op.src.type), element_type_of(matrix.type))
    elements, length = Elements(b, matrix), runs.length
    for index, address in enumerate(runs.addresses):
        numbers = range(index * length, (index + 1) * length)
        part = elements.row(numbers) if length > 1 else elements.scalar(index)
        b.emit(llvm.StoreOp(part, address, alignment=runs.alignment))


def _compute(fragments: Fragments, b: Lowering, op: gpu.SubgroupMmaComputeOp) -> SSAValue:
    instruction = fragments.instruction(op.operand_types)
    lhs, rhs, acc = b.values(op.operands)
    wide = b.resize(acc, with_element_type(acc.type, f32)) if is_float(acc.type) else acc
    types = cast(Sequence[gpu.MMAMatrixType], op.operand_types)
    signed = types[0].element_type != ui8, types[1].element_type != ui8
    result = rocdl.multiply_accumulate(b.emit, instruction, lhs, rhs, wide, signed=signed)
    return b.resize(result, acc.type)


def _constant(b: Lowering, op: gpu.SubgroupMmaConstantMatrixOp) -> SSAValue:
    return b.splat(b.value(op.value), b.type_of(op.res))


def _elementwise(fragments: Fragments, b: Lowering, op: gpu.SubgroupMmaElementwiseOp) -> SSAValue:
    if not op.args:
        raise Unsupported("it has no operands")
    operands, type = b.values(op.args), b.type_of(op.res)
    if any(fragments.layout(arg.type) != fragments.layout(op.res.type) for arg in op.args):
        raise Unsupported("the lanes hold other elements of the result than of the operands")
    if op.op_type.data is gpu.MMAElementwiseOp.EXTF:
        source, *others = operands
        widens = is_float(source.type) and element_bits(source.type) < element_bits(type)
        if others or not (widens and is_float(type)):
            raise Unsupported("'extf' takes one matrix of floats to one of wider floats")
        return b.resize(source, type)
    if any(operand.type != type for operand in operands):
        raise Unsupported("the result must have the type of the operands")
    return elementwise(b, op.op_type.data, *operands)


def _thread_local(b: Lowering, op: ThreadLocalOp) -> SSAValue:
    return thread_local(b, op, b.value(op.matrix))


def matrix_patterns(fragments: Fragments) -> Patterns:
    return Patterns(
        {
            gpu.SubgroupMmaLoadMatrixOp.name: partial(_load, fragments),
            gpu.SubgroupMmaStoreMatrixOp.name: partial(_store, fragments),
            gpu.SubgroupMmaComputeOp.name: partial(_compute, fragments),
            gpu.SubgroupMmaConstantMatrixOp.name: _constant,
            gpu.SubgroupMmaElementwiseOp.name: partial(_elementwise, fragments),
            gpu.SubgroupMmaExtractThreadLocalOp.name: _thread_local,
            gpu.SubgroupMmaInsertThreadLocalOp.name: _thread_local,
        }
    )
