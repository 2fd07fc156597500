"""A command's input and output files. `-` stands for standard input or output."""

import argparse
import os
import shutil
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

import xgpu
from xgpu.tools.errors import CommandError
from xgpu.xdsl_extras.limits import MAX_FILE_SIZE
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.verification.verifier import verify


class SourceFile(NamedTuple):
    name: str
    content: bytes
    line_offset: int = 0
    """How many lines come before it, where it is a part of a file."""


def add_file_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="an MLIR file, or - for standard input")


def read_source(path: str) -> SourceFile:
    name = "<stdin>" if path == "-" else path
    try:
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            content = file.read(MAX_FILE_SIZE + 1)
    except OSError as error:
        raise CommandError(f"cannot read '{name}': {error.strerror}") from error
    if len(content) > MAX_FILE_SIZE:
        raise CommandError(f"'{name}' is larger than the limit of {MAX_FILE_SIZE >> 20} MiB")
    return SourceFile(name, content)


def load_module(ctx: Context, source: SourceFile, *, mlir_affine_forms: bool = False) -> ModuleOp:
    """Parses and verifies. Raises `LocatedError`."""
    module = parse_module(
        ctx,
        source.content,
        source.name,
        line_offset=source.line_offset,
        mlir_affine_forms=mlir_affine_forms,
    )
    verify(module)
    return module


def read_module(path: str) -> ModuleOp:
    return load_module(xgpu.context(), read_source(path))


def write_output(path: str, data: str | bytes) -> None:
    """Leaves the file either as it was or with all of `data`."""
    content = data.encode() if isinstance(data, str) else data
    if path in ("-", "/dev/stdout"):
        sys.stdout.flush()
        sys.stdout.buffer.write(content)
        return
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            Path(path).write_bytes(content)  # A device or a pipe must not be replaced.
        else:
            _replace(Path(path).resolve(), content)
    except OSError as error:
        raise CommandError(f"cannot write '{path}': {error.strerror}") from error


def _replace(file: Path, content: bytes) -> None:
    draft = file.with_name(f".xgpu-{os.urandom(8).hex()}")
    try:
        draft.write_bytes(content)
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
