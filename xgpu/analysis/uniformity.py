"""Finds values and control flow that differ between the lanes of a subgroup.

Index arithmetic on thread ids is evaluated for every thread of a workgroup, so `id / 32` and
`id - id % 32` count as uniform. Anything else that a differing value enters differs too. What
comes from outside the IR, such as a kernel's arguments, is taken to be uniform.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import cast

from xdsl.dialects import affine, gpu, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, Region, SSAValue, Use
from xdsl.traits import IsTerminator

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.index_functions import evaluate, evaluate_map, evaluate_set
from xgpu.analysis.lane_values import VARYING, LaneValue
from xgpu.analysis.launches import callee_of
from xgpu.analysis.thread_ids import is_whole_subgroups, per_lane_values
from xgpu.analysis.transfers import ALLOCATIONS, is_private_allocation
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import ShuffleMode, ShuffleOp, SubgroupReduceOp

_LANE_MAPPINGS = ("#gpu.thread<x>", "#gpu.thread<linear_dim_0>", "#gpu.lane<", "= thread_x")


class Uniformity:
    def __init__(self, flow: ValueFlow, subgroup_size: int):
        self._flow, self._lanes = flow, subgroup_size
        self._congruences = Congruences(flow)
        self._values: dict[SSAValue, LaneValue] = {}
        """Of those that a thread's place enters. All others are uniform."""
        self._divergent: dict[Block, Operation] = {}
        self._parted_regions = set[Region]()
        self._pending: dict[Operation, None] = {}
        self._lanes_differ = False
        self._start_from_sources(flow.root)
        while self._pending:
            ops, self._pending = self._pending, {}
            for op in ops:
                self._visit(op)

    def varies(self, value: SSAValue) -> bool:
        return value in self._values and self._values[value].varies

    def divergent_parent(self, op: Operation) -> Operation | None:
        """The op around this one, or the branch before it, that leaves out lanes of a subgroup."""
        block = op.parent if self._divergent else None
        while block is not None and block not in self._divergent:
            block = block.parent_block()
        return None if block is None else self._divergent[block]

    def _start_from_sources(self, root: Operation) -> None:
        private: list[SSAValue] = []
        for op in root.walk():
            for value, known in per_lane_values(op, self._flow.launches, self._lanes):
                self._lanes_differ |= known.varies
                self._record(value, known)
            if op.regions:
                private += (arg for block in _blocks(op) for arg in block.args)
                sizes = self._flow.launches.block_sizes.get(op, ())
                is_whole = all(is_whole_subgroups(each, self._lanes) for each in sizes)
                if _is_mapped_to_lanes(op) or not is_whole:
                    self._lanes_differ = True
                    self._diverge(_blocks(op), op, op.results)
            elif op.name in ALLOCATIONS:
                private += op.results
        self._spread(filter(is_private_allocation, private))
        # In the order of the text, an op mostly comes after all of its operands are settled.
        if self._pending:
            self._pending = dict.fromkeys(root.walk())

    def _visit(self, op: Operation) -> None:
        if self._divergent and (cause := self.divergent_parent(op)):
            self._visit_divergent(op, cause)
        reached = [index for index, each in enumerate(op.operands) if each in self._values]
        if not reached:
            return
        for index in reached:
            for receiver in self._flow.receivers_of(Use(op, index)):
                self._receive(receiver, op.operands[index])
        if op.regions or op.has_trait(IsTerminator):
            self._visit_control_flow(op)
        elif results := evaluate(op, self._value_of):
            for result, value in zip(op.results, results, strict=True):
                self._record(result, value)
        elif any(map(self.varies, _deciding_operands(op))):
            self._spread(op.results)

    def _receive(self, receiver: SSAValue, sent: SSAValue) -> None:
        """The first time, also what no thread id enters, since that never comes by."""
        sources = [sent] if receiver in self._values else [sent, *self._flow.sent_to(receiver)]
        self._record(receiver, reduce(LaneValue.__or__, map(self._value_of, sources)))

    def _visit_control_flow(self, op: Operation) -> None:
        parts_lanes = any(each.varies for each in self._decisions(op))
        if op.successors:
            region = cast(Region, op.parent_region())
            if parts_lanes and region not in self._parted_regions:
                self._parted_regions.add(region)
                later = list(region.blocks)[1:]
                self._diverge(later, op, [arg for block in later for arg in block.args])
            return
        owner = op if op.regions else cast(Operation, op.parent_op())
        if parts_lanes:
            self._diverge(_blocks(owner), owner, owner.results)
        elif any(map(self.varies, _deciding_operands(op))) and not self._flow.carried.is_sender(op):
            self._spread(owner.results)

    def _decisions(self, op: Operation) -> Iterator[LaneValue]:
        """Whether, and how often, a thread enters the regions or blocks that follow."""

        def values(operands: Sequence[SSAValue]) -> list[LaneValue]:
            return list(map(self._value_of, operands))

        if isinstance(op, scf.IfOp | scf.IndexSwitchOp | scf.ConditionOp) or len(op.successors) > 1:
            yield from values(op.operands[:1])
        elif isinstance(op, scf.ForOp):
            yield from values(op.operands[:3])
        elif isinstance(op, affine.IfOp):
            yield from evaluate_set(op.condition.data, values(op.operands))
        elif isinstance(op, affine.ForOp):
            yield evaluate_map(op.lowerBoundMap.data, max, values(op.lowerBoundOperands))
            yield evaluate_map(op.upperBoundMap.data, min, values(op.upperBoundOperands))
        elif op.name in ("scf.parallel", "scf.forall", "affine.parallel"):
            yield from values(op.operands)

    def _diverge(self, blocks: Sequence[Block], cause: Operation, out: Iterable[SSAValue]) -> None:
        """Only some lanes enter the blocks, so the values that come `out` of them differ."""
        self._spread(out)
        for block in blocks:
            if block not in self._divergent:
                self._divergent[block] = cause
                self._pending |= dict.fromkeys(block.walk())

    def _visit_divergent(self, op: Operation, cause: Operation) -> None:
        if callee := callee_of(op):
            self._diverge(_blocks(callee), cause, ())
        elif cause.successors and op.has_trait(IsTerminator) and not op.successors:
            owner = cast(Operation, op.parent_op())
            for each in (owner, *self._flow.launches.calls_of(owner)):
                self._spread(each.results)

    def _value_of(self, value: SSAValue) -> LaneValue:
        if value in self._values:
            return self._values[value]
        known = self._congruences.of(value)
        return LaneValue((known.offset,), known.modulus)

    def _spread(self, values: Iterable[SSAValue]) -> None:
        """While nothing tells the lanes apart, their own copies of a buffer hold the same."""
        for value in values:
            if self._lanes_differ or isinstance(value.type, MemRefType):
                self._record(value, VARYING)

    def _record(self, value: SSAValue, new: LaneValue) -> None:
        """What is known of a value only shrinks, so this ends."""
        old = self._values.get(value)
        self._values[value] = new if old is None else old | new
        if self._values[value] != old:
            self._pending |= dict.fromkeys(use.operation for use in value.uses)


def _blocks(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def _is_mapped_to_lanes(op: Operation) -> bool:
    mapping = op.get_attr_or_prop("mapping") if op.dialect_name() == "scf" else None
    return mapping is not None and any(name in str(mapping) for name in _LANE_MAPPINGS)


def _deciding_operands(op: Operation) -> Sequence[SSAValue]:
    """Those that make the results differ. Collectives are how a kernel makes a value uniform."""
    match op:
        case ShuffleOp() if op.mode.data is ShuffleMode.IDX:
            return op.offset, op.width
        case SubgroupReduceOp() if op.cluster_size is None:
            return ()
        case gpu.AllReduceOp():
            return ()
        case _:
            return () if callee_of(op) else op.operands
