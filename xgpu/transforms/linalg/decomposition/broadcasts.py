"""PyTorch's broadcast along dynamic dimensions, which extracts at `size == 1 ? 0 : index`."""

from collections.abc import Iterator, Mapping
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, cf, tensor
from xdsl.dialects.linalg.ops import GenericOp, IndexOp
from xdsl.ir import OpResult, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern

from xgpu.analysis.linalg.generics import Generic, Operand
from xgpu.analysis.linalg.subscripts import Subscript
from xgpu.dialects.argument_names import argument_name
from xgpu.dialects.arith import SelectOp
from xgpu.dialects.linalg import scalar_type, shape_of
from xgpu.transforms.linalg.builder import GenericBuilder, Output
from xgpu.transforms.linalg.decomposition.values import generated
from xgpu.transforms.linalg.sizes import (
    Size,
    SizedPattern,
    compare,
    empty,
    index,
    product,
    tensor_type,
)
from xgpu.transforms.linalg.views import reinterpret, to_buffer, to_tensor
from xgpu.xdsl_extras.constants import integer_constant

Stretch = Mapping[int, Size]
"""New sizes of some dimensions. One whose old size is 1 is repeated, and a longer one is cut."""

_MOST_PRODUCERS = 8


class DynamicBroadcast(SizedPattern):
    """Gives it an indexing map, so that it folds into its readers.

    If only the call can tell whether a size is 1, the argument that has it is read through a view
    whose stride is then 0.
    """

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: GenericOp, rewriter: PatternRewriter) -> None:
        if (generic := Generic.of(op)) is None or (extract := _copied_by(generic)) is None:
            return
        source, extents = extract.tensor, self.sizes.extents(generic)
        loops, stretch = list[int | None](), dict[int, Size]()
        for dim, (value, size) in enumerate(
            zip(extract.indices, self.sizes.all(source), strict=True)
        ):
            position = self._unless_unit(value, size) or value
            if size == 1:
                loops.append(None)
                continue
            if not isinstance(counter := generic.op_of(position), IndexOp):
                return
            loops.append(loop := counter.dim.value.data)
            if size != extents[loop]:
                if position is value:
                    return
                stretch[dim] = extents[loop]
        if stretch and not self._can_stretch(source, [*stretch], iter(range(_MOST_PRODUCERS))):
            return
        source = self._stretched(rewriter, source, stretch)

        def element(b: GenericBuilder) -> SSAValue:
            return b.read(source, [Subscript({}) if x is None else b.point[x] for x in loops])

        rewriter.replace(op, [], [generated(rewriter, op.result_types[0], extents, element)])

    def _unless_unit(self, value: SSAValue, size: Size) -> SSAValue | None:
        """The other choice, if the value is 0 where the size is 1."""
        match value.owner:
            case arith.SelectOp(cond=OpResult(op=arith.CmpiOp() as test), lhs=zero, rhs=other):
                is_equality = arith.CMPI_COMPARISON_OPERATIONS[test.predicate.value.data] == "eq"
                numbers = [*map(self.sizes.resolved, test.operands), integer_constant(zero)]
                return other if is_equality and numbers == [size, 1, 0] else None
            case _:
                return None

    def _can_stretch(self, value: SSAValue, dims: list[int], budget: Iterator[int]) -> bool:
        """Whether elementwise ops lead to it from arguments, whose rows would stay contiguous."""
        if not dims or argument_name(value):
            return len(shape_of(value)) - 1 not in dims
        generic = Generic.of(value.owner)
        if generic is None or next(budget, None) is None or not _is_pointwise(generic):
            return False
        loops = _loops(generic, generic.outputs[0], dict.fromkeys(dims, 0))
        return len(loops) == len(dims) and all(
            self._can_stretch(x.value, [*_dims(generic, x, loops)], budget) for x in generic.inputs
        )

    def _stretched(self, host: Builder, value: SSAValue, stretch: Stretch) -> SSAValue:
        if not stretch:
            return value
        old = self.sizes.all(value)
        sizes = [stretch.get(dim, size) for dim, size in enumerate(old)]
        if (generic := Generic.of(value.owner)) is None:
            return _repeated(host, value, old, sizes)
        loops = _loops(generic, output := generic.outputs[0], stretch)
        extents = [loops.get(*pair) for pair in enumerate(self.sizes.extents(generic))]
        b = GenericBuilder(host, extents)
        known = {
            x.argument: b.read(
                self._stretched(host, x.value, _dims(generic, x, loops)), x.at(b.point)
            )
            for x in generic.inputs
        }
        b.copy(list(generic.body.ops)[:-1], known)
        init, element = (
            empty(host, tensor_type(scalar_type(value), sizes), sizes),
            generic.yields[0],
        )
        return b.finish([Output(known.get(element, element), init, output.map)]).results[0]


def _copied_by(generic: Generic) -> tensor.ExtractOp | None:
    """The extract that is all its work."""
    if [each.map for each in generic.outputs] != [AffineMap.identity(len(generic.extents))]:
        return None
    extract = generic.op_of(generic.yields[0])
    is_plain = not generic.schedule and not any(
        isinstance(x, cf.AssertOp) for x in generic.body.walk()
    )
    return extract if is_plain and isinstance(extract, tensor.ExtractOp) else None


def _is_pointwise(generic: Generic) -> bool:
    ops = list(generic.body.ops)[:-1]
    return (
        generic.is_elementwise
        and len(generic.outputs) == 1
        and all(generic.loops_along(each) is not None for each in generic.inputs)
        and all(op.dialect_name() in ("arith", "math") for op in ops)
    )


def _loops(generic: Generic, operand: Operand, dims: Stretch) -> Stretch:
    along = cast(list[int | None], generic.loops_along(operand))
    return {loop: size for dim, size in dims.items() if (loop := along[dim]) is not None}


def _dims(generic: Generic, operand: Operand, loops: Stretch) -> Stretch:
    along = cast(list[int | None], generic.loops_along(operand))
    return {
        dim: loops[loop] for dim, loop in enumerate(along) if loop is not None and loop in loops
    }


def _repeated(b: Builder, argument: SSAValue, old: list[Size], new: list[Size]) -> SSAValue:
    strides = [product(b, old[dim + 1 :]) for dim in range(len(old))]
    for dim in (dim for dim, size in enumerate(old) if size != new[dim]):
        is_unit, is_long = compare(b, old[dim], "eq", 1), compare(b, old[dim], "sge", new[dim])
        message = f"dimension {dim} of {argument_name(argument)} is too small to be broadcast"
        b.insert(cf.AssertOp(b.insert(arith.OrIOp(is_unit, is_long)), message))
        strides[dim] = b.insert(SelectOp(is_unit, index(b, 0), index(b, strides[dim]))).result
    return to_tensor(b, reinterpret(b, to_buffer(b, argument), 0, new, strides))
