"""Accesses through a buffer descriptor, and loads straight into workgroup memory."""

from functools import partial, reduce

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IntegerAttr, IntegerType, i16, i32, i64
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.gpu_to_rocdl.chips import chip_of, emit_for_chip
from xgpu.conversions.to_llvm import Buffer, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.buffers import Index, descriptor, plus, times
from xgpu.conversions.to_llvm.types import GLOBAL_SPACE, address_space_of, byte_size, element_bits
from xgpu.conversions.to_llvm.words import bits_in, words_type
from xgpu.dialects import amdgpu, rocdl
from xgpu.dialects.llvm import UMaxOp, UMinOp

PATTERNS = Patterns()

_MAX_BYTES = 2**32 - 1
_WORD_FORMAT = 7 << 12 | 4 << 15
"""A format is not used, but a descriptor with none has no records."""
_SWIZZLES_CACHE = 1 << 14

_ATOMICS = {
    amdgpu.RawBufferAtomicFaddOp: rocdl.RawPtrBufferAtomicFaddOp,
    amdgpu.RawBufferAtomicFmaxOp: rocdl.RawPtrBufferAtomicFmaxOp,
    amdgpu.RawBufferAtomicSmaxOp: rocdl.RawPtrBufferAtomicSmaxOp,
    amdgpu.RawBufferAtomicUminOp: rocdl.RawPtrBufferAtomicUminOp,
}


def _resized(b: Lowering, number: Index, type: IntegerType) -> SSAValue:
    return b.constant(number, type) if isinstance(number, int) else b.resize(number, type)


def _bytes_in(b: Lowering, buffer: Buffer, before: Index = 0) -> SSAValue:
    """From `before` elements ahead of the first to the end of the longest dimension."""
    reaches = [*map(partial(times, b), buffer.sizes(), buffer.strides())] or [1]
    size = byte_size(buffer.stored_element)
    static = [each for each in reaches if isinstance(each, int)]
    if static == reaches and isinstance(before, int):
        if (count := (before + max(static)) * size) > _MAX_BYTES:
            raise Unsupported("a buffer descriptor cannot span 4 GiB")
        return b.constant(count, i64)
    reach = reduce(partial(b.pure, UMaxOp), map(b.index, reaches))
    count = b.pure(llvm.MulOp, _resized(b, plus(b, reach, before), i64), b.constant(size, i64))
    return b.pure(UMinOp, count, b.constant(_MAX_BYTES, i64))


def _descriptor(
    b: Lowering,
    base: SSAValue,
    size: SSAValue,
    checks_bounds: bool,
    type: Attribute,
    cache_stride: SSAValue | None = None,
) -> SSAValue:
    chip, flags, stride = chip_of(b), _WORD_FORMAT, b.constant(0, i16)
    if chip.generation > 9:  # Only RDNA can leave the bounds unchecked.
        flags |= 1 << 24 | (3 if checks_bounds else 2) << 28
    elif cache_stride is not None and chip.name != "gfx90a":
        wide = b.resize(cache_stride, i16, signed=False)
        stride = b.pure(llvm.OrOp, wide, b.constant(_SWIZZLES_CACHE, i16))
    return b.pure(rocdl.MakeBufferRsrcOp, base, stride, size, b.constant(flags, i32), type=type)


@PATTERNS.lowers(amdgpu.FatRawBufferCastOp)
def _fat_buffer(b: Lowering, op: amdgpu.FatRawBufferCastOp) -> SSAValue:
    buffer = Buffer(b, op.source)
    base, offset = (
        (buffer.address([]), 0) if op.resetOffset else (buffer.pointer(), buffer.offset())
    )
    size = _bytes_in(b, buffer, offset) if op.validBytes is None else b.value(op.validBytes)
    stride = op.cacheSwizzleStride and b.value(op.cacheSwizzleStride)
    pointer = _descriptor(b, base, size, bool(op.boundsCheck.value.data), rocdl.FAT_POINTER, stride)
    return descriptor(b, op.result.type, pointer, offset, buffer.sizes(), buffer.strides())


def _place(b: Lowering, op: amdgpu.RawBufferOp) -> list[SSAValue]:
    """The last four operands of the instruction."""
    memref, indices, scalar_offset = op.address
    buffer = Buffer(b, memref)
    if element_bits(buffer.element) != 8 * (size := byte_size(buffer.element)):
        raise Unsupported("the elements of a buffer must be scalars of whole bytes")
    checks_bounds = bool(op.boundsCheck.value.data)
    resource = _descriptor(
        b, buffer.address([]), _bytes_in(b, buffer), checks_bounds, rocdl.DESCRIPTOR
    )

    def scaled(value: SSAValue, factor: Index) -> SSAValue:
        return b.pure(llvm.MulOp, b.value(value), _resized(b, times(b, factor, size), i32))

    first = b.constant(op.indexOffset.value.data * size if op.indexOffset else 0, i32)
    offset = reduce(b.add, map(scaled, indices, buffer.strides()), first)
    zero = b.constant(0, i32)
    return [resource, offset, zero if scalar_offset is None else scaled(scalar_offset, 1), zero]


def _moved_type(type: Attribute) -> Attribute:
    bits = bits_in(type)
    if bits not in (8, 16, 32, 64, 96, 128):
        raise Unsupported(f"a buffer access moves 1, 2, 4, 8, 12 or 16 bytes, not {bits // 8}")
    return IntegerType(bits) if bits < 32 else words_type(bits // 32)


@PATTERNS.lowers(amdgpu.RawBufferLoadOp)
def _load(b: Lowering, op: amdgpu.RawBufferLoadOp) -> SSAValue:
    type = b.type_of(op.value)
    load = rocdl.RawPtrBufferLoadOp.build(operands=_place(b, op), result_types=[_moved_type(type)])
    return b.bitcast(b.emit(load).res, type)


@PATTERNS.lowers(amdgpu.RawBufferStoreOp)
def _store(b: Lowering, op: amdgpu.RawBufferStoreOp) -> None:
    value = b.bitcast(b.value(op.value), _moved_type(b.type_of(op.value)))
    b.emit(rocdl.RawPtrBufferStoreOp.build(operands=[value, *_place(b, op)]))


@PATTERNS.lowers(*_ATOMICS)
def _atomic(b: Lowering, op: amdgpu.RawBufferAtomicFaddOp) -> None:
    emit_for_chip(b, _ATOMICS[type(op)].build(operands=[b.value(op.value), *_place(b, op)]))


@PATTERNS.lowers(amdgpu.RawBufferAtomicCmpswapOp)
def _compare_and_swap(b: Lowering, op: amdgpu.RawBufferAtomicCmpswapOp) -> SSAValue:
    if (word := IntegerType(bits_in(type := b.type_of(op.value)))) not in (i32, i64):
        raise Unsupported("it swaps 4 or 8 bytes")
    operands = [*(b.bitcast(each, word) for each in b.values([op.src, op.cmp])), *_place(b, op)]
    swap = rocdl.RawPtrBufferAtomicCmpSwapOp.build(operands=operands, result_types=[word])
    return b.bitcast(b.emit(swap).res, type)


@PATTERNS.lowers(amdgpu.GatherToLDSOp)
def _gather(b: Lowering, op: amdgpu.GatherToLDSOp) -> None:
    source = Buffer(b, op.src).address(b.values(op.srcIndices))
    if address_space_of(source.type) == 0:
        source = b.in_address_space(source, GLOBAL_SPACE)
    target = Buffer(b, op.dst).address(b.values(op.dstIndices))
    constants = {"size": op.transfer_bits // 8, "offset": 0, "aux": 0}
    properties = {name: IntegerAttr(value, i32) for name, value in constants.items()}
    emit_for_chip(b, rocdl.LoadToLDSOp.build(operands=[source, target], properties=properties))
