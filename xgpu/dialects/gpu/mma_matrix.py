"""The type of a matrix that is spread over the lanes of a subgroup."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, cast, get_args

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    IntAttr,
    IntegerType,
    Signedness,
    StringAttr,
    f16,
    f32,
    f64,
)
from xdsl.ir import Attribute, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

MMAOperand = Literal["AOp", "BOp", "COp"]

si8 = IntegerType(8, Signedness.SIGNED)
ui8 = IntegerType(8, Signedness.UNSIGNED)


@irdl_attr_definition
class MMAMatrixType(ParametrizedAttribute, TypeAttribute):
    """`!gpu.mma_matrix<16x16xf16, "AOp">`: one operand of C += A * B, held by a subgroup."""

    name = "gpu.mma_matrix"

    shape: ArrayAttr[IntAttr]
    element_type: Attribute
    operand: StringAttr

    def __init__(self, shape: Iterable[int], element_type: Attribute, operand: MMAOperand):
        super().__init__(ArrayAttr(map(IntAttr, shape)), element_type, StringAttr(operand))

    def get_shape(self) -> tuple[int, ...]:
        return tuple(size.data for size in self.shape)

    def get_operand(self) -> MMAOperand:
        return cast(MMAOperand, self.operand.data)

    def verify(self) -> None:
        if self.operand.data not in get_args(MMAOperand):
            raise VerifyException("operand expected to be one of AOp, BOp or COp")
        if len(self.shape) != 2:
            raise VerifyException("MMAMatrixType must have exactly two dimensions")
        if DYNAMIC_INDEX in self.get_shape():
            raise VerifyException("expected static shape")
        # MLIR takes a 32-bit integer of any signedness, though its message says I32.
        is_word = isinstance(self.element_type, IntegerType) and self.element_type.bitwidth == 32
        if not is_word and self.element_type not in (si8, ui8, f16, f32, f64):
            raise VerifyException("MMAMatrixType elements must be SI8, UI8, I32, F16, F32, or F64")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        with parser.in_angle_brackets():
            shape, element_type = parser.parse_ranked_shape()
            parser.parse_punctuation(",")
            operand = cast(MMAOperand, parser.parse_str_literal())
        try:
            return cls(shape, element_type, operand).parameters
        except VerifyException as error:
            parser.raise_error(str(error), start)

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(
            _parameters_text(self.get_shape(), self.element_type, self.operand.data)
        )


@lru_cache(maxsize=256)
def _parameters_text(shape: tuple[int, ...], element: Attribute, operand: str) -> str:
    """One type is printed several times for each matrix op."""
    return f'<{shape[0]}x{shape[1]}x{element}, "{operand}">'
