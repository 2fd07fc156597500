"""The pass `xgpu-split-reductions`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd, prod
from typing import NamedTuple, cast

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat
from xdsl.dialects.func import FuncOp
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.linalg.attention import ATTENTION
from xgpu.analysis.linalg.dispatches import Dispatch
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.groups import groups_in
from xgpu.analysis.linalg.products import Product
from xgpu.analysis.linalg.programs import host_blocks
from xgpu.analysis.linalg.reads import reads_of, window_loops
from xgpu.analysis.linalg.reductions import Combiner, combiners_of
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.analysis.linalg.tiles import contiguous_loop
from xgpu.dialects.arith import CmpiOp
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.combining import identity_of
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.decomposition.structured import accumulated, filled
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order
from xgpu.transforms.linalg.sizes import Sizes, empty, tensor_type

_SIDE, _ROWS = 64, 32
"""What a workgroup should take of each side of a product, and of results that lie side by side."""
_TERMS_OF_A_PRODUCT, _ELEMENTS = 1024, 16384
"""The least that is worth a workgroup: of K, and of all that any other reduction reads."""
_FEWEST_PARTS = 4
_FEWEST_FUSED_PARTS = 64
"""A convolution or a quantised product is a layer of a model, where launches cost the most."""
_ALIGNMENT = 128


class Split(NamedTuple):
    loop: int
    length: int
    """Of each part. The last may be shorter."""


@dataclass(frozen=True, kw_only=True)
class SplitReductionsPass(ProgramPass):
    """Shares a long reduction with few results among workgroups, which is called split K.

    One op reduces each part into a temporary, and a second combines the parts and takes the
    epilogue. There are no atomics, so results repeat. The length must be static. An op stays whole
    if it has a schedule, or shares its rows with others, as those of a norm do.

    Options:
    - `chip`: the chip whose compute units are to be filled, `sm_80` by default.
    """

    name = "xgpu-split-reductions"

    chip: str = "sm_80"

    def rewrite(self, function: FuncOp) -> None:
        units, splits = chip_option(function, self.chip).compute_units, dict[Operation, Split]()
        for group in (
            each for block in host_blocks(function) for each in groups_in(list(block.ops))
        ):
            dispatch = cast(Dispatch, Dispatch.of(group)) if group[1:] else None
            walking = [
                op for op in group if (dispatch.inner_loops(op) if dispatch else op.reductions)
            ]
            if len(walking) == 1 and (split := _choose(walking[0], units)):
                splits[walking[0].op] = split
        apply_in_order(SplitReduction(splits, Sizes()), splits)


def _choose(generic: Generic, units: int) -> Split | None:
    if generic.schedule or ATTENTION in generic.op.attributes or not combiners_of(generic):
        return None
    if not generic.reductions or any(generic.extents[x] is None for x in generic.reductions):
        return None
    loop, terms = (
        max(generic.reductions, key=lambda x: generic.points([x])),
        generic.points(generic.reductions),
    )
    extent, fewest = generic.points([loop]), _FEWEST_PARTS
    if product := Product.of(generic):
        sides, most = dict.fromkeys((product.m, product.n), _SIDE), terms // _TERMS_OF_A_PRODUCT
    else:
        reads = sorted(reads_of(generic), key=lambda each: -generic.points(each.loops))
        along = [contiguous_loop(each.value, each.point) for each in reads[:1]]
        sides = {x: _ROWS for x in generic.parallel if x in along}
        most = terms * prod(min(generic.points([x]), _ROWS) for x in sides) // _ELEMENTS
    if window_loops(generic) or _expands_weights(generic):
        fewest = _FEWEST_FUSED_PARTS
    workgroups = prod(-(-generic.points([x]) // sides.get(x, 1)) for x in generic.parallel)
    if most < fewest or workgroups * _FEWEST_PARTS > units:
        return None
    parts = min(2 * units // workgroups, most, extent)
    if lengths := [
        extent // n for n in range(parts // 2 + 1, parts + 1) if extent % n == 0 and n > 1
    ]:
        # Parts that start on whole tiles are read fastest.
        best = max(reversed(lengths), key=lambda length: gcd(length, _ALIGNMENT // 4))
        if gcd(best, 8) == gcd(extent, 8) or extent < parts * _ALIGNMENT:
            return Split(loop, best)
    if product and (product.lhs.shift or product.rhs.shift):
        return None  # Its operands could not be padded with zeros.
    length = -(-extent // parts)
    return Split(loop, length + (-length % _ALIGNMENT if length > _ALIGNMENT else 0))


def _expands_weights(generic: Generic) -> bool:
    """Whether it multiplies floats that it makes from integers or from bytes."""
    types = [each.element.type for each in reads_of(generic)]
    is_narrow = (not isinstance(x, AnyFloat) or x.bitwidth <= 8 for x in types)
    return isinstance(generic.yields[0].type, AnyFloat) and len(types) > 1 and any(is_narrow)


@dataclass
class SplitReduction(RewritePattern):
    splits: dict[Operation, Split]
    sizes: Sizes

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        generic, split = cast(Generic, Generic.of(op)), self.splits[op]
        combiners, extents = (
            cast(list[Combiner], combiners_of(generic)),
            self.sizes.extents(generic),
        )
        parts = self._parts(rewriter, generic, combiners, split)
        count = -(-generic.points([split.loop]) // split.length)
        sizes = [1 if loop in generic.reductions else size for loop, size in enumerate(extents)]
        sizes[split.loop] = count
        b, outputs = GenericBuilder(rewriter, sizes, generic.reductions), []
        for (kind, _), old, part in zip(combiners, generic.outputs, parts, strict=True):
            term = b.read(part, [b.point[split.loop], *old.at(b.point)])
            outputs.append(accumulated(b, kind, term, old.value, old.map))
        rewriter.replace(op, [], b.finish(outputs).results)

    def _parts(
        self, host: Builder, generic: Generic, combiners: Sequence[Combiner], split: Split
    ) -> Sequence[SSAValue]:
        """Its results for each part, along a new first dimension."""
        sizes, extent = self.sizes.extents(generic), generic.points([split.loop])
        sizes[split.loop], count = split.length, -(-extent // split.length)
        b = GenericBuilder(host, [count, *sizes], [loop + 1 for loop in generic.reductions])
        point = list(b.point[1:])
        point[split.loop] += b.point[0] * split.length
        terms = _terms(b, generic, combiners, point, point[split.loop], extent)
        outputs = []
        for (kind, _), old, term in zip(combiners, generic.outputs, terms, strict=True):
            shape = [count, *self.sizes.all(old.value)]
            init = empty(host, tensor_type(term.type, shape), shape)
            loops = [None if x is None else x + 1 for x in generic.loops_along(old) or ()]
            start = filled(host, identity_of(kind, term.type), init)
            outputs.append(accumulated(b, kind, term, start, b.map_of([0, *loops])))
        return b.finish(outputs).results


def _terms(
    b: GenericBuilder,
    generic: Generic,
    combiners: Sequence[Combiner],
    point: Sequence[Subscript],
    position: Subscript,
    extent: int,
) -> Sequence[SSAValue]:
    """From `extent` on they are identities."""
    if position.greatest < extent:
        return b.inline(generic, point, [each.term for each in combiners])
    is_inside = b.add(CmpiOp(b.index(position), b.index(extent), "ult"))

    def padded(value: SSAValue, kind: Kind) -> SSAValue:
        identity = arith.ConstantOp(identity_of(kind, value.type))
        return b.branch(
            is_inside, lambda: b.inline(generic, point, [value])[0], lambda: b.add(identity)
        )

    if (product := Product.of(generic)) is None:
        return [padded(term, kind) for kind, term in combiners]
    # It stays a product, of operands that are padded.
    operands = [product.lhs.value, product.rhs.value]
    known = {each: padded(each, Kind.ADD) for each in operands}
    behind, _ = generic.ops_behind(operands)
    b.copy([x for x in generic.ops_behind([combiners[0].term])[0] if x not in behind], known)
    return [known[combiners[0].term]]
