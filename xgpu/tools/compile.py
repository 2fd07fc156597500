"""Compiles a function of linalg ops, or one that launches its own kernels, for a GPU."""

import argparse
import sys
from pkgutil import resolve_name
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp

import xgpu
from xgpu.conversions.compilation import compile_kernel
from xgpu.hardware.chips import CHIPS, Vendor
from xgpu.tools.compilation import add_compilation_arguments, compilation_options
from xgpu.tools.errors import CommandError
from xgpu.tools.files import add_file_argument, read_module, write_output
from xgpu.tools.progress import progress_bar


class _Format(NamedTuple):
    emitter: str
    """A function of the module. It is named, since importing them all takes a while."""
    vendor: Vendor | None = None
    has_host_function: bool = False
    """Whether the function takes the whole program instead."""


_FORMATS = {
    "mlir": _Format("xgpu.xdsl_extras.printer:to_mlir"),
    "llvm": _Format("xgpu.targets.llvm_ir:to_llvm_ir"),
    "ptx": _Format("xgpu.targets.ptx:to_ptx", Vendor.NVIDIA),
    "c": _Format("xgpu.targets.c:to_c", Vendor.NVIDIA, has_host_function=True),
    "amdgcn": _Format("xgpu.targets.amdgcn:to_amdgcn", Vendor.AMD),
    "hsaco": _Format("xgpu.targets.amdgcn:to_hsaco", Vendor.AMD),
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
    module = read_module(args.file)
    with progress_bar("compiling") as update:

        def after_pass(step: str, module: ModuleOp) -> None:
            if args.print_after_all:
                _print_step(step, module)
            if update:
                update(description=f"compiling, past {step.partition('{')[0]}")

        kernel = compile_kernel(
            module, args.chip, after_pass=after_pass, **compilation_options(args)
        )
        output = resolve_name(_FORMATS[name].emitter)(
            kernel if _FORMATS[name].has_host_function else kernel.module
        )
    if args.explain:
        print(kernel.explanation.rstrip(), file=sys.stderr)
    write_output(args.output, output)
    return 0


def _print_step(step: str, module: ModuleOp) -> None:
    print(f"// -----// IR Dump After {step} //----- //\n{xgpu.to_mlir(module)}", file=sys.stderr)
