"""Layouts in the IR. A vector's type has no place for one, so an op anchors it."""

from contextlib import suppress
from itertools import accumulate
from operator import mul
from typing import ClassVar

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Data, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.hardware.layouts import Digit, Digits, Layout

_LEVELS = Layout._fields[1:]
_MAX_THREADS, _MAX_REGISTERS = 1024, 65536
_MAX_NUMBER = _MAX_THREADS * _MAX_REGISTERS


@irdl_attr_definition
class LayoutAttr(Data[Layout]):
    """`#tile.layout<(m, n), registers = [2 : n], lanes = [4 : 2 * n, 8 : m], subgroups = [4 : 0]>`

    Each digit is its size and how far a step of it moves. One that moves by 0 holds copies.
    """

    name = "tile.layout"

    def verify(self) -> None:
        layout = self.data
        for what, digits, limit in (
            ("threads", layout.threads, _MAX_THREADS),
            ("registers", layout.registers, _MAX_REGISTERS),
        ):
            # The first product past the limit ends it, so huge sizes cost no time.
            if any(total > limit for total in accumulate((x.size for x in digits), mul)):
                raise VerifyException(f"a layout may have at most {limit} {what}")
        if any(x.dim is None and x.size > 1 for x in layout.registers):
            raise VerifyException("only lanes and subgroups can hold copies, and registers cannot")
        if not layout.is_dense():
            raise VerifyException(
                "a layout must leave no gap and hold no element twice: along each dimension, one"
                " digit moves by 1 and each other as far as those with smaller steps reach"
            )

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Layout:
        levels: dict[str, Digits] = {}
        with parser.in_angle_brackets():
            dims: dict[str, int] = {}
            parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: _declare_dim(parser, dims)
            )
            while parser.parse_optional_punctuation(","):
                start, level = parser.pos, parser.parse_identifier()
                if level not in _LEVELS or level in levels:
                    parser.raise_error(f"expected each of {', '.join(_LEVELS)} at most once", start)
                parser.parse_punctuation("=")
                digits = parser.parse_comma_separated_list(
                    parser.Delimiter.SQUARE, lambda: _parse_digit(parser, dims)
                )
                levels[level] = tuple(digits)
        return Layout(len(dims), **levels)

    def print_parameter(self, printer: Printer) -> None:
        parts = [f"({', '.join(f'd{dim}' for dim in range(self.data.rank))})"]
        for level, digits in zip(_LEVELS, self.data[1:], strict=True):
            if digits:
                parts.append(f"{level} = [{', '.join(map(_spelling, digits))}]")
        printer.print_string(f"<{', '.join(parts)}>")


def _declare_dim(parser: AttrParser, dims: dict[str, int]) -> None:
    start, name = parser.pos, parser.parse_identifier()
    if name in dims:
        parser.raise_error(f"the dimension '{name}' is named twice", start)
    dims[name] = len(dims)


def _parse_digit(parser: AttrParser, dims: dict[str, int]) -> Digit:
    start, size = parser.pos, _parse_optional_number(parser)
    if not size:
        parser.raise_error("expected a digit that counts to 1 at least, such as '4 : 2 * n'", start)
    parser.parse_punctuation(":")
    stride = _parse_optional_number(parser)
    if stride == 0:
        return Digit(size)
    if stride is not None:
        parser.parse_punctuation("*")
    start, dim = parser.pos, parser.parse_identifier()
    if dim not in dims:
        parser.raise_error(f"'{dim}' is not one of the layout's dimensions", start)
    return Digit(size, dims[dim], stride or 1)


def _parse_optional_number(parser: AttrParser) -> int | None:
    start = parser.pos
    with suppress(ValueError):  # Python refuses thousands of decimal digits.
        number = parser.parse_optional_integer(allow_boolean=False, allow_negative=False)
        if number is None or number <= _MAX_NUMBER:
            return number
    parser.raise_error(f"a number in a layout may be at most {_MAX_NUMBER}", start)


def _spelling(digit: Digit) -> str:
    factor = "" if digit.stride == 1 else f"{digit.stride} * "
    return f"{digit.size} : {0 if digit.dim is None else f'{factor}d{digit.dim}'}"


@irdl_op_definition
class ToLayoutOp(IRDLOperation):
    """The same vector, held in this layout, which is repeated to cover it."""

    name = "tile.to_layout"

    T: ClassVar = VarConstraint("T", base(VectorType))

    source = operand_def(T)
    layout = prop_def(LayoutAttr)
    result = result_def(T)

    traits = traits_def(Pure())

    assembly_format = "$source `,` qualified($layout) attr-dict `:` type($result)"

    def __init__(self, source: SSAValue | Operation, layout: Layout):
        super().__init__(
            operands=[source],
            result_types=[SSAValue.get(source).type],
            properties={"layout": LayoutAttr(layout)},
        )

    def verify_(self) -> None:
        if (rank := self.result.type.get_num_dims()) != self.layout.data.rank:
            raise VerifyException(f"expected a layout of rank {rank}")
