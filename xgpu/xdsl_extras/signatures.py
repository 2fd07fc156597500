"""Changes all of a block's arguments or an op's results at once.

xDSL changes them one at a time, each in time linear in their number.
"""

from collections.abc import Sequence
from typing import cast

from xdsl.ir import Attribute, Block, BlockArgument, Operation, OpResult, SSAValue, SSAValues


def values_of(owner: Block | Operation) -> Sequence[SSAValue]:
    return owner.args if type(owner) is Block else cast(Operation, owner).results


def new_value(owner: Block | Operation, type: Attribute) -> SSAValue:
    """An argument or result that gets its place in a later `set_values`."""
    return BlockArgument(type, owner, 0) if isinstance(owner, Block) else OpResult(type, owner, 0)


def set_values(owner: Block | Operation, values: Sequence[SSAValue]) -> None:
    """Makes `values`, each the owner's or from `new_value`, its arguments or results."""
    for index, value in enumerate(values):
        assert isinstance(value, BlockArgument | OpResult)
        value.index = index
    if isinstance(owner, Block):
        owner._args = tuple(value for value in values if isinstance(value, BlockArgument))
    else:
        owner.results = SSAValues(value for value in values if isinstance(value, OpResult))
