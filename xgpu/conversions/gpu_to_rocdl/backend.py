"""AMD's side of the lowering: ids, barriers, shuffles and the OCML library."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from xdsl.dialects import gpu, llvm
from xdsl.dialects.builtin import (
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    VectorType,
    f16,
    f32,
    f64,
    i1,
    i16,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.launches import upper_bound
from xgpu.conversions.gpu_to_rocdl.fragments import Fragments
from xgpu.conversions.gpu_to_rocdl.matrix import matrix_patterns
from xgpu.conversions.to_llvm import Backend, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.fp8 import PairConversions
from xgpu.conversions.to_llvm.patterns.gpu import shuffle_source
from xgpu.dialects import rocdl
from xgpu.dialects.gpu import MMAMatrixType, PrintfOp, ShuffleOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.legalization import InstructionShapes, fold_extensions, split_matrices
from xgpu.xdsl_extras.constants import integer_constant

_DATA_LAYOUT = (
    "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32"
    "-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256"
    "-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
)
_WIDEST_WAVEFRONT = 64
# The names of the ops whose lowering builds the size of a wavefront into the code.
_WAVEFRONT_OPS = ("gpu.all_reduce", "gpu.num_subgroups", "gpu.shuffle", "gpu.subgroup_")

_PATTERNS = Patterns()


@_PATTERNS.lowers(gpu.BarrierOp)
def _barrier(b: Lowering, op: gpu.BarrierOp) -> None:
    b.emit(rocdl.BarrierOp())


def _subgroup_barrier(b: Lowering, op: Operation) -> None:
    """The gpu dialect has no barrier for a subgroup, so code for any vendor uses NVIDIA's."""
    if integer_constant(b.value(op.operands[0])) != -1:
        raise Unsupported("AMD has a barrier only for a whole wavefront, so the mask must be -1")
    for each in rocdl.wavefront_barrier():
        b.emit(each)


_PATTERNS["nvvm.bar.warp.sync"] = _subgroup_barrier  # By name, to spare importing the dialect.


@_PATTERNS.lowers(gpu.SubgroupSizeOp)
def _subgroup_size(b: Lowering, op: gpu.SubgroupSizeOp) -> SSAValue:
    size, bound = b.backend.subgroup_size, upper_bound(op)
    if bound is not None and bound < size:
        raise Unsupported(f"a wavefront has {size} lanes, more than the upper bound")
    if b.simplify:
        return b.index(size)
    bounds = None if bound is None else (size, min(bound, _WIDEST_WAVEFRONT) + 1)
    return b.resize(b.emit(rocdl.WavefrontSizeOp(bounds)).res, b.index_type)


@_PATTERNS.lowers(ShuffleOp)
def _shuffle(b: Lowering, op: ShuffleOp) -> Sequence[SSAValue]:
    value = b.value(op.value)
    if value.type not in (i32, f32):
        raise Unsupported("only 32-bit int/float types are supported")
    source, valid = shuffle_source(b, op, b.backend.lane_id(b))
    byte_address = b.pure(llvm.ShlOp, source, b.constant(2, i32))
    word = b.emit(rocdl.DsBpermuteOp(byte_address, b.bitcast(value, i32))).res
    return b.bitcast(word, value.type), valid


@_PATTERNS.lowers(PrintfOp)
def _printf(b: Lowering, op: PrintfOp) -> None:
    raise Unsupported("printing on AMD GPUs needs ROCm's device library")


def _fp8_conversions(type: Attribute) -> PairConversions:
    """Each instruction takes or gives the low half of a word."""
    format = "bf8" if "E5M2" in type.name else "fp8"

    def emit(b: LLVMBuilder, call: llvm.CallIntrinsicOp) -> SSAValue:
        call.attributes[rocdl.FP8_FORMATS] = rocdl.fp8_formats(type.name)
        return b.emit(call).results[0]

    def widen(b: LLVMBuilder, pair: SSAValue) -> SSAValue:
        name, operands = f"llvm.amdgcn.cvt.pk.f32.{format}", [b.resize(pair, i32, signed=False)]
        call = llvm.CallIntrinsicOp(name, [*operands, b.constant(0, i1)], [VectorType(f32, [2])])
        return emit(b, call)

    def narrow(b: LLVMBuilder, low: SSAValue, high: SSAValue) -> SSAValue:
        operands = [low, high, b.constant(0, i32), b.constant(0, i1)]
        call = llvm.CallIntrinsicOp(f"llvm.amdgcn.cvt.pk.{format}.f32", operands, [i32])
        return b.resize(emit(b, call), i16)

    return PairConversions(widen, narrow)


class ROCDLBackend(Backend):
    dialect = rocdl.ROCDL.name
    stack_space = 5
    flushing_exp2 = "llvm.amdgcn.exp2.f32"
    has_narrow_offsets = True
    registers = {
        gpu.ThreadIdOp.name: (rocdl.ThreadIdXOp, rocdl.ThreadIdYOp, rocdl.ThreadIdZOp),
        gpu.BlockDimOp.name: (rocdl.BlockDimXOp, rocdl.BlockDimYOp, rocdl.BlockDimZOp),
        gpu.BlockIdOp.name: (rocdl.BlockIdXOp, rocdl.BlockIdYOp, rocdl.BlockIdZOp),
        gpu.GridDimOp.name: (rocdl.GridDimXOp, rocdl.GridDimYOp, rocdl.GridDimZOp),
    }

    def __init__(self, chip: Chip | None = None):
        self._chip = chip
        self._fragments = Fragments(chip)
        self.patterns = _PATTERNS | matrix_patterns(self._fragments)
        instructions = chip.instructions if chip else ()
        shapes = InstructionShapes((each.m, each.n, each.k, each.inputs) for each in instructions)
        self.legalizations = partial(fold_extensions, shapes), partial(split_matrices, shapes)
        self.subgroup_size = _WIDEST_WAVEFRONT if chip is None else chip.subgroup_size

    def lane_id(self, b: Lowering) -> SSAValue:
        all_lanes = b.constant(-1, i32)
        low = b.pure(rocdl.MbcntLoOp, all_lanes, b.constant(0, i32))
        lane = b.pure(rocdl.MbcntHiOp, all_lanes, low)
        # The mask tells LLVM the range, which lets it drop comparisons and sign extensions.
        last = self.subgroup_size - 1
        return b.pure(llvm.AndOp, lane, b.constant(last, i32)) if b.simplify else lane

    def convert_type(self, type: Attribute) -> Attribute | None:
        return self._fragments.vector_type(type) if isinstance(type, MMAMatrixType) else None

    def kernel_attributes(self, block_size: Sequence[int] | None) -> Mapping[str, Attribute]:
        attributes: dict[str, Attribute] = {"rocdl.kernel": UnitAttr()}
        if block_size:
            threads = math.prod(block_size)
            attributes["rocdl.flat_work_group_size"] = StringAttr(f"{threads},{threads}")
            attributes["rocdl.reqd_work_group_size"] = DenseArrayBase.from_list(i32, block_size)
        return attributes

    def library_function(self, function: str, type: Attribute) -> str | None:
        is_intrinsic = type == f32 and function in ("exp", "log")
        return f"__ocml_{function}_{type}" if type in (f16, f32, f64) and not is_intrinsic else None

    def fp8_conversions(self, type: Attribute) -> PairConversions | None:
        has_them = self._chip is not None and type.name in self._chip.fp8_types
        return _fp8_conversions(type) if has_them else None

    def module_attributes(self, module: Operation) -> Mapping[str, Attribute]:
        attributes: dict[str, Attribute] = {"llvm.data_layout": StringAttr(_DATA_LAYOUT)}
        if any(op.name.startswith(_WAVEFRONT_OPS) for op in module.walk()):
            attributes[rocdl.WAVEFRONT_SIZE] = IntegerAttr(self.subgroup_size, i32)
        return attributes

    def finish(self, lowered: Sequence[Operation]) -> None:
        if self._chip is not None:
            for symbol in lowered:
                rocdl.check_suits_chip(symbol, self._chip)
