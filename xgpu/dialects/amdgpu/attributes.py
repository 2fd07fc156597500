"""The dialect's attributes and types."""

from enum import auto

from xdsl.dialects.builtin import IntegerAttr, MemRefType, NoneAttr, i16, i32
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import (
    Attribute,
    Data,
    ParametrizedAttribute,
    SpacedOpaqueSyntaxAttribute,
    TypeAttribute,
)
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects import gpu
from xgpu.xdsl_extras.definition.op_syntax import BracketedEnum


class AddressSpace(StrEnum):
    """LLVM's address spaces 7, 8 and 9."""

    FAT_RAW_BUFFER = auto()
    BUFFER_RSRC = auto()
    FAT_STRUCTURED_BUFFER = auto()


@irdl_attr_definition
class AddressSpaceAttr(BracketedEnum, EnumAttribute[AddressSpace]):
    """`#amdgpu.address_space<fat_raw_buffer>`: memory that is reached through a descriptor."""

    name = "amdgpu.address_space"


FAT_RAW_BUFFER = AddressSpaceAttr(AddressSpace.FAT_RAW_BUFFER)


def is_global_memory(type: MemRefType) -> bool:
    if isinstance(space := type.memory_space, IntegerAttr):
        return space.value.data in (0, 1)
    return space in (NoneAttr(), gpu.AddressSpaceAttr(gpu.AddressSpace.GLOBAL))


def is_fat_buffer(type: MemRefType) -> bool:
    space = type.memory_space
    return space.value.data == 7 if isinstance(space, IntegerAttr) else space == FAT_RAW_BUFFER


class DPPPerm(StrEnum):
    QUAD_PERM = auto()
    ROW_SHL = auto()
    ROW_SHR = auto()
    ROW_ROR = auto()
    WAVE_SHL = auto()
    WAVE_SHR = auto()
    WAVE_ROR = auto()
    WAVE_ROL = auto()
    ROW_MIRROR = auto()
    ROW_HALF_MIRROR = auto()
    ROW_BCAST_15 = auto()
    ROW_BCAST_31 = auto()


@irdl_attr_definition
class DPPPermAttr(EnumAttribute[DPPPerm], SpacedOpaqueSyntaxAttribute):
    name = "amdgpu.dpp_perm"


class MFMAPermB(StrEnum):
    """In the order of the instruction's `blgp` field."""

    NONE = auto()
    BCAST_FIRST_32 = auto()
    BCAST_SECOND_32 = auto()
    ROTATE_16_RIGHT = auto()
    BCAST_FIRST_16 = auto()
    BCAST_SECOND_16 = auto()
    BCAST_THIRD_16 = auto()
    BCAST_FOURTH_16 = auto()


@irdl_attr_definition
class MFMAPermBAttr(EnumAttribute[MFMAPermB], SpacedOpaqueSyntaxAttribute):
    name = "amdgpu.mfma_perm_b"


_INSTRUCTION_KINDS = (
    *("non_mem_non_sideffect", "valu", "salu", "mfma_wmma", "all_vmem", "vmem_read", "vmem_write"),
    *("all_ds", "ds_read", "ds_write", "transcendental"),
)


@irdl_attr_definition
class SchedBarrierOptAttr(Data[int]):
    """Kinds of instruction, such as `<valu|salu>` or `<none>`, held as LLVM's mask."""

    name = "amdgpu.sched_barrier_opt"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> int:
        with parser.in_angle_brackets():
            kinds = {parser.parse_keyword_in(("none", *_INSTRUCTION_KINDS))}
            while parser.parse_optional_punctuation("|"):
                kinds.add(parser.parse_keyword_in(("none", *_INSTRUCTION_KINDS)))
        return sum(1 << bit for bit, kind in enumerate(_INSTRUCTION_KINDS) if kind in kinds)

    def print_parameter(self, printer: Printer) -> None:
        kinds = (kind for bit, kind in enumerate(_INSTRUCTION_KINDS) if self.data >> bit & 1)
        printer.print_string(f"<{'|'.join(kinds) or 'none'}>")


@irdl_attr_definition
class TDMBaseType(ParametrizedAttribute, TypeAttribute):
    """An address in global memory and one in workgroup memory, for the tensor data mover."""

    name = "amdgpu.tdm_base"

    element_type: Attribute


@irdl_attr_definition
class TDMGatherBaseType(ParametrizedAttribute, TypeAttribute):
    """As `tdm_base`, for a move of the rows that indices of this type pick."""

    name = "amdgpu.tdm_gather_base"

    element_type: Attribute
    index_type: Attribute

    def verify(self) -> None:
        if self.index_type not in (i16, i32):
            raise VerifyException(
                f"index type must be i16 or i32 but index type is '{self.index_type}'."
            )


@irdl_attr_definition
class TDMDescriptorType(ParametrizedAttribute, TypeAttribute):
    """All that the tensor data mover needs to know of one move."""

    name = "amdgpu.tdm_descriptor"
