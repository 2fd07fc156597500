"""What `--explain` says of a dispatch."""

from collections.abc import Iterable
from math import prod

from xdsl.ir import Attribute

from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.generics import Generic, is_computation
from xgpu.analysis.linalg.notes import Notes, stage_lines, strings
from xgpu.analysis.linalg.products import Product
from xgpu.analysis.linalg.reductions import combiners_of
from xgpu.analysis.linalg.tiles import contiguous_loop
from xgpu.dialects.tile import Schedule
from xgpu.hardware.chips import Chip
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.hardware.tiling import ASSUMED_EXTENT, instructions_for
from xgpu.transforms.planning import attention, hopper
from xgpu.transforms.planning.products import FMA, is_tiled, main_read, problem_of
from xgpu.xdsl_extras.refusals import Unsupported


def notes_on(
    dispatch: Dispatch, schedule: Schedule, chip: Chip, allow_tf32: bool, *, is_given: bool
) -> Notes:
    root = dispatch.root
    if (product := dispatch.product) and is_tiled(dispatch, schedule.tile):
        notes = _of_product(product, schedule, chip)
        if chip.has_tma and not (is_given or hopper.uses_wgmma(schedule)):
            try:
                hopper.candidates(dispatch, chip, allow_tf32)
            except Unsupported as cause:
                notes["why"].append(f"no wgmma and TMA: {cause}")
    elif dispatch.attention:
        notes = attention.notes_on(dispatch.attention, schedule)
    else:
        notes = _of_loops(root, schedule)
    if is_given:
        notes["why"] = ["the op's own schedule asks for it", *notes["why"][1:]]
    return notes


def fused_ops(dispatch: Dispatch) -> Attribute:
    """The names of its arithmetic, but for a matrix product's own."""
    ops = [op for each in dispatch.ops for op in each.body.walk() if op.results and not op.regions]
    if product := dispatch.product:
        body = product.generic
        own = {*body.ops_behind(body.yields)[0]} - {
            *body.ops_behind([product.lhs.value, product.rhs.value])[0]
        }
        ops = [op for op in ops if op not in own]
    return strings(dict.fromkeys(op.name for op in ops if is_computation(op)))


def _of_loops(root: Generic, schedule: Schedule) -> dict[str, list[str]]:
    kinds = {"parallel": root.parallel, "reduced": root.reductions}
    problem = [
        f"{_times(root.extents[x] for x in loops)} {kind}" for kind, loops in kinds.items() if loops
    ]
    tile = _times(schedule.tile[loop] for loop in (*root.parallel, *root.reductions))
    why = ["memory limits it, so tiles run along the contiguous loops"]
    if root.reductions and not combiners_of(root):
        why.append(
            "the body depends on the order of the iterations, so one thread makes each result"
        )
    return {
        "problem": [", ".join(problem) or "one element"],
        "schedule": [f"{tile or 1} tiles"],
        "why": why,
    }


def _of_product(product: Product, schedule: Schedule, chip: Chip) -> dict[str, list[str]]:
    generic, names = product.generic, {product.m: "M", product.n: "N", product.k: "K"}
    others = [loop for loop in generic.loops if loop not in names]
    names |= {
        loop: "batch" if others == [loop] and loop in generic.parallel else f"d{loop}"
        for loop in others
    }
    sizes = ", ".join(
        f"{names[loop]} = {_times([generic.extents[loop]])}" for loop in generic.loops
    )
    types = f"{product.lhs.value.type} x {product.rhs.value.type} summed in {product.accumulator}"
    loops, counts = (product.m, product.n, product.k), schedule.subgroups
    grid = [counts[loop] for loop in loops] if counts[1:] else counts
    on = f" on {_times(grid[:2] if grid[2:] == [1] else grid)} subgroups" if counts else ""
    unit = {None: "", FMA: " with multiply-adds (SIMT)"}.get(
        schedule.instruction, f" with {schedule.instruction}"
    )
    lines = [f"{_times(schedule.tile[loop] for loop in loops)} tiles{on}{unit}"]
    lines += stage_lines(schedule.stages or 1)
    if hopper.uses_wgmma(schedule):
        lines.append("a producer loads the stages by TMA")
        lines += ["workgroups persist from tile to tile"] if schedule.persistent else []
        lines += ["pairs of workgroups share their loads"] if schedule.cluster == 2 else []
    return {
        "problem": [f"{sizes}; {types}"],
        "schedule": lines,
        "why": _why(product, schedule, chip),
    }


def _why(product: Product, schedule: Schedule, chip: Chip) -> list[str]:
    generic, problem = product.generic, problem_of(product, chip)
    count = problem.batch * prod(
        -(-generic.points([x]) // schedule.tile[x]) for x in (product.m, product.n)
    )
    assumed = f", taking ? as {ASSUMED_EXTENT}" if None in generic.extents else ""
    load = f"{count} workgroups on {chip.compute_units} compute units"
    why = [f"it has the least estimated time: {load}{assumed}"]
    if schedule.instruction == FMA and not instructions_for(problem, chip, False):
        if instructions_for(problem, chip, True):
            why.append("the matrix units truncate f32 to tf32, which needs --allow-tf32")
        else:
            why.append(f"{chip.name} has no matrix instruction for these types")
    if hopper.uses_wgmma(schedule):
        return why
    tested = set[int | None]()
    for name, operand, side in ("A", problem.lhs, product.lhs), ("B", problem.rhs, product.rhs):
        if operand.access_bytes > operand.element_bytes and (read := main_read(product, side)):
            tested.add(contiguous_loop(read.value, read.point))
        if operand.is_shifted(chip):
            why.append(f"the rows of {name} are misaligned, so its loads are shifted")
        elif (width := operand.load_bytes(chip)) < WIDEST_ACCESS:
            why.append(f"the layout of {name} allows only loads of {width} bytes")
    names = {product.m: "M", product.n: "N", product.k: "K"}
    dynamic = [name for x, name in names.items() if x in tested and generic.extents[x] is None]
    is_one_loop = problem.lhs.is_shifted(chip) or problem.rhs.is_shifted(chip)
    if dynamic and not (chip.has_unaligned_loads or is_one_loop):
        count = WIDEST_ACCESS // problem.lhs.element_bytes
        why.append(f"a slower loop runs unless {count} divides {' and '.join(dynamic)}")
    return why


def _times(sizes: Iterable[int | None]) -> str:
    return "x".join("?" if size is None else str(size) for size in sizes)
