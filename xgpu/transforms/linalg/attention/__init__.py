"""The pass `xgpu-fuse-attention`.

`building` makes the ops of the normal form, `finishing` gives the source's results from theirs, and
`bands` computes the constant masks that are only a triangle or a band.
"""

from collections import defaultdict
from dataclasses import dataclass
from math import gcd
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.attention_matching import Match
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.programs import host_ops, programs_in
from xgpu.analysis.linalg.subscripts import Division, Subscript
from xgpu.hardware.chips import Chip
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.linalg.attention.building import NormalForm
from xgpu.transforms.linalg.attention.finishing import finished
from xgpu.transforms.linalg.loop_splitting import Splits, can_split, split_loops
from xgpu.transforms.linalg.rewriting import apply_in_order, erase_unused, rewriter_for
from xgpu.transforms.linalg.sizes import SizedPattern, Sizes

_FEW_QUERIES = 16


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
        if (splits := _groups_of_heads(match)) and can_split(match.output, splits, self.sizes):
            split_loops(match.output, splits, self.sizes)
            if (match := Match.starting_at(scores)) is None:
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


def _groups_of_heads(match: Match) -> Splits:
    """With few queries, the heads that share their keys get a loop, and so fill a tile."""
    output = match.output
    points = [x for each in (match.factors[1], match.value) for y in each.walk() for x in y.point]
    divisors = defaultdict[object, int](int)
    for term in (term for each in points for term in each.terms):
        while isinstance(term, Division) and not term.dividend.variable:
            if len(term.dividend.terms) > 1:
                return {}
            [term] = term.dividend.terms
        is_quotient = isinstance(term, Division) and not term.is_remainder
        loop = next(Subscript({term: 1}).variables()).key
        divisors[loop] = gcd(divisors[loop], cast(Division, term).divisor if is_quotient else 1)
    queries = max((output.points([x]) for x in match.rows if x not in divisors), default=1)
    return {x: [divisors[x]] for x in match.rows if queries < min(divisors[x], _FEW_QUERIES)}
