"""Carries out a plan. Each new op goes where the op that it stands for is, but for `epilogues`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, TypeVar, cast

from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue
from xdsl.ir.post_order import PostOrderIterator
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.conversions.distribution.pieces import Cast, Piece, Step
from xgpu.conversions.distribution.scope import Scope
from xgpu.conversions.distribution.threads import Threads
from xgpu.dialects.affine.scope import AffineScopes
from xgpu.xdsl_extras.positions import inherit_span

_Op = TypeVar("_Op", bound=Operation)
_Work = list[tuple[Piece | None, Step]]
"""Steps, each with the piece that it makes. A root makes none."""
_PARTS = 8
"""Into which an epilogue is cut."""


class Distribution:
    """The values of the pieces that have been made, and the steps that remain."""

    def __init__(
        self,
        scope: Scope,
        roots: Iterable[Step],
        pieces: dict[Piece, Step | Cast],
        late: Mapping[Operation, Operation] | None = None,
    ):
        """The pieces of an op in `late` are made only as the write that it names needs them."""
        self._late, self._late_threads = late or {}, dict[Operation, Threads]()
        self._last_ops = set(self._late.values())
        self.scope, self.values, self.planned = scope, dict[Piece, SSAValue](), pieces
        self._affine_scopes = AffineScopes()
        self._replaced: dict[Operation, Sequence[SSAValue]] = {}
        self._work = defaultdict[Operation, dict[type[DistributionPattern[Any]], _Work]](dict)
        for piece, step in (*pieces.items(), *((None, root) for root in roots)):
            if isinstance(step, Step) and step.op not in self._late:
                self._work[step.op].setdefault(_pattern_of(step), []).append((piece, step))

    def apply(self, functions: Iterable[Operation]) -> None:
        """The ops on whole vectors are left dead, for `erase_dead_code`."""
        patterns: dict[type, RewritePattern] = {}
        for function in functions:
            for op in [op for op in _in_order(function) if op in self._work]:
                for kind in list(self._work[op]):
                    pattern = patterns.get(kind) or patterns.setdefault(kind, kind(self))
                    pattern.match_and_rewrite(op, PatternRewriter(op))
        for op, results in self._replaced.items():
            for old, new in zip(op.results, results, strict=True):
                old.replace_all_uses_with(new)
        for op in self._replaced:
            Rewriter.erase_op(op)

    def take_work(self, op: Operation, pattern: type) -> _Work:
        return self._work[op].pop(pattern, [])

    def in_parts(self, op: Operation, work: _Work) -> Iterator[tuple[Piece | None, Step]]:
        """A write makes several late pieces before it stores any, so that their loads overlap."""
        size = -(-len(work) // _PARTS) if op in self._last_ops else 0
        for number, each in enumerate(work):
            for _, step in work[number : number + size] if size and number % size == 0 else ():
                self.value_of(step.inputs[0])
            yield each

    def value_of(self, piece: Piece) -> SSAValue:
        """A piece that no pattern has made yet is made now: a cast, or what a loop receives."""
        if (value := self.values.get(piece)) is None:
            step = self.planned[piece]
            if isinstance(step, Step) and (write := self._late.get(step.op)):
                if step.op not in self._late_threads:
                    builder = Builder(InsertPoint.before(write))
                    self._late_threads[step.op] = self.threads(builder, step.op)
                _pattern_of(step)(self).carry_out(self._late_threads[step.op], piece, step)
                return self.values[piece]
            if isinstance(step, Step):
                return _pattern_of(step)(self).declare(piece, step)
            inputs = [self.value_of(each) for each in step.inputs]
            threads = self.threads(Builder(InsertPoint.before(step.op)), step.op)
            value = self.values[piece] = step.build(threads, inputs)
        return value

    def threads(self, builder: Builder, op: Operation) -> Threads:
        builder.operation_insertion_handler.append(lambda new: inherit_span(new, op))
        return Threads(builder, self.scope, self._affine_scopes)

    def replace(self, op: Operation, results: Sequence[SSAValue] = ()) -> None:
        """Only at the end, since later steps may name the op or its results."""
        self._replaced[op] = results


class DistributionPattern(RewritePattern, Generic[_Op]):
    """Carries out what an op's rule has decided. It cannot fail: the checks came first."""

    def __init__(self, distribution: Distribution):
        self.distribution = distribution

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        distribution = self.distribution
        threads = distribution.threads(rewriter, op)
        for piece, step in distribution.in_parts(op, distribution.take_work(op, type(self))):
            self.carry_out(threads, piece, step)

    def carry_out(self, threads: Threads, piece: Piece | None, step: Step) -> None:
        distribution, op = self.distribution, cast(_Op, step.op)
        inputs = [distribution.value_of(each) for each in step.inputs]
        value = self.build(threads, op, piece or step.inputs[0], step.choice, inputs)
        if piece is None:
            distribution.replace(op, [] if value is None else [value])
        else:
            assert value is not None
            value.name_hint = value.name_hint or piece.value.name_hint
            distribution.values[piece] = value
            del distribution.planned[piece]  # To save memory.

    def build(
        self, threads: Threads, op: _Op, piece: Piece, choice: Any, inputs: Sequence[SSAValue]
    ) -> SSAValue | None:
        """Emits one step, and returns the piece's registers.

        A root is given the first piece that it takes, and returns the op's scalar, if it has one.
        """
        raise NotImplementedError

    def declare(self, piece: Piece, step: Step) -> SSAValue:
        """For a piece that is wanted before its op's turn has come."""
        self.match_and_rewrite(step.op, PatternRewriter(step.op))
        return self.distribution.values[piece]


def goes_piece_by_piece(step: Step) -> bool:
    return step.pattern.match_and_rewrite is DistributionPattern.match_and_rewrite


def _pattern_of(step: Step) -> type[DistributionPattern[Any]]:
    return cast(type[DistributionPattern[Any]], step.pattern)


def _in_order(op: Operation) -> Iterator[Operation]:
    """Each op after its regions, and each block after those that lead to it."""
    for region in op.regions:
        blocks = list(region.blocks)
        if len(blocks) > 1:
            blocks = list(dict.fromkeys([*reversed(list(PostOrderIterator(blocks[0]))), *blocks]))
        for each in (each for block in blocks for each in block.ops):
            yield from _in_order(each) if each.regions else (each,)
    yield op
