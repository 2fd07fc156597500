"""Finds values and control flow that differ between the lanes of a subgroup.

Index arithmetic on thread ids is evaluated for every thread of a workgroup, so `id / 32` and
`id - id % 32` count as uniform. Anything else that a differing value enters differs too. What
comes from outside the IR, such as a kernel's arguments, is taken to be uniform.
"""

from collections.abc import Iterable, Sequence
from typing import cast

from xdsl.dialects import affine, gpu, scf
from xdsl.dialects.builtin import MemRefType, UnregisteredOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xgpu.analysis.index_functions import (
    evaluate,
    evaluate_map,
    evaluate_set,
    is_arithmetic,
    is_integer,
)
from xgpu.analysis.lane_values import UNIFORM, VARYING, LaneValue, constant
from xgpu.analysis.launches import callee_of
from xgpu.analysis.thread_ids import is_whole_subgroups, per_lane_values
from xgpu.analysis.transfers import ALLOCATIONS, is_private_allocation
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.gpu import ShuffleMode, ShuffleOp, SubgroupReduceOp
from xgpu.xdsl_extras.constants import integer_constant

_STEERED_BY_ALL_OPERANDS = ("affine.if", "affine.parallel", "scf.forall", "scf.parallel")
_LANE_MAPPINGS = ("#gpu.thread<x>", "#gpu.thread<linear_dim_0>", "#gpu.lane<", "= thread_x")


class Uniformity:
    def __init__(self, flow: ValueFlow, subgroup_size: int):
        self._flow, self._lanes = flow, subgroup_size
        self._values: dict[SSAValue, LaneValue] = {}
        """Any other is uniform."""
        self._awaited = set[SSAValue]()
        """Integers that nothing has reached yet. A guess at one would spoil what uses it."""
        self._changed: dict[SSAValue, None] = {}
        self._divergent: dict[Block, Operation] = {}
        self._parted_regions = set[Region]()
        self._pending: dict[Operation, None] = {}
        self._lanes_differ = False
        self._start_from_sources(flow.launches.module)
        if self._lanes_differ:
            self._await_integers(flow.launches.module)
        # In the order of the text, an op mostly comes after all of its operands are settled.
        if self._lanes_differ or self._changed:
            self._settle(flow.launches.module.walk())
        if self._awaited:  # They only reach each other, as in a recursion.
            for value in list(self._awaited):
                self._record(value, UNIFORM)
            self._settle(flow.launches.module.walk())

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

    def _await_integers(self, root: Operation) -> None:
        receivers: list[SSAValue] = []
        for op in root.walk():
            arguments = [arg for block in _blocks(op) for arg in block.args]
            receivers += filter(self._flow.sent_to, filter(is_integer, (*op.results, *arguments)))
            if is_arithmetic(op):
                self._awaited.update(op.results)
            elif isinstance(op, scf.ForOp | affine.ForOp):
                self._awaited.add(arguments[0])
        self._awaited = self._awaited.union(receivers).difference(self._values)
        for receiver in receivers:
            for sent in self._flow.sent_to(receiver):
                if sent not in self._awaited:
                    self._record(receiver, self._value_of(sent))

    def _settle(self, first: Iterable[Operation]) -> None:
        self._pending = dict.fromkeys(first)
        while self._pending:
            ops, self._pending = self._pending, {}
            for op in ops:
                self._pass_on_changes()
                self._pending.pop(op, None)
                self._visit(op)
            self._pass_on_changes()

    def _pass_on_changes(self) -> None:
        while self._changed:
            value, _ = self._changed.popitem()
            for use in value.uses:
                self._pending[use.operation] = None
                junction = self._flow.junction_fed_by(use)
                for receiver in junction.received if junction else ():
                    self._record(receiver, self._values[value])

    def _visit(self, op: Operation) -> None:
        if self._divergent and (callee := callee_of(op)) and (cause := self.divergent_parent(op)):
            self._diverge(_blocks(callee), cause, ())
        if op.regions or (op.next_op is None and op.has_trait(IsTerminator)):
            self._visit_control_flow(op)
        elif not is_arithmetic(op):
            if any(map(self.varies, _deciding_operands(op))):
                self._spread(op.results)
        elif self._awaited.isdisjoint(op.operands):
            results = evaluate(op, self._values_of(op.operands))
            for result, value in zip(op.results, results, strict=True):
                self._record(result, value)

    def _visit_control_flow(self, op: Operation) -> None:
        controls = _controls(op)
        if not self._awaited.isdisjoint(controls):
            return
        decisions = _decisions(op, self._values_of(controls))
        parts_lanes = any(each.varies for each in decisions)
        if isinstance(op, scf.ForOp | affine.ForOp):
            step = decisions[2] if isinstance(op, scf.ForOp) else constant(op.step.value.data)
            self._record(op.body.block.args[0], decisions[0] + UNIFORM * step)
        owner = op if op.regions else cast(Operation, op.parent_op())
        if op.successors:
            if parts_lanes:
                self._part_at_branch(op)
        elif parts_lanes:
            self._diverge(_blocks(owner), owner, owner.results)
        elif not self._flow.carried.is_sender(op) and any(map(self.varies, _deciding_operands(op))):
            self._spread(owner.results)

    def _part_at_branch(self, branch: Operation) -> None:
        """The lanes may never meet again in its region, and may leave it by different returns."""
        region, owner = cast(Region, branch.parent_region()), cast(Operation, branch.parent_op())
        if region not in self._parted_regions:
            self._parted_regions.add(region)
            later = list(region.blocks)[1:]
            self._diverge(later, branch, [arg for block in later for arg in block.args])
            for each in (owner, *self._flow.launches.calls_of(owner)):
                self._spread(each.results)

    def _diverge(self, blocks: Sequence[Block], cause: Operation, out: Iterable[SSAValue]) -> None:
        """Only some lanes enter the blocks, so the values that come `out` of them differ."""
        self._spread(out)
        for block in blocks:
            if block not in self._divergent:
                self._divergent[block] = cause
                self._pending |= dict.fromkeys(block.walk())

    def _value_of(self, value: SSAValue) -> LaneValue:
        if value in self._values:
            return self._values[value]
        number = integer_constant(value)
        return UNIFORM if number is None else constant(number)

    def _values_of(self, values: Sequence[SSAValue]) -> list[LaneValue]:
        return list(map(self._value_of, values))

    def _spread(self, values: Iterable[SSAValue]) -> None:
        """While nothing tells the lanes apart, their own copies of a buffer hold the same."""
        for value in values:
            if self._lanes_differ or isinstance(value.type, MemRefType):
                self._record(value, VARYING)

    def _record(self, value: SSAValue, new: LaneValue) -> None:
        """What is known of a value only shrinks, so this ends."""
        old = self._values.get(value)
        joined = new if old is None or old == new else old | new
        if joined != old:
            self._values[value], self._changed[value] = joined, None
            self._awaited.discard(value)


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


def _controls(op: Operation) -> Sequence[SSAValue]:
    """What decides whether, and how often, a thread enters the regions or blocks that follow."""
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp | scf.ConditionOp) or len(op.successors) > 1:
        return op.operands[:1]
    if isinstance(op, scf.ForOp):
        return op.operands[:3]
    if isinstance(op, affine.ForOp):
        return *op.lowerBoundOperands, *op.upperBoundOperands
    is_unknown = isinstance(op, UnregisteredOp) and op.regions
    return op.operands if is_unknown or op.name in _STEERED_BY_ALL_OPERANDS else ()


def _decisions(op: Operation, controls: Sequence[LaneValue]) -> Sequence[LaneValue]:
    """The conditions or bounds that the controls give. A loop's start comes first."""
    if isinstance(op, affine.IfOp):
        return list(evaluate_set(op.condition.data, controls))
    if isinstance(op, affine.ForOp):
        split = len(op.lowerBoundOperands)
        lower = evaluate_map(op.lowerBoundMap.data, max, controls[:split])
        return lower, evaluate_map(op.upperBoundMap.data, min, controls[split:])
    return controls
