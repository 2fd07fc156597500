"""Exchanges between the lanes of a wavefront."""

from typing import ClassVar

from xdsl.dialects.builtin import I32, BoolAttr, IntegerAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import AnyAttr, VarConstraint, irdl_op_definition, operand_def, prop_def, result_def

from xgpu.dialects.llvm import IntrinsicCall
from xgpu.dialects.rocdl.threads import ROCDLOp
from xgpu.hardware.chips import Chip

_T = VarConstraint("T", AnyAttr())
_ACROSS_ROWS = (0x130, 0x134, 0x138, 0x13C, 0x142, 0x143)
"""The patterns of DPP that only the chips with 64 lanes have."""


@irdl_op_definition
class DsBpermuteOp(ROCDLOp):
    """Reads `src` in the lane `index / 4`. A lane that is not active gives 0."""

    name = "rocdl.ds_bpermute"
    INTRINSIC: ClassVar[str | None] = "llvm.amdgcn.ds.bpermute"

    index = operand_def(i32)
    src = operand_def(i32)
    res = result_def(i32)

    assembly_format = "$index `,` $src attr-dict `:` functional-type(operands, results)"

    def __init__(self, index: SSAValue, src: SSAValue):
        super().__init__(operands=[index, src], result_types=[i32])


@irdl_op_definition
class DsSwizzleOp(ROCDLOp):
    """Reads `src` in another lane, by the pattern that the constant `offset` encodes."""

    name = "rocdl.ds_swizzle"
    INTRINSIC: ClassVar[str | None] = "llvm.amdgcn.ds.swizzle"

    src = operand_def(i32)
    offset = operand_def(i32)
    res = result_def(i32)

    assembly_format = "$src `,` $offset attr-dict `:` functional-type(operands, results)"

    def __init__(self, src: SSAValue, offset: SSAValue):
        super().__init__(operands=[src, offset], result_types=[i32])


@irdl_op_definition
class ReadlaneOp(ROCDLOp):
    """Gives all lanes the value of the one that they name."""

    name = "rocdl.readlane"

    src = operand_def(_T)
    lane = operand_def(i32)
    res = result_def(_T)

    assembly_format = "$src `,` $lane attr-dict `:` functional-type(operands, results)"

    def __init__(self, src: SSAValue, lane: SSAValue):
        super().__init__(operands=[src, lane], result_types=[src.type])


@irdl_op_definition
class ReadfirstlaneOp(ROCDLOp):
    """Gives all lanes the value of the first active one."""

    name = "rocdl.readfirstlane"

    src = operand_def(_T)
    res = result_def(_T)

    assembly_format = "$src attr-dict `:` type($res)"

    def __init__(self, src: SSAValue):
        super().__init__(operands=[src], result_types=[src.type])


@irdl_op_definition
class UpdateDPPOp(ROCDLOp):
    """`amdgpu.dpp`, with its pattern as the instruction encodes it."""

    name = "rocdl.update.dpp"

    old = operand_def(_T)
    src = operand_def(_T)
    dppCtrl = prop_def(IntegerAttr[I32])
    rowMask = prop_def(IntegerAttr[I32])
    bankMask = prop_def(IntegerAttr[I32])
    boundCtrl = prop_def(BoolAttr)
    res = result_def(_T)

    assembly_format = (
        "attr-dict $old `,` $src `with` $dppCtrl `,` $rowMask `,` $bankMask `,` "
        "qualified($boundCtrl) `:` type($src)"
    )

    def intrinsic(self) -> IntrinsicCall:
        constants = self.dppCtrl, self.rowMask, self.bankMask, self.boundCtrl
        return IntrinsicCall(super().intrinsic().name, [self.old, self.src, *constants])

    @property
    def instruction_name(self) -> str:
        return "DPP across rows of 16 lanes"

    def runs_on(self, chip: Chip) -> bool:
        return chip.generation == 9 or self.dppCtrl.value.data not in _ACROSS_ROWS
