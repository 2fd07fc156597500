"""Times candidate schedules on a CUDA GPU, and writes the fastest into the file."""

import argparse
import sys
from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp
from xdsl.ir import Operation

import xgpu
from xgpu.conversions.compilation import compile_kernel, find_function
from xgpu.conversions.compilation.tuning import candidate_schedules, set_schedule
from xgpu.dialects.tile import Schedule, ScheduleAttr
from xgpu.host.program import Program
from xgpu.runtime import Kernel
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator.values import Array
from xgpu.tools.compilation import (
    add_compilation_arguments,
    bad_arguments_reported,
    compilation_options,
)
from xgpu.tools.errors import CommandError
from xgpu.tools.files import add_file_argument, load_module, read_source, write_output
from xgpu.tools.inputs import read_inputs
from xgpu.tools.kernel_inputs import arguments_for, inputs_for, source_function
from xgpu.tools.simulation import add_input_argument
from xgpu.tools.tune.editing import with_attributes_of
from xgpu.xdsl_extras.diagnostics import LocatedError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    add_compilation_arguments(parser, "what to compile for, by default the GPU's own chip")
    add = parser.add_argument
    add("-o", dest="output", metavar="OUT", help="write here, and leave FILE as it is")
    add("--entry", metavar="NAME", help="the function to tune, if there are several")
    add_input_argument(parser, "dynamic sizes need them")


def execute(args: argparse.Namespace) -> int:
    ctx, source = xgpu.context(), read_source(args.file)
    module = load_module(ctx, source)
    chip = args.chip or installed_chip().name
    candidates = candidate_schedules(module, chip, entry=args.entry, allow_tf32=args.allow_tf32)
    if not candidates:
        message = (
            "it has no contraction or other reduction of linalg, so it has no schedule to tune"
        )
        raise LocatedError.at(find_function(module, args.entry), message)
    untuned = compile_kernel(module, chip, **compilation_options(args))
    if args.input is None and _has_dynamic_sizes(untuned):
        raise CommandError("the best schedule depends on the sizes, so give arrays with --input")
    function = source_function(module, args.entry)
    given = read_inputs(args.input, module, args.entry)
    inputs = arguments_for(function, untuned, inputs_for(function, given))

    untuned_seconds = _time(untuned, inputs, "as the file is")
    seconds = untuned_seconds
    for op, schedules in candidates.items():
        seconds = _keep_fastest(module, chip, args, op, schedules, inputs, seconds)
    output = args.output or args.file
    if seconds < untuned_seconds:
        content = with_attributes_of(ctx, source.content.decode(), module).encode()
        verdict = f"wrote a schedule that is {untuned_seconds / seconds:.2f} times as fast"
    else:
        content, verdict = source.content, "no candidate is faster than the file as it is"
    if output == args.file != "-" and read_source(args.file) != source:
        raise CommandError(f"'{args.file}' changed during tuning, so nothing was written")
    if output != args.file or output == "-" or content != source.content:
        write_output(output, content)
    print(verdict, file=sys.stderr)
    return 0


def _has_dynamic_sizes(program: Program) -> bool:
    types = program.argument_types
    return any(isinstance(each, MemRefType) and DYNAMIC_INDEX in each.get_shape() for each in types)


def _keep_fastest(
    module: ModuleOp,
    chip: str,
    args: argparse.Namespace,
    op: Operation,
    schedules: Sequence[Schedule],
    inputs: Sequence[Array],
    seconds: float,
) -> float:
    """Leaves the op as it is unless a schedule beats that time, and returns the best one."""
    best = dict(op.attributes)
    for schedule in schedules:
        set_schedule(op, schedule)
        program = compile_kernel(module, chip, **compilation_options(args))
        if (time := _time(program, inputs, str(ScheduleAttr(schedule)))) < seconds:
            best, seconds = dict(op.attributes), time
    op.attributes = best
    return seconds


def _time(program: Program, inputs: Sequence[Array], label: str) -> float:
    with bad_arguments_reported():
        seconds = Kernel(program).time(*inputs)
    print(f"{seconds * 1e6:10.1f} us  {label}", file=sys.stderr)
    return seconds
