"""The vector ops that multiply two vectors."""

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DictionaryAttr,
    IntegerType,
    Signedness,
    StringAttr,
    VectorType,
)
from xdsl.dialects.vector import CombiningKindAttr, CombiningKindFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.vector.attributes import IteratorType, IteratorTypeAttr
from xgpu.dialects.vector.combining import PureUnlessMasked, can_combine
from xgpu.xdsl_extras.definition.op_syntax import (
    parse_operands,
    parse_type_of,
    print_plain_form,
    with_attr_dict,
)
from xgpu.xdsl_extras.shapes import Dim, dims_of, element_type_of, vector_of

_ADD = CombiningKindAttr(CombiningKindFlag.ADD)
_ITERATORS = {str(iterator): IteratorTypeAttr(iterator) for iterator in IteratorType}


@irdl_op_definition
class ContractionOp(IRDLOperation):
    """Combines `acc` with the products of `lhs` and `rhs` along the reduction loops.

    `indexing_maps` takes the loops to the indices of `lhs`, `rhs` and `acc`. Inputs narrower
    than `acc` are extended first, integers with their sign.
    """

    name = "vector.contract"

    lhs = operand_def(VectorType)
    rhs = operand_def(VectorType)
    acc = operand_def()
    result = result_def()
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    iterator_types = prop_def(ArrayAttr[IteratorTypeAttr])
    kind = prop_def(CombiningKindAttr, default_value=_ADD)

    traits = traits_def(PureUnlessMasked())

    def __init__(
        self,
        lhs: SSAValue | Operation,
        rhs: SSAValue | Operation,
        acc: SSAValue | Operation,
        indexing_maps: Sequence[AffineMap],
        iterator_types: Sequence[IteratorType | str],
        kind: CombiningKindFlag = CombiningKindFlag.ADD,
    ):
        super().__init__(
            operands=[lhs, rhs, acc],
            result_types=[SSAValue.get(acc).type],
            properties={
                "indexing_maps": ArrayAttr(map(AffineMapAttr, indexing_maps)),
                "iterator_types": ArrayAttr(_ITERATORS[IteratorType(i)] for i in iterator_types),
                "kind": CombiningKindAttr(kind),
            },
        )

    @property
    def maps(self) -> tuple[AffineMap, ...]:
        return tuple(attr.data for attr in self.indexing_maps.data)

    @property
    def iterators(self) -> tuple[IteratorType, ...]:
        return tuple(attr.data for attr in self.iterator_types.data)

    def loop_dims(self) -> tuple[Dim, ...]:
        """The extent of each loop, which is also the shape of a mask for this op."""
        lhs, rhs, _ = self._dims_by_loop()
        extents = rhs | lhs
        return tuple(extents[loop] for loop in sorted(extents))

    def _dims_by_loop(self) -> list[dict[int, Dim]]:
        """For each operand, the dimension that each of its loops runs over."""
        loop_count = len(self.iterator_types)
        if len(self.indexing_maps) != 3:
            raise VerifyException("expected an indexing map for each vector operand")
        return [
            _index_operand(index, indexing, dims_of(operand.type), loop_count)
            for index, (indexing, operand) in enumerate(zip(self.maps, self.operands, strict=True))
        ]

    def verify_(self) -> None:
        self._verify_element_types()
        lhs, rhs, acc = self._dims_by_loop()
        iterators = self.iterators
        shared = lhs.keys() & rhs.keys()
        contracted = {loop for loop in shared if iterators[loop] is IteratorType.REDUCTION}
        if not contracted:
            raise VerifyException("expected at least one contracting dimension pair")
        for loop in shared:
            if lhs[loop].size != rhs[loop].size:
                role = "contracting" if loop in contracted else "batch"
                raise VerifyException(f"invalid {role} dimension map")
        extents = rhs | lhs
        if len(extents) != len(iterators):
            raise VerifyException("expected all dimensions to be either a LHS or a RHS dimension")
        is_vector = isinstance(self.acc.type, VectorType)
        if is_vector == (extents.keys() == contracted):
            raise VerifyException("invalid accumulator/result vector shape")
        if self.result.type != self.acc.type or not acc.items() <= extents.items():
            element_type = element_type_of(self.result.type)
            expected = vector_of(element_type, (extents[loop] for loop in acc))
            raise VerifyException(
                f"invalid accumulator/result vector shape, expected: '{expected}'"
            )

    def _verify_element_types(self) -> None:
        lhs, rhs, acc, result = map(element_type_of, (*self.operand_types, self.result.type))
        if lhs != rhs:
            raise VerifyException("failed to verify that lhs and rhs have same element type")
        if acc != result:
            raise VerifyException(
                "failed to verify that third operand acc and result have same element type"
            )
        if isinstance(lhs, IntegerType) and lhs.signedness.data is not Signedness.SIGNLESS:
            raise VerifyException("only supports signless integer types")
        if not can_combine(self.kind.data, result):
            raise VerifyException("unsupported contraction type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        trait = _parse_trait(parser)
        operands = parse_operands(parser)
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start = parser.pos
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        parser.parse_keyword("into")
        # MLIR passes over any types after those of the two operands, such as the accumulator's.
        types[2:] = [parser.parse_type()]
        op = cls.create(
            operands=parser.resolve_operands(operands, types, start),
            result_types=types[-1:],
            properties={name: trait[name] for name in ("indexing_maps", "iterator_types")},
        )
        return with_attr_dict(op, trait | entries)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attr_dict(
            {
                "indexing_maps": self.indexing_maps,
                "iterator_types": ArrayAttr(StringAttr(str(i)) for i in self.iterators),
                "kind": self.kind,
            }
        )
        print_plain_form(printer, self, [self.lhs.type, self.rhs.type])
        printer.print_string(" into ")
        printer.print_attribute(self.result.type)


def _parse_trait(parser: Parser) -> dict[str, Attribute]:
    """Reads the leading dictionary of a contraction, which may be an alias."""
    start = parser.pos
    trait = parser.parse_attribute()
    if not isinstance(trait, DictionaryAttr):
        parser.raise_error("expected a dictionary of indexing_maps and iterator_types", start)
    for name in ("indexing_maps", "iterator_types"):
        if not isinstance(trait.data.get(name), ArrayAttr):
            parser.raise_error(f'expected "{name}" array attribute', start)
    iterators: list[Attribute] = []
    for iterator in cast(ArrayAttr, trait.data["iterator_types"]):
        if not (isinstance(iterator, StringAttr) and iterator.data in _ITERATORS):
            parser.raise_error(f"unexpected iterator_type ({iterator})", start)
        iterators.append(_ITERATORS[iterator.data])
    return {**trait.data, "iterator_types": ArrayAttr(iterators)}


def _index_operand(
    index: int, indexing: AffineMap, dims: tuple[Dim, ...], loop_count: int
) -> dict[int, Dim]:
    expected = f"expected indexing map {index} to"
    if indexing.num_symbols:
        raise VerifyException(f"{expected} have no symbols")
    if indexing.num_dims != loop_count:
        raise VerifyException(f"{expected} have {loop_count} number of inputs")
    if len(indexing.results) != len(dims):
        raise VerifyException(f"{expected} have {len(dims)} number of outputs")
    by_loop = {
        expr.position: dim
        for expr, dim in zip(indexing.results, dims, strict=True)
        if isinstance(expr, AffineDimExpr)
    }
    if len(by_loop) != len(dims):
        raise VerifyException(f"{expected} be a projected permutation of its inputs")
    return by_loop


@irdl_op_definition
class OuterProductOp(IRDLOperation):
    """The product of each element of `lhs` with `rhs`, a vector or a scalar, plus `acc`."""

    name = "vector.outerproduct"

    lhs = operand_def(VectorType)
    rhs = operand_def()
    acc = opt_operand_def(VectorType)
    result = result_def(VectorType)
    kind = prop_def(CombiningKindAttr, default_value=_ADD)

    traits = traits_def(PureUnlessMasked())

    def __init__(
        self,
        lhs: SSAValue | Operation,
        rhs: SSAValue | Operation,
        acc: SSAValue | Operation | None = None,
        kind: CombiningKindFlag = CombiningKindFlag.ADD,
    ):
        super().__init__(
            operands=[lhs, rhs, acc],
            result_types=[_product_type(SSAValue.get(lhs).type, SSAValue.get(rhs).type)],
            properties={"kind": CombiningKindAttr(kind)},
        )

    def verify_(self) -> None:
        lhs, rhs, result = self.lhs.type, self.rhs.type, self.result.type
        if len(dims_of(lhs)) != 1:
            raise VerifyException("expected 1-d vector for operand #1")
        if isinstance(rhs, VectorType) and len(dims_of(rhs)) != 1:
            raise VerifyException("expected 1-d vector for operand #2")
        if element_type_of(rhs) != result.element_type:
            raise VerifyException(
                "failed to verify that rhs operand and result have same element type"
            )
        if result != (expected := _product_type(lhs, rhs)):
            raise VerifyException(f"expected result type to be '{expected}'")
        if self.acc is not None and self.acc.type != result:
            raise VerifyException("expected operand #3 of same type as result type")
        if not can_combine(self.kind.data, result.element_type):
            raise VerifyException("unsupported outerproduct type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parse_operands(parser)
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        lhs = parse_type_of(parser, VectorType, "expected vector type for operand #1")
        parser.parse_punctuation(",")
        rhs = parser.parse_type()
        if len(operands) < 2:
            parser.raise_error("expected at least 2 operands", start)
        result = _product_type(lhs, rhs)
        values = parser.resolve_operands(operands, (lhs, rhs, result)[: len(operands)], start)
        return with_attr_dict(cls.create(operands=values, result_types=[result]), entries)

    def print(self, printer: Printer) -> None:
        shows_kind = self.acc is not None or self.kind != _ADD
        print_plain_form(printer, self, [self.lhs.type, self.rhs.type], shows_kind)


def _product_type(lhs: Attribute, rhs: Attribute) -> VectorType:
    return vector_of(element_type_of(lhs), dims_of(lhs) + dims_of(rhs))
