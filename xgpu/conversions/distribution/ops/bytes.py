"""Bytes to f16, as quantised weights go. NVIDIA converts far slower than it adds."""

from collections.abc import Sequence

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, VectorType, f16, i8, i32
from xdsl.ir import Operation, SSAValue

from xgpu.conversions.distribution.ops.elementwise import Elementwise
from xgpu.conversions.distribution.pieces import Piece, Step, element_of, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.arith import ExtUIOp
from xgpu.hardware.chips import Vendor

_BITS_OF_1024 = 0x6400
"""From there on an f16 counts in ones, so a byte can go into its last bits."""


class BytesToHalves(Elementwise):
    def accepts(self, op: Operation) -> bool:
        scope, types = self.analysis.scope, [element_of(x) for x in (*op.operands, *op.results)]
        is_nvidia = scope.chip is not None and scope.chip.vendor is Vendor.NVIDIA
        is_tile = scope.is_workgroup and isinstance(op.results[0].type, VectorType)
        return is_nvidia and is_tile and types == [i8, f16]

    def _on(self, op: Operation, piece: Piece, inputs: Sequence[Piece]) -> Step:
        if register_type(piece.fragment).get_shape()[1] % 2:
            return super()._on(op, piece, inputs)
        return Step(DistributeBytesToHalves, op, inputs)


class DistributeBytesToHalves(DistributionPattern[Operation]):
    """Two at a time. A signed byte is first made unsigned, by adding 128."""

    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        type, offset = register_type(piece.fragment), 128 * isinstance(op, arith.SIToFPOp)
        sixteen, exponents = (
            threads.once(arith.ConstantOp, IntegerAttr(number, i32))
            for number in (16, (_BITS_OF_1024 + offset) * 0x10001)
        )

        def word(first: int) -> SSAValue:
            low, high = (threads.register(inputs[0], first + each) for each in range(2))
            high = threads.once(arith.ShLIOp, threads.once(ExtUIOp, high, i32), sixteen)
            both = threads.once(arith.OrIOp, threads.once(ExtUIOp, low, i32), high)
            return threads.once(arith.XOrIOp, both, exponents)

        rows, run = type.get_shape()
        words = [word(first) for first in range(0, rows * run, 2)]
        halves = vector.BitcastOp(threads.assemble(words, VectorType(i32, [rows, run // 2])), type)
        excess = threads.once(arith.ConstantOp, FloatAttr(1024.0 + offset, f16))
        return threads.emit(
            arith.SubfOp(threads.emit(halves), threads.once(vector.BroadcastOp, excess, type))
        )
