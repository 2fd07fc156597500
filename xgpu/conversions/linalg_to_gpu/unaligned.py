"""Wide loads from rows that may start at any address.

They go through a flat view of the buffer, and may run past the end of a row into the next. What
they find there only feeds sums that are not stored. `phases` keeps them from the buffer's end.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import gcd, prod
from typing import Self

from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, MemRefType, i32, i64
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.fusion import Access
from xgpu.analysis.fusion.model import bytes_of
from xgpu.conversions.linalg_to_gpu.buffers import Buffers, Point
from xgpu.dialects.arith import IndexCastOp, TruncIOp
from xgpu.dialects.vector import FromElementsOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.staging import WORD_BYTES, gains_from_crossing_rows, shifting_unit
from xgpu.transforms.kernel_builder import KernelBuilder, Number, vector_type
from xgpu.xdsl_extras.constants import i64_array


@dataclass(frozen=True)
class UnalignedBuffers(Buffers):
    chip: Chip
    flat: Mapping[Access, SSAValue]
    """A view with one dimension, of each factor that is row-major."""

    @classmethod
    def around(cls, buffers: Buffers, chip: Chip) -> Self:
        factors = buffers.fused.lhs.access, buffers.fused.rhs.access
        flat = {
            access: _flattened(buffers.b, buffers.values[access.buffer], access.type)
            for access in factors
            if access.is_row_major
        }
        return cls(**vars(buffers), chip=chip, flat=flat)

    def crosses_rows(self, access: Access, loop: int, count: int) -> bool:
        """Whether a run of `count` elements is loaded wider than its alignment allows."""
        size = bytes_of(access.element)
        aligned, widest = super().width(access, loop, count), gcd(access.widest(loop), count)
        return access in self.flat and gains_from_crossing_rows(
            self.chip, aligned * size, widest * size
        )

    def width(self, access: Access, loop: int, count: int) -> int:
        if self.crosses_rows(access, loop, count):
            return gcd(access.widest(loop), count)
        return super().width(access, loop, count)

    def _piece(self, access: Access, point: Point, loop: int, width: int) -> SSAValue:
        if not self.crosses_rows(access, loop, width):
            return super()._piece(access, point, loop, width)
        start: Number = 0
        for dim, index in enumerate(self._indices(access, point, loop, width)):
            start = start * self.size(access, dim) + index
        if not self.chip.has_unaligned_loads:
            return self._shifted(access, start, width)
        alignment = super().width(access, loop, width) * bytes_of(access.element)
        type = vector_type(access.element, width)
        return self.b.load(self.flat[access], [start], type, alignment)

    def _shifted(self, access: Access, start: Number, width: int) -> SSAValue:
        """Loads the aligned units that hold the piece, and shifts it to their front."""
        b, size = self.b, bytes_of(access.element)
        unit = shifting_unit(width * size) // size
        excess, per_word = start % unit, WORD_BYTES // size
        words: list[SSAValue] = []
        for offset in range(0, width + unit, unit):
            type = vector_type(access.element, unit)
            loaded = b.load(self.flat[access], [start - excess + offset], type, unit * size)
            words += _words(b, loaded, unit // per_word)
        if unit > per_word:
            is_in_first = b.less(excess, per_word)
            words = [b.add(arith.SelectOp(is_in_first, *x)).result for x in pairwise(words)]
        bits = b.pure(_as_i64, excess % per_word * size * 8)
        shifted = [_funnel_shift(b, low, high, bits) for low, high in pairwise(words)]
        piece = b.add(FromElementsOp(shifted, vector_type(i32, len(shifted))))
        return b.add(vector.BitcastOp(piece, vector_type(access.element, width))).result


def _flattened(b: KernelBuilder, buffer: SSAValue, type: MemRefType) -> SSAValue:
    size = prod(type.get_shape()) if type.has_static_shape() else DYNAMIC_INDEX
    flat = MemRefType(type.element_type, [size], memory_space=type.memory_space)
    groups = ArrayAttr([i64_array(*range(type.get_num_dims()))])
    op = memref.CollapseShapeOp(
        operands=[buffer], result_types=[flat], properties={"reassociation": groups}
    )
    return b.add(op).result


def _words(b: KernelBuilder, loaded: SSAValue, count: int) -> list[SSAValue]:
    words = b.add(vector.BitcastOp(loaded, vector_type(i32, count))).result
    return [b.add(vector.ExtractOp(words, [place], i32)).result for place in range(count)]


def _as_i64(index: SSAValue) -> Operation:
    return IndexCastOp(index, i64)


def _funnel_shift(b: KernelBuilder, low: SSAValue, high: SSAValue, bits: SSAValue) -> SSAValue:
    pair = b.add(FromElementsOp([low, high], vector_type(i32, 2)))
    joined = b.add(vector.BitcastOp(pair, vector_type(i64, 1))).result
    both = b.add(vector.ExtractOp(joined, [0], i64))
    return b.add(TruncIOp(b.add(arith.ShRUIOp(both, bits)), i32)).result
