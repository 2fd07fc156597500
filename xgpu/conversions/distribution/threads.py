"""Builds the code of one thread: its place in a layout, and its registers."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache, reduce
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, gpu, memref, scf, vector
from xdsl.dialects.builtin import AnyDenseElement, IntegerAttr, VectorType, i1, i32, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineExpr

from xgpu.analysis.masks import Limit, SizeOf
from xgpu.analysis.views import shape_of
from xgpu.conversions.distribution.scope import Scope
from xgpu.dialects.affine import composed_apply
from xgpu.dialects.affine.scope import AffineScopes
from xgpu.dialects.arith import SelectOp
from xgpu.dialects.gpu import (
    AddressSpace,
    AddressSpaceAttr,
    BarrierOp,
    LaneIdOp,
    ShuffleMode,
    ShuffleOp,
    ThreadIdOp,
)
from xgpu.dialects.vector import FromElementsOp, ShapeCastOp
from xgpu.hardware.layouts import Digit, Digits, Layout, count
from xgpu.transforms.kernel_builder import add_indices, multiply_indices
from xgpu.xdsl_extras.affine.expressions import add, floordiv, mod, mul
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.splats import dense_attr

_START, _THREAD = AffineExpr.dimension(0), AffineExpr.dimension(1)
_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)
_BUFFER_ALIGNMENT = 16


class Threads:
    """Serves one op of the source. What `once` makes is shared by all of that op's steps."""

    def __init__(self, builder: Builder, scope: Scope, affine_scopes: AffineScopes):
        self.builder, self.scope, self._affine_scopes = builder, scope, affine_scopes
        self._made: dict[tuple[object, ...], SSAValue] = {}

    def emit(self, op: Operation) -> SSAValue:
        return self.builder.insert(op).results[0]

    def once(self, make: Callable[..., Operation], *arguments: object) -> SSAValue:
        return self.remembered((make, *arguments), lambda: make(*arguments))

    def remembered(self, key: tuple[object, ...], make: Callable[[], Operation]) -> SSAValue:
        if key not in self._made:
            self._made[key] = self.emit(make())
        return self._made[key]

    def index(self, value: SSAValue | SizeOf | int) -> SSAValue:
        if isinstance(value, SizeOf):
            dim = self.index(value.dim)
            return self.once(memref.DimOp, value.buffer, dim)
        return self.once(index_constant, value) if isinstance(value, int) else value

    def add(self, x: SSAValue, y: SSAValue) -> SSAValue:
        """Of indices into a buffer, which never wrap."""
        return self.once(add_indices, x, y)

    def multiply(self, x: SSAValue, y: SSAValue) -> SSAValue:
        return self.once(multiply_indices, x, y)

    # Where a thread is

    @cached_property
    def number(self) -> SSAValue:
        """Of this thread, in its scope."""
        return self.emit(ThreadIdOp(gpu.DimensionEnum.X) if self.scope.is_workgroup else LaneIdOp())

    def evaluate(
        self, expr: AffineExpr, start: SSAValue | None = None, shared: bool = True
    ) -> SSAValue:
        """`start` plus an expression of the thread's number, as `thread_position` gives them."""
        if isinstance(expr, AffineConstantExpr) and (start is None or not expr.value):
            return self.index(expr.value) if start is None else start
        arguments = (expr, self.number) if start is None else (add(_START, expr), start)
        return self.once(self._apply, *arguments) if shared else self.emit(self._apply(*arguments))

    def _apply(self, expr: AffineExpr, start: SSAValue) -> Operation:
        return composed_apply(expr, [start, self.number], self._affine_scopes)

    def coordinate(self, layout: Layout, register: int, dim: int, offset: int = 0) -> AffineExpr:
        """Of the element that this thread has in a register."""
        own = thread_position(layout.threads, layout.rank)[dim]
        return add(own, offset + layout.element(register)[dim])

    def is_within(self, limits: Iterable[Limit], register: int) -> SSAValue | None:
        """Whether this thread's element keeps the limits, or None if there are none."""
        return self.all_of(self._keeps(limit, register) for limit in limits)

    def _keeps(self, limit: Limit, register: int) -> SSAValue:
        at = AffineExpr.constant(limit.offset)
        if limit.dim is not None:
            at = self.coordinate(limit.layout, register, limit.dim, limit.offset)
        operands = self.evaluate(at, limit.start), self.index(limit.size)
        predicate = "sge" if limit.is_inverted else "ult" if limit.is_bound else "slt"
        return self.once(arith.CmpiOp, *operands, predicate)

    def mask_of(self, limits: Sequence[Limit], type: VectorType) -> SSAValue:
        """`is_within`, for all the registers of a vector of this type."""
        flags = (self.is_within(limits, each) for each in range(type.element_count()))
        true = IntegerAttr(1, i1, truncate_bits=True)
        flags = [flag or self.once(arith.ConstantOp, true) for flag in flags]
        return self.assemble(flags, VectorType(i1, type.get_shape()))

    def is_owner(self, layout: Layout) -> SSAValue | None:
        """Whether it is the first of the threads that hold its elements, if there are several."""
        copies = tuple(
            Digit(x.size, 0, 1) if x.dim is None else Digit(x.size) for x in layout.threads
        )
        if not self.scope.is_workgroup or all(x.dim is None or x.size == 1 for x in copies):
            return None
        return self.once(
            arith.CmpiOp, self.evaluate(thread_position(copies, 1)[0]), self.index(0), "eq"
        )

    # Registers

    def all_of(self, conditions: Iterable[SSAValue | None]) -> SSAValue | None:
        known = [each for each in conditions if each is not None]
        return reduce(lambda a, b: self.once(arith.AndIOp, a, b), known) if known else None

    def zeros(self, type: VectorType) -> SSAValue:
        typed = cast(VectorType[AnyDenseElement], type)
        value = dense_attr(typed, bytes(typed.element_type.compile_time_size))
        return self.emit(arith.ConstantOp(value))

    def register(self, registers: SSAValue, number: int) -> SSAValue:
        place = divmod(number, shape_of(registers)[1])
        return self.once(vector.ExtractOp, registers, place, element_type_of(registers.type))

    def assemble(self, elements: Sequence[SSAValue], type: VectorType) -> SSAValue:
        return self.once(FromElementsOp, tuple(elements), type)

    def reshape(self, value: SSAValue, shape: Sequence[int]) -> SSAValue:
        if shape_of(value) == tuple(shape):
            return value
        return self.emit(ShapeCastOp(value, VectorType(element_type_of(value.type), shape)))

    def select(self, condition: SSAValue, if_true: SSAValue, if_false: SSAValue) -> SSAValue:
        return self.emit(SelectOp(condition, if_true, if_false))

    # Working together

    def only_if(self, condition: SSAValue | None, ops: Sequence[Operation]) -> None:
        self.builder.insert(
            ops if condition is None else scf.IfOp(condition, [], [*ops, scf.YieldOp()])
        )

    def shuffle(self, value: SSAValue, lane: SSAValue | int, mode: ShuffleMode) -> SSAValue:
        offset = (
            self.once(_word, lane)
            if isinstance(lane, int)
            else self.once(arith.IndexCastOp, lane, i32)
        )
        return self.once(ShuffleOp, value, offset, self.once(_word, self.scope.lanes), mode)

    def barrier(self) -> None:
        self.builder.insert(BarrierOp())

    def allocate(self, element: Attribute, shape: Sequence[int]) -> SSAValue:
        """Workgroup memory that is free to write: no thread still reads what it last held."""
        self.barrier()
        alignment = IntegerAttr(_BUFFER_ALIGNMENT, i64)
        return self.emit(memref.AllocOp.get(element, alignment, shape, memory_space=_WORKGROUP))


@lru_cache(maxsize=256)
def thread_position(digits: Digits, rank: int) -> tuple[AffineExpr, ...]:
    """`hardware.layouts.position` of the thread's number. Its last digit takes all that is left."""
    point = [AffineExpr.constant(0)] * rank
    for place, (size, dim, stride) in enumerate(digits):
        value = floordiv(_THREAD, count(digits[:place]))
        if dim is not None:
            value = value if place == len(digits) - 1 else mod(value, size)
            point[dim] = add(point[dim], mul(value, stride))
    return tuple(point)


def _word(value: int) -> Operation:
    return arith.ConstantOp(IntegerAttr(value, i32))
