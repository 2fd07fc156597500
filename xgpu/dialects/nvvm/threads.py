"""Ids, barriers, shuffles and asynchronous copies."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import I32, IntAttr, IntegerAttr, UnitAttr, f32, i1, i32
from xdsl.dialects.llvm import LLVMPointerType, LLVMStructType
from xdsl.ir import SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
)
from xdsl.irdl import eq as exactly
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm import IntrinsicCall, IntrinsicOp, SpecialRegisterOp
from xgpu.dialects.nvvm.attributes import (
    LoadCacheModifier,
    LoadCacheModifierKindAttr,
    ShflKind,
    ShflKindAttr,
    VoteSyncKind,
    VoteSyncKindAttr,
)

GLOBAL_POINTER = LLVMPointerType(IntAttr(1))
SHARED_POINTER = LLVMPointerType(IntAttr(3))


class NVVMOp(IntrinsicOp, ABC):
    """An op that only some chips have."""

    SINCE_SM: ClassVar[int] = 0
    IS_ARCHITECTURE_SPECIFIC: ClassVar[bool] = False
    ALSO_ON: ClassVar[tuple[int, ...]] = ()
    """The later chips whose own targets have an instruction that is specific to an architecture."""

    def since_sm(self) -> int:
        """The first compute capability that has the instruction, such as 80."""
        return self.SINCE_SM

    def is_architecture_specific(self) -> bool:
        """Whether only that chip has it, so that the PTX is for a target such as `sm_90a`."""
        return self.IS_ARCHITECTURE_SPECIFIC

    def since_ptx(self) -> int:
        """The first version of PTX, from 8.0 on, that can spell it."""
        return 80


@irdl_op_definition
class ThreadIdXOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.tid.x"


@irdl_op_definition
class ThreadIdYOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.tid.y"


@irdl_op_definition
class ThreadIdZOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.tid.z"


@irdl_op_definition
class BlockDimXOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.ntid.x"


@irdl_op_definition
class BlockDimYOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.ntid.y"


@irdl_op_definition
class BlockDimZOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.ntid.z"


@irdl_op_definition
class BlockIdXOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.ctaid.x"


@irdl_op_definition
class BlockIdYOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.ctaid.y"


@irdl_op_definition
class BlockIdZOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.ctaid.z"


@irdl_op_definition
class GridDimXOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.nctaid.x"


@irdl_op_definition
class GridDimYOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.nctaid.y"


@irdl_op_definition
class GridDimZOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.nctaid.z"


@irdl_op_definition
class LaneIdOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.laneid"


@irdl_op_definition
class WarpSizeOp(SpecialRegisterOp):
    name = "nvvm.read.ptx.sreg.warpsize"


@irdl_op_definition
class Barrier0Op(NVVMOp):
    """Waits for all threads of the block."""

    name = "nvvm.barrier0"

    assembly_format = "attr-dict"

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall("llvm.nvvm.barrier.cta.sync.aligned.all", [IntegerAttr(0, i32)])


@irdl_op_definition
class SyncWarpOp(NVVMOp):
    """Waits for the lanes in `mask`, and orders their memory accesses."""

    name = "nvvm.bar.warp.sync"

    mask = operand_def(i32)

    assembly_format = "$mask attr-dict `:` type($mask)"

    def __init__(self, mask: SSAValue):
        super().__init__(operands=[mask])


@irdl_op_definition
class ShflOp(NVVMOp):
    """PTX's `shfl.sync`: reads `val` from another of the lanes in `thread_mask`."""

    name = "nvvm.shfl.sync"

    thread_mask = operand_def(i32)
    val = operand_def(exactly(i32) | exactly(f32))
    offset = operand_def(i32)
    mask_and_clamp = operand_def(i32)
    res = result_def()
    kind = prop_def(ShflKindAttr)
    return_value_and_is_valid = opt_prop_def(UnitAttr)

    assembly_format = (
        "$kind $thread_mask `,` $val `,` $offset `,` $mask_and_clamp attr-dict "
        "`:` type($val) `->` type($res)"
    )
    irdl_options = (ParsePropInAttrDict(),)

    def __init__(
        self,
        kind: ShflKind,
        thread_mask: SSAValue,
        val: SSAValue,
        offset: SSAValue,
        mask_and_clamp: SSAValue,
        *,
        with_flag: bool = False,
    ):
        super().__init__(
            operands=[thread_mask, val, offset, mask_and_clamp],
            result_types=[LLVMStructType.from_type_list([val.type, i1]) if with_flag else val.type],
            properties={
                "kind": ShflKindAttr(kind),
                "return_value_and_is_valid": UnitAttr() if with_flag else None,
            },
        )

    def verify_(self) -> None:
        expected = self.val.type
        if self.return_value_and_is_valid:
            expected = LLVMStructType.from_type_list([expected, i1])
        if self.res.type != expected:
            raise VerifyException(f"expected return type to be {expected}")

    def intrinsic(self) -> IntrinsicCall:
        flag = "p" if self.return_value_and_is_valid else ""
        name = f"llvm.nvvm.shfl.sync.{self.kind.data}.{self.val.type}{flag}"
        return IntrinsicCall(name, self.operands)


@irdl_op_definition
class VoteSyncOp(NVVMOp):
    """Whether `pred` holds in all, or in any, of the lanes in `mask`."""

    name = "nvvm.vote.sync"

    mask = operand_def(i32)
    pred = operand_def(i1)
    res = result_def(i1)
    kind = prop_def(VoteSyncKindAttr)

    assembly_format = "$kind $mask `,` $pred attr-dict `->` type($res)"

    def __init__(self, kind: VoteSyncKind, mask: SSAValue, pred: SSAValue):
        properties = {"kind": VoteSyncKindAttr(kind)}
        super().__init__(operands=[mask, pred], result_types=[i1], properties=properties)

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(f"llvm.nvvm.vote.{self.kind.data}.sync", self.operands)


@irdl_op_definition
class CpAsyncOp(NVVMOp):
    """Starts to copy `size` bytes. With `cp_size` it reads that many, and zeroes the rest."""

    name = "nvvm.cp.async.shared.global"
    SINCE_SM: ClassVar[int] = 80

    dst = operand_def(SHARED_POINTER)
    src = operand_def(GLOBAL_POINTER)
    cp_size = opt_operand_def(i32)
    size = prop_def(IntegerAttr[I32])
    modifier = prop_def(LoadCacheModifierKindAttr)

    assembly_format = (
        "$dst `,` $src `,` $size `,` `cache` `=` $modifier (`,` $cp_size^)? attr-dict "
        "`:` type(operands)"
    )

    def __init__(
        self,
        dst: SSAValue,
        src: SSAValue,
        size: int,
        modifier: LoadCacheModifier,
        cp_size: SSAValue | None = None,
    ):
        super().__init__(
            operands=[dst, src, cp_size],
            properties={
                "size": IntegerAttr(size, i32),
                "modifier": LoadCacheModifierKindAttr(modifier),
            },
        )

    def verify_(self) -> None:
        if self.size.value.data not in (4, 8, 16):
            raise VerifyException("expected byte size to be either 4, 8 or 16.")
        if self.modifier.data is LoadCacheModifier.CG and self.size.value.data != 16:
            raise VerifyException("CG cache modifier is only support for 16 bytes copy.")

    def intrinsic(self) -> IntrinsicCall:
        name = f"llvm.nvvm.cp.async.{self.modifier.data}.shared.global.{self.size.value.data}"
        return IntrinsicCall(name if self.cp_size is None else f"{name}.s", self.operands)


@irdl_op_definition
class CpAsyncCommitGroupOp(NVVMOp):
    """Closes a group over the copies that the thread has started since the last group."""

    name = "nvvm.cp.async.commit.group"
    SINCE_SM: ClassVar[int] = 80

    assembly_format = "attr-dict"


@irdl_op_definition
class CpAsyncWaitGroupOp(NVVMOp):
    """Waits until at most the `n` newest groups of the thread are unfinished."""

    name = "nvvm.cp.async.wait.group"
    SINCE_SM: ClassVar[int] = 80

    n = prop_def(IntegerAttr[I32])

    assembly_format = "$n attr-dict"

    def __init__(self, n: int):
        super().__init__(properties={"n": IntegerAttr(n, i32)})

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name, [self.n])
