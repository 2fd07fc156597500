"""The pass `xgpu-expand-linalg`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, ModuleOp, NoneAttr
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import IsTerminator

from xgpu.analysis.launches import code_of, host_functions
from xgpu.analysis.memory_effects import LOADS, STORES
from xgpu.dialects.gpu import BlockIdOp, ThreadIdOp
from xgpu.transforms.kernel_builder import KernelBuilder, ceil_div
from xgpu.transforms.mapping.loop_nests import LoopNest, loop_nest_of
from xgpu.transforms.mapping.teams import (
    ask,
    builder_before,
    delinearize,
    in_turn,
    new_launch,
)
from xgpu.transforms.sinking import VIEWS, is_pure

_THREADS = 256
_ACCESSES = LOADS | STORES


@dataclass(frozen=True)
class ExpandLinalgPass(ModulePass):
    """Turns linalg ops on buffers into loops, and gives the host's work on elements to kernels.

    In a kernel, the thread runs all of the op. On the host, the op becomes a `gpu.launch` with a
    thread for each element of its result, and so does a copy to or from a strided view. Host code
    that loads and stores elements runs on one thread.
    """

    name = "xgpu-expand-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        hosts = host_functions(op)
        PatternRewriteWalker(ExpandLoopNest(set(hosts)), apply_recursively=False).rewrite_module(op)
        for block in (block for function in hosts for block in function.body.blocks):
            _launch_element_accesses(block)


@dataclass
class ExpandLoopNest(RewritePattern):
    hosts: Collection[Operation]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if (nest := loop_nest_of(op)) is None:
            return
        b = builder_before(op)
        if code_of(op) in self.hosts and not _is_contiguous_copy(op):
            _launch(b, nest)
        elif op.dialect_name() == "linalg":
            in_turn(b, nest.counts(b), lambda point: nest.run(b, point))
        else:
            return
        rewriter.erase(op)


def _is_contiguous_copy(op: Operation) -> bool:
    return isinstance(op, memref.CopyOp) and all(
        isinstance(type, MemRefType) and isinstance(type.layout, NoneAttr)
        for type in op.operand_types
    )


def _launch(host: KernelBuilder, nest: LoopNest) -> None:
    grid = [ceil_div(prod(nest.counts(host)), _THREADS), 1, 1]
    body = new_launch(host, nest.op, grid, [_THREADS, 1, 1]).body.block
    b = KernelBuilder(body, InsertPoint.at_start(body))
    counts = nest.counts(b)[::-1]
    start, thread = ask(b, BlockIdOp, grid)[0] * _THREADS, ask(b, ThreadIdOp, [_THREADS, 1, 1])[0]
    with b.only_if(b.less(thread, prod(counts) - start)):
        nest.run(b, delinearize(start + thread, counts)[::-1])


def _launch_element_accesses(block: Block) -> None:
    for run in list(_runs(block)):
        moved: dict[Operation, None] = {}
        for op in run:
            inputs = (value.owner for inner in op.walk() for value in inner.operands)
            if _accesses(op) or any(owner in moved for owner in inputs):
                moved[op] = None
        inside = {inner for op in moved for inner in op.walk()}
        users = (use.operation for op in moved for result in op.results for use in result.uses)
        names = {name for op in moved for name in _accesses(op)}
        # The runtime makes a scalar store itself.
        if names - {"memref.store"} and not names.isdisjoint(STORES) and inside.issuperset(users):
            end = run[-1].next_op
            assert end is not None
            body = new_launch(builder_before(end), next(iter(moved)), [1] * 3, [1] * 3).body.block
            for op in moved:
                op.detach()
            Rewriter.insert_op(list(moved), InsertPoint.at_start(body))
    for op in list(block.ops):
        if op.dialect_name() in ("scf", "affine"):
            for inner in (inner for region in op.regions for inner in region.blocks):
                _launch_element_accesses(inner)


def _runs(block: Block) -> Iterator[Sequence[Operation]]:
    """The stretches of code that only compute, load and store."""
    run: list[Operation] = []
    for op in block.ops:
        if not op.has_trait(IsTerminator) and all(map(_is_plain, op.walk())):
            run.append(op)
        elif run:
            yield run
            run = []


def _is_plain(op: Operation) -> bool:
    is_control_flow = op.name in ("scf.for", "scf.if", "affine.for", "affine.if", "vector.mask")
    return is_control_flow or op.name in _ACCESSES or op.name in VIEWS or is_pure(op)


def _accesses(op: Operation) -> list[str]:
    return [inner.name for inner in op.walk() if inner.name in _ACCESSES]
