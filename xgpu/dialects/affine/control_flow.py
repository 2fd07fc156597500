"""`affine.for` and `affine.if`."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import AffineMapAttr, AffineSetAttr, IndexType, IntegerAttr
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.affine.syntax import (
    has_new_syntax,
    mark_new_syntax,
    parse_body,
    parse_dims_and_symbols,
    parse_index_literal,
    print_body,
    print_dims_and_symbols,
)
from xgpu.dialects.loop_syntax import parse_carried
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import parse_arrow_types, print_arrow_types


@op_extension
class ForOp(affine.ForOp):
    """A loop from the greatest lower bound up to, but without, the least upper bound.

    ```mlir
    %sum = affine.for %i = 0 to min #map()[%n] step 2 iter_args(%acc = %zero) -> (f32) { ... }
    ```
    """

    def verify_(self) -> None:
        bounds = (
            ("lower", self.lowerBoundMap.data, self.lowerBoundOperands),
            ("upper", self.upperBoundMap.data, self.upperBoundOperands),
        )
        for side, map, operands in bounds:
            if not map.results:
                raise VerifyException(f"expected {side} bound map to have at least one result")
            if len(operands) != map.num_dims + map.num_symbols:
                raise VerifyException(f"expected as many {side} bound operands as map inputs")
        if self.step.value.data < 0:
            raise VerifyException("expected step to be representable as a positive signed integer")
        if self.inits.types != self.result_types:
            raise VerifyException("mismatch between the loop-carried values and results")
        verify_body(self.body, (IndexType(), *self.result_types))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        induction_variable = parser.parse_optional_argument(expect_type=False)
        if induction_variable is None:
            parser.raise_error("expected SSA operand")
        if not parser.parse_optional_punctuation("="):
            parser.raise_error("expected '='")
        lower_map, lower_operands = _parse_bound(parser, "lower", "max")
        if not parser.parse_optional_keyword("to"):
            parser.raise_error("expected 'to' between bounds")
        upper_map, upper_operands = _parse_bound(parser, "upper", "min")
        step = parse_step(parser) if parser.parse_optional_keyword("step") else 1
        mismatch = "mismatch between the number of loop-carried values and results"
        arguments, inits = parse_carried(parser, "iter_args", mismatch)
        body = parse_body(parser, [induction_variable.resolve(IndexType()), *arguments])
        return cls.build(
            operands=[lower_operands, upper_operands, inits],
            result_types=[[init.type for init in inits]],
            properties={
                "lowerBoundMap": lower_map,
                "upperBoundMap": upper_map,
                "step": IntegerAttr(step, IndexType()),
            },
            regions=[body],
            attributes=parser.parse_optional_attr_dict(),
        )


@op_extension
class IfOp(affine.IfOp):
    """Runs the first region if the operands lie in an integer set, and else the second.

    ```mlir
    %x = affine.if #set(%i)[%n] -> f32 { ... } else { ... }
    ```
    """

    def __init__(
        self,
        condition: AffineSetAttr,
        operands: Sequence[SSAValue],
        result_types: Sequence[Attribute],
        then_region: Region,
        else_region: Region | None = None,
    ):
        super().__init__(
            operands=[operands],
            result_types=[result_types],
            properties={"condition": condition},
            regions=[then_region, else_region or Region()],
        )

    def needs_extension(self) -> bool:
        return has_new_syntax(self)

    def verify_(self) -> None:
        condition = self.condition.data
        if len(self.args) != condition.num_dims + condition.num_symbols:
            raise VerifyException(
                "operand count and condition integer set dimension and symbol count must match"
            )
        if self.results and not self.else_region.blocks:
            raise VerifyException("must have an else block if defining values")
        for position, region in enumerate(self.regions):
            if any(block.args for block in region.blocks):
                raise VerifyException(f"region #{position} should have no arguments")
            if region.blocks:
                verify_body(region, ())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        if not isinstance(condition := parser.parse_attribute(), AffineSetAttr):
            parser.raise_error("expected an integer set", start)
        dims, symbols = parse_dims_and_symbols(parser)
        if len(dims) != condition.data.num_dims:
            parser.raise_error("dim operand count and integer set dim count must match", start)
        if len(symbols) != condition.data.num_symbols:
            parser.raise_error(
                "symbol operand count and integer set symbol count must match", start
            )
        result_types = parse_arrow_types(parser)
        then_region = parse_body(parser)
        else_region = parse_body(parser) if parser.parse_optional_keyword("else") else None
        op = cls(condition, [*dims, *symbols], result_types, then_region, else_region)
        op.attributes |= parser.parse_optional_attr_dict()
        return mark_new_syntax(op)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.condition)
        print_dims_and_symbols(printer, self.args, self.condition.data.num_dims)
        print_arrow_types(printer, self.result_types)
        print_body(printer, self.then_region, print_yield=bool(self.results))
        if self.else_region.blocks:
            printer.print_string(" else")
            print_body(printer, self.else_region, print_yield=bool(self.results))
        printer.print_op_attributes(self.attributes)


@op_extension
class YieldOp(affine.YieldOp):
    """Ends the body of an affine op, and gives the values of its results."""

    def verify_(self) -> None:
        if (parent := self.parent_op()) is None:
            return
        if not isinstance(parent, affine.ForOp | affine.IfOp | affine.ParallelOp):
            raise VerifyException("only terminates affine.if/for/parallel regions")
        if len(self.operands) != len(parent.results):
            raise VerifyException(
                "parent of yield must have same number of results as the yield operands"
            )
        if self.operand_types != parent.result_types:
            raise VerifyException("types mismatch between yield op and its parent")


def verify_body(region: Region, argument_types: Sequence[Attribute]) -> None:
    if len(region.blocks) != 1:
        raise VerifyException("expects each region to have one block")
    if region.block.arg_types != tuple(argument_types):
        expected = ", ".join(map(str, argument_types))
        raise VerifyException(f"expected body to have arguments of types ({expected})")
    if not isinstance(region.block.last_op, affine.YieldOp):
        raise VerifyException("expects regions to end with 'affine.yield'")


def parse_step(parser: Parser) -> int:
    start = parser.pos
    if (step := parse_index_literal(parser)) < 0:
        parser.raise_error("expected step to be representable as a positive signed integer", start)
    return step


def _parse_bound(parser: Parser, side: str, keyword: str) -> tuple[AffineMapAttr, list[SSAValue]]:
    has_keyword = parser.parse_optional_keyword(keyword)
    if operand := parser.parse_optional_operand(IndexType()):
        return AffineMapAttr(AffineMap.identity(0, 1)), [operand]
    start = parser.pos
    bound = parser.parse_attribute()
    if isinstance(bound, IntegerAttr):
        return AffineMapAttr(AffineMap.constant_map(bound.value.data)), []
    if not isinstance(bound, AffineMapAttr):
        parser.raise_error("expected an affine map or an integer for loop bound", start)
    dims, symbols = parse_dims_and_symbols(parser)
    if len(dims) != bound.data.num_dims:
        parser.raise_error("dim operand count and affine map dim count must match", start)
    if len(symbols) != bound.data.num_symbols:
        parser.raise_error("symbol operand count and affine map symbol count must match", start)
    if len(bound.data.results) > 1 and not has_keyword:
        parser.raise_error(
            f"{side} loop bound affine map with multiple results requires '{keyword}' prefix", start
        )
    return bound, [*dims, *symbols]
