"""Decides which producers are computed where they are read, and which get a tensor of their own.

It goes forwards to learn what each op costs, and then backwards to learn who reads it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from xdsl.dialects import tensor
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.linalg.generics import Generic, is_computation
from xgpu.analysis.linalg.products import Product, is_exact_cast
from xgpu.analysis.linalg.programs import has_host_regions, is_tensor
from xgpu.analysis.linalg.reads import window_loops
from xgpu.dialects.linalg import scalar_type, shape_of
from xgpu.hardware.tiling import ASSUMED_EXTENT
from xgpu.transforms.linalg.folding import is_foldable
from xgpu.transforms.linalg.sizes import Sizes
from xgpu.xdsl_extras.shapes import element_bytes

_MOST_OPS = 100
"""In one body. More would make the time grow faster than the program."""
_MOST_REPEATED_OPS = 24


@dataclass(frozen=True)
class _Cost:
    """Of computing an element, with all the producers that are likely to be fused."""

    ops: int
    reads: frozenset[SSAValue]
    """The tensors from which it takes an element of its own."""

    @property
    def is_cheap(self) -> bool:
        """To compute it again moves no more memory than to read it would."""
        return len(self.reads) <= 1 and self.ops <= _MOST_REPEATED_OPS


class _Reader(NamedTuple):
    root: Generic
    """The op that would take the producer in."""
    path: tuple[object, ...] = ()
    """Equal for readers of a root that want the same element."""
    is_aligned: bool = True
    """Whether the root has a point for each element."""
    is_operand: bool = False
    """Of a matrix product, which would compute each element once for every tile that needs it."""


class FusionPlan:
    def __init__(self, ops: Sequence[Operation], sizes: Sizes, *, only_copies: bool):
        self.roots: dict[Operation, Generic] = {}
        """The ops that take producers in."""
        self.generics = {op: generic for op in ops if (generic := Generic.of(op))}
        self._views = {op for op in ops if is_foldable(op, sizes)}
        self._only_copies = only_copies
        self._fused = set[tuple[Operation, Generic]]()
        self._costs: dict[SSAValue, _Cost] = {}
        self._epilogues = set[SSAValue]()
        """The results of reductions, and of the ops that can share their kernels."""
        self._cut = set[Operation]()
        self._readers = defaultdict[SSAValue, dict[_Reader, None]](dict)
        self._needed = set[SSAValue]()
        for op in ops:
            self._weigh(op)
        for op in reversed(ops):
            self._decide(op)

    def is_fused(self, producer: object, root: Generic) -> bool:
        return (producer, root) in self._fused

    def _weigh(self, op: Operation) -> None:
        if op in self._views:
            cost = self._cost_of(op.operands[0])
            self._set_cost(op, _Cost(cost.ops + 1, cost.reads))
            if op.operands[0] in self._epilogues and _keeps_loops(op):
                self._epilogues.update(op.results)
        elif (generic := self.generics.get(op)) and not generic.is_elementwise:
            self._epilogues.update(op.results)
        elif generic:
            every = {*generic.loops}
            own = [x.value for x in generic.inputs if generic.loops_of(x.argument) >= every]
            own += [each.tensor for each in generic.extracts()]
            sources = [*(x.value for x in generic.inputs), *(x.tensor for x in generic.extracts())]
            ops = sum(1 for _ in generic.body.walk()) + sum(self._cost_of(x).ops for x in sources)
            reads = frozenset(read for x in own if shape_of(x) for read in self._cost_of(x).reads)
            self._set_cost(op, _Cost(ops, reads))
            behind = [x for x in generic.inputs if x.value in self._epilogues]
            if behind and all(generic.covers(x, generic.loops) for x in behind):
                self._epilogues.update(op.results)

    def _set_cost(self, op: Operation, cost: _Cost) -> None:
        if cost.ops > _MOST_OPS:
            self._cut.add(op)
        else:
            self._costs |= dict.fromkeys(op.results, cost)

    def _cost_of(self, value: SSAValue) -> _Cost:
        """For one who reads it. What is shared and not cheap will be read from memory."""
        cost, users = self._costs.get(value), iter(value.uses)
        first = next(users).operation
        if cost and (cost.is_cheap or all(use.operation is first for use in users)):
            return cost
        return _Cost(0, frozenset([value]))

    def _decide(self, op: Operation) -> None:
        generic = self.generics.get(op)
        readers = [each for result in op.results for each in self._readers.pop(result, ())]
        is_needed = not self._needed.isdisjoint(op.results)
        distinct = dict.fromkeys(readers)
        for reader in [x for x in distinct if self._should_fuse(op, x, len(distinct), is_needed)]:
            self._fused.add((op, reader.root))
            self.roots[reader.root.op] = reader.root
        # A root cannot tell its readers apart, so one that is fused takes the others along.
        for reader in (each for each in readers if self.is_fused(op, each.root)):
            self._pass_on(op, reader)
        can_go = op.results and not is_needed and (generic or op in self._views)
        if can_go and all(self.is_fused(op, each.root) for each in readers):
            return
        if generic:
            self._pass_on(op, _Reader(generic, is_operand=Product.of(generic) is not None))
            self._needed.update(each.value for each in generic.outputs)
        else:
            inner = op.walk() if not has_host_regions(op) else [op]
            self._needed.update(x for each in inner for x in each.operands if is_tensor(x))

    def _should_fuse(self, op: Operation, reader: _Reader, readers: int, is_needed: bool) -> bool:
        generic = self.generics.get(op)
        if op in self._cut or generic is None:
            return op in self._views and op not in self._cut
        if not generic.is_elementwise or generic.schedule:
            return False
        work = _work_of(generic)
        if not any(generic.extracts()) and all(map(is_exact_cast, work)):
            return not (work and self._only_copies)
        if self._only_copies or is_needed or op.parent is not reader.root.op.parent:
            return False
        cost = self._costs[op.results[0]]
        if not self._epilogues.isdisjoint(op.results):
            return readers == 1 and reader.is_aligned and reader.root.is_elementwise
        result = op.results[0]
        is_widened = sum(_bytes_in(x) * _share(x, result) for x in cost.reads) < _bytes_in(result)
        if reader.is_operand and not (
            is_widened or (_only_moves(generic) and window_loops(reader.root))
        ):
            return False
        return readers == 1 or cost.is_cheap

    def _pass_on(self, op: Operation, reader: _Reader) -> None:
        """Makes it a reader of all that the op reads."""
        if (generic := self.generics.get(op)) is None:
            is_same = _keeps_loops(op)
            return self._read(op.operands[0], reader, None if is_same else op, is_same)
        # An operand that is widened on its way, as quantised weights are, takes all its ops along.
        is_free = _only_moves(generic) or all(map(is_exact_cast, _work_of(generic)))
        if generic is not reader.root and not is_free:
            reader = reader._replace(is_operand=False)
        written = generic.outputs[0].map if generic.outputs else None
        for operand in (each for each in generic.inputs if each.argument.uses):
            step = None if operand.map == written else (operand.map, written)
            self._read(operand.value, reader, step, generic.covers(operand, generic.loops))
        for extract in generic.extracts():
            self._read(extract.tensor, reader, extract, False)

    def _read(self, source: SSAValue, reader: _Reader, step: object, is_aligned: bool) -> None:
        """`step` stands for what happens to the indices on the way, if anything does."""
        path = reader.path if step is None else (*reader.path, step)
        is_aligned &= reader.is_aligned
        self._readers[source][reader._replace(path=path, is_aligned=is_aligned)] = None


def _work_of(generic: Generic) -> list[Operation]:
    return [op for op in generic.body.walk() if op.results and is_computation(op)]


def _only_moves(generic: Generic) -> bool:
    """Whether it has the elements of one tensor in other places, as a pad or a flip does."""
    extracts = list(generic.extracts())
    if len(extracts) != 1 or any(each.argument.uses for each in generic.inputs):
        return False
    values = [
        extracts[0].result,
        *(x for op in generic.body.walk() if op.regions for x in op.results),
    ]
    return all(use.operation.name.endswith(".yield") for value in values for use in value.uses)


def _keeps_loops(view: Operation) -> bool:
    """Whether it only adds or drops dimensions of size 1."""
    if isinstance(view, tensor.CastOp | tensor.ExtractSliceOp):
        return isinstance(view, tensor.CastOp)
    before, after = shape_of(view.operands[0]), shape_of(view.results[0])
    return [x for x in before if x != 1] == [x for x in after if x != 1]


def _share(source: SSAValue, result: SSAValue) -> float:
    """How many of its elements there are for each of the result's, as far as that is below 1."""
    own, total = (prod(size or ASSUMED_EXTENT for size in shape_of(x)) for x in (source, result))
    return min(own / total, 1) if None not in shape_of(result) else 1


def _bytes_in(value: SSAValue) -> int:
    element = scalar_type(value)
    return element_bytes(element)
