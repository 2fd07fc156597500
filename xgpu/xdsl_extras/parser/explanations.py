"""Words whatever stopped the parser as a place, a cause and, where there is one, a remedy."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches

from xdsl.context import Context
from xdsl.utils.exceptions import DiagnosticException, MultipleSpansParseError, ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xgpu.xdsl_extras.diagnostics import Diagnostic, describe, op_message
from xgpu.xdsl_extras.limits import MAX_NESTING
from xgpu.xdsl_extras.parser.errors import ExplainedError, UnknownOpError
from xgpu.xdsl_extras.parser.operations import MLIRParser, OpenOp

_PRINT_GENERIC = "print it with `mlir-opt --mlir-print-op-generic`"
_ALLOW_UNREGISTERED = "pass --allow-unregistered-dialect to xgpu-opt"

_CLEARER = {
    r" in block definition": "expected an operation, a block or '}'",
    r"Could not parse entire input!": "expected an operation or an alias definition",
    r"Unexpected character: \x1b": "the input holds a terminal's colour codes; remove them",
    r"Expected three consecutive '.' for an ellipsis": "Unexpected character: .",
    r"Operation (.*) does not have a custom format\.": (
        rf"xgpu reads '\1' in generic form only; {_PRINT_GENERIC}"
    ),
    r"('.*') is not registered": (
        rf"type or attribute \1 is unknown; to keep it, {_ALLOW_UNREGISTERED}"
    ),
}
"""Messages of xDSL's that name no cause or no remedy."""

_IN_A_SCRIPT = (
    "xDSL has only a few of the transform dialect's ops; delete the script, and name its passes "
    "on the command line"
)

_HEIRS_OF_STD = ("func", "arith", "memref", "cf", "math", "vector")
"""The dialects that took over the ops that older MLIR wrote without a prefix."""

_RENAMED_DIALECTS = {"loop": "scf"}
_RENAMED_OPS = {
    "constant": "arith.constant",
    "splat": "vector.broadcast",
    "vector.splat": "vector.broadcast",
    "divi_signed": "arith.divsi",
    "divi_unsigned": "arith.divui",
    "remi_signed": "arith.remsi",
    "remi_unsigned": "arith.remui",
    "fpext": "arith.extf",
    "fptrunc": "arith.truncf",
    "sexti": "arith.extsi",
    "zexti": "arith.extui",
    "arith.maxf": "arith.maximumf",
    "arith.minf": "arith.minimumf",
    "bufferization.to_memref": "bufferization.to_buffer",
    "builtin.func": "func.func",
    "linalg.init_tensor": "tensor.empty",
    "math.abs": "math.absf",
    "scf.foreach_thread": "scf.forall",
    "vector.extractelement": "vector.extract",
    "vector.insertelement": "vector.insert",
}
_OLD_SYNTAX = {
    r"^bufferization\.to_tensor (?!.* to )": (
        "bufferization.to_tensor %m : memref<4xf32> to tensor<4xf32>"
    ),
    r"^gpu\.shuffle %": "gpu.shuffle xor %value, %offset, %width : f32",
    r"^vector\.extract %[^:]*: vector<[^>]*>\s*(//|$)": (
        "vector.extract %v[0] : f32 from vector<4xf32>"
    ),
    r'^vector\.reduction "': "vector.reduction <add>, %v",
    r"offset: ?[\d?]+, ?strides:": "memref<4xf32, strided<[1], offset: ?>>",
    r"!llvm\.ptr<\D": "!llvm.ptr",
    r"!llvm\.(i\d+|float|double|half)\b": "llvm.add %a, %b : i32",
}
"""What the line of an op that failed to parse may hold, and an example of today's syntax."""

_LINE_REACH = 1024


def explain(error: Exception, parser: MLIRParser) -> Diagnostic:
    diagnostic = _cause(error, parser)
    return replace(diagnostic, notes=[*diagnostic.notes, *_remedies(parser.open_ops)])


def _remedies(open_ops: Sequence[OpenOp]) -> Iterator[Diagnostic]:
    script = (op for op in open_ops if _written_name(op).startswith("transform."))
    if (start := next(script, None)) is not None:
        yield Diagnostic("note", _IN_A_SCRIPT, start.name.span)
    if open_ops:
        span = open_ops[-1].name.span
        line = span.input.content[span.start : span.start + _LINE_REACH].partition("\n")[0]
        for pattern, example in _OLD_SYNTAX.items():
            if re.search(pattern, line):
                message = f"this is syntax from older MLIR; write it as in '{example}'"
                yield Diagnostic("note", message, span)


def _cause(error: Exception, parser: MLIRParser) -> Diagnostic:
    match error:
        case ExplainedError():
            return error.explanation
        case UnknownOpError():
            op = parser.open_ops[-1]
            return Diagnostic("error", _unknown_op(parser.ctx, op), op.name.span)
        case MultipleSpansParseError():
            notes = [
                Diagnostic("note", text or "first declared here", at) for at, text in error.refs
            ]
            return Diagnostic("error", error.msg, error.span, notes[:1])
        case ParseError():
            return Diagnostic("error", _clearer(error.msg), error.span)
        case _:
            return _at_unfinished(error, parser)


def _clearer(message: str) -> str:
    for pattern, wording in _CLEARER.items():
        if match := re.fullmatch(pattern, message):
            return match.expand(wording)
    if (
        message.startswith("Unexpected character: ")
        and not (character := message[-1]).isprintable()
    ):
        name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()
        return f"Unexpected character, which is invisible: {name}"
    return message


def _at_unfinished(error: Exception, parser: MLIRParser) -> Diagnostic:
    """An error without a place gets that of the op, attribute or type that was being parsed."""
    token = parser.unfinished[-1] if parser.unfinished else parser._current_token
    op = parser.open_ops[-1] if parser.open_ops else None
    if isinstance(error, RecursionError):
        message = f"nesting is deeper than the limit of {MAX_NESTING}"
    elif op is not None and op.name is token and op.definition is not None:
        message = op_message(op.definition.name, error)
    elif isinstance(error, DiagnosticException):
        message = describe(error)
    elif isinstance(error, NotImplementedError):
        message = "xDSL cannot hold the bits of a type that is wider than 64"
    else:
        message = f"this attribute or type {describe(error)}"
    return Diagnostic("error", message, token.span)


def _written_name(op: OpenOp) -> str:
    return op.name.text.strip('"')


def _unknown_op(ctx: Context, op: OpenOp) -> str:
    name, generic = _written_name(op), op.name.kind is MLIRTokenKind.STRING_LIT
    if (current := _current_name(ctx, name.removeprefix("std."))) is not None:
        return f"'{name}' is a spelling from older MLIR; write '{current}'"
    cause = f"unregistered operation '{name}'" if generic else f"custom op '{name}' is unknown"
    dialect, dot, _ = name.partition(".")
    if not dot:
        return f"{cause}; an op's name starts with its dialect, as in 'func.func'"
    siblings = [known.name for known in ctx.loaded_ops if known.name.split(".")[0] == dialect]
    if close := get_close_matches(name, siblings, n=1, cutoff=0.92):
        cause += f" (did you mean '{close[0]}'?)"
    remedy = _ALLOW_UNREGISTERED if generic else f"{_PRINT_GENERIC} and {_ALLOW_UNREGISTERED}"
    return f"{cause}; to keep an op that xgpu lacks, {remedy}"


def _current_name(ctx: Context, name: str) -> str | None:
    if name in _RENAMED_OPS:
        return _RENAMED_OPS[name]
    dialect, dot, op = name.partition(".")
    if dot:
        return f"{_RENAMED_DIALECTS[dialect]}.{op}" if dialect in _RENAMED_DIALECTS else None
    candidates = (f"{heir}.{name}" for heir in _HEIRS_OF_STD)
    return next(filter(ctx._get_known_op, candidates), None)
