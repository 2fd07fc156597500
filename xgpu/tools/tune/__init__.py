"""Checks and times candidate schedules on a CUDA GPU, and writes the fastest into the file."""

import argparse
import sys

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType

import xgpu
from xgpu.conversions.compilation import compile_kernel
from xgpu.conversions.compilation.tuning import candidate_schedules
from xgpu.dialects.tile import ScheduleAttr
from xgpu.host.program import Program
from xgpu.runtime.cuda.launcher import installed_chip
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
from xgpu.tuning import Trial, tune
from xgpu.xdsl_extras.positions import locate, span_of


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
    options, function = compilation_options(args), source_function(module, args.entry)
    untuned = compile_kernel(module, chip, **options)
    is_tunable = bool(
        candidate_schedules(module, chip, entry=args.entry, allow_tf32=args.allow_tf32)
    )
    if args.input is None and is_tunable and _has_dynamic_sizes(untuned):
        raise CommandError("the best schedule depends on the sizes, so give arrays with --input")
    given = read_inputs(args.input, module, args.entry)
    inputs = arguments_for(function, untuned, inputs_for(function, given))
    with bad_arguments_reported():
        tuned = tune(module, *inputs, chip=chip, on_trial=_print_trial, **options)
    output = args.output or args.file
    if tuned.speedup > 1:
        content = with_attributes_of(ctx, source.content.decode(), tuned.module).encode()
        verdict = f"wrote a schedule that is {tuned.speedup:.2f} times as fast"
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


def _print_trial(trial: Trial) -> None:
    time = "left out" if trial.seconds is None else f"{trial.seconds * 1e6:.1f} us"
    lines = ", ".join(str(locate(span).line) for op in trial.ops if (span := span_of(op)))
    what = f"line {lines}: {ScheduleAttr(trial.schedule)}" if trial.schedule else "as the file is"
    print(f"{time:>13}  {what}" + (f": {trial.error}" if trial.error else ""), file=sys.stderr)
