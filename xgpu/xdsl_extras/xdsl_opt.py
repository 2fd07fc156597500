"""Gives xdsl-opt xgpu's parser, verifier and short errors, where it has xDSL's own."""

import gc
import sys
from functools import cache
from types import TracebackType
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import AnyFloat, ModuleOp
from xdsl.frontend import mlir
from xdsl.ir import Operation
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException, ParseError

from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.limits import read_within_limits
from xgpu.xdsl_extras.parser.errors import ExplainedError, UnknownOpError
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.verification.verifier import verify

_UNORDERED = ("equivalence.", "x86.")
"""Dialects of xDSL that put a use before its definition even in a `func.func`."""


class MLIRFrontend(mlir.MLIRFrontend):
    """The `mlir` frontend of xdsl-opt. It raises what xDSL's would, for its diagnostics flags."""

    def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
        _shorten_uncaught_errors()
        _let_wide_floats_print()
        # Under --split-input-file, xDSL knows where the chunk starts but does not pass it on.
        line_offset = sys._getframe(1).f_locals.get("start_offset", 0)
        gc.unfreeze()
        try:
            module = parse_module(
                ctx,
                read_within_limits(input),
                input_name,
                line_offset=line_offset,
                implicit_module=not self.no_implicit_module,
                as_stock=True,
            )
        except LocatedError as located:
            if not isinstance(stock := located.__cause__, ParseError | DiagnosticException):
                raise
            raise _with_short_form(stock, located) from None
        # The module lives until the next is read, so the collector need not look through it.
        gc.freeze()
        module.verify = _ModuleVerifier(module)
        return module


class _ModuleVerifier:
    """Stands in for `module.verify`: faster, and it also checks dominance in the input."""

    def __init__(self, module: ModuleOp):
        self._module = module
        self._is_input = True

    def __call__(self, verify_nested_ops: bool = True) -> None:
        if not verify_nested_ops:
            return Operation.verify(self._module, False)
        is_input, self._is_input = self._is_input, False
        try:
            verify(self._module, stock_verifiers=True)
        except LocatedError as located:
            try:
                Operation.verify(self._module)
            except DiagnosticException as stock:
                raise _with_short_form(stock, located) from None
            # What xDSL's own passes produce is theirs to judge.
            if is_input and not any(op.name.startswith(_UNORDERED) for op in self._module.walk()):
                raise


def _with_short_form(stock: Exception, located: LocatedError) -> Exception:
    """Marks xDSL's exception to be shown as the located error, if the verdict was xgpu's."""
    vars(stock)["located"] = located  # The xdsl-opt command shows it for xDSL's verdicts too.
    is_ours = isinstance(stock, ExplainedError | UnknownOpError)
    if is_ours or _passes_through_our_dialects(stock.__traceback__):
        vars(stock)["short_form"] = located
    return stock


def _passes_through_our_dialects(trace: TracebackType | None) -> bool:
    """Whether the code, or the op that xDSL's code was at, is from xgpu.dialects."""
    while trace is not None:
        frame, trace = trace.tb_frame, trace.tb_next
        modules = frame.f_globals["__name__"], type(frame.f_locals.get("op")).__module__
        if any(module.startswith("xgpu.dialects") for module in modules):
            return True
    return False


@cache
def _let_wide_floats_print() -> None:
    """xDSL's printer fails on every `f80` and `f128`, whose bits it cannot give."""
    stock = Printer.print_float

    def print_float(self: Printer, value: float, type: AnyFloat) -> None:
        if type.bitwidth <= 64:
            return stock(self, value, type)
        from xgpu.xdsl_extras.printer.floats import format_float  # Slow to import.

        self.print_string(format_float(value, type))

    Printer.print_float = print_float


@cache
def _shorten_uncaught_errors() -> None:
    """Makes Python print xgpu's errors without a traceback. The exit status stays 1."""
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        if isinstance(short := vars(error).get("short_form", error), LocatedError):
            print(short, file=sys.stderr)
        else:
            previous(kind, error, trace)

    sys.excepthook = hook
