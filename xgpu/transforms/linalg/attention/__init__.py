"""The pass `xgpu-fuse-attention`.

`building` makes the ops of the normal form, `finishing` gives the source's results from theirs, and
`bands` computes the constant masks that are only a triangle or a band.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.attention_matching import Match
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.programs import host_ops, programs_in
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.linalg.attention.building import NormalForm
from xgpu.transforms.linalg.attention.finishing import finished
from xgpu.transforms.linalg.rewriting import apply_in_order, erase_unused, rewriter_for
from xgpu.transforms.linalg.sizes import SizedPattern, Sizes


@dataclass(frozen=True, kw_only=True)
class FuseAttentionPass(ModulePass):
    """Rewrites a product, a softmax and a second product as six generics that can be one kernel.

    It goes by what the ops compute, so the softmax may be spelt in any way, and divide before or
    after the second product. `xgpu.attention` marks each new op with its role. A few queries
    against many keys get a loop over parts of the keys, and ops that combine the parts.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-fuse-attention"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in programs_in(op):
            pattern = FuseAttention(Sizes(), chip_option(op, self.chip))
            apply_in_order(pattern, host_ops(function))
            erase_unused(function)


@dataclass
class FuseAttention(SizedPattern):
    chip: Chip

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if not ((scores := Generic.of(op)) and (match := Match.starting_at(scores))):
            return
        host, end = rewriter_for(match.output.op), InsertPoint.after(match.ops[-1])
        host.insertion_point = end
        sums = NormalForm(host, match, self.sizes, self.chip).build()
        for old, new in finished(host, match, sums, self.sizes).items():
            old.replace_all_uses_with(new)
        # What uses the sums may have stood before the last of them.
        for each in match.ops:
            each.detach()
        Rewriter.insert_op(match.ops, end)
        for each in reversed(match.ops):
            if not any(result.uses for result in each.results):
                Rewriter.erase_op(each)
