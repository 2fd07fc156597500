"""Reads a layout from the command line."""

from math import prod

from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.lexer import Span

from xgpu.dialects.tile import LayoutAttr
from xgpu.hardware.layouts import Layout
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError
from xgpu.xdsl_extras.plugin_context import context
from xgpu.xdsl_extras.positions import Source

_MAX_ELEMENTS, _MAX_RANK = 128 * 128, 8


def parse_layout(text: str) -> Layout:
    """Raises `LocatedError` for bad text, and for a layout that is too large to draw."""

    def error(message: str, at: int = 0) -> LocatedError:
        return LocatedError(Diagnostic("error", message, Span(at, at, Source(text, "<layout>"))))

    if not text.lstrip().startswith(f"#{LayoutAttr.name}<"):
        raise error(f"expected a layout, such as '#{LayoutAttr.name}<(i), lanes = [32 : i]>'")
    try:
        parser = Parser(context(), text)
        attribute = parser.parse_attribute()
        if text[parser.pos :]:
            parser.raise_error("expected nothing after the layout")
    except ParseError as cause:
        raise error(cause.msg, min(cause.span.start, len(text))) from None
    except VerifyException as cause:
        raise error(str(cause)) from None
    assert isinstance(attribute, LayoutAttr)
    layout = attribute.data
    if layout.rank > _MAX_RANK:
        raise error(f"it has {layout.rank} dimensions, and at most {_MAX_RANK} can be drawn")
    if (size := prod(layout.shape)) > _MAX_ELEMENTS:
        raise error(f"it has {size} elements, and at most {_MAX_ELEMENTS} can be drawn")
    return layout
