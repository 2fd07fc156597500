"""The pass `xgpu-slice-contractions`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, memref, vector
from xdsl.dialects.builtin import AnyFloat, MemRefType, ModuleOp, StringAttr, UnitAttr, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.launches import CALLS
from xgpu.analysis.memory_effects import effects_of
from xgpu.analysis.products import find_contractions
from xgpu.analysis.repetitions import Repetition, repetition_of
from xgpu.analysis.transfers import transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.loop_hints import ROLLED
from xgpu.dialects.tile import INSTRUCTION, CopyOp
from xgpu.dialects.vector import ContractionOp, ExtractStridedSliceOp, ShapeCastOp, TransposeOp
from xgpu.hardware.instructions import Family
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number, vector_type
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import builder_before, erase_dead_code_around
from xgpu.transforms.tile.split_k import parts_of_k, split_along_k
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_bits, element_type_of
from xgpu.xdsl_extras.splats import dense_attr, splat_bytes

_SLICE_BITS = 256
"""Along K. It is a multiple of what any matrix instruction takes."""
_LEAST_DEPTH = 8
_MAX_SLICES = 32
_REACH, _MAX_OPS = 256, 64
"""How many ops a read moves past, and an operand is followed through. They keep the time linear."""


@dataclass(frozen=True)
class SliceContractionsPass(ModulePass):
    """Cuts each product of a tile kernel along K, where an operand is read from workgroup memory.

    Each slice is read just before it is multiplied, so that it takes few registers, and a pipeline
    can read the first slice of the next iteration early. Where `xgpu.subgroup_grid` has several
    subgroups along K, each takes a part of every slice, and their sums are added after the loop.
    The slices of multiply-adds, and of a remainder before an epilogue, are a loop of their own.
    """

    name = "xgpu-slice-contractions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in (kernels := tile_kernels(ValueFlow(op))):
            for each in [each for each in kernel.walk() if isinstance(each, ContractionOp)]:
                SliceContraction().match_and_rewrite(each, PatternRewriter(each))
            split_along_k(kernel)
        erase_dead_code_around(kernels)


class SliceContraction(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ContractionOp, rewriter: PatternRewriter) -> None:
        [contraction] = find_contractions(op)
        if (
            contraction.mask is not None
            or len(contraction.reductions) != 1
            or not contraction.is_matrix_product()
        ):
            return
        [k], slicer = contraction.reductions, _Slicer(builder_before(op), op)
        operands = [(value, loops.index(k)) for value, loops in contraction.operands]
        can_move = slicer.explore_all(operands) and parts_of_k(contraction).bit_count() == 1
        if not slicer.reads:
            return
        bits = min(element_bits(x.type) for x in slicer.reads)
        if isinstance(element_type_of(op.lhs.type), AnyFloat):  # Bytes are expanded on their way.
            bits = max(bits, 16)
        is_plain = op.attributes.get(INSTRUCTION) == StringAttr(Family.FMA.value)
        depth = _LEAST_DEPTH if is_plain else max(_SLICE_BITS // bits, _LEAST_DEPTH)
        depth, size = depth * parts_of_k(contraction), contraction.loops[k].size
        if size % depth or not 1 < size // depth <= _MAX_SLICES or contraction.loops[k].scalable:
            return

        def add_slice(start: Number, acc: SSAValue) -> list[SSAValue]:
            cuts = _Cuts(start, depth)
            parts = [slicer.cut(value, dim, cuts) for value, dim in operands]
            return [slicer.like(op, [*parts, acc], op.result.type)]

        acc = op.acc
        # Multiply-adds are long enough as it is.
        if can_move and (is_plain or _is_remainder_before_epilogue(op.parent_op())):
            [acc] = slicer.b.loop(0, size, depth, add_slice, [acc], {ROLLED: UnitAttr()})
        else:
            for start in range(0, size, depth):
                [acc] = add_slice(start, acc)
        rewriter.replace(op, [], [acc])


def _is_remainder_before_epilogue(loop: Operation | None) -> bool:
    """Unrolled, its slices would be scheduled among the epilogue's ops, and spill."""
    if loop is None or ROLLED not in loop.attributes:
        return False
    users = (use.operation for result in loop.results for use in result.uses)
    return not all(isinstance(each, vector.TransferWriteOp) for each in users)


_Along = tuple[SSAValue, int]
"""A vector, and its dimension that is K."""


@dataclass
class _Cuts:
    start: Number
    depth: int
    made: dict[_Along, SSAValue] = field(default_factory=dict[_Along, SSAValue])


@dataclass
class _Slicer:
    """Computes a slice of an operand from slices of the workgroup buffers that it comes from."""

    b: KernelBuilder
    contraction: Operation
    reads: list[SSAValue] = field(default_factory=list[SSAValue])
    movable: dict[_Along, bool] = field(default_factory=dict[_Along, bool])
    staged: set[_Along] = field(default_factory=set[_Along])
    """Those that have one of `reads` behind them."""

    def explore_all(self, values: Iterable[_Along]) -> bool:
        return False not in [self.explore(*each) for each in values]

    def explore(self, value: SSAValue, dim: int) -> bool:
        """Whether a slice of it can be computed wherever that starts."""
        if (value, dim) not in self.movable:
            self.movable[value, dim] = False
            if _is_staged_read(value, self.contraction):
                self.reads.append(value)
                self.staged.add((value, dim))
                self.movable[value, dim] = True
            elif len(self.movable) <= _MAX_OPS and (sources := _sources(value, dim)) is not None:
                self.movable[value, dim] = self.explore_all(sources.values())
                if not self.staged.isdisjoint(sources.values()):
                    self.staged.add((value, dim))
        return self.movable[value, dim]

    def cut(self, value: SSAValue, dim: int, cuts: _Cuts) -> SSAValue:
        if (value, dim) not in cuts.made:
            cuts.made[value, dim] = self._cut(value, dim, cuts)
        return cuts.made[value, dim]

    def _cut(self, value: SSAValue, dim: int, cuts: _Cuts) -> SSAValue:
        b, start = self.b, cuts.start
        shape = [cuts.depth if own == dim else size for own, size in enumerate(shape_of(value))]
        op, type = cast(Operation, value.owner), vector_type(element_type_of(value.type), *shape)
        if (repetition := repetition_of(value)) and self._can_cut(value, dim, cuts):
            source, along, times = repetition
            if along == dim:
                cuts = _Cuts(start // times, max(cuts.depth // times, 1))
                times = min(times, shape[dim])
            return b.repeated(self.cut(source, dim, cuts), along, times)
        if isinstance(start, int) and (repetition or (value, dim) not in self.staged):
            offsets = [start * (own == dim) for own in range(len(shape))]
            inherit_span(part := ExtractStridedSliceOp(value, offsets, shape), self.contraction)
            return b.add(part).result
        if isinstance(op, arith.ConstantOp):
            return b.constant(dense_attr(type, cast(bytes, splat_bytes(op.value))))
        operands = list(op.operands)
        if isinstance(op, vector.TransferReadOp):
            if (moved := transfer_of(op).view.dims[dim]) is not None:
                operands[1 + moved] = b.value(b.number(operands[1 + moved]) + start)
        elif isinstance(op, vector.CreateMaskOp):
            size = Index(b, b.pure(arith.MaxSIOp, operands[dim], 0))
            operands[dim] = b.value(size - start)
        for place, source in (_sources(value, dim) or {}).items():
            operands[place] = self.cut(*source, cuts)
        return self.like(op, operands, type)

    def _can_cut(self, repeated: SSAValue, dim: int, cuts: _Cuts) -> bool:
        """Whether each slice has whole groups of equal elements, or lies within one."""
        _, along, times = cast(Repetition, repetition_of(repeated))
        is_even = along != dim or not (cuts.depth % times and times % cuts.depth)
        return is_even and (self.movable.get((repeated, dim)) or isinstance(cuts.start, int))

    def like(self, op: Operation, operands: list[SSAValue], type: Attribute) -> SSAValue:
        new = op.create(
            operands=operands,
            result_types=[type],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
        )
        inherit_span(new, op)
        return self.b.add(new).results[0]


def _sources(value: SSAValue, dim: int) -> dict[int, _Along] | None:
    """The operands to cut, for the op to give a slice. None if that does not do it."""
    if not isinstance(op := value.owner, Operation):
        return None
    if repetition := repetition_of(value):
        # In a loop of slices their depth is a power of two, which no other group would fit.
        is_even = repetition.dim != dim or repetition.times.bit_count() == 1
        return {0: (repetition.source, dim)} if is_even else None
    vectors = {place: x for place, x in enumerate(op.operands) if isinstance(x.type, VectorType)}
    if is_elementwise(op):
        return {place: (each, dim) for place, each in vectors.items()}
    if isinstance(op, TransposeOp | vector.BroadcastOp | ShapeCastOp) and (view := view_of(op)):
        return {} if (inner := view.dims[dim]) is None else {0: (view.source, inner)}
    is_splat = isinstance(op, arith.ConstantOp) and splat_bytes(op.value) is not None
    return {} if is_splat or isinstance(op, vector.BroadcastOp | vector.CreateMaskOp) else None


def _is_staged_read(value: SSAValue, user: Operation) -> bool:
    """Whether it is read from a workgroup buffer, which gives the same just before `user`."""
    if not (isinstance(op := value.owner, vector.TransferReadOp) and op.parent is user.parent):
        return False
    read, type = transfer_of(op), op.source.type
    if not (isinstance(type, MemRefType) and is_workgroup_memory(type)):
        return False
    if read.mask or read.dims_out_of_bounds() or type.element_type != op.result.type.element_type:
        return False
    passed: Operation = op
    for _ in range(_REACH):
        if (passed := cast(Operation, passed.next_op)) is user:
            return True
        if any(_may_change(each, read.buffer) for each in passed.walk()):
            break
    return False


def _may_change(op: Operation, buffer: SSAValue) -> bool:
    if isinstance(op, memref.DeallocOp | CopyOp):
        # Two allocations never overlap.
        changed = op.target if isinstance(op, CopyOp) else op.memref
        are_allocations = all(isinstance(x.owner, memref.AllocOp) for x in (changed, buffer))
        return changed is buffer or not are_allocations
    is_unknown = op.name in CALLS or op.dialect_name() == "nvgpu"
    return is_unknown or any(effect.writes for effect in effects_of(op))
