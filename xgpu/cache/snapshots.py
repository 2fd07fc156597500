"""A module as JSON. Unlike its text, that keeps its places in the source, and is quick to read."""

import json
from typing import Any, cast

from xdsl.dialects.builtin import UNKNOWN_LOC, DenseResourceAttr, LocationAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue
from xdsl.utils.lexer import Input, Span

from xgpu.xdsl_extras.garbage import collector_paused
from xgpu.xdsl_extras.parser.frontend import parse_attributes
from xgpu.xdsl_extras.plugin_context import context
from xgpu.xdsl_extras.positions import record_span, span_of, stated_location
from xgpu.xdsl_extras.printer.attributes import AttributePrinter
from xgpu.xdsl_extras.resources import MissingData, dense_elements


class NotSelfContained(Exception):
    """The module's meaning depends on another package's code, or on data that is missing."""


class Places:
    """Spans as numbers. They count in a list of sources, which whoever reads them must have."""

    def __init__(self, *sources: Input[str]):
        self.sources = list(sources)
        self._numbers = {id(each): number for number, each in enumerate(sources)}

    def numbers(self, span: Span[Any] | None) -> list[int]:
        if span is None:
            return []
        number = self._numbers.setdefault(id(span.input), len(self.sources))
        if number == len(self.sources):
            self.sources.append(span.input)
        return [number, span.start, span.end]

    def span(self, numbers: list[int]) -> Span[Any] | None:
        return Span(numbers[1], numbers[2], self.sources[numbers[0]]) if numbers else None


def check_is_ours(value: Operation | Attribute) -> None:
    is_known = not value.name.endswith(".unregistered")
    if not (is_known and type(value).__module__.startswith(("xdsl.", "xgpu."))):
        raise NotSelfContained


def snapshot(module: ModuleOp, places: Places) -> bytes:
    """Raises `NotSelfContained`."""
    with collector_paused():
        writer = _Writer(places)
        root = writer.op(module)
        values = [(writer.attribute(each.type), each.name_hint) for each in writer.values]
        return json.dumps([list(writer.texts), values, root], separators=(",", ":")).encode()


def restored(data: bytes, places: Places) -> ModuleOp:
    with collector_paused():
        texts, values, root = json.loads(data)
        return cast(ModuleOp, _Reader(texts, values, places).op(root))


class _Writer(AttributePrinter):
    def __init__(self, places: Places):
        super().__init__(generic=False, use_aliases=False)
        self.texts: dict[str, int] = {}
        self.values: dict[SSAValue, int] = {}
        self._block_numbers: dict[Block, int] = {}
        self._numbers: dict[int, int] = {}
        self._places = places

    def _print_in_full(self, attribute: Attribute) -> None:
        check_is_ours(attribute)
        if isinstance(attribute, DenseResourceAttr):
            try:
                attribute = dense_elements(attribute)
            except MissingData:
                raise NotSelfContained from None
        super()._print_in_full(attribute)

    def attribute(self, attribute: Attribute) -> int:
        if (number := self._numbers.get(id(attribute))) is None:
            text = self.capture(lambda: self.print_attribute(attribute))
            number = self._numbers[id(attribute)] = self.texts.setdefault(text, len(self.texts))
        return number

    def op(self, op: Operation) -> list[Any]:
        check_is_ours(op)
        return [
            op.name,
            self._values(op.operands),
            self._values(op.results),
            {name: self.attribute(each) for name, each in op.properties.items()},
            {name: self.attribute(each) for name, each in op.attributes.items()},
            None if (stated := stated_location(op)) is UNKNOWN_LOC else self.attribute(stated),
            self._places.numbers(span_of(op)),
            list(map(self._number, op.successors)),
            [list(map(self._block, region.blocks)) for region in op.regions],
        ]

    def _block(self, block: Block) -> list[Any]:
        return [self._number(block), self._values(block.args), list(map(self.op, block.ops))]

    def _number(self, block: Block) -> int:
        return self._block_numbers.setdefault(block, len(self._block_numbers))

    def _values(self, values: Any) -> list[int]:
        return [self.values.setdefault(each, len(self.values)) for each in values]


class _Reader:
    def __init__(self, texts: list[str], values: list[tuple[int, str | None]], places: Places):
        self._context, self._places = context(), places
        self._attributes = parse_attributes(self._context, texts)
        self._types = [self._attributes[type] for type, _ in values]
        self._names = [name for _, name in values]
        self._values: dict[int, SSAValue] = {}
        self._blocks: dict[int, Block] = {}

    def op(self, record: list[Any]) -> Operation:
        name, operands, results, properties, attributes, location, place, successors, regions = (
            record
        )
        table = self._attributes
        op = self._context.get_op(name).create(
            operands=list(map(self._use, operands)),
            result_types=[self._types[each] for each in results],
            properties={key: table[each] for key, each in properties.items()},
            attributes={key: table[each] for key, each in attributes.items()},
            location=None if location is None else cast(LocationAttr, table[location]),
            successors=list(map(self._block, successors)),
            regions=[Region([self._filled(*block) for block in each]) for each in regions],
        )
        for number, result in zip(results, op.results, strict=True):
            self._define(number, result)
        if (span := self._places.span(place)) is not None:
            record_span(op, span)
        return op

    def _filled(self, number: int, arguments: list[int], ops: list[Any]) -> Block:
        block = self._block(number)
        for place, each in enumerate(arguments):
            self._define(each, block.insert_arg(self._types[each], place))
        block.add_ops(map(self.op, ops))
        return block

    def _block(self, number: int) -> Block:
        return self._blocks.setdefault(number, Block())

    def _use(self, number: int) -> SSAValue:
        if number not in self._values:
            self._values[number] = ForwardDeclaredValue(self._types[number])
        return self._values[number]

    def _define(self, number: int, value: SSAValue) -> None:
        if number in self._values:
            self._values[number].replace_all_uses_with(value)
        self._values[number] = value
        if self._names[number] is not None:
            value.name_hint = self._names[number]
