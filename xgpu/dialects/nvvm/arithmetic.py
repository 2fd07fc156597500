"""Arithmetic that trades accuracy for speed."""

from xdsl.dialects.builtin import f32
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import Pure

from xgpu.dialects.nvvm.threads import NVVMOp


@irdl_op_definition
class RcpApproxFtzOp(NVVMOp):
    """1 / x within one ULP. Subnormal inputs and results become zeros."""

    name = "nvvm.rcp.approx.ftz.f"

    arg = operand_def(f32)
    res = result_def(f32)

    traits = traits_def(Pure())
    assembly_format = "$arg attr-dict `:` type($res)"

    def __init__(self, arg: SSAValue):
        super().__init__(operands=[arg], result_types=[f32])
