"""The guards that keep a transfer or a copy inside its buffer."""

from collections.abc import Iterator
from typing import cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    BoolAttr,
    MemRefType,
    VectorType,
)
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.transfers import Transfer
from xgpu.analysis.views import shape_of
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number


def guarded_dims(transfer: Transfer) -> Iterator[tuple[int, int, int]]:
    """The vector's dimension, the buffer's, and the extent."""
    type, shape = transfer.buffer.type, shape_of(transfer.vector)
    vector_type = cast(VectorType, transfer.vector.type)
    if isinstance(type, MemRefType) and type.element_type == vector_type.element_type:
        for own, dim in enumerate(transfer.view.dims):
            is_fixed = not vector_type.get_num_scalable_dims()
            if is_fixed and dim is not None and not transfer.claimed_in_bounds[own]:
                yield own, dim, shape[own]


def last_start(buffer: SSAValue, dim: int, extent: int, b: KernelBuilder) -> Number:
    size = cast(MemRefType, buffer.type).get_shape()[dim]
    return (size if size >= 0 else Index(b, b.pure(memref.DimOp, buffer, dim))) - extent


def mark_in_bounds(op: Operation, own: int) -> None:
    flags = list(cast(ArrayAttr[BoolAttr], op.properties["in_bounds"]))
    flags[own] = BoolAttr.from_bool(True)
    op.properties["in_bounds"] = ArrayAttr(flags)
