"""The types of Hopper's barriers, tensor maps and warpgroup matrices."""

from collections.abc import Mapping
from enum import auto
from typing import ClassVar

from xdsl.dialects.builtin import IntAttr, MemRefType, VectorType
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, ParametrizedAttribute, SpacedOpaqueSyntaxAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr
from xgpu.xdsl_extras.definition.struct_syntax import StructSyntax


class _SizedCase(StrEnum):
    @property
    def bytes(self) -> int:
        """The size in its name, or 0 for `none`."""
        return 0 if self == "none" else int(self.rpartition("_")[2].removesuffix("b"))


class Swizzle(_SizedCase):
    """The span within which the 16-byte pieces of a row change places, by the number of the row."""

    NONE = auto()
    SWIZZLE_32B = auto()
    SWIZZLE_64B = auto()
    SWIZZLE_128B = auto()


class L2Promotion(_SizedCase):
    NONE = auto()
    L2PROMO_64B = auto()
    L2PROMO_128B = auto()
    L2PROMO_256B = auto()


class Interleave(_SizedCase):
    NONE = auto()
    INTERLEAVE_16B = auto()
    INTERLEAVE_32B = auto()


class OutOfBoundsFill(StrEnum):
    ZERO = auto()
    NAN = auto()


@irdl_attr_definition
class SwizzleAttr(EnumAttribute[Swizzle], SpacedOpaqueSyntaxAttribute):
    name = "nvgpu.swizzle"


@irdl_attr_definition
class L2PromotionAttr(EnumAttribute[L2Promotion], SpacedOpaqueSyntaxAttribute):
    name = "nvgpu.l2promo"


@irdl_attr_definition
class InterleaveAttr(EnumAttribute[Interleave], SpacedOpaqueSyntaxAttribute):
    name = "nvgpu.interleave"


@irdl_attr_definition
class OutOfBoundsFillAttr(EnumAttribute[OutOfBoundsFill], SpacedOpaqueSyntaxAttribute):
    name = "nvgpu.oob"


@irdl_attr_definition
class MBarrierGroupType(StructSyntax, TypeAttribute):
    """An array of mbarriers, each of which counts arrivals and bytes, phase by phase."""

    name = "nvgpu.mbarrier.group"
    SPELLINGS: ClassVar[Mapping[str, str]] = {"memory_space": "memorySpace"}
    DEFAULTS: ClassVar[Mapping[str, Attribute]] = {"num_barriers": IntAttr(1)}

    memory_space: Attribute
    num_barriers: IntAttr

    def __init__(self, count: int = 1):
        super().__init__(AddressSpaceAttr(AddressSpace.WORKGROUP), IntAttr(count))


@irdl_attr_definition
class MBarrierTokenType(ParametrizedAttribute, TypeAttribute):
    """Names the phase in which a thread arrived."""

    name = "nvgpu.mbarrier.token"


@irdl_attr_definition
class TensorMapType(StructSyntax, TypeAttribute):
    """Describes a tensor in global memory to the copy engine. `tensor` is the type of one box."""

    name = "nvgpu.tensormap.descriptor"

    tensor: MemRefType
    swizzle: SwizzleAttr
    l2promo: L2PromotionAttr
    oob: OutOfBoundsFillAttr
    interleave: InterleaveAttr

    def __init__(
        self,
        box: MemRefType,
        swizzle: Swizzle = Swizzle.NONE,
        l2_promotion: L2Promotion = L2Promotion.NONE,
        fill: OutOfBoundsFill = OutOfBoundsFill.ZERO,
    ):
        super().__init__(
            box,
            SwizzleAttr(swizzle),
            L2PromotionAttr(l2_promotion),
            OutOfBoundsFillAttr(fill),
            InterleaveAttr(Interleave.NONE),
        )


@irdl_attr_definition
class WarpgroupDescriptorType(StructSyntax, TypeAttribute):
    """Points at a matrix in workgroup memory, which lies as swizzled panels of 128-byte rows."""

    name = "nvgpu.warpgroup.descriptor"

    tensor: MemRefType


@irdl_attr_definition
class WarpgroupAccumulatorType(StructSyntax, TypeAttribute):
    """A matrix in the registers of four warps."""

    name = "nvgpu.warpgroup.accumulator"

    fragmented: VectorType
