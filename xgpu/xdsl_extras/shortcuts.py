"""Quicker ways to do the two things that passes ask of xDSL most, with the same results.

They change xDSL's classes for good, so they are only for a command that has its process to itself.
"""

from abc import ABCMeta
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Protocol

from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

# A plugin's op may have a protocol among its bases, and the metaclasses must not conflict.
_ProtocolMeta = ABCMeta if TYPE_CHECKING else type(Protocol)
_stock_walk = Operation.walk


def take_shortcuts() -> None:
    classes: list[type] = [Attribute, Block, Operation, Region, SSAValue]
    for each in classes:  # The list grows as it is read.
        if type(each) is ABCMeta:
            each.__class__ = _ByInheritance
            classes += type.__subclasses__(each)
    Operation.walk = _walk


class _ByInheritance(_ProtocolMeta):
    """`isinstance` on an abstract class runs Python code, in case it has virtual subclasses."""

    __instancecheck__ = type.__instancecheck__
    __subclasscheck__ = type.__subclasscheck__

    def register(cls, subclass: Any) -> Any:
        _ByInheritance.__instancecheck__ = ABCMeta.__instancecheck__
        _ByInheritance.__subclasscheck__ = ABCMeta.__subclasscheck__
        return super().register(subclass)


def _walk(
    self: Operation, *, reverse: bool = False, region_first: bool = False
) -> Iterator[Operation]:
    if reverse or region_first:
        return _stock_walk(self, reverse=reverse, region_first=region_first)
    return _in_text_order(self)


def _in_text_order(root: Operation) -> Iterator[Operation]:
    """xDSL makes a generator for each op, and passes the op through three for each level."""
    yield root
    for region in root.regions:
        for block in region.blocks:
            following = block.first_op
            while (op := following) is not None:
                following = op._next_op
                if op.regions:
                    yield from _in_text_order(op)
                else:
                    yield op
