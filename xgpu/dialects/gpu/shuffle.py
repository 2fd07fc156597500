"""`gpu.shuffle`, through which a lane reads a value of another."""

from enum import auto
from typing import Self

from xdsl.dialects.builtin import (
    IndexType,
    i1,
    i32,
)
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Operation, SpacedOpaqueSyntaxAttribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.gpu.payloads import NUMBERS, payload_element
from xgpu.xdsl_extras.definition.op_syntax import parse_operands, print_values
from xgpu.xdsl_extras.definition.type_checks import verify_all_same


class ShuffleMode(StrEnum):
    XOR = auto()
    UP = auto()
    DOWN = auto()
    IDX = auto()


@irdl_attr_definition
class ShuffleModeAttr(EnumAttribute[ShuffleMode], SpacedOpaqueSyntaxAttribute):
    name = "gpu.shuffle_mode"


@irdl_op_definition
class ShuffleOp(IRDLOperation):
    """Gives lane k the value of lane `k ^ offset`, `k - offset`, `k + offset` or `offset`.

    The first `width` lanes take part. `valid` says whether the source lane is one of them;
    where it is not, the result is unspecified.
    """

    name = "gpu.shuffle"

    value = operand_def()
    offset = operand_def(i32)
    width = operand_def(i32)
    mode = prop_def(ShuffleModeAttr)
    shuffle_result = result_def()
    valid = result_def(i1)

    def __init__(
        self,
        value: SSAValue | Operation,
        offset: SSAValue | Operation,
        width: SSAValue | Operation,
        mode: ShuffleMode,
    ):
        super().__init__(
            operands=[value, offset, width],
            properties={"mode": ShuffleModeAttr(mode)},
            result_types=[SSAValue.get(value).type, i1],
        )

    def verify_(self) -> None:
        if not isinstance(payload_element(self.value.type), IndexType):
            NUMBERS.verify_operand(self, 0)
        verify_all_same(
            "type", {"value": self.value.type, "shuffleResult": self.shuffle_result.type}
        )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        mode = parser.parse_str_enum(ShuffleMode)
        start = parser.pos
        operands = parse_operands(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = (parser.parse_type(), i32, i32)
        value, offset, width = parser.resolve_operands(operands, types, start)
        op = cls(value, offset, width, mode)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.mode.data} ")
        print_values(printer, self.operands)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.value.type)
