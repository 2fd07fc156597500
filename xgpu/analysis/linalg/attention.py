"""Attention in the form that `xgpu-fuse-attention` leaves: six generics, each marked with its role.

They compute the same as any generics would. The marks say that one loop over the keys may run them
all, with a running maximum.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self, cast

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.numbers import number_of
from xgpu.analysis.linalg.products import Product, factors_of, operand_of

ATTENTION = "xgpu.attention"
"""On a generic: its role, which is a field of `Attention`."""


class Attention(NamedTuple):
    """Each op has the loops of the rows, then that of the keys, and a product that of a head."""

    scores: Generic
    """`s = query . key`"""
    logits: Generic
    """`x = f(s)`, with any masks and biases."""
    maximum: Generic
    """`m = max x`"""
    powers: Generic
    """`p = exp2((x - m) * rate)`, which is 0 where `m` is minus infinity."""
    total: Generic
    """`sum p`"""
    output: Generic
    """`sum p * value`"""

    @classmethod
    def at_start_of(cls, ops: Sequence[Generic]) -> Self | None:
        first = ops[: len(cls._fields)]
        if tuple(role_of(each.op) for each in first) != cls._fields:
            return None
        return attention if (attention := cls(*first)).is_well_formed() else None

    @property
    def key(self) -> int:
        return len(self.logits.extents) - 1

    @property
    def head(self) -> int:
        """The loop that the first product sums along, and the columns of the second."""
        return self.key + 1

    @property
    def query(self) -> int | None:
        """The longest loop whose rows share their keys and values."""
        first, second = self.products
        shared = first.lhs.loops - first.rhs.loops - second.rhs.loops
        loops = [loop for loop in reversed(self.maximum.parallel) if loop in shared]
        return max(loops, key=lambda loop: self.maximum.points([loop]), default=None)

    @property
    def products(self) -> tuple[Product, Product]:
        """Of the queries and the keys, and of the powers and the values."""

        def product(generic: Generic, n: int, k: int) -> Product:
            lhs, rhs = (operand_of(generic, each) for each in factors_of(generic))
            return Product(generic, lhs, rhs, max(self.key - 1, 0), n, k)

        return product(self.scores, self.key, self.head), product(self.output, self.head, self.key)

    @property
    def rate(self) -> float | None:
        match self.powers.op_of(self.powers.yields[0]):
            case Operation(name="math.exp2", operands=[exponent]):
                product = self.powers.op_of(exponent)
                return product and number_of(product.operands[-1])
            case _:
                return None

    def is_well_formed(self) -> bool:
        scores, logits, maximum, powers, total, output = self
        rows, key, head = self.logits.extents[:-1], self.key, self.head
        sources = (
            *((logits, scores), (maximum, logits), (powers, logits)),
            *((powers, maximum), (total, powers), (output, powers)),
        )
        reductions = ([head], [], [key], [], [key], [key])
        return (
            all(each.extents[:key] == rows and len(each.outputs) == 1 for each in self)
            and [len(each.extents) - key for each in self] == [2, 1, 1, 1, 1, 2]
            and all(each.reductions == own for each, own in zip(self, reductions, strict=True))
            and all(cast(SSAValue, y.op.results[0]) in x.op.operands for x, y in sources)
            and None not in (scores.extents[head], output.extents[head], self.rate)
            and bool(factors_of(scores) and factors_of(output))
        )


def role_of(op: Operation) -> str | None:
    role = op.attributes.get(ATTENTION)
    return role.data if isinstance(role, StringAttr) else None
