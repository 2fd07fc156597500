"""Barriers in workgroup memory, whose phase ends when threads have arrived and bytes landed."""

from abc import ABC

from xdsl.dialects.builtin import IndexType, IntegerType, i1, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_operand_def, result_def
from xdsl.irdl import eq as exactly

from xgpu.dialects.nvgpu.types import MBarrierGroupType, MBarrierTokenType
from xgpu.xdsl_extras.definition.struct_syntax import ShortType

PREDICATE = "(`,` `predicate` `=` $predicate^)?"
BARRIER = "$barriers `` `[` $mbar_id `]`"
GROUP_TYPE = "custom<ShortType>(type($barriers))"


class _MBarrierOp(IRDLOperation, ABC):
    custom_directives = (ShortType,)


@irdl_op_definition
class MBarrierCreateOp(_MBarrierOp):
    """Barriers that last as long as the block. Each needs an `nvgpu.mbarrier.init`."""

    name = "nvgpu.mbarrier.create"

    barriers = result_def(MBarrierGroupType)

    assembly_format = f"attr-dict `->` {GROUP_TYPE}"

    def __init__(self, count: int = 1):
        super().__init__(result_types=[MBarrierGroupType(count)])


@irdl_op_definition
class MBarrierGetOp(_MBarrierOp):
    """The address of one barrier in workgroup memory."""

    name = "nvgpu.mbarrier.get"

    barriers = operand_def(MBarrierGroupType)
    mbar_id = operand_def(IndexType)
    address = result_def(exactly(i32) | exactly(i64))

    assembly_format = f"{BARRIER} attr-dict `:` {GROUP_TYPE} `->` type($address)"

    def __init__(self, barriers: SSAValue, mbar_id: SSAValue, type: IntegerType = i32):
        super().__init__(operands=[barriers, mbar_id], result_types=[type])


@irdl_op_definition
class MBarrierInitOp(_MBarrierOp):
    """Starts phase 0, and sets how many arrivals end each phase."""

    name = "nvgpu.mbarrier.init"

    barriers = operand_def(MBarrierGroupType)
    count = operand_def(IndexType)
    mbar_id = operand_def(IndexType)
    predicate = opt_operand_def(i1)

    assembly_format = f"{BARRIER} `,` $count {PREDICATE} attr-dict `:` {GROUP_TYPE}"

    def __init__(
        self,
        barriers: SSAValue,
        mbar_id: SSAValue,
        count: SSAValue,
        predicate: SSAValue | None = None,
    ):
        super().__init__(operands=[barriers, count, mbar_id, predicate])


@irdl_op_definition
class MBarrierArriveOp(_MBarrierOp):
    """Counts one arrival, which releases the thread's earlier accesses to those that wait."""

    name = "nvgpu.mbarrier.arrive"

    barriers = operand_def(MBarrierGroupType)
    mbar_id = operand_def(IndexType)
    token = result_def(MBarrierTokenType)

    assembly_format = f"{BARRIER} attr-dict `:` {GROUP_TYPE} `->` type($token)"

    def __init__(self, barriers: SSAValue, mbar_id: SSAValue):
        super().__init__(operands=[barriers, mbar_id], result_types=[MBarrierTokenType()])


@irdl_op_definition
class MBarrierArriveNoCompleteOp(_MBarrierOp):
    """Counts `count` arrivals, which must not end the phase."""

    name = "nvgpu.mbarrier.arrive.nocomplete"

    barriers = operand_def(MBarrierGroupType)
    mbar_id = operand_def(IndexType)
    count = operand_def(IndexType)
    token = result_def(MBarrierTokenType)

    assembly_format = f"{BARRIER} `,` $count attr-dict `:` {GROUP_TYPE} `->` type($token)"

    def __init__(self, barriers: SSAValue, mbar_id: SSAValue, count: SSAValue):
        super().__init__(operands=[barriers, mbar_id, count], result_types=[MBarrierTokenType()])


@irdl_op_definition
class MBarrierArriveExpectTxOp(_MBarrierOp):
    """Makes the phase wait for `txcount` more bytes, and then counts one arrival."""

    name = "nvgpu.mbarrier.arrive.expect_tx"

    barriers = operand_def(MBarrierGroupType)
    txcount = operand_def(IndexType)
    mbar_id = operand_def(IndexType)
    predicate = opt_operand_def(i1)

    assembly_format = f"{BARRIER} `,` $txcount {PREDICATE} attr-dict `:` {GROUP_TYPE}"

    def __init__(
        self,
        barriers: SSAValue,
        mbar_id: SSAValue,
        txcount: SSAValue,
        predicate: SSAValue | None = None,
    ):
        super().__init__(operands=[barriers, txcount, mbar_id, predicate])


@irdl_op_definition
class MBarrierTestWaitOp(_MBarrierOp):
    """Whether the token's phase has ended. It does not wait."""

    name = "nvgpu.mbarrier.test.wait"

    barriers = operand_def(MBarrierGroupType)
    token = operand_def(MBarrierTokenType)
    mbar_id = operand_def(IndexType)
    wait_complete = result_def(i1)

    assembly_format = f"{BARRIER} `,` $token attr-dict `:` {GROUP_TYPE} `,` type($token)"

    def __init__(self, barriers: SSAValue, mbar_id: SSAValue, token: SSAValue):
        super().__init__(operands=[barriers, token, mbar_id], result_types=[i1])


@irdl_op_definition
class MBarrierTryWaitParityOp(_MBarrierOp):
    """Waits until the phase of this parity has ended. Each try may sleep `ticks` nanoseconds."""

    name = "nvgpu.mbarrier.try_wait.parity"

    barriers = operand_def(MBarrierGroupType)
    phase_parity = operand_def(i1)
    ticks = operand_def(IndexType)
    mbar_id = operand_def(IndexType)

    assembly_format = f"{BARRIER} `,` $phase_parity `,` $ticks attr-dict `:` {GROUP_TYPE}"

    def __init__(self, barriers: SSAValue, mbar_id: SSAValue, parity: SSAValue, ticks: SSAValue):
        super().__init__(operands=[barriers, parity, ticks, mbar_id])
