"""Parse errors in xgpu's words."""

from typing import Any

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from xgpu.xdsl_extras.diagnostics import Diagnostic


class ExplainedError(ParseError):
    """A parse error that xgpu words itself. `msg` is what `--parsing-diagnostics` shows."""

    def __init__(self, span: Span[Any], msg: str, explanation: Diagnostic):
        super().__init__(span, msg)
        self.explanation = explanation


class UnknownOpError(ParseError):
    """No dialect defines the innermost open op."""
