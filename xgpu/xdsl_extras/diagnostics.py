"""Errors and remarks in MLIR's form: `file:line:col: severity: message`."""

from __future__ import annotations

import re
import sys
from collections.abc import Generator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

from xdsl.dialects.builtin import UnregisteredOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException
from xdsl.utils.lexer import Span

from xgpu.xdsl_extras.positions import locate, span_of

Severity = Literal["error", "warning", "remark", "note"]

_EXCERPT_REACH = 200
"""How many characters of a source line are shown on each side of the caret."""


@dataclass(frozen=True)
class Diagnostic:
    severity: Severity
    message: str
    span: Span[Any] | None
    notes: Sequence[Diagnostic] = ()

    @staticmethod
    def at(
        op: Operation, severity: Severity, message: str, notes: Sequence[Diagnostic] = ()
    ) -> Diagnostic:
        return Diagnostic(severity, message, span_of(op), notes)

    def __str__(self) -> str:
        """One line, and one for each note. An error also shows its source line."""
        where = "<unknown>" if self.span is None else locate(self.span)
        lines = [f"{where}: {self.severity}: {self.message}"]
        if self.severity == "error" and self.span is not None:
            lines += _excerpt(self.span)
        return "\n".join([*lines, *map(str, self.notes)])


def _excerpt(span: Span) -> list[str]:
    """The line where the span starts, cut if it is very long, and a caret under the span."""
    source = span.input
    start = max(source.get_start_of_line(span.start), span.start - _EXCERPT_REACH)
    end = min(source.get_end_of_line(span.start), span.start + _EXCERPT_REACH)
    line = "".join(c if c.isprintable() or c in "\t\r" else "?" for c in source.content[start:end])
    indent = re.sub(r"[^\t]", " ", line[: span.start - start])
    return [line.rstrip(), indent + "^"] if line.strip() else []


class LocatedError(DiagnosticException):
    """One or more errors, each with its place in the source."""

    def __init__(self, *diagnostics: Diagnostic):
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics

    @classmethod
    def at(cls, op: Operation, message: str, notes: Sequence[Diagnostic] = ()) -> LocatedError:
        return cls(Diagnostic.at(op, "error", message, notes))


def op_name(op: Operation) -> str:
    """As it was written, also for an op of an unknown dialect."""
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def op_message(name: str, error: Exception) -> str:
    """What a verifier raised, on one line and as MLIR starts it: `'dialect.op' op ...`."""
    message = re.sub(rf"^'{re.escape(name)}' (op )?", "", describe(error))
    if old := re.fullmatch(r'"(\w+)" should be of base attribute gpu\.(\w+)', message):
        message = f'has "{old[1]}", a spelling from older MLIR; write #gpu<{old[2]} {old[1]}>'
    return f"'{name}' op {message}"


def describe(error: Exception) -> str:
    """The cause on one line, also for the bare assertions in xDSL's parsers and verifiers."""
    text = " ".join(str(error).split())
    if isinstance(error, DiagnosticException):
        return text
    if isinstance(error, ValueError):
        return f"is malformed: {text}"
    return f"is malformed ({type(error).__name__}{': ' if text else ''}{text})"


_collected = ContextVar[list[Diagnostic] | None]("collected", default=None)


def report(diagnostic: Diagnostic) -> None:
    """Prints a remark or warning on standard error, unless `collect_diagnostics` is active."""
    if (collected := _collected.get()) is None:
        print(diagnostic, file=sys.stderr)
    else:
        collected.append(diagnostic)


@contextmanager
def collect_diagnostics() -> Generator[list[Diagnostic]]:
    """Gathers what passes report into a list instead of printing it."""
    collected: list[Diagnostic] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
