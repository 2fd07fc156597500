"""The quick way out of `lane_races`: arguments that are only read, or updated in place."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import cast

from xdsl.dialects.builtin import MemRefType, NoneAttr
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from xgpu.analysis.launches import FUNCTIONS, Launches
from xgpu.analysis.places import MatrixAccess, Tiling
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.xdsl_extras.constants import integer_constant


def without_lone_tiles(
    launches: Launches, tiles: Mapping[Operation, Tiling | None]
) -> dict[Operation, Tiling | None]:
    """Leaves out those whose buffer has no other name, and no two accesses that could race."""
    constant, by_buffer = cache(integer_constant), defaultdict[SSAValue, list[Operation]](list)
    for op in tiles:
        by_buffer[op.operands[0 if op.results else 1]].append(op)

    @cache
    def is_given_by_caller(block: Block) -> bool:
        code = block.parent_op()
        if code is None or code.name not in FUNCTIONS or block.prev_block:
            return False
        return not (
            launches.calls_of(code) or launches.launches_of(code) or code in launches.escaping
        )

    def have_same_owners(buffer: BlockArgument, ops: Sequence[Operation]) -> bool:
        type, tiling = cast(MemRefType, buffer.type), tiles[ops[0]]
        if tiling is None or not isinstance(type.layout, NoneAttr) or is_workgroup_memory(type):
            return False
        for op in ops:
            if tiles[op] != tiling or isinstance(op, MatrixAccess):
                return False
            operands, first = op.operands, 1 if op.results else 2
            for dim, period in zip(tiling.axes, tiling.shape, strict=True):
                if (index := constant(operands[first + dim])) is None or index % period:
                    return False
        return True

    def is_lone(buffer: SSAValue, ops: Sequence[Operation]) -> bool:
        return (
            isinstance(buffer, BlockArgument)
            and is_given_by_caller(buffer.block)
            and buffer.uses.get_length() == len(ops)
            and (all(op.results for op in ops) or have_same_owners(buffer, ops))
        )

    kept = (ops for buffer, ops in by_buffer.items() if not is_lone(buffer, ops))
    return {op: tiles[op] for ops in kept for op in ops}
