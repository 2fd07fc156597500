"""Schedules for a matrix product on wgmma. `hardware.wgmma_tiling` knows what suits the chip.

A schedule only names the instruction. `xgpu-use-tma` has the last word, on the tile kernel.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from typing import cast

from xdsl.dialects import tensor
from xdsl.dialects.builtin import FixedBitwidthType, IntegerType, MemRefType
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.generics import Generic, Operand, buffer_of, destinations_of
from xgpu.analysis.linalg.products import Product, ProductOperand
from xgpu.analysis.linalg.reads import reads_of
from xgpu.analysis.linalg.tiles import box_of, contiguous_loop, is_read_as_matrix
from xgpu.dialects.tile import Schedule
from xgpu.hardware import wgmma_tiling
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Family
from xgpu.hardware.wgmma import WARPGROUP, Kind, kind_for, room_for_buffers, wgmma_named
from xgpu.hardware.wgmma_tiling import Problem, Tiling, tilings, tilings_of
from xgpu.transforms.planning.products import by_loop, problem_of
from xgpu.transforms.tile.hopper.matrices import obstacle_to_tma
from xgpu.xdsl_extras.refusals import Unsupported

_SMALL_SIDE = 32
"""A product with no longer sides would be mostly padding."""
_VARIED = 2
"""How many of the best tilings are also worth timing with other choices."""


def candidates(dispatch: Dispatch, chip: Chip, allow_tf32: bool) -> list[Schedule]:
    """With the best guess first. Raises `Unsupported`, with the reason that there is none."""
    product, problem = cast(Product, dispatch.product), _problem(dispatch, chip, allow_tf32)
    if max(problem.m, problem.n) <= _SMALL_SIDE:
        raise Unsupported(f"M and N are at most {_SMALL_SIDE}")
    ways = tilings(problem, chip, lambda tile: _reads_boxes(product, by_loop(product, tile)))
    if not (found := [_schedule(product, each, problem, chip) for each in ways]):
        raise Unsupported("no tile is a box in each operand, and fits the chip")
    varied = [other for each in found[:_VARIED] for other in _variations(each, chip)]
    return [*found[:_VARIED], *varied, *found[_VARIED:]]


def completed(dispatch: Dispatch, schedule: Schedule, chip: Chip, allow_tf32: bool) -> Schedule:
    """For one that names wgmma, or no instruction. Raises `Unsupported`."""
    product, name = cast(Product, dispatch.product), schedule.instruction
    problem = _problem(dispatch, chip, allow_tf32 or name is not None)
    m, n, k = (schedule.tile[loop] for loop in (product.m, product.n, product.k))
    if prod(schedule.tile) != m * n * k or not _reads_boxes(product, schedule.tile):
        raise Unsupported("wgmma needs a tile that is a matrix in each operand")
    if (schedule.cluster or 1) > 1 and not _has_pairs(chip):
        raise Unsupported("its products run in no clusters")
    subgroups = prod(schedule.subgroups) if schedule.subgroups else None
    fitting = [
        each
        for each in tilings_of(problem, m, n, k)
        if name in (None, each.instruction.name)
        and subgroups in (None, each.warpgroups * WARPGROUP)
    ]
    if not fitting:
        on = f" on {subgroups} subgroups" if subgroups else ""
        raise Unsupported(f"{name or 'wgmma'} cannot compute a {m}x{n}x{k} tile of these types{on}")
    if (most := fitting[0].most_stages(problem, room_for_buffers(chip))) < (schedule.stages or 2):
        raise Unsupported(f"the workgroup memory holds only {max(most, 0)} of its stages")
    default = _schedule(product, fitting[0], problem, chip)
    return replace(
        default,
        stages=schedule.stages or max(cast(int, default.stages), 2),
        cluster=schedule.cluster or default.cluster,
        persistent=schedule.persistent is not False,
    )


def uses_wgmma(schedule: Schedule) -> bool:
    return wgmma_named(schedule.instruction or "") is not None


def _has_pairs(chip: Chip) -> bool:
    return chip.tma_family is Family.WGMMA


def _schedule(product: Product, tiling: Tiling, problem: Problem, chip: Chip) -> Schedule:
    return Schedule(
        by_loop(product, tiling[:3]),
        (tiling.warpgroups * WARPGROUP,),
        tiling.instruction.name,
        tiling.stages(problem, chip),
        tiling.cluster(problem),
        persistent=True,
    )


def _variations(schedule: Schedule, chip: Chip) -> list[Schedule]:
    stages = cast(int, schedule.stages)
    return [
        *[replace(schedule, cluster=1 if schedule.cluster == 2 else 2)] * _has_pairs(chip),
        replace(schedule, persistent=False),
        *([replace(schedule, stages=stages - 1)] if stages > 3 else []),
    ]


def _problem(dispatch: Dispatch, chip: Chip, allow_tf32: bool) -> Problem:
    product = cast(Product, dispatch.product)
    sizes, kind = problem_of(product, chip), _kind(product, chip, allow_tf32)
    lhs, rhs = (
        _operand(product.generic, name, operand, (loop, product.k), kind)
        for name, operand, loop in (("A", product.lhs, product.m), ("B", product.rhs, product.n))
    )
    if rhs.is_computed:
        raise Unsupported("B is computed, and wgmma takes it only from memory")
    results = sum(len(destinations_of(x)) for op in dispatch.ops for x in op.op.results)
    return Problem(
        sizes.batch, sizes.m, sizes.n, sizes.k, kind, lhs, rhs, results, _epilogue_bytes(dispatch)
    )


def _epilogue_bytes(dispatch: Dispatch) -> int:
    product, sizes = cast(Product, dispatch.product), dict[SSAValue, int]()
    axes = {dispatch.axes[product.generic][loop] for loop in (product.m, product.n)}
    for op in dispatch.ops:
        for operand in (x for x in (*op.inputs, *op.outputs) if x.argument.uses):
            along = {dispatch.axes[op][x] for x in op.loops_along(operand) or () if x is not None}
            buffer = buffer_of(operand.value) if axes <= along else None
            if buffer and not obstacle_to_tma(cast(MemRefType, buffer.type)):
                sizes[buffer] = cast(FixedBitwidthType, operand.argument.type).size
    return sum(sizes.values())


def _kind(product: Product, chip: Chip, allow_tf32: bool) -> Kind:
    """That of the operands as they are stored, or else that of a type which holds both."""
    operands, element = (product.lhs, product.rhs), product.element(chip)
    if isinstance(element, IntegerType) and any(x.shift or x.is_unsigned for x in operands):
        raise Unsupported("an operand is unsigned or has a zero point")
    are_read = not any(product.generic.op_of(each.value) for each in operands)
    for types in [[each.value.type for each in operands]] * are_read + [[element] * 2]:
        lhs, rhs = map(product.type_name, types)
        if kind := kind_for(lhs, rhs, str(product.accumulator), chip.tma_family):
            if kind.name == "tf32" and not allow_tf32:
                break
            return kind
    raise Unsupported("it has no instruction for these types")


def _operand(
    generic: Generic, name: str, operand: ProductOperand, loops: Sequence[int], kind: Kind
) -> wgmma_tiling.Operand:
    reads = [each for each in reads_of(generic, [operand.value]) if {*loops} <= {*each.loops}]
    ops, _ = generic.ops_behind([operand.value])
    extracted = {x.result for op in ops for x in op.walk() if isinstance(x, tensor.ExtractOp)}
    if not reads or not extracted <= {each.element for each in reads}:
        raise Unsupported(f"{name} is not read as a matrix")
    contiguous = {contiguous_loop(each.value, each.point) for each in reads}
    for buffer in (buffer_of(each.value) for each in reads):
        if buffer is None or not contiguous <= {*loops}:
            raise Unsupported(f"{name} is contiguous along neither its rows nor its columns")
        if obstacle := obstacle_to_tma(cast(MemRefType, buffer.type)):
            raise Unsupported(f"{name} {obstacle}")
    sizes = tuple(cast(FixedBitwidthType, each.element.type).size for each in reads)
    is_computed = operand.value is not reads[0].element or sizes != (kind.input_bytes,)
    return wgmma_tiling.Operand(sizes, contiguous == {loops[1]}, is_computed)


def _reads_boxes(product: Product, tile: Sequence[int]) -> bool:
    """A read whose indices are computed has a mask at a ragged end, and TMA takes none."""
    generic = product.generic

    def is_whole(read: Operand) -> bool:
        ends = ((generic.extents[x], tile[x]) for x in generic.loops_of(read.argument))
        is_even = all(size == 1 or (extent and extent % size == 0) for extent, size in ends)
        box = box_of(generic, read, tile)
        return is_even and box is not None and not box.repeats

    windows = (
        each for each in reads_of(generic) if isinstance(each.element.owner, tensor.ExtractOp)
    )
    return all(is_read_as_matrix(generic, each, tile) for each in windows) and all(
        generic.loops_along(each) is not None or is_whole(each) for each in generic.inputs
    )
