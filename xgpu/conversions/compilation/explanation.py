"""Says what kernel was made of a contraction, and why."""

from dataclasses import dataclass
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp

from xgpu.analysis.fusion import FusedContraction
from xgpu.analysis.fusion.model import Computed
from xgpu.conversions.compilation.launch_text import as_table, launch_lines
from xgpu.dialects.nvgpu import DeviceAsyncCopyOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.layouts import Layout, counts
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.hardware.tiling import (
    ASSUMED_EXTENT,
    Problem,
    Tiling,
    grid_text,
    instructions_for,
)
from xgpu.host.program import Program
from xgpu.transforms.planning import Plan, problem_of
from xgpu.transforms.staged_loops import is_global_load


@dataclass(frozen=True)
class Findings:
    """What the passes made of the plan."""

    copies_async: bool = False
    prefetches: bool = False

    @classmethod
    def of(cls, module: ModuleOp) -> Self:
        """For a module whose workgroup memory has just been packed."""
        copies_async = prefetches = False
        for op in module.walk():
            copies_async |= isinstance(op, DeviceAsyncCopyOp)
            prefetches |= is_global_load(op) and any(
                isinstance(use.operation, scf.YieldOp) for use in op.results[0].uses
            )
        return cls(copies_async, prefetches)


def explain(
    program: Program, fused: FusedContraction, plan: Plan, findings: Findings, was_configured: bool
) -> str:
    names, chip = _loop_names(fused), program.chip
    sizes = zip(names, fused.extents, strict=True)
    types = f"{fused.lhs.access.element} x {fused.rhs.access.element} summed in {fused.accumulator}"
    ops = [each.op.name for each in fused.terms if isinstance(each, Computed) and each.operands]
    if isinstance(plan.schedule, Tiling):
        schedule, why = _of_tiling(plan.schedule, findings), _why_tiled(fused, chip, plan.schedule)
    else:
        schedule, why = _of_reduction(plan.schedule), ["no element of the matrix is used twice"]
    if was_configured:
        why = ["the function's configuration asks for it", *why[1:]]
    (launch,) = program.launch_ops
    lines = {
        "problem": [f"{', '.join(f'{x} = {_size(size)}' for x, size in sizes)}; {types}"],
        "fused": [", ".join(dict.fromkeys(ops)) or "nothing"],
        "schedule": schedule,
        **launch_lines(program, launch),
        "indices": [f"{program.index_bitwidth} bits"],
        "why": why,
    }
    return as_table(lines)


def _size(extent: int | None) -> str:
    return "?" if extent is None else str(extent)


def _loop_names(fused: FusedContraction) -> list[str]:
    names = {fused.m: "M", fused.n: "N", fused.k: "K"}
    others = [loop for loop in range(len(fused.extents)) if loop not in names]
    if len(others) == 1 and others[0] in fused.parallel:
        names[others[0]] = "batch"
    return [names.get(loop, f"d{loop}") for loop in range(len(fused.extents))]


def _of_tiling(tiling: Tiling, findings: Findings) -> list[str]:
    workers = grid_text(tiling.workers)
    unit = f"subgroups with {tiling.instruction.name}" if tiling.instruction else "threads (SIMT)"
    copies = "copies are not overlapped with the computation"
    if findings.copies_async:
        copies = f"cp.async copies in {tiling.stages} stages"
    elif findings.prefetches:
        copies = "the next step is prefetched into registers"
    return [f"{tiling.m}x{tiling.n}x{tiling.k} tiles on {workers} {unit}", copies]


def _of_reduction(layout: Layout) -> list[str]:
    groups, lanes = counts(layout.threads, 2)
    outputs = f"{groups}x{counts(layout.registers, 2)[0]} outputs a workgroup"
    if lanes == 1:
        return [f"{outputs}, each summed by one thread"]
    return [f"{outputs}, each reduced by {lanes} threads with shuffles"]


def _why_tiled(fused: FusedContraction, chip: Chip, tiling: Tiling) -> list[str]:
    problem = problem_of(fused, fused.m, fused.n)
    units = f"{tiling.workgroups(problem)} workgroups on {chip.compute_units} compute units"
    assumed = f", taking ? as {ASSUMED_EXTENT}" if None in fused.extents else ""
    why = [f"it has the least estimated time: {units}{assumed}"]
    if tiling.instruction is None and problem.k and not instructions_for(problem, chip, False):
        if instructions_for(problem, chip, True):
            why.append("the matrix units truncate f32 to tf32, which needs --allow-tf32")
        else:
            why.append(f"{chip.name} has no matrix instruction for these types")
    return why + _costs_of_alignment(fused, chip, problem)


def _costs_of_alignment(fused: FusedContraction, chip: Chip, problem: Problem) -> list[str]:
    costs, tested = list[str](), set[int | None]()
    for factor, operand in ((fused.lhs, problem.lhs), (fused.rhs, problem.rhs)):
        access, width = factor.access, operand.load_bytes(chip)
        if operand.is_shifted(chip):
            costs.append(f"the rows of {access.buffer} are misaligned, so its loads are shifted")
        elif width < WIDEST_ACCESS:
            costs.append(f"the layout of {access.buffer} allows only loads of {width} bytes")
        is_free = access.is_row_major and chip.has_unaligned_loads
        if width > operand.element_bytes and not is_free:
            tested.add(access.loops[-1])
    loops = enumerate(zip(_loop_names(fused), fused.extents, strict=True))
    dynamic = [name for loop, (name, size) in loops if loop in tested and size is None]
    if dynamic and not (problem.lhs.is_shifted(chip) or problem.rhs.is_shifted(chip)):
        count = WIDEST_ACCESS // problem.lhs.element_bytes
        costs.append(f"a slower loop runs unless {count} divides {' and '.join(dynamic)}")
    return costs
