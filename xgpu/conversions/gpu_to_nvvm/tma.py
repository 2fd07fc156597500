"""Lowers the copies through tensor maps. A map is a pointer to its 128 bytes."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i8, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.conversions.gpu_to_nvvm.mbarriers import SYMBOL_PREFIX, barrier_address, optional, word
from xgpu.conversions.to_llvm import Buffer, Lowering, Patterns, Unsupported
from xgpu.conversions.to_llvm.types import WORKGROUP_SPACE, address_space_of
from xgpu.dialects import nvgpu, nvvm
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.nvvm import tcgen05
from xgpu.hardware.tensor_maps import TENSOR_MAP_ALIGNMENT, TENSOR_MAP_BYTES, box_alignment
from xgpu.xdsl_extras.strides import row_major_strides

PATTERNS = Patterns()

KERNEL_PARAMETER: Mapping[str, Attribute] = {
    "llvm.align": IntegerAttr(TENSOR_MAP_ALIGNMENT, i64),
    "llvm.byval": llvm.LLVMArrayType(TENSOR_MAP_BYTES, i8),
    "nvvm.grid_constant": UnitAttr(),
}
"""A kernel takes the map itself, and the copy engine reads it among the parameters."""

_BUFFER_ALIGNMENT = box_alignment(nvgpu.Swizzle.SWIZZLE_128B.bytes)
_TAKE_BOXES = (
    nvvm.CpAsyncBulkTensorLoadOp | nvvm.CpAsyncBulkTensorStoreOp | nvvm.WgmmaOp | tcgen05.MmaOp
)


def align_boxes(symbols: Sequence[Operation]) -> None:
    """Aligns the workgroup buffers of the kernels with TMA or wgmma, so that any swizzle fits."""
    buffers = {
        op.sym_name.data: op
        for op in symbols
        if isinstance(op, llvm.GlobalOp)
        and op.addr_space.value.data == WORKGROUP_SPACE
        and not op.sym_name.data.startswith(SYMBOL_PREFIX)
    }
    for function in symbols if buffers else ():
        ops = list(function.walk())
        if any(isinstance(op, _TAKE_BOXES) for op in ops):
            named = {x.global_name.string_value() for x in ops if isinstance(x, llvm.AddressOfOp)}
            # Any caller may pass its buffers to a function that is not a kernel.
            for name in named & buffers.keys() if "nvvm.kernel" in function.attributes else buffers:
                alignment = max(alignment_of(buffers[name]) or 1, _BUFFER_ALIGNMENT)
                buffers[name].alignment = IntegerAttr(alignment, i64)


def _box_address(b: Lowering, memref: SSAValue) -> SSAValue:
    buffer = Buffer(b, memref)
    shape = buffer.type.get_shape()
    for size, stride, dense in zip(shape, buffer.strides(), row_major_strides(shape), strict=True):
        if size > 1 and isinstance(stride, int) and stride != dense:
            raise Unsupported(
                f"a box is contiguous in workgroup memory, and '{memref.type}' is not"
            )
    return buffer.address([])


@PATTERNS.lowers(nvgpu.TmaAsyncLoadOp)
def _load(b: Lowering, op: nvgpu.TmaAsyncLoadOp) -> None:
    b.emit(
        nvvm.CpAsyncBulkTensorLoadOp(
            b.in_address_space(_box_address(b, op.dst), address_space_of(nvvm.CLUSTER_POINTER)),
            b.value(op.tensor_map),
            [word(b, each) for each in op.coordinates],
            barrier_address(b, op.barriers, op.mbar_id),
            optional(b, op.multicast_mask),
            optional(b, op.predicate),
        )
    )


@PATTERNS.lowers(nvgpu.TmaAsyncStoreOp)
def _store(b: Lowering, op: nvgpu.TmaAsyncStoreOp) -> None:
    source, coordinates = _box_address(b, op.src), [word(b, each) for each in op.coordinates]
    tensor_map, predicate = b.value(op.tensor_map), optional(b, op.predicate)
    b.emit(nvvm.CpAsyncBulkTensorStoreOp(tensor_map, source, coordinates, predicate))


@PATTERNS.lowers(nvgpu.TmaPrefetchOp)
def _prefetch(b: Lowering, op: nvgpu.TmaPrefetchOp) -> None:
    b.emit(nvvm.PrefetchOp(b.value(op.tensor_map), optional(b, op.predicate)))


@PATTERNS.lowers(nvgpu.TmaFenceOp)
def _fence(b: Lowering, op: nvgpu.TmaFenceOp) -> None:
    size = b.constant(TENSOR_MAP_BYTES, i32)
    b.emit(nvvm.FenceProxyAcquireOp(nvvm.MemScope.SYS, b.value(op.tensor_map), size))
