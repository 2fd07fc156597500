"""The ops on members of structs and arrays, whose positions xDSL does not check."""

from xdsl.dialects import llvm
from xdsl.ir import Attribute
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension


@op_extension
class ExtractValueOp(llvm.ExtractValueOp):
    """A member of a struct or an array."""

    def verify_(self) -> None:
        _verify_member(self, self.res.type)


@op_extension
class InsertValueOp(llvm.InsertValueOp):
    """A struct or an array with one member replaced."""

    def verify_(self) -> None:
        _verify_member(self, self.value.type)
        if self.res.type != self.container.type:
            raise VerifyException("failed to verify that all of {container, res} have same type")


def _verify_member(op: ExtractValueOp | InsertValueOp, claimed: Attribute) -> None:
    type = op.container.type
    for index in op.position.get_values():
        if isinstance(type, llvm.LLVMArrayType) and 0 <= index < type.size.data:
            type = type.type
        elif isinstance(type, llvm.LLVMStructType) and 0 <= index < len(type.types):
            type = type.types.data[index]
        else:
            raise VerifyException(f"position out of bounds: {type} has no member {index}")
    if type != claimed:
        raise VerifyException(f"type mismatch: the member has type {type}, not {claimed}")
