"""Builds a `linalg.generic` by saying which elements it reads, and what it does with them."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, cast

from xdsl.builder import Builder
from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import AffineMapAttr, TensorType, i1
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.dialects.linalg.ops import IndexOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.generics import Generic, Point
from xgpu.analysis.linalg.subscripts import Subscript, Variable
from xgpu.dialects.linalg import GenericOp, scalar_type, shape_of
from xgpu.transforms.linalg.index_arithmetic import computed
from xgpu.transforms.linalg.sizes import Size, empty, refined, tensor_type
from xgpu.transforms.linalg.views import cast_to
from xgpu.xdsl_extras.affine.expressions import mod
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.signatures import new_value, set_values

Reader = Callable[[SSAValue, Point], SSAValue]
"""Gives the element of a tensor at a point."""


class Output(NamedTuple):
    value: SSAValue
    """What the body yields."""
    init: SSAValue
    map: AffineMap
    accumulator: SSAValue | None = None


class GenericBuilder:
    def __init__(self, host: Builder, sizes: Sequence[Size], reductions: Sequence[int] = ()):
        """`host` gets the op and what it needs. `sizes` are the extents of the loops."""
        self.host, self.sizes, self._reductions = host, sizes, reductions
        self._extents = [size if isinstance(size, int) else None for size in sizes]
        self.point = [Subscript.below(loop, size) for loop, size in enumerate(self._extents)]
        self.attributes: Mapping[str, Attribute] = {}
        self._body = Block()
        self._inputs: dict[tuple[SSAValue, tuple[AffineExpr, ...]], SSAValue] = {}
        self._indices: dict[int, SSAValue] = {}
        self._scopes: list[tuple[Block, dict[object, Sequence[SSAValue]]]] = [(self._body, {})]

    def add(self, op: Operation) -> SSAValue:
        """Its result, or that of an equal op that is there. It may only compute."""
        return self._shared(op)[0]

    def append(self, op: Operation) -> Sequence[SSAValue]:
        self._scopes[-1][0].add_op(op)
        return op.results

    def remembered(self, key: object, make: Callable[[], Sequence[SSAValue]]) -> Sequence[SSAValue]:
        for _, known in self._scopes:
            if key in known:
                return known[key]
        self._scopes[-1][1][key] = values = make()
        return values

    def read(self, source: SSAValue, point: Point) -> SSAValue:
        """Through an indexing map where it can, and else with `tensor.extract`."""
        if not isinstance(source.type, TensorType):
            return source
        has_symbols = any(not isinstance(x.key, int) for each in point for x in each.variables())
        if has_symbols or (point and self._scopes[1:]):
            return self.add(
                tensor.ExtractOp(source, [*map(self.index, point)], scalar_type(source))
            )
        key = source, tuple(map(self.expression, point, shape_of(source)))
        if key not in self._inputs:
            self._inputs[key] = new_value(self._body, scalar_type(source))
        return self._inputs[key]

    def accumulator(self, type: Attribute) -> SSAValue:
        return new_value(self._body, type)

    def index(self, subscript: Subscript | Size) -> SSAValue:
        if not isinstance(subscript, Subscript):
            return subscript if isinstance(subscript, SSAValue) else self._number(subscript)
        return computed(subscript, self._variable, self._number, lambda f, x, y: self.add(f(x, y)))

    def subscript(self, value: Size, extent: int | None = None) -> Subscript:
        """For an index that is computed, and lies from 0 to below `extent`."""
        return Subscript({}, value) if isinstance(value, int) else Subscript.below(value, extent)

    def branch(
        self, condition: SSAValue, then: Callable[[], SSAValue], otherwise: Callable[[], SSAValue]
    ) -> SSAValue:
        regions, types = list[Region](), list[Attribute]()
        for make in (then, otherwise):
            with self._inside(block := Block()):
                block.add_op(scf.YieldOp(value := make()))
            regions, types = [*regions, Region(block)], [value.type]
        return self.append(scf.IfOp(condition, types, regions[0], regions[1]))[0]

    def inline(
        self,
        generic: Generic,
        point: Point,
        values: Sequence[SSAValue] | None = None,
        accumulators: Sequence[SSAValue] = (),
        read: Reader | None = None,
    ) -> list[SSAValue]:
        """Computes values of another op's body, by default its results, at a point of its loops."""
        values, read = generic.yields if values is None else values, read or self.read
        ops, used = generic.ops_behind(values)
        known = dict(zip((each.argument for each in generic.outputs), accumulators, strict=False))
        for operand in (*generic.inputs, *generic.outputs):
            if operand.argument in used and operand.argument not in known:
                known[operand.argument] = read(operand.value, operand.at(point))
        self.copy(ops, known, point, read)
        return [known.get(value, value) for value in values]

    def copy(
        self,
        ops: Sequence[Operation],
        known: dict[SSAValue, SSAValue],
        point: Point = (),
        read: Reader | None = None,
    ) -> None:
        """Adds what the ops compute to `known`."""
        for op in ops:
            if isinstance(op, IndexOp):
                known[op.result] = self.index(point[op.dim.value.data])
            elif isinstance(op, tensor.ExtractOp) and op.tensor not in known:
                indices = (known.get(each, each) for each in op.indices)
                place = list(map(self.subscript, indices, shape_of(op.tensor)))
                known[op.result] = (read or self.read)(op.tensor, place)
            elif isinstance(op, scf.IfOp):
                new = op.clone_without_regions(known)
                for region, copy in zip(op.regions, new.regions, strict=True):
                    for old in region.blocks:
                        copy.add_block(block := Block())
                        with self._inside(block):
                            self.copy(list(old.ops), known, point, read)
                self.append(new)
            elif op.dialect_name() in ("arith", "math"):
                known |= zip(op.results, self._shared(op.clone_without_regions(known)), strict=True)
            else:
                self.append(op.clone(known))

    def map_of(self, loops: Sequence[int | None]) -> AffineMap:
        results = (AffineExpr.constant(0) if x is None else AffineDimExpr(x) for x in loops)
        return AffineMap(len(self.sizes), 0, tuple(results))

    def result(self, value: SSAValue, type: Attribute | None = None) -> SSAValue:
        """Ends an op whose one result has a dimension for each loop."""
        return self.results([value], [type or tensor_type(value.type, self.sizes)])[0]

    def results(self, values: Sequence[SSAValue], types: Sequence[Attribute]) -> list[SSAValue]:
        """The op's own types state all the sizes that are known, and casts lead to these."""
        identity = AffineMap.identity(len(self.sizes))
        inits = [empty(self.host, refined(type, self.sizes), self.sizes) for type in types]
        op = self.finish([Output(x, init, identity) for x, init in zip(values, inits, strict=True)])
        return [cast_to(self.host, x, type) for x, type in zip(op.results, types, strict=True)]

    def finish(self, outputs: Sequence[Output]) -> Operation:
        self._body.add_op(YieldOp(*(each.value for each in outputs)))
        for op in reversed(list(self._body.walk())):
            if op.name.startswith(("arith.", "linalg.index")) and not any(
                x.uses for x in op.results
            ):
                Rewriter.erase_op(op)
        inputs = {key: value for key, value in self._inputs.items() if value.uses}
        results = [exprs for _, exprs in inputs] + [each.map.results for each in outputs]
        loops = range(len(self.sizes))
        if unbounded := [x for x in loops if not any(AffineDimExpr(x) in each for each in results)]:
            # A loop takes its extent from a dimension, so it gets an operand that is only a shape.
            sizes = [self.sizes[loop] for loop in unbounded]
            shape = empty(self.host, tensor_type(i1, sizes), sizes)
            inputs[shape, self.map_of(unbounded).results] = new_value(self._body, i1)
        accumulators = [x.accumulator or new_value(self._body, x.value.type) for x in outputs]
        set_values(self._body, [*inputs.values(), *accumulators])
        maps = [AffineMap(len(loops), 0, exprs) for _, exprs in inputs] + [x.map for x in outputs]
        op = GenericOp(
            [source for source, _ in inputs],
            [each.init for each in outputs],
            Region(self._body),
            list(map(AffineMapAttr, maps)),
            [_REDUCTION if loop in self._reductions else _PARALLEL for loop in loops],
            [each.init.type for each in outputs],
        )
        op.attributes |= self.attributes
        return self.host.insert(op)

    def expression(self, subscript: Subscript, size: int | None) -> AffineExpr:
        """A loop that stands alone must cover its dimension, so a shorter one gets a remainder."""
        variable, expr = subscript.variable, subscript.to_affine()
        extent = variable and self._extents[cast(int, variable.key)]
        return mod(expr, extent) if extent and extent != size else expr

    def _shared(self, op: Operation) -> Sequence[SSAValue]:
        key = op.name, *op.operands, *op.properties.items(), *op.result_types
        results = self.remembered(key, lambda: self.append(op))
        if op.parent is None:
            op.drop_all_references()
        return results

    def _variable(self, variable: Variable) -> SSAValue:
        if not isinstance(loop := variable.key, int):
            return cast(SSAValue, loop)
        if loop not in self._indices:
            Rewriter.insert_op(op := IndexOp(loop), InsertPoint.at_start(self._body))
            self._indices[loop] = op.result
        return self._indices[loop]

    def _number(self, number: int) -> SSAValue:
        return self.add(index_constant(number))

    @contextmanager
    def _inside(self, block: Block) -> Generator[None]:
        self._scopes.append((block, {}))
        yield
        self._scopes.pop()


_PARALLEL, _REDUCTION = map(IteratorTypeAttr, (IteratorType.PARALLEL, IteratorType.REDUCTION))


def rebuild(generic: Generic, b: GenericBuilder, read: Reader | None = None) -> Operation:
    """The same op, with the same loops and outputs, which gets its elements from `read`."""
    accumulators = [b.accumulator(each.argument.type) for each in generic.outputs]
    values = b.inline(generic, b.point, None, accumulators, read)
    outputs = zip(values, generic.outputs, accumulators, strict=True)
    b.attributes = generic.op.attributes
    return b.finish([Output(value, old.value, old.map, new) for value, old, new in outputs])
