"""`arith.select` on narrow elements. LLVM would take each word apart to choose its halves."""

from collections.abc import Sequence

from xdsl.dialects import vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.gathers import is_level
from xgpu.conversions.distribution.ops.elementwise import Elementwise
from xgpu.conversions.distribution.ops.gather import aligned_run, starts_of_runs
from xgpu.conversions.distribution.pieces import Piece, Step, element_of, register_type
from xgpu.conversions.distribution.rewriting import DistributionPattern
from xgpu.conversions.distribution.threads import Threads
from xgpu.xdsl_extras.shapes import element_bits


class SelectRuns(Elementwise):
    """Where a thread's run has one condition throughout, it is chosen as a whole."""

    def accepts(self, op: Operation) -> bool:
        has_mask = self.analysis.scope.is_workgroup and isinstance(op.operand_types[0], VectorType)
        return has_mask and element_bits(element_of(op.results[0])) in (8, 16)

    def _on(self, op: Operation, piece: Piece, inputs: Sequence[Piece]) -> Step:
        (mask, *sides), (size, dim, _) = inputs, aligned_run(piece)
        is_whole = size == register_type(piece.fragment).get_shape()[1] and size in (2, 4, 8, 16)
        if (
            is_whole
            and dim is not None
            and is_level(mask.value, dim, size, self.analysis.congruences)
        ):
            return Step(DistributeSelectRuns, op, [starts_of_runs(mask, size), *sides])
        return super()._on(op, piece, inputs)


class DistributeSelectRuns(DistributionPattern[Operation]):
    def build(
        self,
        threads: Threads,
        op: Operation,
        piece: Piece,
        choice: None,
        inputs: Sequence[SSAValue],
    ) -> SSAValue:
        (flags, *sides), type = inputs, register_type(piece.fragment)
        registers, run = sides[0], VectorType(type.element_type, type.get_shape()[1:])
        for row in range(type.get_shape()[0]):
            runs = (threads.once(vector.ExtractOp, each, (row,), run) for each in sides)
            chosen = threads.select(threads.register(flags, row), *runs)
            registers = threads.emit(vector.InsertOp(chosen, registers, [row]))
        return registers
