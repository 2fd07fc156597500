"""Copies of whole boxes by the tensor memory accelerator (TMA).

A copy's coordinates begin with the innermost dimension, as in PTX. All shapes end with it.
"""

from abc import ABC
from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import IndexType, MemRefType, UnrankedMemRefType, i1, i16
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    result_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.nvgpu.mbarrier import BARRIER, GROUP_TYPE, PREDICATE
from xgpu.dialects.nvgpu.memory import element_bits
from xgpu.dialects.nvgpu.types import Interleave, MBarrierGroupType, TensorMapType
from xgpu.hardware.tensor_maps import MAX_BOX_SIZE, MAX_RANK
from xgpu.xdsl_extras.definition.struct_syntax import ShortType

MAP_TYPE = "custom<ShortType>(type($tensor_map))"
_WIDEST_SWIZZLE = 128


def verify_tensor_map(type: TensorMapType) -> None:
    box = type.tensor
    if type.interleave.data is not Interleave.NONE:
        raise VerifyException("Interleave options are not supported yet.")
    if not is_workgroup_memory(box):
        raise VerifyException(
            "the tensor map descriptor has incorrect address space, "
            "it must be shared memory address space."
        )
    if not box.has_static_shape():
        raise VerifyException("the tensor map descriptor must be static shaped")
    for size in box.get_shape():
        if not 1 <= size <= MAX_BOX_SIZE:
            raise VerifyException(
                "the tensor map descriptor must have dimensions between 1 and "
                f"{MAX_BOX_SIZE} but it is {size}"
            )
    if box.get_num_dims() > 1 and (span := type.swizzle.data.bytes):
        row = box.get_shape()[-1] * element_bits(box) // 8
        # Before version 22, MLIR wanted 128 bytes under every swizzle, so those are still read.
        if row not in (span, _WIDEST_SWIZZLE):
            raise VerifyException(
                f"the tensormap descriptor must have last dimension of {span} bytes "
                f"but it is {row} bytes"
            )


def _verify_copy(tensor_map: SSAValue, buffer: SSAValue, coordinates: Sequence[SSAValue]) -> None:
    type, memref = cast(TensorMapType, tensor_map.type), cast(MemRefType, buffer.type)
    verify_tensor_map(type)
    box = type.tensor
    if box.element_type != memref.element_type:
        raise VerifyException("the element type of tensor map descriptor and memref must be same")
    if not is_workgroup_memory(memref):
        raise VerifyException(
            "the destination memref has incorrect address space, "
            "it must be shared memory address space."
        )
    if not memref.has_static_shape():
        raise VerifyException("the destination memref must be static shaped")
    if memref.get_num_dims() != box.get_num_dims():
        raise VerifyException("the shape of tensor map descriptor and memref must have same rank")
    if memref.get_shape() != box.get_shape():
        raise VerifyException(f"memref and tensor map shapes mismatch '{box}' != '{memref}'")
    _verify_count(coordinates)
    if len(coordinates) != box.get_num_dims():
        raise VerifyException(
            "number of coordinates do not match with the rank of tensor descriptor map."
        )


def _verify_count(coordinates: Sequence[SSAValue]) -> None:
    if len(coordinates) > MAX_RANK:
        raise VerifyException(f"Maximum {MAX_RANK} coordinates are supported.")


class _TmaOp(IRDLOperation, ABC):
    custom_directives = (ShortType,)


@irdl_op_definition
class TmaCreateDescriptorOp(_TmaOp):
    """On the host, makes the tensor map of a buffer, which a launch passes to its kernel."""

    name = "nvgpu.tma.create.descriptor"

    tensor = operand_def(UnrankedMemRefType)
    box_dimensions = var_operand_def(IndexType)
    tensor_map = result_def(TensorMapType)

    assembly_format = (
        f"$tensor `box` `` `[` $box_dimensions `]` attr-dict `:` type($tensor) `->` {MAP_TYPE}"
    )

    def __init__(self, tensor: SSAValue, box_dimensions: Sequence[SSAValue], type: TensorMapType):
        super().__init__(operands=[tensor, box_dimensions], result_types=[type])

    def verify_(self) -> None:
        _verify_count(self.box_dimensions)
        verify_tensor_map(self.tensor_map.type)


@irdl_op_definition
class TmaPrefetchOp(_TmaOp):
    """Brings a tensor map into the cache."""

    name = "nvgpu.tma.prefetch.descriptor"

    tensor_map = operand_def(TensorMapType)
    predicate = opt_operand_def(i1)

    assembly_format = f"$tensor_map {PREDICATE} attr-dict `:` {MAP_TYPE}"

    def __init__(self, tensor_map: SSAValue, predicate: SSAValue | None = None):
        super().__init__(operands=[tensor_map, predicate])


@irdl_op_definition
class TmaFenceOp(_TmaOp):
    """Makes later copies see a tensor map that was written to memory."""

    name = "nvgpu.tma.fence.descriptor"

    tensor_map = operand_def(TensorMapType)

    assembly_format = f"$tensor_map attr-dict `:` {MAP_TYPE}"

    def __init__(self, tensor_map: SSAValue):
        super().__init__(operands=[tensor_map])


@irdl_op_definition
class TmaAsyncLoadOp(_TmaOp):
    """Starts to load a box, whose bytes count on a barrier. What is out of bounds is filled.

    With a mask, each of those blocks of the cluster gets it, in its own `dst` and barrier.
    """

    name = "nvgpu.tma.async.load"

    dst = operand_def(MemRefType)
    barriers = operand_def(MBarrierGroupType)
    tensor_map = operand_def(TensorMapType)
    coordinates = var_operand_def(IndexType)
    mbar_id = operand_def(IndexType)
    multicast_mask = opt_operand_def(i16)
    predicate = opt_operand_def(i1)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        f"$tensor_map `` `[` $coordinates `]` `,` {BARRIER} `to` $dst "
        f"(`multicast_mask` `=` $multicast_mask^)? {PREDICATE} attr-dict "
        f"`:` {MAP_TYPE} `,` {GROUP_TYPE} `->` type($dst)"
    )

    def __init__(
        self,
        tensor_map: SSAValue,
        coordinates: Sequence[SSAValue],
        barriers: SSAValue,
        mbar_id: SSAValue,
        dst: SSAValue,
        multicast_mask: SSAValue | None = None,
        predicate: SSAValue | None = None,
    ):
        super().__init__(
            operands=[dst, barriers, tensor_map, coordinates, mbar_id, multicast_mask, predicate]
        )

    def verify_(self) -> None:
        _verify_copy(self.tensor_map, self.dst, self.coordinates)


@irdl_op_definition
class TmaAsyncStoreOp(_TmaOp):
    """Starts to store a box, less what is out of bounds, in the thread's open bulk group."""

    name = "nvgpu.tma.async.store"

    src = operand_def(MemRefType)
    tensor_map = operand_def(TensorMapType)
    coordinates = var_operand_def(IndexType)
    predicate = opt_operand_def(i1)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    assembly_format = (
        f"$src `to` $tensor_map `` `[` $coordinates `]` {PREDICATE} attr-dict "
        f"`:` type($src) `->` {MAP_TYPE}"
    )

    def __init__(
        self,
        src: SSAValue,
        tensor_map: SSAValue,
        coordinates: Sequence[SSAValue],
        predicate: SSAValue | None = None,
    ):
        super().__init__(operands=[src, tensor_map, coordinates, predicate])

    def verify_(self) -> None:
        _verify_copy(self.tensor_map, self.src, self.coordinates)
