"""The half of the MLIR-style printer that writes ops, regions and blocks."""

from xdsl.context import Context
from xdsl.dialects.builtin import Builtin, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import IsTerminator

from xgpu.xdsl_extras.definition.op_extension import as_extension
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.positions import location_of
from xgpu.xdsl_extras.printer.attributes import AttributePrinter
from xgpu.xdsl_extras.printer.generic_form import properties_and_attributes
from xgpu.xdsl_extras.printer.numbering import Numbering
from xgpu.xdsl_extras.printer.op_formats import (
    FORMATS,
    has_extra_spaces,
    mlir_cannot_read,
    with_extra_spaces,
)
from xgpu.xdsl_extras.scoped import deep_recursion

_DEFAULT_DIALECTS = {"builtin.module": "builtin", "func.func": "func"}
"""The dialect whose prefix is left out directly inside an op: `return` for `func.return`."""


@deep_recursion
def to_mlir(
    op: Operation,
    *,
    generic: bool = False,
    use_aliases: bool = True,
    debuginfo: bool = False,
    ctx: Context | None = None,
) -> str:
    """The op as mlir-opt prints it.

    `debuginfo` adds each `loc(...)`. A module is followed by the data of its `dense_resource`
    attributes. With `ctx`, any op is, and the resources of other dialects are printed too.
    """
    printer = MLIRPrinter(op, generic=generic, use_aliases=use_aliases)
    printer.print_debuginfo = debuginfo
    printer.print_op(op)
    if ctx is not None:
        printer.print_metadata(ctx.loaded_dialects)
    elif isinstance(op, ModuleOp) and printer._dialect_resources.keys() == {Builtin.name}:
        printer.print_metadata([Builtin])
    return printer.alias_definitions() + "".join(printer.pieces) + "\n"


class MLIRPrinter(AttributePrinter):
    """Prints `root` and what it holds."""

    def __init__(self, root: Operation, *, generic: bool, use_aliases: bool):
        super().__init__(generic=generic, use_aliases=use_aliases)
        self._root = root
        self._numbering = Numbering(generic)
        self._numbering.number(root)

    def print_ssa_value(self, value: SSAValue) -> str:
        name = self._numbering.values.get(value, "<<UNKNOWN SSA VALUE>>")
        self.pieces.append(f"%{name}")
        return name

    def _get_block_name(self, block: Block) -> str:
        return f"bb{self._numbering.blocks.get(block, '<<UNKNOWN>>')}"

    def print_op(self, op: Operation) -> None:
        if op.results:
            self.pieces.append(f"{self._numbering.results[op]} = ")
        with as_extension(op):
            self._print_in_either_form(op)
        if self.print_debuginfo:
            self.print_string(" ")
            self.print_attribute(location_of(op))

    def print_operation_type(self, op: Operation) -> None:
        # xDSL's adds the location, even in the middle of an op's custom form.
        self.print_function_type(op.operand_types, op.result_types)

    def _print_in_either_form(self, op: Operation) -> None:
        if not self.print_generic_format and type(op).print is not Operation.print:
            start = len(self.pieces)
            self.pieces.append(self._short_name(op))
            self._print_custom(op)
            if not mlir_cannot_read(op, self.pieces, start):
                return
            del self.pieces[start:]
        self._print_generic(op)

    def _print_custom(self, op: Operation) -> None:
        start = len(self.pieces)
        FORMATS.get(op.name, type(op).print)(op, self)
        if has_extra_spaces(op):
            end = start
            while end < len(self.pieces) and not self.pieces[end].startswith("\n"):
                end += 1
            line = with_extra_spaces(op, "".join(self.pieces[start:end]))
            self.pieces[start:end] = [line]

    def _short_name(self, op: Operation) -> str:
        parent = None if op is self._root else op.parent_op()
        default = "builtin" if parent is None else _DEFAULT_DIALECTS.get(parent.name)
        dialect, _, name = op.name.partition(".")
        return name if dialect == default and "." not in name else op.name

    def _print_generic(self, op: Operation) -> None:
        properties, attributes = properties_and_attributes(op)
        self.print_string_literal(op_name(op))
        self.print_operands(op.operands)
        if op.successors:
            with self.in_square_brackets():
                self.print_list(op.successors, self.print_block_name)
        # MLIR numbers aliases in the order regions, types, attributes, so properties wait.
        properties_slot = len(self.pieces)
        self.pieces.append("")
        self.print_regions(op.regions)
        type = self.capture(lambda: self.print_operation_type(op))
        self.pieces[properties_slot] = self.capture(lambda: self._print_op_properties(properties))
        self.print_op_attributes(attributes)
        self.pieces.append(f" : {type}")

    def print_region(
        self,
        region: Region,
        print_entry_block_args: bool = True,
        print_empty_block: bool = True,
        print_block_terminators: bool = True,
    ) -> None:
        with self.in_braces():
            if (entry := region.blocks.first) is not None:
                label = (print_entry_block_args and bool(entry.args)) or (
                    print_empty_block and entry.is_empty
                )
                self.print_block(entry, label, print_block_terminators)
                for block in list(region.blocks)[1:]:
                    self.print_block(block)
            self._print_new_line()

    def print_block(
        self, block: Block, print_block_args: bool = True, print_block_terminator: bool = True
    ) -> None:
        if print_block_args:
            self._print_label(block)
        ops = list(block.ops)
        if not print_block_terminator and ops and _is_terminator(ops[-1]):
            ops.pop()
        with self.indented():
            for op in ops:
                self._print_new_line()
                self.print_op(op)

    def _print_label(self, block: Block) -> None:
        self._print_new_line()
        self.print_block_name(block)
        if block.args:
            with self.in_parens():
                self.print_list(block.args, self.print_block_argument)
        self.print_string(":")
        numbers = self._numbering.blocks
        predecessors = [f"^bb{n}" for n in sorted(numbers[b] for b in block.predecessors())]
        if len(predecessors) > 1:
            self.print_string(f"  // {len(predecessors)} preds: {', '.join(predecessors)}")
        elif predecessors:
            self.print_string(f"  // pred: {predecessors[0]}")
        elif numbers[block]:
            self.print_string("  // no predecessors")


def _is_terminator(op: Operation) -> bool:
    return op.has_trait(IsTerminator, value_if_unregistered=False)
