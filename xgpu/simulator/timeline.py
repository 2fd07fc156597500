"""Who makes each access of a launch, and when, as `races` needs to know it.

Threads are numbered across the grid, so that a subgroup or a workgroup is a range of numbers
that differ only in their low bits. Threads have the even numbers. An odd one is a lane that the
program cannot name, such as the one that holds some element of an opaque matrix.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.uses import Uses
from xgpu.simulator.values import EVERYONE, Array, Value

WORKGROUP_BITS = 11


@dataclass
class Timeline:
    """What the batches of one launch share."""

    ops: list[Operation] = field(default_factory=list[Operation])
    """Those that have accessed memory. The first did so at time 1."""
    histories: dict[Hashable, Any] = field(default_factory=dict)
    """What each buffer of global memory keeps of its accesses."""
    uses: Uses = field(default_factory=Uses)
    only_read: set[Hashable] | None = None
    """The buffers that the launch is given and never writes. They need no history."""

    def begin(self, code: Operation, arguments: Sequence[Value], outer: dict[int, Value]) -> None:
        """Told of each call. The first is the launch's own."""
        if self.only_read is not None:
            return
        given = dict(zip(code.regions[0].blocks[0].args, arguments, strict=False))
        for op in code.walk() if outer else ():
            given |= {each: outer[id(each)] for each in op.operands if id(each) in outer}
        # A tensor map stands for its tensor.
        buffers = {
            key: getattr(value.buffer, "tensor", value.buffer)
            for key, value in given.items()
            if hasattr(value, "buffer")
        }
        written = (buffer for key, buffer in buffers.items() if self.uses.may_be_written(key))
        self.only_read = set(buffers.values()).difference(written)

    @property
    def now(self) -> int:
        return len(self.ops)

    def advance(self, op: Operation) -> int:
        self.ops.append(op)
        return len(self.ops)


class Access(NamedTuple):
    """Flat arrays: each cell that is touched, and the range of threads that all touch it alike."""

    cells: Array
    first: Array
    last: Array


def named_lanes(lanes: Array) -> Array:
    return (2 * lanes).astype(np.int16)


@cache
def unnamed_lanes(role: str, shape: tuple[int, ...]) -> Array:
    """Who holds each element of an opaque matrix: the same only for matrices of one kind."""
    rng = np.random.default_rng([*role.encode(), *shape])
    return 2 * rng.integers(31, size=(*shape, 1, 1, 1), dtype=np.int16) + 1


def flatten(
    numbers: Array, existing: Array, mask: Array, cells: Array, lanes: Array | None, *values: Array
) -> tuple[Access, list[Array]]:
    """The active entries of an access, and those of the values.

    `numbers` are those of the threads. `lanes` says who touches each cell, where a subgroup
    shares the work of one op.
    """
    arrays = [cells, *values]
    first = last = numbers
    if lanes is not None:
        first = last = numbers[..., :1] + lanes
    elif (alike := _alike_in_lanes(existing, mask, arrays)) is not None:
        mask, *arrays = alike
        first, last = numbers[..., :1], numbers[..., -1:]
        if all(each.shape[-2] == 1 for each in alike):
            first, last = first[:, :1], last[:, -1:]
            if all(each.shape[-3] == 1 for each in alike):
                first, last = first[:1], last[-1:]
    shape = np.broadcast(mask, first, *arrays).shape
    active = slice(None) if mask is EVERYONE or mask.all() else _flat(mask, shape)
    cells, starts, *flat = (_flat(each, shape)[active] for each in (arrays[0], first, *arrays[1:]))
    return Access(cells, starts, starts if last is first else _flat(last, shape)[active]), flat


def _flat(x: Array, shape: tuple[int, ...]) -> Array:
    if x.shape == shape:
        return x.ravel()
    whole = np.empty(shape, x.dtype)
    whole[...] = x
    return whole.ravel()


def _alike_in_lanes(existing: Array, mask: Array, arrays: list[Array]) -> list[Array] | None:
    """The mask and the arrays without their lane axes, if each subgroup's lanes do the same."""
    for each in arrays:
        if each.shape[-1] > 1:
            differs = each != each[..., :1]
            if (differs if mask is EVERYONE else differs & mask).any():
                return None
    if mask.shape[-1] > 1:
        if ((mask != mask[..., :1]) & existing).any():
            return None
        mask = mask[..., :1]
    return [mask, *(each[..., :1] for each in arrays)]
