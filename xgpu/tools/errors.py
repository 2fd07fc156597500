"""What stops a command, and how that is worded."""

import argparse
import os
import re
from typing import Any, NoReturn

from xdsl.utils.exceptions import DiagnosticException

from xgpu.compatibility import IncompatibleError


class CommandError(Exception):
    """A fault in the command line, or any other that has no place in the input."""


class ArgumentParser(argparse.ArgumentParser):
    def __init__(self, **settings: Any):
        super().__init__(**settings)
        # argparse takes `-1e-3`, `-0x10` and `-inf` for options.
        self._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)

    def error(self, message: str) -> NoReturn:
        raise CommandError(f"{message} (see '{self.prog} --help')")


def wants_traceback() -> bool:
    return os.environ.get("XGPU_TRACEBACK") == "1"


def cause(error: Exception) -> str:
    match error:
        case CommandError() | DiagnosticException() | IncompatibleError():
            return str(error)
        case NotImplementedError() if error.args:  # How xDSL's passes and targets refuse.
            return f"NotImplementedError: {error}"
        case OSError(strerror=str(reason)):
            return reason if error.filename is None else f"{error.filename}: {reason}"
        case MemoryError():
            return "out of memory"
        case _:
            first_line = str(error).partition("\n")[0]  # Some hold a whole module.
            fault = f"{type(error).__name__}: {first_line}".removesuffix(": ")
            return f"internal fault ({fault}); set XGPU_TRACEBACK=1 to see where"
