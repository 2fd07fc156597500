"""The gpu.subgroup_mma ops. A matrix is held whole, like a vector that all lanes agree on."""

from collections.abc import Sequence
from math import prod

import numpy as np
from xdsl.ir import Operation, SSAValue

from xgpu.dialects.gpu import MMAMatrixType
from xgpu.dialects.gpu.thread_local import ThreadLocalOp, element_number
from xgpu.simulator.attributes import attribute, static_shape
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.arith import binary, cast
from xgpu.simulator.ops.reductions import multiply_add
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads, first_where
from xgpu.simulator.timeline import unnamed_lanes
from xgpu.simulator.values import (
    Array,
    Index,
    as_index,
    narrowed,
    positions,
    shape_of,
    spread,
    with_shape,
)


def same_in_all_lanes(threads: Threads, x: Array, what: str) -> Array:
    if x.shape[-1] == 1:
        return x
    bits = x.view(f"u{x.itemsize}")
    if (differing := threads.active(bits != bits[..., :1])).any():
        raise threads.fault(f"has {what} that is not the same in all lanes", differing)
    return x[..., :1]


def tile_offsets(shape: tuple[int, ...], lead: Index, transposed: bool) -> Array:
    """Where the elements of a matrix lie in linear memory, from the first."""
    rows, columns = positions(shape[0], 0, 2), positions(shape[1], 1, 2)
    return rows + columns * lead if transposed else rows * lead + columns


class _Tile:
    def __init__(self, op: Operation, matrix: SSAValue):
        assert isinstance(matrix.type, MMAMatrixType)
        shape = static_shape(matrix)
        self.lanes = unnamed_lanes(matrix.type.get_operand(), shape)
        lead = attribute(op, "leadDimension").value.data
        self.offsets = tile_offsets(shape, lead, attribute(op, "transpose") is not None)
        self.reach = int(self.offsets.min(initial=0)), int(self.offsets.max(initial=0))

    def locate(self, threads: Threads, memref: MemRef, indices: tuple[Array, ...]) -> Array:
        """The offsets in scalars, even if the memref's elements are vectors."""
        threads.converge()
        if memref.buffer.space is Space.PRIVATE:
            raise threads.fault("accesses memory that is private to each lane")
        start = memref.address(threads, [as_index(narrowed(index)) for index in indices])
        start = same_in_all_lanes(threads, start, "an address")
        scale = prod(memref.element_shape)
        low, high = memref.span()
        first, last = (start * scale + distance for distance in self.reach)
        if (outside := threads.active((first < low * scale) | (last >= (high + 1) * scale))).any():
            end, size = (
                first_where(last - low * scale, outside),
                first_where((high - low + 1) * scale, outside),
            )
            raise threads.out_of_bounds(f"element {end} of a memref that spans {size}", outside)
        return start * scale + self.offsets


@model("gpu.subgroup_mma_load_matrix", lanes=ANY_SUBGROUP)
def _load(op: Operation) -> Step:
    tile, dtype = _Tile(op, op.results[0]), scalar_of(op.results[0]).dtype

    def load(threads: Threads, memref: MemRef, *indices: Array) -> Array:
        offsets = tile.locate(threads, memref, indices)
        _require_size(threads, memref, dtype.itemsize)
        return memref.buffer.load(threads, dtype, offsets, lanes=tile.lanes)

    return load


@model("gpu.subgroup_mma_store_matrix", lanes=ANY_SUBGROUP)
def _store(op: Operation) -> Step:
    tile = _Tile(op, op.operands[0])

    def store(threads: Threads, matrix: Array, memref: MemRef, *indices: Array) -> None:
        offsets = tile.locate(threads, memref, indices)
        _require_size(threads, memref, matrix.itemsize)
        memref.buffer.store(threads, offsets, matrix, lanes=tile.lanes)

    return store


def _require_size(threads: Threads, memref: MemRef, itemsize: int) -> None:
    if memref.dtype.itemsize != itemsize:
        raise threads.fault("has a matrix and a memref whose elements differ in size")


@model("gpu.subgroup_mma_constant_matrix", lanes=ANY_SUBGROUP)
def _constant(op: Operation) -> Step:
    shape, dtype = static_shape(op.results[0]), scalar_of(op.results[0]).dtype
    return lambda threads, x: spread(same_in_all_lanes(threads, x, "a value").view(dtype), shape)


@model("gpu.subgroup_mma_compute", lanes=ANY_SUBGROUP, rounds=True)
def _compute(op: Operation) -> Step:
    """`a_transpose` and `b_transpose` only say how the operands were loaded."""
    lhs, rhs, result = map(scalar_of, op.operands)

    def compute(threads: Threads, a: Array, b: Array, c: Array) -> Array:
        threads.converge()
        threads.count_matrix_instruction()
        a, b, c = (same_in_all_lanes(threads, x, "a matrix") for x in (a, b, c))
        return multiply_add(lhs.widened(a), rhs.widened(b), result.widened(c), result)

    return compute


_ARITH_NAMES = {"maxf": "maximumf", "minf": "minimumf", "divs": "divsi", "divu": "divui"}


@model("gpu.subgroup_mma_elementwise", lanes=ANY_SUBGROUP, rounds=True)
def _elementwise(op: Operation) -> Step:
    kind, result = str(attribute(op, "opType").data), scalar_of(op.results[0])
    if kind in ("negatef", "negates"):
        return lambda _, x: -x
    if kind == "extf":
        return cast(kind, scalar_of(op.operands[0]), result)
    return binary(_ARITH_NAMES.get(kind, kind), result)


def _own_element(threads: Threads, op: ThreadLocalOp, indices: Sequence[Array]) -> Array:
    """Its position in the row-major matrix. Here the lanes take the elements in turns."""
    threads.converge()
    number = indices[op.indices.index(element_number(op))]
    count = prod(static_shape(op.matrix)) // threads.lane.size
    if (outside := threads.active((number < 0) | (number >= count))).any():
        detail = f"element {first_where(number, outside)} of the {count} that a lane holds"
        raise threads.out_of_bounds(detail, outside)
    return number * threads.lane.size + threads.lane


@model("gpu.subgroup_mma_extract_thread_local", lanes=ANY_SUBGROUP)
def _extract(op: ThreadLocalOp) -> Step:
    def extract(threads: Threads, matrix: Array, *indices: Array) -> Array:
        flat = with_shape(matrix, [-1])
        own = _own_element(threads, op, indices).clip(0, len(flat) - 1)
        return np.take_along_axis(flat, own[None], axis=0)[0]

    return extract


@model("gpu.subgroup_mma_insert_thread_local", lanes=ANY_SUBGROUP)
def _insert(op: ThreadLocalOp) -> Step:
    def insert(threads: Threads, value: Array, matrix: Array, *indices: Array) -> Array:
        flat = with_shape(same_in_all_lanes(threads, matrix, "a matrix"), [-1])
        is_own = positions(len(flat), 0, 1) == _own_element(threads, op, indices)
        holder = positions(len(flat), 0, 1) % threads.lane.size
        by_lane = np.where(is_own, value.view(flat.dtype), flat)
        return with_shape(np.take_along_axis(by_lane, holder, axis=-1), shape_of(matrix))

    return insert
