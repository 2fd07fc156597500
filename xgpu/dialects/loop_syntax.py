"""The syntax of induction variables and carried values, for the loops of scf and affine."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.utils import parse_assignment, print_assignment
from xdsl.ir import Attribute, BlockArgument, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from xgpu.xdsl_extras.definition.op_syntax import parse_arrow_types

_MISMATCH = "mismatch in number of loop-carried values and defined values"

Assignments = Sequence[tuple[Parser.UnresolvedArgument, UnresolvedOperand]]


def parse_assignments(parser: Parser) -> Assignments:
    """Reads `(%argument = %value, ...)`."""
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: parse_assignment(parser)
    )


def resolve_assignments(
    parser: Parser, assignments: Assignments, types: Sequence[Attribute], mismatch: str = _MISMATCH
) -> tuple[list[Parser.Argument], list[SSAValue]]:
    if len(assignments) != len(types):
        parser.raise_error(mismatch)
    pairs = list(zip(assignments, types, strict=True))
    arguments = [argument.resolve(type) for (argument, _), type in pairs]
    return arguments, [parser.resolve_operand(value, type) for (_, value), type in pairs]


def parse_carried(
    parser: Parser, keyword: str, mismatch: str = _MISMATCH
) -> tuple[list[Parser.Argument], list[SSAValue]]:
    """Reads `keyword(%argument = %value, ...) -> (type, ...)`, if it is there."""
    if not parser.parse_optional_keyword(keyword):
        return [], []
    return resolve_assignments(
        parser, parse_assignments(parser), parse_arrow_types(parser), mismatch
    )


def print_assignments(
    printer: Printer, arguments: Iterable[BlockArgument], values: Iterable[SSAValue]
) -> None:
    with printer.in_parens():
        pairs = zip(arguments, values, strict=True)
        printer.print_list(pairs, lambda pair: print_assignment(printer, *pair))


def parse_induction_variables(parser: Parser) -> list[Parser.Argument]:
    """Reads `(%i, ...)`, which are indices."""
    return parser.parse_comma_separated_list(
        parser.Delimiter.PAREN,
        lambda: parser.parse_argument(expect_type=False).resolve(IndexType()),
    )
