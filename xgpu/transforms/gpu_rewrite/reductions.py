"""Expands reductions into shuffles.

Lanes combine in a butterfly. The last subgroup of a block may be partly filled; then only the
lowest lane of each cluster is sure to have met every value, and it passes the result on.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import prod

from xdsl.dialects import arith, gpu, memref
from xdsl.dialects.builtin import (
    AnyFloat,
    IndexType,
    IntegerType,
    MemRefType,
    StringAttr,
    UnitAttr,
    i32,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.arith import SelectOp
from xgpu.dialects.chip_targets import marked_subgroup_size, target_subgroup_size
from xgpu.dialects.gpu import (
    AddressSpace,
    AddressSpaceAttr,
    BarrierOp,
    BlockDimOp,
    ShuffleMode,
    ShuffleOp,
    SubgroupReduceOp,
    ThreadIdOp,
    add_workgroup_attribution,
    known_block_size,
    reduction_kind,
)
from xgpu.transforms.combining import FLOAT_OPS, INTEGER_OPS
from xgpu.transforms.gpu_rewrite.convergence import Convergence, enclosing_function
from xgpu.transforms.gpu_rewrite.emitter import Emitter
from xgpu.transforms.subgroup_size import mark_subgroup_size
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, report
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type
from xgpu.xdsl_extras.symbols import SymbolNames

_Combine = Callable[[SSAValue, SSAValue], SSAValue]


@dataclass
class _Block:
    """Emits, once and on demand, where a thread is in its block. All values are `i32`."""

    emit: Emitter
    subgroup_size: int
    known_size: tuple[int, ...] | None

    @property
    def fills_subgroups(self) -> bool:
        return self.known_size is not None and prod(self.known_size) % self.subgroup_size == 0

    def _as_i32(self, op: Operation) -> SSAValue:
        return self.emit(arith.IndexCastOp(self.emit(op), i32))

    @cached_property
    def _sizes(self) -> list[SSAValue]:
        return [self._as_i32(BlockDimOp(dimension)) for dimension in gpu.DimensionEnum]

    @cached_property
    def thread_count(self) -> SSAValue:
        x, y, z = self._sizes
        return self.emit(arith.MuliOp(self.emit(arith.MuliOp(x, y)), z))

    @cached_property
    def thread(self) -> SSAValue:
        x, y, z = (self._as_i32(ThreadIdOp(dimension)) for dimension in gpu.DimensionEnum)
        row = self.emit(arith.AddiOp(self.emit(arith.MuliOp(z, self._sizes[1])), y))
        return self.emit(arith.AddiOp(self.emit(arith.MuliOp(row, self._sizes[0])), x))

    @cached_property
    def lane(self) -> SSAValue:
        return self.emit(arith.AndIOp(self.thread, self.emit.constant(self.subgroup_size - 1)))

    @cached_property
    def lane_count(self) -> SSAValue:
        """How many lanes of this thread's subgroup exist."""
        full = self.emit.constant(self.subgroup_size)
        if self.fills_subgroups:
            return full
        first = self.emit(arith.SubiOp(self.thread, self.lane))
        return self.emit(arith.MinUIOp(self.emit(arith.SubiOp(self.thread_count, first)), full))


def _butterfly(
    emit: Emitter,
    value: SSAValue,
    combine: _Combine,
    lanes: range,
    width: SSAValue,
    all_present: bool,
) -> SSAValue:
    """Reduces each cluster that is shaped like `lanes`, for its lowest lane at least."""
    for bit in range(len(lanes).bit_length() - 1):
        shuffle = ShuffleOp(value, emit.constant(lanes.step << bit), width, ShuffleMode.XOR)
        combined = combine(value, emit(shuffle))
        value = combined if all_present else emit(SelectOp(shuffle.valid, combined, value))
    return value


def _named_combiner(emit: Emitter, attr: gpu.AllReduceOpAttr, type: Attribute) -> _Combine:
    element = element_type_of(type)
    try:
        kind = reduction_kind(attr, type)
    except VerifyException as error:
        raise Unsupported(error) from error
    if isinstance(element, AnyFloat):
        return lambda a, b: emit(FLOAT_OPS[kind](a, b))
    signless = IntegerType(element.bitwidth) if isinstance(element, IntegerType) else element
    signless = with_element_type(type, signless)

    def combine(a: SSAValue, b: SSAValue) -> SSAValue:
        op = INTEGER_OPS[kind](emit.reinterpret(a, signless), emit.reinterpret(b, signless))
        return emit.reinterpret(emit(op), type)

    return combine


def _inline(emit: Emitter, body: Block, a: SSAValue, b: SSAValue) -> SSAValue:
    values: dict[SSAValue, SSAValue] = {body.args[0]: a, body.args[1]: b}
    *ops, yield_op = body.ops
    for op in ops:
        emit.add(op.clone(values))
    return values[yield_op.operands[0]]


@dataclass
class _ExpandReduction(RewritePattern):
    subgroup_size: int | None
    """None is that of the module's target, or else 32."""
    strict: bool = True
    """Whether an op that cannot be expanded is an error, or stays with a remark."""

    _convergence: Convergence = field(default_factory=Convergence, init=False)

    def _replace(
        self,
        op: gpu.AllReduceOp | SubgroupReduceOp,
        rewriter: PatternRewriter,
        expand: Callable[[_Block], SSAValue],
    ) -> None:
        try:
            if (function := enclosing_function(op)) is None:
                raise Unsupported("it is not in a function")
            if op.uniform is None and not self._convergence.holds_at(op):
                raise Unsupported("some threads may not reach it; if all do, mark it `uniform`")
            lanes = self.subgroup_size or target_subgroup_size(op) or 32
            if (earlier := marked_subgroup_size(function)) not in (None, lanes):
                raise Unsupported(f"its function is for subgroups of {earlier} lanes, not {lanes}")
            block = _Block(Emitter(), lanes, known_block_size(function))
            block.emit.replace(op, [expand(block)], rewriter)
            mark_subgroup_size([function], lanes)
        except Unsupported as reason:
            if self.strict:
                message = f"failed to legalize operation '{op.name}': {reason}"
                raise LocatedError.at(op, message) from None
            report(Diagnostic.at(op, "remark", f"not expanded: '{op.name}': {reason}"))


class ExpandSubgroupReduce(_ExpandReduction):
    """Expands `gpu.subgroup_reduce` for subgroups of `subgroup_size` lanes."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: SubgroupReduceOp, rewriter: PatternRewriter) -> None:
        self._replace(op, rewriter, partial(self._expand, op))

    def _expand(self, op: SubgroupReduceOp, block: _Block) -> SSAValue:
        emit, stride = block.emit, op.cluster_stride.value.data
        size = block.subgroup_size if op.cluster_size is None else op.cluster_size.value.data
        if size * stride > block.subgroup_size:
            raise Unsupported(
                f"a cluster of size {size} and stride {stride} does not fit in a subgroup of "
                f"{block.subgroup_size} lanes"
            )
        if size == 1:
            return op.value
        combine = _named_combiner(emit, op.op, op.value.type)
        lanes = range(0, size * stride, stride)
        value = _butterfly(emit, op.value, combine, lanes, block.lane_count, block.fills_subgroups)
        if block.fills_subgroups:
            return value
        lowest = emit(arith.AndIOp(block.lane, emit.constant(~lanes[-1])))
        return emit(ShuffleOp(value, lowest, block.lane_count, ShuffleMode.IDX))


@dataclass
class ExpandAllReduce(_ExpandReduction):
    """Expands `gpu.all_reduce` for blocks of up to `subgroup_size` subgroups of that size.

    Each subgroup reduces its own lanes, and the first then reduces their results. The total has
    a slot of its own, so that the next trip round a loop cannot overwrite it too early.
    """

    _names: SymbolNames = field(default_factory=SymbolNames, init=False)

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: gpu.AllReduceOp, rewriter: PatternRewriter) -> None:
        self._replace(op, rewriter, partial(self._expand, op, rewriter))

    def _expand(self, op: gpu.AllReduceOp, rewriter: PatternRewriter, block: _Block) -> SSAValue:
        emit, size = block.emit, block.subgroup_size
        combine = self._combiner(op, emit)
        space = AddressSpaceAttr(AddressSpace.WORKGROUP)
        type = MemRefType(op.result.type, [size + 1], memory_space=space)
        slots = self._buffer(op, type, emit, rewriter)
        total_slot = emit.constant(size, IndexType())

        def index(value: SSAValue) -> SSAValue:
            return emit(arith.IndexCastOp(value, IndexType()))

        def is_zero(value: SSAValue) -> SSAValue:
            return emit(arith.CmpiOp(value, emit.constant(0), "eq"))

        lanes = range(size)
        part = _butterfly(emit, op.operand, combine, lanes, block.lane_count, block.fills_subgroups)
        with emit.only_if(is_zero(block.lane)):
            subgroup = emit(arith.DivUIOp(block.thread, emit.constant(size)))
            emit.add(memref.StoreOp.get(part, slots, [index(subgroup)]))
        emit.add(BarrierOp())

        rounded_up = emit(arith.AddiOp(block.thread_count, emit.constant(size - 1)))
        subgroups = emit(arith.DivUIOp(rounded_up, emit.constant(size)))
        with emit.only_if(emit(arith.CmpiOp(block.thread, subgroups, "ult"))):
            part = emit(memref.LoadOp.get(slots, [index(block.thread)]))
            total = _butterfly(emit, part, combine, lanes, subgroups, all_present=False)
            with emit.only_if(is_zero(block.thread)):
                emit.add(memref.StoreOp.get(total, slots, [total_slot]))
        emit.add(BarrierOp())
        return emit(memref.LoadOp.get(slots, [total_slot]))

    @staticmethod
    def _combiner(op: gpu.AllReduceOp, emit: Emitter) -> _Combine:
        if op.op is not None:
            return _named_combiner(emit, op.op, op.result.type)
        if len(op.body.blocks) != 1:
            raise Unsupported("its region has more than one block")
        return partial(_inline, emit, op.body.block)

    def _buffer(
        self, op: Operation, type: MemRefType, emit: Emitter, rewriter: PatternRewriter
    ) -> SSAValue:
        """An attribution or, since a `func.func` has none, a global."""
        function = enclosing_function(op)
        if isinstance(function, gpu.FuncOp | gpu.LaunchOp):
            return add_workgroup_attribution(function, type)
        if function is None or (module := function.parent_op()) is None:
            raise Unsupported("it is not in a module")
        name = self._names.claim(module, f"{function.sym_name.data}_all_reduce")
        declaration = memref.GlobalOp.get(StringAttr(name), type, UnitAttr())
        rewriter.insert(declaration, InsertPoint.before(function))
        return emit(memref.GetGlobalOp(name, type))
