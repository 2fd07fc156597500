"""The `xgpu` command.

Each subcommand is a module of this package with `add_arguments(parser)` and `execute(args)`,
which returns the exit status. Only the one that is used is imported.
"""

import argparse
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from typing import NamedTuple

from xgpu.tools.errors import ArgumentParser
from xgpu.tools.process import run_command
from xgpu.xdsl_extras.definition.lazy_formats import formats_deferred
from xgpu.xdsl_extras.garbage import collector_paused, freeze_for_good
from xgpu.xdsl_extras.shortcuts import take_shortcuts


class _Subcommand(NamedTuple):
    summary: str
    error_status: int = 1
    makes_garbage: bool = True


_SUBCOMMANDS = {
    "compile": _Subcommand("compile a function to GPU kernels", makes_garbage=False),
    "run": _Subcommand("run a function or kernel on the simulator or a GPU"),
    "check": _Subcommand("check that a pipeline keeps a program's results", error_status=2),
    "tune": _Subcommand("time schedules on a GPU and write the fastest into the file"),
    "layout": _Subcommand("show which lane holds each element of a tile or a matrix instruction"),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Runs xgpu and returns its exit status. Without `argv`, it has the process to itself."""
    words = sys.argv[1:] if argv is None else argv
    name = words[0] if words else ""
    subcommand = _SUBCOMMANDS.get(name, _Subcommand("none"))

    def body() -> int:
        with collector_paused():  # Importing the subcommand makes no garbage.
            if argv is None:
                take_shortcuts()
            args = _parser(name).parse_args(words)
            if argv is None:
                freeze_for_good()
        if argv is None and not subcommand.makes_garbage:
            gc.disable()
        return args.execute(args)

    with formats_deferred():
        return run_command("xgpu", body, subcommand.error_status)


def _parser(chosen: str) -> argparse.ArgumentParser:
    parser = ArgumentParser(
        prog="xgpu", description="Compile, run, check and inspect GPU programs."
    )
    parser.add_argument("--version", action="version", version=f"xgpu {version('xdsl-xgpu')}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, subcommand in _SUBCOMMANDS.items():
        subparser = subparsers.add_parser(name, help=subcommand.summary)
        if name == chosen:
            module = import_module(f"xgpu.tools.{name}")
            subparser.description = module.__doc__
            subparser.set_defaults(execute=module.execute)
            module.add_arguments(subparser)
    return parser


if __name__ == "__main__":
    sys.exit(main())
