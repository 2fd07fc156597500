"""Runs regions: each block is prepared once into a list of steps, then run for many threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from operator import itemgetter
from typing import Any, NamedTuple, cast
from zlib import crc32

from xdsl.dialects.builtin import TensorType, VectorType
from xdsl.dialects.llvm import LLVMArrayType, LLVMStructType
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xgpu.dialects.gpu import MMAMatrixType
from xgpu.simulator.accumulators import watched
from xgpu.simulator.attributes import static_shape
from xgpu.simulator.branches import ControlFlowGraph
from xgpu.simulator.counters import Counters
from xgpu.simulator.errors import Fault, SimulationError, StepLimit
from xgpu.simulator.forecast import Loop, refuse_if_too_long
from xgpu.simulator.limits import DEFAULT_MAX_STEPS, MAX_AGGREGATE_MEMBERS, MAX_VALUE_ELEMENTS
from xgpu.simulator.memory import Buffer, Heap
from xgpu.simulator.noise import Noise
from xgpu.simulator.registry import Step, find_model
from xgpu.simulator.spaces import Space
from xgpu.simulator.threads import Launch, Threads
from xgpu.simulator.values import UNIFORM, Value
from xgpu.simulator.waits import Resumption, Suspension, can_resume_in
from xgpu.xdsl_extras.diagnostics import op_name, report
from xgpu.xdsl_extras.refusals import Unsupported

Progress = Callable[[float], None]
"""Told now and then what fraction of the outermost loop or launch is done."""

_STEPS_BETWEEN_REPORTS = 2000

_Shaped = VectorType | TensorType | MMAMatrixType


class _PreparedOp(NamedTuple):
    op: Operation
    step: Step
    fetch: Callable[[dict[int, Value]], Sequence[Value]]
    result: int | None
    """Set if there is exactly one."""
    dead: list[int]
    """The values of this block that nothing needs after the op."""


class Prepared(dict[tuple[Block, Noise | None, bool], list[_PreparedOp]]):
    """Runs may share it while the IR stays as it is. Preparing takes longer than a short run.

    The flag in a key says whether the threads run in lockstep, with no scheduler.
    """

    def __init__(self) -> None:
        self.waits: dict[Operation, bool] = {}
        """For each kernel, whether it has an op that needs the scheduler."""


class Globals(dict[Operation, Value]):
    """The memref of each global that is in use. It is put here with its initial contents."""

    def __init__(self) -> None:
        self._initial: dict[Operation, int] = {}

    def __setitem__(self, definition: Operation, memref: Value) -> None:
        super().__setitem__(definition, memref)
        self._initial[definition] = crc32(memref.buffer.data)

    def changed(self) -> list[Operation]:
        return [op for op, memref in self.items() if crc32(memref.buffer.data) != self._initial[op]]


@dataclass
class Machine:
    """All that outlives a launch."""

    subgroup_size: int
    max_steps: int = DEFAULT_MAX_STEPS
    progress: Progress | None = None
    counters: Counters | None = None
    noise: Noise | None = None
    unchecked: bool = False
    """Whether to run as a lenient GPU would, and only warn of races."""
    prepared: Prepared = field(default_factory=Prepared)
    steps: int = 0
    heap: Heap = field(init=False)
    globals: Globals = field(default_factory=Globals)
    printed: list[str] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    """The counted loops and launches that are under way, from the outermost in."""

    _next_report: int = 0
    _turn_is_over: bool = False
    _warned: set[Operation] = field(default_factory=set[Operation])
    _graphs: dict[Region, ControlFlowGraph] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.heap = Heap(is_zeroed=self.unchecked)
        self._next_report = min(_STEPS_BETWEEN_REPORTS, self.max_steps)

    def run_region(self, threads: Threads, region: Region, arguments: Sequence[Value]) -> Any:
        if (entry := region.first_block) is None:
            return ()
        if entry.next_block is None:
            return self.run_block(threads, entry, arguments)
        if region not in self._graphs:
            self._graphs[region] = ControlFlowGraph(region)
        return self._graphs[region].run(threads, arguments)

    def run_block(self, threads: Threads, block: Block, arguments: Sequence[Value]) -> Any:
        """Returns what the terminator's step does: its operands, or the edges of a branch."""
        if (ops := self.prepared.get(key := (block, self.noise, threads.clocks is None))) is None:
            ops = self.prepared[key] = _prepare_block(*key)
        values = threads.values
        if threads.frames:
            ops = _remaining(ops, threads.frames)
        else:
            values.update(zip(map(id, block.args), arguments, strict=True))
            self.count_steps(threads, len(ops) or 1)
            if self._turn_is_over and threads.clocks is not None and _may_spin(block):
                self._turn_is_over = False
                raise Suspension(ops[0].op, threads.mask, frames=[ops[0].op])
        outcome = None
        try:
            for threads.op, step, fetch, result, dead in ops:
                outcome = step(threads, *fetch(values))
                if result is not None:
                    values[result] = outcome
                elif threads.op.results:
                    values.update(zip(map(id, threads.op.results), outcome, strict=True))
                for value in dead:
                    del values[value]
        except Suspension as stop:
            if not can_resume_in(parent := block.parent_op()):
                message = f"the simulator cannot wait inside '{parent and op_name(parent)}'"
                raise SimulationError.at(stop.op, message) from None
            stop.frames.append(threads.op)
            raise
        except Unsupported as reason:
            raise SimulationError.at(threads.op, str(reason)) from None
        except OverflowError:
            raise threads.fault("has an offset or size that does not fit in 64 bits") from None
        except MemoryError:
            raise SimulationError.at(threads.op, "the simulator ran out of memory here") from None
        return () if outcome is None else outcome

    def allocate(self, threads: Threads, size: int, space: Space) -> Buffer:
        owners = {
            Space.GLOBAL: UNIFORM,
            Space.WORKGROUP: threads.workgroup.shape,
            Space.PRIVATE: threads.shape,
        }
        self.count_steps(threads, size >> 20)  # Filling a large buffer takes a while.
        buffer = self.heap.allocate(size, space, owners[space])
        buffer.is_declared_by_host = space is Space.WORKGROUP and threads.launch == Launch()
        return buffer

    def begin_loop(self, threads: Threads, trips: int) -> Loop:
        self.loops.append(loop := Loop(threads.op, threads.values, trips, self.steps))
        return loop

    def count_steps(self, threads: Threads, steps: int) -> None:
        self.steps += steps
        if self.steps <= self._next_report:
            return
        if self.steps > self.max_steps:
            message = f"stopped at the limit of {self.max_steps} steps; --max-steps raises it"
            raise StepLimit.at(threads.op, message)
        self._next_report = min(self.steps + _STEPS_BETWEEN_REPORTS, self.max_steps)
        self._turn_is_over = self.unchecked
        refuse_if_too_long(threads, self.loops, self.max_steps)
        if self.progress is not None:
            fraction = 0.0
            for loop in reversed(self.loops):
                fraction = (loop.done + fraction) / loop.trips
            self.progress(fraction)

    def warn_or_raise(self, op: Operation, fault: Fault) -> None:
        if not self.unchecked:
            raise fault
        if op not in self._warned:
            self._warned.add(op)
            report(replace(fault.diagnostics[0], severity="warning"))


def machine_of(threads: Threads) -> Machine:
    return cast(Machine, threads.machine)


def _remaining(ops: list[_PreparedOp], frames: list[Any]) -> list[_PreparedOp]:
    """The ops from the one in which a strand stopped."""
    stopped = frames.pop()
    ops = ops[next(position for position, each in enumerate(ops) if each.op is stopped) :]
    if frames and isinstance(frames[-1], Resumption):
        ops[0] = ops[0]._replace(step=frames.pop().step)
    return ops


def _may_spin(block: Block) -> bool:
    """Whether it can be in a loop that reads memory until another subgroup writes it."""
    parent = block.parent_op()
    is_loop = block.prev_block is not None or (parent is not None and parent.name == "scf.while")
    return is_loop and can_resume_in(parent)


def _prepare_block(block: Block, noise: Noise | None, in_lockstep: bool) -> list[_PreparedOp]:
    prepared = {
        op: _PreparedOp(
            op,
            _prepare(op, noise) if in_lockstep else watched(op, _prepare(op, noise)),
            _fetcher(op.operands),
            id(op.results[0]) if len(op.results) == 1 else None,
            [],
        )
        for op in block.ops
    }
    order = {op: position for position, op in enumerate(prepared)}
    for op in prepared:
        for result in op.results:
            users = [block.find_ancestor_op_in_block(use.operation) for use in result.uses]
            if None not in users:
                last = max(filter(None, [op, *users]), key=order.__getitem__)
                # The regions of a terminator, such as scf.reduce, run after its block.
                if last.next_op is not None or not last.regions:
                    prepared[last].dead.append(id(result))
    return list(prepared.values())


def _prepare(op: Operation, noise: Noise | None) -> Step:
    """An op that cannot be run is an error only once a thread reaches it."""
    try:
        # A tensor that is an argument is held to the limit of memory instead.
        operand_types = (type_ for type_ in op.operand_types if not isinstance(type_, TensorType))
        for type_ in (*operand_types, *op.result_types):
            if isinstance(type_, _Shaped):
                _check_shape(type_)
            elif _member_count(type_) > MAX_AGGREGATE_MEMBERS:
                raise Unsupported(f"{type_} is past the limit of {MAX_AGGREGATE_MEMBERS} members")
        if (model := find_model(op)) is not None:
            return model.prepare(op) if noise is None else noise.around(op, model.prepare(op))
        if op.has_trait(IsTerminator, value_if_unregistered=False) and not op.successors:
            return lambda _, *operands: operands
        raise Unsupported(f"the simulator does not model '{op_name(op)}'")
    except Unsupported as reason:
        message = str(reason)

    def refuse(*_: Value) -> None:
        raise Unsupported(message)

    return refuse


def _check_shape(type_: _Shaped) -> None:
    if isinstance(type_, VectorType) and type_.get_num_scalable_dims():
        raise Unsupported("the simulator does not model scalable vectors")
    if prod(max(size, 1) for size in static_shape(type_)) > MAX_VALUE_ELEMENTS:
        raise Unsupported(f"{type_} is past the limit of {MAX_VALUE_ELEMENTS} elements in a value")


def _member_count(type_: Attribute) -> int:
    if isinstance(type_, LLVMArrayType):
        return type_.size.data * max(_member_count(type_.type), 1)
    return sum(map(_member_count, type_.types)) if isinstance(type_, LLVMStructType) else 1


def _fetcher(operands: Sequence[SSAValue]) -> Callable[[dict[int, Value]], Sequence[Value]]:
    if len(operands) > 1:
        return itemgetter(*map(id, operands))
    if not operands:
        return lambda _: ()
    operand = id(operands[0])
    return lambda values: (values[operand],)
