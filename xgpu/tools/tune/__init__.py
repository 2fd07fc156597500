"""Times candidate schedules on a CUDA GPU, and writes the fastest into the file."""

import argparse
import sys
from collections.abc import Sequence

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp

import xgpu
from xgpu.conversions.compilation import (
    candidate_configurations,
    compile_kernel,
    set_configuration,
)
from xgpu.dialects.iree.codegen import CompilationInfoAttr
from xgpu.host.program import Program
from xgpu.runtime.calls import Binder
from xgpu.runtime.cuda.launcher import Launcher, installed_chip
from xgpu.simulator.values import Array
from xgpu.tools.compilation import (
    add_compilation_arguments,
    bad_arguments_reported,
    compilation_options,
)
from xgpu.tools.errors import CommandError
from xgpu.tools.files import add_file_argument, load_module, read_source, write_output
from xgpu.tools.kernel_inputs import arguments_for, inputs_for, source_function
from xgpu.tools.simulation import add_input_argument, read_inputs
from xgpu.tools.tune.editing import with_attributes_of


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
    candidates = candidate_configurations(
        module, chip, entry=args.entry, allow_tf32=args.allow_tf32
    )
    untuned = compile_kernel(module, chip, **compilation_options(args))
    if args.input is None and _has_dynamic_sizes(untuned):
        raise CommandError("the best schedule depends on the sizes, so give arrays with --input")
    function = source_function(module, args.entry)
    inputs = arguments_for(function, untuned, inputs_for(function, read_inputs(args)))

    untuned_seconds = _time(untuned, inputs, "as the file is")
    best, seconds = _fastest(module, chip, args, candidates, inputs)
    output = args.output or args.file
    if seconds < untuned_seconds:
        set_configuration(module, best, entry=args.entry)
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


def _fastest(
    module: ModuleOp,
    chip: str,
    args: argparse.Namespace,
    candidates: Sequence[CompilationInfoAttr],
    inputs: Sequence[Array],
) -> tuple[CompilationInfoAttr, float]:
    timed: list[tuple[CompilationInfoAttr, float]] = []
    for each in candidates:
        kernel = compile_kernel(module, chip, configuration=each, **compilation_options(args))
        timed.append((each, _time(kernel, inputs, _label(each))))
    return min(timed, key=lambda pair: pair[1])


def _label(configuration: CompilationInfoAttr) -> str:
    translation = configuration.translation_info
    settings = (f"{key} = {value}" for key, value in translation.configuration.data.items())
    tile = configuration.lowering_config.tile_sizes[0]
    return ", ".join([f"tile {tile}", f"workgroup {translation.workgroup_shape}", *settings])


def _time(program: Program, inputs: Sequence[Array], label: str) -> float:
    with bad_arguments_reported():
        call = Binder(program).bind(inputs)
    seconds = Launcher(program).time_on_copies(call)
    print(f"{seconds * 1e6:10.1f} us  {label}", file=sys.stderr)
    return seconds
