"""Runs a function or kernel on the simulator. With --chip, it is compiled first."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from xgpu.simulator import Outcome, run
from xgpu.simulator.arguments import parameters_of
from xgpu.simulator.functions import Function
from xgpu.simulator.running import find_entry
from xgpu.simulator.values import Array
from xgpu.tools.compilation import add_compilation_arguments
from xgpu.tools.errors import CommandError
from xgpu.tools.files import add_file_argument, read_module, write_output
from xgpu.tools.npy import npy_bytes, npz_bytes
from xgpu.tools.simulation import add_simulation_arguments, simulation_options

_ELEMENTS_SHOWN = 6


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    parser.add_argument(
        "--output",
        metavar="OUT",
        type=Path,
        help="a folder or a .npz file for argN, of each buffer, and resultN (default: a summary)",
    )
    parser.add_argument(
        "--stats",
        action="store_true",
        help="count matrix instructions, bank conflicts and global-memory sectors",
    )
    parser.add_argument(
        "--unchecked",
        action="store_true",
        help="run as a lenient GPU would: fresh memory is zero, and races are only warnings",
    )
    add_simulation_arguments(parser)
    add_compilation_arguments(parser, "compile for this chip first")
    parser.add_argument(
        "--device",
        choices=("simulator", "cuda"),
        default="simulator",
        help="cuda runs the compiled kernel on the GPU, whose chip is then the default",
    )


def execute(args: argparse.Namespace) -> int:
    module = read_module(args.file)
    with simulation_options(args, module) as options:
        options |= {"stats": args.stats, "unchecked": args.unchecked}
        function, outcome = _run(module, args, options)
    print(outcome.printed, end="")
    buffers = [p.position for p in parameters_of(function) if p.is_buffer]
    arrays = {f"arg{n}": outcome.arguments[n] for n in buffers}
    arrays |= {f"result{n}": result for n, result in enumerate(outcome.results)}
    if args.output is None:
        for name, array in arrays.items():
            print(f"{name}: {_summary(array)}")
    elif args.output.suffix.lower() == ".npz" and not args.output.is_dir():
        args.output.parent.mkdir(parents=True, exist_ok=True)
        write_output(str(args.output), npz_bytes(arrays))
    else:
        # An array may be mapped from one of the files that are about to be written.
        files = {args.output / f"{name}.npy": npy_bytes(array) for name, array in arrays.items()}
        args.output.mkdir(parents=True, exist_ok=True)
        for file, content in files.items():
            write_output(str(file), content)
    if outcome.stats is not None:
        print(outcome.stats)
    return 0


def _run(
    module: ModuleOp, args: argparse.Namespace, options: dict[str, Any]
) -> tuple[Function, Outcome]:
    if args.chip or args.device == "cuda":
        from xgpu.tools.run_compiled import run_compiled  # It loads the whole compiler.

        return run_compiled(module, args, options)
    if args.allow_tf32 or args.index_bitwidth:
        raise CommandError("--allow-tf32 and --index-bitwidth need --chip")
    return find_entry(module, args.entry, options["inputs"]), run(module, **options)


def _summary(array: Array) -> str:
    first = ", ".join(map(str, array.flat[:_ELEMENTS_SHOWN]))
    if array.ndim == 0:
        return f"{array.dtype} = {first}"
    heading = f"{array.dtype}{list(array.shape)} = "
    if array.size <= _ELEMENTS_SHOWN:
        return f"{heading}[{first}]"
    with np.errstate(all="ignore"):
        mean = array.astype(np.float64).mean()
        return f"{heading}[{first}, ...], min {array.min()!s}, max {array.max()!s}, mean {mean:.6g}"
