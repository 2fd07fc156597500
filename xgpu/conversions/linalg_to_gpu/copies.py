"""The threads of a workgroup copy a factor's tile into workgroup memory together."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd

from xdsl.ir import SSAValue

from xgpu.analysis.fusion import Access
from xgpu.analysis.fusion.model import bytes_of
from xgpu.conversions.linalg_to_gpu.buffers import Buffers, Point, moved
from xgpu.conversions.linalg_to_gpu.workgroup import Workgroup
from xgpu.dialects.vector import TransposeOp
from xgpu.hardware.layouts import Digit, Layout, count, counts, position
from xgpu.hardware.staging import padding_unit, straight_copy, transposing_copy
from xgpu.transforms.kernel_builder import Number

_MAX_UNROLLED_LOADS = 32
_LOADS_IN_FLIGHT = 8


@dataclass(frozen=True)
class Tile:
    """A factor's part of one step, as it lies in workgroup memory."""

    access: Access
    loops: tuple[int, int]
    shape: tuple[int, int]

    @property
    def run(self) -> tuple[int, int]:
        """The loop along which it is contiguous in global memory, and its size there."""
        loop = self.access.innermost(self.loops)
        return loop, self.shape[self.loops.index(loop)]


def copy_tile(
    group: Workgroup, buffers: Buffers, tile: Tile, point: Point, target: SSAValue, rolled: bool
) -> None:
    """A `rolled` copy is a loop where it is long, which leaves the registers to the sums."""
    b, layout = group.b, _layout(group, buffers, tile)
    is_turned = tile.run[0] != tile.loops[1]
    blocks, (rows, columns) = count(layout.threads), counts(layout.registers, 2)
    turns = -(-blocks // group.threads)

    def load(turn: Number) -> tuple[SSAValue, Sequence[Number], SSAValue | None]:
        number = group.thread + turn * group.threads
        exists = b.less(number, blocks) if blocks % group.threads else None
        if exists is not None:
            start = position(layout.threads, b.minimum(number, blocks - 1), 2)
        elif isinstance(turn, int) and _splits(layout.threads, group.threads):
            own = position(layout.threads, group.thread, 2)
            shift = layout.element(thread=turn * group.threads)
            start = own[0] + shift[0], own[1] + shift[1]
        else:
            start = position(layout.threads, number, 2)
        at = moved(point, dict(zip(tile.loops, start, strict=True)))
        if not is_turned:
            return buffers.load(tile.access, at, tile.loops[1], columns), start, exists
        block = buffers.load_rows(tile.access, at, tile.loops[::-1], (columns, rows))
        return b.add(TransposeOp(block, [1, 0])).result, start, exists

    loads = columns if is_turned else 1
    at_once = turns
    if turns * loads > (_LOADS_IN_FLIGHT if rolled else _MAX_UNROLLED_LOADS):
        at_once = gcd(turns, max(_LOADS_IN_FLIGHT // loads, 1))

    def copy(first: Number) -> None:
        for value, start, exists in [load(first + turn) for turn in range(at_once)]:
            with b.only_if(exists):
                b.store(value, target, start, columns * bytes_of(tile.access.element))

    b.loop(0, turns, at_once, copy)


def _layout(group: Workgroup, buffers: Buffers, tile: Tile) -> Layout:
    size, unit = bytes_of(tile.access.element), padding_unit(group.chip)
    width = buffers.width(tile.access, *tile.run)
    if tile.run[0] == tile.loops[1]:
        return straight_copy(tile.shape, size, width, unit)
    return transposing_copy(tile.shape, size, width, unit, group.threads)


def _splits(digits: Sequence[Digit], threads: int) -> bool:
    """Whether a thread's number and a multiple of `threads` add up without a carry."""
    for digit in digits:
        if threads % digit.size:
            return digit.size % threads == 0
        threads //= digit.size
    return True
