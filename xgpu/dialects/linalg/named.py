"""What named ops have in common: one output, and a body that follows from the operand types."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Self

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation, NamedOperation
from xdsl.ir import Attribute, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.linalg.attributes import TypeFn, TypeFnAttr
from xgpu.dialects.linalg.bodies import UnsupportedTypes, body_of
from xgpu.dialects.linalg.operands import scalar_type, tensor_types, verify_outputs
from xgpu.dialects.linalg.syntax import (
    parse_operands,
    parse_results,
    parse_trailing_attributes,
)
from xgpu.xdsl_extras.definition.op_syntax import print_arrow_types, print_typed_values

Properties = Mapping[str, Attribute | None]

_NOT_IN_DICTIONARY = ("kind", "indexing_maps", "operandSegmentSizes")


def casts_unsigned(properties: Properties) -> bool:
    return properties.get("cast") == TypeFnAttr(TypeFn.CAST_UNSIGNED)


def maps_attr(maps: Sequence[AffineMap]) -> ArrayAttr[AffineMapAttr]:
    return ArrayAttr(map(AffineMapAttr, maps))


class NamedOp(NamedOperation, ABC):
    """`(kind=KIND)? (indexing_maps = [...])? {...} ins(...) outs(...) (-> TYPE)?`"""

    def __init__(
        self,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        res: Sequence[Attribute] | None = None,
        attributes: Mapping[str, Attribute] | None = None,
        **properties: Attribute | None,
    ):
        NamedOperation.__init__(
            self,
            inputs,
            outputs,
            [tensor_types(outputs) if res is None else res],
            properties,
            attributes,
            self.get_hidden_region(inputs, outputs, properties),
        )
        if "indexing_maps" in self.get_irdl_definition().properties:
            # MLIR reads the generic form only if it spells out the default maps.
            self.properties.setdefault("indexing_maps", self.get_indexing_maps())

    @classmethod
    @abstractmethod
    def num_inputs(cls, properties: Properties) -> int: ...

    @classmethod
    @abstractmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        """Builds the output's new element from one element of each operand."""

    @classmethod
    def get_hidden_region(
        cls,
        inputs: Sequence[SSAValue],
        outputs: Sequence[SSAValue],
        properties: Properties | None = None,
    ) -> Region:
        return body_of((*inputs, *outputs), lambda *args: cls.compute(properties or {}, *args))

    def get_indexing_maps(self) -> ArrayAttr[AffineMapAttr]:
        given = self.properties.get("indexing_maps")
        if isa(given, ArrayAttr[AffineMapAttr]):
            return given
        return maps_attr(self.get_default_indexing_maps())

    def has_default_maps(self) -> bool:
        return self.get_indexing_maps() == maps_attr(self.get_default_indexing_maps())

    def needs_extension(self) -> bool:
        is_printed_as_in_mlir = self.PRINT_ATTRS_IN_FRONT or not self.attributes
        is_mixed = len(set(map(scalar_type, self.operands))) > 1
        has_other_results = list(self.result_types) != tensor_types(self.outputs)
        return (
            is_mixed or has_other_results or not (is_printed_as_in_mlir and self.has_default_maps())
        )

    def verify_own_properties(self) -> None:
        """Checks what the indexing maps are made from, before anything asks for them."""

    def verify_(self) -> None:
        self._verify_operand_counts(self.inputs, self.outputs, self.properties)
        self.verify_own_properties()
        LinalgStructuredOperation.verify_(self)
        verify_outputs(self, self.outputs, self.body.block)

    @classmethod
    def _verify_operand_counts(
        cls, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue], properties: Properties
    ) -> None:
        if (len(inputs), len(outputs)) != (cls.num_inputs(properties), 1):
            raise VerifyException(
                f"expected {cls.num_inputs(properties)} input(s) and 1 output, but got "
                f"{len(inputs)} and {len(outputs)}"
            )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        own = cls.get_irdl_definition().properties
        entries: dict[str, Attribute] = {}
        for key in ("kind", "indexing_maps"):
            if key in own and parser.parse_optional_keyword(key):
                parser.parse_punctuation("=")
                entries[key] = parser.parse_attribute()
        entries |= parser.parse_optional_attr_dict()
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        entries |= parse_trailing_attributes(parser) | parser.parse_optional_attr_dict()
        results = parse_results(parser)
        properties = {key: entries.pop(key) for key in list(entries) if key in own}
        try:
            cls._verify_operand_counts(inputs, outputs, properties)
            return cls(inputs, outputs, results, entries, **properties)
        except (UnsupportedTypes, VerifyException) as error:
            parser.raise_error(f"'{cls.name}' op {error}", start)

    def print(self, printer: Printer) -> None:
        if (kind := self.properties.get("kind")) is not None:
            printer.print_string(" kind=")
            printer.print_attribute(kind)
        if "indexing_maps" in self.properties and not self.has_default_maps():
            printer.print_string(" indexing_maps = ")
            printer.print_attribute(self.properties["indexing_maps"])
        entries = {k: v for k, v in self.properties.items() if k not in _NOT_IN_DICTIONARY}
        entries |= self.attributes
        entries.pop("linalg.memoized_indexing_maps", None)
        printer.print_op_attributes(entries)
        print_typed_values(printer, " ins", self.inputs)
        print_typed_values(printer, " outs", self.outputs)
        print_arrow_types(printer, self.result_types)
