"""Lowers the warpgroup products of `nvgpu` and `hopper`, and builds their matrix descriptors."""

from collections.abc import Sequence
from functools import reduce
from typing import cast

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import VectorType, i32, i64
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.gpu_to_nvvm.nvgpu import element_address
from xgpu.conversions.to_llvm import Buffer, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.patterns.gpu import linear_thread_id
from xgpu.conversions.to_llvm.types import byte_size, member_types, row_type
from xgpu.dialects import hopper, nvgpu, nvvm
from xgpu.dialects.nvgpu.warpgroup import accumulator_type, matrix_type
from xgpu.dialects.nvvm.wgmma import (
    A_REGISTERS,
    WARPGROUP_THREADS,
    WGMMA_K_BYTES,
    WGMMA_M,
    WGMMATypes,
    has_wgmma_n,
    wgmma_registers,
    wgmma_types,
)
from xgpu.hardware.tensor_maps import SWIZZLE_ROWS
from xgpu.xdsl_extras.splats import splat_bytes

PATTERNS = Patterns()

# A descriptor counts in units of 16 bytes. These are the first bits of its fields.
_UNIT_BITS, _LEADING_AT, _STRIDE_AT, _SWIZZLE_AT = 4, 16, 32, 62
_ADDRESS_MASK = 2**14 - 1
_SWIZZLE_CODES = {0: 0, 128: 1, 64: 2, 32: 3}
_PANEL_ROW_BYTES = nvgpu.Swizzle.SWIZZLE_128B.bytes


def _fields(leading: int, stride: int, swizzle: int) -> int:
    offsets = (leading >> _UNIT_BITS << _LEADING_AT) | (stride >> _UNIT_BITS << _STRIDE_AT)
    return offsets | _SWIZZLE_CODES[swizzle] << _SWIZZLE_AT


def _descriptor(b: Lowering, address: SSAValue, fields: int) -> SSAValue:
    """That of the buffer, which a loop computes once, plus the stage, plus a constant step."""
    (address, step), moved = _without_step(address), list[SSAValue]()
    op = address.owner
    # A global is aligned, so the distance from it is a whole number of units.
    if (
        isinstance(op, llvm.GEPOp)
        and len(op.ssa_indices) == 1
        and isinstance(_without_step(op.ptr)[0].owner, llvm.AddressOfOp)
    ):
        size = b.constant(byte_size(op.elem_type), i32)
        distance = b.pure(llvm.MulOp, b.resize(op.ssa_indices[0], i32), size)
        address, moved = op.ptr, [b.pure(llvm.AShrOp, distance, b.constant(_UNIT_BITS, i32))]
    bits = b.pure(llvm.PtrToIntOp, address, type=i32)
    units = b.pure(llvm.LShrOp, bits, b.constant(_UNIT_BITS, i32))
    start = b.resize(b.pure(llvm.AndOp, units, b.constant(_ADDRESS_MASK, i32)), i64, signed=False)
    terms = b.constant(fields, i64), *(b.resize(each, i64) for each in moved), b.constant(step, i64)
    return reduce(b.add, terms, start)


def _without_step(address: SSAValue) -> tuple[SSAValue, int]:
    """An address before a constant number of whole units was added to it, and that number."""
    if isinstance(op := address.owner, llvm.GEPOp) and not op.ssa_indices:
        (count,) = op.rawConstantIndices.get_values()
        if (distance := count * byte_size(op.elem_type)) > 0 and distance % 2**_UNIT_BITS == 0:
            return op.ptr, distance >> _UNIT_BITS
    return address, 0


def accumulator_struct(type: VectorType) -> Attribute | None:
    """The registers of each 64 rows."""
    shape = type.get_shape()
    if len(shape) != 2 or shape[0] % WGMMA_M or not has_wgmma_n(shape[1], type.element_type):
        return None
    registers = wgmma_registers(shape[1], type.element_type)
    return llvm.LLVMStructType.from_type_list([registers] * (shape[0] // WGMMA_M))


@PATTERNS.lowers(nvgpu.WarpgroupGenerateDescriptorOp)
def _generate_descriptor(b: Lowering, op: nvgpu.WarpgroupGenerateDescriptorOp) -> SSAValue:
    """The leading offset depends on which way the rows run, so the product adds it."""
    fields = _fields(0, SWIZZLE_ROWS * _PANEL_ROW_BYTES, _PANEL_ROW_BYTES)
    return _descriptor(b, Buffer(b, op.tensor).address([]), fields)


@PATTERNS.lowers(nvgpu.WarpgroupMmaInitAccumulatorOp)
def _init_accumulator(b: Lowering, op: nvgpu.WarpgroupMmaInitAccumulatorOp) -> SSAValue:
    blocks = member_types(type := b.type_of(op.matrix_c))
    registers = member_types(blocks[0])
    zeros = b.aggregate(blocks[0], [b.constant(0, registers[0])] * len(registers))
    return b.aggregate(type, [zeros] * len(blocks))


@PATTERNS.lowers(nvgpu.WarpgroupMmaOp)
def _warpgroup_mma(b: Lowering, op: nvgpu.WarpgroupMmaOp) -> SSAValue:
    lhs, rhs, type = (
        matrix_type(op.descriptor_a),
        matrix_type(op.descriptor_b),
        b.type_of(op.matrix_d),
    )
    (m, k), n = lhs.get_shape(), rhs.get_shape()[1]
    element = accumulator_type(op.matrix_c).element_type
    types = cast(WGMMATypes, wgmma_types(lhs.element_type, rhs.element_type, element))
    transpose_a, transpose_b = op.transpose_a is not None, op.transpose_b is not None
    if k <= 0 or k % types.k:
        raise Unsupported(f"K must be a multiple of {types.k} for '{lhs.element_type}'")
    if (transpose_a or transpose_b) and not types.can_transpose:
        raise Unsupported("only operands of f16 and bf16 can be transposed")

    def part(
        descriptor: SSAValue, rows: int, is_transposed: bool, block: int, step: int
    ) -> SSAValue:
        """Of 64 rows along M or N, and one step along K."""
        if is_transposed:
            panel = k * _PANEL_ROW_BYTES
            start, leading = block * panel + step * types.k * _PANEL_ROW_BYTES, panel
        else:
            panels, within = divmod(step * WGMMA_K_BYTES, _PANEL_ROW_BYTES)
            start, leading = (panels * rows + block * WGMMA_M) * _PANEL_ROW_BYTES + within, 16
        more = _fields(leading, 0, 0) + (start >> _UNIT_BITS)
        return b.add(b.value(descriptor), b.constant(more, i64))

    blocks = list(b.members(b.value(op.matrix_c)))
    b.emit(nvvm.WgmmaFenceAlignedOp())
    for block in range(m // WGMMA_M):
        for step in range(k // types.k):
            left = part(op.descriptor_a, m, transpose_a, block, step)
            right = part(op.descriptor_b, n, transpose_b, 0, step)
            product = nvvm.WgmmaMmaAsyncOp(
                left,
                right,
                blocks[block],
                n,
                types,
                transpose_a=transpose_a,
                transpose_b=transpose_b,
            )
            blocks[block] = b.emit(product).res
    b.emit(nvvm.WgmmaCommitGroupOp())
    b.emit(nvvm.WgmmaWaitGroupOp(op.pending_groups))
    return b.aggregate(type, blocks)


@PATTERNS.lowers(nvgpu.WarpgroupMmaStoreOp)
def _store_accumulator(b: Lowering, op: nvgpu.WarpgroupMmaStoreOp) -> None:
    """A warp has 16 rows. Of each 8 by 8 tile a lane has two neighbours, four lanes to a row."""

    def digit(unit: int, count: int, scale: int) -> SSAValue:
        quotient = b.pure(llvm.UDivOp, thread, b.constant(unit, i32))
        rest = b.pure(llvm.URemOp, quotient, b.constant(count, i32))
        return b.resize(b.pure(llvm.MulOp, rest, b.constant(scale, i32)), b.index_type)

    blocks, buffer = b.members(b.value(op.matrix_d)), Buffer(b, op.dst_memref)
    b.emit(nvvm.WgmmaWaitGroupOp(0))  # By default the product leaves its group unfinished.
    thread = linear_thread_id(b)
    row = b.add(digit(32, WARPGROUP_THREADS // 32, 16), digit(4, 8, 1))
    column = digit(1, 4, 2)
    for block, registers in enumerate(blocks):
        elements = (x for register in b.members(registers) for x in b.elements(register))
        for at, element in enumerate(elements):
            down, across = block * WGMMA_M + 8 * (at // 2 % 2), 8 * (at // 4) + at % 2
            indices = [b.add(row, b.index(down)), b.add(column, b.index(across))]
            buffer.store(element, buffer.address(indices))


def _as_registers(b: Lowering, vector: SSAValue, type: Attribute) -> SSAValue:
    """The elements of a converted vector, in order, in the registers of a struct."""
    registers, rows = member_types(type), b.rows(vector)
    if len(rows) != len(registers):
        elements = b.elements(vector)
        run = len(elements) // len(registers)
        packed = VectorType(elements[0].type, [run])
        runs = (elements[at : at + run] for at in range(0, len(elements), run))
        rows = elements if run == 1 else [b.aggregate(packed, each) for each in runs]
    return b.aggregate(type, [b.bitcast(row, registers[0]) for row in rows])


def _from_registers(b: Lowering, struct: SSAValue, type: Attribute) -> SSAValue:
    registers = b.members(struct)
    if isinstance(type, llvm.LLVMArrayType) and row_type(type) == registers[0].type:
        return b.from_rows(type, registers)
    return b.from_elements(type, (x for register in registers for x in b.elements(register)))


def _is_zero(vector: SSAValue) -> bool:
    element = splat_bytes(op.value) if isinstance(op := vector.owner, arith.ConstantOp) else None
    return element is not None and not any(element)


def _described(
    b: Lowering, buffer: SSAValue, indices: Sequence[SSAValue], layout: hopper.MatrixLayoutAttr
) -> SSAValue:
    fields = _fields(layout.leading.data, layout.stride.data, layout.swizzle.data)
    return _descriptor(b, element_address(b, buffer, indices), fields)


@PATTERNS.lowers(hopper.DescriptorOp)
def _lone_descriptor(b: Lowering, op: hopper.DescriptorOp) -> SSAValue:
    return _described(b, op.buffer, op.indices, op.layout)


@PATTERNS.lowers(hopper.WgmmaOp)
def _wgmma(b: Lowering, op: hopper.WgmmaOp) -> SSAValue:
    if op.a_layout is None:
        kind, a = nvvm.WgmmaMmaAsyncRegistersOp, _as_registers(b, b.value(op.a), A_REGISTERS)
    else:
        kind, a = nvvm.WgmmaMmaAsyncOp, _described(b, op.a, op.a_indices, op.a_layout)
    # In a chain of products the registers pass on as they are.
    if (accumulator := b.scratch.get(op.acc)) is None:
        registers = wgmma_registers(op.n, op.res.type.element_type)
        accumulator = _as_registers(b, b.value(op.acc), registers)
    product = kind(
        *(a, _described(b, op.b, op.b_indices, op.b_layout), accumulator, op.n, op.types),
        transpose_a=op.a_layout is not None and op.a_layout.is_transposed,
        transpose_b=op.b_layout.is_transposed,
        accumulates=not _is_zero(op.acc),
    )
    b.scratch[op.res] = b.emit(product).res
    return _from_registers(b, product.res, b.type_of(op.res))
