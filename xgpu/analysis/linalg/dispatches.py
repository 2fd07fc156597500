"""Whether some generics can be one kernel, and how their loops then line up.

A workgroup takes a tile of the *grid axes*, the parallel loops that all the ops share. Each op
walks its other loops by itself. Ops hand their results on in registers, so a result that has
another axis must fit into one tile, as the rows of a softmax do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self, cast

from xdsl.ir import Block, SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from xgpu.analysis.linalg.attention import Attention
from xgpu.analysis.linalg.generics import Generic, Operand
from xgpu.analysis.linalg.products import Product
from xgpu.analysis.linalg.reductions import combiners_of

LONGEST_ROW = 16384
"""In elements. A workgroup holds that many without spilling."""

Axis = tuple[Generic, int]
"""One op's loop, which stands for all that are lined up with it."""


@dataclass(frozen=True)
class Dispatch:
    ops: Sequence[Generic]
    axes: dict[Generic, dict[int, Axis]]
    """For each loop of each op."""
    grid: set[Axis]
    whole: set[Axis]
    """The other axes along which a result is handed on."""
    product: Product | None
    attention: Attention | None = None
    """It hands its scores on one tile of keys at a time."""

    @classmethod
    def of(cls, ops: Sequence[Generic]) -> Self | None:
        """For ops in the order of the program."""
        if (lined_up := _line_up(ops)) is None:
            return None
        axes, handed_on = lined_up
        grid = set[Axis].intersection(*({axes[op][loop] for loop in op.parallel} for op in ops))
        if attention := Attention.at_start_of(ops):
            columns = {axes[attention.output][attention.head]}
            dispatch = cls(ops, axes, grid, columns, None, attention)
        else:
            products = filter(None, map(Product.of, ops))
            dispatch = cls(ops, axes, grid, handed_on - grid, next(products, None))
        return dispatch if all(map(dispatch._suits, ops)) else None

    @classmethod
    def in_block(cls, block: Block) -> Self | None:
        ops = [generic for op in block.ops if (generic := Generic.of(op))]
        return cls.of(ops) if ops else None

    @property
    def root(self) -> Generic:
        """The op that carries the schedule."""
        if self.attention:
            return self.attention.output
        return max(self.ops, key=lambda op: (op.schedule is not None, bool(op.reductions)))

    def grid_loops(self, op: Generic) -> list[int]:
        return [loop for loop, axis in self.axes[op].items() if axis in self.grid]

    def inner_loops(self, op: Generic) -> list[int]:
        return [loop for loop, axis in self.axes[op].items() if axis not in self.grid]

    def whole_loops(self, op: Generic) -> list[int]:
        return [loop for loop, axis in self.axes[op].items() if axis in self.whole]

    def _suits(self, op: Generic) -> bool:
        inner, whole = self.inner_loops(op), self.whole_loops(op)
        if attention := self.attention:
            is_epilogue = op.is_elementwise and inner == whole
            return is_epilogue or (op in attention and not self.inner_loops(attention.total)[1:])
        if self.product:
            return inner == (op.reductions if op is self.product.generic else [])
        if any(op.extents[loop] is None for loop in whole) or op.points(whole) > LONGEST_ROW:
            return False
        if not op.is_elementwise:
            return inner == op.reductions and (not whole or combiners_of(op) is not None)
        # An op may not give up more parallelism than the reductions beside it do.
        return op.points(inner) <= max(each.points(each.reductions) for each in self.ops)


def _line_up(ops: Sequence[Generic]) -> tuple[dict[Generic, dict[int, Axis]], set[Axis]] | None:
    """Also gives the axes of the results that one op hands to another."""
    classes = DisjointSet[Axis]([(op, loop) for op in ops for loop in op.loops])
    makers: dict[SSAValue, tuple[Generic, Operand]] = {
        x: (op, op.outputs[x.index]) for op in ops for x in op.op.results
    }
    handed_on = list[Axis]()
    for op in ops:
        others = (*(each.value for each in op.outputs), *(each.tensor for each in op.extracts()))
        if any(value in makers for value in others):
            return None
        for operand in (each for each in op.inputs if each.value in makers):
            maker, output = makers[operand.value]
            if (loops := op.loops_along(operand)) is None:
                return None
            made_along = cast(list[int | None], maker.loops_along(output))
            for loop, made in zip(loops, made_along, strict=True):
                if (loop is None) != (made is None):
                    return None
                if loop is not None and made is not None:
                    classes.union((maker, made), (op, loop))
                    handed_on.append((op, loop))
    axes = {op: {loop: classes.find((op, loop)) for loop in op.loops} for op in ops}
    if any(len({*each.values()}) < len(each) for each in axes.values()):
        return None
    return axes, set(map(classes.find, handed_on))
