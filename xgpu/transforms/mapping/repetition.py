"""Passes for the ops that all threads of a workgroup, or all lanes of a subgroup, run alike.

Such threads may as well move in step, and then the op takes effect once. That outcome is chosen.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from xgpu.analysis.memory_effects import STORES
from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.scf import ForallOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.gpu_rewrite.convergence import Convergence
from xgpu.transforms.mapping.barriers import insert_barriers
from xgpu.transforms.mapping.loop_nests import copy_widths, loop_nest_of
from xgpu.transforms.mapping.sharing import leave_to_first, statements, unmasked
from xgpu.transforms.mapping.teams import Team, kernels_in

_NARROW, _WIDE = 32, 64
"""Where a program is mapped for one subgroup size and run with the other, threads repeat stores."""
_STORE_FIRST_OPERAND = ("memref.store", "affine.store", "vector.store", "vector.transfer_write")


@dataclass(frozen=True, kw_only=True)
class DistributeCopiesPass(ModulePass):
    """Shares out each copy, fill or linalg op that a whole workgroup or subgroup runs alike.

    Each thread then does its own part, between the barriers that this needs. An op whose operands
    or control flow may differ between the lanes stays, and each thread runs all of it.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-distribute-copies"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, repetition = chip_option(op, self.chip), _Repetition(op)
        lanes, work = chip.subgroup_size, list[tuple[Team, list[Operation]]]()
        for team, ops in _find(repetition.flow, chip, loop_nest_of):
            by_all = dict.fromkeys(filter(repetition.is_alike_in_workgroup, ops))
            rest = (x for x in ops if x not in by_all and repetition.is_reached(x, lanes))
            by_lanes = [x for x in rest if repetition.is_alike(x, lanes)]
            work += [(team, list(by_all)), (team.of(lanes), by_lanes)]
        widths = copy_widths(repetition.flow) if work else {}
        for team, ops in work:
            insert_barriers(team, team.kernel.body.blocks[0], ops, repeats=False)
        for team, ops in work:
            for nest in filter(None, (loop_nest_of(each, widths.get(each, 1)) for each in ops)):
                nest.spread(team)


@dataclass(frozen=True, kw_only=True)
class OrderStoresPass(ModulePass):
    """Puts barriers around each store that a whole workgroup or subgroup makes alike.

    Without them a slow thread would undo later work, or read what a fast one has already updated,
    as in a `C += A * B` that every lane computes for itself.

    Options:
    - `chip`: the chip, `sm_80` by default.
    - `scope`: `workgroup` (the default) or `subgroup`. The lanes' stores need no order where
      `convert-vector-to-gpu` replaces them, so `subgroup` is best run after that pass.
    """

    name = "xgpu-order-stores"

    chip: str = "sm_80"
    scope: Literal["workgroup", "subgroup"] = "workgroup"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, repetition = chip_option(op, self.chip), _Repetition(op)
        lanes, work = chip.subgroup_size, list[tuple[Team, list[Operation], list[Operation]]]()
        for team, stores in _find(
            repetition.flow, chip, lambda each: unmasked(each).name in STORES
        ):
            if self.scope == "subgroup":
                stores = [x for x in stores if repetition.is_reached(x, lanes)]
                repeated = [x for x in stores if repetition.is_alike(x, lanes, _NARROW)]
                work.append((team.of(lanes), repeated, []))
            elif team.workgroup_size != lanes:
                by_all = dict.fromkeys(filter(repetition.is_alike_in_workgroup, stores))
                stores = filter(repetition.convergence.holds_at, stores)
                repeated = [
                    x
                    for x in stores
                    if x in by_all or (lanes < _WIDE and repetition.is_alike(x, _WIDE))
                ]
                work.append((team, repeated, list(by_all)))
        for team, repeated, by_all in work:
            insert_barriers(team, team.kernel.body.blocks[0], repeated, repeats=False)
            for store in by_all:
                leave_to_first(store, team)


def _find(
    flow: ValueFlow, chip: Chip, is_wanted: Callable[[Operation], object]
) -> Iterator[tuple[Team, list[Operation]]]:
    """Each workgroup of more than one thread, with such ops of its kernel."""
    for team in (Team(kernel, chip) for kernel in kernels_in(flow.root) if kernel.body.blocks):
        ops = list(filter(is_wanted, statements(team.kernel.body.blocks[0], ForallOp)))
        if ops and not flow.launches.has_one_thread(team.kernel):
            yield team, ops


class _Repetition:
    """Of a module, which must not change meanwhile."""

    def __init__(self, module: ModuleOp):
        self.flow, self.convergence = ValueFlow(module), Convergence()
        self._uniformity = cache(partial(Uniformity, self.flow))

    def is_alike_in_workgroup(self, op: Operation) -> bool:
        return self.convergence.holds_at(op) and self.convergence.are_uniform(_inputs(op), op)

    def is_reached(self, op: Operation, lanes: int) -> bool:
        """By all lanes of a subgroup together."""
        return self._uniformity(lanes).divergent_parent(op) is None

    def is_alike(self, op: Operation, *widths: int) -> bool:
        """Whether runs of threads, of one of these lengths, agree on its operands."""
        inputs = _inputs(op)
        return any(not any(map(self._uniformity(width).varies, inputs)) for width in widths)


def _inputs(op: Operation) -> list[SSAValue]:
    """What a store writes does not count: one thread's value wins in any case."""
    used = (
        value
        for inner in op.walk()
        for value in inner.operands[inner.name in _STORE_FIRST_OPERAND :]
    )
    return [value for value in used if not op.is_ancestor(value.owner)]
