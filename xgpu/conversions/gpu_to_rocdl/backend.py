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
    f16,
    f32,
    f64,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.analysis.launches import upper_bound
from xgpu.conversions.gpu_to_rocdl.fp8 import pair_conversions
from xgpu.conversions.gpu_to_rocdl.fragments import Fragments
from xgpu.conversions.gpu_to_rocdl.matrix import matrix_patterns
from xgpu.conversions.to_llvm import Backend, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.fp8 import PairConversions
from xgpu.conversions.to_llvm.patterns.gpu import shuffle_source
from xgpu.conversions.to_llvm.words import map_words
from xgpu.dialects import rocdl
from xgpu.dialects.gpu import MMAMatrixType, PrintfOp, ShuffleOp, SubgroupBroadcastOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.legalization import InstructionShapes, fold_extensions, split_matrices
from xgpu.xdsl_extras.constants import integer_constant

_DATA_LAYOUT = (
    "e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32"
    "-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256"
    "-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
)
_FAT_RAW_BUFFER = "#amdgpu.address_space<fat_raw_buffer>"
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


@_PATTERNS.lowers(SubgroupBroadcastOp)
def _broadcast(b: Lowering, op: SubgroupBroadcastOp) -> SSAValue:
    def read(word: SSAValue) -> SSAValue:
        if op.lane is None:
            return b.emit(rocdl.ReadfirstlaneOp(word)).res
        return b.emit(rocdl.ReadlaneOp(word, b.value(op.lane))).res

    return map_words(b, read, b.value(op.src))


def _amdgpu_op(b: Lowering, op: Operation) -> SSAValue | Sequence[SSAValue] | None:
    from xgpu.conversions.gpu_to_rocdl.amdgpu import PATTERNS  # Few kernels have these ops.

    if op.name not in PATTERNS:
        raise Unsupported("it has no lowering to LLVM")
    return PATTERNS[op.name](b, op)


_PATTERNS["amdgpu.*"] = _amdgpu_op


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
        self.chip = chip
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
        if str(type) == _FAT_RAW_BUFFER:
            return rocdl.FAT_POINTER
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
        has_them = self.chip is not None and type.name in self.chip.fp8_types
        return pair_conversions(type.name) if has_them else None

    def module_attributes(self, module: Operation) -> Mapping[str, Attribute]:
        attributes: dict[str, Attribute] = {"llvm.data_layout": StringAttr(_DATA_LAYOUT)}
        if any(op.name.startswith(_WAVEFRONT_OPS) for op in module.walk()):
            attributes[rocdl.WAVEFRONT_SIZE] = IntegerAttr(self.subgroup_size, i32)
        return attributes

    def finish(self, lowered: Sequence[Operation]) -> None:
        if self.chip is not None:
            for symbol in lowered:
                rocdl.check_suits_chip(symbol, self.chip)
