"""Finds values and control flow that differ between the lanes of a subgroup.

Index arithmetic on thread ids is evaluated for every thread of a workgroup, so `id / 32` and
`id - id % 32` count as uniform. A function's arguments are taken to be uniform.
"""

from collections.abc import Iterator, Sequence
from math import prod

from xdsl.dialects import affine, gpu, scf
from xdsl.ir import Block, Operation, SSAValue

from xgpu.analysis.carried_values import CarriedValues, Slot
from xgpu.analysis.index_functions import IndexFunction, functions_of, map_function, set_function
from xgpu.dialects.gpu import known_block_size, launch_sizes
from xgpu.xdsl_extras.constants import integer_constant

Samples = Sequence[int]
"""A value in each thread of the workgroup."""

_LARGEST_BLOCK = (1024, 1, 1)

_STAND_IN = 128
"""For a value that no thread id enters: a size, bound or divisor that keeps subgroups whole."""

_LANE_MAPPINGS = ("#gpu.thread<x>", "#gpu.thread<linear_dim_0>", "#gpu.lane<", "= thread_x")


class Uniformity:
    def __init__(self, root: Operation, carried: CarriedValues, subgroup_size: int):
        self._subgroup_size = subgroup_size
        self._block = _LARGEST_BLOCK
        self._samples: dict[SSAValue, Samples] = {}
        self._varying = set[SSAValue]()
        self._divergent: dict[Block, Operation] = {}
        self._channels = {each.op: list[Slot]() for each in carried.channels}
        for channel in carried.channels:
            self._channels[channel.op] += (Slot(channel, place) for place in range(channel.width))
        self._visit(root)
        if self._varying:
            # Once more, for what a loop carries round.
            self._visit(root)

    def varies(self, value: SSAValue) -> bool:
        return value in self._varying

    def divergent_parent(self, op: Operation) -> Operation | None:
        """The op around this one, or the branch before it, that leaves out lanes of a subgroup."""
        block = op.parent if self._divergent else None
        while block is not None and block not in self._divergent:
            block = block.parent_block()
        return None if block is None else self._divergent[block]

    def _visit(self, op: Operation) -> None:
        if op.regions:
            self._visit_regions(op)
        elif isinstance(op, gpu.LaneIdOp):
            self._record(op.results[0], [each % self._subgroup_size for each in self._threads])
        elif isinstance(op, gpu.ThreadIdOp | gpu.GlobalIdOp):
            self._record(op.result, self._thread_ids("xyz".index(op.dimension.data)))
        elif self._samples and any(operand in self._samples for operand in op.operands):
            self._evaluate(op)

    def _visit_regions(self, op: Operation) -> None:
        outer, block = self._block, _block_size(op)
        self._block = block or outer
        blocks = [each for region in op.regions for each in region.blocks]
        if isinstance(op, gpu.LaunchOp):
            for axis, thread_id in enumerate(blocks[0].args[3:6]):
                self._record(thread_id, self._thread_ids(axis))
        self._carry(op)
        for each in blocks:
            for nested in each.ops:
                self._visit(nested)
        self._carry(op)
        if (block and prod(block) % self._subgroup_size) or self._parts_lanes(op):
            self._divergent |= dict.fromkeys(blocks, op)
            for result in op.results:
                self._record(result, self._threads)
        self._block = outer

    def _carry(self, op: Operation) -> None:
        for slot in self._channels.get(op, ()) if self._samples else ():
            if sent := [value for value in slot.sent if value in self._samples]:
                for value in slot.received:
                    self._record(value, self._samples[max(sent, key=self.varies)])

    def _parts_lanes(self, op: Operation) -> bool:
        mapping = op.get_attr_or_prop("mapping") if op.dialect_name() == "scf" else None
        if mapping is not None and any(name in str(mapping) for name in _LANE_MAPPINGS):
            return True
        return bool(self._varying) and any(
            self._differ(self._apply(function, operands)) for function, operands in _decisions(op)
        )

    def _evaluate(self, op: Operation) -> None:
        if functions := functions_of(op):
            for result, function in zip(op.results, functions, strict=True):
                self._record(result, self._apply(function, op.operands))
        elif len(op.successors) > 1 and self.varies(op.operands[0]):
            region = op.parent_region()
            assert region is not None
            self._divergent |= dict.fromkeys(list(region.blocks)[1:], op)
        # Shuffles and reductions are how a kernel makes a value uniform. No other op does.
        elif op.dialect_name() != "gpu" and any(map(self.varies, op.operands)):
            for result in op.results:
                self._record(result, self._threads)

    def _apply(self, function: IndexFunction, operands: Sequence[SSAValue]) -> Samples:
        try:
            return list(map(function, *map(self._samples_of, operands))) if operands else ()
        except ZeroDivisionError:
            return self._threads

    def _samples_of(self, value: SSAValue) -> Samples:
        if value in self._samples:
            return self._samples[value]
        constant = integer_constant(value)
        return [_STAND_IN if constant is None else constant] * len(self._threads)

    def _record(self, value: SSAValue, samples: Samples) -> None:
        self._samples[value] = samples
        if self._differ(samples):
            self._varying.add(value)

    def _differ(self, samples: Samples) -> bool:
        size = self._subgroup_size
        return any(len(set(samples[i : i + size])) > 1 for i in range(0, len(samples), size))

    @property
    def _threads(self) -> Samples:
        return range(prod(self._block))

    def _thread_ids(self, axis: int) -> Samples:
        return [each // prod(self._block[:axis]) % self._block[axis] for each in self._threads]


def _block_size(op: Operation) -> tuple[int, ...] | None:
    """Of a kernel or launch that states one that a chip could run."""
    if isinstance(op, gpu.LaunchOp):
        sizes = tuple(integer_constant(size) or 0 for size in launch_sizes(op)["threads"])
    else:
        sizes = known_block_size(op) or (0,)
    return sizes if min(sizes) > 0 and prod(sizes) <= prod(_LARGEST_BLOCK) else None


def _decisions(op: Operation) -> Iterator[tuple[IndexFunction, Sequence[SSAValue]]]:
    """What decides whether, and how often, a thread enters the op's regions."""
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp):
        yield int, op.operands
    elif isinstance(op, scf.ForOp):
        yield from ((int, [bound]) for bound in op.operands[:3])
    elif isinstance(op, scf.WhileOp) and (condition := op.before_region.block.last_op):
        yield int, condition.operands[:1]
    elif isinstance(op, affine.IfOp):
        yield set_function(op.condition.data), op.operands
    elif isinstance(op, affine.ForOp):
        yield map_function(op.lowerBoundMap.data, max), op.lowerBoundOperands
        yield map_function(op.upperBoundMap.data, min), op.upperBoundOperands
