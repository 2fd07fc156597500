"""Matrix products whose operands stay in workgroup memory, as wgmma takes them."""

from typing import ClassVar, NamedTuple, cast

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
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import MemoryReadEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.tile.rings import verify_stages


class MmaOperand(NamedTuple):
    value: SSAValue
    stage: SSAValue | None = None
    """None for a vector."""
    is_transposed: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        if self.stage is None:
            return cast(VectorType, self.value.type).get_shape()
        return verify_stages(self.value).get_shape()[1:][:: -1 if self.is_transposed else 1]


@irdl_op_definition
class MmaOp(IRDLOperation):
    """`acc + A x B`, where B is a stage of a workgroup buffer, and A is one too, or a vector.

        %d = tile.mma "wgmma.m64n256k16.f16" %a[%stage], %b[%stage], %acc
            : memref<4x128x64xf16, 3>, memref<4x64x256xf16, 3>, vector<128x256xf32>

    - `transposed`, after an operand: its buffer holds the operand's transpose.
    - `async`: it reads its operands at any time up to a `tile.mma_wait`. Until then its result may
      only be the accumulator of another `tile.mma`.
    """

    name = "tile.mma"

    T: ClassVar = VarConstraint("T", base(VectorType))

    a = operand_def(MemRefType | VectorType)
    a_stage = opt_operand_def(IndexType)
    b = operand_def(MemRefType)
    b_stage = operand_def(IndexType)
    acc = operand_def(T)
    instruction = prop_def(StringAttr)
    transpose_a = opt_prop_def(UnitAttr)
    transpose_b = opt_prop_def(UnitAttr)
    is_async = opt_prop_def(UnitAttr, prop_name="async")
    result = result_def(T)

    traits = traits_def(MemoryReadEffect())

    assembly_format = (
        "(`async` $async^)? $instruction $a (`` `[` $a_stage^ `]`)?"
        " (`transposed` $transpose_a^)? `,` $b `` `[` $b_stage `]` (`transposed` $transpose_b^)?"
        " `,` $acc attr-dict `:` type($a) `,` type($b) `,` type($result)"
    )

    def __init__(self, instruction: str, a: MmaOperand, b: MmaOperand, acc: SSAValue):
        super().__init__(
            operands=[*a[:2], *b[:2], acc],
            result_types=[acc.type],
            properties={
                "instruction": StringAttr(instruction),
                "transpose_a": UnitAttr() if a.is_transposed else None,
                "transpose_b": UnitAttr() if b.is_transposed else None,
            },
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
            raise VerifyException("A must have a stage if it is in memory, and only then")
        if a.stage is None and (a.is_transposed or len(a.shape) != 2):
            raise VerifyException("an A in registers must be a matrix that is not transposed")
        (m, k), (depth, n) = a.shape, b.shape
        if k != depth or cast(VectorType, self.acc.type).get_shape() != (m, n):
            raise VerifyException(f"cannot multiply {m}x{k} by {depth}x{n} into {self.acc.type}")


@irdl_op_definition
class MmaWaitOp(IRDLOperation):
    """Waits until only the last `pending` asynchronous products may still run."""

    name = "tile.mma_wait"

    pending = prop_def(IntegerAttr[I64])

    assembly_format = "$pending attr-dict"

    def __init__(self, pending: int):
        super().__init__(properties={"pending": IntegerAttr(pending, i64)})

    def verify_(self) -> None:
        if self.pending.value.data < 0:
            raise VerifyException("expected a number that is not negative")


@irdl_op_definition
class MmaResultOp(IRDLOperation):
    """The result of an asynchronous product that has been waited for, which any op may use."""

    name = "tile.mma_result"

    T: ClassVar = VarConstraint("T", base(VectorType))

    source = operand_def(T)
    result = result_def(T)

    traits = traits_def(MemoryReadEffect())  # So that it stays behind the wait.

    assembly_format = "$source attr-dict `:` type($result)"

    def __init__(self, source: SSAValue):
        super().__init__(operands=[source], result_types=[source.type])


@irdl_op_definition
class TakeTurnOp(IRDLOperation):
    """Each warpgroup waits until the one before it has passed its turn on. The first starts."""

    name = "tile.take_turn"

    assembly_format = "attr-dict"


@irdl_op_definition
class PassTurnOp(IRDLOperation):
    """One follows each `tile.take_turn`, with no barrier between. The two change no result."""

    name = "tile.pass_turn"

    assembly_format = "attr-dict"
