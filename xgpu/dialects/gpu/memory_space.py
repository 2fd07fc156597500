"""The GPU's address spaces."""

from enum import auto

from xdsl.dialects.builtin import IntegerAttr, MemRefType, UnrankedMemRefType
from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.str_enum import StrEnum

from xgpu.xdsl_extras.definition.op_syntax import BracketedEnum


class AddressSpace(StrEnum):
    GLOBAL = auto()
    WORKGROUP = auto()
    PRIVATE = auto()


@irdl_attr_definition
class AddressSpaceAttr(BracketedEnum, EnumAttribute[AddressSpace]):
    """`#gpu.address_space<workgroup>`: a memory space that means the same on every vendor."""

    name = "gpu.address_space"


def is_workgroup_memory(memref_type: MemRefType | UnrankedMemRefType) -> bool:
    """Whether the memory space is `#gpu.address_space<workgroup>` or the integer 3."""
    return _is_in(memref_type, AddressSpace.WORKGROUP, 3)


def is_private_memory(memref_type: MemRefType | UnrankedMemRefType) -> bool:
    """Whether the memory space is `#gpu.address_space<private>` or the integer 5."""
    return _is_in(memref_type, AddressSpace.PRIVATE, 5)


def _is_in(memref_type: MemRefType | UnrankedMemRefType, space: AddressSpace, number: int) -> bool:
    written = memref_type.memory_space
    if isinstance(written, IntegerAttr):
        return written.value.data == number
    return written == AddressSpaceAttr(space)
