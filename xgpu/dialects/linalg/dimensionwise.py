"""Structured ops that need no indexing maps, only a list of dimensions or nothing at all.

Their result types follow from their outputs. Only a reduction may have more than one.
"""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

from xdsl.dialects.builtin import I64, DenseArrayBase, IntegerType, MemRefType, TensorType, i64
from xdsl.dialects.linalg import ops as stock
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    SameVariadicOperandSize,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.linalg.bodies import body_of
from xgpu.dialects.linalg.operands import scalar_type, shape_of, tensor_types, verify_outputs
from xgpu.dialects.linalg.syntax import parse_operands
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import print_typed_values

_OpT = TypeVar("_OpT", bound=Operation)


def _parse_head(cls: type[_OpT], parser: Parser, key: str | None) -> _OpT:
    """`ins(...) outs(...) (key = [I, ...])? {...}`, as an op that still lacks its region."""
    start = parser.pos
    inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
    count = max(len(inputs), 1) if issubclass(cls, stock.ReduceOp) else 1
    if len(outputs) != count:
        parser.raise_error(f"expected {'one output' if count == 1 else f'{count} outputs'}", start)
    properties: dict[str, Attribute] = {}
    if key is not None:
        if len(inputs) != count:
            parser.raise_error("expected one input", start)
        parser.parse_keyword(key)
        parser.parse_punctuation("=")
        values = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
        properties[key] = DenseArrayBase.from_list(i64, values)
    return cls.create(
        operands=[*inputs, *outputs],
        result_types=tensor_types(outputs),
        properties=properties,
        attributes=parser.parse_optional_attr_dict(),
    )


def inputs_and_outputs(op: Operation) -> tuple[tuple[SSAValue, ...], tuple[SSAValue, ...]]:
    """The operands of one of these ops."""
    count = len(op.operands) // 2 if op.name == ReduceOp.name else 1
    return tuple(op.operands[:-count]), tuple(op.operands[-count:])


def _print_head(printer: Printer, op: Operation) -> None:
    for keyword, values in zip((" ins", " outs"), inputs_and_outputs(op), strict=True):
        print_typed_values(printer, keyword, values)
    for key, values in op.properties.items():
        assert isa(values, DenseArrayBase[IntegerType])
        printer.print_string(f" {key} = {list(values.get_values())}")
    printer.print_op_attributes(op.attributes)


def _with_copying_body(op: _OpT) -> _OpT:
    op.add_region(body_of(op.operands, lambda element, _: element))
    return op


def _verify_body(op: Operation) -> None:
    body = op.regions[0].block
    if list(body.arg_types) != list(map(scalar_type, op.operands)):
        raise VerifyException("expected the body to take one element of each operand")
    verify_outputs(op, inputs_and_outputs(op)[1], body)


@op_extension
class BroadcastOp(stock.BroadcastOp):
    """Repeats the input along the listed `dimensions` of the output."""

    def needs_extension(self) -> bool:
        return bool(self.attributes) or scalar_type(self.input) != scalar_type(self.init)

    def verify_(self) -> None:
        stock.BroadcastOp.verify_(self)
        _verify_body(self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _with_copying_body(_parse_head(cls, parser, "dimensions"))

    def print(self, printer: Printer) -> None:
        _print_head(printer, self)


@op_extension
class TransposeOp(stock.TransposeOp):
    """Dimension `i` of the output is dimension `permutation[i]` of the input."""

    def _permutes(self) -> bool:
        return sorted(self.permutation.get_values()) == list(range(len(self.permutation)))

    def needs_extension(self) -> bool:
        is_mixed = scalar_type(self.inputs[0]) != scalar_type(self.outputs[0])
        return bool(self.attributes) or is_mixed

    def verify_(self) -> None:
        if not self._permutes():
            raise VerifyException("permutation is not valid")
        stock.TransposeOp.verify_(self)
        _verify_body(self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _with_copying_body(_parse_head(cls, parser, "permutation"))

    def print(self, printer: Printer) -> None:
        _print_head(printer, self)


def _parse_located_argument(parser: Parser) -> Parser.Argument:
    argument = parser.parse_argument()
    argument.location = parser.parse_optional_location()
    return argument


def _parse_with_body(cls: type[_OpT], parser: Parser, key: str | None) -> _OpT:
    """`{ PAYLOAD } HEAD`, where the body is that one op, or `HEAD (ARGUMENTS) { BODY }`."""
    if parser.parse_optional_punctuation("{") is None:
        op = _parse_head(cls, parser, key)
        arguments = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: _parse_located_argument(parser)
        )
        op.add_region(parser.parse_region(arguments))
        return op
    name = parser.parse_identifier()
    if (payload := parser.ctx.get_optional_op(name)) is None:
        parser.raise_error(f"Operation {name} is not registered")
    properties = parser.parse_optional_attr_dict()
    parser.parse_punctuation("}")
    op = _parse_head(cls, parser, key)
    if isinstance(op, VariadicReduceOp):
        parser.raise_error("expected a body, since one op gives only one result")

    def apply_payload(*scalars: SSAValue) -> SSAValue:
        # A reduction combines its output with its input, and a map does not read its output.
        operands = scalars[::-1] if isinstance(op, stock.ReduceOp) else scalars[:-1]
        types = [scalars[-1].type]
        applied = payload.create(operands=operands, result_types=types, properties=properties)
        return applied.results[0]

    op.add_region(body_of(op.operands, apply_payload))
    return op


def _print_with_body(printer: Printer, op: Operation) -> None:
    _print_head(printer, op)
    with printer.delimited(" (", ") "):
        printer.print_list(op.regions[0].block.args, printer.print_block_argument)
    printer.print_region(op.regions[0], print_entry_block_args=False)


def _verify_reduction(op: Operation, dimensions: DenseArrayBase[I64]) -> None:
    inputs, outputs = inputs_and_outputs(op)
    listed, shape = dimensions.get_values(), shape_of(inputs[0])
    if any(shape_of(input) != shape for input in inputs):
        raise VerifyException("expects all inputs to have the same shapes")
    kept = tuple(size for dimension, size in enumerate(shape) if dimension not in listed)
    if len(kept) + len(listed) != len(shape):
        raise VerifyException(
            f"dimensions for reduction should be in the range [0, {len(shape) - 1}]."
        )
    if any(shape_of(output) != kept for output in outputs):
        raise VerifyException("init dimensions doesn't match input dimensions after reduction")
    _verify_body(op)


@op_extension
class ReduceOp(stock.ReduceOp):
    """Folds the listed `dimensions` of each input into its output."""

    def needs_extension(self) -> bool:
        # xDSL refuses a body that reduces one element type into another.
        return (
            len(self.operands) > 2
            or bool(self.attributes)
            or len(set(self.region.block.arg_types)) > 1
        )

    def verify_(self) -> None:
        _verify_reduction(self, self.dimensions)

    @classmethod
    def create(cls, **fields: Any) -> Any:
        is_variadic = len(fields.get("operands", ())) > 2
        return (VariadicReduceOp if is_variadic else super()).create(**fields)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _parse_with_body(cls, parser, "dimensions")

    def print(self, printer: Printer) -> None:
        _print_with_body(printer, self)


@irdl_op_definition
class VariadicReduceOp(IRDLOperation):
    """A `linalg.reduce` of several inputs. What matches xDSL's class would see only the first."""

    name = ReduceOp.name

    inputs = var_operand_def(MemRefType | TensorType)
    inits = var_operand_def(MemRefType | TensorType)
    result = var_result_def(TensorType)
    combiner = region_def("single_block")
    dimensions = prop_def(DenseArrayBase.constr(i64))

    irdl_options = (SameVariadicOperandSize(),)

    def verify_(self) -> None:
        _verify_reduction(self, self.dimensions)

    def print(self, printer: Printer) -> None:
        _print_with_body(printer, self)


@irdl_op_definition
class MapOp(IRDLOperation):
    """Computes each element of the output from the inputs' elements at the same place."""

    name = "linalg.map"

    inputs = var_operand_def(MemRefType | TensorType)
    init = operand_def(MemRefType | TensorType)
    result = var_result_def(TensorType)
    mapper = region_def("single_block")

    def __init__(self, inputs: Sequence[SSAValue], init: SSAValue, mapper: Region):
        super().__init__(
            operands=[inputs, init], result_types=[tensor_types([init])], regions=[mapper]
        )

    def verify_(self) -> None:
        if any(shape_of(input) != shape_of(self.init) for input in self.inputs):
            raise VerifyException("expected shape of input to match shape of output")
        _verify_body(self)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _parse_with_body(cls, parser, None)

    def print(self, printer: Printer) -> None:
        _print_with_body(printer, self)
