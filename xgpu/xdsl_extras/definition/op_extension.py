"""Widens an op that xDSL already has, without replacing its class.

xDSL's passes match on its own classes and its interpreter dispatches on the exact type.
So a widened op is a subclass, and the parser hands back an instance of the stock class
wherever that class can hold what was read:

    @op_extension
    class SIToFPOp(arith.SIToFPOp):
        input = operand_def(signlessIntegerLike)
        result = result_def(floatingPointLike)

        def needs_extension(self) -> bool:
            return isinstance(self.input.type, ContainerType)

Match with `isinstance(op, <the stock class>)`, and build with the subclass.
"""

import inspect
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from xdsl.ir import Operation
from xdsl.irdl import AttrSizedSegments, IRDLOperation, OpDef
from xdsl.parser import Parser

from xgpu.xdsl_extras.definition.lazy_formats import op_members

__all__ = [
    "as_extension",
    "handwritten_verifier",
    "op_extension",
    "op_namesake",
    "parsed_as",
    "widen",
]

_OpT = TypeVar("_OpT", bound=IRDLOperation)
_DefT = TypeVar("_DefT")

_STOCK_OF: dict[type[Operation], type[IRDLOperation]] = {}
_EXTENSION_OF: dict[type[Operation], type[IRDLOperation]] = {}


def op_extension(cls: type[_OpT]) -> type[_OpT]:
    """`irdl_op_definition` for a subclass of a stock op, which states only what differs.

    - A field replaces the stock field of its name, and a new one goes last. To choose
      another order, restate all the operands (or results, or regions).
    - `traits` and `verify_` replace the stock ones. `assembly_format`, or `parse` and
      `print`, replace the stock syntax. `irdl_options` add to the stock ones, but `()` drops them.
    - A parsed op stays an instance of the subclass if it has a property that the stock op
      lacks, if it was in custom syntax and the stock op has none, or if its
      `needs_extension()` is true. Otherwise it becomes a stock op, with the stock verifier,
      traits and printer. Constructors and `clone` never change the class.
    """
    stock = _define(cls)
    _STOCK_OF[cls], _EXTENSION_OF[stock] = stock, cls
    return cls


def op_namesake(cls: type[_OpT]) -> type[_OpT]:
    """As `op_extension`, for an op of another dialect that means what the stock op does."""
    _define(cls)
    return cls


def _define(cls: type[IRDLOperation]) -> type[IRDLOperation]:
    """Gives the subclass its members, and returns the stock class."""
    stock = next(base for base in cls.__mro__[1:] if "get_irdl_definition" in vars(base))
    stated = _stated_members(cls, stock)
    verifier = stated.get("verify_") or handwritten_verifier(stock)
    for name, member in op_members(_definition(stock, stated), verifier).items():
        setattr(cls, name, member)
    return stock


def widen(op: Operation) -> None:
    """Turns a stock op into an instance of its extension, if it has one."""
    op.__class__ = _EXTENSION_OF.get(type(op), type(op))


@contextmanager
def as_extension(op: Operation) -> Generator[None, None, None]:
    """Lends a stock op the syntax and the verifier of its extension, if it has one."""
    original = type(op)
    widen(op)
    try:
        yield
    finally:
        op.__class__ = original


def parsed_as(op_type: type[Operation]) -> type[Operation]:
    """The class to register for `op_type`, through which the parser builds it."""
    if (stock := _STOCK_OF.get(op_type)) is None:
        return op_type
    stock_properties = stock.get_irdl_definition().properties.keys()
    needs_extension = getattr(op_type, "needs_extension", lambda op: False)

    def narrowed(op: Operation) -> Operation:
        try:
            if op.properties.keys() <= stock_properties and not needs_extension(op):
                op.__class__ = stock
        except (AttributeError, IndexError, KeyError, ValueError):
            # The generic form can omit any field. Reporting that is the verifier's job.
            op.__class__ = stock
        return op

    def parse(parser: Parser) -> Operation:
        op = op_type.parse(parser)
        return op if stock.print is Operation.print else narrowed(op)

    def create(**fields: Any) -> Operation:
        return narrowed(op_type.create(**fields))

    members = {"parse": staticmethod(parse), "create": staticmethod(create)}
    naming = {"__doc__": op_type.__doc__, "__module__": op_type.__module__}
    return type(op_type.__name__, (op_type,), members | naming)


def _stated_members(cls: type, stock: type) -> dict[str, Any]:
    """What the subclass and its mixins define."""
    members: dict[str, Any] = {}
    annotations: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if base not in stock.__mro__:
            members |= {k: v for k, v in vars(base).items() if not k.startswith(("__", "_abc"))}
            annotations |= inspect.get_annotations(base)
    return members | {"__annotations__": annotations}


@cache
def handwritten_verifier(stock: type[IRDLOperation]) -> Callable[[Any], None] | None:
    """The stock `verify_` without the checks of the stock fields that IRDL wraps it in."""
    return inspect.getclosurevars(stock.verify_).nonlocals.get("custom_verify")


def _definition(stock: type[IRDLOperation], stated: dict[str, Any]) -> OpDef:
    base = stock.get_irdl_definition()
    if stated.get("irdl_options") == ():
        base = _without_options(base)
    own = OpDef.from_pyrdl(type(stock.__name__, (IRDLOperation,), {"name": stock.name} | stated))
    has_own_syntax = stated.keys() & {"assembly_format", "parse", "print"}
    return replace(
        base,
        name=own.name,
        operands=_merged(base.operands, own.operands),
        results=_merged(base.results, own.results),
        regions=_merged(base.regions, own.regions),
        properties=base.properties | own.properties,
        attributes={k: v for k, v in base.attributes.items() if k not in own.properties}
        | own.attributes,
        accessor_names=base.accessor_names | own.accessor_names,
        options=[*base.options, *(option for option in own.options if option not in base.options)],
        traits=own.traits if "traits" in stated else base.traits,
        assembly_format=own.assembly_format if has_own_syntax else base.assembly_format,
        custom_directives=base.custom_directives | own.custom_directives,
    )


def _without_options(definition: OpDef) -> OpDef:
    sizes = {o.attribute_name for o in definition.options if isinstance(o, AttrSizedSegments)}
    return replace(
        definition,
        options=[],
        properties={k: v for k, v in definition.properties.items() if k not in sizes},
        attributes={k: v for k, v in definition.attributes.items() if k not in sizes},
    )


def _merged(
    stock: list[tuple[str, _DefT]], own: list[tuple[str, _DefT]]
) -> list[tuple[str, _DefT]]:
    restates_all = dict(stock).keys() <= dict(own).keys()
    return own if restates_all else list((dict(stock) | dict(own)).items())
