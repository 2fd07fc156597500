"""`linalg.reduce` and `linalg.map`, whose body MLIR shortens to `{ arith.addf }` where it can."""

from collections.abc import Sequence

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Block, Operation, SSAValue
from xdsl.printer import Printer

from xgpu.xdsl_extras.definition.op_syntax import print_typed_values


def print_reduce_or_map(op: Operation, printer: Printer) -> None:
    body, dimensions = op.regions[0].block, op.properties.get("dimensions")
    outputs = 1 if dimensions is None else len(op.operands) // 2
    operands = body.args[:-1] if dimensions is None else body.args[::-1]
    payload = _only_op(body, operands) if outputs == 1 else None
    if payload is not None:
        with printer.delimited(f" {{ {payload.name}", " }"):
            fields = {**payload.properties, **payload.attributes}
            is_strict = str(fields.get("fastmath")).endswith("<none>")
            printer.print_op_attributes(fields, reserved_attr_names=["fastmath"] * is_strict)
    print_typed_values(printer, " ins", op.operands[:-outputs])
    print_typed_values(printer, " outs", op.operands[-outputs:])
    if isinstance(dimensions, DenseArrayBase):
        printer.print_string(f" dimensions = {list(dimensions.get_values())} ")
    printer.print_op_attributes(op.attributes)
    if payload is None:
        with printer.indented():
            with printer.delimited("\n(", ") "):
                printer.print_list(body.args, printer.print_block_argument)
            printer.print_region(op.regions[0], print_entry_block_args=False)


def _only_op(body: Block, operands: Sequence[SSAValue]) -> Operation | None:
    """The op whose result the body yields, if it does nothing else and takes `operands`."""
    match list(body.ops):
        case [payload, terminator] if (
            operands
            and not payload.regions
            and tuple(payload.operands) == tuple(operands)
            and tuple(terminator.operands) == tuple(payload.results)
        ):
            return payload
        case _:
            return None
