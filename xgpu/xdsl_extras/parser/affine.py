"""The layer of the parser that reads MLIR's whole grammar of affine expressions, maps and sets."""

from collections.abc import Callable
from contextlib import suppress

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineBinaryOpKind as Kind
from xdsl.ir.affine import (
    AffineConstantExpr,
    AffineConstraintExpr,
    AffineConstraintKind,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSet,
    AffineSymExpr,
)
from xdsl.parser import Parser
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xgpu.xdsl_extras.affine.expressions import binary, is_symbolic
from xgpu.xdsl_extras.affine.text import LOWEST_INDEX

_PRODUCTS = {kind.get_token(): kind for kind in Kind if kind is not Kind.Add}
_MAX_OPERATORS = 1000
"""In one expression, which xDSL hashes, compares and prints by recursion."""
_ZERO = AffineConstantExpr(0)
_MINUS_ONE = AffineConstantExpr(-1)


class AffineSyntax(Parser):
    """A parser that also reads symbolic factors and divisors, such as `d0 * s0`."""

    mlir_affine_forms: bool = False
    """Whether to build expressions by MLIR's rules. xDSL's turn `(d0 + d1) * 4` into a sum."""

    def parse_affine_map(self) -> AffineMap:
        expressions = _NamedExpressions(self)
        self.parse_punctuation("->")
        results = self.parse_comma_separated_list(self.Delimiter.PAREN, expressions.parse)
        return AffineMap(expressions.num_dims, expressions.num_symbols, tuple(results))

    def parse_affine_set(self) -> AffineSet:
        expressions = _NamedExpressions(self)
        self.parse_punctuation(":")
        constraints = self.parse_comma_separated_list(
            self.Delimiter.PAREN, expressions.parse_constraint
        )
        if self.mlir_affine_forms and not constraints:
            constraints = [AffineConstraintExpr(AffineConstraintKind.eq, _ZERO, _ZERO)]
        return AffineSet(expressions.num_dims, expressions.num_symbols, tuple(constraints))


class _Expressions:
    def __init__(self, parser: Parser, parse_variable: Callable[[], AffineExpr | None]):
        self._parser = parser
        self._parse_variable = parse_variable
        self._mlir_forms = isinstance(parser, AffineSyntax) and parser.mlir_affine_forms
        self._operators = 0

    def parse(self) -> AffineExpr:
        self._operators = 0
        return self._parse_sum()

    def _parse_sum(self) -> AffineExpr:
        total = self._parse_product()
        while True:
            if self._parser.parse_optional_punctuation("+"):
                total = self._build(Kind.Add, total, self._parse_product())
            elif self._parser.parse_optional_punctuation("-"):
                total = self._subtract(total, self._parse_product())
            else:
                return total

    def parse_constraint(self) -> AffineConstraintExpr:
        parser = self._parser
        lhs = self.parse()
        relation = parser._current_token.text
        if relation in ("<", "=", ">"):
            parser._consume_token()
        if relation not in ("<", "=", ">") or not parser.parse_optional_punctuation("="):
            parser.raise_error(
                "expected '== affine-expr' or '>= affine-expr' at end of affine constraint"
            )
        kind, rhs = AffineConstraintKind(f"{relation}="), self.parse()
        if self._mlir_forms and kind is AffineConstraintKind.le:
            kind, lhs, rhs = AffineConstraintKind.ge, rhs, lhs
        return AffineConstraintExpr(kind, self._subtract(lhs, rhs), _ZERO, canonicalize=False)

    def _parse_product(self) -> AffineExpr:
        product = self._parse_factor()
        while kind := _PRODUCTS.get(self._parser._current_token.text):
            operator = self._parser._consume_token()
            rhs = self._parse_factor()
            if not is_symbolic(rhs) and not (kind is Kind.Mul and is_symbolic(product)):
                culprit = (
                    "at least one of the multiply operands"
                    if kind is Kind.Mul
                    else f"right operand of {operator.text}"
                )
                self._parser.raise_error(
                    f"non-affine expression: {culprit} has to be either a constant or symbolic",
                    operator.span,
                )
            product = self._build(kind, product, rhs)
        return product

    def _parse_factor(self) -> AffineExpr:
        parser = self._parser
        if parser.parse_optional_punctuation("-"):
            if parser.parse_optional_characters(str(-LOWEST_INDEX)):  # As xDSL prints it.
                return AffineConstantExpr(LOWEST_INDEX)
            return self._build(Kind.Mul, self._parse_factor(), _MINUS_ONE)
        if parser.parse_optional_punctuation("("):
            inner = self._parse_sum()
            parser.parse_punctuation(")")
            return inner
        if literal := parser._parse_optional_token(MLIRTokenKind.INTEGER_LIT):
            value = literal.kind.get_int_value(literal.span)
            if value >= 2**63:
                parser.raise_error("constant too large for index", literal.span)
            return AffineConstantExpr(value)
        return parser.expect(self._parse_variable, "expected affine expression")

    def _subtract(self, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
        return self._build(Kind.Add, lhs, self._build(Kind.Mul, rhs, _MINUS_ONE))

    def _build(self, kind: Kind, lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
        self._operators += 1
        if self._operators > _MAX_OPERATORS:
            self._parser.raise_error(f"affine expression has more than {_MAX_OPERATORS} operators")
        if not self._mlir_forms:
            with suppress(NotImplementedError, ZeroDivisionError):
                return AffineExpr.binary(kind, lhs, rhs)
        return binary(kind, lhs, rhs)


class _NamedExpressions(_Expressions):
    """Expressions over the variables of a `(d0, d1)[s0]` header, which is parsed at once."""

    def __init__(self, parser: Parser):
        super().__init__(parser, self._parse_name)
        self._variables: dict[str, AffineExpr] = {}
        parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: self._declare(AffineDimExpr(len(self._variables)))
        )
        self.num_dims = len(self._variables)
        parser.parse_optional_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: self._declare(AffineSymExpr(self.num_symbols))
        )

    @property
    def num_symbols(self) -> int:
        return len(self._variables) - self.num_dims

    def _declare(self, variable: AffineExpr) -> None:
        name = self._parser._parse_token(MLIRTokenKind.BARE_IDENT, "expected bare identifier")
        if name.text in self._variables:
            self._parser.raise_error(f"redefinition of identifier '{name.text}'", name.span)
        self._variables[name.text] = variable

    def _parse_name(self) -> AffineExpr | None:
        if (name := self._parser._parse_optional_token(MLIRTokenKind.BARE_IDENT)) is None:
            return None
        if name.text not in self._variables:
            self._parser.raise_error("use of undeclared identifier", name.span)
        return self._variables[name.text]


class SSAExpressions(_Expressions):
    """Expressions written over values, as in `%i + symbol(%n) * 2`, that share their operands."""

    def __init__(self, parser: Parser):
        super().__init__(parser, self._parse_value)
        self._dims: dict[SSAValue, int] = {}
        self._symbols: dict[SSAValue, int] = {}

    def map_of(self, results: list[AffineExpr]) -> AffineMap:
        return AffineMap(len(self._dims), len(self._symbols), tuple(results))

    @property
    def operands(self) -> tuple[SSAValue, ...]:
        return (*self._dims, *self._symbols)

    def _parse_value(self) -> AffineExpr | None:
        parser = self._parser
        if parser.parse_optional_keyword("symbol"):
            with parser.in_parens():
                value = parser.parse_operand(IndexType())
            return AffineSymExpr(self._symbols.setdefault(value, len(self._symbols)))
        if (value := parser.parse_optional_operand(IndexType())) is not None:
            return AffineDimExpr(self._dims.setdefault(value, len(self._dims)))
        return None
