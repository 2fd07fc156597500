"""The pass `xgpu-use-tensor-memory`."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IntegerAttr,
    ModuleOp,
    UnitAttr,
    VectorType,
    i64,
)
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.tile.products import MmaOp, MmaOperand, MmaWaitOp
from xgpu.dialects.tile.rings import ReleaseOp, SpecializeOp
from xgpu.dialects.tile.tensor_memory import (
    TmemMmaOp,
    TmemOp,
    TmemReadOp,
    TmemWriteOp,
    matrix_in,
)
from xgpu.hardware.instructions import Family, MatrixInstruction
from xgpu.hardware.tensor_memory import COLUMNS, SUBGROUP_ROWS, column_of
from xgpu.hardware.wgmma import wgmma_named
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.transforms.tile.hopper.in_flight import rewritten_buffers
from xgpu.transforms.tile.kernels import tma_kernels
from xgpu.transforms.tile.loops import builder_before, erase_dead_code_around
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.splats import splat_bytes

_COLUMN_ALIGNMENT = 16


@dataclass(frozen=True)
class UseTensorMemoryPass(ModulePass):
    """Moves the accumulators of `tcgen05` products, and an A in registers, to tensor memory.

    An accumulator stays there through a loop that only adds to it, and the tensor cores then
    release that loop's stages. Any other goes there and back for each product. Matrices that are
    never live together share their columns. It follows `xgpu-specialize`.
    """

    name = "xgpu-use-tensor-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = [each for each in tma_kernels(ValueFlow(op)) if uses_tensor_memory(each)]
        for roles in [x for each in kernels for x in each.walk() if isinstance(x, SpecializeOp)]:
            consumer = roles.consumer.block
            if not (products := [each for each in consumer.walk() if isinstance(each, MmaOp)]):
                continue
            subgroups = _instruction(products[0]).m // SUBGROUP_ROWS
            for product in products:
                ToTensorMemory(consumer).match_and_rewrite(product, PatternRewriter(product))
            _assign_columns(consumer, subgroups)
        erase_dead_code_around(kernels)


def uses_tensor_memory(kernel: Operation) -> bool:
    products = (each for each in kernel.walk() if isinstance(each, MmaOp | TmemMmaOp))
    return any(x.instruction.data.startswith(Family.TCGEN05.value) for x in products)


def columns_in(matrix: VectorType, subgroups: int) -> int:
    (m, n), size = matrix.get_shape(), cast(FixedBitwidthType, matrix.element_type).size
    return column_of(m, 0, n, size, subgroups)


def _instruction(op: MmaOp) -> MatrixInstruction:
    instruction = wgmma_named(op.instruction.data)
    if instruction is None or instruction.family is not Family.TCGEN05 or op.is_async:
        raise LocatedError.at(op, "expected a product of tcgen05 that is not asynchronous")
    return instruction


@dataclass
class ToTensorMemory(RewritePattern):
    consumer: Block

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: MmaOp, rewriter: PatternRewriter) -> None:
        name, (a, b), here = _instruction(op).name, op.inputs, builder_before(op)
        acc, loop = self._place(op, op.acc), _loop_that_only_adds(op)
        overwrites = loop is None and _is_zero(op.acc)
        waits = loop is None or a.stage is None or bool(rewritten_buffers([op]))
        if loop is None and not overwrites:
            _add(here, TmemWriteOp(op.acc, acc), op)
        if a.stage is None:
            a = MmaOperand(self._place(op, a.value))
            _add(here, TmemWriteOp(op.a, a.value), op)
        if waits:
            here.barrier()
        _add(here, TmemMmaOp(name, a, b, acc, overwrites), op)
        if waits:
            _add(here, MmaWaitOp(0), op)
        if loop is None:
            rewriter.replace(op, read := TmemReadOp(acc))
            inherit_span(read, op)
        else:
            _keep_through(loop, op, acc, is_in_flight=not waits)
            rewriter.replace(op, [], [op.acc])

    def _place(self, op: Operation, like: SSAValue) -> SSAValue:
        inherit_span(place := TmemOp(cast(VectorType, like.type)), op)
        Rewriter.insert_op(place, InsertPoint.at_start(self.consumer))
        return place.place


def _add(b: KernelBuilder, new: Operation, origin: Operation) -> None:
    inherit_span(b.add(new), origin)


def _is_zero(vector: SSAValue) -> bool:
    element = splat_bytes(op.value) if isinstance(op := vector.owner, arith.ConstantOp) else None
    return element is not None and not any(element)


def _loop_that_only_adds(op: MmaOp) -> scf.ForOp | None:
    loop, acc = op.parent_op(), op.acc
    if not (isinstance(loop, scf.ForOp) and isinstance(acc, BlockArgument)):
        return None
    end = cast(Operation, loop.body.block.last_op)
    is_own = acc.block is loop.body.block and acc.has_one_use() and op.result.has_one_use()
    return loop if is_own and end.operands[acc.index - 1] is op.result else None


def _keep_through(loop: scf.ForOp, op: MmaOp, acc: SSAValue, *, is_in_flight: bool) -> None:
    slot = cast(BlockArgument, op.acc).index - 1
    before, after = builder_before(loop), builder_before(cast(Operation, loop.next_op))
    _add(before, TmemWriteOp(loop.iter_args[slot], acc), op)
    if is_in_flight:
        before.barrier()
        _add(after, MmaWaitOp(0), op)
        for release in (each for each in loop.body.ops if isinstance(each, ReleaseOp)):
            release.is_async = UnitAttr()
    _add(after, read := TmemReadOp(acc), op)
    loop.results[slot].replace_all_uses_with(read.result)


def _assign_columns(consumer: Block, subgroups: int) -> None:
    """Each matrix takes the first columns that are free from its first use to its last."""
    order = {op: number for number, op in enumerate(consumer.walk())}
    lives: dict[TmemOp, range] = {}
    for place in (op for op in consumer.ops if isinstance(op, TmemOp)):
        uses = [order[use.operation] for use in place.place.uses]
        # An A is read until the wait that follows its product.
        lives[place] = range(min(uses), max(uses) + 1)
    taken: list[tuple[range, range]] = []
    for place, life in sorted(lives.items(), key=lambda each: each[1].start):
        size, start = columns_in(matrix_in(place.place), subgroups), 0
        taken = [each for each in taken if each[0].stop > life.start]
        for _, columns in sorted(taken, key=lambda each: each[1].start):
            if start + size > columns.start:
                start = max(start, columns.stop + -columns.stop % _COLUMN_ALIGNMENT)
        if start + size > COLUMNS:
            message = f"needs {start + size} columns of tensor memory, which has {COLUMNS}"
            raise LocatedError.at(place, message)
        taken.append((life, range(start, start + size)))
        place.column = IntegerAttr(start, i64)
