"""Schedules for a matrix product. `hardware.tiling` knows what suits each chip."""

from collections.abc import Sequence
from dataclasses import replace
from math import gcd, inf, prod
from typing import cast

from xdsl.dialects.builtin import FixedBitwidthType, IntegerType, MemRefType, NoneAttr

from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.generics import buffer_of
from xgpu.analysis.linalg.products import Product, ProductOperand
from xgpu.analysis.linalg.reads import Read, reads_of
from xgpu.analysis.linalg.subscripts import Division, Variable
from xgpu.analysis.linalg.tiles import contiguous_loop, is_read_as_box, stepping
from xgpu.dialects.linalg import shape_of
from xgpu.dialects.tile import Schedule
from xgpu.hardware import tiling
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Family
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.hardware.tiling import Problem, Tiling, best_instruction, instructions_for, tilings
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.strides import strides_and_offset

FMA = Family.FMA.value

_ASSUMED_BATCH = 8


def is_tiled(dispatch: Dispatch, tile: Sequence[int]) -> bool:
    """Whether each tile is a matrix product. One with a side of 1 is an ordinary reduction."""
    product = dispatch.product
    return product is not None and min(tile[x] for x in (product.m, product.n, product.k)) > 1


def candidates(product: Product, chip: Chip, allow_tf32: bool) -> list[Schedule]:
    generic, problem = product.generic, problem_of(product, chip)
    found = [_schedule(product, each, chip) for each in tilings(problem, chip, allow_tf32)]
    odd = [each for each in generic.inputs if generic.loops_along(each) is None]
    return sorted(
        found, key=lambda x: sum(not is_read_as_box(generic, each, x.tile) for each in odd)
    )


def completed(product: Product, schedule: Schedule, chip: Chip, allow_tf32: bool) -> Schedule:
    """With an instruction that divides each subgroup's tile, if the types have one."""
    instructions = instructions_for(problem_of(product, chip), chip, allow_tf32)
    if schedule.instruction == FMA or not (instructions or schedule.instruction):
        return replace(
            schedule, instruction=FMA, subgroups=schedule.subgroups and (prod(schedule.subgroups),)
        )
    if schedule.instruction:
        names = ", ".join([*(each.name for each in instructions), FMA])
        if not (instructions := [x for x in instructions if x.name == schedule.instruction]):
            raise Unsupported(
                f"it names {schedule.instruction}, and for these types there is only {names}"
            )
    if len(schedule.subgroups) <= 1:
        return schedule
    loops = product.m, product.n, product.k
    shape, counts = ([each[loop] for loop in loops] for each in (schedule.tile, schedule.subgroups))
    is_even = prod(counts) == prod(schedule.subgroups) and not any(map(int.__mod__, shape, counts))
    if not (
        instruction := is_even
        and best_instruction(instructions, *map(int.__floordiv__, shape, counts))
    ):
        split = f"a {'x'.join(map(str, shape))} tile on {'x'.join(map(str, counts))} subgroups"
        raise Unsupported(
            f"{split} is not a multiple of {' or '.join(x.name for x in instructions)}"
        )
    return replace(schedule, instruction=instruction.name)


def problem_of(product: Product, chip: Chip) -> Problem:
    generic, element = product.generic, product.element(chip)
    others = (generic.extents[x] for x in generic.parallel if x not in (product.m, product.n))

    def described(operand: ProductOperand) -> tiling.Operand:
        name, size = product.type_name(element), cast(FixedBitwidthType, element).size
        read = main_read(product, operand)
        loop = read and contiguous_loop(read.value, read.point)
        if read is None or loop not in (product.m, product.n, product.k):
            return tiling.Operand(name, size, True, size, size)
        widest, is_row_major = _widest_run(read, size)
        width = gcd(widest, _row_length(read, generic.extents[loop]))
        is_row_major &= all(stepping(each) for each in read.point if each.terms)
        piece, packed = widest if is_row_major else width, _packed_bits(read, 8 * size)
        return tiling.Operand(name, size, loop == product.k, width * size, piece * size, packed)

    batch = prod(extent or _ASSUMED_BATCH for extent in others)
    m, n, k = (generic.points([loop]) for loop in (product.m, product.n, product.k))
    lhs, rhs = described(product.lhs), described(product.rhs)
    return Problem(batch, m, n, k, lhs, rhs, str(product.accumulator))


def main_read(product: Product, operand: ProductOperand) -> Read | None:
    """That of the weights, and not of their scales."""

    def size(read: Read) -> tuple[int, int]:
        return len(read.loops), prod(each or 1 for each in shape_of(read.value))

    return max(reads_of(product.generic, [operand.value]), key=size, default=None)


def _packed_bits(read: Read, unpacked: int) -> int | None:
    """What the buffer has for each element of the operand, if that is less than the operand's."""
    type, steps = read.element.type, [stepping(each) for each in read.point if each.terms]
    bits = type.bitwidth if isinstance(type, FixedBitwidthType) else unpacked
    if isinstance(type, IntegerType) and None not in steps:
        bits //= prod(step[1] for step in steps if step)
    return bits if bits in (2, 4, 8, 16) and bits < unpacked else None


def _row_length(read: Read, extent: int | None) -> int:
    """How many neighbours it reads before it jumps. 0 is dynamic."""
    match [*read.point[-1].terms.items()]:
        case [] | [(Variable() | Division(is_remainder=False), 1)]:
            return extent or 0
        case [(Division(divisor=period), 1)]:
            return period
        case terms:
            # As the channels of a group, or the terms of one part of a split sum.
            finest = [x.greatest + 1 for x, operand in terms if operand == 1]
            others = (operand for _, operand in terms if operand != 1)
            return gcd(int(finest[0]), *others) if len(finest) == 1 and finest[0] < inf else 1


def _widest_run(read: Read, size: int) -> tuple[int, bool]:
    """How many elements the layout lets one access move, and whether rows follow one another."""
    type = cast(MemRefType, buffer.type) if (buffer := buffer_of(read.value)) else None
    layout = type and strides_and_offset(type)
    if type is None or not layout or layout[0][-1] != 1:
        return 1, False
    if isinstance(type.layout, NoneAttr):
        return WIDEST_ACCESS // size, True
    strides, offset = layout
    return gcd(WIDEST_ACCESS // size, *(number or 0 for number in (offset, *strides[:-1]))), False


def by_loop(product: Product, numbers: Sequence[int]) -> tuple[int, ...]:
    """Numbers for M, N and K, as a schedule lists them."""
    known = dict(zip((product.m, product.n, product.k), numbers, strict=True))
    return tuple(known.get(loop, 1) for loop in range(len(product.generic.extents)))


def _schedule(product: Product, tiling: Tiling, chip: Chip) -> Schedule:
    tile = by_loop(product, [tiling.m, tiling.n, tiling.k])
    if tiling.instruction is None:
        return Schedule(tile, (-(-prod(tiling.block) // chip.subgroup_size),), FMA, tiling.stages)
    subgroups = by_loop(product, tiling.workers.shape)
    return Schedule(tile, subgroups, tiling.instruction.name, tiling.stages)
