"""What messages call a function's arguments."""

from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import BlockArgument, SSAValue

ARGUMENT_NAME = "xgpu.name"
"""On an argument that stands for something else, such as `binding 2`."""


def argument_name(value: SSAValue) -> str | None:
    """What errors call it, if it is an argument of a function."""
    if not isinstance(value, BlockArgument) or value.block.prev_block:
        return None
    if not isinstance(function := value.block.parent_op(), func.FuncOp):
        return None
    stated = function.arg_attrs and function.arg_attrs.data[value.index].data.get(ARGUMENT_NAME)
    return stated.data if isinstance(stated, StringAttr) else f"argument {value.index}"
