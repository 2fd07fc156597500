"""Compiles one function of a module, and gathers what its callers need."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from xgpu.conversions.compilation.entry import extracted, find_function
from xgpu.conversions.compilation.interface import lower_program
from xgpu.conversions.compilation.launch_text import explain_launches
from xgpu.conversions.compilation.pipeline import CompilePipeline
from xgpu.conversions.to_llvm import LoweringPipeline
from xgpu.hardware.chips import chip_named
from xgpu.host.program import Program
from xgpu.xdsl_extras.scoped import deep_recursion

AfterPass = Callable[[str, ModuleOp], None]


@deep_recursion
def compile_kernel(
    module: ModuleOp,
    chip: str,
    *,
    entry: str | None = None,
    allow_tf32: bool = False,
    index_bitwidth: int | None = None,
    after_pass: AfterPass | None = None,
) -> Program:
    """Runs `xgpu-compile` on a copy of the function, which `entry` names if there are several.

    Raises `LocatedError` for a function that cannot be compiled, and `ValueError` for an unknown
    chip.
    """
    target, function = chip_named(chip), find_function(module, entry)
    pipeline = CompilePipeline(chip=chip, allow_tf32=allow_tf32, index_bitwidth=index_bitwidth)
    module = extracted(function)

    def run(step: ModulePass) -> None:
        step.apply(Context(), module)
        if after_pass is not None:
            after_pass(str(step.pipeline_pass_spec()), module)

    steps = pipeline.steps(module)
    while not isinstance(step := next(steps), LoweringPipeline):
        run(step)
    program = lower_program(module, function.sym_name.data, target, step, run)
    return replace(program, explanation=explain_launches(program))
