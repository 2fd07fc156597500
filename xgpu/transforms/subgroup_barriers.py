"""Barriers among the lanes of a subgroup."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Operation

from xgpu.hardware.chips import Vendor

_ALL_LANES = -1


def subgroup_barrier(vendor: Vendor | None) -> Sequence[Operation]:
    """New ops that order the memory accesses of a subgroup's lanes.

    The gpu dialect has no such op, so NVIDIA's serves where the vendor is not known.
    """
    # Each vendor's dialect takes a while to import.
    if vendor is Vendor.AMD:
        from xgpu.dialects.rocdl import wavefront_barrier

        return wavefront_barrier()
    from xgpu.dialects.nvvm import SyncWarpOp

    lanes = arith.ConstantOp(IntegerAttr(_ALL_LANES, i32))
    return lanes, SyncWarpOp(lanes.result)
