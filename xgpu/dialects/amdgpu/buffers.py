"""Accesses through a buffer descriptor, which checks bounds in hardware."""

from abc import ABC
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import (
    I32,
    BoolAttr,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    StridedLayoutAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AnyAttr,
    AttrSizedOperandSegments,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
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
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure

from xgpu.dialects.amdgpu.attributes import FAT_RAW_BUFFER, is_global_memory
from xgpu.dialects.amdgpu.checks import one_of, require
from xgpu.xdsl_extras.definition.op_syntax import parse_clauses, with_attr_dict
from xgpu.xdsl_extras.definition.type_checks import TypeCheck, verify_all_same
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.strides import strides_and_offset

_TRUE = BoolAttr.from_bool(True)
_SWIZZLE_STRIDE = IntegerType(14)
_ADDRESS = "$memref `` `[` $indices `]` (`sgprOffset` $sgprOffset^)? `:`"
_MEMORY_TYPES = "type($memref) (`,` type($indices)^)?"


@irdl_op_definition
class FatRawBufferCastOp(IRDLOperation):
    """The same memref behind a buffer descriptor, so that plain loads and stores use that."""

    name = "amdgpu.fat_raw_buffer_cast"

    source = operand_def(MemRefType)
    validBytes = opt_operand_def(i64)
    cacheSwizzleStride = opt_operand_def(_SWIZZLE_STRIDE)
    boundsCheck = prop_def(BoolAttr, default_value=_TRUE)
    resetOffset = opt_prop_def(UnitAttr)
    result = result_def(MemRefType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        source = cast(MemRefType, self.source.type)
        layout = source.layout
        if self.resetOffset and not isinstance(layout, NoneAttr):
            require(
                isinstance(layout, StridedLayoutAttr),
                f"source type '{source}' can't have its offset reset",
            )
            layout = StridedLayoutAttr(cast(StridedLayoutAttr, layout).strides, 0)
            plain = MemRefType(source.element_type, source.shape)
            is_dense = (layout.get_strides(), 0) == strides_and_offset(plain)
            if is_dense and (source.has_static_shape() or source.get_num_dims() == 1):
                layout = NoneAttr()
        expected = MemRefType(source.element_type, source.shape, layout, FAT_RAW_BUFFER)
        message = f"expected result type to be '{expected}' but got '{self.result.type}'"
        require(self.result.type == expected, message)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        clauses = parse_clauses(
            parser,
            validBytes=lambda: parser.parse_operand(i64),
            cacheSwizzleStride=lambda: parser.parse_operand(_SWIZZLE_STRIDE),
            boundsCheck=lambda: BoolAttr.from_bool(parser.parse_boolean()),
            resetOffset=None,
        )
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        buffer = parser.resolve_operand(source, parser.parse_type())
        parser.parse_keyword("to")
        operands = [
            buffer,
            clauses.pop("validBytes", None),
            clauses.pop("cacheSwizzleStride", None),
        ]
        op = cls.build(operands=operands, result_types=[parser.parse_type()], properties=clauses)
        return with_attr_dict(op, attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.source)
        for key in ("validBytes", "cacheSwizzleStride"):
            if (value := getattr(self, key)) is not None:
                with printer.delimited(f" {key}(", ")"):
                    printer.print_ssa_value(value)
        printer.print_string(" boundsCheck(false)" * (not self.boundsCheck.value.data))
        printer.print_string(" resetOffset" * bool(self.resetOffset))
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.source.type)
        printer.print_string(" to ")
        printer.print_attribute(self.result.type)


class RawBufferOp(IRDLOperation, ABC):
    """The indices and both offsets count elements. Past the end, nothing is read or written."""

    VALUE: ClassVar[TypeCheck | None] = None

    boundsCheck = prop_def(BoolAttr, default_value=_TRUE)
    indexOffset = opt_prop_def(IntegerAttr[I32])

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())

    @property
    def address(self) -> tuple[SSAValue, tuple[SSAValue, ...], SSAValue | None]:
        """Its `memref`, `indices` and `sgprOffset`, which follow the data among the operands."""
        op = cast(RawBufferLoadOp, self)
        return op.memref, op.indices, op.sgprOffset

    @property
    def value_type(self) -> Attribute:
        return (self.results or self.operands)[0].type

    def verify_(self) -> None:
        memref, indices, _ = self.address
        type = cast(MemRefType, memref.type)
        if self.VALUE is not None:
            self.VALUE.verify_operand(self, 0)
        elements = {"value": element_type_of(self.value_type), "memref": type.element_type}
        verify_all_same("element type", elements)
        require(is_global_memory(type), "Buffer ops must operate on a memref in global memory")
        require(len(indices) == len(type.shape), f"Expected {len(type.shape)} indices to memref")


@irdl_op_definition
class RawBufferLoadOp(RawBufferOp):
    """Loads a scalar or a vector. Past the end of the memref it gives zeros."""

    name = "amdgpu.raw_buffer_load"

    memref = operand_def(MemRefType)
    indices = var_operand_def(i32)
    sgprOffset = opt_operand_def(i32)
    value = result_def()

    traits = traits_def(MemoryReadEffect())

    assembly_format = f"attr-dict {_ADDRESS} {_MEMORY_TYPES} `->` type($value)"


class _Write(RawBufferOp, ABC):
    value = operand_def()
    memref = operand_def(MemRefType)
    indices = var_operand_def(i32)
    sgprOffset = opt_operand_def(i32)

    assembly_format = f"attr-dict $value `->` {_ADDRESS} type($value) `->` {_MEMORY_TYPES}"


@irdl_op_definition
class RawBufferStoreOp(_Write):
    """Stores a scalar or a vector. Past the end of the memref it does nothing."""

    name = "amdgpu.raw_buffer_store"

    traits = traits_def(MemoryWriteEffect())


@irdl_op_definition
class RawBufferAtomicFaddOp(_Write):
    """Adds floats to memory atomically."""

    name = "amdgpu.raw_buffer_atomic_fadd"
    VALUE: ClassVar[TypeCheck | None] = one_of("f32", "2 x f16|bf16")


@irdl_op_definition
class RawBufferAtomicFmaxOp(_Write):
    """Leaves the greater float in memory, atomically."""

    name = "amdgpu.raw_buffer_atomic_fmax"
    VALUE: ClassVar[TypeCheck | None] = one_of("f32|f64")


@irdl_op_definition
class RawBufferAtomicSmaxOp(_Write):
    """Leaves the greater signed integer in memory, atomically."""

    name = "amdgpu.raw_buffer_atomic_smax"
    VALUE: ClassVar[TypeCheck | None] = one_of("i32")


@irdl_op_definition
class RawBufferAtomicUminOp(_Write):
    """Leaves the lesser unsigned integer in memory, atomically."""

    name = "amdgpu.raw_buffer_atomic_umin"
    VALUE: ClassVar[TypeCheck | None] = one_of("i32")


@irdl_op_definition
class RawBufferAtomicCmpswapOp(RawBufferOp):
    """Stores `src` if memory holds the bits of `cmp`, and returns what it held."""

    name = "amdgpu.raw_buffer_atomic_cmpswap"

    T: ClassVar = VarConstraint("T", AnyAttr())

    src = operand_def(T)
    cmp = operand_def(T)
    memref = operand_def(MemRefType)
    indices = var_operand_def(i32)
    sgprOffset = opt_operand_def(i32)
    value = result_def(T)

    assembly_format = f"attr-dict $src `,` $cmp `->` {_ADDRESS} type($value) `->` {_MEMORY_TYPES}"
