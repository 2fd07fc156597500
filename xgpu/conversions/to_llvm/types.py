"""The LLVM type that stands for each type of the other dialects."""

import math
from collections.abc import Callable, Sequence
from typing import cast

from xdsl.dialects.builtin import (
    BFloat16Type,
    Float16Type,
    Float32Type,
    Float64Type,
    IndexType,
    IntAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    Signedness,
    TensorType,
    VectorType,
    i1,
    i8,
)
from xdsl.dialects.llvm import LLVMArrayType, LLVMPointerType, LLVMStructType
from xdsl.ir import Attribute, SSAValue

from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr
from xgpu.transforms.widen_fp8 import is_fp8
from xgpu.xdsl_extras import shapes
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type
from xgpu.xdsl_extras.strides import strides_and_offset

_MAX_VECTOR_RANK = 16
MAX_VECTOR_ELEMENTS = 2**16
GLOBAL_SPACE = 1
WORKGROUP_SPACE = 3
PRIVATE_SPACE = 5

Float = BFloat16Type | Float16Type | Float32Type | Float64Type


class TypeConverter:
    """Converts types as MLIR does.

    A vector of rank 2 or more is nested arrays of its rows. A memref is a descriptor: the
    allocated and the aligned pointer, then the offset, sizes and strides in elements.
    """

    def __init__(
        self,
        index_bitwidth: int,
        private_space: int,
        vendor_type: Callable[[Attribute], Attribute | None],
    ):
        self.index = IntegerType(index_bitwidth)
        self._spaces = {
            AddressSpace.GLOBAL: GLOBAL_SPACE,
            AddressSpace.WORKGROUP: WORKGROUP_SPACE,
            AddressSpace.PRIVATE: private_space,
        }
        self._vendor_type = vendor_type
        self._converted: dict[Attribute, Attribute] = {}

    def convert(self, type: Attribute) -> Attribute:
        if (converted := self._converted.get(type)) is None:
            converted = self._converted[type] = self._convert(type)
        return converted

    def address_space(self, type: MemRefType) -> int:
        match type.memory_space:
            case NoneAttr():
                return 0
            case IntegerAttr(value=number):
                return number.data
            case AddressSpaceAttr(data=space):
                return self._spaces[space]
            case other:
                if isinstance(pointer := self._vendor_type(other), LLVMPointerType):
                    return address_space_of(pointer)
                raise Unsupported(f"the memory space {other} is not an LLVM address space")

    def check_fits_index(self, number: int, what: str) -> None:
        if not -(2 ** (self.index.bitwidth - 1)) <= number < 2 ** (self.index.bitwidth - 1):
            raise Unsupported(f"{what} does not fit in an index of {self.index.bitwidth} bits")

    def _convert(self, type: Attribute) -> Attribute:
        match type:
            case IndexType():
                return self.index
            case IntegerType() if type.bitwidth > 0:
                return IntegerType(type.bitwidth)
            case VectorType():
                return self._vector(type)
            case MemRefType():
                return self._descriptor(type)
            case TensorType():
                raise Unsupported(f"'{type}' must be bufferized first")
        if is_fp8(type):
            return i8
        if isinstance(type, Float | LLVMPointerType | LLVMStructType | LLVMArrayType):
            return type
        if (converted := self._vendor_type(type)) is None:
            raise Unsupported(f"no LLVM type stands for '{type}'")
        return converted

    def _vector(self, type: VectorType) -> Attribute:
        if type.get_num_scalable_dims():
            raise Unsupported("GPUs have no scalable vectors")
        *outer, length = type.get_shape() or (1,)
        if not 0 < math.prod(outer) * length <= MAX_VECTOR_ELEMENTS:
            raise Unsupported(f"a vector must have 1 to {MAX_VECTOR_ELEMENTS} elements")
        if len(outer) >= _MAX_VECTOR_RANK:
            raise Unsupported(f"a vector must have at most {_MAX_VECTOR_RANK} dimensions")
        converted: Attribute = VectorType(self.convert(type.element_type), [length])
        for size in reversed(outer):
            converted = LLVMArrayType(size, converted)
        return converted

    def _descriptor(self, type: MemRefType) -> Attribute:
        if (layout := strides_and_offset(type)) is None:
            raise Unsupported(f"the layout of '{type}' is not strided")
        self.convert(type.element_type)
        steps = zip(type.get_shape(), layout[0], strict=True)
        reach = sum((size - 1) * abs(stride or 0) for size, stride in steps if size > 0)
        self.check_fits_index(reach + (layout[1] or 0), f"the last element of '{type}'")
        self.check_fits_index(max([0, *type.get_shape()]), f"an extent of '{type}'")
        pointer = pointer_type(self.address_space(type))
        extents = [LLVMArrayType(len(type.shape), self.index)] * 2 if type.shape else []
        return LLVMStructType.from_type_list([pointer, pointer, self.index, *extents])


def pointer_type(address_space: int) -> LLVMPointerType:
    return LLVMPointerType(IntAttr(address_space) if address_space else NoneAttr())


def address_space_of(pointer: Attribute) -> int:
    space = cast(LLVMPointerType, pointer).addr_space
    return space.data if isinstance(space, IntAttr) else 0


def member_types(type: Attribute) -> Sequence[Attribute]:
    """What a struct, an array or a one-dimensional vector holds."""
    match type:
        case LLVMStructType():
            return type.types.data
        case LLVMArrayType():
            return [type.type] * type.size.data
        case VectorType():
            return [type.element_type] * type.get_shape()[0]
        case _:
            raise Unsupported(f"'{type}' has no members")


def row_type(type: Attribute) -> Attribute:
    """The type of the rows of a converted vector, or the type itself."""
    while isinstance(type, LLVMArrayType):
        type = type.type
    return type


def element_bits(type: Attribute) -> int:
    """The width of a converted scalar, or of the elements of a converted vector."""
    return shapes.element_bits(row_type(type))


def byte_size(type: Attribute) -> int:
    """How far apart the elements of an array of this converted type are."""
    if isinstance(type, LLVMArrayType):
        return type.size.data * byte_size(type.type)
    if isinstance(type, LLVMStructType):
        raise Unsupported("the size of a struct in memory depends on the target")
    bits = element_bits(type) * (type.element_count() if isinstance(type, VectorType) else 1)
    return 1 << max((bits - 1).bit_length() - 3, 0)


def stored_type(type: Attribute) -> Attribute:
    """How a converted type lies in memory and in a kernel's parameters.

    Each integer fills 1, 2, 4, 8... bytes. LLVM sees to that for a lone i1 only: it packs vectors,
    leaves spare bits undefined, and writes PTX types that do not exist.
    """
    if isinstance(type, LLVMArrayType):
        return LLVMArrayType(type.size, stored_type(type.type))
    if isinstance(element := element_type_of(type), IntegerType) and type != i1:
        return with_element_type(type, IntegerType(8 * byte_size(element)))
    return type


def passed_type(type: Attribute) -> Attribute:
    """How a converted type goes to and from a device function.

    LLVM widens a lone integer itself, but lays the elements of a packed vector over each other.
    """
    return stored_type(type) if isinstance(row_type(type), VectorType) else type


def is_signed(type: Attribute) -> bool:
    """Whether the integers of an unconverted type are widened with their sign, by default."""
    element = element_type_of(element_type_of(type))
    return not (isinstance(element, IntegerType) and element.signedness.data is Signedness.UNSIGNED)


def is_float(type: Attribute) -> bool:
    return isinstance(element_type_of(row_type(type)), Float)


def shape_of(value: SSAValue) -> tuple[int, ...]:
    """The shape of an unconverted vector; a scalar's is empty."""
    return value.type.get_shape() if isinstance(value.type, VectorType) else ()
