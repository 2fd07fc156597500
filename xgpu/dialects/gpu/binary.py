"""`gpu.binary`: device code that has been compiled. xgpu keeps it, and never looks inside."""

from typing import Self

from xdsl.dialects.builtin import ArrayAttr, NoneAttr, SymbolNameConstraint
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    traits_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.records import RecordAttr, record_attribute

KernelMetadataAttr = record_attribute("gpu.kernel_metadata", "A kernel's name, type and resources.")
KernelTableAttr = record_attribute("gpu.kernel_table", "The kernels of an object.")

_FORMATS = (None, "offload", "assembly", "bin", "fatbin")


@irdl_attr_definition
class ObjectAttr(RecordAttr):
    """Code for one target: `#gpu.object<#nvvm.target, assembly = "...">`."""

    name = "gpu.object"

    def verify(self) -> None:
        keys = [key for key, _ in self.data.entries] if self.data else []
        if len(keys) < 2 or keys[0] is not None or keys[-1] not in _FORMATS:
            raise VerifyException("expected a target, and last the object in one of its formats")


@irdl_attr_definition
class SelectObjectAttr(ParametrizedAttribute):
    """Picks an object by its number or its target; by default, the first."""

    name = "gpu.select_object"

    target: Attribute

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> list[Attribute]:
        return [NoneAttr() if (target := _parse_in_brackets(parser)) is None else target]

    def print_parameters(self, printer: Printer) -> None:
        if not isinstance(self.target, NoneAttr):
            with printer.in_angle_brackets():
                printer.print_attribute(self.target)


def _parse_in_brackets(parser: AttrParser) -> Attribute | None:
    if parser.parse_optional_punctuation("<") is None:
        return None
    attribute = parser.parse_attribute()
    parser.parse_punctuation(">")
    return attribute


_FIRST = SelectObjectAttr(NoneAttr())


@irdl_op_definition
class BinaryOp(IRDLOperation):
    """The compiled forms of one `gpu.module`."""

    name = "gpu.binary"

    sym_name = prop_def(SymbolNameConstraint())
    offloading_handler = opt_prop_def(prop_name="offloadingHandler")
    objects = prop_def(ArrayAttr[ObjectAttr])

    traits = traits_def(SymbolOpInterface())

    def verify_(self) -> None:
        if not self.objects.data:
            raise VerifyException(
                "attribute 'objects' failed to satisfy constraint: an array of GPU object "
                "attributes with at least 1 elements"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, handler = parser.parse_symbol_name(), _parse_in_brackets(parser) or _FIRST
        attributes, objects = parser.parse_optional_attr_dict(), parser.parse_attribute()
        properties = {"sym_name": name, "offloadingHandler": handler, "objects": objects}
        return cls.create(properties=properties, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name.data)
        printer.print_string(" ")
        if (handler := self.offloading_handler or _FIRST) != _FIRST:
            with printer.in_angle_brackets():
                printer.print_attribute(handler)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" ")
        printer.print_attribute(self.objects)
