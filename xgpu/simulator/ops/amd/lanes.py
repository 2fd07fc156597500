"""Exchanges between the lanes of a wavefront."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute
from xgpu.simulator.ops.collectives import from_lanes
from xgpu.simulator.registry import ANY_SUBGROUP, Step, model, step
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.refusals import Unsupported

_NONE = -1


def _read_or_zero(threads: Threads, x: Array, source: Array) -> Array:
    """A lane that is not active gives 0."""
    return np.where(from_lanes(threads.mask, source), from_lanes(x, source), np.zeros((), x.dtype))


@step("rocdl.ds_bpermute", lanes=ANY_SUBGROUP)
def _permute(threads: Threads, byte: Array, x: Array) -> Array:
    """The source lane wraps around."""
    threads.converge(threads.mask)
    return _read_or_zero(threads, x, (byte >> 2) % threads.lane.size + 0 * threads.lane)


def _swizzle(keep: int, force: int, flip: int) -> Step:
    return lambda threads, x, *_: _read_or_zero(
        threads, x, (threads.lane & (keep | 32) | force) ^ flip
    )


@model("amdgpu.swizzle_bitmode", lanes=ANY_SUBGROUP)
def _swizzle_by_masks(op: Any) -> Step:
    return _swizzle(*op.masks)


@model("rocdl.ds_swizzle", lanes=ANY_SUBGROUP)
def _swizzle_by_code(op: Operation) -> Step:
    if (code := integer_constant(op.operands[1])) is None or code >> 15:
        raise Unsupported("the simulator models only the swizzles by bit masks")
    return _swizzle(code & 31, code >> 5 & 31, code >> 10 & 31)


# From the lane, and the pattern's numbers, to the lane that it reads.
_WITHIN_ROWS: dict[str, Callable[[Array, Sequence[int]], Array]] = {
    "quad_perm": lambda lane, picks: lane & ~3 | np.take(picks, lane & 3),
    "row_shl": lambda lane, by: np.where(lane % 16 + by[0] < 16, lane + by[0], _NONE),
    "row_shr": lambda lane, by: np.where(lane % 16 >= by[0], lane - by[0], _NONE),
    "row_ror": lambda lane, by: lane & ~15 | (lane - by[0]) % 16,
    "row_mirror": lambda lane, _: lane ^ 15,
    "row_half_mirror": lambda lane, _: lane ^ 7,
}
_ACROSS_ROWS: dict[str, Callable[[Array, Sequence[int]], Array]] = {
    "wave_shl": lambda lane, _: np.where(lane < 63, lane + 1, _NONE),
    "wave_rol": lambda lane, _: (lane + 1) % 64,
    "wave_shr": lambda lane, _: lane - 1,
    "wave_ror": lambda lane, _: (lane - 1) % 64,
    "row_bcast_15": lambda lane, _: (lane & ~15) - 1,
    "row_bcast_31": lambda lane, _: (lane & 32) - 1,
}
_BY_CODE = {
    **{
        0x130 + 4 * n: name
        for n, name in enumerate(("wave_shl", "wave_rol", "wave_shr", "wave_ror"))
    },
    **dict(enumerate(("row_mirror", "row_half_mirror", "row_bcast_15", "row_bcast_31"), 0x140)),
}


def _pattern(op: Any) -> tuple[str, Sequence[int]]:
    if op.name == "amdgpu.dpp":
        return op.kind.data.value, op.arguments
    code = op.dppCtrl.value.data
    if 0 <= code < 0x100:
        return "quad_perm", [code >> shift & 3 for shift in (0, 2, 4, 6)]
    if 0x100 < code < 0x130 and code & 15:
        return ("row_shl", "row_shr", "row_ror")[code >> 4 & 3], [code & 15]
    if code not in _BY_CODE:
        raise Unsupported(f"the simulator does not model the DPP pattern {code:#x}")
    return _BY_CODE[code], ()


@model(
    "amdgpu.dpp",
    "rocdl.update.dpp",
    lanes=lambda op: 64 if _pattern(op)[0] in _ACROSS_ROWS else ANY_SUBGROUP,
)
def _dpp(op: Operation) -> Step:
    kind, numbers = _pattern(op)
    names = (
        ("row_mask", "bank_mask", "bound_ctrl")
        if op.name == "amdgpu.dpp"
        else ("rowMask", "bankMask", "boundCtrl")
    )
    rows, banks, gives_zero = (attribute(op, name).value.data for name in names)

    def move(threads: Threads, old: Array, x: Array) -> Array:
        lane = threads.lane
        source = (_WITHIN_ROWS | _ACROSS_ROWS)[kind](lane, numbers)
        has_source = (source != _NONE) & from_lanes(threads.mask, source % lane.size)
        others = np.zeros((), x.dtype) if gives_zero else old
        moved = np.where(has_source, from_lanes(x, source % lane.size), others)
        return np.where(rows >> lane // 16 & banks >> lane // 4 % 4 & 1, moved, old)

    return move
