"""Lowers the nvgpu dialect: a warp's matrix instructions, asynchronous copies and `rcp`."""

from collections.abc import Sequence
from itertools import count, islice
from typing import cast

from xdsl.dialects import arith, llvm
from xdsl.dialects.builtin import (
    Float8E4M3FNType,
    Float8E5M2Type,
    IntegerType,
    VectorType,
    bf16,
    f16,
    f32,
    f64,
    i8,
    i32,
)
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.gpu_to_nvvm.tf32 import Registers, allowing_tf32, multiply_in_f32
from xgpu.conversions.to_llvm import Buffer, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.types import (
    GLOBAL_SPACE,
    address_space_of,
    byte_size,
    element_bits,
    row_type,
)
from xgpu.dialects import hopper, nvgpu, nvvm
from xgpu.dialects.nvvm import MMAType
from xgpu.xdsl_extras.shapes import element_type_of

PATTERNS = Patterns()

# The PTX type of A and B, and the type of their registers.
_MULTIPLICANDS: dict[Attribute, tuple[MMAType, Attribute]] = {
    f16: (MMAType.F16, VectorType(f16, [2])),
    bf16: (MMAType.BF16, i32),
    f32: (MMAType.TF32, i32),
    f64: (MMAType.F64, f64),
    i8: (MMAType.S8, i32),
    IntegerType(4): (MMAType.S4, i32),
    Float8E4M3FNType(): (MMAType.E4M3, i32),
    Float8E5M2Type(): (MMAType.E5M2, i32),
}


@PATTERNS.lowers(nvgpu.MmaSyncOp)
def _mma_sync(b: Lowering, op: nvgpu.MmaSyncOp) -> SSAValue:
    element, result_type = element_type_of(op.matrix_a.type), b.type_of(op.res)
    if element not in _MULTIPLICANDS:
        raise Unsupported(f"mma.sync cannot multiply {element}")
    eltype, register = _MULTIPLICANDS[element]
    lhs, rhs, acc = b.values(op.operands)
    in_pairs = element_type_of(op.res.type) == f16
    shape = cast(tuple[int, int, int], op.get_mma_shape())

    def multiply(lhs: Registers, rhs: Registers, accumulators: Registers) -> nvvm.MmaOp:
        mma = b.emit(nvvm.MmaOp(lhs, rhs, accumulators, shape, eltype))
        if shape not in nvvm.MMA_SHAPES[eltype] or not mma.has_valid_accumulator():
            form = "m{}n{}k{} of {}".format(*shape, element)
            raise Unsupported(f"PTX has no mma.sync {form} into {element_type_of(op.res.type)}")
        return mma

    left, right = ([b.bitcast(row, register) for row in b.rows(each)] for each in (lhs, rhs))
    operands = left, right, b.rows(acc) if in_pairs else b.elements(acc)
    if element != f32 or all(map(_fits_tf32, (op.matrix_a, op.matrix_b))):
        accumulators = b.members(multiply(*operands).res)
    elif op.tf32_enabled is not None:
        accumulators = b.members(allowing_tf32(multiply(*operands)).res)
    else:
        accumulators = multiply_in_f32(
            b, lambda x, y, z: b.members(multiply(x, y, z).res), *operands
        )
    return (b.from_rows if in_pairs else b.from_elements)(result_type, accumulators)


# For the K of each shape, how many of a row's four lanes can be the one with the metadata.
_SPARSE_SELECTORS: dict[MMAType, dict[int, int]] = {
    MMAType.F16: {16: 4, 32: 2},
    MMAType.BF16: {16: 4, 32: 2},
    MMAType.TF32: {8: 4, 16: 2},
    MMAType.S8: {32: 2, 64: 1},
    MMAType.S4: {64: 2, 128: 1},
}
_SPARSE_ACCUMULATORS: dict[tuple[MMAType, Attribute], str] = {
    (MMAType.F16, f16): "f16",
    **dict.fromkeys([(MMAType.F16, f32), (MMAType.BF16, f32), (MMAType.TF32, f32)], "f32"),
    **dict.fromkeys([(MMAType.S8, i32), (MMAType.S4, i32)], "s32"),
}


@PATTERNS.lowers(nvgpu.MmaSparseSyncOp)
def _sparse_mma_sync(b: Lowering, op: nvgpu.MmaSparseSyncOp) -> SSAValue:
    """As in MLIR, it becomes inline assembly."""
    element, result_element = element_type_of(op.matrix_a.type), element_type_of(op.res.type)
    (m, n, k), selector = op.get_mma_shape(), op.sparsity_selector.value.data
    eltype = _MULTIPLICANDS.get(element, [MMAType.F64])[0]
    accumulator = _SPARSE_ACCUMULATORS.get((eltype, result_element))
    if accumulator is None or (m, n) != (16, 8) or k not in _SPARSE_SELECTORS[eltype]:
        raise Unsupported(f"PTX has no mma.sp m{m}n{n}k{k} of {element} into {result_element}")
    if selector >= _SPARSE_SELECTORS[eltype][k]:
        raise Unsupported("the sparsity selector must be 0 at this shape")
    if element == f32 and op.tf32_enabled is None:
        raise Unsupported("sparse products of f32 need tf32Enabled")
    lhs, rhs, acc, metadata = b.values(op.operands)
    left, right = ([b.bitcast(row, i32) for row in b.rows(each)] for each in (lhs, rhs))
    in_pairs = result_element == f16
    accumulators = b.rows(acc) if in_pairs else b.elements(acc)
    places = (f"${number}" for number in count())
    groups = [
        ",".join(islice(places, len(each))) for each in (accumulators, left, right, accumulators)
    ]
    name = f"mma.sp.sync.aligned.m16n8k{k}.row.col.{accumulator}.{eltype}.{eltype}.{accumulator}"
    text = f"{name} {','.join(f'{{{each}}}' for each in groups)},{next(places)},{selector:#x};"
    operands = [*left, *right, *accumulators, b.bitcast(metadata, i32)]
    inputs = ["f" if each.type == f32 else "r" for each in operands]
    constraints = ",".join([f"={inputs[-2]}"] * len(accumulators) + inputs)
    struct = llvm.LLVMStructType.from_type_list([each.type for each in accumulators])
    call = b.emit(llvm.InlineAsmOp(text, constraints, operands, [struct], 0, True))
    return (b.from_rows if in_pairs else b.from_elements)(acc.type, b.members(call.results[0]))


def _fits_tf32(operand: SSAValue) -> bool:
    op = operand.owner
    return isinstance(op, arith.ExtFOp) and element_type_of(op.input.type) in (f16, bf16)


def element_address(b: Lowering, memref: SSAValue, indices: Sequence[SSAValue]) -> SSAValue:
    buffer = Buffer(b, memref)
    if len(indices) != buffer.rank:
        raise Unsupported(f"the memref needs {buffer.rank} indices")
    if buffer.rank and not buffer.is_contiguous(buffer.rank - 1):
        raise Unsupported("the last dimension of the memref must be contiguous")
    if element_bits(buffer.element) % 8:
        raise Unsupported(f"a memref gives each {buffer.element} a whole byte; use a memref of i8")
    return buffer.address(b.values(indices))


@PATTERNS.lowers(nvgpu.LdMatrixOp)
def _ldmatrix(b: Lowering, op: nvgpu.LdMatrixOp) -> SSAValue:
    type, tiles = b.type_of(op.res), op.num_tiles.value.data
    if tiles not in (1, 2, 4):
        raise Unsupported("ldmatrix loads 1, 2 or 4 tiles")
    layout = nvvm.MMALayout.COL if op.transpose.value.data else nvvm.MMALayout.ROW
    loaded = b.emit(
        nvvm.LdMatrixOp(element_address(b, op.src_memref, op.indices), tiles, layout)
    ).res
    registers = [loaded] if tiles == 1 else b.members(loaded)
    return b.from_rows(type, (b.bitcast(register, row_type(type)) for register in registers))


@PATTERNS.lowers(hopper.StMatrixOp)
def _stmatrix(b: Lowering, op: hopper.StMatrixOp) -> None:
    layout = nvvm.MMALayout.ROW if op.transpose is None else nvvm.MMALayout.COL
    registers = [b.bitcast(row, i32) for row in b.rows(b.value(op.value))]
    b.emit(nvvm.StMatrixOp(element_address(b, op.dst_memref, op.indices), registers, layout))


@PATTERNS.lowers(nvgpu.DeviceAsyncCopyOp)
def _async_copy(b: Lowering, op: nvgpu.DeviceAsyncCopyOp) -> SSAValue:
    dst, src = (
        element_address(b, op.dst, op.dst_indices),
        element_address(b, op.src, op.src_indices),
    )
    if address_space_of(src.type) not in (0, GLOBAL_SPACE):
        raise Unsupported("cp.async reads only global memory")
    element_size = byte_size(Buffer(b, op.dst).element)
    size, read = op.dst_elements.value.data * element_size, None
    if op.src_elements is not None:
        elements = b.resize(b.value(op.src_elements), i32)
        read = b.pure(llvm.MulOp, elements, b.constant(element_size, i32))
    bypasses = op.bypass_l1 is not None and size == 16
    modifier = nvvm.LoadCacheModifier.CG if bypasses else nvvm.LoadCacheModifier.CA
    b.emit(nvvm.CpAsyncOp(dst, b.in_address_space(src, GLOBAL_SPACE), size, modifier, read))
    return b.constant(0, i32)


@PATTERNS.lowers(nvgpu.DeviceAsyncCreateGroupOp)
def _create_group(b: Lowering, op: nvgpu.DeviceAsyncCreateGroupOp) -> SSAValue:
    b.emit(nvvm.CpAsyncCommitGroupOp())
    return b.constant(0, i32)


@PATTERNS.lowers(nvgpu.DeviceAsyncWaitOp)
def _wait(b: Lowering, op: nvgpu.DeviceAsyncWaitOp) -> None:
    pending = 0 if op.num_groups is None else op.num_groups.value.data
    if pending < 0:
        raise Unsupported("numGroups cannot be negative")
    b.emit(nvvm.CpAsyncWaitGroupOp(pending))


@PATTERNS.lowers(nvgpu.RcpOp)
def _reciprocal(b: Lowering, op: nvgpu.RcpOp) -> SSAValue:
    elements = [b.pure(nvvm.RcpApproxFtzOp, each) for each in b.elements(b.value(op.input))]
    return b.from_elements(b.type_of(op.out), elements)
