"""Barriers among the lanes of a subgroup.

While every lane reads and writes the whole of a tile, it only meets its own work. Once the lanes
share the tile, one may touch what another did, and matrix ops do not order memory.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, i32
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.barriers import ALL_LANES
from xgpu.analysis.lane_races import unordered
from xgpu.analysis.places import Tiling, matrix_tiling
from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp
from xgpu.hardware.chips import Vendor
from xgpu.xdsl_extras.positions import inherit_span

if TYPE_CHECKING:
    from xgpu.transforms.legalization import DeviceCode, Rewrite


def subgroup_barrier(vendor: Vendor | None) -> Sequence[Operation]:
    """New ops that order the memory accesses of a subgroup's lanes.

    The gpu dialect has no such op, so NVIDIA's serves where the vendor is not known.
    """
    # Each vendor's dialect takes a while to import.
    if vendor is Vendor.AMD:
        from xgpu.dialects.rocdl import wavefront_barrier

        return wavefront_barrier()
    from xgpu.dialects.nvvm import SyncWarpOp

    lanes = arith.ConstantOp(IntegerAttr(ALL_LANES, i32))
    return lanes, SyncWarpOp(lanes.result)


def order_tiles(
    flow: ValueFlow, tiles: Mapping[Operation, Tiling | None], vendor: Vendor | None
) -> None:
    """Adds the barriers that these accesses need. All lanes must reach each, and what it is in."""
    _insert_before(unordered(flow, tiles), vendor)


def order_matrix_accesses(subgroup_size: int, code: DeviceCode) -> Iterator[Rewrite]:
    """Adds the barriers that `gpu.subgroup_mma_*` ops lack, whoever wrote them."""
    accesses = code.ops_of(SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp)
    tiles: dict[Operation, Tiling | None] = {op: matrix_tiling(op) for op in accesses}
    if not tiles or not (places := unordered(code.flow, tiles)):
        return
    whole = {op.parent for op in tiles}
    if doubtful := [op for op in places if op.parent not in whole]:
        uniformity = Uniformity(code.flow, subgroup_size)
        if any(map(uniformity.divergent_parent, doubtful)):
            # Only the matrix ops themselves are sure to have all lanes.
            places = [each for op in tiles for each in (op, op.next_op) if each]
    yield partial(_insert_before, places, None)


def _insert_before(places: Iterable[Operation], vendor: Vendor | None) -> None:
    for place in dict.fromkeys(places):
        Rewriter.insert_op(ops := subgroup_barrier(vendor), InsertPoint.before(place))
        for op in ops:
            inherit_span(op, place)
