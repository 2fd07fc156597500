"""Schedules for an attention. They sit on its second product."""

from dataclasses import replace
from math import prod
from typing import cast

from xdsl.dialects.builtin import FixedBitwidthType

from xgpu.analysis.linalg.attention import Attention
from xgpu.analysis.linalg.key_bounds import key_bounds
from xgpu.dialects.tile import Schedule
from xgpu.hardware.attention import AttentionShape, attention_tilings, padded_head
from xgpu.hardware.chips import Chip
from xgpu.hardware.tiling import instructions_for
from xgpu.transforms.planning.products import FMA, problem_of
from xgpu.xdsl_extras.refusals import Unsupported

_MOST_ACCUMULATORS = 256
"""For each thread."""


def candidates(attention: Attention, chip: Chip, allow_tf32: bool) -> list[Schedule]:
    shape, found = _shape(attention, chip, allow_tf32), list[Schedule]()
    for queries, keys, subgroups in attention_tilings(shape, chip):
        rows = (queries if loop == attention.query else 1 for loop in range(attention.key))
        tile = (*rows, keys, padded_head(shape.value_size))
        is_plain = attention.query is not None and not shape.has_matrix_units
        found.append(Schedule(tile, (subgroups,), FMA if is_plain else None))
    return found


def checked(attention: Attention, schedule: Schedule, chip: Chip) -> Schedule:
    *rows, keys, columns = schedule.tile
    if any(size > 1 for loop, size in enumerate(rows) if loop != attention.query):
        raise Unsupported("only the queries of an attention can share a tile")
    if keys == 1 or columns < attention.output.points([attention.head]):
        raise Unsupported("the tile of an attention needs several keys, and whole values")
    if schedule.instruction not in (None, FMA):
        raise Unsupported(f"an attention can name no instruction but {FMA}")
    threads = (
        prod(schedule.subgroups) * chip.subgroup_size if schedule.subgroups else chip.max_threads
    )
    if (each := prod(rows) * (keys + columns) // threads) > _MOST_ACCUMULATORS:
        raise Unsupported(
            f"each thread holds {each} elements, and at most {_MOST_ACCUMULATORS} fit"
        )
    return replace(schedule, subgroups=schedule.subgroups and (prod(schedule.subgroups),))


def notes_on(attention: Attention, schedule: Schedule) -> dict[str, list[str]]:
    output, query = attention.output, attention.query
    others = [output.extents[loop] for loop in attention.maximum.parallel if loop != query]
    sizes = {
        "batch": None if None in others else prod(filter(None, others)),
        "queries": 1 if query is None else output.extents[query],
        "keys": output.extents[attention.key],
        "key size": attention.scores.extents[attention.head],
        "value size": output.extents[attention.head],
    }
    text = ", ".join(f"{name} = {size or '?'}" for name, size in sizes.items())
    types = ", then ".join(f"{x.lhs.value.type} x {x.rhs.value.type}" for x in attention.products)
    tile = f"{prod(schedule.tile[: attention.key])} queries x {schedule.tile[attention.key]} keys"
    on = f" on {prod(schedule.subgroups)} subgroups" if schedule.subgroups else ""
    why = ["an online softmax keeps the scores on the chip"]
    why += ["tiles of keys that a mask hides are skipped"] * bool(key_bounds(attention))
    return {"problem": [f"attention with {text}; {types}"], "schedule": [tile + on], "why": why}


def _shape(attention: Attention, chip: Chip, allow_tf32: bool) -> AttentionShape:
    output, query, products = attention.output, attention.query, attention.products
    return AttentionShape(
        output.points([loop for loop in attention.maximum.parallel if loop != query]),
        1 if query is None else output.points([query]),
        output.points([attention.key]),
        attention.scores.points([attention.head]),
        output.points([attention.head]),
        max(cast(FixedBitwidthType, each.element(chip)).size for each in products),
        any(instructions_for(problem_of(each, chip), chip, allow_tf32) for each in products),
    )
