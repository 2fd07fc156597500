"""A structured op as loops, subscripts and a body."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod
from typing import NamedTuple, Self, cast

from xdsl.dialects import arith, bufferization, cf, scf, tensor
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, Signedness, TensorType
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.linalg.ops import GenericOp, IndexOp, YieldOp
from xdsl.ir import Attribute, Operation, OpResult, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xgpu.analysis.linalg.subscripts import Subscript, is_affine
from xgpu.dialects.linalg import StructuredView, scalar_type, shape_of
from xgpu.dialects.tile import SCHEDULE, Schedule, ScheduleAttr
from xgpu.hardware.tiling import ASSUMED_EXTENT
from xgpu.xdsl_extras.diagnostics import LocatedError

Point = Sequence[Subscript]
"""A value for each loop, or an index for each dimension."""

_BODY_OPS = (IndexOp, YieldOp, tensor.ExtractOp, cf.AssertOp, scf.IfOp, scf.YieldOp)


class Operand(NamedTuple):
    value: SSAValue
    map: AffineMap
    argument: SSAValue
    """What the body calls its element."""

    def at(self, point: Point) -> list[Subscript]:
        return [Subscript.of(expr, point) for expr in self.map.results]


class Generic:
    """It keeps what it has worked out, so make a new one when the op changes."""

    def __init__(self, view: StructuredView, yielded: Sequence[int] | None = None):
        self.op, self.body, self.iterators = view.op, view.body, view.iterators
        operands = list(map(Operand, view.op.operands, view.maps, view.body.args))
        self.inputs, self.outputs = operands[: len(view.inputs)], operands[len(view.inputs) :]
        self._yielded = yielded or range(len(self.outputs))

    @classmethod
    def of(cls, op: Operation | object) -> Self | None:
        """For a `linalg.generic` that is regular."""
        if not isinstance(op, GenericOp):
            return None
        generic = cls(cast(StructuredView, StructuredView.of(op)))
        return generic if generic.is_regular else None

    def only(self, places: Sequence[int]) -> Self:
        """As if it had just these outputs. The loops that they lack are then its reductions."""
        part = type(self)(cast(StructuredView, StructuredView.of(self.op)), places)
        part.inputs += [each for place, each in enumerate(self.outputs) if place not in places]
        part.outputs = [self.outputs[place] for place in places]
        written = {x for each in part.outputs for x in each.map.used_dims()}
        part.iterators = [
            IteratorType.PARALLEL if loop in written else IteratorType.REDUCTION
            for loop in range(len(self.iterators))
        ]
        return part

    @property
    def yields(self) -> Sequence[SSAValue]:
        return [cast(Operation, self.body.last_op).operands[place] for place in self._yielded]

    @cached_property
    def places(self) -> list[list[tuple[SSAValue, int]]]:
        """For each loop, the dimensions that it alone indexes, whose size is its extent."""
        places: list[list[tuple[SSAValue, int]]] = [[] for _ in self.iterators]
        for operand in (*self.inputs, *self.outputs):
            for dim, expr in enumerate(operand.map.results):
                if isinstance(expr, AffineDimExpr):
                    places[expr.position].append((operand.value, dim))
        return places

    @cached_property
    def extents(self) -> list[int | None]:
        """None is dynamic."""
        sizes = ((shape_of(value)[dim] for value, dim in each) for each in self.places)
        return [next((size for size in each if size is not None), None) for each in sizes]

    def points(self, loops: Sequence[int] | set[int]) -> int:
        """How many these loops have, for heuristics."""
        extents = (self.extents[loop] for loop in loops)
        return prod(ASSUMED_EXTENT if extent is None else extent for extent in extents)

    @cached_property
    def point(self) -> Point:
        """Each loop as a variable, whose key is its number."""
        return [Subscript.below(loop, extent) for loop, extent in enumerate(self.extents)]

    @cached_property
    def loops(self) -> list[int]:
        """Those with more than one iteration. The others are constants."""
        return [loop for loop, extent in enumerate(self.extents) if extent != 1]

    @cached_property
    def parallel(self) -> list[int]:
        return [loop for loop in self.loops if self.iterators[loop] is IteratorType.PARALLEL]

    @cached_property
    def reductions(self) -> list[int]:
        return [loop for loop in self.loops if self.iterators[loop] is not IteratorType.PARALLEL]

    @property
    def is_elementwise(self) -> bool:
        """Whether each result is a function of the inputs at one point."""
        return not self.reductions and not any(each.argument.uses for each in self.outputs)

    def loops_along(self, operand: Operand) -> list[int | None] | None:
        """The loop that runs along each dimension, or None for one of size 1, if that is all."""
        loops: list[int | None] = []
        for subscript, size in zip(operand.at(self.point), shape_of(operand.value), strict=True):
            is_plain = isinstance(operand.map.results[len(loops)], AffineDimExpr)
            if variable := subscript.variable:
                loop = cast(int, variable.key)
                if loop in loops or not (is_plain or size == self.extents[loop] is not None):
                    return None
                loops.append(loop)
            elif subscript == Subscript({}) and (is_plain or size == 1):
                loops.append(None)
            else:
                return None
        return loops

    def covers(self, operand: Operand, loops: Sequence[int]) -> bool:
        """Whether the operand has one element for each point of these loops."""
        along = self.loops_along(operand)
        return along is not None and {*along} - {None} == {*loops}

    @cached_property
    def is_regular(self) -> bool:
        """Whether each point of its parallel loops has an element of each output to itself.

        Its body must also work on vectors as it does on scalars.
        """
        operands = (*self.inputs, *self.outputs)
        return (
            all(isinstance(each.value.type, TensorType) for each in self.outputs)
            and all(is_affine(expr) for each in operands for expr in each.map.results)
            and all(_is_number(scalar_type(each.value)) for each in operands)
            and all(self.places)
            and all(self.covers(each, self.parallel) for each in self.outputs)
            and all(map(_works_on_vectors, self.body.walk()))
        )

    @property
    def schedule(self) -> Schedule | None:
        attribute = self.op.attributes.get(SCHEDULE)
        if attribute is not None and not isinstance(attribute, ScheduleAttr):
            message = f"expected '{SCHEDULE}' to be a #{ScheduleAttr.name}, but found {attribute}"
            raise LocatedError.at(self.op, message)
        return attribute and attribute.data

    def extracts(self) -> Iterator[tensor.ExtractOp]:
        return (op for op in self.body.walk() if isinstance(op, tensor.ExtractOp))

    def loops_of(self, value: SSAValue) -> frozenset[int]:
        """Those along which a value of the body varies."""
        return self._loops_of.get(value, frozenset())

    @cached_property
    def _loops_of(self) -> dict[SSAValue, frozenset[int]]:
        def loops(point: Point) -> frozenset[int]:
            return frozenset(cast(int, x.key) for each in point for x in each.variables())

        known = {each.argument: loops(each.at(self.point)) for each in self.inputs}
        known |= {each.argument: frozenset(self.loops) for each in self.outputs}
        for op in self.body.ops:
            used = (known.get(value, ()) for inner in op.walk() for value in inner.operands)
            varies = loops([self.point[op.dim.value.data]]) if isinstance(op, IndexOp) else ()
            known |= dict.fromkeys(op.results, frozenset[int]().union(varies, *used))
        return known

    def ops_behind(
        self, values: Sequence[SSAValue], *, with_assertions: bool = True
    ) -> tuple[list[Operation], set[SSAValue]]:
        """The ops of the body that assert, or compute the values, and all that those use."""
        needed, ops = set(values), list[Operation]()
        for op in reversed(self.body.ops):
            if not needed.isdisjoint(op.results) or (
                with_assertions and any(map(_asserts, op.walk()))
            ):
                ops.append(op)
                needed.update(value for inner in op.walk() for value in inner.operands)
        return ops[::-1], needed

    def op_of(self, value: SSAValue) -> Operation | None:
        """The op of the body that defines it."""
        return value.op if isinstance(value, OpResult) and value.op.parent is self.body else None


def buffer_of(value: SSAValue) -> SSAValue | None:
    """Of a tensor that a dispatch reads from memory."""
    return op.memref if isinstance(op := value.owner, bufferization.ToTensorOp) else None


def destinations_of(result: SSAValue) -> list[SSAValue]:
    """The buffers that a dispatch writes it to."""
    users = (use.operation for use in result.uses)
    return [op.dest for op in users if isinstance(op, bufferization.MaterializeInDestinationOp)]


def uniform_value(value: SSAValue) -> SSAValue | None:
    """The scalar that all elements of a tensor are, if it is filled with one."""
    while isinstance(value, OpResult) and isinstance(value.type, TensorType):
        if isinstance(
            op := value.op, tensor.CastOp | tensor.CollapseShapeOp | tensor.ExpandShapeOp
        ):
            value = op.operands[0]
            continue
        if (view := StructuredView.of(op)) is None or not (generic := Generic(view)).is_regular:
            return None
        value = generic.yields[value.index]
        if generic.reductions or generic.op_of(value):
            return None
        value = next(
            (x.value for x in (*generic.inputs, *generic.outputs) if x.argument is value), value
        )
    return None if isinstance(value.type, TensorType) else value


def is_scalar_arithmetic(op: Operation) -> bool:
    is_arithmetic = op.dialect_name() in ("arith", "math") or op.name.startswith(_AFFINE_OPS)
    return is_arithmetic and all(map(_is_number, (*op.operand_types, *op.result_types)))


def is_computation(op: Operation) -> bool:
    """Whether an op of a body does more than move elements and count."""
    is_index = all(isinstance(type, IndexType) for type in op.result_types)
    return not is_index and not isinstance(op, arith.ConstantOp | tensor.ExtractOp)


_AFFINE_OPS = ("affine.apply", "affine.min", "affine.max")


def _asserts(op: Operation) -> bool:
    return isinstance(op, cf.AssertOp)


def _works_on_vectors(op: Operation) -> bool:
    is_known = isinstance(op, _BODY_OPS) and all(map(_is_number, op.result_types))
    return is_known or is_scalar_arithmetic(op)


def _is_number(type: Attribute) -> bool:
    if isinstance(type, IntegerType):
        return type.signedness.data is Signedness.SIGNLESS
    return isinstance(type, IndexType | AnyFloat)
