"""Lowers the mbarriers of `nvgpu` and `hopper`. A group is a pointer to its first barrier."""

from xdsl.dialects import llvm
from xdsl.dialects.builtin import MemRefType, i32, i64
from xdsl.ir import SSAValue

from xgpu.conversions.to_llvm import Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.patterns.memref import address_of
from xgpu.conversions.to_llvm.types import WORKGROUP_SPACE
from xgpu.dialects import hopper, nvgpu, nvvm
from xgpu.dialects.gpu import is_workgroup_memory

PATTERNS = Patterns()

SYMBOL_PREFIX = "__mbarrier"


def barrier_address(b: Lowering, barriers: SSAValue, mbar_id: SSAValue) -> SSAValue:
    return b.advance(b.value(barriers), b.value(mbar_id), i64)


def word(b: Lowering, index: SSAValue) -> SSAValue:
    """An old index as an i32."""
    return b.resize(b.value(index), i32)


def optional(b: Lowering, old: SSAValue | None) -> SSAValue | None:
    return None if old is None else b.value(old)


@PATTERNS.lowers(nvgpu.MBarrierCreateOp)
def _create(b: Lowering, op: nvgpu.MBarrierCreateOp) -> SSAValue:
    group = op.barriers.type
    if not is_workgroup_memory(MemRefType(i64, [], memory_space=group.memory_space)):
        raise Unsupported("an mbarrier must be in workgroup memory")
    type = llvm.LLVMArrayType(max(group.num_barriers.data, 1), i64)
    name = b.symbols.add_global(SYMBOL_PREFIX, type, op, address_space=WORKGROUP_SPACE, alignment=8)
    return address_of(b, name, WORKGROUP_SPACE)


@PATTERNS.lowers(nvgpu.MBarrierGetOp)
def _get(b: Lowering, op: nvgpu.MBarrierGetOp) -> SSAValue:
    address = barrier_address(b, op.barriers, op.mbar_id)
    return b.pure(llvm.PtrToIntOp, address, type=op.address.type)


@PATTERNS.lowers(nvgpu.MBarrierInitOp)
def _init(b: Lowering, op: nvgpu.MBarrierInitOp) -> None:
    address = barrier_address(b, op.barriers, op.mbar_id)
    b.emit(nvvm.MBarrierInitOp(address, word(b, op.count), optional(b, op.predicate)))


@PATTERNS.lowers(nvgpu.MBarrierArriveOp)
def _arrive(b: Lowering, op: nvgpu.MBarrierArriveOp) -> SSAValue:
    address = barrier_address(b, op.barriers, op.mbar_id)
    return b.emit(nvvm.MBarrierArriveOp(address, with_token=True)).results[0]


@PATTERNS.lowers(hopper.MBarrierArriveOp)
def _arrive_in_cluster(b: Lowering, op: hopper.MBarrierArriveOp) -> None:
    address = barrier_address(b, op.barriers, op.mbar_id)
    if op.block_rank is not None:
        address = b.emit(nvvm.MapaOp(address, word(b, op.block_rank))).res
    b.emit(nvvm.MBarrierArriveOp(address))


@PATTERNS.lowers(nvgpu.MBarrierArriveNoCompleteOp)
def _arrive_no_complete(b: Lowering, op: nvgpu.MBarrierArriveNoCompleteOp) -> SSAValue:
    address = barrier_address(b, op.barriers, op.mbar_id)
    return b.emit(nvvm.MBarrierArriveNoCompleteOp(address, word(b, op.count))).res


@PATTERNS.lowers(nvgpu.MBarrierArriveExpectTxOp)
def _expect_bytes(b: Lowering, op: nvgpu.MBarrierArriveExpectTxOp) -> None:
    address = barrier_address(b, op.barriers, op.mbar_id)
    b.emit(nvvm.MBarrierArriveExpectTxOp(address, word(b, op.txcount), optional(b, op.predicate)))


@PATTERNS.lowers(nvgpu.MBarrierTestWaitOp)
def _test(b: Lowering, op: nvgpu.MBarrierTestWaitOp) -> SSAValue:
    address = barrier_address(b, op.barriers, op.mbar_id)
    return b.emit(nvvm.MBarrierTestWaitOp(address, b.value(op.token))).res


@PATTERNS.lowers(nvgpu.MBarrierTryWaitParityOp)
def _wait(b: Lowering, op: nvgpu.MBarrierTryWaitParityOp) -> None:
    address = barrier_address(b, op.barriers, op.mbar_id)
    parity = b.resize(b.value(op.phase_parity), i32, signed=False)
    b.emit(nvvm.MBarrierTryWaitParityOp(address, parity, word(b, op.ticks)))
