"""A context that sees plugins, which xDSL's `get_all_dialects` does not."""

from functools import cache
from pkgutil import resolve_name

from xdsl.context import Context
from xdsl.universe import Universe

from xgpu.compatibility import IncompatibleError


@cache
def multiverse() -> Universe:
    """The dialects and passes of xDSL and all plugins. Finding them reads every package's files."""
    if conflict := resolve_name("xgpu.universe:CONFLICT"):
        raise IncompatibleError(conflict)
    return Universe.get_multiverse()


def context(*, allow_unregistered: bool = False) -> Context:
    """A context with the dialects of xDSL, xgpu and every other installed plugin."""
    ctx = Context(allow_unregistered=allow_unregistered)
    for name, factory in multiverse().all_dialects.items():
        ctx.register_dialect(name, factory)
    return ctx
