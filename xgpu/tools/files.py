"""A command's input and output files. `-` stands for standard input or output."""

import argparse
import errno
import io
import os
import re
import shutil
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from xgpu.tools.errors import CommandError
from xgpu.xdsl_extras.limits import exceeded_size_limit, read_within_limits
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.plugin_context import context
from xgpu.xdsl_extras.verification.verifier import verify

_DESCRIPTOR = re.compile(r"/dev/stderr|(?:/dev|/proc/self)/fd/(\d{1,9})")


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
            content = read_within_limits(file)
    except OSError as error:
        raise CommandError(f"cannot read '{name}': {error.strerror}") from error
    if limit := exceeded_size_limit(content):
        raise CommandError(f"'{name}' is larger than {limit}")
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
    return load_module(context(), read_source(path))


def is_worth_writing(output: str, source: str, parts: int, printed_parts: int) -> bool:
    """A part whose error was expected prints nothing, which must not cost the user a file."""
    if printed_parts == parts or not os.path.isfile(output):
        return True
    read = os.fstat(0) if source == "-" else os.stat(source)
    return printed_parts > 0 and not os.path.samestat(read, os.stat(output))


def write_output(path: str, data: str | bytes) -> None:
    """Leaves the file either as it was or with all of `data`."""
    content = data.encode() if isinstance(data, str) else data
    sys.stdout.flush()
    if path in ("-", "/dev/stdout"):
        sys.stdout.buffer.write(content)
        return
    try:
        if (descriptor := _DESCRIPTOR.fullmatch(path)) is not None:
            # Even if it leads to a file, whoever opened that goes on writing to it.
            with open(int(descriptor[1] or 2), "wb", closefd=False) as stream:
                stream.write(content)
        elif os.path.isfile(path):
            _rewrite(Path(path).resolve(), content)
        elif _is_missing(path):
            _replace(Path(path).resolve(), content, None)
        else:
            with open(path, "wb") as stream:  # A device or a pipe must not be replaced.
                stream.write(content)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise CommandError(f"cannot write '{path}': {error.strerror}") from error


def _is_missing(path: str) -> bool:
    """Whether it names a file that could be made, perhaps through a symbolic link."""
    try:
        os.stat(path)
    except FileNotFoundError:
        return os.path.basename(path) != ""
    return False


def _rewrite(file: Path, content: bytes) -> None:
    """Replaces the file if a new one can be all that it was, and else writes over it."""
    with file.open("r+b", buffering=0) as stream:  # This is what refuses a read-only file.
        old = os.fstat(stream.fileno())
        try:
            if old.st_nlink == 1:
                return _replace(file, content, old)
        except OSError as error:
            # The folder is closed to us, the file is someone else's, or it is a mount point.
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY):
                raise
        before = stream.readall()
        try:
            _overwrite(stream, content)
        except BaseException:
            _overwrite(stream, before)
            raise


def _overwrite(stream: io.FileIO, content: bytes) -> None:
    """The file is cut last, so that the space to put its old content back stays its own."""
    stream.seek(0)
    rest = memoryview(content)
    while rest:
        rest = rest[stream.write(rest) :]
    stream.truncate()


def _replace(file: Path, content: bytes, old: os.stat_result | None) -> None:
    draft = file.with_name(f".xgpu-{os.urandom(8).hex()}")
    try:
        with draft.open("xb") as stream:
            if old is not None:
                if not _has_owner(draft.stat(), old):
                    os.chown(draft, old.st_uid, old.st_gid)
                shutil.copystat(file, draft)
                os.utime(draft)
            stream.write(content)
        draft.replace(file)
    finally:
        with suppress(OSError):
            draft.unlink()


def _has_owner(new: os.stat_result, old: os.stat_result) -> bool:
    return (new.st_uid, new.st_gid) == (old.st_uid, old.st_gid)
