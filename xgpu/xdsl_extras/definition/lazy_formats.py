"""Puts off reading an op's `assembly_format` until the op is first parsed or printed.

xDSL reads each format as it defines the class. That is a third of the time it takes to import
a dialect, and a run meets few of the dialect's ops.
"""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from xdsl.irdl import OpDef, operations

from xgpu.xdsl_extras.scoped import Setting, replaced

_is_deferring = ContextVar("is_deferring", default=False)
_eager_members = operations.get_accessors_from_op_def


@contextmanager
def formats_deferred() -> Generator[None]:
    """For importing finished dialects. Outside it, a faulty format fails at its definition."""
    token = _is_deferring.set(True)
    try:
        with _own_members:
            yield
    finally:
        _is_deferring.reset(token)


def op_members(definition: OpDef, verifier: Callable[[Any], None] | None) -> dict[str, Any]:
    """The accessors and methods that xDSL derives from an op's definition."""
    if (text := definition.assembly_format) is None or not _is_deferring.get():
        return _eager_members(definition, verifier)

    @cache
    def program() -> Any:
        from xdsl.irdl.declarative_assembly_format import FormatProgram

        return FormatProgram.from_str(text, definition)

    # The members keep this very definition, so a copy without the format would not do.
    definition.assembly_format = None
    members = _eager_members(definition, verifier)
    definition.assembly_format = text
    return members | {
        "parse": classmethod(lambda cls, parser: program().parse(parser, cls)),
        "print": lambda op, printer: program().print(printer, op),
    }


_own_members = Setting(lambda: replaced(operations, "get_accessors_from_op_def", op_members))
