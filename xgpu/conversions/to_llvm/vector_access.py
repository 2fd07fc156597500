"""Moves the elements of a vector between registers and a buffer.

LLVM makes a branch of each masked element, and its time grows with the square of the branches that
a vector lives across. So masked rows are cut short, and a large masked access is a loop over a copy
of the vector on the stack.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IntegerAttr, VectorType, i1, i64
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.to_llvm.buffers import Buffer
from xgpu.conversions.to_llvm.elements import Elements
from xgpu.conversions.to_llvm.loops import counted_loop
from xgpu.conversions.to_llvm.lowering import Lowering
from xgpu.conversions.to_llvm.types import byte_size, pointer_type, stored_type
from xgpu.dialects.llvm import MaskedLoadOp, MaskedStoreOp

MAX_MASKED_RUN = 16
MAX_UNROLLED_MASKED_ELEMENTS = 128


@dataclass(frozen=True)
class Run:
    """Elements that lie side by side in memory, so that one LLVM access moves them."""

    address: SSAValue
    alignment: int
    numbers: range
    """Which elements these are, counting in the order of the memref's dimensions."""
    enabled: SSAValue | None


@dataclass(frozen=True)
class Loop:
    """A masked access that moves one element at a time."""

    count: int
    row_length: int
    locate: Callable[[SSAValue], tuple[SSAValue, SSAValue]]
    """Builds the address of the element with a given number, and whether it is enabled."""

    def build(self, b: Lowering, move: Callable[[SSAValue, SSAValue, SSAValue], None]) -> None:
        """`move` gets an element's number, its address and a mask of one element."""

        def body(number: SSAValue, _: Sequence[SSAValue]) -> Sequence[SSAValue]:
            address, enabled = self.locate(number)
            move(number, address, b.splat(enabled, VectorType(i1, [1])))
            return ()

        counted_loop(b, [b.index(bound) for bound in (0, self.count, 1)], body)


Access = Iterable[Run] | Loop


class StackCopy:
    """Rows on the stack, where a loop can pick their elements. `role` tells copies apart."""

    def __init__(self, b: Lowering, role: str, rows: Sequence[SSAValue]):
        row = cast(VectorType, rows[0].type)
        self._b, self._row, self._stored = b, row, stored_type(row)
        self._element = stored_type(VectorType(row.element_type, [1]))
        self._alignment = byte_size(self._element)
        self._starts = range(0, len(rows) * row.element_count(), row.element_count())
        key = role, self._element, self._starts.stop
        if key not in b.scratch:
            alloca = llvm.AllocaOp.create(
                operands=[b.literal(IntegerAttr(self._starts.stop, i64), i64, hoist=True)],
                result_types=[pointer_type(b.backend.stack_space)],
                properties={"elem_type": self._element, "alignment": IntegerAttr(16, i64)},
            )
            b.scratch[key] = b.hoist(alloca).res
        self._pointer = b.scratch[key]
        for start, each in zip(self._starts, rows, strict=True):
            self.put(start, b.resize(each, self._stored))

    def put(self, number: int | SSAValue, stored: SSAValue) -> None:
        self._b.emit(llvm.StoreOp(stored, self._address(number), self._alignment))

    def get(self, number: int | SSAValue, type: Attribute | None = None) -> SSAValue:
        """As it is stored: by default a row of one element."""
        load = llvm.LoadOp(self._address(number), type or self._element, self._alignment)
        return self._b.emit(load).dereferenced_value

    def scalar(self, number: SSAValue) -> SSAValue:
        return self._b.resize(self._b.member(self.get(number), 0), self._row.element_type)

    def rows(self) -> list[SSAValue]:
        return [self._b.resize(self.get(at, self._stored), self._row) for at in self._starts]

    def _address(self, number: int | SSAValue) -> SSAValue:
        return self._b.advance(self._pointer, number, self._element)


def _in_rows(numbers: Sequence[int], length: int) -> list[Sequence[int]]:
    return [numbers[at : at + length] for at in range(0, len(numbers), length)]


def read(
    b: Lowering, buffer: Buffer, access: Access, fallback: Elements | SSAValue | None
) -> Elements:
    """`fallback` is what disabled elements get: a vector's elements, or one scalar for all."""

    def others(numbers: Sequence[int]) -> SSAValue:
        assert fallback is not None
        if isinstance(fallback, Elements):
            return fallback.row(numbers)
        return b.splat(fallback, VectorType(buffer.element, [len(numbers)]))

    def read_run(run: Run) -> SSAValue:
        type = VectorType(buffer.element, [len(run.numbers)])
        if run.enabled is None:
            loaded = buffer.element if len(run.numbers) == 1 else type
            return buffer.load(run.address, loaded, run.alignment)
        stored = buffer.to_stored(others(run.numbers))
        load = MaskedLoadOp(run.address, run.enabled, stored, run.alignment)
        return b.resize(b.emit(load).res, type)

    if not isinstance(access, Loop):
        return Elements(b, *map(read_run, access))
    copy = StackCopy(b, "data", [*map(others, _in_rows(range(access.count), access.row_length))])

    def move(number: SSAValue, address: SSAValue, enabled: SSAValue) -> None:
        load = MaskedLoadOp(address, enabled, copy.get(number), byte_size(buffer.element))
        copy.put(number, b.emit(load).res)

    access.build(b, move)
    return Elements(b, *copy.rows())


def write(
    b: Lowering, buffer: Buffer, access: Access, source: Elements, numbers: Sequence[int]
) -> None:
    """`numbers` are those of the source's elements, in the order of the access."""
    if isinstance(access, Loop):
        rows = [buffer.to_stored(source.row(row)) for row in _in_rows(numbers, access.row_length)]
        copy, alignment = StackCopy(b, "data", rows), byte_size(buffer.element)

        def move(number: SSAValue, address: SSAValue, enabled: SSAValue) -> None:
            b.emit(MaskedStoreOp(copy.get(number), address, enabled, alignment))

        access.build(b, move)
        return
    for run in access:
        picks = numbers[run.numbers.start : run.numbers.stop]
        if run.enabled is not None:
            row = buffer.to_stored(source.row(picks))
            b.emit(MaskedStoreOp(row, run.address, run.enabled, run.alignment))
        else:
            value = source.scalar(picks[0]) if len(picks) == 1 else source.row(picks)
            buffer.store(value, run.address, run.alignment)
