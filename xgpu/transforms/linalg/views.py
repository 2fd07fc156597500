"""Builds reshapes, slices and casts of tensors and of buffers, and goes from one to the other."""

from collections.abc import Sequence
from math import prod
from types import ModuleType
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.dialects import bufferization, memref, tensor
from xgpu.dialects.memref.claims import layout_of, product
from xgpu.dialects.slices import split_box
from xgpu.transforms.linalg.sizes import Size, dynamic_sizes, tensor_type
from xgpu.xdsl_extras.constants import i64_array

Groups = Sequence[Sequence[int]]
"""For each dimension of the collapsed shape, those of the expanded one that it stands for."""

Shaped = TensorType | MemRefType


def type_of(value: SSAValue) -> Shaped:
    return cast(Shaped, value.type)


def with_shape(type: Shaped, shape: Sequence[int]) -> Shaped:
    """A buffer stays in its memory space, and becomes row-major."""
    if isinstance(type, TensorType):
        return TensorType(type.element_type, shape)
    return MemRefType(type.element_type, shape, memory_space=type.memory_space)


def is_row_major(buffer: SSAValue) -> bool:
    return isinstance(cast(MemRefType, buffer.type).layout, NoneAttr)


def collapsed_type(type: Shaped, groups: Groups) -> Shaped:
    sizes = ([type.get_shape()[dim] for dim in group] for group in groups)
    shape = [DYNAMIC_INDEX if DYNAMIC_INDEX in each else prod(each) for each in sizes]
    return with_shape(type, shape)


def collapse(b: Builder, source: SSAValue, groups: Groups) -> SSAValue:
    """A buffer must be row-major, as for `expand`."""
    op = _dialect(source).CollapseShapeOp.build(
        operands=[source],
        result_types=[collapsed_type(type_of(source), groups)],
        properties={"reassociation": _reassociation(groups)},
    )
    return b.insert(op).results[0]


def expand(
    b: Builder, source: SSAValue, groups: Groups, shape: Sequence[int], sizes: Sequence[Size]
) -> SSAValue:
    type = with_shape(type_of(source), shape)
    op = _dialect(source).ExpandShapeOp.build(
        operands=[source, dynamic_sizes(b, type, sizes)],
        result_types=[type],
        properties={
            "reassociation": _reassociation(groups),
            "static_output_shape": DenseArrayBase.from_list(i64, shape),
        },
    )
    return b.insert(op).results[0]


def cast_to(b: Builder, source: SSAValue, type: Attribute) -> SSAValue:
    if source.type == type:
        return source
    op = _dialect(source).CastOp.build(operands=[source], result_types=[type])
    return b.insert(op).results[0]


def with_sizes(b: Builder, buffer: SSAValue, shape: Sequence[int]) -> SSAValue:
    """The same buffer, in a type that states more or fewer of its sizes."""
    type = cast(MemRefType, buffer.type)
    return cast_to(b, buffer, MemRefType(type.element_type, shape, type.layout, type.memory_space))


def subview(
    b: Builder, buffer: SSAValue, box: Sequence[Sequence[Size]], kept: Sequence[int]
) -> SSAValue:
    """`kept` lists the dimensions that the view has."""
    type, (dynamic, properties) = cast(MemRefType, buffer.type), split_box(*box)
    offsets, _, steps = ([x if isinstance(x, int) else None for x in each] for each in box)
    strides, offset = layout_of(type)
    terms = [offset, *map(product, offsets, strides)]
    layout = StridedLayoutAttr(
        [product(steps[dim], strides[dim]) for dim in kept],
        None if None in terms else sum(filter(None, terms)),
    )
    shape = tensor_type(type.element_type, [box[1][dim] for dim in kept]).get_shape()
    result = MemRefType(type.element_type, shape, layout, type.memory_space)
    op = memref.SubviewOp.build(
        operands=[buffer, *dynamic], result_types=[result], properties=properties
    )
    return b.insert(op).results[0]


def reinterpret(
    b: Builder, buffer: SSAValue, offset: Size, sizes: Sequence[Size], strides: Sequence[Size]
) -> SSAValue:
    """The offset counts from the start of the allocation."""
    source, (dynamic, properties) = type_of(buffer), split_box([offset], sizes, strides)
    type = cast(MemRefType, with_shape(source, tensor_type(source.element_type, sizes).get_shape()))
    layout = tuple(map(_static, strides)), _static(offset)
    if layout != (tuple(layout_of(type)[0]), 0) or None in layout[0]:
        type = MemRefType(
            type.element_type, type.shape, StridedLayoutAttr(*layout), type.memory_space
        )
    op = memref.ReinterpretCastOp.build(
        operands=[buffer, *dynamic], result_types=[type], properties=properties
    )
    return b.insert(op).results[0]


def insert_slice(
    b: Builder, source: SSAValue, dest: SSAValue, box: Sequence[Sequence[Size]]
) -> SSAValue:
    dynamic, properties = split_box(*box)
    op = tensor.InsertSliceOp.build(
        operands=[source, dest, *dynamic], result_types=[dest.type], properties=properties
    )
    return b.insert(op).results[0]


def to_tensor(b: Builder, buffer: SSAValue) -> SSAValue:
    """What the buffer holds now. Later writes do not change it."""
    return b.insert(bufferization.ToTensorOp(buffer, restrict=True)).tensor


def to_buffer(b: Builder, value: SSAValue) -> SSAValue:
    """To read from."""
    type = MemRefType(type_of(value).element_type, type_of(value).shape)
    op = bufferization.ToBufferOp.create(
        operands=[value], result_types=[type], properties={"read_only": UnitAttr()}
    )
    return b.insert(op).memref


def materialize(b: Builder, value: SSAValue, buffer: SSAValue) -> Operation:
    op = bufferization.MaterializeInDestinationOp(
        operands=[value, buffer], result_types=[[]], properties={"writable": UnitAttr()}
    )
    return b.insert(op)


def _dialect(value: SSAValue) -> ModuleType:
    return tensor if isinstance(value.type, TensorType) else memref


def _static(size: Size) -> int | None:
    return size if isinstance(size, int) else None


def _reassociation(groups: Groups) -> Attribute:
    return ArrayAttr([i64_array(*group) for group in groups])
