"""The vector ops that only rearrange elements."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import (
    DenseArrayBase,
    IndexType,
    VectorType,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_syntax import parse_type_of, print_plain_form, with_attr_dict
from xgpu.xdsl_extras.shapes import Dim, dims_of, element_type_of, vector_of

# Each is a Python object, so a mistyped shape must not ask for billions.
_MAX_RESULTS = 1 << 16


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """Makes dimension `permutation[i]` of `vector` dimension `i` of the result."""

    name = "vector.transpose"

    vector = operand_def(VectorType)
    result = result_def(VectorType)
    permutation = prop_def(DenseArrayBase.constr(i64))

    traits = traits_def(Pure())

    assembly_format = "$vector `,` $permutation attr-dict `:` type($vector) `to` type($result)"

    def __init__(self, vector: SSAValue | Operation, permutation: Sequence[int]):
        source = SSAValue.get(vector, type=VectorType).type
        dims = dims_of(source)
        super().__init__(
            operands=[vector],
            result_types=[vector_of(source.element_type, (dims[i] for i in permutation))],
            properties={"permutation": DenseArrayBase.from_list(i64, permutation)},
        )

    def verify_(self) -> None:
        if element_type_of(self.vector.type) != self.result.type.element_type:
            raise VerifyException("failed to verify that operand and result have same element type")
        source, result = dims_of(self.vector.type), dims_of(self.result.type)
        permutation = self.permutation.get_values()
        if len(source) != len(result):
            raise VerifyException(f"vector result rank mismatch: {len(result)}")
        if len(permutation) != len(result):
            raise VerifyException(f"transposition length mismatch: {len(permutation)}")
        for index, position in enumerate(permutation):
            if not 0 <= position < len(source):
                raise VerifyException(f"transposition index out of range: {position}")
            if permutation.index(position) != index:
                raise VerifyException(f"duplicate position index: {position}")
            if result[index] != source[position]:
                raise VerifyException(f"dimension size mismatch at: {position}")


@irdl_op_definition
class ShapeCastOp(IRDLOperation):
    """The same elements, in row-major order, in another shape."""

    name = "vector.shape_cast"

    source = operand_def(VectorType)
    result = result_def(VectorType)

    traits = traits_def(Pure())

    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def __init__(self, source: SSAValue | Operation, result_type: VectorType):
        super().__init__(operands=[source], result_types=[result_type])

    def verify_(self) -> None:
        if element_type_of(self.source.type) != self.result.type.element_type:
            raise VerifyException("has different source and result element types")
        shapes = dims_of(self.source.type), dims_of(self.result.type)
        for what, (source, result) in (
            ("number of elements", [prod(dim.size for dim in dims) for dims in shapes]),
            ("number of scalable dims", [sum(dim.scalable for dim in dims) for dims in shapes]),
        ):
            if source != result:
                raise VerifyException(
                    f"has different {what} at source ({source}) and result ({result})"
                )


@irdl_op_definition
class StepOp(IRDLOperation):
    """The vector `[0, 1, 2, ...]`."""

    name = "vector.step"

    result = result_def(VectorType.constr(IndexType))

    traits = traits_def(Pure())

    assembly_format = "attr-dict `:` type($result)"

    def __init__(self, size: int):
        super().__init__(result_types=[vector_of(IndexType(), [Dim(size)])])

    def verify_(self) -> None:
        if len(dims_of(self.result.type)) != 1:
            raise VerifyException(f"result #0 must be of rank 1, but got '{self.result.type}'")


def _verify_element_count(vector: VectorType, count: int) -> None:
    if vector.get_num_scalable_dims():
        raise VerifyException(f"expected a fixed-length vector, but got '{vector}'")
    if count != (expected := vector.element_count()):
        raise VerifyException(f"expected {expected} elements for '{vector}', but got {count}")


@irdl_op_definition
class FromElementsOp(IRDLOperation):
    """A vector of the given scalars, in row-major order."""

    name = "vector.from_elements"

    T: ClassVar = VarConstraint("T", AnyAttr())

    elements = var_operand_def(T)
    dest = result_def(VectorType.constr(T))

    traits = traits_def(Pure())

    assembly_format = "$elements attr-dict `:` type($dest)"

    def __init__(self, elements: Sequence[SSAValue | Operation], result_type: VectorType):
        super().__init__(operands=[elements], result_types=[result_type])

    def verify_(self) -> None:
        _verify_element_count(self.dest.type, len(self.elements))


@irdl_op_definition
class ToElementsOp(IRDLOperation):
    """The scalars of a vector, in row-major order. There may be 65,536 at most."""

    name = "vector.to_elements"

    T: ClassVar = VarConstraint("T", AnyAttr())

    source = operand_def(VectorType.constr(T))
    elements = var_result_def(T)

    traits = traits_def(Pure())

    def __init__(self, source: SSAValue | Operation):
        vector = SSAValue.get(source, type=VectorType).type
        super().__init__(
            operands=[source], result_types=[[vector.element_type] * vector.element_count()]
        )

    def verify_(self) -> None:
        _verify_element_count(SSAValue.get(self.source, type=VectorType).type, len(self.elements))

    @classmethod
    def parse(cls, parser: Parser) -> "ToElementsOp":
        source = parser.parse_unresolved_operand()
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start = parser.pos
        vector = parse_type_of(parser, VectorType, "expected vector type")
        if vector.element_count() > _MAX_RESULTS:
            parser.raise_error(f"expected a vector of at most {_MAX_RESULTS} elements", start)
        return with_attr_dict(cls(parser.resolve_operand(source, vector)), entries)

    def print(self, printer: Printer) -> None:
        print_plain_form(printer, self, [self.source.type])
