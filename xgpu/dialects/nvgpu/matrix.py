"""The warp-wide matrix instructions. Each vector holds one lane's registers."""

from abc import ABC
from collections.abc import Sequence
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import (
    I32,
    I64,
    ArrayAttr,
    BoolAttr,
    FixedBitwidthType,
    Float8E4M3FNType,
    Float8E5M2Type,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    UnitAttr,
    VectorType,
    bf16,
    f16,
    f32,
    f64,
    i16,
    i32,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import MemoryReadEffect, Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.nvgpu.memory import element_bits, verify_workgroup_memory
from xgpu.xdsl_extras.constants import i64_array

_WARP_SIZE = 32
_REGISTER_BITS = 32
# Every instruction is made of 8x8 accumulator tiles, of which a lane holds two elements.
_TILE_SIZE = 8
_ACCUMULATORS_PER_TILE = 2


def _vector_type(value: SSAValue) -> VectorType:
    return SSAValue.get(value, type=VectorType).type


def _elements_per_register(element_type: Attribute) -> int:
    if element_type == f64:
        return 1
    if isinstance(element_type, FixedBitwidthType) and (
        element_type in (f32, f16, bf16, Float8E4M3FNType(), Float8E5M2Type())
        or (isinstance(element_type, IntegerType) and element_type.bitwidth in (4, 8))
    ):
        return _REGISTER_BITS // element_type.bitwidth
    raise VerifyException(
        "expected input data type (i4,i8,f16,bf16,tf32,f64) supported by nvgpu.mma.sync"
    )


class _MmaOp(IRDLOperation, ABC):
    SPARSITY: ClassVar[int] = 1
    """A holds one in so many of its elements."""

    matrix_a = operand_def(VectorType)
    matrix_b = operand_def(VectorType)
    matrix_c = operand_def(VectorType)
    mma_shape = prop_def(ArrayAttr[IntegerAttr[I64]], prop_name="mmaShape")
    tf32_enabled = opt_prop_def(UnitAttr, prop_name="tf32Enabled")
    res = result_def(VectorType)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(Pure())

    def get_mma_shape(self) -> tuple[int, ...]:
        """M, N and K."""
        return tuple(size.value.data for size in self.mma_shape)

    def verify_(self) -> None:
        types = dict(zip("ABC", map(_vector_type, self.operands[:3]), strict=True))
        element_type = types["A"].element_type
        if element_type != types["B"].element_type:
            raise VerifyException(
                "failed to verify that matrixA and matrixB have same element type"
            )
        if len(self.mma_shape) != 3:
            raise VerifyException("expected mmaShape to have three elements")
        for name, type in types.items():
            if type.get_num_dims() != 2:
                raise VerifyException(f"matrix{name} must be 2 dimensional vector")
        per_register = _elements_per_register(element_type)
        m, n, k = self.get_mma_shape()
        for name, count in {"A": m * k // self.SPARSITY, "B": k * n, "C": m * n}.items():
            if prod(types[name].get_shape()) * _WARP_SIZE != count:
                raise VerifyException(f"expected {count} warp-wide matrix {name} elements")
        if self.tf32_enabled is not None and element_type != f32:
            raise VerifyException("expected tf32 tensor cores only for F32 operands")
        for name, (rows, columns) in self._fragment_shapes(per_register).items():
            if types[name].get_shape() != (rows, columns):
                raise VerifyException(f"expected matrix {name} to be shaped ({rows} x {columns})")
        if self.res.type != types["C"]:
            raise VerifyException("expected the result to have the type of matrix C")

    def _fragment_shapes(self, per_register: int) -> dict[str, tuple[int, int]]:
        m, n, k = self.get_mma_shape()
        m_tiles, n_tiles = m // _TILE_SIZE, n // _TILE_SIZE
        # Four lanes share each row of a tile.
        k_tiles = k // (4 * per_register)
        return {
            "A": (m_tiles * k_tiles // self.SPARSITY, per_register),
            "B": (k_tiles * n_tiles, per_register),
            "C": (m_tiles * n_tiles, _ACCUMULATORS_PER_TILE),
        }


@irdl_op_definition
class MmaSyncOp(_MmaOp):
    """Computes A * B + C, of shape `mmaShape = [M, N, K]`, across the 32 lanes of a warp."""

    name = "nvgpu.mma.sync"

    assembly_format = (
        "`` `(` $matrix_a `,` $matrix_b `,` $matrix_c `)` attr-dict `:` "
        "`(` type($matrix_a) `,` type($matrix_b) `,` type($matrix_c) `)` `->` type($res)"
    )

    def __init__(
        self,
        matrix_a: SSAValue | Operation,
        matrix_b: SSAValue | Operation,
        matrix_c: SSAValue | Operation,
        mma_shape: Sequence[int],
        tf32_enabled: bool = False,
    ):
        super().__init__(
            operands=[matrix_a, matrix_b, matrix_c],
            properties={
                "mmaShape": i64_array(*mma_shape),
                "tf32Enabled": UnitAttr() if tf32_enabled else None,
            },
            result_types=[SSAValue.get(matrix_c).type],
        )


@irdl_op_definition
class MmaSparseSyncOp(_MmaOp):
    """As `nvgpu.mma.sync`, for an A of which half is zeros. The metadata says where the rest is."""

    name = "nvgpu.mma.sp.sync"
    SPARSITY: ClassVar[int] = 2

    matrix_a = operand_def(VectorType)
    matrix_b = operand_def(VectorType)
    matrix_c = operand_def(VectorType)
    sparse_metadata = operand_def(VectorType(i16, [2]))
    sparsity_selector = prop_def(
        IntegerAttr[I32], prop_name="sparsitySelector", default_value=IntegerAttr(0, i32)
    )

    assembly_format = (
        "`` `(` $matrix_a `,` $matrix_b `,` $matrix_c `)` `metadata` `(` $sparse_metadata `)` "
        "attr-dict `:` `(` type($matrix_a) `,` type($matrix_b) `,` type($matrix_c) `)` "
        "`->` type($res)"
    )

    def verify_(self) -> None:
        if self.sparsity_selector.value.data not in (0, 1):
            raise VerifyException("sparsity selector should be 0 or 1")
        if _vector_type(self.matrix_a).element_type == f64:
            raise VerifyException("f64 is not supported for sparse mode")
        super().verify_()


@irdl_op_definition
class LdMatrixOp(IRDLOperation):
    """Loads `numTiles` tiles of 8 rows of 128 bits from workgroup memory.

    Lanes 8i to 8i+7 give the addresses of tile i's rows. Each lane gets 32 bits of each tile.
    """

    name = "nvgpu.ldmatrix"

    src_memref = operand_def(MemRefType)
    indices = var_operand_def(IndexType)
    transpose = prop_def(BoolAttr)
    num_tiles = prop_def(IntegerAttr[I32], prop_name="numTiles")
    res = result_def(VectorType)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(MemoryReadEffect())
    assembly_format = (
        "$src_memref `` `[` $indices `]` attr-dict `:` type($src_memref) `->` type($res)"
    )

    def __init__(
        self,
        result_type: VectorType,
        src_memref: SSAValue | Operation,
        indices: Sequence[SSAValue | Operation],
        num_tiles: int,
        transpose: bool = False,
    ):
        super().__init__(
            operands=[src_memref, indices],
            properties={
                "numTiles": IntegerAttr(num_tiles, i32),
                "transpose": BoolAttr.from_bool(transpose),
            },
            result_types=[result_type],
        )

    def verify_(self) -> None:
        source = SSAValue.get(self.src_memref, type=MemRefType).type
        if source.element_type != self.res.type.element_type:
            raise VerifyException("failed to verify that srcMemref and res have same element type")
        verify_workgroup_memory(source, "expected nvgpu.ldmatrix srcMemref")
        bits = element_bits(source)
        if bits > _REGISTER_BITS:
            raise VerifyException("nvgpu.ldmatrix works for 32b or lower")
        if self.transpose.value.data and bits != 16:
            raise VerifyException("nvgpu.ldmatrix transpose works only at 16b granularity")
        if self.res.type.get_num_dims() != 2:
            raise VerifyException("results must be 2 dimensional vector")
        tiles, per_register = self.res.type.get_shape()
        if per_register != _REGISTER_BITS // bits:
            raise VerifyException(f"expected vector register shape[1] = {_REGISTER_BITS // bits}")
        if tiles != self.num_tiles.value.data:
            raise VerifyException("expected vector register shape[0] and numTiles to match")
