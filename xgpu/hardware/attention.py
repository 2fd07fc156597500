"""The tiles of an attention that suit each chip."""

from collections.abc import Iterator
from typing import NamedTuple

from xgpu.hardware.chips import Chip, Vendor

KEY_MULTIPLE = 128
"""Every tile of keys divides it."""

_ROWS = 16
"""Of a matrix instruction. Head sizes are padded to a multiple of it too."""
_FEWEST_KEYS = 512
"""In a part. With fewer, the second launch costs more than the parts gain."""
_ASSUMED_KEYS = 8192
_FEW_QUERIES = 64


class AttentionShape(NamedTuple):
    batch: int
    """With the heads."""
    queries: int
    keys: int
    key_size: int
    value_size: int
    element_bytes: int
    has_matrix_units: bool


class AttentionTiling(NamedTuple):
    queries: int
    keys: int
    subgroups: int


def padded_head(size: int) -> int:
    return -(-size // _ROWS) * _ROWS


def parts_of_keys(batch: int, queries: int, keys: int | None, chip: Chip) -> int:
    """How many workgroups share the keys of a tile of queries, so that all units have work."""
    if queries > _FEW_QUERIES or batch >= chip.compute_units:
        return 1
    keys = keys or _ASSUMED_KEYS
    # A single query needs no workgroup memory, so more of its workgroups fit into a unit.
    wanted = chip.compute_units * (4 if queries == 1 else 2)
    parts = max(min(wanted // max(batch, 1), keys // _FEWEST_KEYS), 1)
    return -(-keys // (-(-keys // (parts * KEY_MULTIPLE)) * KEY_MULTIPLE))


def attention_tilings(shape: AttentionShape, chip: Chip) -> list[AttentionTiling]:
    """The best guess first."""
    head = padded_head(shape.key_size) + padded_head(shape.value_size)
    stages = 2 if chip.has_async_copy else 1

    def fitted(tiling: AttentionTiling) -> AttentionTiling:
        queries, keys, subgroups = tiling
        room = chip.shared_memory_bytes * 7 // 8 // shape.element_bytes
        while keys > _ROWS and (keys >= 2 * shape.keys or stages * keys * head > room):
            keys //= 2
        return AttentionTiling(queries, keys, subgroups)

    return list(dict.fromkeys(map(fitted, _wanted(shape, chip))))


def _wanted(shape: AttentionShape, chip: Chip) -> Iterator[AttentionTiling]:
    longest = max(shape.key_size, shape.value_size)
    if shape.queries == 1:
        keys = 64 if longest <= 128 else 32
        yield from (AttentionTiling(1, each, 4) for each in (keys, keys // 2, keys * 2))
        return
    if not shape.has_matrix_units:
        rows = 32 if shape.queries > _ROWS and longest <= 256 else _ROWS
        yield from (AttentionTiling(rows, each, 4) for each in (32, 64))
        return
    keys = 64 if longest <= 128 else 32
    if shape.queries <= _ROWS or longest > 256:
        yield from (AttentionTiling(_ROWS, each, 4) for each in (keys, keys * 2))
        return
    # Each subgroup has whole rows, so that the probabilities stay in its registers.
    if chip.has_tma:
        large, small = AttentionTiling(128, 2 * keys, 8), AttentionTiling(64, 64, 4)
    else:
        is_heavy = (longest > 64 and chip.vendor is Vendor.NVIDIA) or longest > 128
        large, small = (
            AttentionTiling(128, keys, 8 if is_heavy else 4),
            AttentionTiling(64, keys, 4),
        )
    if shape.queries <= 2 * _ROWS and not chip.has_tma:
        yield AttentionTiling(2 * _ROWS, keys, 2)
    fills_chip = shape.batch * (shape.queries // large.queries) >= chip.compute_units
    yield from (large, small) if fills_chip else (small, large)
    yield from (large._replace(keys=large.keys // 2), small._replace(keys=small.keys * 2))
