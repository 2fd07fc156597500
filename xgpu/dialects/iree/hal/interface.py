"""The ops through which a dispatch reads its constants, its buffers and its place in the grid."""

from abc import ABC
from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import (
    AnyFloat,
    ArrayAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    StringAttr,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.alignment import is_power_of_two
from xgpu.dialects.iree.flow import DispatchTensorType, verify_dynamic_dims
from xgpu.dialects.iree.hal.attributes import DESCRIPTOR_FLAGS, DESCRIPTOR_TYPES
from xgpu.dialects.iree.later_spelling import refuse
from xgpu.dialects.iree.syntax import parse_clause, parse_int, parse_optional_clause
from xgpu.xdsl_extras.definition.op_syntax import print_values


def _index(value: int | None) -> IntegerAttr[IndexType] | None:
    return None if value is None else IntegerAttr(value, IndexType())


def _verify_alignment(alignment: IntegerAttr[IndexType] | None) -> None:
    if alignment is not None and not is_power_of_two(alignment):
        raise VerifyException("expected the alignment to be a power of two")


@irdl_op_definition
class InterfaceConstantLoadOp(IRDLOperation):
    """Reads a push constant: `hal.interface.constant.load[0] : i32`."""

    name = "hal.interface.constant.load"

    index = prop_def(IntegerAttr[IndexType])
    alignment = opt_prop_def(IntegerAttr[IndexType])
    values = opt_prop_def(ArrayAttr)
    result = result_def(IntegerType | IndexType | AnyFloat)

    traits = traits_def(Pure())

    def __init__(
        self,
        index: int,
        result_type: Attribute,
        alignment: int | None = None,
        values: Attribute | None = None,
    ):
        super().__init__(
            result_types=[result_type],
            properties={"index": _index(index), "alignment": _index(alignment), "values": values},
        )

    def verify_(self) -> None:
        if self.index.value.data < 0:
            raise VerifyException("expected a non-negative index")
        _verify_alignment(self.alignment)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if parser.parse_optional_keyword("layout"):
            refuse(parser, "'layout(...)'", f"'{cls.name}[ORDINAL]'")
        with parser.in_square_brackets():
            index = parse_int(parser)
        alignment = parse_optional_clause(parser, "alignment", lambda: parse_int(parser))
        values = parse_optional_clause(parser, "values", parser.parse_attribute)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        op = cls(index, parser.parse_type(), alignment, values)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f"[{self.index.value.data}]")
        if self.alignment is not None:
            printer.print_string(f" alignment({self.alignment.value.data})")
        if self.values is not None:
            printer.print_string(" values")
            with printer.in_parens():
                printer.print_attribute(self.values)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


@irdl_op_definition
class InterfaceBindingSubspanOp(IRDLOperation):
    """One of the dispatch's buffers, from an offset in bytes, as a dispatch tensor or a memref."""

    name = "hal.interface.binding.subspan"

    byte_offset = opt_operand_def(IndexType)
    dynamic_dims = var_operand_def(IndexType)
    set = prop_def(IntegerAttr[IndexType])
    binding = prop_def(IntegerAttr[IndexType])
    descriptor_type = prop_def(StringAttr)
    alignment = opt_prop_def(IntegerAttr[IndexType])
    descriptor_flags = opt_prop_def(StringAttr)
    result = result_def(DispatchTensorType | MemRefType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    def __init__(
        self,
        set: int,
        binding: int,
        result_type: Attribute,
        dynamic_dims: Sequence[SSAValue] = (),
        *,
        descriptor_type: str = "storage_buffer",
        alignment: int | None = None,
        byte_offset: SSAValue | None = None,
        descriptor_flags: str | None = None,
    ):
        super().__init__(
            operands=[byte_offset, dynamic_dims],
            result_types=[result_type],
            properties={
                "set": _index(set),
                "binding": _index(binding),
                "descriptor_type": StringAttr(descriptor_type),
                "alignment": _index(alignment),
                "descriptor_flags": StringAttr(descriptor_flags) if descriptor_flags else None,
            },
        )

    def verify_(self) -> None:
        if min(self.set.value.data, self.binding.value.data) < 0:
            raise VerifyException("expected a non-negative set and binding")
        if self.descriptor_type.data not in DESCRIPTOR_TYPES:
            raise VerifyException(f"expected the type to be one of: {', '.join(DESCRIPTOR_TYPES)}")
        if self.descriptor_flags and self.descriptor_flags.data not in DESCRIPTOR_FLAGS:
            raise VerifyException(f"expected the flags to be one of: {', '.join(DESCRIPTOR_FLAGS)}")
        _verify_alignment(self.alignment)
        verify_dynamic_dims(self.result.type, self.dynamic_dims)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_index() -> SSAValue:
            return parser.parse_operand(IndexType())

        if parser.parse_optional_keyword("layout"):
            refuse(parser, "'layout(...)'", "'set(...) binding(...) type(...)'")
        set = parse_clause(parser, "set", lambda: parse_int(parser))
        binding = parse_clause(parser, "binding", lambda: parse_int(parser))
        kind = parse_clause(parser, "type", lambda: parser.parse_keyword_in(DESCRIPTOR_TYPES))
        alignment = parse_optional_clause(parser, "alignment", lambda: parse_int(parser))
        offset = parse_optional_clause(parser, "offset", parse_index)
        flags = parse_optional_clause(
            parser, "flags", lambda: parser.parse_keyword_in(DESCRIPTOR_FLAGS)
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        op = cls(
            set,
            binding,
            parser.parse_type(),
            parser.parse_optional_comma_separated_list(parser.Delimiter.BRACES, parse_index) or (),
            descriptor_type=kind,
            alignment=alignment,
            byte_offset=offset,
            descriptor_flags=flags,
        )
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" set({self.set.value.data}) binding({self.binding.value.data})")
        printer.print_string(f" type({self.descriptor_type.data})")
        if self.alignment is not None:
            printer.print_string(f" alignment({self.alignment.value.data})")
        if self.byte_offset is not None:
            printer.print_string(" offset")
            with printer.in_parens():
                printer.print_ssa_value(self.byte_offset)
        if self.descriptor_flags is not None:
            printer.print_string(f" flags({self.descriptor_flags.data})")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)
        if self.dynamic_dims:
            with printer.in_braces():
                print_values(printer, self.dynamic_dims)


class _WorkgroupOperation(IRDLOperation, ABC):
    dimension = prop_def(IntegerAttr[IndexType])
    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "`` `[` $dimension `]` attr-dict `:` type($result)"

    def __init__(self, dimension: int):
        super().__init__(result_types=[IndexType()], properties={"dimension": _index(dimension)})

    def verify_(self) -> None:
        if self.dimension.value.data not in range(3):
            raise VerifyException("expected the dimension to be 0, 1 or 2")


@irdl_op_definition
class InterfaceWorkgroupIDOp(_WorkgroupOperation):
    """The position of this workgroup along one dimension of the grid."""

    name = "hal.interface.workgroup.id"


@irdl_op_definition
class InterfaceWorkgroupCountOp(_WorkgroupOperation):
    """The number of workgroups along one dimension of the grid."""

    name = "hal.interface.workgroup.count"


@irdl_op_definition
class InterfaceWorkgroupSizeOp(_WorkgroupOperation):
    """The number of threads along one dimension of a workgroup."""

    name = "hal.interface.workgroup.size"
