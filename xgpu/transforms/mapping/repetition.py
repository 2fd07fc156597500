"""Passes for the ops that all threads of a workgroup, or all lanes of a subgroup, run alike.

Such threads may as well move in step, and then the op takes effect once. That outcome is chosen.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.scf import ForallOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.gpu_rewrite.convergence import Convergence
from xgpu.transforms.mapping.barriers import insert_barriers
from xgpu.transforms.mapping.effects import STORES
from xgpu.transforms.mapping.loop_nests import copy_widths, loop_nest_of
from xgpu.transforms.mapping.sharing import leave_to_first, statements, unmasked
from xgpu.transforms.mapping.teams import Team, kernels_in

_SMALLEST_SUBGROUP = 32
"""A program that is mapped for this size repeats its stores in each half of a larger subgroup."""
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
        chip = chip_option(op, self.chip)
        repetition = _Repetition(op, chip, chip.subgroup_size)
        found = list(repetition.find(lambda each: loop_nest_of(each) is not None))
        widths = copy_widths(repetition.flow) if found else {}
        for team, ops in found:
            insert_barriers(team, team.kernel.body.blocks[0], ops, repeats=False)
        for team, ops in found:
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
        repetition = _Repetition(op, chip_option(op, self.chip), _SMALLEST_SUBGROUP)
        for team, ops in list(repetition.find(_is_store, self.scope)):
            insert_barriers(team, team.kernel.body.blocks[0], ops, repeats=False)
            for store in ops:
                leave_to_first(store, team)


def _is_store(op: Operation) -> bool:
    return unmasked(op).name in STORES


class _Repetition:
    """Of a module, which must not change meanwhile."""

    def __init__(self, module: ModuleOp, chip: Chip, lanes_alike: int):
        """`lanes_alike` neighbouring lanes must agree on an op's operands."""
        self._lanes_alike = lanes_alike
        self._module, self._chip, self._convergence = module, chip, Convergence()

    @cached_property
    def flow(self) -> ValueFlow:
        return ValueFlow(self._module)

    @cached_property
    def _uniformity(self) -> Uniformity:
        return Uniformity(self.flow, self._chip.subgroup_size)

    @cached_property
    def _among_neighbours(self) -> Uniformity:
        is_whole = self._lanes_alike == self._chip.subgroup_size
        return self._uniformity if is_whole else Uniformity(self.flow, self._lanes_alike)

    def find(
        self, is_wanted: Callable[[Operation], bool], scope: str | None = None
    ) -> Iterator[tuple[Team, Sequence[Operation]]]:
        """Each team with the ops that it repeats, and that no larger team within the scope does."""
        for kernel in kernels_in(self._module):
            workgroup, lanes = Team(kernel, self._chip), self._chip.subgroup_size
            if not kernel.body.blocks or workgroup.workgroup_size == 1:
                continue
            ops = list(filter(is_wanted, statements(kernel.body.blocks[0], ForallOp)))
            is_one_subgroup = scope is not None and workgroup.workgroup_size == lanes
            if scope != "subgroup" and not is_one_subgroup:
                if by_all := dict.fromkeys(filter(self._is_alike_in_workgroup, ops)):
                    yield workgroup, list(by_all)
                ops = [op for op in ops if op not in by_all]
            if scope != "workgroup" and (ops := list(filter(self._is_alike_in_subgroup, ops))):
                yield workgroup.of(lanes), ops

    def _is_alike_in_workgroup(self, op: Operation) -> bool:
        return self._convergence.holds_at(op) and self._convergence.are_uniform(_inputs(op), op)

    def _is_alike_in_subgroup(self, op: Operation) -> bool:
        inputs = _inputs(op)
        return not self._uniformity.divergent_parent(op) and not (
            any(map(self._uniformity.varies, inputs))
            and any(map(self._among_neighbours.varies, inputs))
        )


def _inputs(op: Operation) -> list[SSAValue]:
    """What a store writes does not count: one thread's value wins in any case."""
    used = (
        value
        for inner in op.walk()
        for value in inner.operands[inner.name in _STORE_FIRST_OPERAND :]
    )
    return [value for value in used if not op.is_ancestor(value.owner)]
