"""Ops that compute indices."""

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects import affine
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    BoolAttr,
    DenseArrayBase,
    IndexType,
    UnitAttr,
    i64,
)
from xdsl.dialects.utils import (
    get_dynamic_index_list,
    print_dynamic_index_list,
    split_dynamic_index_list,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.affine.syntax import (
    parse_dims_and_symbols,
    parse_index_literal,
    print_dims_and_symbols,
)
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import print_types, print_values

_COUNT_MISMATCH = "operand count and affine map dimension and symbol count must match"


class _MapApplication(IRDLOperation):
    """The syntax `#map(%d0)[%s0]`, and the rules that go with it."""

    @property
    def _map(self) -> AffineMapAttr:
        map = self.properties["map"]
        assert isinstance(map, AffineMapAttr)
        return map

    def needs_extension(self) -> bool:
        # xDSL's printer would drop them.
        return bool(self.attributes)

    def verify_(self) -> None:
        map = self._map.data
        if len(self.operands) != map.num_dims + map.num_symbols:
            raise VerifyException(_COUNT_MISMATCH)
        if isinstance(self, affine.ApplyOp) and len(map.results) != 1:
            raise VerifyException("mapping must produce one value")
        if not map.results:
            raise VerifyException("affine map expect at least one result")

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        start = parser.pos
        if not isinstance(map := parser.parse_attribute(), AffineMapAttr):
            parser.raise_error("Expected affine map attr", start)
        dims, symbols = parse_dims_and_symbols(parser)
        if len(dims) + len(symbols) != map.data.num_dims + map.data.num_symbols:
            parser.raise_error(f"'{cls.name}' op {_COUNT_MISMATCH}", start)
        return cls.create(
            operands=[*dims, *symbols],
            result_types=[IndexType()],
            properties={"map": map},
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self._map)
        print_dims_and_symbols(printer, self.operands, self._map.data.num_dims)
        printer.print_op_attributes(self.attributes)


@op_extension
class ApplyOp(_MapApplication, affine.ApplyOp):
    """The value of a map with one result: `affine.apply #map(%i)[%n]`."""


@op_extension
class MinOp(_MapApplication, affine.MinOp):
    """The least result of a map: `affine.min #map(%i)[%n]`."""


@irdl_op_definition
class MaxOp(_MapApplication):
    """The greatest result of a map: `affine.max #map(%i)[%n]`."""

    name = "affine.max"

    arguments = var_operand_def(IndexType)
    result = result_def(IndexType)
    map = prop_def(AffineMapAttr)

    traits = traits_def(Pure())

    def __init__(self, map_operands: Sequence[SSAValue | Operation], affine_map: AffineMapAttr):
        super().__init__(
            operands=[map_operands], properties={"map": affine_map}, result_types=[IndexType()]
        )


@irdl_op_definition
class DelinearizeIndexOp(IRDLOperation):
    """Splits a row-major index: `affine.delinearize_index %i into (4, %n) : index, index`.

    The outermost extent has no effect on the results, and may be left out.
    """

    name = "affine.delinearize_index"

    linear_index = operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    multi_index = var_result_def(IndexType)
    static_basis = prop_def(DenseArrayBase.constr(i64))

    traits = traits_def(Pure())

    def __init__(
        self, linear_index: SSAValue, basis: Sequence[SSAValue | int], has_outer_bound: bool = True
    ):
        static, dynamic = split_dynamic_index_list(basis, DYNAMIC_INDEX)
        super().__init__(
            operands=[linear_index, dynamic],
            result_types=[[IndexType()] * (len(basis) + (not has_outer_bound))],
            properties={"static_basis": DenseArrayBase.from_list(i64, static)},
        )

    @property
    def inner_basis(self) -> list[SSAValue | int]:
        """The extent of every result but the first."""
        return _inner_basis(self, len(self.multi_index))

    def verify_(self) -> None:
        static = self.static_basis.get_values()
        if not self.multi_index or len(self.multi_index) - len(static) not in (0, 1):
            raise VerifyException(
                "should return an index for each basis element and up to one extra index"
            )
        _verify_dynamic_basis(self)
        if any(extent <= 0 and extent != DYNAMIC_INDEX for extent in static):
            raise VerifyException("no basis element may be statically non-positive")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        linear_index = parser.parse_operand(IndexType())
        parser.parse_keyword("into")
        basis = _parse_basis(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        static, dynamic = split_dynamic_index_list(basis, DYNAMIC_INDEX)
        return cls.create(
            operands=[linear_index, *dynamic],
            result_types=types,
            properties={"static_basis": DenseArrayBase.from_list(i64, static)},
            attributes=attributes,
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.linear_index)
        printer.print_string(" into ")
        _print_basis_and_types(printer, self)


@irdl_op_definition
class LinearizeIndexOp(IRDLOperation):
    """Joins indices in row-major order: `affine.linearize_index [%i, %j] by (4, %n) : index`.

    `disjoint` promises that each index is within its extent.
    """

    name = "affine.linearize_index"

    multi_index = var_operand_def(IndexType)
    dynamic_basis = var_operand_def(IndexType)
    linear_index = result_def(IndexType)
    static_basis = prop_def(DenseArrayBase.constr(i64))
    disjoint = prop_def(UnitAttr | BoolAttr, default_value=BoolAttr.from_bool(False))

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    def __init__(
        self,
        multi_index: Sequence[SSAValue],
        basis: Sequence[SSAValue | int],
        disjoint: bool = False,
    ):
        static, dynamic = split_dynamic_index_list(basis, DYNAMIC_INDEX)
        super().__init__(
            operands=[multi_index, dynamic],
            result_types=[IndexType()],
            properties={
                "static_basis": DenseArrayBase.from_list(i64, static),
                "disjoint": UnitAttr() if disjoint else BoolAttr.from_bool(False),
            },
        )

    @property
    def inner_basis(self) -> list[SSAValue | int]:
        """The extent of every index but the first."""
        return _inner_basis(self, len(self.multi_index))

    def verify_(self) -> None:
        if not self.multi_index or len(self.multi_index) - len(self.static_basis) not in (0, 1):
            raise VerifyException(
                "should be passed a basis element for each index except possibly the first"
            )
        _verify_dynamic_basis(self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        disjoint = parser.parse_optional_keyword("disjoint") is not None
        multi_index = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parser.parse_operand(IndexType())
        )
        parser.parse_keyword("by")
        op = cls(multi_index, _parse_basis(parser), disjoint)
        op.attributes |= parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        parser.parse_keyword("index")
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" " if self.disjoint == BoolAttr.from_bool(False) else " disjoint ")
        with printer.in_square_brackets():
            print_values(printer, self.multi_index)
        printer.print_string(" by ")
        _print_basis_and_types(printer, self)


_BasisOp = DelinearizeIndexOp | LinearizeIndexOp


def _inner_basis(op: _BasisOp, rank: int) -> list[SSAValue | int]:
    basis = get_dynamic_index_list(op.static_basis.get_values(), op.dynamic_basis, DYNAMIC_INDEX)
    return basis[1:] if len(basis) == rank else basis


def _verify_dynamic_basis(op: _BasisOp) -> None:
    if op.static_basis.get_values().count(DYNAMIC_INDEX) != len(op.dynamic_basis):
        raise VerifyException("mismatch between dynamic and static basis")


def _parse_basis(parser: Parser) -> list[SSAValue | int]:
    def extent() -> SSAValue | int:
        return parser.parse_optional_operand(IndexType()) or parse_index_literal(parser)

    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, extent)


def _print_basis_and_types(printer: Printer, op: _BasisOp) -> None:
    print_dynamic_index_list(
        printer,
        DYNAMIC_INDEX,
        op.dynamic_basis,
        op.static_basis.get_values(),
        delimiter=Parser.Delimiter.PAREN,
    )
    printer.print_op_attributes(op.attributes)
    printer.print_string(" : ")
    print_types(printer, op.result_types)
