"""The prefetch and the asynchronous copy, with affine subscripts."""

from abc import ABC
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple, Self, cast

from xdsl.dialects.builtin import AffineMapAttr, IndexType, MemRefType
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import IRDLOperation, attr_def, irdl_op_definition, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.affine.syntax import print_expr_of_values
from xgpu.dialects.memref.hints import Prefetch
from xgpu.xdsl_extras.definition.op_syntax import print_types
from xgpu.xdsl_extras.parser.affine import SSAExpressions


class Place(NamedTuple):
    """`%buffer[%i + 1, symbol(%n)]`"""

    buffer: SSAValue
    map: AffineMap
    indices: Sequence[SSAValue]

    def verify(self, name: str) -> None:
        if not isinstance(type := self.buffer.type, MemRefType):
            raise VerifyException(f"expected {name} to be of memref type")
        if len(self.map.results) != type.get_num_dims():
            raise VerifyException("affine map num results must equal memref rank")
        if len(self.indices) != self.map.num_dims + self.map.num_symbols:
            raise VerifyException("incorrect number of operands")

    def print_subscripts(self, printer: Printer) -> None:
        printer.print_list(
            self.map.results,
            lambda expr: print_expr_of_values(printer, expr, self.indices, self.map.num_dims),
        )


def _parse_subscripts(parser: Parser) -> tuple[Sequence[SSAValue], AffineMapAttr]:
    subscripts = SSAExpressions(parser)
    map = subscripts.map_of(
        parser.parse_comma_separated_list(parser.Delimiter.SQUARE, subscripts.parse)
    )
    return subscripts.operands, AffineMapAttr(map)


@irdl_op_definition
class PrefetchOp(Prefetch):
    """Asks for an element to be brought into a cache."""

    name = "affine.prefetch"

    map = prop_def(AffineMapAttr)

    def places(self) -> Iterator[Place]:
        yield Place(self.memref, self.map.data, self.indices)

    def verify_(self) -> None:
        self.verify_locality()
        next(self.places()).verify("the operand")

    @classmethod
    def parse_subscripts(cls, parser: Parser) -> tuple[Sequence[SSAValue], dict[str, Attribute]]:
        indices, map = _parse_subscripts(parser)
        return indices, {"map": map}

    def print_subscripts(self, printer: Printer) -> None:
        next(self.places()).print_subscripts(printer)


class DmaOp(IRDLOperation, ABC):
    """Its operands are those of each place, and then the counts."""

    PLACES: ClassVar[dict[str, str]]
    """The attribute that holds each one's map, and what errors call it."""
    COUNTS: ClassVar[tuple[int, ...]]

    values = var_operand_def()
    tag_map = attr_def(AffineMapAttr)

    def places(self) -> Iterator[Place]:
        start = 0
        for key in self.PLACES:
            map = cast(AffineMapAttr, self.attributes[key]).data
            end = start + 1 + map.num_dims + map.num_symbols
            if end > len(self.values):
                raise VerifyException("incorrect number of operands")
            yield Place(self.values[start], map, self.values[start + 1 : end])
            start = end

    @property
    def counts(self) -> Sequence[SSAValue]:
        return self.values[sum(1 + len(place.indices) for place in self.places()) :]

    def verify_(self) -> None:
        for place, name in zip(self.places(), self.PLACES.values(), strict=True):
            place.verify(f"DMA {name}")
        if len(self.counts) not in self.COUNTS:
            raise VerifyException("incorrect number of operands")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        values, buffers, maps = list[SSAValue](), list[SSAValue](), dict[str, Attribute]()
        for key in cls.PLACES:
            buffers.append(parser.parse_operand())
            indices, maps[key] = _parse_subscripts(parser)
            values += (buffers[-1], *indices)
            parser.parse_punctuation(",")
        start = parser.pos
        counts = parser.parse_comma_separated_list(
            parser.Delimiter.NONE, lambda: parser.parse_operand(IndexType())
        )
        if len(counts) not in cls.COUNTS:
            parser.raise_error("expected two stride related operands", start)
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        if types != [each.type for each in buffers]:
            parser.raise_error("expected the type of each memref", start)
        return cls.create(operands=[*values, *counts], attributes=maps)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        for place in self.places():
            printer.print_ssa_value(place.buffer)
            with printer.delimited("[", "], "):
                place.print_subscripts(printer)
        printer.print_list(self.counts, printer.print_ssa_value)
        printer.print_string(" : ")
        print_types(printer, (place.buffer.type for place in self.places()))


@irdl_op_definition
class DmaStartOp(DmaOp):
    """Starts a copy of a number of elements, with a stride and the elements in each if given."""

    name = "affine.dma_start"
    PLACES: ClassVar = {"src_map": "source", "dst_map": "destination", "tag_map": "tag"}
    COUNTS: ClassVar = (1, 3)

    src_map = attr_def(AffineMapAttr)
    dst_map = attr_def(AffineMapAttr)


@irdl_op_definition
class DmaWaitOp(DmaOp):
    """Waits for the copy that has this tag."""

    name = "affine.dma_wait"
    PLACES: ClassVar = {"tag_map": "tag"}
    COUNTS: ClassVar = (1,)
