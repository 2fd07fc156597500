"""Gives xDSL's driver xgpu's parser and verifier, where it has xDSL's own."""

import sys
import traceback
from typing import IO

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.frontend import mlir
from xdsl.ir import Operation
from xdsl.utils.exceptions import DiagnosticException, ParseError, VerifyException

from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.limits import read_within_limits
from xgpu.xdsl_extras.parser.errors import ExplainedError, UnknownOpError
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.scoped import deep_recursion
from xgpu.xdsl_extras.verification.verifier import verify

_UNORDERED = ("equivalence.", "x86.")
"""Dialects of xDSL that put a use before its definition even in a `func.func`."""


class MLIRFrontend(mlir.MLIRFrontend):
    """The `mlir` frontend of xdsl-opt. It raises what xDSL's would, for its diagnostics flags."""

    def parse(self, ctx: Context, input: IO[bytes], input_name: str = "input") -> ModuleOp:
        # Under --split-input-file, xDSL knows where the chunk starts but does not pass it on.
        line_offset = sys._getframe(1).f_locals.get("start_offset", 0)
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
        module.verify = _ModuleVerifier(module)
        return module


class _ModuleVerifier:
    """Stands in for `module.verify`: faster, and it also checks dominance in the input."""

    def __init__(self, module: ModuleOp):
        self._module = module
        self._is_input = True

    @deep_recursion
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
            if isinstance(located, VerifyException):  # It breaks the affine rules.
                raise
            # What else xDSL's own passes produce is theirs to judge.
            if is_input and not any(op.name.startswith(_UNORDERED) for op in self._module.walk()):
                raise


def _with_short_form(stock: Exception, located: LocatedError) -> Exception:
    """Has the xdsl-opt command show the located error, but for xDSL's own errors of syntax."""
    is_ours = isinstance(stock, ExplainedError | UnknownOpError) or _is_from_our_dialects(stock)
    if is_ours or not isinstance(stock, ParseError):
        vars(stock)["located"] = located
    return stock


def _is_from_our_dialects(error: Exception) -> bool:
    """Whether the code, or the op that xDSL's code was at, is from xgpu.dialects."""
    return any(
        module.startswith("xgpu.dialects")
        for frame, _ in traceback.walk_tb(error.__traceback__)
        for module in (frame.f_globals["__name__"], type(frame.f_locals.get("op")).__module__)
    )
