"""What is known about an index modulo some number, and so about an address's alignment."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import zip_longest
from math import gcd
from typing import cast

from xdsl.dialects import affine, gpu, memref, scf
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    FixedBitwidthType,
    IndexType,
    MemRefType,
    UnrankedMemRefType,
)
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import BlockArgument, OpResult, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.gpu.attributions import attribution_alignment
from xgpu.dialects.scf import ForallOp
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.strides import strides_and_offset
from xgpu.xdsl_extras.symbols import is_private_symbol, lookup_nearest, symbol_name

_WORD = 2**64
_MAX_DEPTH = 40
_MAX_SOURCES = 100
_MEMREFS = (MemRefType, UnrankedMemRefType)

_BYTE_SHIFTS = {"memref.view": "byte_shift", "hal.interface.binding.subspan": "byte_offset"}
"""The ops that move a memref's base pointer, which its type does not show, and their operands."""
_SAME_OFFSET = (
    *("memref.cast", "memref.memory_space_cast", "memref.assume_alignment"),
    *("memref.expand_shape", "memref.collapse_shape", "memref.transpose"),
)
_TAKE_EVERY_VALUE = ("gpu.block_id", "gpu.subgroup_id", "hal.interface.workgroup.id")


@dataclass(frozen=True)
class Congruence:
    """The numbers `offset + n * modulus`. A constant has the modulus 0."""

    offset: int
    modulus: int = 0

    def __add__(self, other: "Congruence") -> "Congruence":
        return Congruence(self.offset + other.offset, gcd(self.modulus, other.modulus))

    def __mul__(self, other: "Congruence") -> "Congruence":
        (a, m), (b, n) = (self.offset, self.modulus), (other.offset, other.modulus)
        offset, modulus = a * b, gcd(a * n, b * m, m * n)
        if max(abs(offset), modulus) >= _WORD:  # It wraps, and repeated squaring must stay small.
            return Congruence(offset % _WORD, gcd(modulus, _WORD))
        return Congruence(offset, modulus)

    def __or__(self, other: "Congruence") -> "Congruence":
        return Congruence(self.offset, gcd(self.modulus, other.modulus, self.offset - other.offset))

    @property
    def divisor(self) -> int:
        """The largest number that divides them all."""
        return gcd(self.offset, self.modulus)

    def is_multiple_of(self, number: int) -> bool:
        return self.divisor % number == 0


ANY = Congruence(0, 1)
ALIGNED = Congruence(0)
"""A multiple of everything."""


@dataclass
class Congruences:
    """Answers for the values of one piece of IR, which must not change meanwhile."""

    flow: ValueFlow
    unknown: Congruence = ANY
    """What to assume of an argument or a dynamic stride. Only `ANY` makes the answers proofs."""
    _known: dict[SSAValue, Congruence] = field(default_factory=dict[SSAValue, Congruence])
    _shifts: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])
    _met: list[SSAValue] | None = None
    """If it is set, carried values count as 0, and are listed here."""

    def of(self, value: SSAValue | int, depth: int = 0) -> Congruence:
        """Of an index, or of a memref's offset."""
        if isinstance(value, int):
            return Congruence(value)
        if depth > _MAX_DEPTH:
            return self.unknown
        if value not in self._known:
            self._known[value] = self._derive(value, depth + 1)
        return self._known[value]

    def of_element(
        self, buffer: SSAValue, indices: Sequence[SSAValue | int], offsets: Sequence[int] = ()
    ) -> Congruence:
        """Of the address, in elements, of `indices + offsets`."""
        if buffer not in self._shifts:
            self._shifts[buffer] = self._shift_divisor(buffer)
        element = cast(MemRefType, buffer.type).element_type
        size = element.size if isinstance(element, FixedBitwidthType) else 1
        shifts, rest = divmod(self._shifts[buffer], size)
        return ANY if rest else Congruence(0, shifts) + self._place(buffer, indices, offsets, 0)

    def of_static(self, number: int | None) -> Congruence:
        return self.unknown if number is None else Congruence(number)

    def _place(
        self, buffer: SSAValue, indices: Sequence[SSAValue | int], more: Sequence[int], depth: int
    ) -> Congruence:
        """Of an element, counted from the base pointer."""
        strides, _ = strides_and_offset(cast(MemRefType, buffer.type)) or ([None] * len(indices), 0)
        total = self.of(buffer, depth)
        for index, offset, stride in zip_longest(indices, more, strides, fillvalue=0):
            total += (self.of(index, depth) + Congruence(offset)) * self.of_static(stride)
        return total

    def _shift_divisor(self, buffer: SSAValue) -> int:
        """What divides the address of the base pointer, which is taken to be 0 if nothing says."""
        divisor, sources = 0, [buffer]
        for source in sources:
            if len(sources) > _MAX_SOURCES:
                return gcd(divisor, self.unknown.divisor)
            divisor = gcd(divisor, _declared_alignment(source) or 0)
            earlier = self.flow.sent_to(source)
            if not earlier and isinstance(source, OpResult):
                op = source.op
                earlier = [each for each in op.operands if isinstance(each.type, _MEMREFS)]
                if op.name in _BYTE_SHIFTS and (shift := getattr(op, _BYTE_SHIFTS[op.name], None)):
                    divisor = gcd(divisor, self.of(shift).divisor)
            sources += [each for each in earlier if each not in sources]
        return divisor

    def _of_carried(self, value: SSAValue, depth: int) -> Congruence:
        """By induction: a number divides it if it divides all that is sent while it is 0."""
        if self._met is not None:
            self._met.append(value)
            return ALIGNED
        divisor, met = 0, [value]
        at_zero = Congruences(self.flow, self.unknown, {value: ALIGNED}, _met=met)
        for each in met:
            if len(met) > _MAX_SOURCES:
                return Congruence(0, gcd(divisor, self.unknown.divisor))
            sent = [at_zero.of(source, depth) for source in self.flow.sent_to(each)]
            sent += [self.unknown] if _is_public_argument(each) else []
            divisor = gcd(divisor, *(congruence.divisor for congruence in sent))
        return Congruence(0, divisor)

    def _derive(self, value: SSAValue, depth: int) -> Congruence:
        if (constant := integer_constant(value)) is not None:
            return Congruence(constant)
        layout = strides_and_offset(value.type) if isinstance(value.type, MemRefType) else None
        if layout is not None and layout[1] is not None:
            return Congruence(layout[1])
        if self.flow.sent_to(value):
            return self._of_carried(value, depth)
        if isinstance(value, OpResult):
            return self._of_result(value, depth)
        assert isinstance(value, BlockArgument)
        loop = value.block.parent_op()
        if isinstance(loop, scf.ForOp) and value.index == 0:
            return self.of(loop.lb, depth) + ANY * self.of(loop.step, depth)
        if isinstance(loop, affine.ForOp) and value.index == 0:
            start = self._of_map(loop.lowerBoundMap.data, loop.lowerBoundOperands, depth)
            return start + Congruence(0, loop.step.value.data)
        if isinstance(loop, ForallOp) and isinstance(value.type, IndexType):
            start, _, step = (bounds[value.index] for bounds in loop.bounds())
            return self.of(start, depth) + ANY * self.of(step, depth)
        if isinstance(loop, gpu.LaunchOp) and value.index < 3:  # The block ids.
            return ANY
        return self.unknown

    def _of_result(self, result: OpResult, depth: int) -> Congruence:
        op = result.op
        if op.name in _TAKE_EVERY_VALUE:
            return ANY
        if op.name in ("affine.apply", "affine.min", "affine.max"):
            return self._of_map(cast(AffineMapAttr, op.properties["map"]).data, op.operands, depth)
        if isinstance(op, memref.SubviewOp | memref.ReinterpretCastOp):
            offsets = get_dynamic_index_list(
                op.static_offsets.get_values(), op.offsets, DYNAMIC_INDEX
            )
            if isinstance(op, memref.SubviewOp):
                return self._place(op.source, offsets, (), depth)
            return self.of(offsets[0], depth)
        if op.name in _SAME_OFFSET:
            return self.of(op.operands[0], depth)
        if isinstance(op, memref.ExtractStridedMetaDataOp) and result is op.offset:
            return self.of(op.source, depth)
        if op.dialect_name() != "arith":
            return self.unknown
        match op.name.removeprefix("arith."), [self.of(each, depth) for each in op.operands]:
            case "addi", [a, b]:
                return a + b
            case "subi", [a, b]:
                return a + b * Congruence(-1)
            case "muli", [a, b]:
                return a * b
            case "shli", [a, _] if (shift := integer_constant(op.operands[1])) in range(64):
                return a * Congruence(1 << cast(int, shift))
            case "remui" | "remsi", [a, b]:
                return a + ANY * b
            case "index_cast" | "index_castui", [a]:
                return a
            case "select", [_, a, b]:
                return a | b
            case _:
                return self.unknown

    def _of_map(self, map: AffineMap, operands: Sequence[SSAValue], depth: int) -> Congruence:
        def evaluate(expr: AffineExpr) -> Congruence:
            match expr:
                case AffineConstantExpr():
                    return Congruence(expr.value)
                case AffineDimExpr():
                    return self.of(operands[expr.position], depth)
                case AffineSymExpr():
                    return self.of(operands[map.num_dims + expr.position], depth)
                case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Add):
                    return evaluate(expr.lhs) + evaluate(expr.rhs)
                case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Mul):
                    return evaluate(expr.lhs) * evaluate(expr.rhs)
                case AffineBinaryOpExpr(kind=AffineBinaryOpKind.Mod):
                    return evaluate(expr.lhs) + ANY * evaluate(expr.rhs)
                case _:
                    return self.unknown

        return reduce(Congruence.__or__, (evaluate(each) for each in map.results))


def _is_public_argument(value: SSAValue) -> bool:
    """Code outside the module may call its function too."""
    if not isinstance(value, BlockArgument) or value.block.prev_block is not None:
        return False
    owner = value.block.parent_op()
    return owner is not None and symbol_name(owner) is not None and not is_private_symbol(owner)


def _declared_alignment(buffer: SSAValue) -> int | None:
    """Of memory that the lowering places, and aligns no further than it is asked to."""
    if isinstance(buffer, BlockArgument):
        return attribution_alignment(buffer)
    op = cast(OpResult, buffer).op
    if isinstance(op, memref.GetGlobalOp):
        return alignment_of(declaration) if (declaration := lookup_nearest(op, op.name_)) else None
    is_allocation = isinstance(op, memref.AllocOp | memref.AllocaOp)
    return alignment_of(op) if is_allocation and is_workgroup_memory(op.memref.type) else None
