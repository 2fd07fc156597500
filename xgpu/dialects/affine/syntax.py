"""Pieces of syntax that several affine ops share."""

import re
from collections.abc import Sequence
from typing import TypeVar
from weakref import WeakSet

from xdsl.dialects import affine
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr
from xdsl.parser import Parser
from xdsl.printer import Printer

from xgpu.xdsl_extras.affine.text import format_expr
from xgpu.xdsl_extras.definition.op_syntax import print_values, terminated

_OpT = TypeVar("_OpT", bound=Operation)
_WRITTEN_IN_NEW_SYNTAX = WeakSet[Operation]()


def mark_new_syntax(op: _OpT) -> _OpT:
    """Notes that the op was written in a form that xDSL lacks, so that it prints in that form."""
    _WRITTEN_IN_NEW_SYNTAX.add(op)
    return op


def has_new_syntax(op: Operation) -> bool:
    return op in _WRITTEN_IN_NEW_SYNTAX


def parse_index_literal(parser: Parser) -> int:
    start = parser.pos
    if abs(value := parser.parse_integer(allow_boolean=False)) >= 2**63:
        parser.raise_error("constant too large for index", start)
    return value


def parse_dims_and_symbols(parser: Parser) -> tuple[list[SSAValue], list[SSAValue]]:
    """Parses `(%d0, %d1)[%s0]`."""

    def values(delimiter: Parser.Delimiter) -> list[SSAValue]:
        parsed = parser.parse_optional_comma_separated_list(
            delimiter, lambda: parser.parse_operand(IndexType())
        )
        return list(parsed or ())

    return values(Parser.Delimiter.PAREN), values(Parser.Delimiter.SQUARE)


def print_dims_and_symbols(printer: Printer, operands: Sequence[SSAValue], num_dims: int) -> None:
    with printer.in_parens():
        print_values(printer, operands[:num_dims])
    if symbols := operands[num_dims:]:
        with printer.in_square_brackets():
            print_values(printer, symbols)


def print_expr_of_values(
    printer: Printer, expr: AffineExpr, operands: Sequence[SSAValue], num_dims: int
) -> None:
    """Prints `%i + symbol(%n)`."""
    text = format_expr(expr, lambda i: f"%{i}", lambda i: f"symbol(%{num_dims + i})")
    for position, piece in enumerate(re.split(r"%(\d+)", text)):
        if position % 2:
            printer.print_ssa_value(operands[int(piece)])
        else:
            printer.print_string(piece)


def parse_body(parser: Parser, arguments: Sequence[Parser.Argument] | None = None) -> Region:
    """Parses a region whose final `affine.yield` may be left out."""
    region = parser.parse_optional_region(arguments or None)
    if region is None:
        parser.raise_error("expected '{' to begin a region")
    return terminated(region, affine.YieldOp.get())


def print_body(printer: Printer, region: Region, *, print_yield: bool) -> None:
    printer.print_string(" ")
    printer.print_region(
        region,
        print_entry_block_args=False,
        print_empty_block=False,
        print_block_terminators=print_yield,
    )
