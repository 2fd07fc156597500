"""Buffers that a `gpu.func` or `gpu.launch` declares, as the last arguments of its body."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, IntegerAttr, MemRefType, i64
from xdsl.dialects.utils.format import print_func_argument
from xdsl.ir import Attribute, BlockArgument
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.gpu.memory_space import AddressSpace, AddressSpaceAttr

WORKGROUP_COUNT = "workgroup_attributions"

ArgumentAttrs = ArrayAttr[DictionaryAttr]


def leading_argument_count(op: gpu.FuncOp | gpu.LaunchOp) -> int:
    """How many arguments of the body come before the attributions."""
    if isinstance(op, gpu.FuncOp):
        return len(op.function_type.inputs)
    return 12 if op.clusterSizeX is None else 18


def _workgroup_count(op: gpu.FuncOp | gpu.LaunchOp) -> int:
    count = op.attributes.get(WORKGROUP_COUNT)
    return count.value.data if isinstance(count, IntegerAttr) else 0


def _attributions(op: gpu.FuncOp | gpu.LaunchOp) -> Sequence[BlockArgument]:
    return op.body.blocks[0].args[leading_argument_count(op) :]


def workgroup_attributions(op: gpu.FuncOp | gpu.LaunchOp) -> Sequence[BlockArgument]:
    """The buffers that the threads of a block share."""
    return _attributions(op)[: _workgroup_count(op)]


def private_attributions(op: gpu.FuncOp | gpu.LaunchOp) -> Sequence[BlockArgument]:
    """The buffers of which each thread has its own."""
    return _attributions(op)[_workgroup_count(op) :]


def attribution_alignment(buffer: BlockArgument) -> int | None:
    """The `llvm.align` of a workgroup attribution."""
    op = buffer.block.parent_op()
    listed = op and op.properties.get("workgroup_attrib_attrs")
    if not (isinstance(op, gpu.FuncOp) and listed and buffer.block is op.body.first_block):
        return None
    attrs, place = cast(ArgumentAttrs, listed).data, buffer.index - leading_argument_count(op)
    alignment = attrs[place].data.get("llvm.align") if 0 <= place < len(attrs) else None
    return alignment.value.data if isinstance(alignment, IntegerAttr) else None


def has_attributions(op: gpu.FuncOp | gpu.LaunchOp) -> bool:
    return bool(op.body.blocks) and any(isinstance(a.type, MemRefType) for a in _attributions(op))


def insert_workgroup_argument(op: gpu.FuncOp | gpu.LaunchOp, type: MemRefType) -> BlockArgument:
    count = _workgroup_count(op)
    op.attributes[WORKGROUP_COUNT] = IntegerAttr(count + 1, i64)
    return op.body.blocks[0].insert_arg(type, leading_argument_count(op) + count)


def erase_workgroup_attribution(op: gpu.FuncOp, buffer: BlockArgument) -> None:
    if listed := op.properties.get("workgroup_attrib_attrs"):
        attrs, place = cast(ArgumentAttrs, listed).data, buffer.index - leading_argument_count(op)
        op.properties["workgroup_attrib_attrs"] = ArrayAttr(attrs[:place] + attrs[place + 1 :])
    op.attributes[WORKGROUP_COUNT] = IntegerAttr(_workgroup_count(op) - 1, i64)
    buffer.block.erase_arg(buffer)


def verify_attributions(op: gpu.FuncOp | gpu.LaunchOp) -> None:
    if _workgroup_count(op) < 0:
        raise VerifyException(f"expected '{WORKGROUP_COUNT}' not to be negative")
    expected = leading_argument_count(op) + _workgroup_count(op)
    if len(op.body.blocks[0].args) < expected:
        raise VerifyException(f"expected at least {expected} arguments to body region")
    for space, buffers in (
        (AddressSpace.WORKGROUP, workgroup_attributions(op)),
        (AddressSpace.PRIVATE, private_attributions(op)),
    ):
        for buffer in buffers:
            if not isinstance(buffer.type, MemRefType):
                raise VerifyException("expected memref type in attribution")
            # A numeric memory space means what the target says, so it is not checked.
            actual = buffer.type.memory_space
            if isinstance(actual, AddressSpaceAttr) and actual.data != space:
                raise VerifyException(f"expected memory space {space} in attribution")


def argument_attrs(dictionaries: Sequence[dict[str, Attribute]]) -> ArgumentAttrs | None:
    return ArrayAttr(map(DictionaryAttr, dictionaries)) if any(dictionaries) else None


@dataclass
class ArgumentList:
    """The syntax `(%name: type {attributes} loc(...), ...)`."""

    arguments: list[Parser.Argument] = field(default_factory=list)
    attrs: ArgumentAttrs | None = None

    @property
    def types(self) -> list[Attribute]:
        return [argument.type for argument in self.arguments]

    @staticmethod
    def parse(parser: Parser) -> "ArgumentList":
        def parse_one() -> tuple[Parser.Argument, dict[str, Attribute]]:
            argument = parser.expect(parser.parse_optional_argument, "requires named arguments")
            attributes = parser.parse_optional_attr_dict()
            argument.location = parser.parse_optional_location()
            return argument, attributes

        pairs = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_one)
        return ArgumentList([a for a, _ in pairs], argument_attrs([d for _, d in pairs]))

    @staticmethod
    def parse_after(parser: Parser, keyword: str) -> "ArgumentList":
        present = parser.parse_optional_keyword(keyword)
        return ArgumentList.parse(parser) if present else ArgumentList()


def _with_attrs(
    arguments: Sequence[BlockArgument], attrs: ArgumentAttrs | None
) -> list[tuple[BlockArgument, DictionaryAttr]]:
    known = dict(enumerate(attrs or ()))
    return [(arg, known.get(i, DictionaryAttr({}))) for i, arg in enumerate(arguments)]


def print_arguments(
    printer: Printer, arguments: Sequence[BlockArgument], attrs: ArgumentAttrs | None
) -> None:
    with printer.in_parens():
        printer.print_list(
            _with_attrs(arguments, attrs), lambda pair: print_func_argument(printer, *pair)
        )


def print_attributions(
    printer: Printer,
    op: gpu.FuncOp | gpu.LaunchOp,
    workgroup_attrs: ArgumentAttrs | None = None,
    private_attrs: ArgumentAttrs | None = None,
) -> None:
    def print_one(pair: tuple[BlockArgument, DictionaryAttr]) -> None:
        buffer, attributes = pair
        printer.print_block_argument(buffer, print_type=False)
        printer.print_string(" : ")
        printer.print_attribute(buffer.type)
        printer.print_op_attributes(attributes.data)

    for keyword, buffers, attrs in (
        ("workgroup", workgroup_attributions(op), workgroup_attrs),
        ("private", private_attributions(op), private_attrs),
    ):
        if buffers:
            printer.print_string(f" {keyword}")
            with printer.in_parens():
                printer.print_list(_with_attrs(buffers, attrs), print_one)
