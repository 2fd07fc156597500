"""The vector ops that read and write memory element by element or row by row."""

from collections.abc import Sequence
from typing import ClassVar, cast

from xdsl.dialects import vector
from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    TensorType,
    VectorType,
    i1,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.alignment import verify_alignment
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.shapes import Dim, dims_of, element_type_of
from xgpu.xdsl_extras.strides import has_unit_minor_stride


def _verify_access(base: SSAValue, indices: Sequence[SSAValue], value: SSAValue, role: str) -> None:
    shaped = cast(MemRefType | TensorType, base.type)
    if shaped.element_type != element_type_of(value.type):
        raise VerifyException(f"base and {role} element type should match")
    if len(indices) != shaped.get_num_dims():
        raise VerifyException(f"requires {shaped.get_num_dims()} indices")


def _verify_contiguous_access(op: "LoadOp | StoreOp", value: SSAValue, role: str) -> None:
    verify_alignment(op.alignment)
    memref, dims = cast(MemRefType, op.base.type), dims_of(value.type)
    if any(dim != Dim(1) for dim in dims) and not has_unit_minor_stride(memref):
        raise VerifyException("most minor memref dim must have unit stride")
    if isinstance(memref.element_type, VectorType):
        if memref.element_type != value.type:
            raise VerifyException(f"base memref and {role} vector types should match")
    elif memref.element_type != element_type_of(value.type):
        raise VerifyException(f"base and {role} element types should match")
    elif len(dims) > memref.get_num_dims():
        raise VerifyException(f"base memref has lower rank than the {role} vector")
    if len(op.indices) != memref.get_num_dims():
        raise VerifyException(f"requires {memref.get_num_dims()} indices")


def _holds_vectors(base: SSAValue) -> bool:
    return isinstance(element_type_of(base.type), VectorType)


@op_extension
class LoadOp(vector.LoadOp):
    """Reads a vector whose rows are contiguous in memory."""

    alignment = opt_prop_def(IntegerAttr[I64])

    def needs_extension(self) -> bool:
        return _holds_vectors(self.base)

    def verify_(self) -> None:
        _verify_contiguous_access(self, self.result, "result")


@op_extension
class StoreOp(vector.StoreOp):
    """Writes a vector whose rows are contiguous in memory."""

    alignment = opt_prop_def(IntegerAttr[I64])

    def needs_extension(self) -> bool:
        return _holds_vectors(self.base)

    def verify_(self) -> None:
        _verify_contiguous_access(self, self.vector, "valueToStore")


def _verify_mask_shape(mask: SSAValue, value: SSAValue, role: str) -> None:
    if dims_of(mask.type) != dims_of(value.type):
        raise VerifyException(f"expected {role} shape to match mask shape")


@op_extension
class MaskedLoadOp(vector.MaskedLoadOp):
    """Reads the elements that `mask` selects, and takes the others from `pass_thru`."""

    T: ClassVar = VarConstraint("T", base(VectorType))

    mask = operand_def(VectorType.constr(i1))
    pass_thru = operand_def(T)
    result = result_def(T)
    alignment = opt_prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)

    def needs_extension(self) -> bool:
        return len(dims_of(self.result.type)) != 1

    def verify_(self) -> None:
        verify_alignment(self.alignment)
        _verify_access(self.base, self.indices, self.result, "result")
        _verify_mask_shape(self.mask, self.result, "result")


@op_extension
class MaskedStoreOp(vector.MaskedStoreOp):
    """Writes the elements that `mask` selects."""

    mask = operand_def(VectorType.constr(i1))
    value_to_store = operand_def(VectorType)
    alignment = opt_prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)

    def needs_extension(self) -> bool:
        return len(dims_of(self.value_to_store.type)) != 1

    def verify_(self) -> None:
        verify_alignment(self.alignment)
        _verify_access(self.base, self.indices, self.value_to_store, "valueToStore")
        _verify_mask_shape(self.mask, self.value_to_store, "valueToStore")


def _verify_indexed_access(op: "GatherOp | ScatterOp", value: SSAValue, role: str) -> None:
    verify_alignment(op.alignment)
    _verify_access(op.base, op.offsets, value, role)
    for name, other in (("indices", op.indices), ("mask", op.mask)):
        if dims_of(other.type) != dims_of(value.type):
            raise VerifyException(f"expected {role} dim to match {name} dim")


@irdl_op_definition
class GatherOp(IRDLOperation):
    """Reads the elements at `indices` that `mask` selects. The others come from `pass_thru`."""

    name = "vector.gather"

    T: ClassVar = VarConstraint("T", base(VectorType))

    base = operand_def(MemRefType | TensorType)
    offsets = var_operand_def(IndexType)
    indices = operand_def(VectorType.constr(IntegerType | IndexType))
    mask = operand_def(VectorType.constr(i1))
    pass_thru = operand_def(T)
    result = result_def(T)
    alignment = opt_prop_def(IntegerAttr[I64])

    traits = traits_def(MemoryReadEffect())
    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = (
        "$base `[` $offsets `]` ` ` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict `:` "
        "type($base) `,` type($indices) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def __init__(
        self,
        base: SSAValue | Operation,
        offsets: Sequence[SSAValue | Operation],
        indices: SSAValue | Operation,
        mask: SSAValue | Operation,
        pass_thru: SSAValue | Operation,
    ):
        super().__init__(
            operands=[base, offsets, indices, mask, pass_thru],
            result_types=[SSAValue.get(pass_thru).type],
        )

    def verify_(self) -> None:
        _verify_indexed_access(self, self.result, "result")


@irdl_op_definition
class ScatterOp(IRDLOperation):
    """Writes the elements that `mask` selects at `indices`. A tensor gives a new tensor."""

    name = "vector.scatter"

    base = operand_def(MemRefType | TensorType)
    offsets = var_operand_def(IndexType)
    indices = operand_def(VectorType.constr(IntegerType | IndexType))
    mask = operand_def(VectorType.constr(i1))
    value_to_store = operand_def(VectorType)
    result = opt_result_def(TensorType)
    alignment = opt_prop_def(IntegerAttr[I64])

    traits = traits_def(MemoryWriteEffect())
    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = (
        "$base `[` $offsets `]` ` ` `[` $indices `]` `,` $mask `,` $value_to_store attr-dict `:` "
        "type($base) `,` type($indices) `,` type($mask) `,` type($value_to_store) "
        "(`->` type($result)^)?"
    )

    def __init__(
        self,
        base: SSAValue | Operation,
        offsets: Sequence[SSAValue | Operation],
        indices: SSAValue | Operation,
        mask: SSAValue | Operation,
        value_to_store: SSAValue | Operation,
    ):
        shaped = SSAValue.get(base).type
        super().__init__(
            operands=[base, offsets, indices, mask, value_to_store],
            result_types=[shaped if isinstance(shaped, TensorType) else None],
        )

    def verify_(self) -> None:
        _verify_indexed_access(self, self.value_to_store, "valueToStore")


@irdl_op_definition
class TypeCastOp(IRDLOperation):
    """Views the trailing dimensions of a contiguous memref as one vector."""

    name = "vector.type_cast"

    memref = operand_def(MemRefType)
    result = result_def(MemRefType)

    traits = traits_def(Pure())

    assembly_format = "$memref attr-dict `:` type($memref) `to` type($result)"

    def __init__(self, memref: SSAValue | Operation, result_type: MemRefType):
        super().__init__(operands=[memref], result_types=[result_type])

    def verify_(self) -> None:
        source, result = cast(MemRefType, self.memref.type), self.result.type
        for role, memref in (("operand", source), ("result", result)):
            if not isinstance(memref.layout, NoneAttr):
                raise VerifyException(f"expects {role} to be a memref with identity layout")
            if not memref.has_static_shape():
                raise VerifyException(f"expects {role} to be a statically shaped memref")
        if source.memory_space != result.memory_space:
            raise VerifyException("expects result in same memory space")
        scalars = {element_type_of(memref.element_type) for memref in (source, result)}
        if len(scalars) != 1:
            raise VerifyException(
                f"expects result and operand with same underlying scalar type: '{result}'"
            )
        if _flat_shape(source) != _flat_shape(result):
            raise VerifyException(
                f"expects concatenated result and operand shapes to be equal: '{result}'"
            )


def _flat_shape(memref: MemRefType) -> tuple[int, ...]:
    return (*memref.get_shape(), *(dim.size for dim in dims_of(memref.element_type)))


@irdl_op_definition
class ExpandLoadOp(IRDLOperation):
    """Reads neighbours into the places that `mask` selects. The others come from `pass_thru`."""

    name = "vector.expandload"

    base = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    mask = operand_def(VectorType.constr(i1))
    pass_thru = operand_def(VectorType)
    alignment = opt_prop_def(IntegerAttr[I64])
    result = result_def(VectorType)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(MemoryReadEffect())

    assembly_format = (
        "$base `` `[` $indices `]` `,` $mask `,` $pass_thru attr-dict `:` "
        "type($base) `,` type($mask) `,` type($pass_thru) `into` type($result)"
    )

    def verify_(self) -> None:
        _verify_packed_access(self, self.result, "result")
        if self.pass_thru.type != self.result.type:
            raise VerifyException("expected pass_thru of same type as result type")


@irdl_op_definition
class CompressStoreOp(IRDLOperation):
    """Writes the elements that `mask` selects side by side."""

    name = "vector.compressstore"

    base = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    mask = operand_def(VectorType.constr(i1))
    value = operand_def(VectorType)
    alignment = opt_prop_def(IntegerAttr[I64])

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(MemoryWriteEffect())

    assembly_format = (
        "$base `` `[` $indices `]` `,` $mask `,` $value attr-dict `:` "
        "type($base) `,` type($mask) `,` type($value)"
    )

    def verify_(self) -> None:
        _verify_packed_access(self, self.value, "valueToStore")


def _verify_packed_access(op: ExpandLoadOp | CompressStoreOp, value: SSAValue, role: str) -> None:
    verify_alignment(op.alignment)
    if cast(VectorType, op.mask.type).get_num_scalable_dims() or not dims_of(op.mask.type):
        raise VerifyException(
            f"operand #{len(op.indices) + 1} must be fixed-length vector of 1-bit signless integer "
            f"values, but got '{op.mask.type}'"
        )
    _verify_access(op.base, op.indices, value, role)
    if dims_of(op.mask.type)[:1] != dims_of(value.type)[:1]:
        raise VerifyException(f"expected {role} dim to match mask dim")
