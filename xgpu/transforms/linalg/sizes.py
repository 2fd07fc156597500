"""The sizes of tensors, in terms of the sizes of the program's arguments."""

import operator
from abc import ABC
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, MemRefType, TensorType
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import RewritePattern
from xdsl.rewriter import InsertPoint

from xgpu.analysis.linalg.generics import Generic
from xgpu.dialects.arith import CmpiOp, IndexCastOp
from xgpu.dialects.linalg import StructuredView, shape_of
from xgpu.dialects.memref.reshapes import reassociation_groups
from xgpu.dialects.slices import BOX_FIELDS
from xgpu.dialects.tensor import EmptyOp
from xgpu.xdsl_extras.constants import index_constant, integer_constant

Size = int | SSAValue
Place = tuple[SSAValue, int]
"""A dimension of a tensor or a buffer."""

_SAME_SHAPE = {
    **dict.fromkeys(("tensor.cast", "memref.cast", "bufferization.to_tensor"), 0),
    **dict.fromkeys(("tensor.insert", "tensor.insert_slice", "arith.select", "linalg.softmax"), 1),
}
"""The operand whose shape the result has."""


class Sizes:
    """A size that takes an op is made where the tensor is, and only once."""

    def __init__(self) -> None:
        self._known: dict[Place, Size] = {}

    def of(self, value: SSAValue, dim: int) -> Size:
        places = [(value, dim)]
        while (size := self.stated(*places[-1])) is None and (same := same_size(*places[-1])):
            places.append(same)
        size = self._made(*places[-1]) if size is None else size
        self._known |= dict.fromkeys(places, size)
        return size

    def all(self, value: SSAValue) -> list[Size]:
        return [self.of(value, dim) for dim in range(len(shape_of(value)))]

    def extents(self, generic: Generic) -> list[Size]:
        """Of its loops. A constant is preferred."""
        sizes = ([self.of(*place) for place in places] for places in generic.places)
        return [next((x for x in each if isinstance(x, int)), each[-1]) for each in sizes]

    def resolved(self, size: Size) -> Size:
        """The same number as `of` gives, if it is a constant or the size of something."""
        if isinstance(size, int) or not isinstance(op := size.owner, Operation):
            return size
        if isinstance(op, tensor.DimOp | memref.DimOp):
            dim = integer_constant(op.index)
            if dim is not None and 0 <= dim < len(shape_of(op.source)):
                return self.of(op.source, dim)
        constant = integer_constant(size)
        return size if constant is None else constant

    def box(self, op: Operation) -> list[list[Size]]:
        """The offsets, sizes and strides of a slice."""
        return [[*map(self.resolved, each)] for each in box_of(op)]

    def stated(self, value: SSAValue, dim: int) -> Size | None:
        size = shape_of(value)[dim]
        return self._known.get((value, dim)) if size is None else size

    def state(self, value: SSAValue, sizes: Sequence[SSAValue]) -> None:
        self._known |= {(value, dim): self.resolved(size) for dim, size in enumerate(sizes)}

    def _made(self, value: SSAValue, dim: int) -> Size:
        op = value.owner
        if isinstance(op, tensor.EmptyOp | memref.AllocOp | memref.AllocaOp):
            return self.resolved(with_static(value, op.operands)[dim])
        if isinstance(op, tensor.ExtractSliceOp):
            return self.resolved(with_static(value, op.sizes)[dim])
        if isinstance(op, tensor.ExpandShapeOp):
            return self.resolved(mixed(op.static_output_shape, op.dynamic_output_shape)[dim])
        b = Builder(InsertPoint.at_start(op) if isinstance(op, Block) else InsertPoint.after(op))
        if isinstance(op, tensor.CollapseShapeOp):
            return product(b, [self.of(op.src, each) for each in groups_of(op)[dim]])
        dim_op = memref.DimOp if isinstance(value.type, MemRefType) else tensor.DimOp
        return b.insert(dim_op(value, index(b, dim))).result


@dataclass
class SizedPattern(RewritePattern, ABC):
    sizes: Sizes


def with_static(value: SSAValue, dynamic: Sequence[SSAValue]) -> list[Size]:
    """The sizes of its type, with these in the gaps."""
    gaps = iter(dynamic)
    return [next(gaps) if size is None else size for size in shape_of(value)]


def same_size(value: SSAValue, dim: int) -> Place | None:
    """An earlier dimension that has this one's size."""
    if not isinstance(value, OpResult):
        return None
    if view := StructuredView.of(op := value.op):
        return view.outputs[value.index], dim
    if op.dialect_name() in ("arith", "math") and op.name != "arith.select":
        return op.operands[0], dim
    if op.name not in _SAME_SHAPE:
        return None
    source = op.operands[_SAME_SHAPE[op.name]]
    return (source, dim) if shape_of(source) else None


def mixed(static: Attribute, dynamic: Sequence[SSAValue]) -> list[Size]:
    return get_dynamic_index_list(static.get_values(), dynamic, DYNAMIC_INDEX)  # pyright: ignore


def box_of(op: Operation) -> list[list[Size]]:
    return [mixed(getattr(op, f"static_{x}"), getattr(op, x)) for x in BOX_FIELDS]


def kept_dims(op: Operation, part: SSAValue) -> list[int]:
    """The dimension of the whole for each of a slice's, whose type may leave out some of size 1."""
    shape, kept = shape_of(part), list[int]()
    for dim, size in enumerate(box_of(op)[1]):
        if len(kept) < len(shape) and (size != 1 or shape[len(kept)] == 1):
            kept.append(dim)
    return kept


def groups_of(op: tensor.CollapseShapeOp | tensor.ExpandShapeOp) -> list[list[int]]:
    return reassociation_groups(cast(memref.CollapseShapeOp, op))


def index(b: Builder, size: Size) -> SSAValue:
    if isinstance(size, SSAValue):
        return size
    return b.insert(index_constant(size)).result


def as_index(b: Builder, value: SSAValue) -> SSAValue:
    return value if value.type == IndexType() else b.insert(IndexCastOp(value, IndexType())).result


def add(b: Builder, x: Size, y: Size) -> Size:
    return y if x == 0 else x if y == 0 else _folded(b, operator.add, arith.AddiOp, x, y)


def multiply(b: Builder, x: Size, y: Size) -> Size:
    if 0 in (x, y):
        return 0
    return y if x == 1 else x if y == 1 else _folded(b, operator.mul, arith.MuliOp, x, y)


def product(b: Builder, sizes: Sequence[Size]) -> Size:
    return reduce(lambda x, y: multiply(b, x, y), sizes, 1)


def _folded(
    b: Builder, fold: Callable[[int, int], int], make: Callable[..., Operation], x: Size, y: Size
) -> Size:
    if isinstance(x, int) and isinstance(y, int):
        return fold(x, y)
    return b.insert(make(index(b, x), index(b, y))).results[0]


def compare(b: Builder, x: Size, predicate: str, y: Size) -> SSAValue:
    return b.insert(CmpiOp(index(b, x), index(b, y), predicate)).result


def tensor_type(element: Attribute, sizes: Sequence[Size]) -> TensorType:
    return TensorType(element, [x if isinstance(x, int) else DYNAMIC_INDEX for x in sizes])


def refined(type: Attribute, sizes: Sequence[Size]) -> TensorType:
    """The tensor type, with those of the sizes that are constants in its gaps."""
    assert isinstance(type, TensorType)
    dims = zip(type.get_shape(), sizes, strict=True)
    shape = [size if own == DYNAMIC_INDEX and isinstance(size, int) else own for own, size in dims]
    return TensorType(cast(TensorType, type).element_type, shape, type.encoding)


def dynamic_sizes(
    b: Builder, type: TensorType | MemRefType, sizes: Sequence[Size]
) -> list[SSAValue]:
    dims = zip(type.get_shape(), sizes, strict=True)
    return [index(b, size) for static, size in dims if static == DYNAMIC_INDEX]


def empty(b: Builder, type: Attribute, sizes: Sequence[Size]) -> SSAValue:
    assert isinstance(type, TensorType)
    return b.insert(EmptyOp(dynamic_sizes(b, type, sizes), type)).tensor
