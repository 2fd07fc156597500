"""What stops a command, and how that is worded."""

import argparse
import os
from typing import NoReturn

from xdsl.utils.exceptions import DiagnosticException


class CommandError(Exception):
    """A fault in the command line, or any other that has no place in the input."""


class ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CommandError(f"{message} (see '{self.prog} --help')")


def wants_traceback() -> bool:
    return os.environ.get("XGPU_TRACEBACK") == "1"


def cause(error: Exception) -> str:
    match error:
        case CommandError() | DiagnosticException():
            return str(error)
        case OSError(strerror=str(reason)):
            return reason if error.filename is None else f"{error.filename}: {reason}"
        case MemoryError():
            return "out of memory"
        case _:
            fault = f"{type(error).__name__}: {error}".removesuffix(": ")
            return f"internal fault ({fault}); set XGPU_TRACEBACK=1 to see where"
