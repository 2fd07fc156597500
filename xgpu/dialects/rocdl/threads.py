"""Ids, barriers and waits."""

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import I16, I32, ArrayAttr, IntegerAttr, IntegerType, i16, i32
from xdsl.dialects.llvm import CallIntrinsicOp
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure

from xgpu.dialects.llvm import FenceOp, IntrinsicCall, IntrinsicOp, SpecialRegisterOp
from xgpu.hardware.chips import Chip


class ROCDLOp(IntrinsicOp, ABC):
    """`rocdl.x` stands for the intrinsic `llvm.amdgcn.x`."""

    def intrinsic(self) -> IntrinsicCall:
        name = self.INTRINSIC or "llvm.amdgcn." + self.name.removeprefix("rocdl.")
        return IntrinsicCall(name, self.operands)

    @property
    def instruction_name(self) -> str:
        return f"'{self.name}'"

    def runs_on(self, chip: Chip) -> bool:
        return True


class LaunchSizeOp(SpecialRegisterOp, ABC):
    """A size of the launch. No register has it: the runtime passes it as a hidden argument."""

    INTRINSIC: ClassVar[str | None] = "llvm.amdgcn.implicitarg.ptr"
    FIELD: ClassVar[tuple[int, IntegerType]]
    """Its byte offset and type among the hidden arguments, from code object version 5 on."""


@irdl_op_definition
class ThreadIdXOp(ROCDLOp, SpecialRegisterOp):
    name = "rocdl.workitem.id.x"


@irdl_op_definition
class ThreadIdYOp(ROCDLOp, SpecialRegisterOp):
    name = "rocdl.workitem.id.y"


@irdl_op_definition
class ThreadIdZOp(ROCDLOp, SpecialRegisterOp):
    name = "rocdl.workitem.id.z"


@irdl_op_definition
class BlockIdXOp(ROCDLOp, SpecialRegisterOp):
    name = "rocdl.workgroup.id.x"


@irdl_op_definition
class BlockIdYOp(ROCDLOp, SpecialRegisterOp):
    name = "rocdl.workgroup.id.y"


@irdl_op_definition
class BlockIdZOp(ROCDLOp, SpecialRegisterOp):
    name = "rocdl.workgroup.id.z"


@irdl_op_definition
class BlockDimXOp(LaunchSizeOp):
    name = "rocdl.workgroup.dim.x"
    FIELD: ClassVar[tuple[int, IntegerType]] = (12, i16)


@irdl_op_definition
class BlockDimYOp(LaunchSizeOp):
    name = "rocdl.workgroup.dim.y"
    FIELD: ClassVar[tuple[int, IntegerType]] = (14, i16)


@irdl_op_definition
class BlockDimZOp(LaunchSizeOp):
    name = "rocdl.workgroup.dim.z"
    FIELD: ClassVar[tuple[int, IntegerType]] = (16, i16)


@irdl_op_definition
class GridDimXOp(LaunchSizeOp):
    name = "rocdl.grid.dim.x"
    FIELD: ClassVar[tuple[int, IntegerType]] = (0, i32)


@irdl_op_definition
class GridDimYOp(LaunchSizeOp):
    name = "rocdl.grid.dim.y"
    FIELD: ClassVar[tuple[int, IntegerType]] = (4, i32)


@irdl_op_definition
class GridDimZOp(LaunchSizeOp):
    name = "rocdl.grid.dim.z"
    FIELD: ClassVar[tuple[int, IntegerType]] = (8, i32)


@irdl_op_definition
class WavefrontSizeOp(ROCDLOp, SpecialRegisterOp):
    name = "rocdl.wavefrontsize"


class _MbcntOp(ROCDLOp, ABC):
    in0 = operand_def(i32)
    in1 = operand_def(i32)
    res = result_def(i32)
    res_attrs = opt_prop_def(ArrayAttr)

    assembly_format = "$in0 `,` $in1 attr-dict `:` functional-type(operands, results)"
    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())

    def __init__(self, mask: SSAValue, addend: SSAValue):
        super().__init__(operands=[mask, addend], result_types=[i32])


@irdl_op_definition
class MbcntLoOp(_MbcntOp):
    """`in1` plus the number of lanes below this one in `in0`, a mask of lanes 0 to 31."""

    name = "rocdl.mbcnt.lo"


@irdl_op_definition
class MbcntHiOp(_MbcntOp):
    """`in1` plus the number of lanes below this one in `in0`, a mask of lanes 32 to 63."""

    name = "rocdl.mbcnt.hi"


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """Waits for all threads of the workgroup, and makes their writes visible to each other."""

    name = "rocdl.barrier"

    assembly_format = "attr-dict"


@irdl_op_definition
class SchedBarrierOp(ROCDLOp):
    """LLVM's scheduler moves only the kinds of instruction in the mask past it."""

    name = "rocdl.sched.barrier"

    mask = prop_def(IntegerAttr[I32])

    assembly_format = "$mask attr-dict"

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name, [self.mask])


@irdl_op_definition
class WaitcntOp(ROCDLOp):
    """Waits for several counters of accesses, whose limits are packed as the chip packs them."""

    name = "rocdl.s.waitcnt"

    bitfield = prop_def(IntegerAttr[I32])

    assembly_format = "attr-dict $bitfield"

    def intrinsic(self) -> IntrinsicCall:
        return IntrinsicCall(super().intrinsic().name, [self.bitfield])

    def runs_on(self, chip: Chip) -> bool:
        return chip.generation < 12


def _wait_for(counter: str) -> type[ROCDLOp]:
    class Op(ROCDLOp):
        """Waits until at most so many accesses of one kind are under way."""

        name = f"rocdl.s.wait.{counter}cnt"

        count = prop_def(IntegerAttr[I16])

        assembly_format = "$count attr-dict"

        def intrinsic(self) -> IntrinsicCall:
            return IntrinsicCall(super().intrinsic().name, [self.count])

        def runs_on(self, chip: Chip) -> bool:
            return chip.generation >= 12

    Op.__name__ = Op.__qualname__ = f"Wait{counter.title()}cntOp"
    return irdl_op_definition(Op)


WAIT_OPS = {counter: _wait_for(counter) for counter in ("load", "store", "ds", "exp")}


def wavefront_barrier() -> Sequence[Operation]:
    """New ops that order memory accesses among the lanes of a wavefront.

    They cost no instruction. LLVM sees only one lane, and without them may move its access
    past that of another lane to the same address.
    """
    return (
        FenceOp("release", "wavefront"),
        CallIntrinsicOp("llvm.amdgcn.wave.barrier", [], []),
        FenceOp("acquire", "wavefront"),
    )
