"""The vector ops that move data between vectors and memrefs or tensors."""

from collections.abc import Sequence

import numpy as np
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from xgpu.simulator.attributes import attribute, integers, operand_groups, static_shape
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.ops.memref import require_aligned
from xgpu.simulator.registry import Step, model, step
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import (
    Array,
    Index,
    Value,
    as_index,
    narrowed,
    permuted,
    positions,
    shape_of,
    spread,
    writable_copy,
)
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of


def _both(a: Array | None, b: Array | None) -> Array | None:
    return b if a is None else a if b is None else a & b


class Transfer:
    """Which elements a transfer op moves."""

    def __init__(self, op: Operation, vector: Attribute, source: SSAValue):
        if isinstance(element_type_of(source.type), VectorType):
            raise Unsupported("the simulator does not model transfers of vectors of vectors")
        if element_type_of(source.type) != element_type_of(vector):
            raise Unsupported("the simulator does not model transfers that change the element type")
        self.shape, rank = static_shape(vector), len(static_shape(source))
        results = attribute(op, "permutation_map").data.results
        self.axes = {e.position: n for n, e in enumerate(results) if isinstance(e, AffineDimExpr)}
        """The vector's axis for each dimension of the source that it runs along."""
        self.steps = {
            dim: positions(self.shape[axis], axis, len(self.shape))
            for dim, axis in self.axes.items()
        }
        self.extents = [self.shape[self.axes[d]] if d in self.axes else 1 for d in range(rank)]
        in_bounds = integers(attribute(op, "in_bounds"))
        self.padded = [dim for dim, axis in self.axes.items() if not in_bounds[axis]]
        self.pads_start = "xgpu.pads_start" in op.attributes

    def locate(
        self, threads: Threads, view: MemRef, indices: Sequence[Array], mask: Array | None
    ) -> tuple[Array, Array | None]:
        """The offsets, and which of them are moved if not all."""
        starts = [as_index(narrowed(index)) for index in indices]
        where = None if mask is None else self._in_vector_order(mask)
        for dim in self.padded:
            index = starts[dim] + self.steps[dim]
            inside = index < view.sizes[dim]
            if not (inside := inside & (index >= 0) if self.pads_start else inside).all():
                where = _both(where, inside)
        if where is not None:
            everywhere = [start + self.steps.get(dim, 0) for dim, start in enumerate(starts)]
            return view.address(threads, everywhere, where=where), where
        offsets = view.address(threads, starts, self.extents)
        for dim, steps in self.steps.items():
            offsets = offsets + steps * view.strides[dim]
        return offsets, None

    def read(
        self,
        threads: Threads,
        view: MemRef,
        indices: Sequence[Array],
        padding: Array,
        mask: Array | None,
    ) -> Array:
        offsets, moved = self.locate(threads, view, indices, mask)
        values = view.load(threads, offsets, moved)
        if moved is not None:
            values = np.where(moved, values, padding)
        return values if shape_of(values) == self.shape else spread(values, self.shape)

    def _in_vector_order(self, mask: Array) -> Array:
        """A mask's axes follow the source's dimensions, and it has none for a broadcast."""
        if not self.axes:
            return mask.reshape(mask.shape[-3:])
        axes = [self.axes[dim] for dim in sorted(self.axes)]
        broadcast = tuple(axis for axis in range(len(self.shape)) if axis not in axes)
        return np.expand_dims(permuted(mask, np.argsort(axes).tolist()), broadcast)


@model("vector.transfer_read")
def _transfer_read(op: Operation) -> Step:
    transfer = Transfer(op, op.results[0].type, op.operands[0])
    _, indices, padding, own_mask = operand_groups(op)

    def read(threads: Threads, *operands: Value, where: Array | None = None) -> Array:
        view = MemRef.of(operands[0])
        mask = next(iter(operands[own_mask]), where)
        return transfer.read(threads, view, operands[indices], operands[padding.start], mask)

    return read


@model("vector.transfer_write")
def _transfer_write(op: Operation) -> Step:
    transfer = Transfer(op, op.operands[0].type, op.operands[1])
    _, _, indices, own_mask = operand_groups(op)

    def write(threads: Threads, *operands: Value, where: Array | None = None) -> Array | None:
        values, target = operands[:2]
        mask = next(iter(operands[own_mask]), where)
        if op.results:
            masks = () if mask is None else (mask,)
            target = writable_copy(target, values, *operands[indices], *masks)
        view = MemRef.of(target)
        offsets, moved = transfer.locate(threads, view, operands[indices], mask)
        view.store(threads, offsets, values, moved)
        return target if op.results else None

    return write


def _masked_block(threads: Threads, view: MemRef, indices: Sequence[Array], mask: Array) -> Array:
    shape = shape_of(mask)
    everywhere: list[Index] = [as_index(index) for index in indices]
    for axis, size in enumerate(shape):
        dim = axis - len(shape)
        everywhere[dim] = everywhere[dim] + positions(size, axis, len(shape))
    offsets = view.address(threads, everywhere, where=mask)
    first = offsets[(0,) * len(shape)] if shape_of(offsets) else offsets
    require_aligned(threads, view, first, np.asarray(mask.any(axis=tuple(range(len(shape))))))
    return offsets


@step("vector.maskedload")
def _masked_load(threads: Threads, view: MemRef, *operands: Array) -> Array:
    *indices, mask, passthru = operands
    values = view.load(threads, _masked_block(threads, view, indices, mask), mask)
    return np.where(mask, values, passthru)


@step("vector.maskedstore")
def _masked_store(threads: Threads, view: MemRef, *operands: Array) -> None:
    *indices, mask, values = operands
    view.store(threads, _masked_block(threads, view, indices, mask), values, mask)


def _scattered(
    threads: Threads, view: MemRef, indices: Sequence[Array], distances: Array, mask: Array
) -> Array:
    """The distances count elements from the indexed one."""
    start = view.address(threads, [as_index(index) for index in indices], where=mask)
    return start + distances.astype(np.int64) * view.strides[-1]


@step("vector.gather")
def _gather(
    threads: Threads, source: MemRef | Array, *operands: Array, where: Array | None = None
) -> Array:
    *indices, distances, mask, passthru = operands
    view, mask = MemRef.of(source), mask if where is None else mask & where
    values = view.load(threads, _scattered(threads, view, indices, distances, mask), mask)
    return np.where(mask, values, passthru)


@step("vector.scatter")
def _scatter(threads: Threads, target: MemRef | Array, *operands: Array) -> Value:
    *indices, distances, mask, values = operands
    result = None if isinstance(target, MemRef) else writable_copy(target, *operands)
    view = MemRef.of(target if result is None else result)
    view.store(threads, _scattered(threads, view, indices, distances, mask), values, mask)
    return result
