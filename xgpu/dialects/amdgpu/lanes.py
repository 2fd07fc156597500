"""Exchanges between the lanes of a wavefront, and waits."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, ArrayAttr, BoolAttr, IntegerAttr, UnitAttr, i32
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParsePropInAttrDict,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoMemoryEffect
from xdsl.utils.hints import isa

from xgpu.dialects.amdgpu.attributes import DPPPerm, DPPPermAttr, SchedBarrierOptAttr
from xgpu.dialects.amdgpu.checks import element_bits, require
from xgpu.dialects.gpu.payloads import NUMBERS
from xgpu.xdsl_extras.definition.op_syntax import parse_clauses, with_attr_dict

_FALSE = BoolAttr.from_bool(False)
_ALL_FOUR = IntegerAttr(0xF, i32)


@irdl_op_definition
class DPPOp(IRDLOperation):
    """Gives each lane `src` of another, by a fixed pattern over rows of 16 lanes.

    A lane keeps `old` if `row_mask` or `bank_mask` leaves it out. So does one with no source,
    unless `bound_ctrl` gives it 0.
    """

    name = "amdgpu.dpp"

    T: ClassVar = VarConstraint("T", AnyAttr())

    old = operand_def(T)
    src = operand_def(T)
    kind = prop_def(DPPPermAttr)
    permArgument = opt_prop_def(IntegerAttr | ArrayAttr | UnitAttr)
    row_mask = prop_def(IntegerAttr[I32], default_value=_ALL_FOUR)
    bank_mask = prop_def(IntegerAttr[I32], default_value=_ALL_FOUR)
    bound_ctrl = prop_def(BoolAttr, default_value=_FALSE)
    result = result_def(T)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(NoMemoryEffect())

    assembly_format = "$old $src $kind (`(` $permArgument^ `)`)? attr-dict `:` type($result)"

    @property
    def arguments(self) -> list[int]:
        """The distance of a shift, or the source of each lane of a quad."""
        if isa(stated := self.permArgument, ArrayAttr[IntegerAttr]):
            return [each.value.data for each in stated]
        return [stated.value.data] if isinstance(stated, IntegerAttr) else []

    def verify_(self) -> None:
        kind, numbers = self.kind.data, self.arguments
        too_wide = "integer and floating point types larger than 64 bits are not supported"
        require(element_bits(self.src.type) <= 64, too_wide)
        if kind is DPPPerm.QUAD_PERM:
            require(len(numbers) == 4, "quad_perm attribute must have exactly 4 elements")
            require(
                set(numbers) <= {0, 1, 2, 3},
                "Each element of quad_perm must be in the range [0, 3]",
            )
        elif kind in (DPPPerm.ROW_SHL, DPPPerm.ROW_SHR, DPPPerm.ROW_ROR):
            require(len(numbers) == 1, f"Attribute '{kind}' value not specified")
            require(1 <= numbers[0] <= 15, "Attribute value must be between 1 and 15")
        else:
            require(
                isinstance(self.permArgument, UnitAttr | None),
                "Expected unit attribute for permArgument, but found non-trivial argument",
            )


@irdl_op_definition
class SwizzleBitModeOp(IRDLOperation):
    """Lane k gets `src` of lane `(k & and_mask | or_mask) ^ xor_mask`, within each 32 lanes."""

    name = "amdgpu.swizzle_bitmode"

    T: ClassVar = VarConstraint("T", AnyAttr())

    src = operand_def(T)
    and_mask = prop_def(IntegerAttr[I32])
    or_mask = prop_def(IntegerAttr[I32])
    xor_mask = prop_def(IntegerAttr[I32])
    result = result_def(T)

    traits = traits_def(NoMemoryEffect())

    assembly_format = "$src $and_mask $or_mask $xor_mask attr-dict `:` type($result)"

    @property
    def masks(self) -> list[int]:
        """The five bits of each that count."""
        return [each.value.data & 31 for each in (self.and_mask, self.or_mask, self.xor_mask)]

    def verify_(self) -> None:
        NUMBERS.verify_operand(self, 0)


@irdl_op_definition
class PermlaneSwapOp(IRDLOperation):
    """Swaps `src` between neighbouring rows of 16 or 32 lanes."""

    name = "amdgpu.permlane_swap"

    T: ClassVar = VarConstraint("T", AnyAttr())

    src = operand_def(T)
    row_length = prop_def(IntegerAttr[I32])
    fetch_inactive = prop_def(BoolAttr, default_value=_FALSE)
    bound_ctrl = prop_def(BoolAttr, default_value=_FALSE)
    result = result_def(T)

    irdl_options = (ParsePropInAttrDict(),)
    traits = traits_def(NoMemoryEffect())

    assembly_format = "$src $row_length attr-dict `:` type($result)"

    def verify_(self) -> None:
        NUMBERS.verify_operand(self, 0)
        require(
            self.row_length.value.data in (16, 32), "row_length attribute must either be 16 or 32."
        )


@irdl_op_definition
class LDSBarrierOp(IRDLOperation):
    """A barrier of the workgroup that need order only the accesses to workgroup memory."""

    name = "amdgpu.lds_barrier"

    assembly_format = "attr-dict"


@irdl_op_definition
class SchedBarrierOp(IRDLOperation):
    """Lets LLVM's scheduler move only instructions of these kinds past it."""

    name = "amdgpu.sched_barrier"

    opts = prop_def(SchedBarrierOptAttr)

    assembly_format = "`allow` `=` $opts attr-dict"


@irdl_op_definition
class MemoryCounterWaitOp(IRDLOperation):
    """Waits until at most so many accesses of each kind are under way."""

    name = "amdgpu.memory_counter_wait"

    COUNTERS: ClassVar = ("load", "store", "ds", "exp", "tensor")

    load = opt_prop_def(IntegerAttr[I32])
    store = opt_prop_def(IntegerAttr[I32])
    ds = opt_prop_def(IntegerAttr[I32])
    exp = opt_prop_def(IntegerAttr[I32])
    tensor = opt_prop_def(IntegerAttr[I32])

    @property
    def counts(self) -> dict[str, int]:
        stated = ((key, self.properties.get(key)) for key in self.COUNTERS)
        return {key: count.value.data for key, count in stated if isinstance(count, IntegerAttr)}

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        readers = dict.fromkeys(cls.COUNTERS, lambda: IntegerAttr.parse_with_type(parser, i32))
        op = cls.create(properties=parse_clauses(parser, **readers))
        return with_attr_dict(op, parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string("".join(f" {key}({count})" for key, count in self.counts.items()))
        printer.print_op_attributes(self.attributes)
