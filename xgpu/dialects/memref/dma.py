"""The asynchronous copy in MLIR's syntax, with a stride and any tag."""

from itertools import islice
from typing import Self, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import DenseArrayBase, IndexType, MemRefType, i32
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import print_types, print_values

_SEGMENTS = "operandSegmentSizes"


def _rank(value: SSAValue | None) -> int:
    return value.type.get_num_dims() if value and isinstance(value.type, MemRefType) else 0


@op_extension
class DmaStartOp(memref.DmaStartOp):
    """Starts a copy of `num_elements`, which a `dma_wait` on the same tag waits for.

    xDSL has no operands for a stride and the elements in each, so they follow the `tag_indices`.
    """

    tag = operand_def(MemRefType)

    def __post_init__(self) -> None:
        if _SEGMENTS not in self.attributes:  # MLIR tells the operands apart by the ranks.
            source = _rank(next(iter(self.operands), None))
            target = _rank(next(islice(self.operands, source + 1, None), None))
            sizes = [1, source, 1, target, 1, 1, len(self.operands) - source - target - 4]
            self.attributes[_SEGMENTS] = DenseArrayBase.from_list(i32, sizes)
            self._was_in_mlir_form = True
        super().__post_init__()

    def needs_extension(self) -> bool:
        return hasattr(self, "_was_in_mlir_form")

    def verify_(self) -> None:
        if (len(self.src_indices), len(self.dest_indices)) != (_rank(self.src), _rank(self.dest)):
            raise VerifyException(
                "expected an index for each dimension of the source and the target"
            )
        if len(self.tag_indices) - _rank(self.tag) not in (0, 2):
            raise VerifyException("incorrect number of operands")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def index() -> SSAValue:
            return parser.parse_operand(IndexType())

        operands: list[SSAValue] = []
        for is_place in (True, True, False, True):
            if operands:
                parser.parse_punctuation(",")
            operands.append(parser.parse_operand() if is_place else index())
            if is_place:
                operands += parser.parse_comma_separated_list(parser.Delimiter.SQUARE, index)
        start, count = parser.pos, len(operands)
        while parser.parse_optional_punctuation(","):
            operands.append(index())
        if len(operands) - count not in (0, 2):
            parser.raise_error("expected two stride related operands", start)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        if types != [each.type for each in operands if each.type != IndexType()]:
            parser.raise_error("expected the types of the source, the target and the tag", start)
        return cls.create(operands=operands, attributes=attributes)

    def print(self, printer: Printer) -> None:
        def print_place(buffer: SSAValue, indices: tuple[SSAValue, ...], before: str) -> None:
            printer.print_string(before)
            printer.print_ssa_value(buffer)
            with printer.in_square_brackets():
                print_values(printer, indices)

        rank = cast(MemRefType, self.tag.type).get_num_dims()
        print_place(self.src, self.src_indices, " ")
        print_place(self.dest, self.dest_indices, ", ")
        printer.print_string(", ")
        printer.print_ssa_value(self.num_elements)
        print_place(self.tag, self.tag_indices[:rank], ", ")
        for stride in self.tag_indices[rank:]:
            printer.print_string(", ")
            printer.print_ssa_value(stride)
        printer.print_op_attributes(self.attributes, reserved_attr_names=[_SEGMENTS])
        printer.print_string(" : ")
        print_types(printer, (self.src.type, self.dest.type, self.tag.type))


@op_extension
class DmaWaitOp(memref.DmaWaitOp):
    """Waits for the copy that has this tag, whose elements may be of any type."""

    def needs_extension(self) -> bool:
        return cast(MemRefType, self.tag.type).element_type != i32

    def verify_(self) -> None:
        if (count := len(self.tag_indices)) != _rank(self.tag):
            raise VerifyException(
                "expected tagIndices to have the same number of elements as the tagMemRef rank, "
                f"expected {_rank(self.tag)}, but got {count}"
            )
