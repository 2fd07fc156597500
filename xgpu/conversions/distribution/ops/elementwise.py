"""Ops that compute each element from the same element of others. Each thread does its own."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import IntegerAttr, IntegerType, VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.elementwise import EXTENSIONS
from xgpu.conversions.distribution.ops.views import DistributeView
from xgpu.conversions.distribution.pieces import Piece, Step, Tiling, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.rules import Rule
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.vector import FromElementsOp

_DIVISIONS = {
    f"arith.{name}"
    for name in ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")
}


class Elementwise(Rule[Operation]):
    def tiling(self, op: Operation, operand: int, tiling: Tiling) -> Tiling:
        return tiling

    def step(self, op: Operation, piece: Piece) -> Step:
        if isinstance(op, EXTENSIONS) and piece.is_narrow():
            return Step(DistributeView, op, [piece._replace(value=op.operands[0])])
        vectors = [each for each in op.operands if isinstance(each.type, VectorType)]
        self.analysis.require_uniform(op, [each for each in op.operands if each not in vectors])
        return self._on(op, piece, [piece.of(each) for each in vectors])

    def _on(self, op: Operation, piece: Piece, inputs: Sequence[Piece]) -> Step:
        return Step(DistributeElementwise, op, inputs)


class DistributeElementwise(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        type, registers = register_type(piece.fragment), iter(inputs)
        operands = [next(registers) if isinstance(x.type, VectorType) else x for x in op.operands]
        if op.name in _DIVISIONS and (limits := piece.overhang()):
            # Outside the vector a divisor may be 0.
            one = threads.once(
                arith.ConstantOp,
                IntegerAttr(1, cast(IntegerType, type.element_type), truncate_bits=True),
            )
            ones = threads.once(vector.BroadcastOp, one, type)
            operands[1] = threads.select(threads.mask_of(limits, type), operands[1], ones)
        if isinstance(op, arith.RemUIOp) and isinstance(
            places := operands[0].owner, FromElementsOp
        ):
            # LLVM folds the remainder of a thread's place, but not that of a vector of them.
            divisors = (threads.register(operands[1], n) for n in range(len(places.operands)))
            pairs = zip(places.operands, divisors, strict=True)
            return threads.assemble([threads.once(arith.RemUIOp, *pair) for pair in pairs], type)
        copy = op.create(
            operands=operands,
            result_types=[type],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
        )
        return threads.emit(copy)
