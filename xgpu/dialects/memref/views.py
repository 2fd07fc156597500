"""The ops that view a box of a buffer, or its dimensions in another order."""

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    MemRefType,
    StridedLayoutAttr,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.memref.claims import (
    layout_of,
    product,
    verify_same_buffer,
)
from xgpu.dialects.slices import Numbers, known, static_box, verify_in_bounds
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import with_attr_dict


@op_extension
class SubviewOp(memref.SubviewOp):
    """A box of `source`. The result type may leave out dimensions of size 1."""

    def verify_(self) -> None:
        source, result = cast(MemRefType, self.source.type), self.result.type
        verify_same_buffer(source, result)
        offsets, sizes, steps = static_box(self, source.get_num_dims())
        verify_in_bounds(source, offsets, sizes, steps)
        source_strides, source_offset = layout_of(source)
        terms = [source_offset, *map(product, offsets, source_strides)]
        offset = None if None in terms else sum(filter(None, terms))
        strides = list(map(product, steps, source_strides))
        if not _is_reduction_of(result, sizes, strides) or layout_of(result)[1] not in (
            None,
            offset,
        ):
            shape = [DYNAMIC_INDEX if size is None else size for size in sizes]
            layout = StridedLayoutAttr(strides, offset)
            expected = MemRefType(source.element_type, shape, layout, source.memory_space)
            raise VerifyException(
                f"expected result type to be '{expected}' or a rank-reduced version"
            )


def _is_reduction_of(result: MemRefType, sizes: Numbers, strides: Numbers) -> bool:
    """Whether the result has these dimensions, less some of size 1."""
    remaining = list(zip(known(result.get_shape()), layout_of(result)[0], strict=True))
    for size, stride in zip(sizes, strides, strict=True):
        if remaining[:1] in ([(size, stride)], [(size, None)]):
            remaining.pop(0)
        elif size != 1:
            return False
        elif remaining and remaining[0][0] == 1:  # Its stride is never used.
            remaining.pop(0)
    return not remaining


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """A view whose dimensions are those of `source` in another order."""

    name = "memref.transpose"

    source = operand_def(MemRefType)
    result = result_def(MemRefType)
    permutation = prop_def(AffineMapAttr)

    traits = traits_def(Pure())

    def __init__(self, source: SSAValue | Operation, permutation: Sequence[int]):
        order = AffineMap(len(permutation), 0, tuple(map(AffineDimExpr, permutation)))
        super().__init__(
            operands=[source],
            result_types=[_transposed(SSAValue.get(source, type=MemRefType).type, permutation)],
            properties={"permutation": AffineMapAttr(order)},
        )

    @property
    def order(self) -> list[int]:
        """For each dimension of the result, the dimension of `source` that it is."""
        results = self.permutation.data.results
        return [expr.position for expr in results if isinstance(expr, AffineDimExpr)]

    def verify_(self) -> None:
        source, result = cast(MemRefType, self.source.type), self.result.type
        permutation, rank = self.permutation.data, source.get_num_dims()
        if not permutation.num_dims == len(permutation.results) == len(set(self.order)):
            raise VerifyException("expected a permutation map")
        if permutation.num_dims != rank:
            raise VerifyException("expected a permutation map of same rank as the input")
        verify_same_buffer(source, result)
        expected = _transposed(source, self.order)
        if (result.shape, layout_of(result)) != (expected.shape, layout_of(expected)):
            raise VerifyException(
                f"result type '{result}' is not equivalent to the canonical transposed input "
                f"type '{expected}'"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        permutation = AffineMapAttr(parser.parse_affine_map())
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        operand = parser.resolve_operand(source, parser.parse_type())
        parser.parse_keyword("to")
        op = cls.create(operands=[operand], result_types=[parser.parse_type()])
        return with_attr_dict(op, entries | {"permutation": permutation})

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.source)
        printer.print_string(f" {self.permutation.data}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.source.type)
        printer.print_string(" to ")
        printer.print_attribute(self.result.type)


def _transposed(source: MemRefType, order: Sequence[int]) -> MemRefType:
    shape, (strides, offset) = source.get_shape(), layout_of(source)
    layout = StridedLayoutAttr([strides[dim] for dim in order], offset)
    return MemRefType(
        source.element_type, [shape[dim] for dim in order], layout, source.memory_space
    )
