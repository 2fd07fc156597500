"""Compiles one function of a module, and gathers what its callers need."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from xgpu.analysis.fusion import FusedContraction, fuse
from xgpu.conversions.compilation.entry import extracted, find_function, launches_kernels
from xgpu.conversions.compilation.explanation import Findings, explain
from xgpu.conversions.compilation.interface import lower_program
from xgpu.conversions.compilation.launch_text import explain_launches
from xgpu.conversions.compilation.pipeline import CompilePipeline
from xgpu.conversions.linalg_to_gpu.host import host_parameters
from xgpu.conversions.to_llvm import LoweringPipeline
from xgpu.dialects.iree.codegen import CompilationInfoAttr
from xgpu.hardware.chips import chip_named
from xgpu.host.checking import has_dynamic_layout
from xgpu.host.planner import Planner, UnknownArgument
from xgpu.host.program import Access, Program
from xgpu.transforms.planning import candidates, configure, is_configured, read_plan
from xgpu.transforms.workgroup_memory import PackWorkgroupMemoryPass
from xgpu.xdsl_extras.diagnostics import LocatedError

AfterPass = Callable[[str, ModuleOp], None]


def compile_kernel(
    module: ModuleOp,
    chip: str,
    *,
    entry: str | None = None,
    allow_tf32: bool = False,
    index_bitwidth: int | None = None,
    configuration: CompilationInfoAttr | None = None,
    after_pass: AfterPass | None = None,
) -> Program:
    """Runs `xgpu-compile` on a copy of the function, which `entry` names if there are several.

    A `configuration` takes the place of a contraction's own. Raises `LocatedError` for a function
    that cannot be compiled, and `ValueError` for an unknown chip.
    """
    chip_named(chip)
    pipeline = CompilePipeline(chip=chip, allow_tf32=allow_tf32, index_bitwidth=index_bitwidth)
    function = find_function(module, entry)
    if launches_kernels(function):
        program = _with_own_kernels(function, pipeline, after_pass)
    else:
        program = _of_contraction(function, pipeline, configuration, after_pass)
    # What would stop every call is an error now.
    if not any(map(has_dynamic_layout, program.argument_types)):
        with suppress(UnknownArgument):
            Planner(program).static_plan()
    return program


def _with_own_kernels(
    function: FuncOp, pipeline: CompilePipeline, after_pass: AfterPass | None
) -> Program:
    module = extracted(function)
    run = _runner(module, after_pass)
    lowering = _run_until_lowering(pipeline.own_kernel_steps(module), run)
    name, chip = function.sym_name.data, chip_named(pipeline.chip)
    program = lower_program(module, name, chip, lowering, run)
    return replace(program, explanation=explain_launches(program))


def _of_contraction(
    function: FuncOp,
    pipeline: CompilePipeline,
    configuration: CompilationInfoAttr | None,
    after_pass: AfterPass | None,
) -> Program:
    function, chip = function.clone(), chip_named(pipeline.chip)
    module, fused = ModuleOp([function]), fuse(function)
    if configuration is not None:
        configure(fused, configuration)
    was_configured, findings, run = is_configured(fused), Findings(), _runner(module, after_pass)

    def run_and_look(step: ModulePass) -> None:
        nonlocal findings
        run(step)
        if isinstance(step, PackWorkgroupMemoryPass):
            findings = Findings.of(module)

    steps = pipeline.contraction_steps(module)
    run(next(steps))
    plan = read_plan(fused, chip, pipeline.allow_tf32)
    lowering = _run_until_lowering(steps, run_and_look)
    accesses = [Access(each.is_written, each.alignment) for each in fused.parameters]
    program = lower_program(module, function.sym_name.data, chip, lowering, run, accesses)
    program = replace(program, argument_names=tuple(map(str, host_parameters(fused))))
    return replace(program, explanation=explain(program, fused, plan, findings, was_configured))


def _runner(module: ModuleOp, after_pass: AfterPass | None) -> Callable[[ModulePass], None]:
    def run(step: ModulePass) -> None:
        step.apply(Context(), module)
        if after_pass is not None:
            after_pass(str(step.pipeline_pass_spec()), module)

    return run


def _run_until_lowering(
    steps: Iterator[ModulePass], run: Callable[[ModulePass], None]
) -> LoweringPipeline:
    while not isinstance(step := next(steps), LoweringPipeline):
        run(step)
    return step


def candidate_configurations(
    module: ModuleOp, chip: str, *, entry: str | None = None, allow_tf32: bool = False
) -> list[CompilationInfoAttr]:
    """The configurations worth timing on the chip, with the default first."""
    return candidates(_contraction(module, entry), chip_named(chip), allow_tf32)


def set_configuration(
    module: ModuleOp, configuration: CompilationInfoAttr, *, entry: str | None = None
) -> None:
    """Writes it into the function, in the place of any that is there."""
    configure(_contraction(module, entry), configuration)


def _contraction(module: ModuleOp, entry: str | None) -> FusedContraction:
    if launches_kernels(function := find_function(module, entry)):
        raise LocatedError.at(
            function, "it launches its own kernels, so it has no schedule to tune"
        )
    return fuse(function)
