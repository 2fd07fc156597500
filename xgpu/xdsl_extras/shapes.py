"""The shapes of vector and tensor types."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    BoolAttr,
    ContainerType,
    FixedBitwidthType,
    ShapedType,
    TensorType,
    UnrankedTensorType,
    VectorType,
)
from xdsl.ir import Attribute, SSAValue

__all__ = [
    "Dim",
    "are_compatible_shapes",
    "dims_of",
    "element_bits",
    "element_bytes",
    "element_type_of",
    "is_vector_or_tensor",
    "static_shape_of",
    "vector_of",
    "with_element_type",
]


class Dim(NamedTuple):
    """A dimension of a vector."""

    size: int
    scalable: bool = False

    def __str__(self) -> str:
        return f"[{self.size}]" if self.scalable else str(self.size)


def dims_of(type: Attribute) -> tuple[Dim, ...]:
    """The dimensions of a vector. Any other type has none."""
    if not isinstance(type, VectorType):
        return ()
    pairs = zip(type.shape.data, type.scalable_dims.data, strict=True)
    return tuple([Dim(size.data, flag.value.data != 0) for size, flag in pairs])


def element_type_of(type: Attribute) -> Attribute:
    """xDSL's `get_element_type_or_self`, without its slow `isa`."""
    if type.__class__ is VectorType:
        return cast(VectorType, type).element_type
    return type.get_element_type() if isinstance(type, ContainerType) else type


def element_bits(type: Attribute) -> int:
    """The width of a scalar, or of a container's elements. An index or a pointer counts as 64."""
    element = element_type_of(type)
    return element.bitwidth if isinstance(element, FixedBitwidthType) else 64


def element_bytes(type: Attribute) -> int:
    return -(-element_bits(type) // 8)


def static_shape_of(value: SSAValue) -> tuple[int, ...]:
    """The sizes of a ranked value, with `DYNAMIC_INDEX` for a dynamic one."""
    return cast(ShapedType, value.type).get_shape()


def vector_of(element_type: Attribute, dims: Iterable[Dim]) -> VectorType:
    dims = tuple(dims)
    scalable = ArrayAttr(BoolAttr.from_bool(dim.scalable) for dim in dims)
    return VectorType(element_type, [dim.size for dim in dims], scalable)


def is_vector_or_tensor(type: Attribute) -> bool:
    return isinstance(type, VectorType | TensorType | UnrankedTensorType)


def with_element_type(type: Attribute, element_type: Attribute) -> Attribute:
    """A vector or tensor of the same shape as `type`, or for a scalar `element_type` itself."""
    if isinstance(type, VectorType):
        return VectorType(element_type, type.shape, type.scalable_dims)
    if isinstance(type, TensorType):
        return TensorType(element_type, type.shape, type.encoding)
    if isinstance(type, UnrankedTensorType):
        return UnrankedTensorType(element_type)
    return element_type


def are_compatible_shapes(a: Sequence[int], b: Sequence[int]) -> bool:
    """Whether the ranks are equal, and the sizes too wherever both are static."""
    return len(a) == len(b) and all(
        x == y or DYNAMIC_INDEX in (x, y) for x, y in zip(a, b, strict=True)
    )
