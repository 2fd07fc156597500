"""Gives each size that is a polynomial in the sizes of the arguments one spelling."""

from functools import reduce
from itertools import accumulate
from operator import mul

from xdsl.builder import Builder
from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from xgpu.analysis.linalg.generics import is_scalar_arithmetic
from xgpu.analysis.linalg.polynomials import WIDE_INTEGERS, Polynomial, evaluate
from xgpu.transforms.linalg.capturing import ops_for
from xgpu.transforms.linalg.sizes import Size, Sizes, add, product
from xgpu.xdsl_extras.constants import index_constant, integer_constant


class SymbolicSizes(Sizes):
    """Equal ones are the same value, which is made at the start of the function."""

    def __init__(self, function: FuncOp):
        super().__init__()
        self._polynomials: dict[SSAValue, Polynomial | None] = {}
        self._spellings: dict[Polynomial, Size] = {}
        entry = function.body.blocks[0]
        self._start = Builder(InsertPoint.at_start(entry))
        anchor = self._start.insert(index_constant(0))
        self._start.insertion_point = InsertPoint.before(anchor)
        shaped = (x for x in entry.args if isinstance(x.type, TensorType | MemRefType))
        self._symbols = [n for x in shaped for n in self.all(x) if not isinstance(n, int)]
        for number, size in enumerate(self._symbols):
            self._polynomials[size] = Polynomial.of([((number,), 1)])

    def resolved(self, size: Size) -> Size:
        return self._canonical(super().resolved(size))

    def cuts(self, before: list[Size], after: list[Size]) -> list[tuple[int, int]]:
        """How many sizes of each of a reshape's shapes have equal products, short of all."""
        own = {x: n for n, x in enumerate(self._products(before), 1)}
        other = {x: n for n, x in enumerate(self._products(after), 1)}
        cuts = [(n, other[x]) for x, n in own.items() if x in other and x.terms]
        return [(m, n) for m, n in cuts if m < len(before) and n < len(after)]

    def _products(self, sizes: list[Size]) -> list[Polynomial]:
        known = list[Polynomial]()
        for size in sizes:
            if (polynomial := self._polynomial(size)) is None:
                break
            known.append(polynomial)
        return list(accumulate(known, mul))

    def _made(self, value: SSAValue, dim: int) -> Size:
        return self._canonical(super()._made(value, dim))

    def _canonical(self, size: Size) -> Size:
        if isinstance(size, int) or (polynomial := self._polynomial(size)) is None:
            return size
        if polynomial not in self._spellings:
            b = self._start
            terms = (product(b, [*(self._symbols[x] for x in xs), n]) for xs, n in polynomial.terms)
            self._spellings[polynomial] = reduce(lambda x, y: add(b, x, y), terms, 0)
        return self._spellings[polynomial]

    def _polynomial(self, size: Size) -> Polynomial | None:
        if isinstance(size, int):
            return Polynomial.constant(size)
        known = self._polynomials
        for op in ops_for([size], lambda x: x not in known and is_scalar_arithmetic(x.op)):
            result = op.results[0]
            if (number := integer_constant(result)) is not None and result.type in WIDE_INTEGERS:
                known[result] = Polynomial.constant(number)
            else:
                found = evaluate(op, [*map(known.get, op.operands)])
                known[result] = found if found and found.is_small else None
        return known.get(size)
