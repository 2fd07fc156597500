"""The ops that give a buffer another type."""

from typing import cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    UnrankedMemRefType,
)
from xdsl.irdl import (
    operand_def,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.memref.claims import AnyMemRef, layout_of, verify_claims, verify_same_buffer
from xgpu.dialects.slices import known, static_box
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.shapes import are_compatible_shapes

_CAST_FORMAT = "$source attr-dict `:` type($source) `to` type($dest)"


def _incompatible(source: AnyMemRef, dest: AnyMemRef) -> VerifyException:
    return VerifyException(
        f"operand type '{source}' and result type '{dest}' are cast incompatible"
    )


@op_extension
class CastOp(memref.CastOp):
    """The same view, with more or less known about its sizes, strides and offset."""

    assembly_format = _CAST_FORMAT

    def verify_(self) -> None:
        source, dest = cast(AnyMemRef, self.source.type), self.dest.type
        if isinstance(source, MemRefType) and isinstance(dest, MemRefType):
            agree = _may_be_equal(source, dest)
        else:
            agree = type(source) is not type(dest)
        is_same_space = source.memory_space == dest.memory_space
        if not (agree and is_same_space and source.element_type == dest.element_type):
            raise _incompatible(source, dest)


def _may_be_equal(a: MemRefType, b: MemRefType) -> bool:
    if not are_compatible_shapes(a.get_shape(), b.get_shape()):
        return False
    if a.layout == b.layout:
        return True
    (a_strides, a_offset), (b_strides, b_offset) = layout_of(a), layout_of(b)
    dims = zip(a.get_shape(), b.get_shape(), a_strides, b_strides, strict=True)
    # The stride of a dimension of size 1 is never used.
    pairs = [(a_offset, b_offset), *((x, y) for *sizes, x, y in dims if 1 not in sizes)]
    return all(x == y or None in (x, y) for x, y in pairs)


@op_extension
class MemorySpaceCastOp(memref.MemorySpaceCastOp):
    """The same view, through another address space."""

    assembly_format = _CAST_FORMAT

    def needs_extension(self) -> bool:
        return isinstance(self.source.type, UnrankedMemRefType)

    def verify_(self) -> None:
        source, dest = cast(AnyMemRef, self.source.type), self.dest.type
        if isinstance(source, MemRefType) and isinstance(dest, MemRefType):
            agree = (source.shape, source.layout) == (dest.shape, dest.layout)
        else:
            agree = type(source) is type(dest)
        if not agree or source.element_type != dest.element_type:
            raise _incompatible(source, dest)


@op_extension
class ReinterpretCastOp(memref.ReinterpretCastOp):
    """A view with the given offset, sizes and strides, counted from the start of the buffer."""

    source = operand_def(MemRefType | UnrankedMemRefType)

    def needs_extension(self) -> bool:
        sizes = zip(self.result.type.get_shape(), self.static_sizes.get_values(), strict=False)
        forgets_a_size = any(claimed == DYNAMIC_INDEX != size for claimed, size in sizes)
        return forgets_a_size or isinstance(self.source.type, UnrankedMemRefType)

    def verify_(self) -> None:
        result = self.result.type
        verify_same_buffer(cast(AnyMemRef, self.source.type), result)
        offsets, sizes, strides = static_box(self)
        result_strides, result_offset = layout_of(result)
        verify_claims("size", known(result.get_shape()), sizes)
        verify_claims("offset", [result_offset], offsets)
        verify_claims("stride", result_strides, strides)
