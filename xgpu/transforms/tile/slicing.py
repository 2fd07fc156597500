"""The pass `xgpu-slice-contractions`."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import MemRefType, ModuleOp, VectorType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.analysis.elementwise import EXTENSIONS
from xgpu.analysis.launches import CALLS
from xgpu.analysis.memory_effects import effects_of
from xgpu.analysis.products import find_sums_of_products
from xgpu.analysis.transfers import transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.tile import CopyOp
from xgpu.dialects.vector import ContractionOp, ExtractStridedSliceOp, TransposeOp
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import builder_before, erase_dead_code_around
from xgpu.transforms.tile.split_k import parts_of_k, split_along_k
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_type_of

_SLICE_BITS = 256
"""Along K. It is a multiple of what any matrix instruction takes."""
_LEAST_DEPTH = 8
_MAX_SLICES = 32
_REACH = 256
"""How many ops a read moves past. The limit keeps the time linear."""


@dataclass(frozen=True)
class SliceContractionsPass(ModulePass):
    """Cuts each product of a tile kernel along K, where an operand is read from workgroup memory.

    Each slice is read just before it is multiplied, so that it takes few registers, and a pipeline
    can read the first slice of the next iteration early. Where `xgpu.subgroup_grid` has several
    subgroups along K, each takes a part of every slice, and their sums are added after the loop.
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
        [sums] = find_sums_of_products(op)
        if sums.mask is not None or len(sums.reductions) != 1 or not sums.is_matrix_product():
            return
        if not (reads := [x for each in (op.lhs, op.rhs) if (x := _staged_read(each, op))]):
            return
        [k] = sums.reductions
        bits = min(getattr(element_type_of(each.result.type), "bitwidth", 64) for each in reads)
        depth, size = max(_SLICE_BITS // bits, _LEAST_DEPTH) * parts_of_k(sums), sums.loops[k].size
        if size % depth or not 1 < size // depth <= _MAX_SLICES or sums.loops[k].scalable:
            return
        slicer, acc = _Slicer(builder_before(op), op, depth), op.acc
        for start in range(0, size, depth):
            operands = [slicer.cut(value, loops.index(k), start) for value, loops in sums.operands]
            acc = slicer.like(op, [*operands, acc], op.result.type)
        rewriter.replace(op, [], [acc])


@dataclass
class _Slicer:
    b: KernelBuilder
    contraction: Operation
    depth: int

    def cut(self, value: SSAValue, dim: int, start: int) -> SSAValue:
        shape = [self.depth if own == dim else size for own, size in enumerate(shape_of(value))]
        op, type = cast(Operation, value.owner), VectorType(element_type_of(value.type), shape)
        if _staged_read(value, self.contraction) is None:
            offsets = [start * (own == dim) for own in range(len(shape))]
            inherit_span(part := ExtractStridedSliceOp(value, offsets, shape), self.contraction)
            return self.b.add(part).result
        operands = list(op.operands)
        if isinstance(op, vector.TransferReadOp):
            if (moved := transfer_of(op).view.dims[dim]) is not None:
                operands[1 + moved] = self.b.value(self.b.number(operands[1 + moved]) + start)
        else:
            inner = op.permutation.get_values()[dim] if isinstance(op, TransposeOp) else dim
            operands[0] = self.cut(operands[0], inner, start)
        return self.like(op, operands, type)

    def like(self, op: Operation, operands: list[SSAValue], type: Attribute) -> SSAValue:
        new = op.create(
            operands=operands,
            result_types=[type],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
        )
        inherit_span(new, op)
        return self.b.add(new).results[0]


def _staged_read(value: SSAValue, user: Operation) -> vector.TransferReadOp | None:
    """The read of a workgroup buffer behind a value, if it gives the same just before `user`."""
    op = value.owner
    for _ in range(4):
        op = op.operands[0].owner if isinstance(op, (*EXTENSIONS, TransposeOp)) else op
    if not (isinstance(op, vector.TransferReadOp) and op.parent is user.parent):
        return None
    read, type = transfer_of(op), op.source.type
    if not (isinstance(type, MemRefType) and is_workgroup_memory(type)):
        return None
    if read.mask or read.dims_out_of_bounds() or type.element_type != op.result.type.element_type:
        return None
    passed: Operation = op
    for _ in range(_REACH):
        if (passed := cast(Operation, passed.next_op)) is user:
            return op
        if any(_may_change(each, read.buffer) for each in passed.walk()):
            break
    return None


def _may_change(op: Operation, buffer: SSAValue) -> bool:
    if isinstance(op, memref.DeallocOp | CopyOp):
        # Two allocations never overlap.
        changed = op.target if isinstance(op, CopyOp) else op.memref
        are_allocations = all(isinstance(x.owner, memref.AllocOp) for x in (changed, buffer))
        return changed is buffer or not are_allocations
    is_unknown = op.name in CALLS or op.dialect_name() == "nvgpu"
    return is_unknown or any(effect.writes for effect in effects_of(op))
