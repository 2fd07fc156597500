"""Adds ops and attributes to a dialect that xDSL already has."""

from collections.abc import Callable
from dataclasses import replace

from xdsl.ir import Dialect


def extended(stock: Callable[[], Dialect], additions: Callable[[], Dialect]) -> Dialect:
    """The stock dialect with the additions, which win where a name is in both."""
    # Every start of xdsl-opt loads this module, and these would load IRDL and the parser.
    from xgpu.xdsl_extras.definition.lazy_formats import formats_deferred
    from xgpu.xdsl_extras.definition.op_extension import parsed_as

    with formats_deferred():
        base, extra = stock(), additions()
    operations = {op.name: parsed_as(op) for op in (*base.operations, *extra.operations)}
    attributes = {attr.name: attr for attr in (*base.attributes, *extra.attributes)}
    return replace(
        base, _operations=list(operations.values()), _attributes=list(attributes.values())
    )
