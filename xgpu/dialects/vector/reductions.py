"""The vector ops that combine the elements of one vector."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects import vector
from xdsl.dialects.arith import FastMathFlagsAttr
from xdsl.dialects.builtin import (
    I64,
    BoolAttr,
    DenseArrayBase,
    IntegerAttr,
    VectorType,
    i64,
)
from xdsl.dialects.vector import CombiningKindAttr, CombiningKindFlag
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.vector.combining import PureUnlessMasked, can_combine
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.shapes import dims_of, element_type_of, vector_of


@irdl_op_definition
class MultiDimReductionOp(IRDLOperation):
    """Combines `acc` with the elements of `source` along `reduction_dims`."""

    name = "vector.multi_reduction"

    T: ClassVar = VarConstraint("T", AnyAttr())

    source = operand_def(VectorType)
    acc = operand_def(T)
    dest = result_def(T)
    kind = prop_def(CombiningKindAttr)
    reduction_dims = prop_def(DenseArrayBase.constr(i64))

    traits = traits_def(PureUnlessMasked())

    assembly_format = (
        "$kind `,` $source `,` $acc attr-dict $reduction_dims `:` type($source) `to` type($dest)"
    )

    def __init__(
        self,
        source: SSAValue | Operation,
        acc: SSAValue | Operation,
        reduction_dims: Sequence[int],
        kind: CombiningKindFlag = CombiningKindFlag.ADD,
    ):
        super().__init__(
            operands=[source, acc],
            result_types=[SSAValue.get(acc).type],
            properties={
                "kind": CombiningKindAttr(kind),
                "reduction_dims": DenseArrayBase.from_list(i64, reduction_dims),
            },
        )

    def verify_(self) -> None:
        source, reduced = self.source.type, self.reduction_dims.get_values()
        dims, element_type = dims_of(source), element_type_of(source)
        if not dims:
            raise VerifyException(f"expected a source of rank 1 or more, but got '{source}'")
        for position in reduced:
            if not 0 <= position < len(dims):
                raise VerifyException(f"reduction dimension out of range: {position}")
        kept = [dim for position, dim in enumerate(dims) if position not in reduced]
        if self.dest.type != (vector_of(element_type, kept) if kept else element_type):
            raise VerifyException(
                f"destination type '{self.dest.type}' is incompatible with source type '{source}'"
            )
        _verify_kind(self.kind, element_type)


@op_extension
class ReductionOp(vector.ReductionOp):
    """Combines all the elements of a vector of rank 0 or 1, and `acc` if it is given."""

    def __init__(
        self,
        vector: SSAValue | Operation,
        kind: CombiningKindAttr,
        acc: SSAValue | Operation | None = None,
        fastmath: FastMathFlagsAttr | None = None,
    ):
        # xDSL's constructor gives the result the type of the whole vector.
        IRDLOperation.__init__(
            self,
            operands=[vector, acc],
            result_types=[element_type_of(SSAValue.get(vector).type)],
            properties={"kind": kind, "fastmath": fastmath},
        )

    def verify_(self) -> None:
        if (rank := len(dims_of(self.vector.type))) > 1:
            raise VerifyException(f"unsupported reduction rank: {rank}")
        _verify_kind(self.kind, self.dest.type)


@irdl_op_definition
class ScanOp(IRDLOperation):
    """The running totals along one dimension, with or without each element, and the last total."""

    name = "vector.scan"

    S: ClassVar = VarConstraint("S", base(VectorType))
    T: ClassVar = VarConstraint("T", base(VectorType))

    source = operand_def(S)
    initial_value = operand_def(T)
    kind = prop_def(CombiningKindAttr)
    reduction_dim = prop_def(IntegerAttr[I64])
    inclusive = prop_def(BoolAttr)
    dest = result_def(S)
    accumulated_value = result_def(T)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(PureUnlessMasked())

    assembly_format = (
        "$kind `,` $source `,` $initial_value attr-dict `:` type($source) `,` type($initial_value)"
    )

    def verify_(self) -> None:
        dims, initial = dims_of(self.source.type), dims_of(self.initial_value.type)
        if not 0 <= (dim := self.reduction_dim.value.data) < len(dims):
            raise VerifyException(f"reduction dimension {dim} has to be less than {len(dims)}")
        if len(initial) != len(dims) - 1:
            raise VerifyException(
                f"initial value rank {len(initial)} has to be equal to {len(dims) - 1}"
            )
        if [*initial] != [*dims[:dim], *dims[dim + 1 :]]:
            raise VerifyException("incompatible input/initial value shapes")
        _verify_kind(self.kind, element_type_of(self.source.type))


def _verify_kind(kind: CombiningKindAttr, element_type: Attribute) -> None:
    if not can_combine(kind.data, element_type):
        raise VerifyException(f"unsupported reduction type '{element_type}' for kind '{kind.data}'")
