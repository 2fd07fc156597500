"""`linalg.generic`, which every other structured op is short for."""

from typing import Self

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    DictionaryAttr,
    StringAttr,
)
from xdsl.dialects.linalg import ops as stock
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType, IteratorTypeAttr
from xdsl.ir import Attribute
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.linalg.operands import verify_outputs
from xgpu.dialects.linalg.syntax import (
    parse_operands,
    parse_results,
    parse_trailing_attributes,
)
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import print_arrow_types, print_typed_values


def _iterator_type(entry: Attribute) -> Attribute:
    if isinstance(entry, StringAttr) and entry.data in list(IteratorType):
        return IteratorTypeAttr(IteratorType(entry.data))
    return entry


@op_extension
class GenericOp(stock.GenericOp):
    """Runs its body at every point of the loops, on the elements that the maps pick."""

    def needs_extension(self) -> bool:
        try:
            verify_outputs(self, self.outputs, self.body.block)
        except VerifyException:
            return True
        return False

    def verify_(self) -> None:
        LinalgStructuredOperation.verify_(self)
        verify_outputs(self, self.outputs, self.body.block)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        traits = parser.parse_optional_attribute()
        entries = dict(traits.data) if isinstance(traits, DictionaryAttr) else {}
        if not isa(entries.get("indexing_maps"), ArrayAttr[AffineMapAttr]):
            parser.raise_error("Expected indexing_maps for linalg.generic", start)
        if not isa(iterators := entries.get("iterator_types"), ArrayAttr):
            parser.raise_error("Expected iterator_types for linalg.generic", start)
        entries["iterator_types"] = ArrayAttr(map(_iterator_type, iterators))
        own = cls.get_irdl_definition().properties
        properties = {key: entries.pop(key) for key in own if key in entries}
        operands = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        entries |= parse_trailing_attributes(parser)
        return cls.build(
            operands=operands,
            properties=properties,
            attributes=entries,
            regions=[parser.parse_region()],
            result_types=[parse_results(parser)],
        )

    def print(self, printer: Printer) -> None:
        traits = {k: v for k, v in self.properties.items() if k != "operandSegmentSizes"}
        traits["iterator_types"] = ArrayAttr(StringAttr(str(i.data)) for i in self.iterator_types)
        printer.print_op_attributes(traits)
        print_typed_values(printer, " ins", self.inputs)
        print_typed_values(printer, " outs", self.outputs)
        if self.attributes:
            printer.print_string(" attrs = ")
            printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        printer.print_region(self.body)
        print_arrow_types(printer, self.result_types)
