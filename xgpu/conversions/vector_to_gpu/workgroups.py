"""Spreads a tile kernel, whose blocks have one thread, over the threads of a workgroup."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, Self, cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.products import find_contractions
from xgpu.analysis.value_flow import ValueFlow
from xgpu.conversions.distribution.analysis import Analysis, Backend
from xgpu.conversions.distribution.epilogues import Epilogue, find_epilogues
from xgpu.conversions.distribution.matmul import Matmul
from xgpu.conversions.distribution.ops.anchors import Anchor
from xgpu.conversions.distribution.ops.reduction import Reduction
from xgpu.conversions.distribution.pieces import Step, Tiling
from xgpu.conversions.distribution.planner import Plan, Planner
from xgpu.conversions.distribution.rewriting import Distribution
from xgpu.conversions.distribution.scope import Scope
from xgpu.dialects.tile import SUBGROUPS, ToLayoutOp
from xgpu.dialects.tile.products import MmaOp
from xgpu.dialects.tile.tensor_memory import TmemReadOp
from xgpu.dialects.vector import ExtractStridedSliceOp, MaskOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.captured_vectors import SinkCapturedVectors
from xgpu.transforms.dead_code import erase_dead_code, function_of
from xgpu.transforms.subgroup_size import mark_subgroup_size
from xgpu.transforms.tile.barriers import insert_barriers
from xgpu.transforms.tile.block_size import choose_subgroups, set_block_size
from xgpu.transforms.tile.decomposition import decompose
from xgpu.transforms.tile.kernels import uses_tma
from xgpu.transforms.tile.private_memory import private_memory_of
from xgpu.transforms.workgroup_memory.packing import pack
from xgpu.transforms.workgroup_memory.padding import pad
from xgpu.transforms.workgroup_memory.requests import PACK, PAD, take_requests
from xgpu.xdsl_extras.refusals import Refusal

_MAX_FOLLOWED = 256
"""How many vectors a product is followed through. The limit keeps the time linear."""


def spread_tile_kernels(
    root: Operation, kernels: Sequence[Operation], chip: Chip, backend: Backend
) -> list[Refusal]:
    """Returns why some of them stay on one thread."""
    for kernel in kernels:
        SinkCapturedVectors().match_and_rewrite(kernel, PatternRewriter(kernel))
        decompose(kernel)
    flow, conversions, refusals = ValueFlow(root), list[WorkgroupConversion](), list[Refusal]()
    for kernel in kernels:
        try:
            conversions.append(WorkgroupConversion(flow, kernel, chip, backend).planned())
        except Refusal as refusal:
            refusals.append(refusal)
    _insert_barriers(flow, conversions)
    for conversion in conversions:
        conversion.carry_out()
    for function in dict.fromkeys(function_of(each.kernel) for each in conversions):
        erase_dead_code(function)
    flow = ValueFlow(root)
    for conversion in (each for each in conversions if uses_tma(each.kernel)):
        from xgpu.conversions.distribution.hopper.roles import assign_roles

        assign_roles(flow, conversion.kernel, conversion.scope)
    pad(flow, take_requests(kernels, PAD), chip)
    pack(flow.launches, take_requests(kernels, PACK), chip)
    return refusals


def _check_kernel(flow: ValueFlow, kernel: Operation) -> None:
    if not all(map(flow.root.is_ancestor, flow.launches.launches_of(kernel))):
        raise Refusal(kernel, "is a tile kernel whose launches this nested pass cannot change")
    if uses_tma(kernel) and not any(op.name == "tile.specialize" for op in kernel.walk()):
        raise Refusal(kernel, "has loads for TMA, and no producer; run xgpu-specialize first")
    if any(each.uses for each in private_memory_of(kernel)):
        raise Refusal(kernel, "has private memory that the threads of a workgroup cannot share")
    for op in kernel.regions[0].walk() if isinstance(kernel, gpu.LaunchOp) else ():
        vectors = (each for each in op.operands if isinstance(each.type, VectorType))
        if not all(kernel.is_ancestor(each.owner) for each in vectors):
            raise Refusal(op, "takes a vector from the host; read it inside the launch")


def _insert_barriers(flow: ValueFlow, conversions: Sequence["WorkgroupConversion"]) -> None:
    """An epilogue that gets a barrier is done op by op after all, and may then need more."""
    kernels, count = [each.kernel for each in conversions], None
    while len(epilogues := [x for each in conversions for x in each.epilogues]) != count:
        insert_barriers(flow, kernels, dict(x for each in epilogues for x in each.in_place.items()))
        count = len(epilogues)
        for each in conversions:
            each.epilogues = [x for x in each.epilogues if not x.has_barrier()]


class WorkgroupConversion:
    """Making one fixes the tilings. It may raise `Refusal`; the IR changes only in `carry_out`."""

    def __init__(self, flow: ValueFlow, kernel: Operation, chip: Chip, backend: Backend):
        _check_kernel(flow, kernel)
        self.flow, self.kernel, self.plan = flow, kernel, Plan()
        self.epilogues: list[Epilogue] = []
        self.scope = Scope(chip, chip.subgroup_size, choose_subgroups(kernel, chip), True)
        self._ops = [
            op for op in kernel.regions[0].walk() if not isinstance(op.parent_op(), MaskOp)
        ]
        matmuls: dict[Operation, Matmul] = {}
        for each in find_contractions(kernel):
            with suppress(Refusal):  # It then takes another rule.
                matmuls[each.op] = Matmul(each, flow.carried)
        self._planner = Planner(Analysis(flow, self.scope, backend, matmuls))
        self.tilings = self._planner.start(kernel)
        self._fix_tilings()

    def planned(self) -> Self:
        self._planner.plan(list(self._roots()), self.plan)
        self.epilogues += find_epilogues(self.flow, self.scope, self.plan.roots, self.plan.pieces)
        return self

    def carry_out(self) -> None:
        scope, kernel = self.scope, self.kernel
        late = {op: epilogue.write for epilogue in self.epilogues for op in epilogue.ops}
        Distribution(scope, self.plan.roots, self.plan.pieces, late).apply([kernel])
        set_block_size(
            kernel, self.flow.launches.launches_of(kernel), scope.lanes * scope.subgroups
        )
        kernel.attributes.pop(SUBGROUPS, None)
        mark_subgroup_size([kernel], scope.lanes)

    def _fix_tilings(self) -> None:
        """The user's anchors come first, then the products, and then reductions of free vectors."""
        rules, matmuls, tilings = self._planner.rules, self._planner.analysis.matmuls, self.tilings
        anchor, contraction = Anchor(self._planner.analysis), rules.contraction
        anchors: dict[SSAValue, Tiling] = {
            op.result: anchor.own_tiling(op) for op in self._ops if isinstance(op, ToLayoutOp)
        }
        tilings.fix_all(anchors)
        for op in (each for each in self._ops if isinstance(each, MmaOp | TmemReadOp)):
            tilings.fix(op.result, cast(Any, rules.of(op)).own_tiling(op))
        users = {matmul: list(self._users_of(op.results[0])) for op, matmul in matmuls.items()}
        prefers_rows = any(
            user in matmuls or isinstance(rules.of(user), Reduction)
            for each in users.values()
            for user in each
        )
        is_chain = any(user in matmuls for each in users.values() for user in each)
        for op, matmul in matmuls.items():
            if op.results[0] not in tilings:
                asked = (
                    anchors[user.result] for user in users[matmul] if isinstance(user, ToLayoutOp)
                )
                fitting = (contraction.as_accumulators(matmul, each) for each in asked)
                tiling: Tiling | None = next(filter(None, fitting), None)
                best = next(contraction.choices(matmul))
                if is_chain and not matmul.subgroup_grid:
                    best = contraction.for_chain(matmul)
                tilings.fix(
                    op.results[0], tiling or contraction.own_tiling(matmul, best, prefers_rows)
                )
        for op in self._ops:
            if isinstance(rule := rules.of(op), Reduction) and op.results[0] not in tilings:
                rule.fix_tiling(op)

    def _users_of(self, product: SSAValue) -> Iterator[Operation]:
        """The ops that take a product, a sum with it, or what is computed from those by element."""
        reached, seen, matmuls = [product], {product}, self._planner.analysis.matmuls
        for use in (use for value in reached for use in value.uses):  # The list grows.
            slot, parent = self.flow.carried.slot_fed_by(use), use.operation.parent_op()
            user = parent if isinstance(parent, MaskOp) else use.operation
            is_summed = user in matmuls and use.index == matmuls[user].acc_index
            if slot or is_summed or is_elementwise(user) or isinstance(user, ExtractStridedSliceOp):
                onward = [x for x in (slot.received if slot else user.results) if x not in seen]
                seen.update(onward)
                reached += onward if len(reached) < _MAX_FOLLOWED else ()
            else:
                yield user

    def _roots(self) -> Iterator[Step]:
        rules = self._planner.rules
        for op in self._ops:
            yield from (rules.of(op) or rules.named("others:AsItIs")).roots(op)
