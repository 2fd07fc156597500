"""Finds values and control flow that differ between the lanes of a subgroup.

Index arithmetic on thread ids is evaluated for every thread of a workgroup, so `id / 32` and
`id - id % 32` count as uniform. Anything else that a differing value enters differs too. What
comes from outside the IR, such as a kernel's arguments, is taken to be uniform.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from math import prod
from typing import cast

from xdsl.dialects import affine, gpu, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Block, Operation, Region, SSAValue, Use
from xdsl.traits import IsTerminator

from xgpu.analysis.carried_values import CarriedValues
from xgpu.analysis.index_functions import IndexFunction, functions_of, map_function, set_function
from xgpu.analysis.launches import Launches, callee_of
from xgpu.analysis.thread_ids import Samples, per_lane_values
from xgpu.analysis.transfers import ALLOCAS, is_private_allocation
from xgpu.dialects.gpu import ShuffleMode, ShuffleOp, SubgroupReduceOp
from xgpu.xdsl_extras.constants import integer_constant

_STAND_IN = 128
"""For a value that no thread id enters: an offset, size or divisor that keeps subgroups whole."""

_COMPARING = ("arith.cmpi", "arith.min", "arith.max", "affine.min", "affine.max")
_LANE_MAPPINGS = ("#gpu.thread<x>", "#gpu.thread<linear_dim_0>", "#gpu.lane<", "= thread_x")


class Uniformity:
    def __init__(self, root: Operation, carried: CarriedValues, subgroup_size: int):
        self._carried, self._lanes = carried, subgroup_size
        self._samples: dict[SSAValue, Samples] = {}
        self._guessed = set[SSAValue]()
        """Those whose samples a stand-in has entered."""
        self._varying = set[SSAValue]()
        """One that has no samples differs in an unknown way."""
        self._divergent: dict[Block, Operation] = {}
        self._pending: dict[Operation, None] = {}
        self._launches = Launches(root)
        self._lanes_differ = False
        self._start_from_sources(root)
        while self._pending:
            ops, self._pending = self._pending, {}
            for op in ops:
                self._visit(op)

    def varies(self, value: SSAValue) -> bool:
        return value in self._varying

    def divergent_parent(self, op: Operation) -> Operation | None:
        """The op around this one, or the branch before it, that leaves out lanes of a subgroup."""
        block = op.parent if self._divergent else None
        while block is not None and block not in self._divergent:
            block = block.parent_block()
        return None if block is None else self._divergent[block]

    def _start_from_sources(self, root: Operation) -> None:
        private: list[SSAValue] = []
        for op in root.walk():
            for value, samples in per_lane_values(op, self._launches, self._lanes):
                self._lanes_differ = True
                self._record(value, samples, is_guess=isinstance(op, gpu.GlobalIdOp))
            if op.regions:
                private += (arg for block in _blocks(op) for arg in block.args)
                blocks = self._launches.block_sizes.get(op, ())
                if _is_mapped_to_lanes(op) or any(prod(each) % self._lanes for each in blocks):
                    self._lanes_differ = True
                    self._diverge(_blocks(op), op, op.results)
            elif op.name in ALLOCAS:
                private += op.results
        self._spread(filter(is_private_allocation, private))
        # In the order of the text, an op mostly comes after all of its operands are settled.
        if self._pending:
            self._pending = dict.fromkeys(root.walk())

    def _visit(self, op: Operation) -> None:
        if self._divergent and (cause := self.divergent_parent(op)):
            self._visit_divergent(op, cause)
        if not any(each in self._varying or each in self._samples for each in op.operands):
            return
        for index, operand in enumerate(op.operands):
            for receiver in self._receivers(Use(op, index)) if self.varies(operand) else ():
                self._record(receiver, self._samples.get(operand), operand in self._guessed)
        if op.regions or op.has_trait(IsTerminator):
            self._visit_control_flow(op)
        elif functions := functions_of(op):
            is_guess = any(map(self._is_guess, op.operands))
            for result, function in zip(op.results, functions, strict=True):
                samples = self._apply(function, op.operands, op.name.startswith(_COMPARING))
                self._record(result, samples, is_guess)
        elif any(map(self.varies, _deciding_operands(op))):
            self._spread(op.results)

    def _receivers(self, use: Use) -> Sequence[SSAValue]:
        """What an operand becomes in another block or function."""
        op, parent = use.operation, use.operation.parent_op()
        if slot := self._carried.slot_fed_by(use):
            return slot.received
        if callee := callee_of(op):
            return callee.regions[0].blocks[0].args[use.index : use.index + 1]
        if op.successors:
            arguments = [arg for block in op.successors for arg in block.args]
            place = use.index - (len(op.operands) - len(arguments))
            return arguments[place : place + 1] if place >= 0 else ()
        if op.has_trait(IsTerminator):
            return [call.results[use.index] for call in self._launches.calls_of(parent)]
        return ()

    def _visit_control_flow(self, op: Operation) -> None:
        decisions = (self._apply(*each, compares=True) for each in _decisions(op))
        parts_lanes = any(samples is None or self._differ(samples) for samples in decisions)
        if op.successors:
            later = list(cast(Region, op.parent_region()).blocks)[1:] if parts_lanes else []
            self._diverge(later, op, [arg for block in later for arg in block.args])
            return
        owner = op if op.regions else cast(Operation, op.parent_op())
        if parts_lanes:
            self._diverge(_blocks(owner), owner, owner.results)
        elif not self._carried.is_sender(op) and any(map(self.varies, _deciding_operands(op))):
            self._spread(owner.results)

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
            for each in (owner, *self._launches.calls_of(owner)):
                self._spread(each.results)

    def _apply(
        self, function: IndexFunction, operands: Sequence[SSAValue], compares: bool
    ) -> Samples | None:
        """None if the result differs in an unknown way."""
        varying = [each for each in operands if self.varies(each)]
        if any(each not in self._samples for each in varying):
            return None
        # A real bound may fall inside a subgroup.
        if compares and varying and any(map(self._is_guess, operands)):
            return None
        if not any(each in self._samples for each in operands):
            return ()
        try:
            return list(map(function, *map(self._samples_of, operands)))
        except ZeroDivisionError:
            return None if varying else ()

    def _samples_of(self, value: SSAValue) -> Iterable[int]:
        if value in self._samples:
            return self._samples[value]
        constant = integer_constant(value)
        return repeat(_STAND_IN if constant is None else constant)

    def _is_guess(self, value: SSAValue) -> bool:
        return value in self._guessed or not (
            value in self._samples or integer_constant(value) is not None
        )

    def _spread(self, values: Iterable[SSAValue]) -> None:
        """While nothing tells the lanes apart, their own copies of a buffer hold the same."""
        for value in values:
            if self._lanes_differ or isinstance(value.type, MemRefType):
                self._record(value, None)

    def _record(self, value: SSAValue, samples: Samples | None, is_guess: bool = False) -> None:
        """A value changes at most twice: it gets samples, and loses them to others."""
        known = self._samples.get(value)
        differs = samples is None or self._differ(samples)
        if known is None and not self.varies(value) and samples:
            self._samples[value] = samples
            if is_guess:
                self._guessed.add(value)
        elif differs and (not self.varies(value) or known not in (None, samples)):
            self._samples.pop(value, None)
        else:
            return
        if differs:
            self._varying.add(value)
        self._pending |= dict.fromkeys(use.operation for use in value.uses)

    def _differ(self, samples: Samples) -> bool:
        size = self._lanes
        return any(len(set(samples[i : i + size])) > 1 for i in range(0, len(samples), size))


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


def _decisions(op: Operation) -> Iterator[tuple[IndexFunction, Sequence[SSAValue]]]:
    """What decides whether, and how often, a thread enters the regions or blocks that follow."""
    if isinstance(op, scf.IfOp | scf.IndexSwitchOp | scf.ConditionOp) or len(op.successors) > 1:
        yield int, op.operands[:1]
    elif isinstance(op, scf.ForOp):
        yield from ((int, [bound]) for bound in op.operands[:3])
    elif isinstance(op, affine.IfOp):
        yield set_function(op.condition.data), op.operands
    elif isinstance(op, affine.ForOp):
        yield map_function(op.lowerBoundMap.data, max), op.lowerBoundOperands
        yield map_function(op.upperBoundMap.data, min), op.upperBoundOperands
    elif op.name in ("scf.parallel", "scf.forall", "affine.parallel"):
        yield from ((int, [bound]) for bound in op.operands)
