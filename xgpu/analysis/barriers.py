"""The ops after which threads see what the others did to memory."""

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation

from xgpu.xdsl_extras.constants import integer_constant

ALL_LANES = -1

_WORKGROUP_BARRIERS = ("gpu.barrier", "nvvm.barrier0", "rocdl.barrier", "amdgpu.lds_barrier")


def orders_workgroup(op: Operation) -> bool:
    return op.name in _WORKGROUP_BARRIERS


def orders_subgroup(op: Operation) -> bool:
    """All of its lanes, as a workgroup's barrier does too."""
    name = op.name
    if name == "nvvm.bar.warp.sync":
        return integer_constant(op.operands[0]) == ALL_LANES
    if name == "llvm.call_intrinsic":
        # Without the fences around it, it does not order memory.
        is_fenced = all(each and each.name == "llvm.fence" for each in (op.prev_op, op.next_op))
        return is_fenced and op.properties["intrin"] == StringAttr("llvm.amdgcn.wave.barrier")
    return name in _WORKGROUP_BARRIERS
