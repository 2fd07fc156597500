"""PTX's `wgmma`: four warps start a product together, and go on while the tensor cores work."""

from abc import ABC
from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from xdsl.dialects.builtin import (
    I64,
    Float8E4M3FNType,
    Float8E5M2Type,
    IntAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    bf16,
    f16,
    f32,
    i8,
    i32,
    i64,
    tf32,
)
from xdsl.dialects.llvm import LLVMStructType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def, result_def
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.nvvm.assembly import Assembly, AssemblyOp, FixedAssemblyOp
from xgpu.dialects.nvvm.attributes import (
    MMAIntOverflow,
    MMAIntOverflowAttr,
    MMALayout,
    MMALayoutAttr,
    MMAShapeAttr,
    ScaleIn,
    ScaleInAttr,
    ScaleOut,
    ScaleOutAttr,
    WGMMAType,
    WGMMATypeAttr,
)
from xgpu.dialects.nvvm.wmma import HALF2

WGMMA_M = 64
WGMMA_K_BYTES = 32
WARPGROUP_THREADS = 128
A_REGISTERS = LLVMStructType.from_type_list([i32] * 4)


class _Family(NamedTuple):
    """Types that may be multiplied with each other."""

    operands: tuple[WGMMAType, ...]
    accumulators: tuple[WGMMAType, ...]
    k: int


_FAMILIES = {
    type: family
    for family in (
        _Family((WGMMAType.F16,), (WGMMAType.F16, WGMMAType.F32), 16),
        _Family((WGMMAType.BF16,), (WGMMAType.F32,), 16),
        _Family((WGMMAType.TF32,), (WGMMAType.F32,), 8),
        _Family((WGMMAType.E4M3, WGMMAType.E5M2), (WGMMAType.F16, WGMMAType.F32), 32),
        _Family((WGMMAType.S8, WGMMAType.U8), (WGMMAType.S32,), 32),
    )
    for type in family.operands
}
_OPERAND_TYPES: Mapping[Attribute, WGMMAType] = {
    f16: WGMMAType.F16,
    bf16: WGMMAType.BF16,
    f32: WGMMAType.TF32,
    tf32: WGMMAType.TF32,
    Float8E4M3FNType(): WGMMAType.E4M3,
    Float8E5M2Type(): WGMMAType.E5M2,
    i8: WGMMAType.S8,
    IntegerType(8, Signedness.SIGNED): WGMMAType.S8,
    IntegerType(8, Signedness.UNSIGNED): WGMMAType.U8,
}
_ACCUMULATOR_TYPES: Mapping[Attribute, WGMMAType] = {
    f16: WGMMAType.F16,
    f32: WGMMAType.F32,
    i32: WGMMAType.S32,
}
_REGISTERS: Mapping[WGMMAType, Attribute] = {
    WGMMAType.F16: HALF2,
    WGMMAType.F32: f32,
    WGMMAType.S32: i32,
}


class WGMMATypes(NamedTuple):
    a: WGMMAType
    b: WGMMAType
    d: WGMMAType

    @property
    def exist(self) -> bool:
        family = _FAMILIES.get(self.a)
        return family is not None and self.b in family.operands and self.d in family.accumulators

    @property
    def k(self) -> int:
        return _FAMILIES[self.a].k

    @property
    def can_transpose(self) -> bool:
        return self.a in (WGMMAType.F16, WGMMAType.BF16)


def wgmma_types(a: Attribute, b: Attribute, d: Attribute) -> WGMMATypes | None:
    """The instruction's types for these element types, if it has them."""
    if a not in _OPERAND_TYPES or b not in _OPERAND_TYPES or d not in _ACCUMULATOR_TYPES:
        return None
    types = WGMMATypes(_OPERAND_TYPES[a], _OPERAND_TYPES[b], _ACCUMULATOR_TYPES[d])
    return types if types.exist else None


def has_wgmma_n(n: int, accumulator: Attribute) -> bool:
    step = 16 if accumulator == i32 and n > 32 else 8
    return accumulator in _ACCUMULATOR_TYPES and 0 < n <= 256 and n % step == 0


def wgmma_registers(n: int, accumulator: Attribute) -> LLVMStructType:
    """A thread's part of a 64 by `n` accumulator, whose elements of f16 are in pairs."""
    register = _REGISTERS[_ACCUMULATOR_TYPES[accumulator]]
    return LLVMStructType.from_type_list([register] * (n // (4 if register == HALF2 else 2)))


@irdl_op_definition
class WgmmaFenceAlignedOp(FixedAssemblyOp):
    """Orders earlier accesses to an accumulator's registers before the next `wgmma.mma_async`."""

    name = "nvvm.wgmma.fence.aligned"
    TEXT: ClassVar[str] = "wgmma.fence.sync.aligned;"
    IS_ARCHITECTURE_SPECIFIC: ClassVar[bool] = True


@irdl_op_definition
class WgmmaCommitGroupOp(FixedAssemblyOp):
    """Closes a group over the products that the warpgroup has started since the last group."""

    name = "nvvm.wgmma.commit.group.sync.aligned"
    TEXT: ClassVar[str] = "wgmma.commit_group.sync.aligned;"
    IS_ARCHITECTURE_SPECIFIC: ClassVar[bool] = True


@irdl_op_definition
class WgmmaWaitGroupOp(AssemblyOp):
    """Waits until at most the `group` newest groups of products are unfinished."""

    name = "nvvm.wgmma.wait.group.sync.aligned"
    IS_ARCHITECTURE_SPECIFIC: ClassVar[bool] = True

    group = prop_def(IntegerAttr[I64])

    assembly_format = "attr-dict $group"

    def __init__(self, group: int):
        super().__init__(properties={"group": IntegerAttr(group, i64)})

    def verify_(self) -> None:
        if self.group.value.data < 0:
            raise VerifyException("attribute 'group' must not be negative")

    def assembly(self) -> Assembly:
        return [f"wgmma.wait_group.sync.aligned {self.group.value.data};"]


class WgmmaOp(AssemblyOp, ABC):
    """Starts D = A * B + D. The rows of A (`row`) and the columns of B (`col`) run along K."""

    IS_ARCHITECTURE_SPECIFIC: ClassVar[bool] = True

    inouts = operand_def(LLVMStructType)
    a = operand_def()
    descriptor_b = operand_def(i64)
    res = result_def(LLVMStructType)
    shape = prop_def(MMAShapeAttr)
    type_a = prop_def(WGMMATypeAttr, prop_name="typeA")
    type_b = prop_def(WGMMATypeAttr, prop_name="typeB")
    type_d = prop_def(WGMMATypeAttr, prop_name="typeD")
    scale_d = prop_def(ScaleOutAttr, prop_name="scaleD")
    scale_a = prop_def(ScaleInAttr, prop_name="scaleA")
    scale_b = prop_def(ScaleInAttr, prop_name="scaleB")
    layout_a = prop_def(MMALayoutAttr, prop_name="layoutA")
    layout_b = prop_def(MMALayoutAttr, prop_name="layoutB")
    satfinite = opt_prop_def(MMAIntOverflowAttr)

    assembly_format = (
        "$a `,` $descriptor_b `,` $inouts `,` $shape `,` "
        "`D` `` `[` $typeD `,` $scaleD (`,` $satfinite^)? `]` `,` "
        "`A` `` `[` $typeA `,` $scaleA `,` $layoutA `]` `,` "
        "`B` `` `[` $typeB `,` $scaleB `,` $layoutB `]` attr-dict `:` type($inouts) `->` type($res)"
    )

    def __init__(
        self,
        a: SSAValue,
        descriptor_b: SSAValue,
        accumulator: SSAValue,
        n: int,
        types: WGMMATypes,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
        accumulates: bool = True,
    ):
        super().__init__(
            operands=[accumulator, a, descriptor_b],
            result_types=[accumulator.type],
            properties={
                "shape": MMAShapeAttr(*map(IntAttr, (WGMMA_M, n, types.k))),
                "typeA": WGMMATypeAttr(types.a),
                "typeB": WGMMATypeAttr(types.b),
                "typeD": WGMMATypeAttr(types.d),
                "scaleD": ScaleOutAttr(ScaleOut.ONE if accumulates else ScaleOut.ZERO),
                "scaleA": ScaleInAttr(ScaleIn.ONE),
                "scaleB": ScaleInAttr(ScaleIn.ONE),
                "layoutA": MMALayoutAttr(MMALayout.COL if transpose_a else MMALayout.ROW),
                "layoutB": MMALayoutAttr(MMALayout.ROW if transpose_b else MMALayout.COL),
                "satfinite": MMAIntOverflowAttr(MMAIntOverflow.WRAPPED),
            },
        )

    @property
    def types(self) -> WGMMATypes:
        return WGMMATypes(self.type_a.data, self.type_b.data, self.type_d.data)

    @property
    def transposes(self) -> tuple[bool, bool]:
        """Whether the rows in memory run along M for A, and along N for B."""
        return self.layout_a.data is MMALayout.COL, self.layout_b.data is MMALayout.ROW

    @property
    def saturates(self) -> bool:
        return self.satfinite == MMAIntOverflowAttr(MMAIntOverflow.SATFINITE)

    def verify_(self) -> None:
        (m, n, k), types = self.shape.sizes, self.types
        if not types.exist:
            raise VerifyException(f"{types.d} += {types.a} * {types.b}, it is not supported.")
        element = next(x for x, type in _ACCUMULATOR_TYPES.items() if type is types.d)
        if m != WGMMA_M:
            raise VerifyException(f"shape 'm' must be {WGMMA_M}")
        if k != types.k:
            raise VerifyException(f"shape 'k' must be {types.k} for input type {types.a}")
        if not has_wgmma_n(n, element):
            raise VerifyException(f"has input type {types.a} n is set to {n}, it is not supported.")
        if any(self.transposes) and not types.can_transpose:
            raise VerifyException(
                "given layouts require transpose. However, this is only supported for: f16 and bf16"
            )
        if self.inouts.type != self.res.type:
            raise VerifyException(
                "failed to verify that input struct and result struct must be the same type"
            )
        # MLIR lets a 32-bit register have either type.
        registers = wgmma_registers(n, element).types.data
        if self.res.type.types.data not in [
            (x,) * len(registers) for x in (registers[0], f32, i32)
        ]:
            raise VerifyException(f"expected a struct of {len(registers)} '{registers[0]}'")
        is_integer = types.d is WGMMAType.S32
        if self.saturates and not is_integer:
            raise VerifyException("`satfinite` can be only used with s32 accumulator")
        if is_integer and ScaleIn.NEG in (self.scale_a.data, self.scale_b.data):
            raise VerifyException("has s32 accumulator, scale_a and scale_b cannot be neg")

    def since_ptx(self) -> int:
        return 84 if {self.types.a, self.types.b} == {WGMMAType.S8, WGMMAType.U8} else 80

    def updated_operand(self) -> SSAValue | None:
        return self.inouts if self.scale_d.data is ScaleOut.ONE else None

    def assembly(self) -> Assembly:
        types = self.types
        name = "wgmma.mma_async.sync.aligned.m{}n{}k{}".format(*self.shape.sizes)
        name += f"{'.satfinite' if self.saturates else ''}.{types.d}.{types.a}.{types.b} "
        numbers = [int(self.scale_d.data is ScaleOut.ONE)]
        if types.d is not WGMMAType.S32:
            numbers += [1 if x.data is ScaleIn.ONE else -1 for x in (self.scale_a, self.scale_b)]
        if types.can_transpose:
            numbers += map(int, self.transposes if self.a.type == i64 else self.transposes[1:])
        rest = "".join(f", {number}" for number in numbers)
        return [name, self.res, ", ", self.a, ", ", self.descriptor_b, f"{rest};"]


@irdl_op_definition
class WgmmaMmaAsyncOp(WgmmaOp):
    """Starts D = A * B + D, with A and B in workgroup memory, where their descriptors say."""

    name = "nvvm.wgmma.mma_async"

    inouts = operand_def(LLVMStructType)
    a = operand_def(i64)
    descriptor_b = operand_def(i64)


@irdl_op_definition
class WgmmaMmaAsyncRegistersOp(WgmmaOp):
    """As `nvvm.wgmma.mma_async`, with A in four registers of each thread. MLIR lacks it."""

    name = "nvvm.wgmma.mma_async.rs"

    inouts = operand_def(LLVMStructType)
    a = operand_def(A_REGISTERS)
    descriptor_b = operand_def(i64)

    def verify_(self) -> None:
        super().verify_()
        if self.transposes[0]:
            raise VerifyException("an A in registers cannot be transposed")
