"""How many warpgroups share a kernel's products, and how wide each product's instruction is."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation

from xgpu.dialects.tile import SUBGROUPS
from xgpu.dialects.tile.hints import subgroup_grid_of
from xgpu.hardware.instructions import MatrixInstruction
from xgpu.hardware.wgmma import (
    ROWS,
    WARPGROUP,
    WARPGROUP_COUNTS,
    WIDEST,
    fits_registers,
    instructions_dividing,
    wgmma_named,
)
from xgpu.transforms.tile.hopper.matrices import NoWgmma
from xgpu.transforms.tile.hopper.operands import Home, Product, instruction_named_by


class Arrangement(NamedTuple):
    warpgroups: int
    instructions: Sequence[MatrixInstruction]
    """One for each product."""


def arrange(kernel: Operation, products: Sequence[Product]) -> Arrangement:
    """With the widest instructions, which read A least often. Raises `NoWgmma`."""
    for op in (each.op for each in products):
        if (name := instruction_named_by(op)) and not wgmma_named(name):
            raise NoWgmma(op, f"asks for {name}")
        if name is None and subgroup_grid_of(op):
            raise NoWgmma(op, "states its grid of subgroups, and does not name wgmma")
    counts = WARPGROUP_COUNTS
    if isinstance(stated := kernel.attributes.get(SUBGROUPS), IntegerAttr):
        counts = [each for each in counts if each * WARPGROUP == stated.value.data]
    tried = (_with(products, *each) for each in product(counts, WIDEST))
    if not (found := list(filter(None, tried))):
        raise NoWgmma(products[0].op, "has a shape, instruction or subgroups that wgmma lacks")
    return max(found, key=lambda each: sum(x.n for x in each.instructions))


def _with(products: Sequence[Product], warpgroups: int, widest: int) -> Arrangement | None:
    """Results of several shapes meet in registers only if each warpgroup has whole rows of all."""
    has_own_rows = all(each.shape[0] % (warpgroups * ROWS) == 0 for each in products)
    if len({each.shape for each in products}) > 1 and not has_own_rows:
        return None
    results, held = {each.op.results[0] for each in products}, Counter[Block | None]()
    instructions: list[MatrixInstruction] = []
    for each in products:
        (m, n), kind, name = each.shape, each.kind, instruction_named_by(each.op)
        fitting = instructions_dividing(kind, m, n, warpgroups, each.b.is_k_major)
        chosen = next((x for x in fitting if x.n <= widest and name in (None, x.name)), None)
        is_in_registers = each.homes[0] is Home.REGISTERS
        if chosen is None or (is_in_registers and not has_own_rows):
            return None
        instructions.append(chosen)
        held[each.op.parent] += (each.acc not in results) * m * n * kind.accumulator_bytes
        held[each.op.parent] += is_in_registers * m * each.k * kind.input_bytes
    if all(fits_registers(max(held.values()), warpgroups, each) for each in instructions):
        return Arrangement(warpgroups, instructions)
    return None
