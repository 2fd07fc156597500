"""Matrices in Blackwell's tensor memory, and the products that add to them where they lie."""

from typing import cast

from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    UnitAttr,
    VectorType,
    i64,
)
from xdsl.ir import ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.tile.products import MmaOperand


@irdl_attr_definition
class TmemType(ParametrizedAttribute, TypeAttribute):
    """A matrix in tensor memory: `!tile.tmem<vector<128x256xf32>>`."""

    name = "tile.tmem"

    matrix: VectorType

    def verify(self) -> None:
        if self.matrix.get_num_dims() != 2:
            raise VerifyException(f"expected a matrix, not {self.matrix}")


def matrix_in(place: SSAValue) -> VectorType:
    return cast(TmemType, place.type).matrix


@irdl_op_definition
class TmemOp(IRDLOperation):
    """Names the columns of the kernel's tensor memory from `column` on."""

    name = "tile.tmem"

    column = prop_def(IntegerAttr[I64])
    place = result_def(TmemType)

    assembly_format = "$column attr-dict `:` type($place)"

    def __init__(self, matrix: VectorType, column: int = 0):
        super().__init__(
            result_types=[TmemType(matrix)], properties={"column": IntegerAttr(column, i64)}
        )


@irdl_op_definition
class TmemWriteOp(IRDLOperation):
    """A barrier must come between it and a product that uses the matrix."""

    name = "tile.tmem_write"

    value = operand_def(VectorType)
    place = operand_def(TmemType)

    traits = traits_def(MemoryWriteEffect())

    assembly_format = "$value `,` $place attr-dict `:` type($value) `,` type($place)"

    def __init__(self, value: SSAValue, place: SSAValue):
        super().__init__(operands=[value, place])

    def verify_(self) -> None:
        if self.value.type != matrix_in(self.place):
            raise VerifyException(f"expected a {matrix_in(self.place)}")


@irdl_op_definition
class TmemReadOp(IRDLOperation):
    """After a product into the matrix it needs a `tile.mma_wait 0`, and before one a barrier."""

    name = "tile.tmem_read"

    place = operand_def(TmemType)
    result = result_def(VectorType)

    traits = traits_def(MemoryReadEffect())

    assembly_format = "$place attr-dict `:` type($place) `->` type($result)"

    def __init__(self, place: SSAValue):
        super().__init__(operands=[place], result_types=[matrix_in(place)])

    def verify_(self) -> None:
        if self.result.type != matrix_in(self.place):
            raise VerifyException(f"expected to give a {matrix_in(self.place)}")


@irdl_op_definition
class TmemMmaOp(IRDLOperation):
    """Starts to add A x B to a matrix in tensor memory or, with `overwrites`, to replace it.

        tile.tmem_mma "tcgen05.m128n256k16.f16" %a[%stage], %b[%stage], %acc
            : memref<4x128x64xf16, 3>, memref<4x64x256xf16, 3>, !tile.tmem<vector<128x256xf32>>

    The operands are those of `tile.mma`, but an A that is not a stage is in tensor memory. They
    are read at any time up to a `tile.mma_wait 0` or a `tile.release async`.
    """

    name = "tile.tmem_mma"

    a = operand_def(MemRefType | TmemType)
    a_stage = opt_operand_def(IndexType)
    b = operand_def(MemRefType)
    b_stage = operand_def(IndexType)
    acc = operand_def(TmemType)
    instruction = prop_def(StringAttr)
    transpose_a = opt_prop_def(UnitAttr)
    transpose_b = opt_prop_def(UnitAttr)
    overwrites = opt_prop_def(UnitAttr)

    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    assembly_format = (
        "(`overwrites` $overwrites^)? $instruction $a (`` `[` $a_stage^ `]`)?"
        " (`transposed` $transpose_a^)? `,` $b `` `[` $b_stage `]` (`transposed` $transpose_b^)?"
        " `,` $acc attr-dict `:` type($a) `,` type($b) `,` type($acc)"
    )

    def __init__(
        self, instruction: str, a: MmaOperand, b: MmaOperand, acc: SSAValue, overwrites: bool
    ):
        flags = {"transpose_a": a.is_transposed, "transpose_b": b.is_transposed}
        flags["overwrites"] = overwrites
        units = {name: UnitAttr() for name, is_set in flags.items() if is_set}
        super().__init__(
            operands=[*a[:2], *b[:2], acc],
            properties={"instruction": StringAttr(instruction), **units},
        )

    @property
    def inputs(self) -> tuple[MmaOperand, MmaOperand]:
        return (
            MmaOperand(self.a, self.a_stage, self.transpose_a is not None),
            MmaOperand(self.b, self.b_stage, self.transpose_b is not None),
        )

    def verify_(self) -> None:
        a, b = self.inputs
        if isinstance(self.a.type, MemRefType) != (a.stage is not None):
            raise VerifyException("A must have a stage if it is in a buffer, and only then")
        if a.stage is None and a.is_transposed:
            raise VerifyException("an A in tensor memory cannot be transposed")
        (m, k), (depth, n) = a.shape if a.stage else matrix_in(self.a).get_shape(), b.shape
        if k != depth or matrix_in(self.acc).get_shape() != (m, n):
            raise VerifyException(f"cannot multiply {m}x{k} by {depth}x{n} into {self.acc.type}")
