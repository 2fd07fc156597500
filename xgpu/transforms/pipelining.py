"""Overlaps a loop's copies into workgroup memory with its computation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pkgutil import resolve_name

from xdsl.context import Context
from xdsl.dialects import vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    DenseArrayBase,
    FixedBitwidthType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    NoneAttr,
    UnitAttr,
    VectorType,
    i32,
)
from xdsl.dialects.memref import AllocOp, DeallocOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import size_in_memory as bytes_of
from xgpu.analysis.transfers import READS
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.nvgpu import (
    IS_ALIGNED,
    DeviceAsyncCopyOp,
    DeviceAsyncCreateGroupOp,
    DeviceAsyncWaitOp,
)
from xgpu.hardware.staging import ASYNC_COPY_BYTES
from xgpu.transforms.kernel_builder import KernelBuilder, Number
from xgpu.transforms.staged_loops import (
    STAGES,
    Clones,
    StagedLoop,
    is_global_load,
    rewrite_staged_loops,
)
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import counted_loops, erase_dead_code_around
from xgpu.xdsl_extras.strides import has_unit_minor_stride

_Build = Callable[[], Sequence[SSAValue]]


@dataclass(frozen=True)
class AsyncCopiesPass(ModulePass):
    """Pipelines each loop marked `xgpu.stages = N` with `nvgpu.device_async_copy`.

    Its buffers get N stages. While it computes on one, copies into the next N - 1 are under way,
    and an iteration has one barrier. A loop stays for `xgpu-prefetch` unless each of its stores
    takes an aligned load of 4, 8 or 16 bytes as it is.

    In a tile kernel it makes each `tile.copy` asynchronous that depends on nothing in the loop but
    its counter. Where a dynamic size turns out to misalign the rows, a plain loop runs instead.
    """

    name = "xgpu-async-copies"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tile_loops = _rewrite_tile_loops(op, "async_copies:PipelineCopies")
        rewrite_staged_loops(op, _pipeline, tile_loops)


@dataclass(frozen=True)
class PrefetchPass(ModulePass):
    """Loads the next iteration's tiles into registers, in each loop marked `xgpu.stages`.

    The loads start before the computation, and their values are stored after it. In a tile kernel
    it takes each `tile.copy`, or else each read, that depends only on the loop's counter.
    """

    name = "xgpu-prefetch"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        tile_loops = _rewrite_tile_loops(op, "prefetch:PrefetchTiles")
        rewrite_staged_loops(op, _prefetch, tile_loops)


def _rewrite_tile_loops(module: ModuleOp, pattern_name: str) -> set[Operation]:
    """Returns the loops of tile kernels. Without those, the pattern is never imported."""
    kernels = tile_kernels(flow := ValueFlow(module))
    marked = {each: [x for x in counted_loops(each) if STAGES in x.attributes] for each in kernels}
    for kernel, loops in marked.items():
        for loop in loops:
            pattern: RewritePattern = resolve_name(f"xgpu.transforms.tile.{pattern_name}")(flow)
            pattern.match_and_rewrite(loop, PatternRewriter(loop))
            flow.carried.update(kernel)
    erase_dead_code_around(each for each in kernels if marked[each])
    return {loop for each in kernels for loop in counted_loops(each)}


def _pipeline(loop: StagedLoop) -> None:
    stores = _stores(loop.copies)
    buffers = list(dict.fromkeys(store.base for store in stores))
    if stores and all(map(_can_be_async, stores)) and all(_owns(loop, x) for x in buffers):
        _AsyncPipeline(loop, buffers).build()


def _stores(ops: Sequence[Operation]) -> list[vector.StoreOp]:
    return [inner for op in ops for inner in op.walk() if isinstance(inner, vector.StoreOp)]


def _vector_type(store: vector.StoreOp) -> VectorType:
    return SSAValue.get(store.vector, type=VectorType).type


def _bytes(store: vector.StoreOp) -> int:
    """0 where the elements are not whole bytes."""
    type = _vector_type(store)
    bits = type.element_type.bitwidth if isinstance(type.element_type, FixedBitwidthType) else 0
    return 0 if bits % 8 else type.element_count() * bits // 8


def _can_be_async(store: vector.StoreOp) -> bool:
    load = store.vector.owner
    if not (isinstance(load, vector.LoadOp) and is_global_load(load)):
        return False
    alignments = [op.properties.get("alignment") for op in (load, store)]
    return (
        _vector_type(store).get_num_dims() == 1
        and _bytes(store) in ASYNC_COPY_BYTES
        and has_unit_minor_stride(SSAValue.get(load.base, type=MemRefType).type)
        and all(isinstance(x, IntegerAttr) and x.value.data >= _bytes(store) for x in alignments)
    )


def _owns(loop: StagedLoop, buffer: SSAValue) -> bool:
    """Whether the buffer is an allocation that only the loop reads and writes."""
    type = SSAValue.get(buffer, type=MemRefType).type
    users = [use.operation for use in buffer.uses if not isinstance(use.operation, DeallocOp)]
    return (
        isinstance(buffer.owner, AllocOp)
        and isinstance(type.layout, NoneAttr)
        and type.has_static_shape()
        and type.element_count() * bytes_of(type.element_type) % max(ASYNC_COPY_BYTES) == 0
        and all(isinstance(op, (*READS, vector.StoreOp)) for op in users)
        and all(loop.op.is_ancestor(op) for op in users)
    )


class _AsyncPipeline:
    """An iteration is: copies, most of the computation, a wait and a barrier, the rest of it.

    The rest only needs registers, so it covers the first reads of the next iteration.
    """

    def __init__(self, loop: StagedLoop, buffers: Sequence[SSAValue]):
        self._loop, self._ahead = loop, loop.stages - 1
        self._b = KernelBuilder(loop.kernel.body.blocks[0], InsertPoint.before(loop.op))
        self._stop = self._b.number(loop.op.ub)
        self._buffers = [_with_stages(buffer, loop.stages) for buffer in buffers]
        ops = loop.computation
        last_read = max((i for i, op in enumerate(ops) if self._reads_in(op)), default=-1)
        self._first = list(takewhile(self._is_fixed_read, ops))
        self._middle, self._last = ops[len(self._first) : last_read + 1], ops[last_read + 1 :]

    def build(self) -> None:
        b, loop = self._b, self._loop
        start = b.number(loop.op.lb)
        groups = [self._copy(start + stage * loop.step, stage) for stage in range(self._ahead)]
        self._wait(groups[0])
        first = _if_below(b, start, self._stop, lambda: self._read_first(0), _zeros(b, self._first))
        carried = [0, self._ahead, *loop.op.iter_args, *first]
        results = b.loop(start, self._stop, loop.step, self._iterate, carried)
        b.barrier()
        _replace(loop, results[2:])

    def _iterate(self, index: Number, *carried: SSAValue) -> list[Number | SSAValue]:
        b, loop, count = self._b, self._loop, len(self._loop.op.iter_args)
        current, free = map(b.number, carried[:2])
        clones = loop.iteration(b.value(index), carried[2 : 2 + count])
        clones |= zip((op.results[0] for op in self._first), carried[2 + count :], strict=True)
        group = self._copy(index + self._ahead * loop.step, free)
        self._compute(self._middle, current, clones)
        self._wait(group)
        following = b.select(b.equal(current, self._ahead), 0, current + 1)
        # After the last iteration nothing follows, and the same stage is read again.
        first = self._read_first(
            b.select(b.less(index + loop.step, self._stop), following, current)
        )
        self._compute(self._last, current, clones)
        return [following, current, *loop.yielded(b, clones), *first]

    def _reads_in(self, op: Operation) -> list[Operation]:
        return [x for x in op.walk() if isinstance(x, READS) and x.operands[0] in self._buffers]

    def _is_fixed_read(self, op: Operation) -> bool:
        inside = (self._loop.op.is_ancestor(operand.owner) for operand in op.operands)
        return self._reads_in(op) == [op] and not any(inside)

    def _read_first(self, stage: Number) -> list[SSAValue]:
        self._compute(self._first, stage, clones := Clones())
        return [clones[op.results[0]] for op in self._first]

    def _compute(self, ops: Sequence[Operation], stage: Number, clones: Clones) -> None:
        for op in self._loop.clone(self._b, ops, clones):
            for read in self._reads_in(op):
                _index_stage(read, self._b.value(stage))

    def _wait(self, group: SSAValue) -> None:
        """After this the next stage is whole, and no thread still reads the one before it."""
        self._b.add(DeviceAsyncWaitOp(group, self._ahead - 1))
        self._b.barrier()

    def _copy(self, index: Number, stage: Number) -> SSAValue:
        """Starts an iteration's copies as one group, which is empty past the loop's end."""
        b, loop = self._b, self._loop

        def group(tokens: Sequence[SSAValue] = ()) -> list[SSAValue]:
            return [b.add(DeviceAsyncCreateGroupOp(tokens)).async_token]

        def copy() -> list[SSAValue]:
            ops, tokens = loop.clone(b, loop.copies, loop.iteration(b.value(index))), []
            for store in _stores(ops):
                Rewriter.replace_op(store, started := _async_copy(store, b.value(stage)), [])
                # A group also takes the copies in branches, whose tokens are out of reach.
                tokens += [started.async_token] if store in ops else []
            return group(tokens)

        return _if_below(b, index, self._stop, copy, group)[0]


def _if_below(
    b: KernelBuilder, index: Number, stop: Number, then: _Build, otherwise: _Build
) -> Sequence[SSAValue]:
    if isinstance(index, int) and isinstance(stop, int):
        return then() if index < stop else otherwise()
    return b.branch(b.less(index, stop), then, otherwise)


def _zeros(b: KernelBuilder, reads: Sequence[Operation]) -> _Build:
    types = [SSAValue.get(read, type=VectorType).type for read in reads]
    return lambda: [b.zeros(type.element_type, *type.get_shape()) for type in types]


def _with_stages(buffer: SSAValue, stages: int) -> SSAValue:
    old = SSAValue.get(buffer, type=MemRefType).type
    new = MemRefType(old.element_type, [stages, *old.get_shape()], old.layout, old.memory_space)
    return Rewriter.replace_value_with_new_type(buffer, new)


def _async_copy(store: vector.StoreOp, stage: SSAValue) -> DeviceAsyncCopyOp:
    load = store.vector.owner
    assert isinstance(load, vector.LoadOp)
    (count,) = _vector_type(store).get_shape()
    bypass_l1 = _bytes(store) == max(ASYNC_COPY_BYTES)
    target = [stage, *store.indices]
    copy = DeviceAsyncCopyOp(load.base, load.indices, store.base, target, count, None, bypass_l1)
    copy.attributes[IS_ALIGNED] = UnitAttr()
    return copy


def _index_stage(read: Operation, stage: SSAValue) -> None:
    """Makes a load or a transfer_read take the stage as its first index."""
    read.operands = [read.operands[0], stage, *read.operands[1:]]
    if isinstance(read, vector.TransferReadOp):
        old = read.permutation_map.data
        rank = old.num_dims + 1
        later = AffineMap.identity(rank).results[1:]
        read.permutation_map = AffineMapAttr(old.replace_dims_and_symbols(later, (), rank, 0))
        has_mask = len(read.operands) - rank - 2
        read.properties["operandSegmentSizes"] = DenseArrayBase.from_list(
            i32, [1, rank, 1, has_mask]
        )


def _prefetch(loop: StagedLoop) -> None:
    b = KernelBuilder(loop.kernel.body.blocks[0], InsertPoint.before(loop.op))
    start, stop, count = b.number(loop.op.lb), b.number(loop.op.ub), len(loop.op.iter_args)
    loads = [op for op in loop.copies if is_global_load(op)]
    loaded = [load.results[0] for load in loads]

    def fetch(index: Number) -> list[SSAValue]:
        loop.clone(b, loads, clones := loop.iteration(b.value(index)))
        return [clones[value] for value in loaded]

    def iterate(index: Number, *carried: SSAValue) -> list[SSAValue]:
        clones = loop.iteration(b.value(index), carried[:count])
        clones |= zip(loaded, carried[count:], strict=True)
        loop.clone(b, [op for op in loop.copies if op not in loads], clones)
        b.barrier()
        # The branch also keeps LLVM from sinking the loads into the computation.
        following = index + loop.step
        tiles = _if_below(b, following, stop, lambda: fetch(following), lambda: carried[count:])
        loop.clone(b, loop.computation, clones)
        b.barrier()
        return [*loop.yielded(b, clones), *tiles]

    first = _if_below(b, start, stop, lambda: fetch(start), _zeros(b, loads))
    _replace(loop, b.loop(start, stop, loop.step, iterate, [*loop.op.iter_args, *first]))


def _replace(loop: StagedLoop, results: Sequence[SSAValue]) -> None:
    Rewriter.replace_op(loop.op, [], results[: len(loop.op.results)])
