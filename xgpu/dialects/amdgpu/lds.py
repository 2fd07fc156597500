"""Moves into and out of workgroup memory, which AMD calls LDS."""

from abc import ABC
from typing import cast

from xdsl.dialects.builtin import DenseArrayBase, IndexType, MemRefType, VectorType, i1, i32, i64
from xdsl.dialects.utils import DynamicIndexList
from xdsl.ir import Attribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import MemoryReadEffect, Pure

from xgpu.dialects.amdgpu.attributes import (
    TDMBaseType,
    TDMDescriptorType,
    TDMGatherBaseType,
    is_fat_buffer,
    is_global_memory,
)
from xgpu.dialects.amdgpu.checks import element_bits, length_of, one_of, require
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.xdsl_extras.definition.type_checks import verify_all_same
from xgpu.xdsl_extras.shapes import element_type_of
from xgpu.xdsl_extras.strides import has_unit_minor_stride


def _memref(value: SSAValue) -> MemRefType:
    return cast(MemRefType, value.type)


@irdl_op_definition
class GatherToLDSOp(IRDLOperation):
    """Copies a `transferType` for each lane, from its own place in global memory.

    The copies lie side by side from the place in `dst` that the first lane names, in slots of 4
    or 16 bytes.
    """

    name = "amdgpu.gather_to_lds"

    src = operand_def(MemRefType)
    srcIndices = var_operand_def(IndexType)
    dst = operand_def(MemRefType)
    dstIndices = var_operand_def(IndexType)
    transferType = prop_def(TypeAttribute)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "$src `` `[` $srcIndices `]` `,` $dst `` `[` $dstIndices `]` attr-dict `:` "
        "$transferType `,` type($src) `,` type($dst)"
    )

    @property
    def transfer_bits(self) -> int:
        return length_of(self.transferType) * element_bits(self.transferType)

    def verify_(self) -> None:
        source, target = _memref(self.src), _memref(self.dst)
        require(has_unit_minor_stride(target), "destination type inner most dim must be contiguous")
        require(
            source.element_type == target.element_type,
            "source and destination element types must match",
        )
        require(
            self.transfer_bits in (8, 16, 32, 96, 128),
            "Transfering type size must be 8, 16, 32, 96 or 128 bits",
        )
        require(
            is_global_memory(source) or is_fat_buffer(source),
            "source memory address space must be global or fat raw buffer",
        )
        require(is_workgroup_memory(target), "destination memory address space must be Workgroup")


@irdl_op_definition
class TransposeLoadOp(IRDLOperation):
    """Loads a tile from workgroup memory over a wavefront, and transposes it."""

    name = "amdgpu.transpose_load"

    src = operand_def(MemRefType)
    srcIndices = var_operand_def(IndexType)
    result = result_def(VectorType)

    traits = traits_def(MemoryReadEffect())

    assembly_format = "$src `` `[` $srcIndices `]` attr-dict `:` type($src) `->` type($result)"

    def verify_(self) -> None:
        require(
            is_workgroup_memory(_memref(self.src)), "source memory address space must be Workgroup"
        )
        bits = element_bits(self.result.type)
        length = {4: 16, 6: 16, 8: 8, 16: 4}.get(bits)
        require(length, f"Unsupported element type size for transpose load: {bits} bits")
        message = f"Transferring type size mismatch: expected num of elements: {length}"
        require(length_of(self.result.type) == length, message)


class _MakeBase(IRDLOperation, ABC):
    memory = operand_def(MemRefType)
    global_indices = var_operand_def(IndexType)
    lds = operand_def(MemRefType)
    lds_indices = var_operand_def(IndexType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(Pure())

    assembly_format = (
        "$memory `` `[` $global_indices `]` `,` $lds `` `[` $lds_indices `]` attr-dict `:` "
        "type($memory) `,` type($lds) `->` type($base)"
    )

    def verify_(self) -> None:
        memory, lds = _memref(self.memory), _memref(self.lds)
        verify_all_same("element type", {"global": memory.element_type, "lds": lds.element_type})
        require(is_workgroup_memory(lds), "lds memref must have workgroup address space attribute.")
        require(is_global_memory(memory), "global memref must have global address space attribute.")
        bits = element_bits(lds.element_type)
        message = f"element type must be 1, 2, 4, or 8 bytes long but type was {bits} bits long."
        require(bits in (8, 16, 32, 64), message)


@irdl_op_definition
class MakeDmaBaseOp(_MakeBase):
    """The two addresses between which the tensor data mover moves a tile."""

    name = "amdgpu.make_dma_base"

    base = result_def(TDMBaseType)


@irdl_op_definition
class MakeGatherDmaBaseOp(_MakeBase):
    """The two addresses between which the tensor data mover moves chosen rows."""

    name = "amdgpu.make_gather_dma_base"

    base = result_def(TDMGatherBaseType)


class _MakeDescriptor(IRDLOperation, ABC):
    """Its operands follow those of the subclass, which IRDL collects first."""

    global_dynamic_sizes = var_operand_def(IndexType)
    global_dynamic_strides = var_operand_def(IndexType)
    shared_dynamic_sizes = var_operand_def(IndexType)
    workgroup_mask = opt_operand_def(VectorType(i1, [16]))
    early_timeout = opt_operand_def(i1)
    pad_amount = opt_operand_def(i32)
    pad_interval = opt_operand_def(i32)
    atomic_barrier_address = opt_operand_def(MemRefType)
    atomic_barrier_indices = var_operand_def(IndexType)
    global_increment = opt_operand_def(IndexType)
    lds_increment = opt_operand_def(i32)
    iteration_count = opt_operand_def(IndexType)
    global_static_sizes = prop_def(DenseArrayBase.constr(i64))
    global_static_strides = prop_def(DenseArrayBase.constr(i64))
    shared_static_sizes = prop_def(DenseArrayBase.constr(i64))
    desc = result_def(TDMDescriptorType)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    custom_directives = (DynamicIndexList,)
    traits = traits_def(Pure())

    def _verify_tile(self, element: Attribute) -> None:
        strides, rank = self.global_static_strides.get_values(), len(self.global_static_sizes)
        require(strides, "strides must not be empty.")
        require(strides[-1] == 1, "strides for the innermost dimension must be 1.")
        require(rank <= 5, "tensor and tile must be at most of rank 5.")
        require(rank == len(strides), "strides and sizes must have same rank.")
        require(rank == len(self.shared_static_sizes), "tensor must have same rank as tile.")
        bits = element_bits(element)
        require(
            bits in (8, 16, 32, 64),
            f"element type width must be 1, 2, 4 or 8 bytes, but was {bits} bits long",
        )
        if (barrier := self.atomic_barrier_address) is not None:
            require(is_workgroup_memory(_memref(barrier)), "atomic barrier address must be in LDS.")
        message = "early timeout does not apply when workgroup_mask is not set."
        require(self.workgroup_mask or not self.early_timeout, message)


_TILE = (
    "`globalSize` custom<DynamicIndexList>($global_dynamic_sizes, $global_static_sizes) "
    "`globalStride` custom<DynamicIndexList>($global_dynamic_strides, $global_static_strides) "
    "`sharedSize` custom<DynamicIndexList>($shared_dynamic_sizes, $shared_static_sizes) "
    "(`padShared` `(` $pad_amount^ `every` $pad_interval `)`)? "
    "(`workgroupMask` $workgroup_mask^)? (`earlyTimeout` $early_timeout^)? "
    "(`atomicBarrier` `(` $atomic_barrier_address^ `` `[` $atomic_barrier_indices `]` `:` "
    "type($atomic_barrier_address) `)`)? "
    "(`iterate` $global_increment^ `,` $lds_increment `,` $iteration_count)? attr-dict"
)


@irdl_op_definition
class MakeDmaDescriptorOp(_MakeDescriptor):
    """Describes a move of a tile by the tensor data mover."""

    name = "amdgpu.make_dma_descriptor"

    base = operand_def(TDMBaseType)

    assembly_format = f"$base {_TILE} `:` type($base) `->` type($desc)"

    def verify_(self) -> None:
        self._verify_tile(cast(TDMBaseType, self.base.type).element_type)


@irdl_op_definition
class MakeGatherDmaDescriptorOp(_MakeDescriptor):
    """Describes a move of the rows that `indices` pick."""

    name = "amdgpu.make_gather_dma_descriptor"

    base = operand_def(TDMGatherBaseType)
    indices = operand_def(VectorType)

    assembly_format = (
        f"$base `` `[` $indices `]` {_TILE} `:` type($base) `,` type($indices) `->` type($desc)"
    )

    def verify_(self) -> None:
        base, lengths = cast(TDMGatherBaseType, self.base.type), [*map(str, range(1, 17))]
        one_of(f"{'|'.join(lengths[:8])} x i32", f"{'|'.join(lengths)} x i16").verify_operand(
            self, 1
        )
        message = "tensor and tile must be at most of rank two in gather mode."
        require(len(self.global_static_sizes) <= 2, message)
        message = "indices' element type must match base's element type."
        require(element_type_of(self.indices.type) == base.index_type, message)
        self._verify_tile(base.element_type)


class _TensorMove(IRDLOperation, ABC):
    desc = operand_def(TDMDescriptorType)

    assembly_format = "$desc attr-dict `:` type($desc)"


@irdl_op_definition
class TensorLoadToLDSOp(_TensorMove):
    """Starts a move from global to workgroup memory."""

    name = "amdgpu.tensor_load_to_lds"


@irdl_op_definition
class TensorStoreFromLDSOp(_TensorMove):
    """Starts a move from workgroup to global memory."""

    name = "amdgpu.tensor_store_from_lds"
