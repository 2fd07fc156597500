"""Values as the 32-bit words that hardware moves between lanes and through buffers."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IntegerType, VectorType, i32
from xdsl.ir import Attribute, SSAValue

from xgpu.conversions.to_llvm.builder import LLVMBuilder
from xgpu.conversions.to_llvm.types import Float, element_bits
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.shapes import element_type_of


def bits_in(type: Attribute) -> int:
    """Of a converted scalar, or a row."""
    if not isinstance(element_type_of(type), IntegerType | Float):
        raise Unsupported("it can move only numbers, and vectors of them")
    return element_bits(type) * (type.element_count() if isinstance(type, VectorType) else 1)


def to_words(b: LLVMBuilder, row: SSAValue) -> Sequence[SSAValue]:
    """Lowest first. The last is filled up with zeros."""
    bits = bits_in(row.type)
    count = -(-bits // 32)
    if bits % 32:
        row = b.resize(b.bitcast(row, IntegerType(bits)), IntegerType(32 * count), signed=False)
    return b.elements(b.bitcast(row, words_type(count)))


def from_words(b: LLVMBuilder, words: Sequence[SSAValue], type: Attribute) -> SSAValue:
    whole = b.from_elements(words_type(len(words)), words)
    if (bits := bits_in(type)) % 32:
        whole = b.resize(b.bitcast(whole, IntegerType(32 * len(words))), IntegerType(bits))
    return b.bitcast(whole, type)


def words_type(count: int) -> Attribute:
    return i32 if count == 1 else VectorType(i32, [count])


def map_words(b: LLVMBuilder, move: Callable[..., SSAValue], *values: SSAValue) -> SSAValue:
    """`move` gets the words at one position of the values, which have one type."""

    def on_row(*rows: SSAValue) -> SSAValue:
        return from_words(b, [*map(move, *(to_words(b, row) for row in rows))], rows[0].type)

    return b.from_rows(values[0].type, map(on_row, *map(b.rows, values)))
