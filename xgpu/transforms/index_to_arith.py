"""The pass `convert-index-to-arith`."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.irdl import IRDLOperation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.dialects import index
from xgpu.dialects.arith import Arith
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.positions import inherit_span

_ARITH_OPS = {
    op.name: cast(type[IRDLOperation], op) for op in (*arith.Arith.operations, *Arith.operations)
}


@dataclass(frozen=True, kw_only=True)
class ConvertIndexToArithPass(ModulePass):
    """Replaces the ops of the `index` dialect by those of `arith`, which the analyses know.

    Options:
    - `index-bitwidth`: what `index.sizeof` gives, 64 by default.
    """

    name = "convert-index-to-arith"

    index_bitwidth: int = 64

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        convert_index_ops(op, self.index_bitwidth)


def convert_index_ops(root: Operation, bitwidth: int) -> None:
    for op in [op for op in root.walk() if op.dialect_name() == "index"]:
        IndexToArith(bitwidth).match_and_rewrite(op, PatternRewriter(op))


@dataclass(frozen=True)
class IndexToArith(RewritePattern):
    bitwidth: int

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        match op:
            case index.ConstantOp() | index.BoolConstantOp():
                new = arith.ConstantOp(op.value)
            case index.SizeOfOp():
                new = index_constant(self.bitwidth)
            case index.CmpOp():
                new = arith.CmpiOp(op.lhs, op.rhs, op.pred.data.value)
            case index.BinaryOp() | index.CastSOp() | index.CastUOp():
                new = _ARITH_OPS[index.ARITH_NAMES[op.name]].build(
                    operands=op.operands, result_types=op.result_types
                )
            case _:
                return
        inherit_span(new, op)
        rewriter.replace(op, new)
