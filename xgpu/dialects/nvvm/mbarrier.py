"""PTX's `mbarrier` instructions, on a pointer to the barrier's 8 bytes."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr, i1, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_result_def,
    prop_def,
    result_def,
)
from xdsl.irdl import eq as exactly
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.nvvm.assembly import (
    CLUSTER_POINTER,
    GENERIC_POINTER,
    PREDICATE,
    Assembly,
    AssemblyOp,
    guard,
    listed,
    state_space,
)
from xgpu.dialects.nvvm.attributes import MemScope, MemScopeAttr
from xgpu.dialects.nvvm.threads import SHARED_POINTER

_OWN = exactly(GENERIC_POINTER) | exactly(SHARED_POINTER)
_ANY = _OWN | exactly(CLUSTER_POINTER)
_STATE_OR_PHASE = exactly(i64) | exactly(i32)


@irdl_op_definition
class MBarrierInitOp(AssemblyOp):
    """Starts phase 0, and sets how many arrivals end each phase."""

    name = "nvvm.mbarrier.init"
    SINCE_SM: ClassVar[int] = 80

    addr = operand_def(_OWN)
    count = operand_def(i32)
    predicate = opt_operand_def(i1)

    assembly_format = f"$addr `,` $count {PREDICATE} attr-dict `:` type(operands)"

    def __init__(self, addr: SSAValue, count: SSAValue, predicate: SSAValue | None = None):
        super().__init__(operands=[addr, count, predicate])

    def assembly(self) -> Assembly:
        name = f"mbarrier.init{state_space(self.addr)}.b64"
        return [*guard(self.predicate), f"{name} [", self.addr, "], ", self.count, ";"]


@irdl_op_definition
class MBarrierInvalOp(AssemblyOp):
    """Ends the barrier's life, so that its memory may be used again."""

    name = "nvvm.mbarrier.inval"
    SINCE_SM: ClassVar[int] = 80

    addr = operand_def(_OWN)

    assembly_format = "$addr attr-dict `:` type(operands)"

    def __init__(self, addr: SSAValue):
        super().__init__(operands=[addr])

    def assembly(self) -> Assembly:
        return [f"mbarrier.inval{state_space(self.addr)}.b64 [", self.addr, "];"]


class _OrderingOp(AssemblyOp, ABC):
    """Unless it is `relaxed`, it orders memory among the threads of its `scope`."""

    scope = prop_def(MemScopeAttr, default_value=MemScopeAttr(MemScope.CTA))
    relaxed = prop_def(BoolAttr, default_value=BoolAttr.from_bool(False))

    irdl_options = (ParsePropInAttrDict(),)

    def ordering(self, semantics: str) -> str:
        """Nothing for the default, which is all that sm_80 can spell."""
        if self.relaxed.value.data:
            return f".relaxed.{self.scope.data}"
        return "" if self.scope.data is MemScope.CTA else f".{semantics}.{self.scope.data}"

    def since_ptx(self) -> int:
        return 86 if self.relaxed.value.data else 80

    def verify_(self) -> None:
        if self.scope.data not in (MemScope.CTA, MemScope.CLUSTER):
            raise VerifyException("mbarrier scope must be either CTA or Cluster")
        if self.results and self.operands[0].type == CLUSTER_POINTER:
            raise VerifyException("mbarrier in shared_cluster space cannot return any value")

    def arrival(self, kind: str, count: SSAValue | None) -> Assembly:
        addr = self.operands[0]
        name = f"mbarrier.{kind}{self.ordering('release')}{state_space(addr)}.b64 "
        return [name, *(self.results or ["_"]), ", [", addr, "]", *listed([count]), ";"]

    def test(self, kind: str, *others: SSAValue | None) -> Assembly:
        addr, state = self.operands[:2]
        parity = ".parity" if state.type == i32 else ""
        name = f"mbarrier.{kind}{parity}{self.ordering('acquire')}{state_space(addr)}.b64 "
        return [name, self.results[0], ", [", addr, "]", *listed([state, *others]), ";"]


@irdl_op_definition
class MBarrierArriveOp(_OrderingOp):
    """Counts `count` arrivals, or one. The barrier may be another block's, through `nvvm.mapa`."""

    name = "nvvm.mbarrier.arrive"

    addr = operand_def(_ANY)
    count = opt_operand_def(i32)
    res = opt_result_def(i64)

    assembly_format = "$addr (`,` $count^)? attr-dict `:` type($addr) (`->` type($res)^)?"

    def __init__(self, addr: SSAValue, count: SSAValue | None = None, *, with_token: bool = False):
        super().__init__(operands=[addr, count], result_types=[i64 if with_token else None])

    def since_sm(self) -> int:
        is_plain = self.count is None and self.addr.type != CLUSTER_POINTER
        return 80 if is_plain and not self.ordering("release") else 90

    def assembly(self) -> Assembly:
        return self.arrival("arrive", self.count)


@irdl_op_definition
class MBarrierArriveNoCompleteOp(AssemblyOp):
    """Counts `count` arrivals, which must not end the phase."""

    name = "nvvm.mbarrier.arrive.nocomplete"
    SINCE_SM: ClassVar[int] = 80

    addr = operand_def(_OWN)
    count = operand_def(i32)
    res = result_def(i64)

    assembly_format = "$addr `,` $count attr-dict `:` type(operands) `->` type($res)"

    def __init__(self, addr: SSAValue, count: SSAValue):
        super().__init__(operands=[addr, count], result_types=[i64])

    def assembly(self) -> Assembly:
        name = f"mbarrier.arrive.noComplete{state_space(self.addr)}.b64 "
        return [name, self.res, ", [", self.addr, "], ", self.count, ";"]


@irdl_op_definition
class MBarrierArriveExpectTxOp(_OrderingOp):
    """Makes the phase wait for `txcount` more bytes, and then counts one arrival."""

    name = "nvvm.mbarrier.arrive.expect_tx"

    addr = operand_def(_ANY)
    txcount = operand_def(i32)
    predicate = opt_operand_def(i1)
    res = opt_result_def(i64)

    assembly_format = (
        f"$addr `,` $txcount {PREDICATE} attr-dict `:` type(operands) (`->` type($res)^)?"
    )

    def __init__(self, addr: SSAValue, txcount: SSAValue, predicate: SSAValue | None = None):
        super().__init__(operands=[addr, txcount, predicate], result_types=[None])

    def verify_(self) -> None:
        super().verify_()
        if self.predicate is not None and self.res is not None:
            raise VerifyException("return-value is not supported when using predicate")

    def assembly(self) -> Assembly:
        return [*guard(self.predicate), *self.arrival("arrive.expect_tx", self.txcount)]


@irdl_op_definition
class MBarrierTestWaitOp(_OrderingOp):
    """Whether a phase has ended: that of an i64 token, or that of an i32 parity."""

    name = "nvvm.mbarrier.test.wait"

    addr = operand_def(_OWN)
    state_or_phase = operand_def(_STATE_OR_PHASE)
    res = result_def(i1)

    assembly_format = "$addr `,` $state_or_phase attr-dict `:` type(operands) `->` type($res)"

    def __init__(self, addr: SSAValue, state_or_phase: SSAValue):
        super().__init__(operands=[addr, state_or_phase], result_types=[i1])

    def since_sm(self) -> int:
        return 90 if self.ordering("acquire") else 80

    def assembly(self) -> Assembly:
        return self.test("test_wait")


@irdl_op_definition
class MBarrierTryWaitOp(_OrderingOp):
    """As `nvvm.mbarrier.test.wait`, but it may first sleep, for about `ticks` nanoseconds."""

    name = "nvvm.mbarrier.try_wait"

    addr = operand_def(_OWN)
    state_or_phase = operand_def(_STATE_OR_PHASE)
    ticks = opt_operand_def(i32)
    res = result_def(i1)

    assembly_format = (
        "$addr `,` $state_or_phase (`,` $ticks^)? attr-dict `:` type(operands) `->` type($res)"
    )

    def __init__(self, addr: SSAValue, state_or_phase: SSAValue, ticks: SSAValue | None = None):
        super().__init__(operands=[addr, state_or_phase, ticks], result_types=[i1])

    def assembly(self) -> Assembly:
        return self.test("try_wait", self.ticks)


@irdl_op_definition
class MBarrierTryWaitParityOp(AssemblyOp):
    """Tries again and again, until the phase of this parity has ended."""

    name = "nvvm.mbarrier.try_wait.parity"

    addr = operand_def(_OWN)
    phase = operand_def(i32)
    ticks = operand_def(i32)

    assembly_format = "$addr `,` $phase `,` $ticks attr-dict `:` type(operands)"

    def __init__(self, addr: SSAValue, phase: SSAValue, ticks: SSAValue):
        super().__init__(operands=[addr, phase, ticks])

    def assembly(self) -> Assembly:
        # With a time limit ptxas adds a sleep to the loop. The limit changes no result.
        return [
            "{\n\t.reg .pred done;\n\twait:\n\t"
            f"mbarrier.try_wait.parity{state_space(self.addr)}.b64 done, [",
            *(self.addr, "], ", self.phase, ";\n\t@!done bra wait;\n\t}"),
        ]
