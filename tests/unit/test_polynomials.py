"""What `evaluate` makes of random integer arithmetic holds for all sizes."""

import operator
from itertools import product
from math import prod
from random import Random

from xdsl.dialects import arith, test
from xdsl.dialects.builtin import i1, i32, i64

from xgpu.analysis.linalg.polynomials import Polynomial, evaluate

WIDE, NARROW, CONDITION = test.TestOp(result_types=[i64, i32, i1]).results
BINARY = {
    **{arith.AddiOp: operator.add, arith.SubiOp: operator.sub, arith.MuliOp: operator.mul},
    **{arith.MaxSIOp: max, arith.MinSIOp: min, arith.DivSIOp: lambda x, y: int(x / y)},
}
PREDICATES = {
    name: getattr(operator, name[-2:]) for name in ["eq", "ne", "slt", "sle", "sgt", "sge"]
}
SIZES = [Polynomial.of([((number,), 1)]) for number in range(2)]


def value_of(polynomial, sizes):
    return sum(n * prod(sizes[x] for x in monomial) for monomial, n in polynomial.terms)


def test_against_the_numbers():
    ops = {kind(WIDE, WIDE): function for kind, function in BINARY.items()}
    ops |= {arith.CmpiOp(WIDE, WIDE, name): function for name, function in PREDICATES.items()}
    random, decided = Random(0), set()
    for _ in range(100):
        known = [*SIZES, *map(Polynomial.constant, (-1, 0, 1, 2))]
        for op in random.choices([*ops], k=20):
            operands = random.choices(known, k=2)
            if (result := evaluate(op, operands)) is None:
                continue
            known.append(result)
            decided.add(op)
            for sizes in product((0, 1, 2, 7), repeat=2):
                x, y = (value_of(each, sizes) for each in operands)
                if y or not isinstance(op, arith.DivSIOp):
                    assert value_of(result, sizes) == ops[op](x, y), (op, operands, sizes)
    assert decided == {*ops}


def test_narrow_integers_may_wrap():
    assert evaluate(arith.MuliOp(NARROW, NARROW), SIZES) is None


def test_a_select_needs_only_its_chosen_side():
    select = arith.SelectOp(CONDITION, WIDE, WIDE)
    assert evaluate(select, [Polynomial.constant(0), None, SIZES[0]]) == SIZES[0]
    assert evaluate(select, [None, *SIZES]) is None
