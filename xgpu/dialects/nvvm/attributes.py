"""The attributes of the nvvm dialect."""

from collections.abc import Sequence
from enum import auto
from typing import ClassVar

from xdsl.dialects.builtin import IntAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import (
    Attribute,
    ParametrizedAttribute,
    SpacedOpaqueSyntaxAttribute,
)
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.llvm import ChipTargetAttr
from xgpu.xdsl_extras.definition.op_syntax import BracketedEnum


class MMAType(StrEnum):
    F16 = auto()
    F32 = auto()
    TF32 = auto()
    BF16 = auto()
    F64 = auto()
    S8 = auto()
    U8 = auto()
    S4 = auto()
    U4 = auto()
    S32 = auto()
    E4M3 = auto()
    E5M2 = auto()


class MMALayout(StrEnum):
    ROW = auto()
    COL = auto()


class MMAFrag(StrEnum):
    A = auto()
    B = auto()
    C = auto()


class MMAIntOverflow(StrEnum):
    WRAPPED = auto()
    SATFINITE = auto()


class LdStMatrixEltType(StrEnum):
    B16 = auto()


class ShflKind(StrEnum):
    BFLY = auto()
    UP = auto()
    DOWN = auto()
    IDX = auto()


class VoteSyncKind(StrEnum):
    ALL = auto()
    ANY = auto()


class LoadCacheModifier(StrEnum):
    CA = auto()
    CG = auto()


class MemScope(StrEnum):
    CTA = auto()
    CLUSTER = auto()
    GPU = auto()
    SYS = auto()


class SharedSpace(StrEnum):
    CTA = auto()
    CLUSTER = auto()


class ProxyKind(StrEnum):
    ALIAS = auto()
    ASYNC = auto()
    ASYNC_GLOBAL = "async.global"
    ASYNC_SHARED = "async.shared"
    TENSORMAP = auto()
    GENERIC = auto()


class RegisterAction(StrEnum):
    INCREASE = auto()
    DECREASE = auto()


class TMAMode(StrEnum):
    TILE = auto()


class WGMMAType(StrEnum):
    F16 = auto()
    BF16 = auto()
    TF32 = auto()
    E4M3 = auto()
    E5M2 = auto()
    S8 = auto()
    U8 = auto()
    F32 = auto()
    S32 = auto()


class ScaleIn(StrEnum):
    ONE = auto()
    NEG = auto()


class ScaleOut(StrEnum):
    ZERO = auto()
    ONE = auto()


@irdl_attr_definition
class MMATypesAttr(BracketedEnum, EnumAttribute[MMAType]):
    name = "nvvm.mma_type"


@irdl_attr_definition
class MMALayoutAttr(BracketedEnum, EnumAttribute[MMALayout]):
    name = "nvvm.mma_layout"


@irdl_attr_definition
class MMAFragAttr(BracketedEnum, EnumAttribute[MMAFrag]):
    name = "nvvm.mma_frag"


@irdl_attr_definition
class MMAIntOverflowAttr(BracketedEnum, EnumAttribute[MMAIntOverflow]):
    name = "nvvm.mma_int_overflow"


@irdl_attr_definition
class LdStMatrixEltTypeAttr(BracketedEnum, EnumAttribute[LdStMatrixEltType]):
    name = "nvvm.ld_st_matrix_elt_type"


@irdl_attr_definition
class ShflKindAttr(EnumAttribute[ShflKind], SpacedOpaqueSyntaxAttribute):
    name = "nvvm.shfl_kind"


@irdl_attr_definition
class VoteSyncKindAttr(EnumAttribute[VoteSyncKind], SpacedOpaqueSyntaxAttribute):
    name = "nvvm.vote_sync_kind"


@irdl_attr_definition
class LoadCacheModifierKindAttr(EnumAttribute[LoadCacheModifier], SpacedOpaqueSyntaxAttribute):
    name = "nvvm.load_cache_modifier"


@irdl_attr_definition
class MemScopeAttr(BracketedEnum, EnumAttribute[MemScope]):
    name = "nvvm.mem_scope"


@irdl_attr_definition
class SharedSpaceAttr(BracketedEnum, EnumAttribute[SharedSpace]):
    name = "nvvm.shared_space"


@irdl_attr_definition
class ProxyKindAttr(BracketedEnum, EnumAttribute[ProxyKind]):
    name = "nvvm.proxy_kind"


@irdl_attr_definition
class RegisterActionAttr(EnumAttribute[RegisterAction], SpacedOpaqueSyntaxAttribute):
    name = "nvvm.action"


@irdl_attr_definition
class TMALoadModeAttr(BracketedEnum, EnumAttribute[TMAMode]):
    name = "nvvm.tma_load_mode"


@irdl_attr_definition
class TMAStoreModeAttr(BracketedEnum, EnumAttribute[TMAMode]):
    name = "nvvm.tma_store_mode"


@irdl_attr_definition
class WGMMATypeAttr(BracketedEnum, EnumAttribute[WGMMAType]):
    name = "nvvm.wgmma_type"


@irdl_attr_definition
class ScaleInAttr(BracketedEnum, EnumAttribute[ScaleIn]):
    name = "nvvm.wgmma_scale_in"


@irdl_attr_definition
class ScaleOutAttr(BracketedEnum, EnumAttribute[ScaleOut]):
    name = "nvvm.wgmma_scale_out"


class _ShapeAttr(ParametrizedAttribute):
    """Sizes by one-letter names: `<m = 16, n = 8>`."""

    DIMENSIONS: ClassVar[str]

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(size.data for size in self.parameters if isinstance(size, IntAttr))

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        sizes: list[Attribute] = []
        with parser.in_angle_brackets():
            for dimension in cls.DIMENSIONS:
                if sizes:
                    parser.parse_punctuation(",")
                parser.parse_keyword(dimension)
                parser.parse_punctuation("=")
                sizes.append(IntAttr(parser.parse_integer()))
        return sizes

    def print_parameters(self, printer: Printer) -> None:
        pairs = zip(self.DIMENSIONS, self.sizes, strict=True)
        printer.print_string("<" + ", ".join(f"{name} = {size}" for name, size in pairs) + ">")


@irdl_attr_definition
class MMAShapeAttr(_ShapeAttr):
    name = "nvvm.shape"
    DIMENSIONS: ClassVar[str] = "mnk"

    m: IntAttr
    n: IntAttr
    k: IntAttr


@irdl_attr_definition
class LdStMatrixShapeAttr(_ShapeAttr):
    name = "nvvm.ld_st_matrix_shape"
    DIMENSIONS: ClassVar[str] = "mn"

    m: IntAttr
    n: IntAttr


@irdl_attr_definition
class NVVMTargetAttr(ChipTargetAttr):
    """The chip that a `gpu.module` is for: `#nvvm.target<chip = "sm_80">`."""

    name = "nvvm.target"
