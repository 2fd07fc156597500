"""Runs LLVM's back ends. LLVM ends the process on input that it cannot compile, hence a child."""

import os
import pkgutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Literal, cast

from xgpu.hardware.chips import Chip
from xgpu.targets.device_code import DeviceCode
from xgpu.targets.llvm_ir.module import TRIPLES, write_module
from xgpu.xdsl_extras.diagnostics import LocatedError


def run_tool(
    code: DeviceCode,
    name: str,
    command: Sequence[str | bytes | Path],
    input: bytes = b"",
    environment: Mapping[str, str] | None = None,
) -> bytes:
    """The output of a program that compiles or links `code`."""
    done = subprocess.run(command, input=input, capture_output=True, env=environment)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().splitlines()[:4]
        cause = "\n".join(line[:300] for line in said) or f"exit status {done.returncode}"
        raise LocatedError.at(code.modules[0], f"{name} failed: {cause}")
    return done.stdout


def generate(
    code: DeviceCode,
    chip: Chip,
    kind: Literal["assembly", "object"],
    features: str = "",
    options: Sequence[str] = (),
    processor: str | None = None,
) -> bytes:
    """`processor` is LLVM's name for the chip, where that is not its own."""
    processor = processor or chip.name
    if (spec := find_spec("llvmlite")) is None or spec.origin is None:
        raise LocatedError.at(
            code.modules[0],
            "GPU assembly needs llvmlite, from the extra 'llvm': pip install 'xdsl-xgpu[llvm]'",
        )
    text = write_module(code, chip.vendor, processor, for_assembler=True)
    # The child looks for packages nowhere but where it is told: first where this process has
    # llvmlite from. Its source is passed as text, since xgpu may lie in a zip file.
    folders = [Path(spec.origin).parents[1], *sys.path]
    flags = ["-SP", *["-E"] * sys.flags.ignore_environment]
    source = cast(bytes, pkgutil.get_data("xgpu.targets", "llvmlite_child.py"))
    arguments = [TRIPLES[chip.vendor], processor, features, kind, " ".join(options)]
    command = [sys.executable, *flags, "-c", source, *arguments, *map(str, folders)]
    return run_tool(code, "LLVM", command, text.encode(), os.environ | {"PYTHONPATH": ""})
