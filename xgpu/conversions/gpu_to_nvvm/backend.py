"""NVIDIA's side of the lowering: ids, barriers, shuffles, printing and libdevice."""

from collections.abc import Mapping, Sequence
from functools import partial

from xdsl.dialects import gpu, llvm
from xdsl.dialects.builtin import (
    DenseArrayBase,
    IntegerAttr,
    UnitAttr,
    VectorType,
    f16,
    f32,
    f64,
    i1,
    i8,
    i16,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.conversions.gpu_to_nvvm import mbarriers, nvgpu, tma, wgmma, wmma
from xgpu.conversions.gpu_to_nvvm.layouts import match_layouts_to_loads
from xgpu.conversions.gpu_to_nvvm.row_alignment import guard_rows
from xgpu.conversions.gpu_to_nvvm.staging import stage_matrices, widen_at_sources
from xgpu.conversions.to_llvm import Backend, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.fp8 import PairConversions
from xgpu.conversions.to_llvm.patterns.gpu import shuffle_source
from xgpu.conversions.to_llvm.patterns.memref import address_of
from xgpu.conversions.to_llvm.types import element_bits, is_float
from xgpu.conversions.to_llvm.words import map_words
from xgpu.dialects import nvvm
from xgpu.dialects.gpu import (
    ClusterBlockIdOp,
    ClusterDimBlocksOp,
    ClusterDimOp,
    ClusterIdOp,
    MMAMatrixType,
    PrintfOp,
    ShuffleMode,
    ShuffleOp,
    SubgroupBroadcastOp,
)
from xgpu.dialects.llvm import CountTrailingZerosOp
from xgpu.dialects.nvgpu import (
    DeviceAsyncTokenType,
    MBarrierGroupType,
    MBarrierTokenType,
    TensorMapType,
    TmaCreateDescriptorOp,
    WarpgroupAccumulatorType,
    WarpgroupDescriptorType,
)
from xgpu.hardware.chips import Chip
from xgpu.transforms.legalization import fold_extensions, split_matrices
from xgpu.xdsl_extras.constants import integer_constant

WARP_SIZE = 32

_PATTERNS = Patterns()
NVGPU_PATTERNS = {**nvgpu.PATTERNS, **mbarriers.PATTERNS, **tma.PATTERNS, **wgmma.PATTERNS}
"""For the device's ops in `nvgpu` and `hopper`."""

_PLAIN_TYPES: Mapping[type[Attribute], Attribute] = {
    DeviceAsyncTokenType: i32,
    MBarrierGroupType: nvvm.SHARED_POINTER,
    MBarrierTokenType: i64,
    TensorMapType: nvvm.GENERIC_POINTER,
    WarpgroupDescriptorType: i64,
}

_SHUFFLE_KINDS = {
    ShuffleMode.XOR: nvvm.ShflKind.BFLY,
    ShuffleMode.UP: nvvm.ShflKind.UP,
    ShuffleMode.DOWN: nvvm.ShflKind.DOWN,
    ShuffleMode.IDX: nvvm.ShflKind.IDX,
}


@_PATTERNS.lowers(gpu.BarrierOp)
def _barrier(b: Lowering, op: gpu.BarrierOp) -> None:
    b.emit(nvvm.Barrier0Op())


@_PATTERNS.lowers(TmaCreateDescriptorOp)
def _create_descriptor(b: Lowering, op: TmaCreateDescriptorOp) -> None:
    raise Unsupported("only the host can make a tensor map; pass it to the kernel")


@_PATTERNS.lowers(gpu.SubgroupSizeOp)
def _subgroup_size(b: Lowering, op: gpu.SubgroupSizeOp) -> SSAValue:
    return b.index(WARP_SIZE)


@_PATTERNS.lowers(ShuffleOp)
def _shuffle(b: Lowering, op: ShuffleOp) -> Sequence[SSAValue]:
    value, offset, width = b.values(op.operands)
    if value.type not in (i32, f32):
        raise Unsupported("only 32-bit int/float types are supported")
    all_lanes, last_lane = b.constant(-1, i32), b.constant(WARP_SIZE - 1, i32)
    is_whole_warp = (integer_constant(width) or 0) >= WARP_SIZE
    if is_whole_warp and integer_constant(offset) in range(WARP_SIZE):
        # For `up` the clamp is the lowest lane that may be read.
        clamp = b.constant(0, i32) if op.mode.data is ShuffleMode.UP else last_lane
        kind = _SHUFFLE_KINDS[op.mode.data]
        return b.members(
            b.emit(nvvm.ShflOp(kind, all_lanes, value, offset, clamp, with_flag=True)).res
        )
    # PTX reads only five bits of the offset, so the general case works out its own source.
    lane = b.backend.lane_id(b)
    source, valid = shuffle_source(b, op, lane)
    members = all_lanes if is_whole_warp else _participants(b, lane, width)
    return b.emit(nvvm.ShflOp(nvvm.ShflKind.IDX, members, value, source, last_lane)).res, valid


@_PATTERNS.lowers(SubgroupBroadcastOp)
def _broadcast(b: Lowering, op: SubgroupBroadcastOp) -> SSAValue:
    """Among the lanes that happen to be active."""
    (active,) = b.emit(llvm.CallIntrinsicOp("llvm.nvvm.activemask", [], [i32])).results
    if op.lane is None:
        source = b.pure(CountTrailingZerosOp, active, is_zero_poison=IntegerAttr(1, i1))
    else:
        source = b.value(op.lane)
    kind, last_lane = nvvm.ShflKind.IDX, b.constant(WARP_SIZE - 1, i32)
    return map_words(
        b, lambda x: b.emit(nvvm.ShflOp(kind, active, x, source, last_lane)).res, b.value(op.src)
    )


def _participants(b: Lowering, lane: SSAValue, width: SSAValue) -> SSAValue:
    """The first `width` lanes. A lane past them must be in its own mask, so it is on its own."""
    one, all_lanes = b.constant(1, i32), b.constant(-1, i32)
    first = b.add(b.pure(llvm.ShlOp, one, width), all_lanes)
    first = b.select(b.icmp("slt", width, b.constant(WARP_SIZE, i32)), first, all_lanes)
    return b.select(b.icmp("slt", lane, width), first, b.pure(llvm.ShlOp, one, lane))


@_PATTERNS.lowers(PrintfOp)
def _printf(b: Lowering, op: PrintfOp) -> None:
    """`vprintf` takes the arguments, promoted as in C, in a struct."""

    def promoted(value: SSAValue) -> SSAValue:
        if isinstance(value.type, VectorType | llvm.LLVMArrayType):
            raise Unsupported("only scalars can be printed")
        if is_float(value.type):
            return b.resize(value, f64)
        is_narrow = element_bits(value.type) < 32
        return b.resize(value, i32, signed=value.type != i1) if is_narrow else value

    text = op.format.data + "\0"
    type = llvm.LLVMArrayType(len(text.encode()), i8)
    name = b.symbols.add_global("printfFormat", type, op, address_space=0, alignment=1, text=text)
    values = [promoted(value) for value in b.values(op.args)] or [b.constant(0, i32)]
    packed = b.aggregate(llvm.LLVMStructType.from_type_list([v.type for v in values]), values)
    one = b.literal(IntegerAttr(1, i32), i32, hoist=True)
    arguments = b.hoist(llvm.AllocaOp(one, packed.type, alignment=8)).res
    b.emit(llvm.StoreOp(packed, arguments))
    b.call("vprintf", [address_of(b, name, 0), arguments], i32)


def _fp8_conversions(format: str) -> PairConversions:
    def widen(b: LLVMBuilder, pair: SSAValue) -> SSAValue:
        name = f"llvm.nvvm.{format}x2.to.f16x2.rn"
        (halves,) = b.emit(llvm.CallIntrinsicOp(name, [pair], [VectorType(f16, [2])])).results
        return b.resize(halves, VectorType(f32, [2]))

    def narrow(b: LLVMBuilder, low: SSAValue, high: SSAValue) -> SSAValue:
        name = f"llvm.nvvm.ff.to.{format}x2.rn"
        return b.emit(llvm.CallIntrinsicOp(name, [high, low], [i16])).results[0]

    return PairConversions(widen, narrow)


class NVVMBackend(Backend):
    dialect = nvvm.NVVM.name
    subgroup_size = WARP_SIZE
    stack_space = 0
    flushing_exp2 = "llvm.nvvm.ex2.approx.ftz.f32"
    patterns = _PATTERNS | wmma.PATTERNS | NVGPU_PATTERNS
    legalizations = (
        partial(fold_extensions, wmma.SHAPES),
        widen_at_sources,
        partial(split_matrices, wmma.SHAPES),
        stage_matrices,
        guard_rows,
    )
    registers = {
        gpu.ThreadIdOp.name: (nvvm.ThreadIdXOp, nvvm.ThreadIdYOp, nvvm.ThreadIdZOp),
        gpu.BlockDimOp.name: (nvvm.BlockDimXOp, nvvm.BlockDimYOp, nvvm.BlockDimZOp),
        gpu.BlockIdOp.name: (nvvm.BlockIdXOp, nvvm.BlockIdYOp, nvvm.BlockIdZOp),
        gpu.GridDimOp.name: (nvvm.GridDimXOp, nvvm.GridDimYOp, nvvm.GridDimZOp),
        ClusterIdOp.name: (nvvm.ClusterIdXOp, nvvm.ClusterIdYOp, nvvm.ClusterIdZOp),
        ClusterDimOp.name: (nvvm.ClusterDimXOp, nvvm.ClusterDimYOp, nvvm.ClusterDimZOp),
        ClusterBlockIdOp.name: (
            nvvm.BlockInClusterIdXOp,
            nvvm.BlockInClusterIdYOp,
            nvvm.BlockInClusterIdZOp,
        ),
        ClusterDimBlocksOp.name: (
            nvvm.ClusterDimBlocksXOp,
            nvvm.ClusterDimBlocksYOp,
            nvvm.ClusterDimBlocksZOp,
        ),
    }

    def __init__(self, chip: Chip | None = None):
        self.chip = chip

    def lane_id(self, b: Lowering) -> SSAValue:
        return b.emit(nvvm.LaneIdOp((0, WARP_SIZE))).res

    def convert_type(self, type: Attribute) -> Attribute | None:
        if isinstance(type, MMAMatrixType):
            return nvvm.fragment_type(wmma.Fragment.of(type).registers)
        if isinstance(type, WarpgroupAccumulatorType):
            return wgmma.accumulator_struct(type.fragmented)
        return _PLAIN_TYPES.get(type.__class__)

    def parameter_attributes(self, type: Attribute) -> Mapping[str, Attribute]:
        return tma.KERNEL_PARAMETER if isinstance(type, TensorMapType) else {}

    def kernel_attributes(self, block_size: Sequence[int] | None) -> Mapping[str, Attribute]:
        bounds = {"nvvm.maxntid": DenseArrayBase.from_list(i32, block_size)} if block_size else {}
        return {"nvvm.kernel": UnitAttr(), **bounds}

    def library_function(self, function: str, type: Attribute) -> str | None:
        return {f32: f"__nv_{function}f", f64: f"__nv_{function}"}.get(type)

    def fp8_conversions(self, type: Attribute) -> PairConversions | None:
        has_them = self.chip is not None and type.name in self.chip.fp8_types
        return _fp8_conversions(type.name[2:6].lower()) if has_them else None

    def finish(self, lowered: Sequence[Operation]) -> None:
        match_layouts_to_loads(lowered)
        tma.align_boxes(lowered)
        if self.chip is not None:
            for symbol in lowered:
                nvvm.check_chip_has_instructions(symbol, self.chip)
