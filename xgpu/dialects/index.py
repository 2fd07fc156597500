"""The casts of MLIR's `index` dialect, which xDSL lacks."""

from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

__all__ = ["CastSOp", "CastUOp", "Index"]


class _Cast(IRDLOperation):
    input = operand_def(IntegerType | IndexType)
    output = result_def(IntegerType | IndexType)

    traits = traits_def(Pure())

    assembly_format = "$input attr-dict `:` type($input) `to` type($output)"

    def __init__(self, value: SSAValue, type: Attribute):
        super().__init__(operands=[value], result_types=[type])

    def verify_(self) -> None:
        source, target = self.input.type, self.output.type
        if isinstance(source, IndexType) == isinstance(target, IndexType):
            raise VerifyException(
                f"operand type '{source}' and result type '{target}' are cast incompatible"
            )


@irdl_op_definition
class CastSOp(_Cast):
    """Converts between an index and an integer, extending with the sign."""

    name = "index.casts"


@irdl_op_definition
class CastUOp(_Cast):
    """Converts between an index and an integer, extending with zeros."""

    name = "index.castu"


Index = Dialect("index", [CastSOp, CastUOp], [])
