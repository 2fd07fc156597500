"""The sequential loops."""

from collections.abc import Sequence
from functools import cache
from pkgutil import resolve_name
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import opt_prop_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import RecursiveMemoryEffect, SingleBlockImplicitTerminator
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.loop_syntax import (
    parse_assignments,
    parse_carried,
    print_assignments,
    resolve_assignments,
)
from xgpu.dialects.scf.regions import verify_flow, verify_yields
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import terminated, with_attr_dict


@cache
def _guard_xdsls_passes() -> None:
    """They would take an unsigned loop for a signed one, however a program reaches them."""
    resolve_name("xgpu.xdsl_fixes:fixes").keep()


@op_extension
class ForOp(scf.ForOp):
    """Runs `body` from `lb` up to `ub`, which are compared as unsigned if `unsigned_cmp` is set."""

    unsigned_cmp = opt_prop_def(UnitAttr, prop_name="unsignedCmp")

    # Without xDSL's canonicalization, which counts the iterations as if the bounds were signed.
    traits = traits_def(SingleBlockImplicitTerminator(scf.YieldOp), RecursiveMemoryEffect())

    def __init__(
        self,
        lb: SSAValue | Operation,
        ub: SSAValue | Operation,
        step: SSAValue | Operation,
        iter_args: Sequence[SSAValue | Operation],
        body: Region | Sequence[Operation] | Sequence[Block] | Block,
        *,
        unsigned: bool = False,
    ):
        super().__init__(lb, ub, step, iter_args, body)
        if unsigned:
            self.unsigned_cmp = UnitAttr()
            _guard_xdsls_passes()

    def verify_(self) -> None:
        if self.unsigned_cmp is not None:
            _guard_xdsls_passes()
        block = self.body.block
        if not block.args or block.args[0].type != self.lb.type:
            raise VerifyException("expected induction variable to be same type as bounds and step")
        carried = block.arg_types[1:]
        if len(self.iter_args) != len(self.res):
            raise VerifyException("mismatch in number of loop-carried values and defined values")
        verify_flow("parent operands", self.iter_args.types, "parent results", self.result_types)
        verify_flow("parent operands", self.iter_args.types, "Region #0", carried)
        yielded = block.last_op.operand_types if block.last_op else ()
        for index, (held, given) in enumerate(zip(carried, yielded, strict=False)):
            if held != given:
                raise VerifyException(
                    f"{index}-th region iter_arg and {index}-th yielded value have different "
                    f"type: '{held}' != '{given}'"
                )
        verify_yields(self, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        unsigned = parser.parse_optional_keyword("unsigned") is not None
        variable = parser.parse_argument(expect_type=False)
        bounds = []
        for separator in ("=", "to", "step"):
            parser.parse_characters(separator)
            bounds.append(parser.parse_unresolved_operand())
        arguments, inits = parse_carried(parser, "iter_args")
        type = parser.parse_type() if parser.parse_optional_punctuation(":") else IndexType()
        lb, ub, step = (parser.resolve_operand(bound, type) for bound in bounds)
        body = terminated(parser.parse_region([variable.resolve(type), *arguments]), scf.YieldOp())
        op = cls(lb, ub, step, inits, body, unsigned=unsigned)
        return with_attr_dict(op, parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        if self.unsigned_cmp is not None:
            printer.print_string(" unsigned")
        super().print(printer)


@op_extension
class WhileOp(scf.WhileOp):
    """Runs `before_region` and then, for as long as its condition holds, `after_region`."""

    def verify_(self) -> None:
        before, after = self.before_region.block, self.after_region.block
        if not isinstance(condition := before.last_op, scf.ConditionOp):
            raise VerifyException("expects the 'before' region to terminate with 'scf.condition'")
        if not isinstance(back_edge := after.last_op, scf.YieldOp):
            raise VerifyException("expects the 'after' region to terminate with 'scf.yield'")
        verify_flow("parent operands", self.operand_types, "Region #0", before.arg_types)
        verify_flow("Region #0", condition.args.types, "Region #1", after.arg_types)
        verify_flow("Region #0", condition.args.types, "parent results", self.result_types)
        verify_flow("Region #1", back_edge.operand_types, "Region #0", before.arg_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        assignments = ()
        if not parser.parse_optional_punctuation(":"):
            assignments = parse_assignments(parser)
            parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        arguments, inits = resolve_assignments(parser, assignments, signature.inputs.data)
        before = parser.parse_region(arguments)
        parser.parse_keyword("do")
        op = cls(inits, signature.outputs.data, before, parser.parse_region())
        entries = parser.parse_optional_attr_dict_with_keyword()
        return with_attr_dict(op, entries.data if entries else {})

    def print(self, printer: Printer) -> None:
        if self.arguments:
            printer.print_string(" ")
            print_assignments(printer, self.before_region.block.args, self.arguments)
        printer.print_string(" : ")
        printer.print_function_type(self.operand_types, self.result_types)
        printer.print_string(" ")
        printer.print_region(self.before_region, print_entry_block_args=False)
        printer.print_string(" do ")
        printer.print_region(self.after_region)
        printer.print_op_attributes(self.attributes, print_keyword=True)
