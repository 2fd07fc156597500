"""The pass `xgpu-simplify-buffers`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import memref, vector
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)

from xgpu.analysis.carried_values import CarriedValues, Slot
from xgpu.transforms.carried_values import Carried, set_carried
from xgpu.transforms.mapping.loop_nests import copied_buffers
from xgpu.transforms.mapping.teams import builder_before
from xgpu.transforms.sinking import VIEWS, is_pure
from xgpu.xdsl_extras.strides import strides_and_offset

_MAX_COMPARISONS = 256
_TAKE_ANY_LAYOUT = (
    *(memref.LoadOp, memref.StoreOp, memref.CopyOp, memref.DimOp),
    *(vector.TransferReadOp, vector.TransferWriteOp),
)


@dataclass(frozen=True)
class SimplifyBuffersPass(ModulePass):
    """Removes what bufferisation leaves behind when no canonicalisation follows it.

    These are buffers that a loop or branch hands on unchanged, copies of a view to itself, and
    casts that hide a size or a stride from a load or store. A `bufferization.clone` becomes an
    allocation and a copy.
    """

    name = "xgpu-simplify-buffers"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        _forward_carried_buffers(op)
        patterns = [ExpandClone(), EraseSelfCopy(), BypassCast(), EraseUnusedView()]
        applier = GreedyRewritePatternApplier(patterns, dce_enabled=False)
        PatternRewriteWalker(applier).rewrite_module(op)


class ExpandClone(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.name != "bufferization.clone" or not isinstance(
            type := op.result_types[0], MemRefType
        ):
            return
        plain = MemRefType(type.element_type, type.shape, memory_space=type.memory_space)
        if not _can_be_seen_as(plain, type):
            return
        b, source = builder_before(op), op.operands[0]
        dynamic = [dim for dim, size in enumerate(type.get_shape()) if size == DYNAMIC_INDEX]
        sizes = [b.pure(memref.DimOp, source, dim) for dim in dynamic]
        new = memref.AllocOp(sizes, [], plain)
        casts = [] if plain == type else [memref.CastOp.get(new, type)]
        result = casts[0].dest if casts else new.memref
        rewriter.replace(op, [new, memref.CopyOp(source, new), *casts], [result])


class EraseSelfCopy(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if (buffers := copied_buffers(op)) and _are_equal(*map(_uncast, buffers)):
            rewriter.erase(op)


class BypassCast(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: memref.CastOp, rewriter: PatternRewriter) -> None:
        if _can_be_seen_as(op.source.type, op.dest.type):
            rewriter.replace_uses_with_if(
                op.dest,
                op.source,
                lambda use: (
                    isinstance(use.operation, _TAKE_ANY_LAYOUT)
                    and not (isinstance(use.operation, memref.StoreOp) and use.index == 0)
                ),
            )


class EraseUnusedView(RewritePattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if op.name in VIEWS and op.results and not op.results[0].uses:
            rewriter.erase(op)


def _can_be_seen_as(precise: Attribute, vague: Attribute) -> bool:
    """Whether the first type states each size, stride and offset that the second states."""
    more, less = _parts(precise), _parts(vague)
    unknown = (None, DYNAMIC_INDEX)
    return bool(more and less) and all(y in (x, *unknown) for x, y in zip(more, less, strict=True))


def _parts(type: Attribute) -> tuple[int | None, ...]:
    if not isinstance(type, MemRefType) or not (layout := strides_and_offset(type)):
        return ()
    return *type.get_shape(), *layout[0], layout[1]


def _uncast(buffer: SSAValue) -> SSAValue:
    while isinstance(buffer.owner, memref.CastOp):
        buffer = buffer.owner.source
    return buffer


def _are_equal(first: SSAValue, second: SSAValue) -> bool:
    """Whether the same pure ops compute both from the same values."""
    pairs = [(first, second)]
    for x, y in pairs:
        if x is y:
            continue
        if len(pairs) > _MAX_COMPARISONS or not (
            isinstance(x, OpResult) and isinstance(y, OpResult)
        ):
            return False
        if x.op.regions or not is_pure(x.op) or _signature(x) != _signature(y):
            return False
        pairs += zip(x.op.operands, y.op.operands, strict=True)
    return True


def _signature(value: OpResult) -> tuple[object, ...]:
    op = value.op
    return op.name, value.index, value.type, len(op.operands), op.properties, op.attributes


def _forward_carried_buffers(root: Operation) -> None:
    """Inner loops come first, since an outer loop hands on what they return."""
    channels = {
        each.op: each for each in CarriedValues(root).channels if each.op.name != "scf.while"
    }
    for channel in [channels[op] for op in root.walk(region_first=True) if op in channels]:
        kept: list[Carried] = []
        for slot in (Slot(channel, place) for place in range(channel.width)):
            sources = set(slot.sent).difference(slot.received)
            source = sources.pop() if len(sources) == 1 else None
            if (
                source
                and isinstance(source.type, MemRefType)
                and not channel.op.is_ancestor(source.owner)
            ):
                for value in slot.received:
                    value.replace_all_uses_with(source)
            else:
                kept.append(Carried(slot.sent, slot.received))
        if len(kept) < channel.width:
            set_carried(channel, kept)
