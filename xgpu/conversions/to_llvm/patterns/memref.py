"""The memref dialect."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import cast

from xdsl.dialects import llvm, memref, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    DenseArrayBase,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    i64,
)
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.traits import IsTerminator

from xgpu.conversions.to_llvm.buffers import (
    Buffer,
    Index,
    descriptor,
    over_pointer,
    plus,
    row_major_strides,
    times,
    trap_on_large_buffers,
)
from xgpu.conversions.to_llvm.loops import counted_loop
from xgpu.conversions.to_llvm.lowering import Lowering, Patterns
from xgpu.conversions.to_llvm.types import (
    PRIVATE_SPACE,
    WORKGROUP_SPACE,
    byte_size,
    element_bits,
    pointer_type,
    stored_type,
)
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.atomic_kind import AtomicRMWKind
from xgpu.dialects.gpu import is_kernel
from xgpu.dialects.llvm import AtomicRMWOp
from xgpu.dialects.memref import TransposeOp, reassociation_groups
from xgpu.transforms.widen_fp8 import holds_fp8
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import StridesAndOffset, strides_and_offset

PATTERNS = Patterns()

MATRIX_ALIGNMENT = 32
"""What wmma asks of an address, and so what buffers get that state no alignment."""


def element_capacity(type: MemRefType) -> int:
    """How many elements the memory behind a memref of static shape and layout must hold."""
    strides, offset = cast(StridesAndOffset, strides_and_offset(type))
    if offset is None or None in strides or not type.has_static_shape():
        raise Unsupported(f"the size of '{type}' must be static")
    steps = zip(type.get_shape(), cast(Sequence[int], strides), strict=True)
    reach = sum((size - 1) * stride for size, stride in steps)
    return offset + reach + 1 if math.prod(type.get_shape()) else 0


def allocate(
    b: Lowering,
    type: MemRefType,
    alignment: int | None,
    dynamic_sizes: Sequence[SSAValue] = (),
    *,
    hoist: bool = False,
) -> SSAValue:
    """A new buffer: a global if it is in workgroup memory, and otherwise on the thread's stack."""
    b.types.convert(type)
    element, space = stored_type(b.types.convert(type.element_type)), b.types.address_space(type)
    alignment = max(alignment or MATRIX_ALIGNMENT, byte_size(element) & -byte_size(element))
    if space == WORKGROUP_SPACE:
        name = b.symbols.add_global(
            f"__wg_{b.function_name}",
            llvm.LLVMArrayType(max(element_capacity(type), 1), element),
            b.origin,
            address_space=space,
            alignment=alignment,
        )
        return over_pointer(b, type, address_of(b, name, space))
    if space not in (0, PRIVATE_SPACE):
        raise Unsupported(f"a kernel cannot allocate in address space {space}")
    if dynamic_sizes and isinstance(type.layout, NoneAttr):
        static = math.prod(size for size in type.get_shape() if size != DYNAMIC_INDEX)
        count = b.index(product(b, [static, *dynamic_sizes]))
    else:
        count = b.literal(IntegerAttr(element_capacity(type), i64), i64, hoist=True)
    alloca = llvm.AllocaOp.create(
        operands=[count],
        result_types=[pointer_type(b.backend.stack_space)],
        properties={"elem_type": element, "alignment": IntegerAttr(alignment, i64)},
    )
    pointer = (b.hoist if hoist and not dynamic_sizes else b.emit)(alloca).res
    return over_pointer(b, type, b.in_address_space(pointer, space), dynamic_sizes)


def address_of(b: Lowering, name: str, address_space: int) -> SSAValue:
    return b.emit(llvm.AddressOfOp(name, pointer_type(address_space))).result


def product(b: Lowering, factors: Iterable[Index]) -> Index:
    return reduce(lambda x, y: times(b, x, y), factors, 1)


@PATTERNS.lowers(memref.AllocaOp, memref.AllocOp)
def _alloca(b: Lowering, op: memref.AllocaOp | memref.AllocOp) -> SSAValue:
    type = cast(MemRefType, op.memref.type)
    if isinstance(op, memref.AllocOp) and b.types.address_space(type) != WORKGROUP_SPACE:
        raise Unsupported("kernels have no heap; use memref.alloca or workgroup memory")
    if b.types.address_space(type) == WORKGROUP_SPACE and _outlives_a_rerun(op.memref):
        raise Unsupported(
            "it gives the same workgroup memory each time, and an earlier result may still be in "
            "use; allocate outside the loop or function"
        )
    # LLVM keeps only the entry block's allocas in registers. Iterations can share the buffer
    # unless one of them hands it on.
    hoist = op.parent is b.function.regions[0].first_block or not _may_leave_its_block(op.memref)
    return allocate(b, type, alignment_of(op), b.values(op.dynamic_sizes), hoist=hoist)


def _outlives_a_rerun(buffer: OpResult) -> bool:
    """Whether its op may run again while it is in use."""
    op = buffer.op
    while isinstance(parent := op.parent_op(), scf.IfOp | scf.IndexSwitchOp):
        op = parent
    runs_once = parent and is_kernel(parent) and op.parent is parent.regions[0].first_block
    return not runs_once and _may_leave_its_block(buffer)


def _may_leave_its_block(buffer: SSAValue) -> bool:
    aliases, seen = [buffer], {buffer}
    while aliases:
        for use in aliases.pop().uses:
            if use.operation.has_trait(IsTerminator) or (
                isinstance(use.operation, memref.StoreOp) and use.index == 0
            ):
                return True
            views = {r for r in use.operation.results if isinstance(r.type, MemRefType)} - seen
            aliases += views
            seen |= views
    return False


@PATTERNS.lowers(memref.DeallocOp)
def _dealloc(b: Lowering, op: memref.DeallocOp) -> None:
    if b.types.address_space(Buffer(b, op.memref).type) != WORKGROUP_SPACE:
        raise Unsupported("kernels have no heap")


@PATTERNS.lowers(memref.AllocaScopeOp)
def _alloca_scope(b: Lowering, op: memref.AllocaScopeOp) -> Sequence[SSAValue]:
    return b.inline(op.scope.block)


@PATTERNS.lowers(memref.GetGlobalOp)
def _get_global(b: Lowering, op: memref.GetGlobalOp) -> SSAValue:
    type, name = cast(MemRefType, op.memref.type), op.name_.string_value()
    if not isinstance(b.symbols.lookup(name), memref.GlobalOp):
        raise Unsupported(f"@{name} is not a memref.global of this gpu.module")
    return over_pointer(b, type, address_of(b, name, b.types.address_space(type)))


@PATTERNS.lowers(memref.LoadOp)
def _load(b: Lowering, op: memref.LoadOp) -> SSAValue:
    buffer = Buffer(b, op.memref)
    return buffer.load(buffer.address(b.values(op.indices)), buffer.element, alignment_of(op))


@PATTERNS.lowers(memref.StoreOp)
def _store(b: Lowering, op: memref.StoreOp) -> None:
    buffer = Buffer(b, op.memref)
    buffer.store(b.value(op.value), buffer.address(b.values(op.indices)), alignment_of(op))


# LLVM has no atomic product.
_ATOMIC_OPERATIONS = {
    "addf": "fadd",
    "addi": "add",
    "andi": "_and",
    "assign": "xchg",
    "maximumf": "fmaximum",
    "maxnumf": "fmax",
    "maxs": "max",
    "maxu": "umax",
    "minimumf": "fminimum",
    "minnumf": "fmin",
    "mins": "min",
    "minu": "umin",
    "ori": "_or",
    "xori": "_xor",
}


@PATTERNS.lowers(memref.AtomicRMWOp)
def _atomic_rmw(b: Lowering, op: memref.AtomicRMWOp) -> SSAValue:
    if (operation := _ATOMIC_OPERATIONS.get(AtomicRMWKind(op.kind.value.data).name)) is None:
        raise Unsupported("LLVM has no atomic instruction of this kind")
    if element_bits(b.type_of(op.value)) not in (8, 16, 32, 64):
        raise Unsupported("an atomic instruction takes 8, 16, 32 or 64 bits")
    if holds_fp8(op.value) and operation != "xchg":
        raise Unsupported("no atomic instruction computes on floats of 8 bits")
    address = Buffer(b, op.memref).address(b.values(op.indices))
    return b.emit(AtomicRMWOp(operation, address, b.value(op.value), "acq_rel")).res


@PATTERNS.lowers(memref.CopyOp)
def _copy(b: Lowering, op: memref.CopyOp) -> None:
    source, destination = Buffer(b, op.source), Buffer(b, op.destination)

    def nest(indices: Sequence[SSAValue]) -> Sequence[SSAValue]:
        if len(indices) < source.rank:
            bounds = [b.index(bound) for bound in (0, source.size(len(indices)), 1)]
            return counted_loop(b, bounds, lambda index, _: nest([*indices, index]))
        element = b.emit(llvm.LoadOp(source.address(indices), source.stored_element))
        b.emit(llvm.StoreOp(element, destination.address(indices)))
        return ()

    nest([])


@PATTERNS.lowers(memref.DimOp)
def _dim(b: Lowering, op: memref.DimOp) -> SSAValue:
    buffer, index = Buffer(b, op.source), b.value(op.index)
    if (known := integer_constant(index)) is not None and 0 <= known < buffer.rank:
        return b.index(buffer.size(known))
    result = b.index(0)
    for dim, size in enumerate(buffer.sizes()):
        result = b.select(b.icmp("eq", index, b.index(dim)), b.index(size), result)
    return result


@PATTERNS.lowers(memref.RankOp)
def _rank(b: Lowering, op: memref.RankOp) -> SSAValue:
    return b.index(Buffer(b, op.source).rank)


@PATTERNS.lowers(memref.CastOp, memref.AssumeAlignmentOp)
def _same_descriptor(b: Lowering, op: Operation) -> Sequence[SSAValue]:
    for result in op.results:
        b.type_of(result)
    return b.values(op.operands[: len(op.results)])


@PATTERNS.lowers(memref.MemorySpaceCastOp)
def _memory_space_cast(b: Lowering, op: memref.MemorySpaceCastOp) -> SSAValue:
    source = Buffer(b, op.source)
    space = b.types.address_space(cast(MemRefType, op.dest.type))
    pointer = b.in_address_space(source.pointer(), space)
    return descriptor(b, op.dest.type, pointer, source.offset(), source.sizes(), source.strides())


@PATTERNS.lowers(memref.ExtractAlignedPointerAsIndexOp)
def _pointer_as_index(b: Lowering, op: memref.ExtractAlignedPointerAsIndexOp) -> SSAValue:
    return b.pure(llvm.PtrToIntOp, Buffer(b, op.source).pointer(), type=b.index_type)


@PATTERNS.lowers(memref.ExtractStridedMetaDataOp)
def _metadata(b: Lowering, op: memref.ExtractStridedMetaDataOp) -> Sequence[SSAValue]:
    source = Buffer(b, op.source)
    numbers = [source.offset(), *source.sizes(), *source.strides()]
    return [source.view(op.base_buffer.type, 0, [], []), *map(b.index, numbers)]


def _mixed(b: Lowering, static: DenseArrayBase[I64], dynamic: Iterable[SSAValue]) -> list[Index]:
    values = iter(b.values(dynamic))
    return [next(values) if n == DYNAMIC_INDEX else n for n in static.get_values()]


@PATTERNS.lowers(memref.ReinterpretCastOp)
def _reinterpret_cast(b: Lowering, op: memref.ReinterpretCastOp) -> SSAValue:
    (offset,) = _mixed(b, op.static_offsets, op.offsets)
    sizes, strides = _mixed(b, op.static_sizes, op.sizes), _mixed(b, op.static_strides, op.strides)
    view = Buffer(b, op.source).view(op.result.type, offset, sizes, strides)
    if op.sizes or op.strides:  # It may reach further than its source.
        trap_on_large_buffers(b, op.results, [view])
    return view


@PATTERNS.lowers(memref.SubviewOp)
def _subview(b: Lowering, op: memref.SubviewOp) -> SSAValue:
    source = Buffer(b, op.source)
    offset, strides = source.offset(), source.strides()
    for start, stride in zip(_mixed(b, op.static_offsets, op.offsets), strides, strict=True):
        offset = plus(b, offset, times(b, start, stride))
    sizes, steps = _mixed(b, op.static_sizes, op.sizes), _mixed(b, op.static_strides, op.strides)
    # Which of several unit dimensions is kept makes no difference: its index is always 0.
    kept: list[int] = []
    shape = cast(MemRefType, op.result.type).get_shape()
    for dim, size in enumerate(op.static_sizes.get_values()):
        if len(kept) < len(shape) and (size != 1 or shape[len(kept)] == 1):
            kept.append(dim)
    if len(kept) != len(shape):
        raise Unsupported("its sizes do not match its result type")
    new_strides = [times(b, strides[dim], steps[dim]) for dim in kept]
    return source.view(op.result.type, offset, [sizes[dim] for dim in kept], new_strides)


@PATTERNS.lowers(memref.ViewOp)
def _view(b: Lowering, op: memref.ViewOp) -> SSAValue:
    pointer = Buffer(b, op.source).address([b.value(op.byte_shift)])
    return over_pointer(b, cast(MemRefType, op.result.type), pointer, b.values(op.sizes))


@PATTERNS.lowers(TransposeOp)
def _transpose(b: Lowering, op: TransposeOp) -> SSAValue:
    source, dims = Buffer(b, op.source), op.order
    sizes, strides = [*map(source.size, dims)], [*map(source.stride, dims)]
    return source.view(op.result.type, source.offset(), sizes, strides)


@PATTERNS.lowers(memref.ExpandShapeOp)
def _expand_shape(b: Lowering, op: memref.ExpandShapeOp) -> SSAValue:
    source, sizes = Buffer(b, op.src), _mixed(b, op.static_output_shape, op.output_shape)
    strides = [
        times(b, source.stride(dim), stride)
        for dim, group in enumerate(reassociation_groups(op))
        for stride in row_major_strides(b, [sizes[member] for member in group])
    ]
    return source.view(op.result.type, source.offset(), sizes, strides or [1] * len(sizes))


@PATTERNS.lowers(memref.CollapseShapeOp)
def _collapse_shape(b: Lowering, op: memref.CollapseShapeOp) -> SSAValue:
    source, groups = Buffer(b, op.src), reassociation_groups(op)

    def stride(group: Sequence[int]) -> Index:
        """That of the innermost dimension that has more than one element."""
        result = source.stride(group[0])
        for dim in group[1:]:
            if not isinstance(size := source.size(dim), int):
                is_unit = b.icmp("eq", size, b.index(1))
                result = b.select(is_unit, b.index(result), b.index(source.stride(dim)))
            elif size != 1:
                result = source.stride(dim)
        return result

    sizes = [product(b, map(source.size, group)) for group in groups]
    return source.view(op.result.type, source.offset(), sizes, [*map(stride, groups)])
