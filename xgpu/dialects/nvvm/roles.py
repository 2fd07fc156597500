"""What warps in different roles need: barriers of some threads, a leader, and their registers."""

from typing import ClassVar

from xdsl.dialects.builtin import I32, IntegerAttr, i1, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm import IntrinsicCall
from xgpu.dialects.nvvm.assembly import Assembly, AssemblyOp
from xgpu.dialects.nvvm.attributes import RegisterAction, RegisterActionAttr
from xgpu.dialects.nvvm.threads import NVVMOp

_ID = "(`id` `=` $barrier_id^)?"
_FIRST_BARRIER = IntegerAttr(0, i32)


@irdl_op_definition
class BarrierOp(NVVMOp):
    """Waits at one of the block's 16 barriers, for `number_of_threads` threads or for all."""

    name = "nvvm.barrier"

    barrier_id = opt_operand_def(i32)
    number_of_threads = opt_operand_def(i32)
    reduction_predicate = opt_operand_def(i32)
    """MLIR's generic form has a place for it. Reductions are absent."""

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        f"{_ID} (`number_of_threads` `=` $number_of_threads^)? "
        "(`reduce` $reduction_predicate^)? attr-dict"
    )

    def __init__(self, barrier_id: SSAValue | None = None, threads: SSAValue | None = None):
        super().__init__(operands=[barrier_id, threads, None])

    def verify_(self) -> None:
        if self.number_of_threads is not None and self.barrier_id is None:
            raise VerifyException("barrier id is missing, it should be set between 0 to 15")
        if self.reduction_predicate is not None:
            raise VerifyException("reductions are not supported")

    def intrinsic(self) -> IntrinsicCall:
        kind = "all" if self.number_of_threads is None else "count"
        arguments = list(self.operands) or [_FIRST_BARRIER]
        return IntrinsicCall(f"llvm.nvvm.barrier.cta.sync.aligned.{kind}", arguments)


@irdl_op_definition
class BarrierArriveOp(NVVMOp):
    """Counts towards one of the block's 16 barriers, and goes on."""

    name = "nvvm.barrier.arrive"

    barrier_id = opt_operand_def(i32)
    number_of_threads = operand_def(i32)

    assembly_format = f"{_ID} `number_of_threads` `=` $number_of_threads attr-dict"

    def __init__(self, barrier_id: SSAValue | None, threads: SSAValue):
        super().__init__(operands=[barrier_id, threads])

    def intrinsic(self) -> IntrinsicCall:
        arguments = [self.barrier_id or _FIRST_BARRIER, self.number_of_threads]
        return IntrinsicCall("llvm.nvvm.barrier.cta.arrive.aligned.count", arguments)


@irdl_op_definition
class ElectSyncOp(AssemblyOp):
    """True in one of the lanes in `membermask`, by default of all, and always in the same one."""

    name = "nvvm.elect.sync"

    membermask = opt_operand_def(i32)
    pred = result_def(i1)

    assembly_format = "($membermask^)? attr-dict `->` type($pred)"

    def __init__(self, membermask: SSAValue | None = None):
        super().__init__(operands=[membermask], result_types=[i1])

    def assembly(self) -> Assembly:
        return ["elect.sync _|", self.pred, ", ", self.membermask or "0xffffffff", ";"]


@irdl_op_definition
class SetMaxRegisterOp(AssemblyOp):
    """Gives each thread of the warpgroup `regCount` registers, from or to the block's pool."""

    name = "nvvm.setmaxregister"
    ALSO_ON: ClassVar[tuple[int, ...]] = (100,)
    IS_ARCHITECTURE_SPECIFIC: ClassVar[bool] = True

    reg_count = prop_def(IntegerAttr[I32], prop_name="regCount")
    action = prop_def(RegisterActionAttr)

    assembly_format = "$action $regCount attr-dict"

    def __init__(self, action: RegisterAction, count: int):
        super().__init__(
            properties={"regCount": IntegerAttr(count, i32), "action": RegisterActionAttr(action)}
        )

    def verify_(self) -> None:
        if self.reg_count.value.data % 8:
            raise VerifyException("new register size must be multiple of 8")
        if not 24 <= self.reg_count.value.data <= 256:
            raise VerifyException("new register size must be in between 24 to 256")

    def assembly(self) -> Assembly:
        action = "inc" if self.action.data is RegisterAction.INCREASE else "dec"
        return [f"setmaxnreg.{action}.sync.aligned.u32 {self.reg_count.value.data};"]
