"""Counts matrix instructions, bank conflicts and sectors, as the vendors document them.

A lane's elements are moved in the widest pieces, up to 16 bytes, that are contiguous and aligned.
Each piece is one instruction of the subgroup.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import astuple, dataclass
from operator import add

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array

_BANKS = 32
_BANK_BYTES = 4
_SECTOR_BYTES = 32
_WIDEST_ACCESS = 16
_NOWHERE = -1

_CDNA_READ_128 = np.add.outer(
    [0, 20, 4, 16, 8, 28, 12, 24, 32, 52, 36, 48, 40, 60, 44, 56], np.arange(4)
).ravel()
"""The lanes in the order in which `ds_read_b128` serves them, eight at a time."""


@dataclass(frozen=True)
class Counts:
    """Sums over all subgroups."""

    matrix_instructions: int = 0
    bank_conflicts: int = 0
    """The passes through workgroup memory beyond the first of each phase."""
    global_sectors: int = 0
    """The 32-byte sectors that each instruction touches, with no cache in between."""

    def __add__(self, other: Counts) -> Counts:
        return Counts(*map(add, astuple(self), astuple(other)))


class Counters:
    """Only subgroups are counted, and not the host."""

    def __init__(self) -> None:
        self.by_op: dict[Operation, Counts] = defaultdict(Counts)

    def matrix_instruction(self, threads: Threads) -> None:
        subgroups = np.broadcast_to(threads.mask, threads.shape).any(axis=-1).sum()
        self.by_op[threads.op] += Counts(matrix_instructions=int(subgroups))

    def access(
        self, threads: Threads, space: Space, at: Array, itemsize: int, mask: Array, is_read: bool
    ) -> None:
        """`at` has the byte offset of each element."""
        if space is Space.PRIVATE or threads.launch.subgroup_size == 1 or not at.size:
            return
        is_by_lane = at.shape[-1] > 1
        shape = np.broadcast_shapes(at.shape, mask.shape, (*threads.shape[:2], 1))
        at, mask = (np.broadcast_to(x, shape).reshape(-1, *shape[-3:]) for x in (at, mask))
        if is_by_lane:
            width, starts = _instructions(at, itemsize, mask)
        elif threads.op.name.endswith(("ldmatrix", "stmatrix")):
            # The rows of each 8x8 tile are served like the lanes of a 128-bit load.
            width, rows = _instructions(at[..., :1], itemsize, mask[..., :1])
            starts = rows.reshape(-1, 8, shape[-3] * shape[-2]).swapaxes(1, 2).reshape(-1, 8)
        elif space is Space.WORKGROUP:
            return  # A broadcast, or a matrix whose lanes the vendor does not document.
        else:
            tiles = np.moveaxis(np.where(mask.any(axis=-1), at[..., 0], _NOWHERE), 0, -1)
            width, starts = itemsize, tiles.reshape(-1, len(at))
        if space is Space.GLOBAL:
            counts = Counts(global_sectors=int(_distinct(starts // _SECTOR_BYTES)[1].sum()))
        else:
            counts = Counts(bank_conflicts=_bank_conflicts(starts, width, is_read))
        self.by_op[threads.op] += counts


def _instructions(at: Array, itemsize: int, mask: Array) -> tuple[int, Array]:
    """The bytes in a piece, and for each instruction where the piece of each lane starts."""
    count = 1
    while 2 * count * itemsize <= _WIDEST_ACCESS and len(at) % (2 * count) == 0:
        pairs = at.reshape(-1, 2 * count, *at.shape[1:])
        steps = np.arange(2 * count).reshape(-1, 1, 1, 1) * itemsize
        aligned = pairs[:, :1] // (2 * count * itemsize) * (2 * count * itemsize)
        if ((pairs != aligned + steps) & mask.reshape(pairs.shape)).any():
            break
        count *= 2
    is_active = mask.reshape(-1, count, *at.shape[1:]).any(axis=1)
    return count * itemsize, np.where(is_active, at[::count], _NOWHERE).reshape(-1, at.shape[-1])


def _distinct(rows: Array) -> tuple[Array, Array]:
    """Each row in order, and where an entry is the first of its value and is somewhere."""
    rows = np.sort(rows, axis=-1)
    return rows, np.diff(rows, axis=-1, prepend=_NOWHERE) != 0


def _bank_conflicts(starts: Array, width: int, is_read: bool) -> int:
    """A phase serves as many lanes as fill the banks once. Lanes that share a word are one."""
    if is_read and width == 16 and starts.shape[-1] == len(_CDNA_READ_128):
        starts = starts[:, _CDNA_READ_128]
    # Pieces are aligned, so they cover either the same banks or none in common.
    slot_bytes = max(width, _BANK_BYTES)
    slots = _BANKS * _BANK_BYTES // slot_bytes
    pieces, is_new = _distinct(starts.reshape(-1, slots) // slot_bytes)
    bins = pieces % slots + np.arange(len(pieces))[:, None] * slots
    passes = np.bincount(bins[is_new], minlength=bins.size).reshape(-1, slots).max(axis=-1)
    return int(np.maximum(passes - 1, 0).sum())
