"""MLIR's `index` dialect, which xDSL lacks: arithmetic on indices of a width yet to be chosen."""

from abc import ABC
from collections.abc import Mapping
from enum import auto

from xdsl.dialects.builtin import BoolAttr, IndexType, IntegerAttr, IntegerType, i1
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, Dialect, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import NoMemoryEffect, Pure
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

__all__ = [
    "ARITH_NAMES",
    "BinaryOp",
    "BoolConstantOp",
    "CastSOp",
    "CastUOp",
    "CmpOp",
    "CmpPredicate",
    "ConstantOp",
    "Index",
    "SizeOfOp",
]

_BINARY: Mapping[str, str] = {
    **{name: f"{name}i" for name in ("add", "sub", "mul", "and", "or", "xor", "shl", "floordivs")},
    **{
        f"{stem}{sign}": f"{stem}{sign}i"
        for stem in ("div", "ceildiv", "rem", "max", "min", "shr")
        for sign in "su"
    },
}

ARITH_NAMES: Mapping[str, str] = {
    f"index.{name}": f"arith.{counterpart}"
    for name, counterpart in {**_BINARY, "casts": "index_cast", "castu": "index_castui"}.items()
}
"""The `arith` op that takes the same operands and means the same."""


class BinaryOp(IRDLOperation, ABC):
    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    result = result_def(IndexType)

    assembly_format = "$lhs `,` $rhs attr-dict"


def _binary(short: str) -> type[BinaryOp]:
    class Op(BinaryOp):
        name = f"index.{short}"

        # A division by zero must not be moved out of its guard.
        traits = traits_def(NoMemoryEffect() if "div" in short or "rem" in short else Pure())

    Op.__name__ = Op.__qualname__ = f"{short.title()}Op"
    Op.__doc__ = "What the `arith` op of a like name does to two indices."
    return irdl_op_definition(Op)


class CmpPredicate(StrEnum):
    """In the order of `arith.cmpi`'s."""

    EQ = auto()
    NE = auto()
    SLT = auto()
    SLE = auto()
    SGT = auto()
    SGE = auto()
    ULT = auto()
    ULE = auto()
    UGT = auto()
    UGE = auto()


@irdl_attr_definition
class CmpPredicateAttr(EnumAttribute[CmpPredicate], SpacedOpaqueSyntaxAttribute):
    name = "index.cmp_predicate"


@irdl_op_definition
class CmpOp(IRDLOperation):
    """Compares two indices."""

    name = "index.cmp"

    lhs = operand_def(IndexType)
    rhs = operand_def(IndexType)
    pred = prop_def(CmpPredicateAttr)
    result = result_def(i1)

    traits = traits_def(Pure())

    assembly_format = "$pred `` `(` $lhs `,` $rhs `)` attr-dict"


@irdl_op_definition
class ConstantOp(IRDLOperation):
    """An index."""

    name = "index.constant"

    value = prop_def(IntegerAttr[IndexType])
    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict $value"


@irdl_op_definition
class BoolConstantOp(IRDLOperation):
    """A truth value."""

    name = "index.bool.constant"

    value = prop_def(BoolAttr)
    result = result_def(i1)

    traits = traits_def(Pure())

    assembly_format = "attr-dict qualified($value)"


@irdl_op_definition
class SizeOfOp(IRDLOperation):
    """The number of bits in an index."""

    name = "index.sizeof"

    result = result_def(IndexType)

    traits = traits_def(Pure())

    assembly_format = "attr-dict"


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


Index = Dialect(
    "index",
    [BoolConstantOp, CastSOp, CastUOp, CmpOp, ConstantOp, SizeOfOp, *map(_binary, _BINARY)],
    [CmpPredicateAttr],
)
