"""The loops whose iterations may run in any order."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DenseArrayBase,
    IndexType,
    TensorType,
    i64,
)
from xdsl.dialects.utils import (
    get_dynamic_index_list,
    split_dynamic_index_list,
    verify_dynamic_index_list,
)
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    lazy_traits_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import (
    HasParent,
    IsTerminator,
    NoTerminator,
    RecursiveMemoryEffect,
    SingleBlockImplicitTerminator,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.loop_syntax import parse_carried, parse_induction_variables, print_assignments
from xgpu.dialects.scf.regions import verify_flow
from xgpu.dialects.slices import Indices
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import (
    parse_arrow_types,
    print_arrow_types,
    print_types,
    terminated,
    with_attr_dict,
)

_INDEX = IndexType()


def _print_tuple(printer: Printer, prefix: str, entries: Indices) -> None:
    def print_entry(entry: SSAValue | int) -> None:
        if isinstance(entry, int):
            printer.print_int(entry)
        else:
            printer.print_ssa_value(entry)

    with printer.delimited(f"{prefix}(", ")"):
        printer.print_list(entries, print_entry)


def _print_ranges(printer: Printer, lower: Indices, upper: Indices, steps: Indices) -> None:
    for prefix, entries in ((" = ", lower), (" to ", upper), (" step ", steps)):
        _print_tuple(printer, prefix, entries)


@op_extension
class ParallelOp(scf.ParallelOp):
    """Runs `body` at each point of a grid, and reduces what `scf.reduce` is given."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_operands(separator: str) -> list[SSAValue]:
            parser.parse_characters(separator)
            return parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parser.parse_operand(_INDEX)
            )

        variables = parse_induction_variables(parser)
        lower, upper, steps = map(parse_operands, ("=", "to", "step"))
        start = parser.pos
        inits = parser.parse_op_args_list() if parser.parse_optional_keyword("init") else []
        values = parser.resolve_operands(inits, parse_arrow_types(parser), start)
        body = terminated(parser.parse_region(variables), scf.ReduceOp())
        op = cls(lower, upper, steps, body, values)
        return with_attr_dict(op, parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        _print_tuple(printer, " ", self.body.block.args)
        _print_ranges(printer, self.lowerBound, self.upperBound, self.step)
        if self.initVals:
            _print_tuple(printer, " init ", self.initVals)
        print_arrow_types(printer, self.result_types)
        printer.print_string(" ")
        printer.print_region(self.body, print_entry_block_args=False)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class InParallelOp(IRDLOperation):
    """Ends an iteration of `scf.forall` with its writes to the shared tensors."""

    name = "scf.forall.in_parallel"

    region = region_def("single_block")

    traits = lazy_traits_def(lambda: (IsTerminator(), NoTerminator(), HasParent(ForallOp)))

    def __init__(self, writes: Sequence[Operation] = ()):
        super().__init__(regions=[Region(Block(writes))])

    def verify_(self) -> None:
        if any(op.name != "tensor.parallel_insert_slice" for op in self.region.ops):
            raise VerifyException("expected only tensor.parallel_insert_slice ops")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        region = parser.parse_region(())
        return cls.create(regions=[region], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_region(self.region, print_empty_block=False)
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class ForallOp(IRDLOperation):
    """Runs `body` at each point of a grid. `mapping` names the processors for each dimension."""

    name = "scf.forall"

    dynamic_lower_bound = var_operand_def(IndexType)
    dynamic_upper_bound = var_operand_def(IndexType)
    dynamic_step = var_operand_def(IndexType)
    outputs = var_operand_def(TensorType)
    res = var_result_def()
    static_lower_bound = prop_def(DenseArrayBase.constr(i64), prop_name="staticLowerBound")
    static_upper_bound = prop_def(DenseArrayBase.constr(i64), prop_name="staticUpperBound")
    static_step = prop_def(DenseArrayBase.constr(i64), prop_name="staticStep")
    mapping = opt_prop_def(ArrayAttr)
    body = region_def("single_block")

    traits = traits_def(SingleBlockImplicitTerminator(InParallelOp), RecursiveMemoryEffect())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        lower_bounds: Indices,
        upper_bounds: Indices,
        steps: Indices,
        body: Region,
        outputs: Sequence[SSAValue] = (),
        mapping: ArrayAttr | None = None,
    ):
        lower, upper, step = (
            split_dynamic_index_list(bounds, DYNAMIC_INDEX)
            for bounds in (lower_bounds, upper_bounds, steps)
        )
        super().__init__(
            operands=[lower[1], upper[1], step[1], outputs],
            result_types=[[output.type for output in outputs]],
            properties={
                "staticLowerBound": DenseArrayBase.from_list(i64, lower[0]),
                "staticUpperBound": DenseArrayBase.from_list(i64, upper[0]),
                "staticStep": DenseArrayBase.from_list(i64, step[0]),
                "mapping": mapping,
            },
            regions=[body],
        )

    def _split_bounds(self) -> list[tuple[Sequence[int], Sequence[SSAValue]]]:
        return [
            (self.static_lower_bound.get_values(), self.dynamic_lower_bound),
            (self.static_upper_bound.get_values(), self.dynamic_upper_bound),
            (self.static_step.get_values(), self.dynamic_step),
        ]

    def bounds(self) -> list[Indices]:
        """The lower bounds, the upper bounds and the steps, each a value or a number."""
        return [get_dynamic_index_list(*parts, DYNAMIC_INDEX) for parts in self._split_bounds()]

    def verify_(self) -> None:
        rank = len(self.static_upper_bound)
        for static, dynamic in self._split_bounds():
            if len(static) != rank:
                raise VerifyException("expects as many lower bounds and steps as upper bounds")
            verify_dynamic_index_list(static, dynamic, DYNAMIC_INDEX)
        arguments = (*[_INDEX] * rank, *self.outputs.types)
        verify_flow("parent operands", arguments, "Region #0", self.body.block.arg_types)
        verify_flow("parent operands", self.outputs.types, "parent results", self.result_types)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_bound() -> SSAValue | int:
            return parser.parse_optional_operand(_INDEX) or parser.parse_integer()

        def parse_bounds(separator: str) -> Indices:
            parser.parse_characters(separator)
            return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_bound)

        variables = parse_induction_variables(parser)
        if parser.parse_optional_keyword("in"):
            upper = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parse_bound)
            lower, steps = [0] * len(upper), [1] * len(upper)
        else:
            lower, upper, steps = map(parse_bounds, ("=", "to", "step"))
        arguments, outputs = parse_carried(parser, "shared_outs")
        body = terminated(parser.parse_region([*variables, *arguments]), InParallelOp())
        op = cls(lower, upper, steps, body, outputs)
        return with_attr_dict(op, parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        lower, upper, steps = self.bounds()
        arguments = self.body.block.args
        _print_tuple(printer, " ", arguments[: len(upper)])
        if set(lower) <= {0} and set(steps) <= {1}:
            _print_tuple(printer, " in ", upper)
        else:
            _print_ranges(printer, lower, upper, steps)
        if self.outputs:
            printer.print_string(" shared_outs")
            print_assignments(printer, arguments[len(upper) :], self.outputs)
            with printer.delimited(" -> (", ")"):
                print_types(printer, self.result_types)
        printer.print_string(" ")
        printer.print_region(
            self.body, print_entry_block_args=False, print_block_terminators=bool(self.outputs)
        )
        mapping = {} if self.mapping is None else {"mapping": self.mapping}
        printer.print_op_attributes(mapping | self.attributes)
