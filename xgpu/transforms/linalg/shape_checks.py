"""The pass `xgpu-check-shapes`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, bufferization, cf, memref, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern

from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.programs import depending_on_data, host_ops
from xgpu.analysis.linalg.subscripts import Subscript, Variable, is_affine
from xgpu.dialects.argument_names import argument_name
from xgpu.dialects.linalg import SoftmaxOp, StructuredView, shape_of
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order
from xgpu.transforms.linalg.sizes import (
    Place,
    Size,
    Sizes,
    add,
    compare,
    groups_of,
    kept_dims,
    multiply,
    product,
)
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError


@dataclass(frozen=True)
class CheckShapesPass(ProgramPass):
    """Asserts what the ops on tensors need of dynamic sizes, which fusion would lose sight of.

    Operands agree, windows and slices stay inside their tensors, and reshapes and casts hold.
    The host checks these before it launches anything.
    """

    name = "xgpu-check-shapes"

    def rewrite(self, function: FuncOp) -> None:
        apply_in_order(AssertShapes(Sizes(), depending_on_data(function)), host_ops(function))


class AssertShapes(RewritePattern):
    def __init__(self, sizes: Sizes, on_device: set[SSAValue]):
        self._sizes, self._on_device = sizes, on_device
        self._asserted = set[tuple[Block | None, frozenset[Size]]]()

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        values = [x for x in (*op.operands, *op.results) if isinstance(x.type, TensorType)]
        is_slice = isinstance(op, tensor.ExtractSliceOp | tensor.InsertSliceOp)
        if isinstance(op, bufferization.MaterializeInDestinationOp):
            values = list(op.operands)
        if not (is_slice or any(None in shape_of(value) for value in values)):
            return
        if view := StructuredView.of(op):
            self._structured(rewriter, Generic(view))
        elif isinstance(op, tensor.ExtractSliceOp):
            self._slice(rewriter, op, op.source)
        elif isinstance(op, tensor.InsertSliceOp):
            self._slice(rewriter, op, op.dest)
            sizes = self._sizes.box(op)[1]
            for own, dim in enumerate(kept_dims(op, op.source)):
                self._equal(rewriter, op, (op.source, own), sizes[dim], "the size of its slice")
        elif isinstance(op, tensor.ExpandShapeOp):
            for dim, group in enumerate(groups_of(op)):
                size = product(rewriter, [self._sizes.of(op.result, each) for each in group])
                name = "the product of the sizes that it is split into"
                self._equal(rewriter, op, (op.src, dim), size, name)
        elif isinstance(op, tensor.ConcatOp):
            self._same(rewriter, op, op.inputs, op.dim.value.data)
        elif isinstance(op, tensor.CastOp | bufferization.MaterializeInDestinationOp):
            self._same(rewriter, op, values)
        elif isinstance(op, SoftmaxOp) or op.dialect_name() in ("arith", "math"):
            self._same(rewriter, op, [each for each in op.operands if each in values])

    def _structured(self, b: Builder, generic: Generic) -> None:
        for places in generic.places:
            self._all_equal(b, generic.op, places)
        if not all(generic.places):
            return
        extents = self._sizes.extents(generic)
        for operand in (*generic.inputs, *generic.outputs):
            for dim, expr in enumerate(operand.map.results):
                if is_affine(expr) and not isinstance(expr, AffineDimExpr):
                    subscript = Subscript.of(expr, generic.point)
                    self._window(b, generic.op, (operand.value, dim), subscript, extents)

    def _window(
        self, b: Builder, op: Operation, place: Place, subscript: Subscript, extents: Sequence[Size]
    ) -> None:
        size = self._sizes.of(*place)
        if not subscript.is_linear or (isinstance(size, int) and subscript.greatest < size):
            return
        last: Size = subscript.constant
        for term, factor in (x for x in subscript.terms.items() if x[1] > 0):
            extent = extents[cast(int, cast(Variable, term).key)]
            last = add(b, last, multiply(b, add(b, extent, -1), factor))
        message = f"{self._describe(place)} is too small for '{op.name}'"
        self._assert(b, [compare(b, last, "slt", size)], extents, message)

    def _slice(self, b: Builder, op: Operation, whole: SSAValue) -> None:
        for dim, (offset, size, step) in enumerate(zip(*self._sizes.box(op), strict=True)):
            numbers = offset, size, step, (limit := self._sizes.of(whole, dim))
            is_static = all(isinstance(each, int) for each in numbers)
            # The host would have to wait for a kernel to learn such an offset.
            if is_static or numbers[:3] == (0, limit, 1) or not self._on_device.isdisjoint(numbers):
                continue
            last = add(b, offset, multiply(b, add(b, size, -1), step))
            ends = [compare(b, each, "ult", limit) for each in (offset, last)]
            self._assert(b, ends, [size], f"a slice leaves {self._describe((whole, dim))}")

    def _same(
        self, b: Builder, op: Operation, values: Sequence[SSAValue], but: int | None = None
    ) -> None:
        for dim in range(min(len(shape_of(value)) for value in values)) if values else ():
            if dim != but:
                self._all_equal(b, op, [(value, dim) for value in values])

    def _all_equal(self, b: Builder, op: Operation, places: Sequence[Place]) -> None:
        stated = (size for value, dim in places if (size := shape_of(value)[dim]) is not None)
        if (size := next(stated, None)) is None and not places:
            return
        first = self._sizes.of(*places[0]) if size is None else size
        name = str(first) if isinstance(first, int) else self._describe(places[0])
        for place in places:
            self._equal(b, op, place, first, name)

    def _equal(self, b: Builder, op: Operation, place: Place, wanted: Size, name: str) -> None:
        size = self._sizes.of(*place)
        if size == wanted or (key := (op.parent, frozenset([size, wanted]))) in self._asserted:
            return
        self._asserted.add(key)
        message = f"{self._describe(place)} must equal {name}"
        if isinstance(size, int) and isinstance(wanted, int):
            raise LocatedError.at(op, f"{message}, but it is {size}")
        b.insert(cf.AssertOp(compare(b, size, "eq", wanted), message))

    def _assert(
        self, b: Builder, conditions: Iterable[SSAValue], unless_zero: Sequence[Size], message: str
    ) -> None:
        if 0 in unless_zero:
            return
        holds, *others = conditions
        for condition in others:
            holds = b.insert(arith.AndIOp(holds, condition)).result
        for size in (each for each in unless_zero if not isinstance(each, int)):
            holds = b.insert(arith.OrIOp(holds, compare(b, size, "eq", 0))).result
        b.insert(cf.AssertOp(holds, message))

    def _describe(self, place: Place) -> str:
        """By the argument that has the size, if one does."""
        size, (value, dim) = self._sizes.of(*place), place
        if not isinstance(size, int) and isinstance(op := size.owner, tensor.DimOp | memref.DimOp):
            value, dim = op.source, integer_constant(op.index)
        if name := argument_name(value):
            return f"dimension {dim} of {name}"
        return f"dimension {dim} of {f'%{value.name_hint}' if value.name_hint else 'an operand'}"
