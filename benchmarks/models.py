"""Compiles whole models through `torch.compile`, cold and then from xgpu's cache.

With `--check` it runs them with their trained weights, and compares them with eager PyTorch.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from typing import Any

import torch
from measuring import print_heading, print_row
from model_zoo import MODELS, TINY, Model, first_output

import xgpu

_TOLERANCE = 0.02
"""Of the largest error, over the largest value."""


class _Compiled(BaseException):
    """Leaves a call before its kernels run."""


def _length_of(model: Model) -> int:
    return 224 if model.takes_images else 24


def time_compile(model: Model, chip: str) -> None:
    """Prints the CPU seconds of the whole of `torch.compile`, and those within xgpu."""
    compile, module = xgpu.compile, model.load()

    def now() -> float:
        return sum(os.times()[:4])

    def timed(*arguments: Any, **options: Any) -> None:
        entered = now()
        kernel = compile(*arguments, **options)
        assert kernel.assembly
        print(json.dumps([now() - start, now() - entered, len(kernel.launches())]))
        raise _Compiled

    xgpu.compile, x, start = timed, model.input(1, _length_of(model)), now()
    with suppress(_Compiled):
        torch.compile(first_output(module), backend="xgpu", fullgraph=True, options={"chip": chip})(
            x
        )


def compare_times(names: list[str], chip: str) -> None:
    print_heading(
        f"CPU time to compile for {chip}. The rest of the total is PyTorch's and torch-mlir's:",
        *(
            "Model",
            "Launches",
            "Cold, in all",
            "Cold, in xgpu",
            "Cached, in all",
            "Cached, in xgpu",
        ),
        "Ratio in xgpu",
    )
    for name in names:
        with tempfile.TemporaryDirectory() as cache:
            command = [sys.executable, __file__, name, "--chip", chip, "--cache", cache]
            cold, cached = (json.loads(subprocess.check_output(command)) for _ in range(2))
        times = (f"{each:.2f} s" for each in (*cold[:2], *cached[:2]))
        print_row(name, cold[2], *times, f"{cached[1] / cold[1]:.3f}")


def check(name: str, model: Model, options: dict[str, str]) -> bool:
    """A language model gets two lengths, of which the second makes its sizes dynamic."""
    torch.compiler.reset()
    compiled = torch.compile(
        first_output(model.load(is_trained=True)), backend="xgpu", fullgraph=True, options=options
    )
    exact, errors = first_output(model.load(is_trained=True).float()), list[float]()
    for length in [224] if model.takes_images else [24, 41]:
        expected = exact(x.float() if (x := model.input(1, length)).is_floating_point() else x)
        errors.append(float((compiled(x) - expected).abs().max() / expected.abs().max()))
        print_row(name, length, f"{errors[-1]:.1e}")
    return all(each <= _TOLERANCE for each in errors)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="MODEL", help=", ".join(MODELS))
    parser.add_argument("--chip", default="sm_90")
    parser.add_argument("--check", metavar="DEVICE", choices=("cuda", "simulator"))
    parser.add_argument("--quick", action="store_true", help="only a tiny model")
    parser.add_argument("--cache", metavar="FOLDER", help="only compile once, with this cache")
    args, models = parser.parse_args(), MODELS | {"tiny": TINY}
    names = args.names or (["tiny"] if args.quick else list(MODELS))
    if args.check:
        print_heading("Beside eager PyTorch in f32:", "Model", "Length", "Relative error")
        options = {"chip": args.chip, "device": args.check}
        return sum(not check(name, models[name], options) for name in names)
    if args.cache:
        os.environ["XGPU_CACHE"] = args.cache
        time_compile(models[names[0]], args.chip)
    else:
        compare_times(names, args.chip)
    return 0


if __name__ == "__main__":
    sys.exit(main())
