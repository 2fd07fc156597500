"""The way between any two layouts: threads store what they have, and load what they want.

A vector that would take much of the workgroup's memory goes through it in rounds, a slab each.
"""

from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, NoneType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from xgpu.analysis.masks import overhang
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.access import Access, load, plan_access, store
from xgpu.conversions.distribution.analysis import Analysis
from xgpu.conversions.distribution.pieces import Cast, Fragment, Piece, element_of, register_type
from xgpu.conversions.distribution.threads import Threads
from xgpu.hardware.layouts import Layout, Point
from xgpu.transforms.tile.capacity import check_fits_memory
from xgpu.xdsl_extras.shapes import element_bits
from xgpu.xdsl_extras.strides import row_major_strides

IN_MEMORY = Fragment(Layout(0), NoneType())
"""Stands for a workgroup buffer. The piece's origin is the number of its round, if it has one."""


class Slab(NamedTuple):
    """A box of a vector, in a buffer of its own shape."""

    start: Point
    shape: Point

    @staticmethod
    def all_of(value: SSAValue) -> "Slab":
        return Slab((0,) * len(shape_of(value)), shape_of(value))

    def meets(self, piece: Piece) -> bool:
        boxes = zip(self.start, self.shape, piece.origin, piece.layout.shape, strict=True)
        return all(at < start + size and start < at + extent for start, size, at, extent in boxes)

    def access(self, piece: Piece) -> Access:
        """To those of the piece's elements that it has."""
        origin = tuple(map(int.__sub__, piece.origin, self.start))
        divisor = gcd(*map(int.__mul__, origin, row_major_strides(self.shape)))
        type = MemRefType(element_of(piece.value), self.shape)
        limits = overhang(piece.layout, origin, self.shape)
        return plan_access(type, origin, piece.layout, limits, divisor)

    def load(self, threads: Threads, buffer: SSAValue, piece: Piece) -> SSAValue:
        zeros = [None] * len(self.shape)
        return load(threads, buffer, zeros, self.access(piece), register_type(piece.fragment))


def in_memory(analysis: Analysis, op: Operation, value: SSAValue) -> Piece:
    """For an op that needs all of the vector there at once."""
    assert analysis.scope.chip is not None
    check_fits_memory(op, value, analysis.scope.chip)
    return Piece(value, (), IN_MEMORY)


def reloaded(analysis: Analysis, piece: Piece) -> Cast:
    value, place = piece.value, analysis.place_of(piece.value)
    slabs = _slabs(analysis, value)
    if len(slabs) == 1:
        whole = Piece(value, (), IN_MEMORY)
        return Cast(lambda threads, x: slabs[0].load(threads, x[0], piece), place, [whole])
    rounds = [number for number, slab in enumerate(slabs) if slab.meets(piece)] or [0]

    def build(threads: Threads, buffers: Sequence[SSAValue]) -> SSAValue:
        parts: list[SSAValue] = []
        for number, buffer in zip(rounds, buffers, strict=True):
            users = (use.operation for use in buffer.uses)
            end = next(each for each in users if isinstance(each, memref.DeallocOp))
            threads.builder.insertion_point = InsertPoint.before(end)
            part = slabs[number].load(threads, buffer, piece)
            if parts:
                limits = slabs[number].access(piece).limits
                is_in_slab = threads.mask_of(limits, register_type(piece.fragment))
                part = threads.select(is_in_slab, part, parts[-1])
            parts.append(part)
        return parts[-1]

    return Cast(build, place, [Piece(value, (number,), IN_MEMORY) for number in rounds])


def stored(analysis: Analysis, buffer: Piece) -> Cast:
    """Makes an `IN_MEMORY` piece. A round comes after the one before, and ends in a dealloc."""
    value, rounds = buffer.value, buffer.origin
    slab = _slabs(analysis, value)[rounds[0]] if rounds else Slab.all_of(value)
    pieces = list(filter(slab.meets, analysis.tilings.for_memory(value).pieces(value)))
    earlier = [buffer._replace(origin=(number - 1,)) for number in rounds if number]

    def build(threads: Threads, inputs: Sequence[SSAValue]) -> SSAValue:
        memory = threads.allocate(element_of(value), slab.shape)
        for piece, registers in zip(pieces, inputs, strict=False):
            store(threads, registers, memory, [None] * len(slab.shape), slab.access(piece))
        threads.barrier()
        if rounds:
            threads.builder.insert(memref.DeallocOp.get(memory))
        return memory

    return Cast(build, analysis.place_of(value), [*pieces, *earlier])


def _slabs(analysis: Analysis, value: SSAValue) -> list[Slab]:
    """Cut across its longest dimension, so that each leaves half of the memory for other uses."""
    assert analysis.scope.chip is not None
    whole, room = Slab.all_of(value), analysis.scope.chip.shared_memory_bytes // 2
    size = prod(whole.shape) * -(-element_bits(element_of(value)) // 8)
    if size <= room:
        return [whole]
    dim = whole.shape.index(length := max(whole.shape))
    step = 1 << max((length * room // size).bit_length() - 1, 0)

    def along(point: Point, at: int) -> Point:
        return (*point[:dim], at, *point[dim + 1 :])

    return [
        Slab(along(whole.start, at), along(whole.shape, min(step, length - at)))
        for at in range(0, length, step)
    ]
