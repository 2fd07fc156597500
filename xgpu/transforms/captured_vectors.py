"""Computes inside a launch the vectors that it takes from the host, such as hoisted constants."""

from xdsl.dialects import arith, gpu, vector
from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, OpResult, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint

from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.views import view_of


def is_launch(op: Operation) -> bool:
    """Whether its body runs on the GPU, whatever runs the code around it."""
    is_mapped = op.name == "scf.forall" and op.get_attr_or_prop("mapping") is not None
    return is_mapped or isinstance(op, gpu.LaunchOp)


class SinkCapturedVectors(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not is_launch(op):
            return
        inside, body = dict.fromkeys(op.regions[0].walk()), op.regions[0].blocks[0]
        start, copies = InsertPoint.at_start(body), dict[SSAValue, SSAValue]()

        def lacking(user: Operation) -> list[OpResult]:
            return [
                each
                for each in user.operands
                if isinstance(each, OpResult) and each not in copies and each.op not in inside
                if isinstance(each.type, VectorType) and _only_computes(each.op)
            ]

        for user in inside:
            pending = lacking(user)
            while pending:
                if (value := pending[-1]) in copies:
                    pending.pop()
                elif operands := lacking(value.op):
                    pending += operands
                else:
                    rewriter.insert(value.op.clone(copies), start)  # It adds itself to `copies`.
            if any(each in copies for each in user.operands):
                user.operands = [copies.get(each, each) for each in user.operands]
        for value in reversed(copies):
            if isinstance(value, OpResult) and not value.uses:
                rewriter.erase(value.op)


def _only_computes(op: Operation) -> bool:
    return (
        isinstance(op, arith.ConstantOp | vector.BroadcastOp)
        or is_elementwise(op)
        or bool(view_of(op))
    )
