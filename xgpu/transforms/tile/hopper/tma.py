"""The pass `xgpu-use-tma`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import cast

from xdsl.context import Context
from xdsl.dialects import cf, scf, vector
from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    VectorType,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.linalg.notes import notes_of, set_notes
from xgpu.analysis.products import find_contractions
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.tile import INSTRUCTION, SUBGROUP_GRID, SUBGROUPS
from xgpu.dialects.tile.bulk import LoadOp, StoreOp
from xgpu.dialects.tile.hints import CLUSTER, NOT_EMPTY, PERSISTENT
from xgpu.hardware.wgmma import WARPGROUP, wgmma_named
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.tile.dependences import stages_of
from xgpu.transforms.tile.hopper.hosts import Host
from xgpu.transforms.tile.hopper.matrices import Matrix, NoWgmma, suit_tma
from xgpu.transforms.tile.hopper.memory import Shares, allocate, share_memory, staging_shape
from xgpu.transforms.tile.hopper.operands import instruction_named_by
from xgpu.transforms.tile.hopper.selection import Selection, Selector, Store
from xgpu.transforms.tile.kernels import tile_kernels
from xgpu.transforms.tile.loops import STAGES, builder_before, counted_loops
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, report
from xgpu.xdsl_extras.positions import inherit_span


@dataclass(frozen=True, kw_only=True)
class UseTMAPass(ModulePass):
    """Gives the transfers around a tile kernel's products to TMA, if wgmma can do the products.

    The operands are read by `tile.load`, into buffers with several stages. So are other tiles of a
    result's shape, such as a residual, if there is room. The results are written by `tile.store`.
    Each product is marked with its instruction. Where dynamic sizes or
    strides may not suit TMA, the host checks them, and launches the old kernel if they do not.

    Options:
    - `chip`: the chip, `sm_90` by default.
    - `allow-tf32`: as for `convert-vector-to-gpu`.
    - `remarks`: say on standard error why a kernel with products stays as it is.
    """

    name = "xgpu-use-tma"

    chip: str = "sm_90"
    allow_tf32: bool = False
    remarks: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (chip := chip_option(op, self.chip)).has_tma:
            raise LocatedError.at(op, f"{chip.name} has no TMA and wgmma")
        congruences, plans = Congruences(flow := ValueFlow(op)), list[tuple[Selection, Shares]]()
        for kernel in (x for x in tile_kernels(flow) if any(find_contractions(x))):
            try:
                selection = Selector(flow, congruences, kernel).select(
                    chip.tma_family, self.allow_tf32
                )
                plans.append((selection, share_memory(selection, chip)))
            except NoWgmma as reason:
                _leave_to_mma_sync(kernel, str(reason))
                if self.remarks:
                    report(Diagnostic.at(reason.op, "remark", str(reason)))
        for each in plans:
            _carry_out(*each)


def _carry_out(selection: Selection, shares: Shares) -> None:
    kernel, stores = selection.host.kernel, selection.stores if shares.slots else ()
    matrices = [*chain(*(loads for loads, _ in shares.buffers)), *(each.matrix for each in stores)]
    if dynamic := [each for each in matrices if each.is_dynamic]:
        _check_on_host(selection.host, dynamic)
    kernel.attributes.pop(NOT_EMPTY, None)
    warpgroups, instructions = selection.arrangement
    kernel.attributes[SUBGROUPS] = IntegerAttr(warpgroups * WARPGROUP, i64)
    for product, instruction in zip(selection.products, instructions, strict=True):
        product.op.attributes[INSTRUCTION] = StringAttr(instruction.name)
    for loop in (each for each in counted_loops(kernel) if stages_of(each) > 1):
        del loop.attributes[STAGES]  # The buffers now say it.
    for store in stores:
        op, shape = store.matrix.transfer.op, staging_shape(selection, store, shares.slots)
        StoreByTMA(store, shape).match_and_rewrite(op, PatternRewriter(op))
    for loads, stages in shares.buffers:
        first = loads[0].transfer
        buffer = allocate(first.op, first.memref_type.element_type, [stages, *loads[0].shape])
        for matrix in loads:
            op = matrix.transfer.op
            LoadByTMA(matrix, buffer).match_and_rewrite(op, PatternRewriter(op))


def _check_on_host(host: Host, matrices: Sequence[Matrix]) -> None:
    """A second kernel takes as long again to compile, so there is none for huge sizes alone."""
    if NOT_EMPTY not in host.kernel.attributes or any(x.may_be_misaligned for x in matrices):
        fallback = host.add_fallback("unaligned", lambda site: suit_tma(site, matrices))
        _leave_to_mma_sync(fallback, "it runs where the sizes of a call do not suit TMA")
        return
    for site in host.sites():
        check = cf.AssertOp(suit_tma(site, matrices), "TMA needs each size to be below 2^31")
        inherit_span(site.b.add(check), site.launch)


def _leave_to_mma_sync(kernel: Operation, why: str) -> None:
    """Forgets what was chosen for wgmma, and corrects what `--explain` would say of that."""
    named = [op for op in kernel.walk() if wgmma_named(instruction_named_by(op) or "")]
    for op in named:
        del op.attributes[INSTRUCTION]
        op.attributes.pop(SUBGROUP_GRID, None)
        if isinstance(loop := op.parent_op(), scf.ForOp):
            loop.attributes.pop(STAGES, None)
    for name in CLUSTER, PERSISTENT, NOT_EMPTY:
        kernel.attributes.pop(name, None)
    if named and (notes := notes_of(kernel)):
        notes.pop("schedule", None)
        set_notes(kernel, notes | {"why": [why]})


@dataclass
class LoadByTMA(RewritePattern):
    """Every access starts out on the first stage."""

    matrix: Matrix
    buffer: SSAValue

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        read, axes, buffer = self.matrix.transfer, self.matrix.axes, self.buffer
        type = cast(VectorType, read.vector.type)
        origin, rank = (b := builder_before(op)).values([0] * 3), type.get_num_dims()
        dims = (
            AffineExpr.dimension(1 + axes.index(x)) if x in axes else AffineExpr.constant(0)
            for x in range(rank)
        )
        new = [
            LoadOp(read.buffer, read.indices, self.matrix.row_dim, buffer, origin[0]),
            vector.TransferReadOp(
                *(buffer, origin, b.zero(type.element_type), type),
                ArrayAttr([BoolAttr.from_bool(True)] * rank),
                AffineMapAttr(AffineMap(3, 0, tuple(dims))),
            ),
        ]
        for each in new:
            inherit_span(each, op)
        rewriter.replace(op, new)


@dataclass
class StoreByTMA(RewritePattern):
    store: Store
    staging_shape: tuple[int, ...]

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        write, value = self.store.matrix.transfer, self.store.value
        staging = allocate(op, write.memref_type.element_type, self.staging_shape)
        new = StoreOp(value, write.buffer, write.indices, self.store.matrix.row_dim, staging)
        inherit_span(new, op)
        rewriter.replace(op, new)
