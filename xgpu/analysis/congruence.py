"""What can be proved about the low bits of an index, and so about an address's alignment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain, zip_longest
from math import gcd, prod
from operator import add, mul, or_, xor
from typing import NamedTuple, cast

from xdsl.dialects import affine, gpu, memref, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    DictionaryAttr,
    FixedBitwidthType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    NoneAttr,
    VectorType,
)
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from xgpu.analysis.launches import FUNCTIONS
from xgpu.analysis.value_flow import Junction, ValueFlow
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.gpu.attributions import attribution_alignment
from xgpu.dialects.scf import ForallOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.strides import strides_and_offset
from xgpu.xdsl_extras.symbols import is_private_symbol, lookup_nearest

BUFFER_ALIGNMENT = 32
"""In bytes. An allocation that states none has it, and callers promise it of what they pass."""

ARGUMENT_ALIGNMENT = "llvm.align"
"""On an argument of a function, what its callers promise instead."""

_INDEX_BITS = 32
"""Those that an index has under every lowering."""

_ALLOCATIONS = ("memref.alloc", "memref.alloca", "gpu.alloc", "gpu.dynamic_shared_memory")
_SAME_OFFSET = (
    *("memref.cast", "memref.memory_space_cast", "memref.assume_alignment"),
    *("memref.expand_shape", "memref.collapse_shape", "memref.transpose"),
)
_SAME_BASE = (
    *_SAME_OFFSET,
    *("memref.subview", "memref.reinterpret_cast", "memref.extract_strided_metadata"),
)
_SAME_LOW_BITS = ("index_cast", "index_castui", "extsi", "extui", "trunci")
_CHOICES = ("select", "minsi", "minui", "maxsi", "maxui")


@dataclass(frozen=True)
class Congruence:
    """The numbers `offset + n * modulus`. A constant has the modulus 0."""

    offset: int
    modulus: int = 0

    def __add__(self, other: "Congruence") -> "Congruence":
        return Congruence(self.offset + other.offset, gcd(self.modulus, other.modulus))

    def __mul__(self, other: "Congruence") -> "Congruence":
        (a, m), (b, n) = (self.offset, self.modulus), (other.offset, other.modulus)
        return Congruence(a * b, gcd(a * n, b * m, m * n))

    def __or__(self, other: "Congruence") -> "Congruence":
        return Congruence(self.offset, gcd(self.modulus, other.modulus, self.offset - other.offset))

    @property
    def divisor(self) -> int:
        """The largest number that divides them all."""
        return gcd(self.offset, self.modulus)

    def is_multiple_of(self, number: int) -> bool:
        return self.divisor % number == 0

    def may_be_multiple_of(self, number: int) -> bool:
        return self.offset % gcd(self.modulus, number) == 0

    def wrapped(self, bits: int) -> "Congruence":
        """What still holds once the numbers have overflowed. Its modulus is a power of two."""
        modulus = gcd(self.modulus, 1 << bits)
        return Congruence(self.offset % modulus, modulus)

    def divided(self, number: int | None) -> "Congruence":
        """Only an exact quotient is known, since it is the same however it is rounded."""
        if not number or not self.is_multiple_of(number):
            return ANY
        return Congruence(self.offset // number, self.modulus // abs(number))


ANY = Congruence(0, 1)


@dataclass(frozen=True)
class _Base:
    """The address, in bytes, of a memref's base pointer."""

    buffer: SSAValue | Junction


_Quantity = SSAValue | Junction | _Base
"""A memref stands for its offset."""


class _Case(NamedTuple):
    """One of the ways in which a quantity may get its value."""

    compute: Callable[..., Congruence]
    inputs: Sequence[_Quantity | int] = ()


def _always(congruence: Congruence) -> _Case:
    return _Case(lambda: congruence)


def _same_as(quantity: _Quantity | int) -> _Case:
    return _Case(lambda x: x, [quantity])


class Congruences:
    """Answers for the values of one piece of IR, which must not change meanwhile.

    A quantity starts with no value, and takes in each of its cases as their inputs grow. Each
    growth halves its modulus, so all answers together take linear time.
    """

    def __init__(self, flow: ValueFlow):
        self._flow = flow
        self._known: dict[_Quantity, Congruence | None] = {}

    def of(self, quantity: _Quantity | int) -> Congruence:
        """Of an integer, or of a memref's offset."""
        if not isinstance(quantity, int) and quantity not in self._known:
            self._solve(quantity)
        return self._so_far(quantity) or ANY

    def of_address(
        self, buffer: SSAValue, indices: Sequence[SSAValue | int], offsets: Sequence[int] = ()
    ) -> Congruence:
        """Of the address, in bytes, of the element at `indices + offsets`."""
        pairs = zip_longest(indices, offsets, fillvalue=0)
        moved = [self.of(index) + Congruence(offset) for index, offset in pairs]
        place = _place(buffer, self.of(buffer), *moved)
        return self.of_base(buffer) + place * self.of_static(element_bytes(buffer))

    def of_base(self, buffer: SSAValue) -> Congruence:
        """Of the address, in bytes, from which a memref's offset counts."""
        return self.of(_Base(buffer))

    def of_element(
        self, buffer: SSAValue, indices: Sequence[SSAValue | int], offsets: Sequence[int] = ()
    ) -> Congruence:
        """As `of_address`, in elements."""
        return self.of_address(buffer, indices, offsets).divided(element_bytes(buffer))

    def of_static(self, number: int | None) -> Congruence:
        return ANY if number is None else Congruence(number)

    def _so_far(self, quantity: _Quantity | int) -> Congruence | None:
        return Congruence(quantity) if isinstance(quantity, int) else self._known[quantity]

    def _solve(self, wanted: _Quantity) -> None:
        users = defaultdict[_Quantity | int, list[tuple[_Quantity, _Case]]](list)
        pending: list[tuple[_Quantity, _Case]] = []
        self._known[wanted], found = None, [wanted]
        for quantity in found:
            for case in self._cases(quantity):
                pending.append((quantity, case))
                for each in case.inputs:
                    users[each].append((quantity, case))
                    if not isinstance(each, int) and each not in self._known:
                        self._known[each] = None
                        found.append(each)
        while pending:
            quantity, case = pending.pop()
            inputs = [self._so_far(each) for each in case.inputs]
            if all(inputs):
                old, new = self._known[quantity], case.compute(*inputs)
                new = (new | (old or new)).wrapped(_bits(quantity))
                if new != old:
                    self._known[quantity] = new
                    pending += users[quantity]

    def _cases(self, quantity: _Quantity) -> Iterator[_Case]:
        is_base = isinstance(quantity, _Base)
        source = quantity.buffer if is_base else quantity

        def one_of(sources: Iterable[SSAValue | Junction]) -> Iterator[_Case]:
            return (_same_as(_Base(each) if is_base else each) for each in sources)

        if not isinstance(source, SSAValue):
            return one_of(source.sent)
        if not is_base and (stated := _stated(source)) is not None:
            return iter([_same_as(stated)])
        junction, function = self._flow.junction_of(source), _function_taking(source)
        if function is None:
            own_cases = _base_cases if is_base else _integer_cases
            return one_of([junction]) if junction else own_cases(source)
        launches, place = self._flow.launches, cast(BlockArgument, source).index
        if function in launches.escaping:
            return iter([_always(ANY)])
        launched = [
            cast(gpu.LaunchFuncOp, each).kernelOperands[place]
            for each in launches.launches_of(function)
        ]
        cases = one_of([*launched, junction] if junction else launched)
        if launched or (junction and is_private_symbol(function)):
            return cases
        promised = Congruence(0, stated_alignment(source) or BUFFER_ALIGNMENT)
        return chain(cases, [_always(promised if is_base else ANY)])


def stated_alignment(buffer: SSAValue) -> int | None:
    """Of a function's argument."""
    function = _function_taking(buffer)
    attributes = function and function.properties.get("arg_attrs")
    place = cast(BlockArgument, buffer).index
    entry = attributes.data[place] if isinstance(attributes, ArrayAttr) else None
    stated = entry.data.get(ARGUMENT_ALIGNMENT) if isinstance(entry, DictionaryAttr) else None
    return stated.value.data if isinstance(stated, IntegerAttr) else None


def element_bytes(buffer: SSAValue) -> int | None:
    """How far apart neighbours are. None where the lowering chooses."""
    return size_in_memory(cast(MemRefType, buffer.type).element_type)


def size_in_memory(element: Attribute) -> int | None:
    """`element_bytes`, of a type of elements."""
    count = element.element_count() if isinstance(element, VectorType) else 1
    scalar = element.element_type if isinstance(element, VectorType) else element
    if not isinstance(scalar, FixedBitwidthType):
        return None
    size = -(-count * scalar.bitwidth // 8)
    return size if size.bit_count() == 1 else None


def _bits(quantity: _Quantity) -> int:
    type = quantity.type if isinstance(quantity, SSAValue) else None
    return min(type.bitwidth, _INDEX_BITS) if isinstance(type, IntegerType) else _INDEX_BITS


def _stated(value: SSAValue) -> int | None:
    if isinstance(value.type, MemRefType):
        return layout[1] if (layout := strides_and_offset(value.type)) else None
    return integer_constant(value)


def _function_taking(value: SSAValue) -> Operation | None:
    if not isinstance(value, BlockArgument) or value.block.prev_block is not None:
        return None
    owner = value.block.parent_op()
    if isinstance(owner, gpu.FuncOp) and value.index >= len(owner.function_type.inputs):
        return None
    return owner if owner is not None and owner.name in FUNCTIONS else None


def _place(buffer: SSAValue, offset: Congruence, *indices: Congruence) -> Congruence:
    """Of an element, counted from the base pointer."""
    type = cast(MemRefType, buffer.type)
    strides, _ = strides_and_offset(type) or ([None] * type.get_num_dims(), None)
    for dim, (index, stride) in enumerate(zip(indices, strides, strict=False)):
        known = Congruence(0, stride_divisor(type, dim)) if stride is None else Congruence(stride)
        offset += index * known
    return offset


def stride_divisor(type: MemRefType, dim: int) -> int:
    """A number that divides the stride, be it static or dynamic."""
    if (layout := strides_and_offset(type)) and (stride := layout[0][dim]) is not None:
        return stride
    inner = type.get_shape()[dim + 1 :] if isinstance(type.layout, NoneAttr) else ()
    return prod(size for size in inner if size != DYNAMIC_INDEX)


def _base_cases(buffer: SSAValue) -> Iterator[_Case]:
    def aligned(declared: int | None) -> _Case:
        return _always(Congruence(0, declared or BUFFER_ALIGNMENT))

    if isinstance(buffer, BlockArgument):
        is_attribution = isinstance(buffer.block.parent_op(), gpu.FuncOp | gpu.LaunchOp)
        yield aligned(attribution_alignment(buffer)) if is_attribution else _always(ANY)
        return
    op = cast(OpResult, buffer).op
    if op.name in _ALLOCATIONS:
        yield aligned(alignment_of(op))
    elif isinstance(op, memref.GetGlobalOp) and (declaration := lookup_nearest(op, op.name_)):
        yield aligned(alignment_of(declaration))
    elif op.name == "hal.interface.binding.subspan":
        shift = getattr(op, "byte_offset", None) or 0
        yield _Case(partial(add, Congruence(0, BUFFER_ALIGNMENT)), [shift])
    elif isinstance(op, memref.ViewOp):
        yield _Case(add, [_Base(op.source), op.byte_shift])
    elif op.name == "memref.assume_alignment":
        source = op.operands[0]
        yield _Case(partial(_assumed, op), [_Base(source), source])
    elif op.name in _SAME_BASE:
        yield _same_as(_Base(op.operands[0]))
    elif op.name == "arith.select":
        yield from (_same_as(_Base(each)) for each in op.operands[1:])
    else:
        yield _always(ANY)


def _assumed(op: Operation, base: Congruence, offset: Congruence) -> Congruence:
    """MLIR says this of the base pointer, and lowers it for the first element. Either will do."""
    distance = offset.divisor * (element_bytes(op.operands[0]) or 1)
    promised = gcd(alignment_of(op) or 1, distance)
    return Congruence(0, promised) if promised > base.modulus else base


def _integer_cases(value: SSAValue) -> Iterator[_Case]:
    if isinstance(value, BlockArgument):
        yield _counter(value)
        return
    op = cast(OpResult, value).op
    if op.name in ("affine.apply", "affine.min", "affine.max"):
        map = cast(AffineMapAttr, op.properties["map"]).data
        yield _Case(partial(_of_map, map), op.operands)
    elif isinstance(op, memref.SubviewOp | memref.ReinterpretCastOp):
        offsets = get_dynamic_index_list(op.static_offsets.get_values(), op.offsets, DYNAMIC_INDEX)
        is_relative = isinstance(op, memref.SubviewOp)
        place = _Case(partial(_place, op.source), [op.source, *offsets])
        yield place if is_relative else _same_as(offsets[0])
    elif op.name in _SAME_OFFSET or (
        isinstance(op, memref.ExtractStridedMetaDataOp) and value is op.offset
    ):
        yield _same_as(op.operands[0])
    elif op.dialect_name() == "arith":
        yield from _arithmetic(op)
    else:
        yield _always(ANY)


def _counter(value: BlockArgument) -> _Case:
    def counted(start: Congruence, step: Congruence) -> Congruence:
        return start + ANY * step

    loop = value.block.parent_op()
    if isinstance(loop, scf.ForOp) and value.index == 0:
        return _Case(counted, [loop.lb, loop.step])
    if isinstance(loop, affine.ForOp) and value.index == 0:
        map, step = loop.lowerBoundMap.data, Congruence(loop.step.value.data)
        return _Case(lambda *xs: counted(_of_map(map, *xs), step), loop.lowerBoundOperands)
    if isinstance(loop, ForallOp) and isinstance(value.type, IndexType):
        start, _, step = (bounds[value.index] for bounds in loop.bounds())
        return _Case(counted, [start, step])
    return _always(ANY)


def _arithmetic(op: Operation) -> Iterator[_Case]:
    name, operands = op.name.removeprefix("arith."), op.operands
    constant = integer_constant(operands[-1]) if operands else None
    if name in _CHOICES:
        yield from map(_same_as, operands[-2:])
    elif name in _SAME_LOW_BITS:
        yield _same_as(operands[0])
    elif name in _BINARY:
        yield _Case(_BINARY[name], operands)
    elif name == "shli":
        factor = Congruence(1 << constant) if constant and 0 < constant < _INDEX_BITS else ANY
        yield _Case(partial(mul, factor), operands[:1])
    elif name in _QUOTIENTS and constant is not None and 0 <= constant < _QUOTIENTS[name]:
        divisor = 1 << constant if name.startswith("shr") else constant
        yield _Case(lambda x: x.divided(divisor), operands[:1])
    else:
        yield _always(ANY)


def _remainder(a: Congruence, b: Congruence) -> Congruence:
    return a + ANY * b


def _bitwise(combine: Callable[[int, int], int], a: Congruence, b: Congruence) -> Congruence:
    return Congruence(combine(a.offset, b.offset), min(a.modulus, b.modulus))


_BINARY: dict[str, Callable[[Congruence, Congruence], Congruence]] = {
    "addi": add,
    "subi": lambda a, b: a + b * Congruence(-1),
    "muli": mul,
    "remsi": _remainder,
    "remui": _remainder,
    "andi": lambda a, b: Congruence(0, max(a.divisor, b.divisor)),
    "ori": partial(_bitwise, or_),
    "xori": partial(_bitwise, xor),
}
_QUOTIENTS = {
    **dict.fromkeys(("divsi", "divui", "floordivsi", "ceildivsi", "ceildivui"), 2**31),
    **dict.fromkeys(("shrsi", "shrui"), _INDEX_BITS),
}
"""The limit of each one's second operand."""


def _of_map(map: AffineMap, *operands: Congruence) -> Congruence:
    def evaluate(expr: AffineExpr) -> Congruence:
        match expr:
            case AffineConstantExpr():
                return Congruence(expr.value)
            case AffineDimExpr():
                return operands[expr.position]
            case AffineSymExpr():
                return operands[map.num_dims + expr.position]
            case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Add):
                return evaluate(expr.lhs) + evaluate(expr.rhs)
            case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Mul):
                return (evaluate(expr.lhs) * evaluate(expr.rhs)).wrapped(_INDEX_BITS)
            case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Mod):
                return _remainder(evaluate(expr.lhs), evaluate(expr.rhs))
            case AffineBinaryOpExpr(rhs=AffineConstantExpr(value=divisor)):
                return evaluate(expr.lhs).wrapped(_INDEX_BITS).divided(divisor)
            case _:
                return ANY

    return reduce(or_, (evaluate(each) for each in map.results))
