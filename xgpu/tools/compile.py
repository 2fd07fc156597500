"""Compiles a function of linalg ops, or one that launches its own kernels, for a GPU."""

import argparse
import sys
from operator import attrgetter
from pkgutil import resolve_name
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

import xgpu
from xgpu.cache import Options, Text, executable_for
from xgpu.hardware.chips import CHIPS, Vendor
from xgpu.tools.compilation import add_compilation_arguments, compilation_options
from xgpu.tools.errors import CommandError
from xgpu.tools.files import add_file_argument, read_source, write_output
from xgpu.tools.progress import progress_bar


class _Format(NamedTuple):
    part: str
    """Of the executable."""
    emitter: str | None
    """A function of that part. It is named, since importing them all takes a while."""
    vendor: Vendor | None = None


_FORMATS = {
    "mlir": _Format("program.module", "xgpu.xdsl_extras.printer:to_mlir"),
    "llvm": _Format("program.module", "xgpu.targets.llvm_ir:to_llvm_ir"),
    "ptx": _Format("assembly", None, Vendor.NVIDIA),
    "c": _Format("program", "xgpu.targets.c:to_c", Vendor.NVIDIA),
    "amdgcn": _Format("assembly", None, Vendor.AMD),
    "hsaco": _Format("program.module", "xgpu.targets.amdgcn:to_hsaco", Vendor.AMD),
}
_ASSEMBLY = {Vendor.NVIDIA: "ptx", Vendor.AMD: "amdgcn"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    add_compilation_arguments(parser, "what to compile for", chip_required=True)
    add = parser.add_argument
    add(
        "--emit",
        choices=_FORMATS,
        help="the format (default: assembly); c holds the host function too; hsaco needs ld.lld",
    )
    add(
        "-o",
        dest="output",
        metavar="OUT",
        default="-",
        help="where to write (default: stdout)",
    )
    add("--entry", metavar="NAME", help="the function to compile, if there are several")
    add("--explain", action="store_true", help="print the launches and why, on standard error")
    add("--print-after-all", action="store_true", help="print each step's IR on standard error")


def execute(args: argparse.Namespace) -> int:
    vendor = CHIPS[args.chip].vendor
    name = args.emit or _ASSEMBLY[vendor]
    if _FORMATS[name].vendor not in (None, vendor):
        usable = [each for each in _FORMATS if _FORMATS[each].vendor in (None, vendor)]
        raise CommandError(f"there is no {name} for {args.chip}; it can emit {', '.join(usable)}")
    if name == "hsaco" and args.output == "-" and sys.stdout.isatty():
        raise CommandError("an hsaco is binary; name a file for it with -o")
    # Reading may wait for a user who types on the same terminal.
    source = read_source(args.file)
    with progress_bar("compiling") as update:

        def after_pass(step: str, module: ModuleOp) -> None:
            if args.print_after_all:
                _print_step(step, module)
            if update:
                update(description=f"compiling, past {step.partition('{')[0]}")

        text, options = Text(source.content, source.name), compilation_options(args)
        executable = executable_for(
            text, Options(args.chip, **options), after_pass, use_cache=not args.print_after_all
        )
        output = attrgetter(_FORMATS[name].part)(executable)
        if emitter := _FORMATS[name].emitter:
            output = resolve_name(emitter)(output)
    if args.explain:
        print(executable.explanation.rstrip(), file=sys.stderr)
    write_output(args.output, output)
    return 0


def _print_step(step: str, module: ModuleOp) -> None:
    print(f"// -----// IR Dump After {step} //----- //\n{xgpu.to_mlir(module)}", file=sys.stderr)
