"""Proves that values and control flow are the same in all lanes of a subgroup.

Index arithmetic on thread ids is evaluated for every thread of a workgroup, so `id / 32` and
`id - id % 32` count as uniform. Anything else that a differing value enters differs too, and so
does all that comes from an op of which nothing is known.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, cast

from xdsl.dialects import affine, gpu, scf
from xdsl.dialects.builtin import ArrayAttr, MemRefType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xgpu.analysis.index_functions import (
    as_number,
    counter,
    evaluate,
    evaluate_map,
    evaluate_set,
    is_arithmetic,
    is_integer,
)
from xgpu.analysis.known_ops import is_thread_independent
from xgpu.analysis.lane_values import (
    UNIFORM,
    VARYING,
    LaneValue,
    constant,
    in_doubt,
    only_uniformity,
)
from xgpu.analysis.launches import CALLS, CODE, callee_of, code_of, is_whole_subgroups
from xgpu.analysis.memory_phases import MemoryPhases, buffers_of
from xgpu.analysis.thread_ids import ids_read_by, reads_ids
from xgpu.analysis.transfers import ALLOCATIONS, is_private_allocation
from xgpu.analysis.value_flow import Junction, ValueFlow
from xgpu.dialects.chip_targets import marked_subgroup_size
from xgpu.dialects.gpu import ShuffleMode, ShuffleOp, SubgroupReduceOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import op_name

_MAPPINGS_OF_WHOLE_SUBGROUPS = (
    *("#gpu.block<", "#gpu.warp<", "#gpu.warpgroup<", "#gpu.mask<", "workgroup_mapping<"),
    *("processor = block_", "processor = sequential"),
)
_MAKE_BUFFERS = (*ALLOCATIONS, "memref.get_global")
_MAX_WIDENINGS = 3
"""A value whose bounds grow more often than this, as a counter's do, loses them."""


class _Divergence(NamedTuple):
    cause: Operation
    text: str


class Uniformity:
    """For subgroups that are whole, unless the IR states a block that is not."""

    def __init__(self, flow: ValueFlow, subgroup_size: int):
        self.flow, self.subgroup_size = flow, subgroup_size
        self._values: dict[SSAValue | Junction, LaneValue] = {}
        """Any other is uniform."""
        self._awaited = set[SSAValue]()
        """Integers that nothing has reached yet. A guess at one would spoil what uses it."""
        self._widenings = Counter[SSAValue | Junction]()
        self._changed: dict[SSAValue, None] = {}
        self._divergent: dict[Block | None, _Divergence] = {}
        self._parted = set[Operation | Region]()
        self._differing = set[Operation]()
        self._exposed = set[Operation]()
        """The ops that touch memory to which the lanes wrote different things."""
        self._pending: dict[Operation, None] = {}
        self._host = _host_blocks(flow.launches.code)
        self._lanes_differ = False
        self._start_from_sources()
        if self._lanes_differ:
            self._await_integers()
        # In the order of the text, an op mostly comes after all of its operands are settled.
        if self._lanes_differ or any(each.varies for each in self._values.values()):
            self._settle()
        if self._awaited:  # They only reach each other, as in a recursion.
            for value in list(self._awaited):
                self._record(value, UNIFORM)
            self._settle()

    def varies(self, value: SSAValue) -> bool:
        return value in self._values and self._values[value].varies

    def divergent_parent(self, op: Operation) -> Operation | None:
        """The op around this one, or the branch before it, that leaves out lanes of a subgroup."""
        return self._divergent[op.parent].cause if op.parent in self._divergent else None

    def obstacle(self, op: Operation, operands: Iterable[SSAValue] = ()) -> str | None:
        """Why the lanes may not all run the op, with the same operands; to follow the op's name."""
        if op.parent in self._divergent:
            return self._divergent[op.parent].text
        if self._values and (known := self._combined(operands)).varies:
            return _with_doubt("has an operand that differs between the lanes of a subgroup", known)
        return None

    @cached_property
    def depends_on_size(self) -> bool:
        """Whether the answers may be others for subgroups of another size."""
        sizes = (size for each in self.flow.launches.block_sizes.values() for size in each)
        return bool(self._values) or any(None not in size for size in sizes)

    def _start_from_sources(self) -> None:
        launches = self.flow.launches
        buffers: list[SSAValue] = []
        for code in launches.code:
            self._start_code(code)
            buffers += code.regions[0].blocks[0].args
        for op in launches.ops:
            if reads_ids(op):
                for value, known in ids_read_by(op, launches, self.subgroup_size):
                    self._lanes_differ |= known.varies
                    self._record(value, known)
            elif not is_thread_independent(op):
                self._start_from_unknown(op)
            elif op.regions and _may_be_mapped_to_lanes(op):
                self._lanes_differ = True
                self._part_at(op, VARYING)
            elif op.name in _MAKE_BUFFERS:
                buffers += op.results
        self._spread(filter(is_private_allocation, buffers), VARYING)

    def _start_code(self, code: Operation) -> None:
        launches, lanes = self.flow.launches, self.subgroup_size
        if (marked := marked_subgroup_size(code)) not in (None, lanes):
            text = f"is in code for subgroups of {marked} lanes, not {lanes}"
            self._diverge(_blocks(code), _Divergence(code, text))
        elif code in launches.escaping:
            self._lanes_differ = True
            self._part_at(code, in_doubt("the callers of a function whose address is taken"))
        elif not all(is_whole_subgroups(each, lanes) for each in launches.block_sizes[code]):
            self._lanes_differ = True
            self._diverge(_blocks(code), _leaving_out(code, VARYING))

    def _start_from_unknown(self, op: Operation) -> None:
        if op.parent in self._host:
            return
        self._lanes_differ = True
        if isinstance(op, ShuffleOp):
            self._record(op.valid, VARYING)
            return
        name = op.get_attr_or_prop("callee") if op.name in CALLS else None
        known = in_doubt(str(name or f"'{op_name(op)}'"))
        self._differs(op, known)
        if op.regions:
            self._part_at(op, known)
        if _ends_block(op):
            self._part_at_branch(op, known)

    def _await_integers(self) -> None:
        junctions: dict[Junction, None] = {}
        for op in self.flow.launches.ops:
            arguments = [arg for block in _blocks(op) for arg in block.args]
            values = filter(is_integer, (*op.results, *arguments))
            junctions |= dict.fromkeys(filter(None, map(self.flow.junction_of, values)))
            if is_arithmetic(op):
                self._awaited.update(op.results)
            elif isinstance(op, scf.ForOp | affine.ForOp):
                self._awaited.add(arguments[0])
            elif op in self.flow.launches.entries:
                for argument in filter(self.flow.junction_of, op.regions[0].blocks[0].args):
                    self._record(argument, UNIFORM)
        self._awaited.update(value for junction in junctions for value in junction.received)
        self._awaited.difference_update(self._values)
        for junction in junctions:
            for sent in junction.sent:
                if sent not in self._awaited:
                    self._send(junction, self._value_of(sent))

    def _settle(self) -> None:
        self._pending = dict.fromkeys(self.flow.launches.ops)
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
                if junction := self.flow.junction_fed_by(use):
                    self._send(junction, self._values[value])
                elif self._values[value].varies or _reads_numbers(use.operation):
                    self._pending[use.operation] = None

    def _visit(self, op: Operation) -> None:
        if is_arithmetic(op):
            if self._awaited.isdisjoint(op.operands):
                results = evaluate(op, self._values_of(op.operands))
                for result, value in zip(op.results, results, strict=True):
                    self._record(result, value)
        elif callee := callee_of(op):
            if op.parent in self._divergent:
                self._diverge(_blocks(callee), self._divergent[op.parent])
        elif (controls := _controls(op)) or isinstance(op, affine.ForOp):
            self._visit_control_flow(op, controls)
        elif not (op.regions or op.successors or self.flow.carried.is_sender(op)):
            self._visit_plain(op)

    def _visit_plain(self, op: Operation) -> None:
        if op in self._differing:
            return
        if op in self._exposed:
            self._differs(op, in_doubt("memory that lanes write with no barrier between"))
        elif (known := self._combined(self._deciding_operands(op))).varies:
            self._differs(op, known)
        elif op.parent in self._divergent:
            self._expose_writes(op)

    def _visit_control_flow(self, op: Operation, controls: Sequence[SSAValue]) -> None:
        if not self._awaited.isdisjoint(controls):
            return
        decisions = _decisions(op, self._values_of(controls))
        if isinstance(op, scf.ForOp | affine.ForOp):
            variable, signed = op.body.block.args[0], "unsignedCmp" not in op.properties
            self._record(variable, counter(*decisions, value=variable, signed=signed))
        if (known := only_uniformity(*decisions)).varies:
            if op.successors:
                self._part_at_branch(op, known)
            else:
                self._part_at(op if op.regions else cast(Operation, op.parent_op()), known)
        elif op in self._exposed:
            self._part_at(op, VARYING)
        elif op.parent in self._divergent:
            self._expose_writes(op)

    def _deciding_operands(self, op: Operation) -> Sequence[SSAValue]:
        """Those that make the results differ. Collectives make a value uniform."""
        if isinstance(op, ShuffleOp) and op.mode.data is ShuffleMode.IDX:
            if not self._awaited.isdisjoint([op.offset, op.width]):
                return ()
            lane, width = (as_number(self._value_of(x), x) for x in (op.offset, op.width))
            if 0 <= lane.low <= lane.high < self.subgroup_size <= width.low:
                return [op.offset]
        is_total = isinstance(op, SubgroupReduceOp) and op.cluster_size is None
        return () if is_total else op.operands

    def _differs(self, op: Operation, known: LaneValue) -> None:
        """The op does different things in the lanes. An end of a region passes that outwards."""
        if op in self._differing:
            return
        self._differing.add(op)
        self._spread(op.results, known)
        self._expose_writes(op)
        owner = op.parent_op()
        is_handed_out = owner and (_ends_block(op) or _ends_block(owner, if_unregistered=False))
        if owner and is_handed_out and owner.name not in CODE:
            self._differs(owner, known)

    def _expose_writes(self, op: Operation) -> None:
        if not self._lanes_differ or (op.results and is_thread_independent(op)):
            return
        written = op.operands[1:] if op.name == "memref.copy" else buffers_of(op)
        for buffer in written:
            accesses = self._phases.take_accesses(op, buffer)
            self._exposed.update(accesses)
            self._pending |= dict.fromkeys(accesses)

    @cached_property
    def _phases(self) -> MemoryPhases:
        return MemoryPhases(self.flow)

    def _part_at(self, op: Operation, known: LaneValue) -> None:
        """The lanes take different ways through the op's regions."""
        if op in self._parted or not self._lanes_differ:
            return
        self._parted.add(op)
        self._diverge(_blocks(op), _leaving_out(op, known))
        if not isinstance(op, scf.ForOp | affine.ForOp):
            self._spread((arg for block in _blocks(op) for arg in block.args), known)
        self._differs(op, known)

    def _part_at_branch(self, branch: Operation, known: LaneValue) -> None:
        """The lanes may never meet again in its region, and may leave it by different returns."""
        region, owner = cast(Region, branch.parent_region()), cast(Operation, branch.parent_op())
        if region not in self._parted:
            self._parted.add(region)
            later = list(region.blocks)[1:]
            self._diverge(later, _leaving_out(branch, known))
            self._spread((arg for block in later for arg in block.args), known)
            for each in (owner, *self.flow.launches.calls_of(owner)):
                self._spread(each.results, known)

    def _diverge(self, blocks: list[Block], divergence: _Divergence) -> None:
        """Only some lanes enter the blocks, and so those within them."""
        for block in blocks:  # The list grows as it is read.
            if block not in self._divergent and block not in self._host:
                self._divergent[block] = divergence
                self._pending |= dict.fromkeys(block.ops)
                blocks += (each for op in block.ops if op.name not in CODE for each in _blocks(op))

    def _value_of(self, value: SSAValue) -> LaneValue:
        if value in self._values:
            return self._values[value]
        number = integer_constant(value)
        return UNIFORM if number is None else constant(number)

    def _values_of(self, values: Sequence[SSAValue]) -> list[LaneValue]:
        return list(map(self._value_of, values))

    def _combined(self, values: Iterable[SSAValue]) -> LaneValue:
        return only_uniformity(*(self._values[each] for each in values if each in self._values))

    def _spread(self, values: Iterable[SSAValue], known: LaneValue) -> None:
        """While nothing tells the lanes apart, their own copies of a buffer hold the same."""
        for value in values:
            if self._lanes_differ or isinstance(value.type, MemRefType):
                self._record(value, known)

    def _send(self, junction: Junction, new: LaneValue) -> None:
        if self._join(junction, new):
            for receiver in junction.received:
                self._record(receiver, self._values[junction])

    def _record(self, value: SSAValue, new: LaneValue) -> None:
        owner = value.owner
        if new.varies and (owner if isinstance(owner, Block) else owner.parent) in self._host:
            new = UNIFORM
        if self._join(value, new):
            self._changed[value] = None
            self._awaited.discard(value)

    def _join(self, key: SSAValue | Junction, new: LaneValue) -> bool:
        """Whether that changes what is known. It only shrinks, and only so often."""
        old = self._values.get(key)
        joined = new if old is None or old == new else old | new
        if old is not None and (joined.low, joined.high) != (old.low, old.high):
            self._widenings[key] += 1
            joined = joined.unbounded() if self._widenings[key] > _MAX_WIDENINGS else joined
        self._values[key] = joined
        return joined != old


def _blocks(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def _host_blocks(code: Sequence[Operation]) -> set[Block]:
    """Those around the launches. One thread runs them, and all lanes get what it computes."""
    launches = (op for op in code if isinstance(op, gpu.LaunchOp))
    hosts = {code_of(parent) for op in launches if (parent := op.parent_op())}
    blocks = [x for host in hosts if host and host.name != "gpu.launch" for x in _blocks(host)]
    for block in blocks:  # The list grows as it is read.
        blocks += (each for op in block.ops if op.name not in CODE for each in _blocks(op))
    return set(blocks)


def _ends_block(op: Operation, if_unregistered: bool = True) -> bool:
    return op.next_op is None and op.has_trait(IsTerminator, value_if_unregistered=if_unregistered)


def _may_be_mapped_to_lanes(op: Operation) -> bool:
    mapping = op.get_attr_or_prop("mapping") if op.dialect_name() == "scf" else None
    return isinstance(mapping, ArrayAttr) and not all(
        any(name in str(each) for name in _MAPPINGS_OF_WHOLE_SUBGROUPS) for each in mapping.data
    )


def _leaving_out(cause: Operation, known: LaneValue) -> _Divergence:
    text = f"is under a '{op_name(cause)}' that leaves out lanes of a subgroup"
    return _Divergence(cause, _with_doubt(text, known))


def _with_doubt(text: str, known: LaneValue) -> str:
    return f"{text}, for all that is known of {known.doubt}" if known.doubt else text


def _reads_numbers(op: Operation) -> bool:
    """Whether more than the uniformity of its operands matters."""
    steers = op.regions or op.successors or isinstance(op, scf.ConditionOp | ShuffleOp)
    return bool(steers) or is_arithmetic(op)


def _controls(op: Operation) -> Sequence[SSAValue]:
    """What decides whether, and how often, a thread enters the regions or blocks that follow."""
    if not op.regions:
        return op.operands[:1] if len(op.successors) > 1 or op.name == "scf.condition" else ()
    if isinstance(op, scf.ForOp):
        return op.operands[:3]
    if isinstance(op, affine.ForOp):
        return *op.lowerBoundOperands, *op.upperBoundOperands
    return () if isinstance(op, scf.WhileOp | gpu.LaunchOp | gpu.AllReduceOp) else op.operands


def _decisions(op: Operation, controls: Sequence[LaneValue]) -> Sequence[LaneValue]:
    """The conditions that the controls give, or a loop's start, end and step."""
    if isinstance(op, affine.IfOp):
        return list(evaluate_set(op.condition.data, controls))
    if isinstance(op, affine.ForOp):
        split = len(op.lowerBoundOperands)
        start = evaluate_map(op.lowerBoundMap.data, max, controls[:split])
        end = evaluate_map(op.upperBoundMap.data, min, controls[split:])
        return start, end, constant(op.step.value.data)
    return controls
