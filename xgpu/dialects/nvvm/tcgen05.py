"""PTX's `tcgen05`: one thread starts a product, whose accumulator lies in *tensor memory*.

That has 128 lanes of 512 columns of 32 bits. An address has the lane in its high half. Subgroup n
reaches only the 32 lanes from 32 * (n mod 4) on.
"""

from abc import ABC
from enum import auto
from typing import ClassVar, cast

from xdsl.dialects.builtin import I32, IntAttr, IntegerAttr, VectorType, i1, i32, i64
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AnyOf,
    AttrSizedOperandSegments,
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
)
from xdsl.irdl import eq as exactly
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.llvm import IntrinsicCall
from xgpu.dialects.nvvm.assembly import Assembly, AssemblyOp, listed
from xgpu.dialects.nvvm.threads import SHARED_POINTER, NVVMOp
from xgpu.xdsl_extras.definition.op_syntax import BracketedEnum

TENSOR_POINTER = LLVMPointerType(IntAttr(6))
MOST_REGISTERS = 128
"""Of one load or store."""


class CTAGroup(StrEnum):
    CTA_1 = auto()


class Collector(StrEnum):
    DISCARD = auto()


class FenceKind(StrEnum):
    BEFORE = auto()
    AFTER = auto()


class WaitKind(StrEnum):
    LOAD = auto()
    STORE = auto()


class MmaKind(StrEnum):
    F16 = auto()
    TF32 = auto()
    F8F6F4 = auto()
    I8 = auto()


class AccessShape(StrEnum):
    """The lanes, and the bits of each, that one repetition of a load or a store covers."""

    SHAPE_32X32B = auto()
    SHAPE_16X128B = auto()
    SHAPE_16X256B = auto()

    @property
    def registers(self) -> int:
        lanes, bits = map(int, self.removeprefix("shape_").removesuffix("b").split("x"))
        return lanes * bits // 1024


@irdl_attr_definition
class CTAGroupAttr(BracketedEnum, EnumAttribute[CTAGroup]):
    name = "nvvm.cta_group"


@irdl_attr_definition
class CollectorAttr(BracketedEnum, EnumAttribute[Collector]):
    name = "nvvm.tcgen05_mma_collectorop"


@irdl_attr_definition
class FenceKindAttr(BracketedEnum, EnumAttribute[FenceKind]):
    name = "nvvm.tcgen05_fence"


@irdl_attr_definition
class WaitKindAttr(BracketedEnum, EnumAttribute[WaitKind]):
    name = "nvvm.tcgen05_wait"


@irdl_attr_definition
class MmaKindAttr(BracketedEnum, EnumAttribute[MmaKind]):
    name = "nvvm.tcgen05_mma_kind"


@irdl_attr_definition
class AccessShapeAttr(BracketedEnum, EnumAttribute[AccessShape]):
    name = "nvvm.tcgen05_ldst_shape"


_ONE_BLOCK = CTAGroupAttr(CTAGroup.CTA_1)
_UNPACKED = IntegerAttr(0, i1)


class Tcgen05Op(NVVMOp, ABC):
    SINCE_SM: ClassVar[int] = 100
    IS_ARCHITECTURE_SPECIFIC: ClassVar[bool] = True

    def since_ptx(self) -> int:
        return 86


class _OfOneBlock(Tcgen05Op, ABC):
    group = prop_def(CTAGroupAttr, default_value=_ONE_BLOCK)

    irdl_options = (ParsePropInAttrDict(),)

    def __init__(self, *operands: SSAValue):
        super().__init__(operands=operands)


@irdl_op_definition
class AllocOp(_OfOneBlock):
    """A subgroup waits for so many columns, a power of two from 32 on, and stores their address."""

    name = "nvvm.tcgen05.alloc"
    INTRINSIC: ClassVar[str | None] = "llvm.nvvm.tcgen05.alloc.shared.cg1"

    addr = operand_def(SHARED_POINTER)
    columns = operand_def(i32)

    assembly_format = "$addr `,` $columns attr-dict `:` type($addr) `,` type($columns)"


@irdl_op_definition
class DeallocOp(_OfOneBlock):
    """A subgroup frees columns, as it must before its block exits."""

    name = "nvvm.tcgen05.dealloc"
    INTRINSIC: ClassVar[str | None] = "llvm.nvvm.tcgen05.dealloc.cg1"

    addr = operand_def(TENSOR_POINTER)
    columns = operand_def(i32)

    assembly_format = "$addr `,` $columns attr-dict `:` type($addr) `,` type($columns)"


@irdl_op_definition
class RelinquishOp(_OfOneBlock):
    """The block will allocate no more, so another may."""

    name = "nvvm.tcgen05.relinquish_alloc_permit"
    INTRINSIC: ClassVar[str | None] = "llvm.nvvm.tcgen05.relinq.alloc.permit.cg1"

    assembly_format = "attr-dict"


@irdl_op_definition
class CommitOp(_OfOneBlock):
    """Arrives at an mbarrier once the products that this thread has started are finished."""

    name = "nvvm.tcgen05.commit"
    INTRINSIC: ClassVar[str | None] = "llvm.nvvm.tcgen05.commit.shared.cg1"

    addr = operand_def(SHARED_POINTER)

    assembly_format = "$addr attr-dict `:` type($addr)"


@irdl_op_definition
class FenceOp(Tcgen05Op):
    """Orders the ops on tensor memory with a barrier that they come `before` or `after`."""

    name = "nvvm.tcgen05.fence"

    kind = prop_def(FenceKindAttr)

    assembly_format = "$kind attr-dict"

    def __init__(self, kind: FenceKind):
        super().__init__(properties={"kind": FenceKindAttr(kind)})

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(f"llvm.{self.name}.{self.kind.data}.thread.sync", ())


@irdl_op_definition
class WaitOp(Tcgen05Op):
    """Waits for the subgroup's earlier loads or stores."""

    name = "nvvm.tcgen05.wait"

    kind = prop_def(WaitKindAttr)

    assembly_format = "$kind attr-dict"

    def __init__(self, kind: WaitKind):
        super().__init__(properties={"kind": WaitKindAttr(kind)})

    def intrinsic(self) -> IntrinsicCall:
        access = "ld" if self.kind.data is WaitKind.LOAD else "st"
        return IntrinsicCall(f"llvm.{self.name}.{access}", ())


class _AccessOp(Tcgen05Op, ABC):
    shape = prop_def(AccessShapeAttr)

    irdl_options = (ParsePropInAttrDict(),)

    @property
    def _repeats(self) -> float:
        type = cast(VectorType, (self.results or self.operands)[-1].type)
        is_flat = type.get_num_dims() == 1 and 1 < type.element_count() <= MOST_REGISTERS
        return is_flat * type.element_count() / self.shape.data.registers

    def verify_(self) -> None:
        if self._repeats not in [2**n for n in range(8)]:
            least = max(self.shape.data.registers, 2)
            raise VerifyException(f"expected a power of two from {least} to 128 of registers")

    def intrinsic(self) -> IntrinsicCall:
        name = f"llvm.{self.name}.{self.shape.data.removeprefix('shape_')}.x{int(self._repeats)}"
        return IntrinsicCall(name, [*self.operands, _UNPACKED])


@irdl_op_definition
class LoadOp(_AccessOp):
    """A subgroup starts to load columns of its lanes. 16x256b gives the layout of a C."""

    name = "nvvm.tcgen05.ld"

    addr = operand_def(TENSOR_POINTER)
    res = result_def(VectorType[I32])

    assembly_format = "$addr attr-dict `:` type($res)"

    def __init__(self, addr: SSAValue, shape: AccessShape, registers: int):
        super().__init__(
            operands=[addr],
            result_types=[VectorType(i32, [registers])],
            properties={"shape": AccessShapeAttr(shape)},
        )


@irdl_op_definition
class StoreOp(_AccessOp):
    """A subgroup starts to store columns of its lanes. 16x128b takes the layout of an A."""

    name = "nvvm.tcgen05.st"

    addr = operand_def(TENSOR_POINTER)
    value = operand_def(VectorType[I32])

    assembly_format = "$addr `,` $value attr-dict `:` type($value)"

    def __init__(self, addr: SSAValue, shape: AccessShape, value: SSAValue):
        super().__init__(operands=[addr, value], properties={"shape": AccessShapeAttr(shape)})


@irdl_op_definition
class MmaOp(Tcgen05Op, AssemblyOp):
    """Starts D = A * B, plus D if `adds`. `form` is the ISA's instruction descriptor.

    B is given by a matrix descriptor, and A by one too or by its address in tensor memory.
    """

    name = "nvvm.tcgen05.mma"

    d = operand_def(TENSOR_POINTER)
    a = operand_def(AnyOf((exactly(TENSOR_POINTER), exactly(i64))))
    b = operand_def(i64)
    form = operand_def(i32)
    adds = operand_def(i1)
    scale = opt_operand_def(i64)
    disabled_lanes = opt_operand_def(VectorType[I32])
    kind = prop_def(MmaKindAttr)
    cta_group = prop_def(CTAGroupAttr, prop_name="ctaGroup")
    collector = prop_def(
        CollectorAttr, prop_name="collectorOp", default_value=CollectorAttr(Collector.DISCARD)
    )

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    assembly_format = (
        "$d `,` $a `,` $b `,` $form `,` $adds (`scale` `=` $scale^)? "
        "(`mask` `=` $disabled_lanes^ `:` type($disabled_lanes))? attr-dict "
        "`:` `(` type($d) `,` type($a) `,` type($b) `,` type($form) `,` type($adds) `)`"
    )

    def __init__(self, kind: MmaKind, *operands: SSAValue):
        super().__init__(
            operands=[*operands, None, None],
            properties={"kind": MmaKindAttr(kind), "ctaGroup": _ONE_BLOCK},
        )

    def verify_(self) -> None:
        if self.scale is not None or self.disabled_lanes is not None:
            raise VerifyException("xgpu has no form with a scale or a mask")

    def assembly(self) -> Assembly:
        a = ["[", self.a, "]"] if self.a.type == TENSOR_POINTER else [self.a]
        name = f"tcgen05.mma.cta_group::1.kind::{self.kind.data}"
        return [f"{name} [", self.d, "], ", *a, *listed([self.b, self.form, self.adds]), ";"]


OPS = (AllocOp, CommitOp, DeallocOp, FenceOp, LoadOp, MmaOp, RelinquishOp, StoreOp, WaitOp)
ATTRIBUTES = (
    AccessShapeAttr,
    CollectorAttr,
    CTAGroupAttr,
    FenceKindAttr,
    MmaKindAttr,
    WaitKindAttr,
)
