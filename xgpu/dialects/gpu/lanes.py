"""The ops through which the lanes of a subgroup share values, apart from `gpu.shuffle`."""

from collections.abc import Sequence
from enum import auto
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, I64, IndexType, IntegerAttr, VectorType, i1, i32, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    region_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.alignment import is_power_of_two
from xgpu.dialects.gpu.payloads import NUMBERS
from xgpu.dialects.gpu.reductions import YieldOp
from xgpu.xdsl_extras.definition.op_syntax import (
    parse_arrow_types,
    parse_optional_typed_values,
    print_typed_values,
    print_types,
    terminated,
)


@irdl_op_definition
class RotateOp(IRDLOperation):
    """Gives lane k the value of lane `(k + offset) % width`.

    The first `width` lanes take part, and `valid` says whether a lane is one of them.
    """

    name = "gpu.rotate"

    T: ClassVar = VarConstraint("T", AnyAttr())

    value = operand_def(T)
    offset = prop_def(IntegerAttr[I32])
    width = prop_def(IntegerAttr[I32])
    rotate_result = result_def(T)
    valid = result_def(i1)

    assembly_format = "$value `,` $offset `,` $width attr-dict `:` type($value)"

    def verify_(self) -> None:
        failed = "failed to satisfy constraint: 32-bit signless integer attribute whose"
        if self.offset.value.data < 0:
            raise VerifyException(f"attribute 'offset' {failed} minimum value is 0")
        if not is_power_of_two(self.width):
            raise VerifyException(f"attribute 'width' {failed} value is a power of two > 0")
        NUMBERS.verify_operand(self, 0)
        if self.offset.value.data >= (width := self.width.value.data):
            raise VerifyException(f"offset must be in the range [0, {width})")


class BroadcastType(StrEnum):
    FIRST_ACTIVE_LANE = auto()
    SPECIFIC_LANE = auto()


@irdl_attr_definition
class BroadcastTypeAttr(EnumAttribute[BroadcastType], SpacedOpaqueSyntaxAttribute):
    name = "gpu.broadcast"


@irdl_op_definition
class SubgroupBroadcastOp(IRDLOperation):
    """Gives all active lanes the value of the first of them, or that of the one that they name."""

    name = "gpu.subgroup_broadcast"

    T: ClassVar = VarConstraint("T", AnyAttr())

    src = operand_def(T)
    lane = opt_operand_def(i32)
    broadcast_type = prop_def(BroadcastTypeAttr)
    result = result_def(T)

    assembly_format = "$src `,` $broadcast_type ($lane^)? attr-dict `:` type($result)"

    def verify_(self) -> None:
        if (self.lane is None) == (self.broadcast_type.data is BroadcastType.SPECIFIC_LANE):
            must = "must" if self.lane is None else "can only"
            raise VerifyException(f"lane {must} be specified for `specific_lane` broadcast")


def lanes_along(whole: Attribute, part: Attribute) -> Sequence[int]:
    """How many lanes share each dimension of a distributed vector. Empty if each has it whole."""
    if whole == part:
        return ()
    if not (isinstance(whole, VectorType) and isinstance(part, VectorType)):
        raise VerifyException("expected vector type for distributed operands.")
    if (whole.get_num_dims(), whole.element_type) != (part.get_num_dims(), part.element_type):
        raise VerifyException("expected distributed vectors to have same rank and element type.")
    sizes = list(zip(whole.get_shape(), part.get_shape(), strict=True))
    for dim, (size, own) in enumerate(sizes):
        if own <= 0 or size % own:
            raise VerifyException(
                f"expected expanded vector dimension #{dim} ({size}) to be a multipler of the "
                f"distributed vector dimension ({own})"
            )
    return [size // own for size, own in sizes]


@irdl_op_definition
class WarpExecuteOnLane0Op(IRDLOperation):
    """Runs its region in the lane whose `laneid` is 0, for `warp_size` lanes.

    The region gets the lanes' parts of each argument as one vector. Each lane gets its part of what
    the region yields, or all of it if the types are equal.
    """

    name = "gpu.warp_execute_on_lane_0"

    laneid = operand_def(IndexType)
    args = var_operand_def()
    warp_size = prop_def(IntegerAttr[I64])
    outputs = var_result_def()
    body = region_def("single_block")

    def verify_(self) -> None:
        block = self.body.block
        if len(self.args) != len(block.args):
            raise VerifyException("expected same number op arguments and block arguments.")
        if (last := block.last_op) is None or last.name != YieldOp.name:
            raise VerifyException("expected body to be terminated with 'gpu.yield'")
        if len(last.operands) != len(self.results):
            raise VerifyException("expected same number of yield operands and return values.")
        wholes, parts = (
            (*block.arg_types, *last.operand_types),
            (*self.args.types, *self.result_types),
        )
        for whole, part in zip(wholes, parts, strict=True):
            if whole != part and prod(lanes_along(whole, part)) != (
                size := self.warp_size.value.data
            ):
                raise VerifyException(
                    f"incompatible distribution dimensions from '{whole}' to '{part}' with warp "
                    f"size = {size}"
                )

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            laneid = parser.resolve_operand(parser.parse_unresolved_operand(), IndexType())
        with parser.in_square_brackets():
            size = IntegerAttr.parse_with_type(parser, i64)
        args = parse_optional_typed_values(parser) if parser.parse_optional_keyword("args") else ()
        return cls.build(
            operands=[laneid, args],
            properties={"warp_size": size},
            result_types=[parse_arrow_types(parser)],
            regions=[terminated(parser.parse_region(), YieldOp([]))],
            attributes=parser.parse_optional_attr_dict(),
        )

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            printer.print_ssa_value(self.laneid)
        printer.print_string(f"[{self.warp_size.value.data}]")
        print_typed_values(printer, " args", self.args)
        if self.results:
            with printer.delimited(" -> (", ")"):
                print_types(printer, self.result_types)
        printer.print_string(" ")
        printer.print_region(self.body, print_block_terminators=bool(self.results))
        printer.print_op_attributes(self.attributes)
