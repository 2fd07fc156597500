"""Exchanges between lanes, barriers and waits."""

from xdsl.dialects.builtin import IntegerAttr, i16, i32
from xdsl.ir import SSAValue

from xgpu.conversions.gpu_to_rocdl.chips import chip_of, emit_for_chip
from xgpu.conversions.to_llvm import Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.words import map_words
from xgpu.dialects import amdgpu, rocdl
from xgpu.dialects.amdgpu import DPPPerm

PATTERNS = Patterns()

_DPP_CODES = {
    DPPPerm.QUAD_PERM: 0,
    DPPPerm.ROW_SHL: 0x100,
    DPPPerm.ROW_SHR: 0x110,
    DPPPerm.ROW_ROR: 0x120,
    DPPPerm.WAVE_SHL: 0x130,
    DPPPerm.WAVE_ROL: 0x134,
    DPPPerm.WAVE_SHR: 0x138,
    DPPPerm.WAVE_ROR: 0x13C,
    DPPPerm.ROW_MIRROR: 0x140,
    DPPPerm.ROW_HALF_MIRROR: 0x141,
    DPPPerm.ROW_BCAST_15: 0x142,
    DPPPerm.ROW_BCAST_31: 0x143,
}


@PATTERNS.lowers(amdgpu.DPPOp)
def _dpp(b: Lowering, op: amdgpu.DPPOp) -> SSAValue:
    code = _DPP_CODES[op.kind.data] + sum(x << 2 * n for n, x in enumerate(op.arguments))
    properties = {
        "dppCtrl": IntegerAttr(code, i32),
        "rowMask": op.row_mask,
        "bankMask": op.bank_mask,
        "boundCtrl": op.bound_ctrl,
    }

    def move(*words: SSAValue) -> SSAValue:
        new = rocdl.UpdateDPPOp.build(operands=words, result_types=[i32], properties=properties)
        return emit_for_chip(b, new).res

    return map_words(b, move, b.value(op.old), b.value(op.src))


@PATTERNS.lowers(amdgpu.SwizzleBitModeOp)
def _swizzle(b: Lowering, op: amdgpu.SwizzleBitModeOp) -> SSAValue:
    code = b.constant(sum(mask << 5 * n for n, mask in enumerate(op.masks)), i32)
    return map_words(b, lambda word: b.emit(rocdl.DsSwizzleOp(word, code)).res, b.value(op.src))


@PATTERNS.lowers(amdgpu.LDSBarrierOp)
def _barrier(b: Lowering, op: amdgpu.LDSBarrierOp) -> None:
    b.emit(rocdl.BarrierOp())


@PATTERNS.lowers(amdgpu.SchedBarrierOp)
def _scheduling_barrier(b: Lowering, op: amdgpu.SchedBarrierOp) -> None:
    b.emit(rocdl.SchedBarrierOp.build(properties={"mask": IntegerAttr(op.opts.data, i32)}))


@PATTERNS.lowers(amdgpu.MemoryCounterWaitOp)
def _wait(b: Lowering, op: amdgpu.MemoryCounterWaitOp) -> None:
    chip, counts = chip_of(b), op.counts
    if "tensor" in counts or min(counts.values(), default=0) < 0:
        raise Unsupported(f"{chip.name} has no such count of accesses")
    if chip.generation >= 12:
        for counter, count in counts.items():
            limit = IntegerAttr(min(count, 7 if counter == "exp" else 63), i16)
            b.emit(rocdl.WAIT_OPS[counter].build(properties={"count": limit}))
        return
    if "store" in counts and chip.generation != 9:
        raise Unsupported(f"LLVM has no intrinsic that waits for the stores of {chip.name}")
    # On CDNA one counter has both loads and stores.
    stated = [counts[each] for each in ("load", "store") if each in counts]
    memory, exports = min(sum(stated or [63]), 63), min(counts.get("exp", 7), 7)
    if chip.generation == 9:
        bits = memory >> 4 << 14 | min(counts.get("ds", 15), 15) << 8 | exports << 4 | memory & 15
    else:
        bits = memory << 10 | min(counts.get("ds", 63), 63) << 4 | exports
    b.emit(rocdl.WaitcntOp.build(properties={"bitfield": IntegerAttr(bits, i32)}))
