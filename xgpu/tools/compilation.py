"""What `xgpu compile`, `xgpu run` and `xgpu tune` share: the options that shape a kernel."""

import argparse
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from xgpu.hardware.chips import CHIPS, chip_named
from xgpu.tools.errors import CommandError
from xgpu.xdsl_extras.diagnostics import LocatedError


def add_compilation_arguments(
    parser: argparse.ArgumentParser, chip_help: str, *, chip_required: bool = False
) -> None:
    add = parser.add_argument
    add("--chip", type=_chip, required=chip_required, help=f"{chip_help}: {', '.join(CHIPS)}")
    add("--allow-tf32", action="store_true", help="truncate f32 inputs to tf32 for matrix units")
    add(
        "--index-bitwidth",
        type=int,
        choices=(32, 64),
        help="the width of index (default: 32 where the indices are known to fit, else 64)",
    )


def compilation_options(args: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments of `compile_kernel`."""
    return {name: getattr(args, name) for name in ("entry", "allow_tf32", "index_bitwidth")}


@contextmanager
def bad_arguments_reported() -> Generator[None]:
    """The runtime's complaints about arrays are the command's errors."""
    try:
        yield
    except LocatedError:
        raise
    except ValueError as error:
        raise CommandError(str(error)) from error


def _chip(name: str) -> str:
    try:
        return chip_named(name).name
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
