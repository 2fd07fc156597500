"""`affine.parallel`."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    AffineMapAttr,
    AnyFloat,
    ArrayAttr,
    DenseIntElementsAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    Signedness,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.irdl import prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.affine.control_flow import parse_step, verify_body
from xgpu.dialects.affine.syntax import (
    has_new_syntax,
    mark_new_syntax,
    parse_body,
    print_body,
    print_expr_of_values,
)
from xgpu.dialects.atomic_kind import AtomicRMWKind
from xgpu.dialects.loop_syntax import parse_induction_variables
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import parse_arrow_types, print_types, print_values
from xgpu.xdsl_extras.parser.affine import SSAExpressions


def _can_reduce(kind: AtomicRMWKind, type: Attribute) -> bool:
    if kind is AtomicRMWKind.assign:
        return True
    if kind.is_for_floats:
        return isinstance(type, AnyFloat)
    required = {"s": Signedness.SIGNED, "u": Signedness.UNSIGNED}.get(kind.name[-1])
    return isinstance(type, IntegerType) and required in (None, type.signedness.data)


@dataclass(frozen=True)
class ParallelBounds:
    """The lower or the upper bounds of all the loops. Each loop owns a run of the results."""

    map: AffineMap
    operands: Sequence[SSAValue]
    group_sizes: Sequence[int]

    def per_loop(self) -> list[AffineMap]:
        results = iter(self.map.results)
        return [
            AffineMap(self.map.num_dims, self.map.num_symbols, tuple(islice(results, size)))
            for size in self.group_sizes
        ]


def parallel_bounds(op: affine.ParallelOp) -> tuple[ParallelBounds, ParallelBounds]:
    """The lower and the upper bounds."""
    lower, upper = op.lowerBoundsMap.data, op.upperBoundsMap.data
    split = lower.num_dims + lower.num_symbols
    return (
        ParallelBounds(lower, op.operands[:split], op.lowerBoundsGroups.get_values()),
        ParallelBounds(upper, op.operands[split:], op.upperBoundsGroups.get_values()),
    )


def parallel_reductions(op: affine.ParallelOp) -> list[AtomicRMWKind]:
    kinds = [kind.value.data if isinstance(kind, IntegerAttr) else -1 for kind in op.reductions]
    if not set(kinds) <= set(AtomicRMWKind):
        raise VerifyException("invalid reduction attribute")
    return [AtomicRMWKind(kind) for kind in kinds]


@op_extension
class ParallelOp(affine.ParallelOp):
    """A nest of loops whose iterations may run in any order.

    ```mlir
    %sum = affine.parallel (%i, %j) = (0, 0) to (min(symbol(%n), 64), 8) step (2, 1)
        reduce ("addf") -> (f32) { ... }
    ```
    """

    reductions = prop_def(ArrayAttr)

    def __init__(
        self,
        lower: ParallelBounds,
        upper: ParallelBounds,
        steps: Sequence[int],
        body: Region,
        reductions: Sequence[AtomicRMWKind] = (),
        result_types: Sequence[Attribute] = (),
    ):
        super().__init__(
            operands=[[*lower.operands, *upper.operands]],
            result_types=[result_types],
            properties={
                "lowerBoundsGroups": _groups(lower),
                "lowerBoundsMap": AffineMapAttr(lower.map),
                "reductions": ArrayAttr(IntegerAttr(kind.value, i64) for kind in reductions),
                "steps": ArrayAttr(IntegerAttr(step, i64) for step in steps),
                "upperBoundsGroups": _groups(upper),
                "upperBoundsMap": AffineMapAttr(upper.map),
            },
            regions=[body],
        )

    def needs_extension(self) -> bool:
        # xDSL expects an operand for each result, and names reductions with strings.
        return bool(self.results or self.reductions.data) or has_new_syntax(self)

    def verify_(self) -> None:
        lower, upper = parallel_bounds(self)
        _verify_bounds(lower, "lower")
        _verify_bounds(upper, "upper")
        loops = len(self.body.block.args)
        if {len(lower.group_sizes), len(upper.group_sizes), len(self.steps)} != {loops}:
            raise VerifyException(
                f"the number of region arguments ({loops}) and the number of map groups for lower "
                f"({len(lower.group_sizes)}) and upper bound ({len(upper.group_sizes)}), "
                f"and the number of steps ({len(self.steps)}) must all match"
            )
        if len(self.reductions) != len(self.results):
            raise VerifyException("a reduction must be specified for each output")
        if not all(map(_can_reduce, parallel_reductions(self), self.result_types)):
            raise VerifyException("result type cannot match reduction attribute")
        verify_body(self.body, [IndexType()] * loops)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        variables = parse_induction_variables(parser)
        parser.parse_punctuation("=")
        lower = _parse_bounds(parser, "max")
        parser.parse_keyword("to")
        upper = _parse_bounds(parser, "min")
        steps, reductions = [1] * len(variables), []
        if parser.parse_optional_keyword("step"):
            steps = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parse_step(parser)
            )
        if parser.parse_optional_keyword("reduce"):
            reductions = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: _parse_reduction(parser)
            )
        result_types = parse_arrow_types(parser)
        body = parse_body(parser, variables)
        op = cls(lower, upper, steps, body, reductions, result_types)
        op.attributes |= parser.parse_optional_attr_dict()
        return mark_new_syntax(op)

    def print(self, printer: Printer) -> None:
        lower, upper = parallel_bounds(self)
        printer.print_string(" ")
        with printer.in_parens():
            print_values(printer, self.body.block.args)
        printer.print_string(" = ")
        _print_bounds(printer, lower, "max")
        printer.print_string(" to ")
        _print_bounds(printer, upper, "min")
        steps = [step.value.data for step in self.steps]
        if any(step != 1 for step in steps):
            printer.print_string(f" step ({', '.join(map(str, steps))})")
        if self.results:
            names = ", ".join(f'"{kind.name}"' for kind in parallel_reductions(self))
            printer.print_string(f" reduce ({names}) -> ")
            with printer.in_parens():
                print_types(printer, self.result_types)
        print_body(printer, self.body, print_yield=bool(self.results))
        printer.print_op_attributes(self.attributes)


def _groups(bounds: ParallelBounds) -> DenseIntElementsAttr:
    type = TensorType(i32, [len(bounds.group_sizes)])
    return DenseIntOrFPElementsAttr.from_list(type, bounds.group_sizes)


def _verify_bounds(bounds: ParallelBounds, side: str) -> None:
    map = bounds.map
    if any(size < 1 for size in bounds.group_sizes):
        raise VerifyException(f"expected {side} bound map to have at least one result")
    if sum(bounds.group_sizes) != len(map.results):
        raise VerifyException(
            f"expected {side} bounds map to have {sum(bounds.group_sizes)} results"
        )
    if len(bounds.operands) != map.num_dims + map.num_symbols:
        raise VerifyException(f"expected as many {side} bound operands as map inputs")


def _parse_bounds(parser: Parser, keyword: str) -> ParallelBounds:
    expressions = SSAExpressions(parser)

    def group() -> list[AffineExpr]:
        if parser.parse_optional_keyword(keyword):
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, expressions.parse)
        return [expressions.parse()]

    groups = parser.parse_comma_separated_list(parser.Delimiter.PAREN, group)
    map = expressions.map_of(list(chain.from_iterable(groups)))
    return ParallelBounds(map, expressions.operands, [len(group) for group in groups])


def _print_bounds(printer: Printer, bounds: ParallelBounds, keyword: str) -> None:
    def print_group(map: AffineMap) -> None:
        is_one = len(map.results) == 1
        printer.print_string("" if is_one else f"{keyword}(")
        printer.print_list(
            map.results,
            lambda expr: print_expr_of_values(printer, expr, bounds.operands, map.num_dims),
        )
        printer.print_string("" if is_one else ")")

    with printer.in_parens():
        printer.print_list(bounds.per_loop(), print_group)


def _parse_reduction(parser: Parser) -> AtomicRMWKind:
    start = parser.pos
    if (name := parser.parse_str_literal()) not in AtomicRMWKind.__members__:
        parser.raise_error(f'invalid reduction value: "{name}"', start)
    return AtomicRMWKind[name]
