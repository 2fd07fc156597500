"""The layer of the parser that reads ops, in linear time, and notes where each was written."""

import re
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any, NoReturn

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, Region, SSAValue, SSAValues
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from xgpu.xdsl_extras.diagnostics import Diagnostic
from xgpu.xdsl_extras.limits import MAX_OPS, MAX_REGIONS
from xgpu.xdsl_extras.parser.aliases import AliasParser
from xgpu.xdsl_extras.parser.errors import ExplainedError, UnknownOpError
from xgpu.xdsl_extras.parser.lexer import Token
from xgpu.xdsl_extras.parser.repeated_lines import Line, Template, read_line
from xgpu.xdsl_extras.positions import Source, record_span, span_of

_FUNC_SHORTHANDS = ("return", "call", "call_indirect")
_WIDE = 64
_OP_AT_LINE_START = r'(?m)^[ \t]*+(?=%[^\n=(]*+=|"?[a-z_]\w*+\.[a-z]|module\b|return\b)'


class _Values(dict[str, tuple[SSAValue, ...]]):
    """The values in scope. xDSL would copy them all for each region."""

    def copy(self) -> "_Values":
        return self


def _undeclared(use: Span) -> Diagnostic:
    return Diagnostic("error", f"use of undeclared SSA value name '{use.text}'", use)


def _settle_properties(op: Operation, *, is_generic: bool) -> None:
    """As in MLIR, an attribute with a property's name sets it, unless `<{...}>` has done so."""
    for name in op.attributes.keys() & op.properties.keys():
        if name == "overflowFlags" and op.name.startswith("llvm."):
            continue  # MLIR holds this property as a number, which no attribute sets.
        value = op.attributes.pop(name)
        if not is_generic:
            op.properties[name] = value


class OpenOp:
    """An op that is being parsed. Its definition is known once its name has been looked up."""

    def __init__(self, name: Token):
        self.name = name
        self.definition: type[Operation] | None = None
        self.regions = 0


class MLIRParser(AliasParser):
    def __init__(self, ctx: Context, source: Source):
        super().__init__(ctx, source)
        self.ssa_values = _Values()
        self.open_ops: list[OpenOp] = []
        """The ops being parsed, outermost first."""
        self._templates: dict[Hashable, Template | None] = {}
        """A line gets its template when it is met again: most never are."""
        self._first_uses: dict[str, Span] = {}
        self._late_operands: dict[Operation, list[SSAValue]] = {}
        """What the operands of a wide op will be, once all have been defined."""
        self._op_count = 0

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        self._check_op_lines()
        self._resume_from(0)
        while self._current_token.text.startswith(("#", "!")):
            self._parse_alias_def()
        first = self._current_token
        if first.kind is MLIRTokenKind.EOF and allow_implicit_module:
            record_span(module := ModuleOp([]), first.span)
            return module
        try:
            module = super().parse_module(allow_implicit_module)
        except ParseError as error:
            if not error.msg.startswith("values used but not defined"):
                raise
            use = self._first_uses[next(iter(self.forward_ssa_references))]
            raise ExplainedError(error.span, error.msg, _undeclared(use)) from None
        for op, operands in self._late_operands.items():
            op._operands = SSAValues(tuple(operands))
        if span_of(module) is None:
            record_span(module, first.span)
        return module

    def _check_op_lines(self) -> None:
        """Counting the lines that start an op is far quicker than parsing up to the limit."""
        if self._text.count("\n") > MAX_OPS:
            starts = re.finditer(_OP_AT_LINE_START, self._text)
            if excess := next(islice(starts, MAX_OPS, None), None):
                self._resume_from(excess.end())
                self._refuse_more_ops()

    def _refuse_more_ops(self) -> NoReturn:
        self._refuse(f"the input has more ops than the limit of {MAX_OPS}", self._current_token)

    def parse_operation(self) -> Operation:
        self._op_count += 1
        if self._op_count > MAX_OPS:
            self._refuse_more_ops()
        line = read_line(self._text, self.pos, self.ssa_values)
        if line is not None and (template := self._templates.get(line.key)) is not None:
            return self._repeat(template, line)
        op = self._nested(super().parse_operation)
        name = self.open_ops.pop().name
        record_span(op, name.span)
        if op.attributes and not self.as_stock and not isinstance(op, UnregisteredOp):
            _settle_properties(op, is_generic=name.kind is MLIRTokenKind.STRING_LIT)
        if line is not None and self.pos == self._lexer.skip_blank(line.match.end()):
            is_repeat = line.key in self._templates
            self._templates[line.key] = Template.of(op, line) if is_repeat else None
        return op

    def _repeat(self, template: Template, line: Line) -> Operation:
        op = template.build(line.operands)
        record_span(op, Span(*line.match.span("name"), self._lexer.input))
        if (name := line.match["result"]) is not None:
            self._register_ssa_definition(name, op.results, self._current_token.span)
        self._resume_from(line.match.end())
        return op

    def _parse_op_result_list(self) -> list[tuple[Span, int]]:
        results = super()._parse_op_result_list()
        self.unfinished[-1] = self._current_token
        self.open_ops.append(OpenOp(self._current_token))
        return results

    def _get_op_by_name(self, name: str) -> type[Operation]:
        op = self.open_ops[-1]
        generic = op.name.kind is MLIRTokenKind.STRING_LIT
        op.definition = self._find_op(name)
        if op.definition is None or (issubclass(op.definition, UnregisteredOp) and not generic):
            raise UnknownOpError(self._current_token.span, f"Operation {name} is not registered")
        return op.definition

    def _find_op(self, name: str) -> type[Operation] | None:
        dialects = self._parser_state.dialect_stack
        if name in _FUNC_SHORTHANDS:
            dialects = ["func", *dialects]
        elif name == "constant" and self._current_token.kind is not MLIRTokenKind.AT_IDENT:
            # Not `func.constant` but the old spelling of `arith.constant`.
            dialects = [dialect for dialect in dialects if dialect != "func"]
        return self.ctx.get_optional_op(name, dialect_stack=dialects)

    def parse_optional_region(
        self, arguments: Sequence[Parser.Argument] | None = None
    ) -> Region | None:
        if arguments and self.forward_ssa_references and self._current_token.text == "{":
            self._check_not_yet_used(arguments)
        if self.open_ops and self._current_token.text == "{":
            self.open_ops[-1].regions += 1
            if self.open_ops[-1].regions > MAX_REGIONS:
                message = f"the op has more regions than the limit of {MAX_REGIONS}"
                self._refuse(message, self._current_token)
        outer_values = len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > outer_values:
            self.ssa_values.popitem()
        return region

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        if name in self.forward_ssa_references:
            for index, placeholder in self.forward_ssa_references[name].items():
                if index < len(values):
                    self._replace_in_wide_ops(placeholder, values[index])
        super()._register_ssa_definition(name, values, span)

    def _replace_in_wide_ops(self, placeholder: SSAValue, value: SSAValue) -> None:
        """xDSL copies all of an op's operands to replace one."""
        for use in tuple(placeholder.uses):
            if len((op := use.operation).operands) > _WIDE:
                if op not in self._late_operands:
                    self._late_operands[op] = list(op.operands)
                self._late_operands[op][use.index] = value
                placeholder.remove_use(use)
                value.add_use(use)

    def _check_not_yet_used(self, arguments: Sequence[Parser.Argument]) -> None:
        for name in (argument.name for argument in arguments):
            if name.text[1:] not in self.forward_ssa_references:
                continue
            use = self._first_uses[name.text[1:]]
            message = f"region entry argument '{name.text}' is already in use"
            if use.start < self.open_ops[-1].name.start:
                raise ExplainedError(name, message, _undeclared(use))
            note = Diagnostic("note", "previously referenced here", use)
            raise ExplainedError(name, message, Diagnostic("error", message, name, [note]))

    def _parse_block(self) -> Block:
        label = self._current_token
        block = super()._parse_block()
        # xDSL forgets this for a block that was used first, and trips over a second definition.
        self.blocks[label.text[1:]] = block, label.span
        return block

    def _parse_optional_block_arg_list(self, block: Block) -> Block | None:
        # xDSL inserts the arguments one by one, which takes quadratic time.
        arguments = self.parse_optional_comma_separated_list(
            self.Delimiter.PAREN, self._parse_block_argument
        )
        if arguments is None:
            return None
        block._args = tuple(BlockArgument(arg.type, block, i) for i, arg in enumerate(arguments))
        for value, argument in zip(block.args, arguments, strict=True):
            value.location = argument.location or value.location
            self._register_ssa_definition(argument.name.text[1:], (value,), argument.name)
        return block

    def _parse_block_argument(self) -> Parser.Argument:
        name = self._parse_token(MLIRTokenKind.PERCENT_IDENT, "block argument expected")
        self.parse_punctuation(":")
        return self.Argument(name.span, self.parse_attribute(), self.parse_optional_location())

    def parse_optional_argument(self, expect_type: bool = True) -> Any:
        argument = super().parse_optional_argument(expect_type)
        if argument is not None and not expect_type:
            self.parse_optional_location()  # As in `affine.for %i loc(...) = 0 to 8`.
        return argument

    def resolve_operand(self, operand: UnresolvedOperand, type: Attribute) -> SSAValue:
        span = operand.span
        name = self._text[span.start + 1 : span.end]
        values = self.ssa_values.get(name)
        if values is None:
            self._first_uses.setdefault(name, span)
        elif operand.index < len(values) and values[operand.index].type is type:
            return values[operand.index]
        return super().resolve_operand(operand, type)
