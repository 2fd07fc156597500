"""Says what kernel was made, and why."""

from dataclasses import dataclass
from typing import Self

from xdsl.dialects import gpu, memref, scf
from xdsl.dialects.builtin import MemRefType, ModuleOp
from xdsl.ir import SSAValue

from xgpu.analysis.fusion import FusedContraction
from xgpu.analysis.fusion.model import Computed
from xgpu.dialects.nvgpu import DeviceAsyncCopyOp
from xgpu.hardware.chips import Chip
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.hardware.tiling import (
    ASSUMED_EXTENT,
    Problem,
    Reduction,
    Tiling,
    instructions_for,
    workers_text,
)
from xgpu.transforms.planning import Plan, problem_of
from xgpu.transforms.staged_loops import is_global_load
from xgpu.xdsl_extras.constants import integer_constant


@dataclass(frozen=True)
class Findings:
    """What the passes made of the plan."""

    static_bytes: int = 0
    dynamic_bytes: int = 0
    copies_async: bool = False
    prefetches: bool = False

    @classmethod
    def of(cls, module: ModuleOp) -> Self:
        """For a module whose workgroup memory has just been packed."""
        static = dynamic = 0
        copies_async = prefetches = False
        for op in module.walk():
            if isinstance(op, memref.AllocOp):
                static += SSAValue.get(op, type=MemRefType).type.element_count()
            elif isinstance(op, gpu.LaunchFuncOp) and op.dynamicSharedMemorySize is not None:
                dynamic = integer_constant(op.dynamicSharedMemorySize) or 0
            copies_async |= isinstance(op, DeviceAsyncCopyOp)
            prefetches |= is_global_load(op) and any(
                isinstance(use.operation, scf.YieldOp) for use in op.results[0].uses
            )
        return cls(static, dynamic, copies_async, prefetches)


def explain(
    fused: FusedContraction,
    chip: Chip,
    plan: Plan,
    findings: Findings,
    was_configured: bool,
    bitwidth: int,
) -> str:
    names = _loop_names(fused)
    sizes = zip(names, fused.extents, strict=True)
    types = f"{fused.lhs.access.element} x {fused.rhs.access.element} summed in {fused.accumulator}"
    ops = [each.op.name for each in fused.terms if isinstance(each, Computed) and each.operands]
    memory = findings.dynamic_bytes or findings.static_bytes
    if isinstance(plan.schedule, Tiling):
        schedule, why = _of_tiling(plan.schedule, findings), _why_tiled(fused, chip, plan.schedule)
    else:
        schedule, why = _of_reduction(plan.schedule), ["no element of the matrix is used twice"]
    if was_configured:
        why = ["the function's configuration asks for it", *why[1:]]
    lines = {
        "problem": [f"{', '.join(f'{x} = {_size(size)}' for x, size in sizes)}; {types}"],
        "fused": [", ".join(dict.fromkeys(ops)) or "nothing"],
        "schedule": schedule,
        "grid": [f"{_grid(fused, plan)} x 1 x 1"],
        "block": [" x ".join(map(str, plan.block))],
        "shared memory": [f"{memory} bytes, {'dynamic' if findings.dynamic_bytes else 'static'}"],
        "indices": [f"{bitwidth} bits"],
        "why": why,
    }
    return "".join(
        f"{'' if place else label + ':':<15}{line}\n"
        for label, texts in lines.items()
        for place, line in enumerate(texts)
    )


def _size(extent: int | None) -> str:
    return "?" if extent is None else str(extent)


def _loop_names(fused: FusedContraction) -> list[str]:
    names = {fused.m: "M", fused.n: "N", fused.k: "K"}
    others = [loop for loop in range(len(fused.extents)) if loop not in names]
    if len(others) == 1 and others[0] in fused.parallel:
        names[others[0]] = "batch"
    return [names.get(loop, f"d{loop}") for loop in range(len(fused.extents))]


def _grid(fused: FusedContraction, plan: Plan) -> str:
    names, static, factors = _loop_names(fused), 1, list[str]()
    for loop in fused.parallel:
        if (extent := fused.extents[loop]) is not None:
            static *= -(-extent // plan.tile[loop])
        elif plan.tile[loop] == 1:
            factors.append(names[loop])
        else:
            factors.append(f"ceil({names[loop]} / {plan.tile[loop]})")
    if not factors:
        return str(static)
    return f"({' * '.join(factors if static == 1 else [*factors, str(static)])})"


def _of_tiling(tiling: Tiling, findings: Findings) -> list[str]:
    workers = workers_text(tiling.workers_m, tiling.workers_n, tiling.workers_k)
    unit = f"subgroups with {tiling.instruction.name}" if tiling.instruction else "threads (SIMT)"
    copies = "copies are not overlapped with the computation"
    if findings.copies_async:
        copies = f"cp.async copies in {tiling.stages} stages"
    elif findings.prefetches:
        copies = "the next step is prefetched into registers"
    return [f"{tiling.m}x{tiling.n}x{tiling.k} tiles on {workers} {unit}", copies]


def _of_reduction(each: Reduction) -> list[str]:
    outputs = f"{each.groups}x{each.outputs} outputs a workgroup"
    if each.lanes == 1:
        return [f"{outputs}, each summed by one thread"]
    return [f"{outputs}, each reduced by {each.lanes} threads with shuffles"]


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
