"""What `xgpu run` and `xgpu check` share: their options, inputs and progress bar."""

import argparse
from collections.abc import Generator
from contextlib import contextmanager
from typing import Any

from xdsl.dialects.builtin import ModuleOp

from xgpu.simulator.limits import DEFAULT_MAX_STEPS
from xgpu.tools.inputs import read_inputs
from xgpu.tools.progress import progress_bar


def add_simulation_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--entry", metavar="NAME", help="the function or kernel to run")
    add_input_argument(parser, "default: seeded random inputs")
    add("--grid", metavar="X,Y,Z", type=_sizes, help="the number of workgroups")
    add("--block", metavar="X,Y,Z", type=_sizes, help="the threads in a workgroup")
    add(
        "--subgroup-size",
        type=int,
        choices=(32, 64),
        help="the lanes in a subgroup (default: what the ops need, else 32)",
    )
    add(
        "--seed",
        metavar="N",
        type=int,
        default=0,
        help="the seed of the random inputs (default: 0)",
    )
    add(
        "--max-steps",
        metavar="N",
        type=int,
        default=DEFAULT_MAX_STEPS,
        help="stop after this many ops (default: %(default)s)",
    )


def add_input_argument(parser: argparse.ArgumentParser, remark: str) -> None:
    purpose = (
        f"a .npy file or a scalar for the next argument, or a .npz file for several ({remark})"
    )
    parser.add_argument("--input", metavar="X", action="append", help=purpose)


def _sizes(text: str) -> list[int]:
    parts = text.split(",")
    if len(parts) > 3 or not all(part.strip().isdecimal() and int(part) for part in parts):
        raise argparse.ArgumentTypeError(f"expected one to three positive sizes, not '{text}'")
    return [int(part) for part in parts]


@contextmanager
def simulation_options(args: argparse.Namespace, module: ModuleOp) -> Generator[dict[str, Any]]:
    """The keyword arguments of the simulator's `run` and `check`."""
    names = ("entry", "grid", "block", "subgroup_size", "seed", "max_steps")
    inputs = read_inputs(args.input, module, args.entry)
    with progress_bar("simulating") as update:
        yield {name: getattr(args, name) for name in names} | {
            "inputs": inputs,
            "progress": update and (lambda fraction: update(completed=fraction, total=1)),
        }
