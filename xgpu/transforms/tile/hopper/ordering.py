"""Whether TMA may make a transfer at another time than the kernel's one thread would."""

from collections.abc import Iterable
from functools import cached_property
from typing import cast

from xdsl.dialects import gpu, scf
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from xgpu.analysis.aliasing import Aliasing
from xgpu.analysis.memory_effects import effects_of
from xgpu.analysis.transfers import Buffers, Transfer
from xgpu.analysis.value_flow import ValueFlow
from xgpu.transforms.tile.hopper.matrices import NoWgmma


class Ordering:
    def __init__(self, flow: ValueFlow, kernel: Operation):
        self._flow, self._kernel = flow, kernel
        self.places = {
            op: place for place, op in enumerate(kernel.regions[0].walk(region_first=True))
        }
        """Of its ops. A loop comes after its body."""
        self._effects = [(place, x) for op, place in self.places.items() for x in effects_of(op)]

    def span(self, read: Operation, users: Iterable[Operation]) -> range:
        """The places from a read to its last user, or to the end of a later loop around that."""
        ends = (cast(Block, read.parent).find_ancestor_op_in_block(each) for each in users)
        return range(self.places[read], max(self.places[each or read] for each in ends) + 1)

    def check_can_run_ahead(self, read: Transfer, span: range) -> None:
        """The producer must find its way to the read with nothing that the consumer computes."""
        values, top = list(read.indices), read.op
        while (parent := cast(Operation, top.parent_op())) is not self._kernel:
            if not isinstance(top := parent, scf.ForOp):
                raise NoWgmma(read.op, "is in a branch")
            values += top.operands[:3]
        buffers, seen = [read.buffer], set[SSAValue]()
        for value in values:  # The list grows as it is read.
            owner = value.owner
            if value in seen or not self._kernel.regions[0].is_ancestor(owner):
                continue
            seen.add(value)
            if isinstance(owner, Block):
                is_computed = owner.parent_op() is not self._kernel and value is not owner.args[0]
            else:
                is_computed = bool(owner.regions) or isinstance(value.type, VectorType)
                values += owner.operands
                buffers += (each.buffer for each in effects_of(owner) if each.buffer)
            if is_computed:
                raise NoWgmma(read.op, "has a place that depends on a tile or on a carried value")
        end = max(self.places[top], span.stop)
        for written in (x.buffer for place, x in self._effects if x.writes and place < end):
            if any(self._may_overlap(written, each) for each in buffers):
                raise NoWgmma(read.op, "may read what the kernel has written")

    def can_lag_behind(self, write: Transfer) -> bool:
        """Nothing orders an access after one of TMA's, nor TMA's after a write."""
        own = self.places[write.op]
        others = (x for place, x in self._effects if place > own or (x.writes and place < own))
        return not any(self._may_overlap(each.buffer, write.buffer) for each in others)

    def _may_overlap(self, a: SSAValue | None, b: SSAValue) -> bool:
        """In any one launch. Across launches, one's result is often the next one's operand."""
        if a is None:
            return True
        aliasing, launched = self._aliasing
        return any(
            aliasing.memory_of(each[a]).may_overlap(aliasing.memory_of(each[b]))
            for each in launched
        )

    @cached_property
    def _aliasing(self) -> tuple[Aliasing, list[dict[SSAValue, SSAValue]]]:
        """With it, for each launch, the host's buffer behind each that the kernel accesses."""
        roots, used = Buffers(), {each.buffer for _, each in self._effects if each.buffer}

        def behind(buffer: SSAValue, launch: Operation) -> SSAValue:
            root = roots.underlying(buffer)
            is_argument = isinstance(root, BlockArgument) and root.block.parent_op() is self._kernel
            if is_argument and isinstance(launch, gpu.LaunchFuncOp):
                return launch.kernelOperands[cast(BlockArgument, root).index]
            return root

        launches = self._flow.launches.launches_of(self._kernel)
        launched = [{x: behind(x, launch) for x in used} for launch in launches]
        return Aliasing(self._flow, (x for each in launched for x in each.values())), launched
