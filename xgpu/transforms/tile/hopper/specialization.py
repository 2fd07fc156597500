"""The pass `xgpu-specialize`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.tile.bulk import LoadOp, StoreOp
from xgpu.dialects.tile.products import MmaOp
from xgpu.dialects.tile.rings import (
    AcquireOp,
    AwaitOp,
    CommitOp,
    ReleaseOp,
    RingOp,
    SignalOp,
    SpecializeOp,
    WaitOp,
)
from xgpu.transforms.kernel_builder import Index
from xgpu.transforms.tile.hopper.memory import is_preamble, stages_in
from xgpu.transforms.tile.kernels import tma_kernels
from xgpu.transforms.tile.loops import builder_before, carry, erase_dead_code_around
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span

_Access = tuple[Operation, int]
"""An op, and the place of a buffer among its operands. The stage follows it."""


@dataclass(frozen=True)
class SpecializePass(ModulePass):
    """Moves the `tile.load` ops of a kernel to a producer, which runs ahead of all the rest.

    The producer gets a copy of the loops around the loads, and of what their indices are computed
    from. Buffers that the same product is the first to need share a ring, with as many stages as
    they have. The consumer awaits a stage as late as it can, and releases it as early.
    """

    name = "xgpu-specialize"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in (kernels := tma_kernels(ValueFlow(op))):
            if not any(isinstance(each, SpecializeOp) for each in kernel.walk()):
                _specialize(kernel.regions[0].block)
        erase_dead_code_around(kernels)


@dataclass
class _Turn:
    """One use of a stage: the loads that fill it, and the accesses that read it."""

    loads: list[LoadOp]
    reads: list[_Access] = field(default_factory=list[_Access])

    def readers(self) -> list[Operation]:
        """The ops beside the loads that have the reads in them, in order."""
        block = cast(Block, self.loads[0].parent)
        found = {block.find_ancestor_op_in_block(op) for op, _ in self.reads}
        if not found or None in found:
            raise LocatedError.at(self.loads[0], "expected the ops after this load to read it")
        return [op for op in block.ops if op in found]

    def product(self) -> Operation:
        """The first op from its readers on that has a product in it."""
        op = first = self.readers()[0]
        while op is not None and not any(isinstance(each, MmaOp) for each in op.walk()):
            op = op.next_op
        return op or first


def _specialize(body: Block) -> None:
    rings, producer = _rings(body), Block()
    ops = [op for op in list(body.ops)[:-1] if not is_preamble(op)]
    loads = [load for turns in rings for turn in turns for load in turn.loads]
    copies: dict[Operation, Operation] = {}
    _copy_ops(ops, _needed_by(loads), producer, {}, copies)
    for op in ops:
        op.detach()
    end = InsertPoint.before(cast(Operation, body.last_op))
    Rewriter.insert_op(roles := SpecializeOp(producer, Block(ops)), end)
    inherit_span(roles, loads[0])
    for turns in rings:
        ring = RingOp(stages_in(turns[0].loads[0].target))
        Rewriter.insert_op(ring, InsertPoint.before(roles))
        fills = [[cast(LoadOp, copies[load]) for load in turn.loads] for turn in turns]
        writes = [(ops, [(op, op.operands.index(op.target)) for op in ops]) for ops in fills]
        _go_round(ring, producer, AcquireOp, CommitOp, writes)
        reads = [(turn.readers(), turn.reads) for turn in turns]
        if len(turns) == 1:
            reads[0][0].extend(_store_after(reads[0][0][-1]))
        _go_round(ring, roles.consumer.block, AwaitOp, ReleaseOp, reads)
    for load in loads:
        Rewriter.erase_op(load)


def _rings(body: Block) -> list[list[_Turn]]:
    """The turns of each. It moves the loads of a turn together, to just before their product."""
    buffers = defaultdict[SSAValue, list[_Turn]](list)
    for op in body.walk():
        if isinstance(op, LoadOp):
            buffers[op.target].append(_Turn([op]))
            continue
        for place, operand in enumerate(op.operands):
            if operand in buffers:
                buffers[operand][-1].reads.append((op, place))
    rings: dict[object, list[_Turn]] = {}
    for buffer, turns in buffers.items():
        key = stages_in(buffer), *((turn.loads[0].parent, turn.product()) for turn in turns)
        if (shared := rings.setdefault(key, turns)) is not turns:
            for ours, theirs in zip(turns, shared, strict=True):
                theirs.loads += ours.loads
                theirs.reads += ours.reads
    for turn in chain(*rings.values()):
        place = InsertPoint.before(turn.product())
        for load in turn.loads:
            load.detach()
        Rewriter.insert_op(turn.loads, place)
    return list(rings.values())


def _store_after(reader: Operation) -> list[Operation]:
    """An epilogue keeps its stage until then, so that it need not hold the whole tile at once."""
    op = reader
    while op is not None and not (op.regions or isinstance(op, MmaOp | StoreOp)):
        op = op.next_op
    return [op] if isinstance(op, StoreOp) else []


def _needed_by(loads: Sequence[Operation]) -> set[Operation]:
    needed, pending = set[Operation](), list(loads)
    while pending:
        if (op := pending.pop()) not in needed:
            needed.add(op)
            operands = op.operands[:3] if isinstance(op, scf.ForOp) else op.operands
            pending += (each.owner for each in operands if isinstance(each.owner, Operation))
            pending += [parent] if isinstance(parent := op.parent_op(), scf.ForOp) else []
    return needed


def _copy_ops(
    ops: Sequence[Operation],
    needed: set[Operation],
    block: Block,
    values: dict[SSAValue, SSAValue],
    copies: dict[Operation, Operation],
) -> None:
    """A loop leaves behind all that it carries."""
    for op in (each for each in ops if each in needed):
        if isinstance(op, scf.ForOp):
            body = Block(arg_types=[op.step.type])
            values[op.body.block.args[0]] = body.args[0]
            _copy_ops(list(op.body.ops), needed, body, values, copies)
            body.add_op(scf.YieldOp())
            start, stop, step = (values.get(each, each) for each in op.operands[:3])
            copies[op] = type(op)(start, stop, step, [], body)
            copies[op].properties |= op.properties
            inherit_span(copies[op], op)
        else:
            copies[op] = op.clone(values)
        block.add_op(copies[op])


def _go_round(
    ring: RingOp,
    role: Block,
    wait: type[WaitOp],
    signal: type[SignalOp],
    turns: Iterable[tuple[Sequence[Operation], Sequence[_Access]]],
) -> None:
    """Each time that the ops of a turn run, they have the ring's next stage."""
    b, waits = builder_before(ring), dict[Operation, Sequence[_Access]]()
    start = [b.value(0), b.constant(IntegerAttr(0, i1))]
    for ops, accesses in turns:
        Rewriter.insert_op(before := wait(ring.ring, *start), InsertPoint.before(ops[0]))
        Rewriter.insert_op(after := signal(ring.ring, start[0]), InsertPoint.after(ops[-1]))
        inherit_span(before, ops[0])
        inherit_span(after, ops[-1])
        waits[before] = [*accesses, (after, 0)]
    _count(role, ring.stages.value.data, start, waits)


def _count(
    block: Block,
    stages: int,
    state: Sequence[SSAValue],
    waits: Mapping[Operation, Sequence[_Access]],
) -> Sequence[SSAValue]:
    """Leads the stage and the phase through a block, and returns them as they are at its end."""
    for op in list(block.ops):
        if op in waits:
            op.operands, (stage, phase) = [op.operands[0], *state], state
            for user, place in waits[op]:
                user.operands[place + 1] = stage
            b = builder_before(op)
            wraps = b.equal(following := Index(b, stage) + 1, stages)
            state = b.value(b.select(wraps, 0, following)), b.pure(arith.XOrIOp, phase, wraps)
        elif isinstance(op, scf.ForOp) and any(map(op.is_ancestor, waits)):
            last = _count(op.body.block, stages, [carry(op, each) for each in state], waits)
            end = cast(Operation, op.body.block.last_op)
            end.operands, state = [*end.operands, *last], op.results[-2:]
    return state
