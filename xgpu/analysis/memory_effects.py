"""Which memory an op reads and writes, apart from what its regions and its callee do."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue
from xdsl.traits import IsTerminator

from xgpu.analysis.aliasing import MEMREFS, is_view
from xgpu.xdsl_extras.constants import integer_constant

ASYNC_COPY, ASYNC_WAIT = "nvgpu.device_async_copy", "nvgpu.device_async_wait"
TILE_COPY = "tile.copy"
TMA_LOAD, TMA_STORE = "nvgpu.tma.async.load", "nvgpu.tma.async.store"
LOADS = {
    *("memref.load", "affine.load", "affine.vector_load", "gpu.subgroup_mma_load_matrix"),
    *("vector.load", "vector.transfer_read", "vector.maskedload", "vector.gather"),
    *("vector.expandload", "nvgpu.ldmatrix"),
}
STORES = {
    *("memref.store", "affine.store", "affine.vector_store", "vector.store", "vector.maskedstore"),
    *("vector.transfer_write", "vector.scatter", "vector.compressstore"),
    *("gpu.subgroup_mma_store_matrix", "hopper.stmatrix", "nvgpu.warpgroup.mma.store"),
}
"""Making one twice is the same as making it once, if nothing comes between."""

_NO_MEMORY = ("arith.", "math.", "index.", "scf.", "cf.", "vector.contract", "affine.for")
_NO_CONTENTS = {
    *("memref.dim", "memref.rank", "memref.dealloc", "memref.prefetch", "memref.assume_alignment"),
    *("memref.extract_aligned_pointer_as_index", "builtin.unrealized_conversion_cast"),
    *("nvgpu.tma.create.descriptor", "nvgpu.warpgroup.generate.descriptor"),
}
_THROUGH_POINTERS = (
    *("llvm.load", "llvm.store", "llvm.atomicrmw", "llvm.cmpxchg", "llvm.inline_asm"),
    *("llvm.intr.masked.", "llvm.intr.mem", "nvvm.wmma.load", "nvvm.wmma.store", "nvvm.ldmatrix"),
    *("nvvm.cp.async.shared", "nvvm.cp.async.bulk.tensor", "nvvm.stmatrix", "func.call_indirect"),
)
_THROUGH_DESCRIPTORS = ("nvgpu.warpgroup.mma", "nvvm.wgmma.mma_async", "nvvm.wgmma.mma_async.rs")


class Effect(NamedTuple):
    buffer: SSAValue | None
    """None stands for any."""
    writes: bool


def effects_of(op: Operation) -> Sequence[Effect]:
    """An unknown op reads and writes all its memrefs."""
    name = op.name
    if name in LOADS:
        buffer = op.operands[0]
        return [Effect(buffer, False)] if isinstance(buffer.type, MEMREFS) else ()
    if name.startswith(_NO_MEMORY) or name in _NO_CONTENTS:
        return ()
    if name.startswith(_THROUGH_POINTERS):
        return [Effect(None, True)]
    if name in _THROUGH_DESCRIPTORS:
        return [Effect(None, False)]
    buffers = [each for each in op.operands if isinstance(each.type, MEMREFS)]
    if not buffers or op.has_trait(IsTerminator, value_if_unregistered=False):
        return ()
    if op.results and isinstance(op.results[0].type, MEMREFS) and is_view(op.results[0]):
        return ()
    if name in ("memref.copy", "linalg.copy", TILE_COPY):
        return [Effect(buffers[0], False), Effect(buffers[-1], True)]
    if name in ("tile.mma", "tile.tmem_mma"):
        return [Effect(buffer, False) for buffer in buffers]
    if name == "tile.store":
        return [Effect(buffers[0], True)]  # Each subgroup keeps to its own part of the staging.
    if name == "tile.load":
        return ()  # It reads what the kernel has not written, and its ring orders the rest.
    if name == ASYNC_COPY:
        return [Effect(buffers[1], False), Effect(buffers[0], True)]
    if name in (TMA_LOAD, TMA_STORE):  # A tensor map hides which global buffer it describes.
        return [Effect(buffers[0], name == TMA_LOAD), Effect(None, name == TMA_STORE)]
    if name in ("hopper.wgmma", "hopper.descriptor"):
        return [Effect(buffer, False) for buffer in buffers]
    return [Effect(buffer, True) for buffer in buffers]


def is_async_copy(op: Operation) -> bool:
    return op.name == ASYNC_COPY or (op.name == TILE_COPY and "async" in op.properties)


def fills_a_stage(copy: Operation) -> bool:
    """Whether an asynchronous copy goes to one of several tiles, which is chosen at run time."""
    if copy.name == TILE_COPY:
        return "target_is_free" in copy.properties
    target, stage = copy.operands[:2]
    is_ring = isinstance(target.type, MemRefType) and target.type.get_num_dims() > 2
    return is_ring and integer_constant(stage) is None
