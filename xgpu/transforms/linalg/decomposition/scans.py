"""A scan as reductions, all of whose elements can be computed at once.

A long row is cut into blocks. Each element combines what precedes it in its block with the scan of
the totals of the blocks before, so the work is linear and the depth logarithmic.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.vector import CombiningKindFlag as Kind
from xdsl.ir import Attribute, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from xgpu.analysis.linalg.generics import Point
from xgpu.analysis.linalg.reductions import kind_of_body
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.dialects.arith import CmpiOp, DivUIOp, SelectOp
from xgpu.dialects.linalg import scalar_type
from xgpu.dialects.tm_tensor import ScanOp
from xgpu.transforms.combining import combining_op, identity_of
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.decomposition.structured import accumulated, cast_float, filled, widened
from xgpu.transforms.linalg.decomposition.values import generated
from xgpu.transforms.linalg.sizes import Size, SizedPattern, add, empty, index, tensor_type
from xgpu.xdsl_extras.diagnostics import LocatedError

_BLOCK = 32
_LONGEST_UNCUT = 128
"""Up to this length one kernel, whose work is quadratic, is quicker than three."""
_DYNAMIC_CUTS = 2
"""The work then stays linear up to 2^25 elements in a row."""

Element = Callable[[GenericBuilder], SSAValue]


class Scan(SizedPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ScanOp, rewriter: PatternRewriter) -> None:
        if (kind := kind_of_body(op.body.block)) is None:
            message = f"cannot compile '{op.name}': its body must be one associative `arith` op"
            raise LocatedError.at(op, message)
        sizes, dim = self.sizes.all(op.input), op.dimension.value.data
        if 0 in sizes:
            return rewriter.replace(op, [], [op.output, op.accumulator])
        element = scalar_type(op.input)
        scanner = _Scanner(rewriter, kind, widened(element), dim)
        inclusive = scanner.scan(op.input, sizes)

        def finished(b: GenericBuilder) -> SSAValue:
            if op.inclusive.value.data:
                return cast_float(b, inclusive(b), element)
            start = b.read(op.accumulator, [*b.point[:dim], *b.point[dim + 1 :]])
            start = cast_float(b, start, scanner.element)
            return cast_float(b, scanner.after(b, whole, b.point[dim], start), element)

        if not op.inclusive.value.data:
            whole = generated(rewriter, tensor_type(scanner.element, sizes), sizes, inclusive)
        result = generated(rewriter, op.result.type, sizes, finished)
        end = add(rewriter, sizes[dim], -1)

        def last(b: GenericBuilder) -> SSAValue:
            point = [*b.point[:dim], b.subscript(end), *b.point[dim:]]
            has_any = b.add(CmpiOp(b.index(end), b.index(0), "sge"))
            return b.branch(
                has_any, lambda: b.read(result, point), lambda: b.read(op.accumulator, b.point)
            )

        others = [*sizes[:dim], *sizes[dim + 1 :]]
        return rewriter.replace(op, [], [result, generated(rewriter, op.last.type, others, last)])


@dataclass
class _Scanner:
    host: Builder
    kind: Kind
    element: Attribute
    """Of all that it computes."""
    dim: int

    def scan(self, source: SSAValue, sizes: Sequence[Size], cuts: int = 0) -> Element:
        """Makes the reductions, and gives what computes an element from them."""
        length, dim = sizes[self.dim], self.dim
        if length <= _LONGEST_UNCUT if isinstance(length, int) else cuts == _DYNAMIC_CUTS:
            whole = self._reduced(sizes, length, lambda b: self._unless_later(b, source))
            return lambda b: b.read(whole, b.point)
        counts = [*sizes[:dim], self._blocks_before_the_last(length), *sizes[dim + 1 :]]
        totals = self._reduced(
            counts, _BLOCK, lambda b: self._term(b, source, b.point[dim] * _BLOCK + b.point[-1])
        )
        type = tensor_type(self.element, counts)
        earlier = generated(self.host, type, counts, self.scan(totals, counts, cuts + 1))
        own = self._reduced(sizes, _BLOCK, lambda b: self._in_block(b, source))
        return lambda b: self.after(b, earlier, b.point[dim] // _BLOCK, b.read(own, b.point))

    def after(
        self, b: GenericBuilder, scan: SSAValue, count: Subscript, value: SSAValue
    ) -> SSAValue:
        """The value, combined with the first `count` terms of a scan."""

        def combined() -> SSAValue:
            place = b.subscript(b.add(arith.SubiOp(b.index(count), b.index(1))))
            return b.add(combining_op(self.kind, b.read(scan, self._at(b.point, place)), value))

        return b.branch(b.add(CmpiOp(b.index(count), b.index(0), "ne")), combined, lambda: value)

    def _blocks_before_the_last(self, length: Size) -> Size:
        if isinstance(length, int):
            return (length - 1) // _BLOCK
        host = self.host
        end = host.insert(arith.MaxSIOp(index(host, add(host, length, -1)), index(host, 0)))
        return host.insert(DivUIOp(end, index(host, _BLOCK))).result

    def _reduced(self, sizes: Sequence[Size], terms: Size, term: Element) -> SSAValue:
        init = empty(self.host, tensor_type(self.element, sizes), sizes)
        init = filled(self.host, identity_of(self.kind, self.element), init)
        b = GenericBuilder(self.host, [*sizes, terms], [len(sizes)])
        output = accumulated(b, self.kind, term(b), init, b.map_of(range(len(sizes))))
        return b.finish([output]).results[0]

    def _unless_later(self, b: GenericBuilder, source: SSAValue) -> SSAValue:
        counts = self._is_no_later(b, b.point[self.dim])
        return b.add(SelectOp(counts, self._term(b, source, b.point[-1]), self._identity(b)))

    def _in_block(self, b: GenericBuilder, source: SSAValue) -> SSAValue:
        position = b.point[self.dim]
        return b.branch(
            self._is_no_later(b, position % _BLOCK),
            lambda: self._term(b, source, position // _BLOCK * _BLOCK + b.point[-1]),
            lambda: self._identity(b),
        )

    def _is_no_later(self, b: GenericBuilder, position: Subscript) -> SSAValue:
        return b.add(CmpiOp(b.index(b.point[-1]), b.index(position), "sle"))

    def _term(self, b: GenericBuilder, source: SSAValue, position: Subscript) -> SSAValue:
        return cast_float(b, b.read(source, self._at(b.point[:-1], position)), self.element)

    def _identity(self, b: GenericBuilder) -> SSAValue:
        return b.add(arith.ConstantOp(identity_of(self.kind, self.element)))

    def _at(self, point: Point, position: Subscript) -> Point:
        return [*point[: self.dim], position, *point[self.dim + 1 :]]
