"""From the bytes of a file to a module, for xgpu's tools and for xdsl-opt."""

import re
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute
from xdsl.utils.lexer import Span

from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError
from xgpu.xdsl_extras.garbage import collector_paused
from xgpu.xdsl_extras.limits import exceeded_size_limit
from xgpu.xdsl_extras.parser import full_forms
from xgpu.xdsl_extras.parser.operations import MLIRParser
from xgpu.xdsl_extras.positions import Source
from xgpu.xdsl_extras.scoped import deep_recursion

BYTECODE_MAGIC = b"ML\xefR"
BYTECODE_REFUSAL = "xgpu reads text, not MLIR bytecode; convert it with `mlir-opt FILE -o NEW`"


@deep_recursion
def parse_module(
    ctx: Context,
    source: str | bytes | Source,
    name: str = "<input>",
    *,
    line_offset: int = 0,
    implicit_module: bool = True,
    mlir_affine_forms: bool = False,
    as_stock: bool = False,
) -> ModuleOp:
    """Parses MLIR text without verifying it. Raises `LocatedError` for any bad input.

    `line_offset` is the number of lines of the file that come before `source`.
    `mlir_affine_forms` simplifies affine expressions by MLIR's rules, not by xDSL's.
    `as_stock` keeps xDSL's reading of other text that MLIR reads in another way.
    """
    text = source if isinstance(source, Source) else decode(source, name, line_offset)
    parser = MLIRParser(ctx, text)
    parser.mlir_affine_forms = mlir_affine_forms
    parser.as_stock = as_stock
    # Parsing makes no garbage, and looking for some takes a fifth of the time.
    try:
        with collector_paused(), full_forms.in_formats:
            return parser.parse_module(implicit_module)
    except (LocatedError, MemoryError):
        raise
    except Exception as error:  # xDSL's parsers also assert and index without checking.
        from xgpu.xdsl_extras.parser.explanations import explain  # Slow to import.

        raise LocatedError(explain(error, parser)) from error


def parse_attributes(ctx: Context, texts: Sequence[str]) -> list[Attribute]:
    """Each text is an attribute or a type, as xgpu has printed it."""
    # The commas keep one from running into the next.
    parser = MLIRParser(ctx, Source(",\n".join(texts), "<attributes>"))
    parser._resume_from(0)
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_attribute)


def decode(source: str | bytes, name: str, line_offset: int = 0) -> Source:
    """The text as the parser sees it, to which spans refer. Raises `LocatedError`."""

    def refusal(message: str, text_before: str = "") -> LocatedError:
        end = len(text_before)
        span = Span(end, end, Source(text_before, name, line_offset))
        return LocatedError(Diagnostic("error", message, span))

    def decoded(text: str) -> Source:
        # A lone CR ends a line too. Otherwise a comment would swallow the rest of the file.
        return Source(re.sub(r"\r(?!\n)", "\n", text), name, line_offset)

    if limit := exceeded_size_limit(source):
        raise refusal(f"the input is larger than {limit}")
    if isinstance(source, str):
        return decoded(source.removeprefix("\ufeff"))
    if source.startswith(BYTECODE_MAGIC):
        raise refusal(BYTECODE_REFUSAL)
    try:
        return decoded(source.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        text_before = error.object[: error.start].decode()
        raise refusal("the input is not UTF-8 text; save it as UTF-8", text_before) from None
