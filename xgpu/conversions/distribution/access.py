"""Loads and stores in which each thread moves the elements that a layout gives it."""

from collections.abc import Callable, Container, Iterator, Sequence
from math import gcd
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref, scf, vector
from xdsl.dialects.builtin import (
    AnyFloat,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    VectorType,
    i1,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.congruence import size_in_memory, stride_divisor
from xgpu.analysis.masks import Limit, SizeOf
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.vector import (
    ExtractStridedSliceOp,
    FromElementsOp,
    InsertStridedSliceOp,
    LoadOp,
    MaskedLoadOp,
    MaskedStoreOp,
    StoreOp,
)
from xgpu.hardware.layouts import Layout, Point, count
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.xdsl_extras.strides import has_unit_minor_stride, strides_and_offset

Indices = Sequence[SSAValue | None]
"""Where a tile starts in its buffer. None is 0."""


class Access(NamedTuple):
    """How threads reach a piece in memory. `origin` and `layout` have the buffer's dimensions."""

    origin: Point
    layout: Layout
    limits: Sequence[Limit] = ()
    width: int | None = None
    """How many registers one vector access moves. With None each element moves alone."""
    alignment: int | None = None
    """In bytes, where that is more than an element's."""
    is_tried: bool = False
    """Whether a vector access is made only if all its elements are on. If not, they move alone."""
    tests_alignment: bool = False
    """Whether that also takes an alignment which is known only at run time."""
    clamps: Sequence[Limit] = ()
    """The buffer's bounds past which it takes the last elements instead, with no branch."""


def plan_access(
    type: MemRefType,
    origin: Point,
    layout: Layout,
    limits: Sequence[Limit] = (),
    start: int | None = None,
    divisor_of: Callable[[SSAValue | SizeOf], int] = lambda _: 1,
) -> Access:
    """The widest access of which every limit keeps all or nothing.

    `start` divides the address, in elements, of the first thread's first element. Without it, no
    alignment is claimed.
    """
    run, last = layout.registers[:1], layout.rank - 1
    if not (run and run[0][1:] == (last, 1) and has_unit_minor_stride(type)):
        return Access(origin, layout, limits)
    width = run[0].size
    for limit in limits:
        first, *others = limit.layout.registers + limit.layout.threads
        if limit.dim is not None and first.dim == limit.dim:
            ends = (x for x in (limit.offset, limit.size, limit.start) if x is not None)
            width = gcd(width, *(x if isinstance(x, int) else divisor_of(x) for x in ends))
            width = gcd(width, *(x.stride for x in others if x.dim == limit.dim and x.size > 1))
    if limits and width == 1:
        return Access(origin, layout, limits)
    size = size_in_memory(type.element_type)
    if start is None or not size:
        return Access(origin, layout, limits, width)
    moves = (distance * stride_divisor(type, dim) for dim, distance in moves_of(layout))
    alignment = gcd(gcd(start, width, *moves) * size, WIDEST_ACCESS)
    return Access(origin, layout, limits, width, alignment if alignment > size else None)


def moves_of(layout: Layout) -> list[tuple[int, int]]:
    """The steps from one run to the others, each as a dimension and a distance."""
    digits = layout.registers[1:] + layout.threads
    return [(x.dim, x.stride) for x in digits if x.dim is not None and x.size > 1]


def load(
    threads: Threads,
    buffer: SSAValue,
    indices: Indices,
    access: Access,
    type: VectorType,
    padding: SSAValue | None = None,
    mask: SSAValue | None = None,
    shared: bool = True,
) -> SSAValue:
    """The registers. Those past a limit, or off in `mask`, get the padding or 0."""
    registers = threads.zeros(type)
    part_type = VectorType(type.element_type, [access.width or 1])
    for register, (row, col) in _parts(access, type):
        at = address(threads, indices, access, register, shared)
        op = (
            _aligned(LoadOp(buffer, at, part_type), access)
            if access.width
            else memref.LoadOp.get(buffer, at)
        )
        if (condition := _condition(threads, buffer, indices, access, mask, register)) is not None:
            other = padding or threads.once(_zero, type.element_type)
            other = threads.once(vector.BroadcastOp, other, part_type) if access.width else other
            otherwise: list[Operation] = [scf.YieldOp(other)]
            if access.is_tried:
                flags = _flags(threads, access, mask, register)
                otherwise = [flags, alone := MaskedLoadOp(buffer, at, flags, other)]
                otherwise.append(scf.YieldOp(alone))
            op = scf.IfOp(condition, op.result_types, [op, scf.YieldOp(op)], otherwise)
        part = threads.emit(op)
        if access.width in (None, type.get_shape()[1]):
            op = vector.InsertOp(part, registers, [row] if access.width else [row, col])
        else:
            op = InsertStridedSliceOp(part, registers, [row, col])
        registers = threads.emit(op)
    return registers


def store(
    threads: Threads,
    registers: SSAValue,
    buffer: SSAValue,
    indices: Indices,
    access: Access,
    mask: SSAValue | None = None,
    shared: bool = True,
) -> None:
    type = cast(VectorType, registers.type)
    row_type = VectorType(type.element_type, type.get_shape()[1:])
    _ = threads.number  # As in MLIR's output, it comes first.
    is_owner = threads.is_owner(access.layout)
    for register, (row, col) in _parts(access, type):
        if access.width is None:
            part = threads.register(registers, register)
        else:
            part = threads.once(vector.ExtractOp, registers, (row,), row_type)
            if access.width < type.get_shape()[1]:
                part = threads.emit(ExtractStridedSliceOp(part, [col], [access.width]))
        at = address(threads, indices, access, register, shared)
        op = (
            _aligned(StoreOp(part, buffer, at), access)
            if access.width
            else memref.StoreOp.get(part, buffer, at)
        )
        condition = _condition(threads, buffer, indices, access, mask, register)
        if condition is not None and access.is_tried:
            flags = _flags(threads, access, mask, register)
            alone = [flags, MaskedStoreOp(buffer, at, flags, part), scf.YieldOp()]
            op, condition = scf.IfOp(condition, [], [op, scf.YieldOp()], alone), None
        threads.only_if(threads.all_of([is_owner, condition]), [op])


def address(
    threads: Threads, indices: Indices, access: Access, register: int, shared: bool = True
) -> list[SSAValue]:
    """The indices of this thread's element. MLIR's output does not share them between accesses."""
    places = [threads.coordinate(access.layout, register, *x) for x in enumerate(access.origin)]
    if not access.clamps:
        return [threads.evaluate(*each, shared) for each in zip(places, indices, strict=True)]
    # Each clamped row has an address of its own, which LLVM only steps on if no sum can wrap.
    at = [
        threads.evaluate(place) if start is None else threads.add(start, threads.evaluate(place))
        for place, start in zip(places, indices, strict=True)
    ]
    for clamp in access.clamps:
        dim = cast(int, clamp.dim)
        extent = (access.width or 1) if dim == len(at) - 1 else 1
        last = threads.once(arith.SubiOp, threads.index(clamp.size), threads.index(extent))
        at[dim] = threads.once(arith.MinSIOp, at[dim], last)
    return at


def clamped(access: Access, dims: Container[int | None]) -> Access:
    """With clamps for the buffer's bounds along these dimensions."""
    clamps = [x for x in access.limits if x.start is not None and x.dim in dims]
    limits = [x for x in access.limits if x.start is None or x.dim not in dims]
    return access._replace(limits=limits, clamps=[*access.clamps, *clamps])


def _parts(access: Access, type: VectorType) -> Iterator[tuple[int, tuple[int, int]]]:
    """The first register of each access, and its place in the thread's vector."""
    for register in range(0, count(access.layout.registers), access.width or 1):
        yield register, divmod(register, type.get_shape()[1])


def _condition(
    threads: Threads,
    buffer: SSAValue,
    indices: Indices,
    access: Access,
    mask: SSAValue | None,
    first: int,
) -> SSAValue | None:
    """On which the access that starts at a register is made."""
    if not access.is_tried:
        return _is_on(threads, access, mask, first)
    registers = range(first, first + (access.width or 1))
    # Limits that hold at both ends of a run hold in between.
    deciding = (registers[0], registers[-1]) if mask is None else registers
    is_aligned = _is_aligned(threads, buffer, indices, access) if access.tests_alignment else None
    return threads.all_of([is_aligned, *(_is_on(threads, access, mask, x) for x in deciding)])


def _is_on(
    threads: Threads, access: Access, mask: SSAValue | None, register: int
) -> SSAValue | None:
    flag = None if mask is None else threads.register(mask, register)
    return threads.all_of([threads.is_within(access.limits, register), flag])


def _flags(threads: Threads, access: Access, mask: SSAValue | None, first: int) -> Operation:
    """`_is_on`, for each element of an access."""
    true, width = IntegerAttr(1, i1, truncate_bits=True), access.width or 1
    flags = (_is_on(threads, access, mask, first + each) for each in range(width))
    flags = [flag or threads.once(arith.ConstantOp, true) for flag in flags]
    return FromElementsOp(flags, VectorType(i1, [width]))


def _is_aligned(threads: Threads, buffer: SSAValue, indices: Indices, access: Access) -> SSAValue:
    """Whether the tile's start, and the dynamic strides that lead on from it, are whole runs."""
    described = threads.once(memref.ExtractStridedMetaDataOp, buffer).owner
    assert isinstance(described, memref.ExtractStridedMetaDataOp)
    bits: SSAValue = described.offset
    for index, stride in zip(indices, described.strides, strict=True):
        if index is not None:
            bits = threads.once(arith.AddiOp, bits, threads.once(arith.MuliOp, index, stride))
    static = (strides_and_offset(cast(MemRefType, buffer.type)) or ((),))[0]
    for dim, stride in enumerate(described.strides):
        is_clamped = any(each.dim == dim for each in access.clamps)
        if static[dim] is None and (
            access.origin[dim] or access.layout.shape[dim] > 1 or is_clamped
        ):
            bits = threads.once(arith.OrIOp, bits, stride)
    excess = threads.once(arith.AndIOp, bits, threads.index((access.width or 1) - 1))
    return threads.once(arith.CmpiOp, excess, threads.index(0), "eq")


def _zero(element: Attribute) -> Operation:
    is_float = isinstance(element, AnyFloat)
    value = FloatAttr(0.0, element) if is_float else IntegerAttr(0, cast(IntegerType, element))
    return arith.ConstantOp(value)


def _aligned(op: Operation, access: Access) -> Operation:
    if access.alignment:
        op.properties["alignment"] = IntegerAttr(access.alignment, i64)
    return op
