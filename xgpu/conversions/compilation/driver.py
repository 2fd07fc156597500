"""Compiles one function of a module, and gathers what its callers need."""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from xgpu.analysis.fusion import fuse
from xgpu.conversions.compilation.explanation import Findings, explain
from xgpu.conversions.compilation.kernel import CompiledKernel
from xgpu.conversions.compilation.pipeline import CompilePipeline
from xgpu.dialects.iree.codegen import CompilationInfoAttr
from xgpu.hardware.chips import chip_named
from xgpu.transforms.planning import (
    candidates,
    configure,
    is_configured,
    read_plan,
    with_contractions,
)
from xgpu.transforms.workgroup_memory import PackWorkgroupMemoryPass
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.symbols import symbol_path


def compile_kernel(
    module: ModuleOp,
    chip: str,
    *,
    entry: str | None = None,
    allow_tf32: bool = False,
    index_bitwidth: int | None = None,
    configuration: CompilationInfoAttr | None = None,
    after_pass: Callable[[str, ModuleOp], None] | None = None,
) -> CompiledKernel:
    """Runs `xgpu-compile` on a copy of the function, which `entry` names if there are several.

    A `configuration` takes the place of the function's own. Raises `LocatedError` for a function
    that cannot be compiled, and `ValueError` for an unknown chip.
    """
    pipeline = CompilePipeline(chip=chip, allow_tf32=allow_tf32, index_bitwidth=index_bitwidth)
    record = chip_named(chip)
    function = find_function(module, entry).clone()
    module, fused = ModuleOp([function]), fuse(function)
    if configuration is not None:
        configure(fused, configuration)
    was_configured, bitwidth = is_configured(fused), pipeline.bitwidth_for(fused)

    def run(step: ModulePass) -> None:
        step.apply(Context(), module)
        if after_pass is not None:
            after_pass(str(step.pipeline_pass_spec()), module)

    steps = pipeline.steps(module)
    run(next(steps))
    plan = read_plan(fused, record, allow_tf32)
    findings = Findings()
    for step in steps:
        run(step)
        if isinstance(step, PackWorkgroupMemoryPass):
            findings = Findings.of(module)
    return CompiledKernel(
        module,
        record,
        function.sym_name.data,
        plan.block,
        findings.dynamic_bytes,
        bitwidth,
        fused.parameters,
        tuple(map(fused.parameters.index, fused.results)),
        explain(fused, record, plan, findings, was_configured, bitwidth),
        tuple(fused.accesses()),
        {loop: plan.tile[loop] for loop in fused.parallel},
    )


def candidate_configurations(
    module: ModuleOp, chip: str, *, entry: str | None = None, allow_tf32: bool = False
) -> list[CompilationInfoAttr]:
    """The configurations worth timing on the chip, with the default first."""
    return candidates(fuse(find_function(module, entry)), chip_named(chip), allow_tf32)


def set_configuration(
    module: ModuleOp, configuration: CompilationInfoAttr, *, entry: str | None = None
) -> None:
    """Writes it into the function, in the place of any that is there."""
    configure(fuse(find_function(module, entry)), configuration)


def find_function(module: ModuleOp, entry: str | None) -> FuncOp:
    """The one to compile. `entry` is its name or its path, as in `outer::matmul`."""
    choices = [op for op in module.walk() if isinstance(op, FuncOp)]
    if entry is None:
        choices = found = with_contractions(choices, module)
    else:
        name = entry.removeprefix("@")
        by_path = [each for each in choices if symbol_path(each) == name]
        found = by_path[:1] or [each for each in choices if each.sym_name.data == name]
    if len(found) == 1:
        return found[0]
    names = ", ".join(f"@{symbol_path(each)}" for each in (found or choices)[:20])
    problem = "--entry must name the function" if found else f"there is no function '{entry}'"
    raise LocatedError.at(module, f"{problem}; the choice is {names}")
