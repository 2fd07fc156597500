"""Runs every function before and after a pipeline, or of two files, on the same inputs.

The exit status is 0 if the results are equal, 1 if they differ or only the second program
faults, and 2 if the check could not run.
"""

import argparse

from xgpu.simulator import check
from xgpu.tools.errors import CommandError
from xgpu.tools.files import add_file_argument, read_module
from xgpu.tools.pipeline import parse_pipeline
from xgpu.tools.simulation import add_simulation_arguments, simulation_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_file_argument(parser)
    parser.add_argument("after", metavar="AFTER", nargs="?", help="the file to compare it with")
    parser.add_argument(
        "-p", "--passes", metavar="PIPELINE", help="compare it with the output of these passes"
    )
    add_simulation_arguments(parser)


def execute(args: argparse.Namespace) -> int:
    if (args.after is None) == (args.passes is None):
        raise CommandError("give either a second file or -p PIPELINE")
    if args.file == args.after == "-":
        raise CommandError("only one of the two files can be standard input")
    passes = parse_pipeline(args.passes or "").steps
    before = read_module(args.file)
    after = passes if args.after is None else read_module(args.after)
    with simulation_options(args, before) as options:
        report = check(before, after, **options)
    print(report)
    return 0 if report.equal else 1
