"""A command as a process: its exit status, and standard streams that may be closed or full."""

import io
import os
import sys
from collections.abc import Callable
from typing import Any

from xgpu.tools.errors import CommandError, cause, wants_traceback
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.scoped import deep_recursion
from xgpu.xdsl_fixes import fixes

INTERRUPTED = 130


@deep_recursion
@fixes
def run_command(program: str, body: Callable[[], int], error_status: int = 1) -> int:
    """The exit status of `body`. Setting XGPU_TRACEBACK=1 lets its exceptions through."""
    prepare_streams()
    try:
        try:
            return body()
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # The reader has left, as `head` does.
        return error_status
    except Exception as error:
        if wants_traceback():
            raise
        show_error(program, error)
        return error_status


def show_error(program: str, error: Exception) -> None:
    message = error if isinstance(error, LocatedError) else f"{program}: error: {cause(error)}"
    print(message, file=sys.stderr)


def prepare_streams() -> None:
    """Makes a standard stream that is closed or full fail with a short error, and only once."""
    # Python leaves a closed stream as None. Opened the wrong way round, it fails when it is used.
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY), "r")
    if sys.stdout is None:
        sys.stdout = _checked_output(os.open(os.devnull, os.O_RDONLY), "utf-8")
    elif sys.stdout is sys.__stdout__ and not sys.stdout.isatty():
        sys.stdout.flush()
        sys.stdout = _checked_output(sys.stdout.fileno(), sys.stdout.encoding)
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")


def _checked_output(descriptor: int, encoding: str) -> io.TextIOWrapper:
    file = _StandardOutput(descriptor, "w", closefd=False)
    return io.TextIOWrapper(io.BufferedWriter(file), encoding, "backslashreplace")


class _StandardOutput(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            # The rest is dropped. Python would try it again on its way out, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if isinstance(error, BrokenPipeError):
                raise
            raise CommandError(f"cannot write '<stdout>': {error.strerror}") from error
