"""A function with one contraction, whether it was on memrefs, on tensors or a dispatch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import gcd, prod

from xdsl.dialects.builtin import FixedBitwidthType, MemRefType, NoneAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue

from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.xdsl_extras.strides import strides_and_offset

Loops = tuple[int | None, ...]
"""For each dimension, the contraction's loop that indexes it. None is the index 0."""


def bytes_of(element: Attribute) -> int:
    assert isinstance(element, FixedBitwidthType)
    return -(-element.bitwidth // 8)


class Source(StrEnum):
    ARGUMENT = "argument"
    RESULT = "result"
    BINDING = "binding"
    PUSH_CONSTANT = "push constant"


@dataclass(frozen=True)
class Parameter:
    """A buffer or scalar that the kernel takes."""

    type: Attribute
    source: Source
    position: int
    """Among the function's arguments, results, bindings or push constants."""
    origin: SSAValue | None = field(default=None, repr=False)
    alignment: int = WIDEST_ACCESS
    is_written: bool = field(default=False, compare=False)

    def __str__(self) -> str:
        return f"{self.source} {self.position}"

    @property
    def is_buffer(self) -> bool:
        return isinstance(self.type, MemRefType)

    @property
    def layout(self) -> tuple[Sequence[int | None], int]:
        """A buffer's strides and offset. Only a row-major one has dynamic strides."""
        assert isinstance(self.type, MemRefType)
        strides, offset = strides_and_offset(self.type) or ((), 0)
        return strides, offset or 0

    def strides(self, shape: Sequence[int]) -> list[int]:
        """Of a buffer with this shape, in elements."""
        declared = enumerate(self.layout[0])
        return [prod(shape[dim + 1 :]) if stride is None else stride for dim, stride in declared]

    def may_overlap_itself(self, shape: Sequence[int]) -> bool:
        """Whether the layout may give two indices one address. Dynamic sizes count as 1."""
        sizes, reach = [max(size, 1) for size in shape], 0
        for stride, size in sorted(zip(self.strides(sizes), sizes, strict=True)):
            if size > 1 and stride <= reach and 0 not in shape:
                return True
            reach += stride * (size - 1)
        return False


@dataclass(frozen=True)
class Access:
    """The element of a buffer that belongs to a point of the contraction's loops."""

    buffer: Parameter
    loops: Loops

    @property
    def type(self) -> MemRefType:
        assert isinstance(self.buffer.type, MemRefType)
        return self.buffer.type

    @property
    def element(self) -> Attribute:
        return self.type.element_type

    @property
    def is_row_major(self) -> bool:
        return isinstance(self.type.layout, NoneAttr)

    def innermost(self, loops: Sequence[int]) -> int:
        """Of these loops, the one whose steps are the shortest in memory."""
        strides, _ = self.buffer.layout
        dims = [dim for dim, loop in enumerate(self.loops) if loop in loops]
        last = min(reversed(dims), key=lambda dim: strides[dim] or float("inf"))
        return next(loop for loop in loops if loop == self.loops[last])

    def widest(self, loop: int) -> int:
        """How many elements along the loop one access may move, if that divides its extent."""
        strides, offset = self.buffer.layout
        assert isinstance(self.element, FixedBitwidthType)
        if self.loops[-1:] != (loop,) or strides[-1:] != (1,) or self.element.bitwidth % 8:
            return 1
        size = bytes_of(self.element)
        width = self.buffer.alignment // size if self.buffer.alignment % size == 0 else 1
        if self.is_row_major:
            return width
        return gcd(width, *(number or 0 for number in (offset, *strides[:-1])))


@dataclass(frozen=True, eq=False)
class Sum:
    """The contraction's result."""

    type: Attribute
    initial: "Term | None"


@dataclass(frozen=True)
class Position:
    """The index along a loop."""

    loop: int | None


@dataclass(frozen=True)
class Size:
    buffer: Parameter
    dim: int


@dataclass(frozen=True, eq=False)
class Computed:
    """What a scalar op gives for other operands than its own."""

    op: Operation
    operands: tuple["Term", ...] = ()


Term = Access | Parameter | Sum | Position | Size | Computed
"""A scalar of the epilogue."""


def operands_of(term: Term) -> tuple[Term, ...]:
    if isinstance(term, Sum):
        return () if term.initial is None else (term.initial,)
    return term.operands if isinstance(term, Computed) else ()


@dataclass(frozen=True)
class Factor:
    access: Access
    is_unsigned: bool = False

    @property
    def type_name(self) -> str:
        """As `MatrixInstruction` spells it."""
        name = str(self.access.element)
        return f"{'u' if self.is_unsigned else 's'}{name}" if name.startswith("i") else name


@dataclass(frozen=True)
class FusedContraction:
    function: FuncOp
    op: Operation
    parameters: tuple[Parameter, ...]
    """Buffers, then scalars."""
    results: tuple[Parameter, ...]
    lhs: Factor
    rhs: Factor
    """If only one factor has the loop along which the output is contiguous, it is this one."""
    accumulator: Attribute
    extents: tuple[int | None, ...]
    """Of each loop. None is dynamic."""
    reductions: tuple[int, ...]
    terms: tuple[Term, ...]
    """The epilogue. Operands come before their users."""
    stores: tuple[tuple[Access, Term], ...]

    @property
    def parallel(self) -> tuple[int, ...]:
        return tuple(loop for loop in range(len(self.extents)) if loop not in self.reductions)

    @property
    def m(self) -> int | None:
        """The loop along a tile's rows. Other parallel loops than `m` and `n` act as batches."""
        return self._main([loop for loop in self.parallel if loop not in self.rhs.access.loops])

    @property
    def n(self) -> int | None:
        return self._main([loop for loop in self.parallel if loop not in self.lhs.access.loops])

    @property
    def k(self) -> int:
        loop = self._main(self.reductions)
        assert loop is not None
        return loop

    def accesses(self) -> Iterator[Access]:
        yield from (self.lhs.access, self.rhs.access)
        yield from (term for term in self.terms if isinstance(term, Access))
        yield from (access for access, _ in self.stores)

    def _main(self, loops: Sequence[int]) -> int | None:
        return max(loops, key=lambda loop: (self.extents[loop] != 1, loop), default=None)
