"""The ops that are known to do the same in every thread that gives them the same operands."""

from xdsl.ir import Operation

from xgpu.analysis.launches import CALLS, callee_of

_KNOWN = (
    *("arith.", "vector.", "memref.", "scf.", "affine.", "func.", "gpu.", "cf.", "math."),
    *("tensor.", "linalg.", "bufferization.", "complex.", "ub.", "llvm.", "hal.", "flow."),
    *("index.", "iree_tensor_ext.", "iree_codegen.", "util.assume.", "builtin.module"),
)
_BY_THREAD = {
    *("gpu.thread_id", "gpu.global_id", "gpu.lane_id", "gpu.subgroup_id", "gpu.shuffle"),
    *("gpu.rotate", "gpu.warp_execute_on_lane_0", "gpu.subgroup_mma_extract_thread_local"),
    *("memref.atomic_rmw", "memref.generic_atomic_rmw", "llvm.atomicrmw", "llvm.cmpxchg"),
    *("func.call_indirect", "llvm.inline_asm", "llvm.call_intrinsic"),
    # Memory behind a pointer is not followed, and each thread may have its own.
    *("llvm.load", "llvm.ptrtoint", "memref.extract_aligned_pointer_as_index"),
}


def is_thread_independent(op: Operation) -> bool:
    """As far as the op itself goes: not its regions, its callee's body, or memory that it reads."""
    name = op.name
    if name in CALLS:
        return callee_of(op) is not None
    if name == "builtin.unrealized_conversion_cast":
        return len(op.operands) > 0
    return name.startswith(_KNOWN) and name not in _BY_THREAD
