"""Turns a shuffle of any payload into shuffles of the 32-bit words that hardware moves."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, vector
from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, VectorType, f32, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from xgpu.dialects.gpu import ShuffleOp
from xgpu.transforms.gpu_rewrite.emitter import Emitter
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.shapes import element_type_of

_WORD_BITS = 32
_MAX_BITS = 2**15
"""Four times as much as the registers of one thread hold."""


class SplitShuffle(RewritePattern):
    """Splits a shuffle of a 64-bit scalar in two."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ShuffleOp, rewriter: PatternRewriter) -> None:
        type = op.value.type
        if isinstance(type, IntegerType | AnyFloat) and type.bitwidth == 2 * _WORD_BITS:
            _shuffle_words(op, type, type.bitwidth, rewriter)


@dataclass(frozen=True)
class PackShuffle(RewritePattern):
    """Leaves only shuffles of `i32` and `f32`. Narrow vector elements share a word."""

    index_bitwidth: int = 64

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ShuffleOp, rewriter: PatternRewriter) -> None:
        type = op.value.type
        element = element_type_of(type)
        bits = (
            element.bitwidth if isinstance(element, IntegerType | AnyFloat) else self.index_bitwidth
        )
        if type not in (i32, f32) and bits:
            _shuffle_words(op, element, bits, rewriter)


def _shuffle_words(op: ShuffleOp, element: Attribute, bits: int, rewriter: PatternRewriter) -> None:
    count = op.value.type.element_count() if isinstance(op.value.type, VectorType) else 1
    if count * bits > _MAX_BITS:
        raise LocatedError.at(op, f"'{op.name}' op moves more than the limit of {_MAX_BITS} bits")
    emit = Emitter()
    packing = _Packing(emit, element, IntegerType(bits))
    scalars = _elements(emit, op.value)
    shuffles = [
        ShuffleOp(word, op.offset, op.width, op.mode.data) for word in packing.pack(scalars)
    ]
    words = [emit(shuffle) for shuffle in shuffles]
    result = _with_elements(emit, op.value, packing.unpack(words, len(scalars)))
    # Every word comes from the same lane, so any of the flags will do.
    emit.replace(op, [result, shuffles[0].valid], rewriter)


def _elements(emit: Emitter, value: SSAValue) -> list[SSAValue]:
    if not isinstance(type := value.type, VectorType):
        return [value]
    positions = range(type.element_count())
    return [emit(vector.ExtractOp(value, [i], type.element_type)) for i in positions]


def _with_elements(emit: Emitter, value: SSAValue, elements: Sequence[SSAValue]) -> SSAValue:
    if not isinstance(value.type, VectorType):
        return elements[0]
    for position, element in enumerate(elements):
        value = emit(vector.InsertOp(element, value, [position]))
    return value


@dataclass(frozen=True)
class _Packing:
    """Scalars to words and back: several narrow ones to a word, or a wide one to several."""

    emit: Emitter
    scalar: Attribute
    integer: IntegerType

    def pack(self, scalars: Sequence[SSAValue]) -> list[SSAValue]:
        integers = [self._cast(scalar, self.integer) for scalar in scalars]
        if self.integer.bitwidth > _WORD_BITS:
            return [word for x in integers for word in self._split(x, i32, self._ratio)]
        return [self._join(group, i32) for group in self._groups(integers)]

    def unpack(self, words: Sequence[SSAValue], count: int) -> list[SSAValue]:
        if self.integer.bitwidth > _WORD_BITS:
            integers = [self._join(group, self.integer) for group in self._groups(words)]
        else:
            integers: list[SSAValue] = []
            for word in words:
                integers += self._split(word, self.integer, min(self._ratio, count - len(integers)))
        return [self._cast(integer, self.scalar) for integer in integers]

    @property
    def _ratio(self) -> int:
        """Words to a scalar or scalars to a word, whichever is not below one."""
        bits = self.integer.bitwidth
        return -(-bits // _WORD_BITS) if bits > _WORD_BITS else _WORD_BITS // bits

    def _groups(self, values: Sequence[SSAValue]) -> list[Sequence[SSAValue]]:
        return [values[i : i + self._ratio] for i in range(0, len(values), self._ratio)]

    def _split(self, whole: SSAValue, part: IntegerType, count: int) -> list[SSAValue]:
        """The lowest `count` parts of an integer, lowest first."""
        emit, type = self.emit, SSAValue.get(whole, type=IntegerType).type
        parts: list[SSAValue] = []
        for shift in range(0, count * part.bitwidth, part.bitwidth):
            shifted = emit(arith.ShRUIOp(whole, emit.constant(shift, type))) if shift else whole
            parts.append(shifted if type == part else emit(arith.TruncIOp(shifted, part)))
        return parts

    def _join(self, parts: Sequence[SSAValue], type: IntegerType) -> SSAValue:
        emit, bits = self.emit, SSAValue.get(parts[0], type=IntegerType).type.bitwidth
        whole, *higher = (p if p.type == type else emit(arith.ExtUIOp(p, type)) for p in parts)
        for position, part in enumerate(higher, 1):
            shifted = emit(arith.ShLIOp(part, emit.constant(position * bits, type)))
            whole = emit(arith.OrIOp(shifted, whole))
        return whole

    def _cast(self, value: SSAValue, type: Attribute) -> SSAValue:
        if isinstance(self.scalar, IndexType):
            return self.emit(arith.IndexCastOp(value, type))
        if isinstance(self.scalar, IntegerType):
            return self.emit.reinterpret(value, type)
        return self.emit(arith.BitcastOp(value, type))
