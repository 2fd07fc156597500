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
    StridedLayoutAttr,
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
from xgpu.dialects.iree.dispatch_tensors import DispatchTensor, verify_dynamic_dims
from xgpu.dialects.iree.hal.attributes import (
    DESCRIPTOR_FLAGS,
    DESCRIPTOR_TYPES,
    PipelineLayoutAttr,
    are_flags,
    flags_text,
    parse_flags,
)
from xgpu.dialects.iree.syntax import (
    parse_clause,
    parse_int,
    parse_nested,
    parse_optional_clause,
    print_optional_clause,
)
from xgpu.xdsl_extras.definition.op_syntax import print_values
from xgpu.xdsl_extras.strides import strides_and_offset


def _index(value: int | None) -> IntegerAttr[IndexType] | None:
    return None if value is None else IntegerAttr(value, IndexType())


def _verify_alignment(alignment: IntegerAttr[IndexType] | None) -> None:
    if alignment is not None and not is_power_of_two(alignment):
        raise VerifyException("expected the alignment to be a power of two")


def _parse_layout(parser: Parser) -> PipelineLayoutAttr | None:
    return parse_optional_clause(parser, "layout", lambda: parse_nested(parser, PipelineLayoutAttr))


@irdl_op_definition
class InterfaceConstantLoadOp(IRDLOperation):
    """Reads a push constant: `layout(...) ordinal(0) : i32`, or `[0] : i32` in April 2024."""

    name = "hal.interface.constant.load"

    layout = opt_prop_def(PipelineLayoutAttr)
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
        if self.layout and self.index.value.data >= self.layout.push_constants.data:
            raise VerifyException("push constant ordinal out of bounds")
        _verify_alignment(self.alignment)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if layout := _parse_layout(parser):
            index = parse_clause(parser, "ordinal", lambda: parse_int(parser))
        else:
            with parser.in_square_brackets():
                index = parse_int(parser)
        alignment = parse_optional_clause(parser, "alignment", lambda: parse_int(parser))
        values = parse_optional_clause(parser, "values", parser.parse_attribute)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        op = cls(index, parser.parse_type(), alignment, values)
        op.layout = layout
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        print_optional_clause(printer, "layout", self.layout)
        index = self.index.value.data
        printer.print_string(f" ordinal({index})" if self.layout else f"[{index}]")
        if self.alignment is not None:
            printer.print_string(f" alignment({self.alignment.value.data})")
        print_optional_clause(printer, "values", self.values)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)


@irdl_op_definition
class InterfaceBindingSubspanOp(IRDLOperation):
    """One of the dispatch's buffers, from an offset in bytes, as a dispatch tensor or a memref.

    It has a `layout`, or a `set` and a `type` as in April 2024.
    """

    name = "hal.interface.binding.subspan"

    byte_offset = opt_operand_def(IndexType)
    dynamic_dims = var_operand_def(IndexType)
    layout = opt_prop_def(PipelineLayoutAttr)
    set = opt_prop_def(IntegerAttr[IndexType])
    binding = prop_def(IntegerAttr[IndexType])
    descriptor_type = opt_prop_def(StringAttr)
    alignment = opt_prop_def(IntegerAttr[IndexType])
    descriptor_flags = opt_prop_def(StringAttr)
    result = result_def(DispatchTensor | MemRefType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    def __init__(
        self,
        set: int | PipelineLayoutAttr,
        binding: int,
        result_type: Attribute,
        dynamic_dims: Sequence[SSAValue] = (),
        *,
        descriptor_type: str = "storage_buffer",
        alignment: int | None = None,
        byte_offset: SSAValue | None = None,
        descriptor_flags: str | None = None,
    ):
        place: dict[str, Attribute | None] = (
            {"set": _index(set), "descriptor_type": StringAttr(descriptor_type)}
            if isinstance(set, int)
            else {"layout": set}
        )
        super().__init__(
            operands=[byte_offset, dynamic_dims],
            result_types=[result_type],
            properties={
                **place,
                "binding": _index(binding),
                "alignment": _index(alignment),
                "descriptor_flags": StringAttr(descriptor_flags) if descriptor_flags else None,
            },
        )

    @property
    def position(self) -> tuple[int, int]:
        """Its set and its binding."""
        return 0 if self.set is None else self.set.value.data, self.binding.value.data

    @property
    def buffer_type(self) -> MemRefType:
        """That of the argument which stands for it, and starts at its first element."""
        type = self.result.type
        if isinstance(type, DispatchTensor):
            return MemRefType(type.tensor_type.element_type, type.tensor_type.shape)
        plain, layout = MemRefType(type.element_type, type.shape), strides_and_offset(type)
        if layout is None:
            return MemRefType(type.element_type, type.shape, type.layout)
        is_dense = (layout[0], 0) == strides_and_offset(plain)
        strided = StridedLayoutAttr(layout[0], 0)
        return plain if is_dense else MemRefType(type.element_type, type.shape, strided)

    def verify_(self) -> None:
        if {self.set is None, self.descriptor_type is None} != {self.layout is not None}:
            raise VerifyException("expected either a layout, or a set and a type")
        if min(self.position) < 0:
            raise VerifyException("expected a non-negative set and binding")
        bindings = self.layout and self.layout.bindings
        if isinstance(bindings, ArrayAttr) and self.position[1] >= len(bindings):
            raise VerifyException(f"binding ordinal {self.position[1]} out of bounds in layout")
        if self.descriptor_type and self.descriptor_type.data not in DESCRIPTOR_TYPES:
            raise VerifyException(f"expected the type to be one of: {', '.join(DESCRIPTOR_TYPES)}")
        if self.descriptor_flags and not are_flags(self.descriptor_flags.data):
            raise VerifyException(f"expected the flags to be one of: {', '.join(DESCRIPTOR_FLAGS)}")
        _verify_alignment(self.alignment)
        verify_dynamic_dims(self.result.type, self.dynamic_dims)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_index() -> SSAValue:
            return parser.parse_operand(IndexType())

        set = _parse_layout(parser) or parse_clause(parser, "set", lambda: parse_int(parser))
        binding = parse_clause(parser, "binding", lambda: parse_int(parser))
        kind = DESCRIPTOR_TYPES[0]
        if isinstance(set, int):
            kind = parse_clause(parser, "type", lambda: parser.parse_keyword_in(DESCRIPTOR_TYPES))
        alignment = parse_optional_clause(parser, "alignment", lambda: parse_int(parser))
        offset = parse_optional_clause(parser, "offset", parse_index)
        flags = parse_optional_clause(parser, "flags", lambda: parse_flags(parser))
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
        set, binding = self.position
        print_optional_clause(printer, "layout", self.layout)
        printer.print_string(f" set({set})" * (self.layout is None) + f" binding({binding})")
        if self.descriptor_type is not None:
            printer.print_string(f" type({self.descriptor_type.data})")
        if self.alignment is not None:
            printer.print_string(f" alignment({self.alignment.value.data})")
        if self.byte_offset is not None:
            printer.print_string(" offset")
            with printer.in_parens():
                printer.print_ssa_value(self.byte_offset)
        if self.descriptor_flags is not None:
            printer.print_string(f" flags({flags_text(self.descriptor_flags.data)})")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.result.type)
        if self.dynamic_dims:
            with printer.in_braces():
                print_values(printer, self.dynamic_dims)


class _WorkgroupOperation(IRDLOperation, ABC):
    dimension = prop_def(IntegerAttr[IndexType])
    upper_bound = opt_prop_def(IntegerAttr[IndexType])
    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = (
        "`` `[` $dimension `]` (`upper_bound` $upper_bound^)? attr-dict `:` type($result)"
    )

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
