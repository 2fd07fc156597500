"""The tile dialect's copy."""

from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute, operand_groups, static_shape
from xgpu.simulator.ops.nvgpu import AsyncCopies
from xgpu.simulator.ops.transfers import Transfer
from xgpu.simulator.registry import Step, model
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Value, as_index


@model("tile.copy")
def _copy(op: Operation) -> Step:
    tile, is_async = attribute(op, "tile"), attribute(op, "async") is not None
    transfer, shape = Transfer(op, tile, op.operands[0]), static_shape(tile)
    _, source_indices, padding, mask, target_group, target_indices = operand_groups(op)

    def copy(threads: Threads, *operands: Value) -> None:
        source, target = operands[0], operands[target_group.start]
        flags = next(iter(operands[mask]), None)
        values = transfer.read(
            threads, source, operands[source_indices], operands[padding.start], flags
        )
        first = target.address(threads, [as_index(i) for i in operands[target_indices]], shape)
        offsets = first + target.block(shape)
        if is_async:
            AsyncCopies.of(threads).start(threads, target.buffer, offsets, values)
        else:
            target.store(threads, offsets, values)

    return copy
