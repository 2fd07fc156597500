"""The ops that move a vector to or from a buffer, seen alike."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple, cast

from xdsl.dialects import affine, gpu, scf, vector
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, BoolAttr, MemRefType, ShapedType
from xdsl.ir import Block, BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr

from xgpu.analysis.aliasing import is_view
from xgpu.analysis.views import View, shape_of
from xgpu.dialects.gpu import is_private_memory, is_workgroup_memory
from xgpu.dialects.gpu.attributions import private_attributions
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.strides import strides_and_offset

READS = (vector.TransferReadOp, vector.LoadOp)
WRITES = (vector.TransferWriteOp, vector.StoreOp)
ALLOCATIONS = ("memref.alloca", "llvm.alloca", "memref.alloc")

_DEVICE_CODE = (gpu.FuncOp, gpu.LaunchOp)


class Transfer(NamedTuple):
    op: Operation
    vector: SSAValue
    view: View
    """The vector as a view of the buffer, counted from `indices`."""
    indices: Sequence[SSAValue]
    claimed_in_bounds: Sequence[bool]
    mask: SSAValue | None

    @property
    def buffer(self) -> SSAValue:
        return self.view.source

    @property
    def memref_type(self) -> MemRefType:
        """For a transfer that is known not to work on a tensor."""
        return cast(MemRefType, self.buffer.type)

    @property
    def mask_view(self) -> View | None:
        """The mask as a view that has the vector's shape. Its own order is the buffer's."""
        if self.mask is None:
            return None
        moved = sorted(dim for dim in self.view.dims if dim is not None)
        dims = [None if dim is None else moved.index(dim) for dim in self.view.dims]
        return View(self.mask, dims, (0,) * max(len(moved), 1))

    def contiguous_dim(self) -> int | None:
        """The vector's dimension along which its elements are neighbours in memory."""
        type = self.buffer.type
        strides = ((isinstance(type, MemRefType) and strides_and_offset(type)) or ((),))[0]
        moved = ((own, dim) for own, dim in enumerate(self.view.dims) if dim is not None)
        return next((own for own, dim in moved if strides[dim : dim + 1] == (1,)), None)

    def overlaps_itself(self) -> bool:
        """Whether the static strides may put two elements of the vector in one place."""
        strides = (strides_and_offset(self.memref_type) or ((),))[0]
        # What lies past the end of a dimension is left out, by a mask or by the bounds.
        sizes = [size if size >= 0 else inf for size in self.memref_type.get_shape()]
        steps = sorted(
            (abs(stride), count)
            for dim, extent in zip(self.view.dims, shape_of(self.vector), strict=True)
            if strides and dim is not None and (stride := strides[dim]) is not None
            if (count := min(extent, sizes[dim])) > 1
        )
        reach = 0
        for stride, extent in steps:
            if stride <= reach:
                return True
            reach += stride * (extent - 1)
        return False

    def dims_out_of_bounds(self) -> list[int]:
        """The buffer's dimensions that are neither marked in bounds nor provably so."""
        if all(self.claimed_in_bounds):
            return []
        sizes, dims = cast(ShapedType, self.buffer.type).get_shape(), list[int]()
        for dim, extent, claimed in zip(
            self.view.dims, shape_of(self.vector), self.claimed_in_bounds, strict=True
        ):
            if dim is not None and not claimed:
                starts = _values_of(self.indices[dim])
                if not starts or starts[0] < 0 or starts[-1] + extent > sizes[dim]:
                    dims.append(dim)
        return dims


def _values_of(index: SSAValue) -> range | None:
    """Of a constant, or of the counter of a loop whose bounds are constants."""
    if (constant := integer_constant(index)) is not None:
        return range(constant, constant + 1)
    loop = index.owner.parent_op() if isinstance(index, BlockArgument) and not index.index else None
    bounds: list[int | None] = []
    if isinstance(loop, scf.ForOp):
        bounds = [integer_constant(each) for each in loop.operands[:3]]
    elif isinstance(loop, affine.ForOp):
        limits = (*loop.lowerBoundMap.data.results, *loop.upperBoundMap.data.results)
        bounds = [each.value if isinstance(each, AffineConstantExpr) else None for each in limits]
        bounds.append(loop.step.value.data)
    match bounds:
        case [int(start), int(stop), int(step)] if step > 0:
            return range(start, stop, step)
        case _:
            return None


def transfer_of(op: Operation) -> Transfer:
    """Describes one of `READS` or `WRITES`."""
    # By position, since xDSL's accessors decode the segment sizes anew each time.
    is_read = op.name in ("vector.transfer_read", "vector.load")
    value, buffer, *rest = (*op.results, *op.operands) if is_read else op.operands
    rank = cast(ShapedType, buffer.type).get_num_dims()
    indices, masks = rest[:rank], rest[rank + is_read :]
    if (map := op.properties.get("permutation_map")) is not None:
        results = cast(AffineMapAttr, map).data.results
        dims = [expr.position if type(expr) is AffineDimExpr else None for expr in results]
        flags = cast(ArrayAttr[BoolAttr], op.properties["in_bounds"]).data
        in_bounds = [bool(flag.value.data) for flag in flags]
    else:
        dims = range(rank - len(shape_of(value)), rank)
        in_bounds = [True] * len(dims)
    mask = masks[0] if masks else None
    return Transfer(op, value, View(buffer, dims, (0,) * rank), indices, in_bounds, mask)


class Buffers:
    """Sees through views and casts of memrefs, and remembers what it saw."""

    def __init__(self) -> None:
        self._underlying: dict[SSAValue, SSAValue] = {}
        self._private: dict[SSAValue, bool] = {}

    def underlying(self, buffer: SSAValue) -> SSAValue:
        views: list[SSAValue] = []
        while buffer not in self._underlying and is_view(buffer):
            views.append(buffer)
            buffer = cast(OpResult, buffer).op.operands[0]
        root = self._underlying.get(buffer, buffer)
        self._underlying |= dict.fromkeys(views, root)
        return root

    def is_private(self, buffer: SSAValue) -> bool:
        """Whether each lane has a copy of its own."""
        if buffer not in self._private:
            self._private[buffer] = is_private_allocation(self.underlying(buffer))
        return self._private[buffer]


def is_private_allocation(value: SSAValue) -> bool:
    if not isinstance(value.type, MemRefType):
        return _is_made_by_each_thread(value)
    is_shared = is_workgroup_memory(value.type)
    return is_private_memory(value.type) or (not is_shared and _is_made_by_each_thread(value))


def _is_made_by_each_thread(value: SSAValue) -> bool:
    owner = value.owner
    if isinstance(owner, Block):
        code = owner.parent_op()
        return isinstance(code, _DEVICE_CODE) and value in private_attributions(code)
    if owner.name != "memref.alloc":
        return owner.name in ALLOCATIONS
    while owner is not None and not isinstance(owner, (*_DEVICE_CODE, gpu.ModuleOp)):
        owner = owner.parent_op()
    return owner is not None
