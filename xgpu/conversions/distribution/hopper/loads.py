"""`tile.load`, as the one thread that produces runs it: a TMA instruction for each box."""

from collections.abc import Iterator
from itertools import product
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects.builtin import IntegerAttr, MemRefType, i16
from xdsl.ir import SSAValue

from xgpu.conversions.distribution.hopper.panels import Panels
from xgpu.conversions.distribution.hopper.tensor_maps import Box
from xgpu.dialects.nvgpu import TmaAsyncLoadOp
from xgpu.dialects.tile.bulk import LoadOp
from xgpu.hardware.tensor_maps import MAX_BOX_SIZE, SWIZZLE_ROWS
from xgpu.transforms.kernel_builder import KernelBuilder, Number
from xgpu.transforms.tile.hopper.hosts import Host
from xgpu.xdsl_extras.constants import integer_constant

_BOTH = 0b11


class Cluster(NamedTuple):
    size: SSAValue
    """1 or 2."""
    rank: SSAValue

    @property
    def is_lone(self) -> bool:
        return integer_constant(self.size) == 1


def bytes_of(load: LoadOp) -> int:
    return (
        prod(cast(MemRefType, load.target.type).get_shape()[1:])
        * Panels.of(load.target).element_bytes
    )


def start_load(
    b: KernelBuilder, load: LoadOp, host: Host, barriers: SSAValue, cluster: Cluster
) -> SSAValue:
    """It signals its stage's barrier. Returns its tensor map."""
    panels = Panels.of(load.target)
    halves = _halves(panels) if load.multicast and not cluster.is_lone else None
    part = (halves or panels).rows
    rows = next(x for x in range(MAX_BOX_SIZE, 0, -SWIZZLE_ROWS) if part % x == 0)
    box = Box(load.source, load.row_dim.value.data, rows, panels.columns)
    tensor_map = box.tensor_map(host, load)

    def start(corners: Iterator[tuple[Number, Number]], mask: SSAValue | None) -> None:
        for panel, row in corners:
            indices = [b.number(each) for each in load.indices]
            indices[box.row_dim] += row
            indices[-1] += panel * panels.columns
            stacked = (b.number(load.stage) * panels.number + panel) * panels.rows + row
            view = b.add(box.view(load.target, b.value(stacked * panels.columns))).results[0]
            b.add(
                TmaAsyncLoadOp(
                    tensor_map, b.values(indices[::-1]), barriers, load.stage, view, mask
                )
            )

    def start_all() -> None:
        start(product(range(panels.number), range(0, panels.rows, rows)), None)

    if halves is None:
        start_all()
        return tensor_map

    def start_half() -> None:
        rank = b.number(cluster.rank)
        skipped = rank * (panels.number - halves.number), rank * (panels.rows - part)
        corners = product(range(halves.number), range(0, part, rows))
        start(
            ((x + skipped[0], y + skipped[1]) for x, y in corners),
            b.constant(IntegerAttr(_BOTH, i16)),
        )

    is_pair = [] if isinstance(size := b.number(cluster.size), int) else [b.equal(size, 2)]
    b.branch(
        cast(SSAValue, b.all_of([cast(SSAValue, load.multicast), *is_pair])), start_half, start_all
    )
    return tensor_map


def _halves(panels: Panels) -> Panels | None:
    """What each workgroup of a pair fetches, if they can share evenly."""
    if panels.number % 2 == 0:
        return panels._replace(number=panels.number // 2)
    return None if panels.rows % (2 * SWIZZLE_ROWS) else panels._replace(rows=panels.rows // 2)
