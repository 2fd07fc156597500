"""Asynchronous copies from global to workgroup memory."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import (
    I32,
    FixedBitwidthType,
    IndexType,
    IntegerAttr,
    MemRefType,
    UnitAttr,
    VectorType,
    i32,
)
from xdsl.ir import Operation, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.xdsl_extras.definition.op_syntax import print_values
from xgpu.xdsl_extras.strides import has_unit_minor_stride

IS_ALIGNED = "xgpu.aligned"
"""A unit attribute of a copy: like a load's `alignment`, it promises what need not be checked."""

_COPY_BITS = (32, 64, 128)


def verify_workgroup_memory(memref_type: MemRefType, subject: str) -> None:
    if not is_workgroup_memory(memref_type):
        raise VerifyException(
            f"{subject} must have a memory space attribute of IntegerAttr(3) or "
            "gpu::AddressSpaceAttr(Workgroup)"
        )


def element_bits(type: MemRefType | VectorType) -> int:
    element_type = type.element_type
    if not isinstance(element_type, FixedBitwidthType) or not element_type.bitwidth:
        raise VerifyException(f"expected integer or float elements, but got '{element_type}'")
    return element_type.bitwidth


@irdl_attr_definition
class DeviceAsyncTokenType(ParametrizedAttribute, TypeAttribute):
    """Stands for copies that are under way."""

    name = "nvgpu.device.async.token"


@irdl_op_definition
class DeviceAsyncCopyOp(IRDLOperation):
    """Starts a copy of `dstElements` elements, of which those past `srcElements` are zeros."""

    name = "nvgpu.device_async_copy"

    dst = operand_def(MemRefType)
    dst_indices = var_operand_def(IndexType)
    src = operand_def(MemRefType)
    src_indices = var_operand_def(IndexType)
    src_elements = opt_operand_def(IndexType)
    dst_elements = prop_def(IntegerAttr[IndexType], prop_name="dstElements")
    bypass_l1 = opt_prop_def(UnitAttr, prop_name="bypassL1")
    async_token = result_def(DeviceAsyncTokenType)

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = (
        "$src `` `[` $src_indices `]` `,` $dst `` `[` $dst_indices `]` `,` $dstElements "
        "(`,` $src_elements^)? attr-dict `:` type($src) `to` type($dst)"
    )

    def __init__(
        self,
        src: SSAValue | Operation,
        src_indices: Sequence[SSAValue | Operation],
        dst: SSAValue | Operation,
        dst_indices: Sequence[SSAValue | Operation],
        dst_elements: int,
        src_elements: SSAValue | Operation | None = None,
        bypass_l1: bool = False,
    ):
        super().__init__(
            operands=[dst, dst_indices, src, src_indices, src_elements],
            properties={
                "dstElements": IntegerAttr(dst_elements, IndexType()),
                "bypassL1": UnitAttr() if bypass_l1 else None,
            },
            result_types=[DeviceAsyncTokenType()],
        )

    def verify_(self) -> None:
        src, dst = (SSAValue.get(value, type=MemRefType).type for value in (self.src, self.dst))
        sides = [("source", src, self.src_indices), ("destination", dst, self.dst_indices)]
        for side, type, indices in sides:
            if not has_unit_minor_stride(type):
                raise VerifyException(f"{side} memref most minor dim must have unit stride")
            if len(indices) != type.get_num_dims():
                raise VerifyException(
                    f"expected {type.get_num_dims()} {side} indices, got {len(indices)}"
                )
        verify_workgroup_memory(dst, "destination memref")
        if src.element_type != dst.element_type:
            raise VerifyException("source and destination must have the same element type")
        self._verify_size(dst)

    def _verify_size(self, dst: MemRefType) -> None:
        count, bits = self.dst_elements.value.data, element_bits(dst)
        if count * bits not in _COPY_BITS:
            counts = ", ".join(str(size // bits) for size in _COPY_BITS if size >= bits)
            raise VerifyException(
                f"Requested copy elements is {count} with width {bits}. "
                f"But copy elements could be one of {counts}."
            )
        if self.bypass_l1 is not None and count * bits != max(_COPY_BITS):
            # The misspelling is MLIR's, and tests written for it match on it.
            spelled = str(dst).replace(" : i64>", ">")
            raise VerifyException(
                f"bypassL1 does not satify alignment for '{spelled}' with destination element "
                f"{count}. Unset bypassL1, or set destination element to {max(_COPY_BITS) // bits}"
            )


@irdl_op_definition
class DeviceAsyncCreateGroupOp(IRDLOperation):
    """Closes a group of the copies that the thread has started since the last group."""

    name = "nvgpu.device_async_create_group"

    input_tokens = var_operand_def(DeviceAsyncTokenType)
    async_token = result_def(DeviceAsyncTokenType)

    def __init__(self, input_tokens: Sequence[SSAValue | Operation] = ()):
        super().__init__(operands=[input_tokens], result_types=[DeviceAsyncTokenType()])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        tokens = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        op = cls([parser.resolve_operand(each, DeviceAsyncTokenType()) for each in tokens or ()])
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        if self.input_tokens:
            printer.print_string(" ")
            print_values(printer, self.input_tokens)
        printer.print_op_attributes(self.attributes)
        # MLIR prints nothing here, and then reads the next op's result as a token.
        if not (self.input_tokens or self.attributes) and self.next_op and self.next_op.results:
            printer.print_string(" {}")


@irdl_op_definition
class DeviceAsyncWaitOp(IRDLOperation):
    """Waits until at most `numGroups` (by default none) of the latest groups are under way."""

    name = "nvgpu.device_async_wait"

    async_dependencies = operand_def(DeviceAsyncTokenType)
    num_groups = opt_prop_def(IntegerAttr[I32], prop_name="numGroups")

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$async_dependencies attr-dict"

    def __init__(self, token: SSAValue | Operation, num_groups: int | None = None):
        groups = None if num_groups is None else IntegerAttr(num_groups, i32)
        super().__init__(operands=[token], properties={"numGroups": groups})
