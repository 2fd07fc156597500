"""Dense attributes whose elements are all the same."""

from math import prod

from xdsl.dialects.builtin import (
    AnyDenseElement,
    BytesAttr,
    ComplexType,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    RankedStructure,
)
from xdsl.ir import Attribute
from xdsl.printer import Printer

_LARGEST_EXPANDED_SPLAT = 1024
"""Up to this many elements, a splat is exactly the attribute that xDSL would build."""


def dense_attr(type: RankedStructure[AnyDenseElement], data: bytes) -> DenseIntOrFPElementsAttr:
    """The attribute with these packed elements, or with this one element everywhere."""
    size, count = type.element_type.compile_time_size, prod(type.get_shape())
    if count and _repeats(data, size):
        if count > _LARGEST_EXPANDED_SPLAT:
            return _BitwiseDense(type, _Repeated(data[:size], count))
        return DenseIntOrFPElementsAttr(type, BytesAttr(data[:size] * count))
    attr = DenseIntOrFPElementsAttr(type, BytesAttr(data))
    # To xDSL, [0.0, -0.0] is a splat, and it would print one. It unpacks every element to tell.
    is_bitwise = count > _LARGEST_EXPANDED_SPLAT or (count and attr.is_splat())
    return _BitwiseDense(type, attr.data) if is_bitwise else attr


def extended(data: bytes, type: IntegerType, is_signed: bool) -> bytes:
    """Packed integers, with the spare bits of each cleared or set to its sign."""
    size = type.compile_time_size
    if type.bitwidth in (0, 8 * size):
        return data
    top, sign = divmod(type.bitwidth - 1, 8)
    numbers = [byte % (2 << sign) for byte in range(256)]
    numbers = [number - is_signed * (number >> sign << sign + 1) for number in numbers]
    result, tops = bytearray(data), data[top::size]
    for place in range(size - top):
        result[top + place :: size] = tops.translate(bytes(n >> 8 * place & 255 for n in numbers))
    return bytes(result)


def splat_bytes(attr: Attribute) -> bytes | None:
    """The packed element of a dense attribute whose elements all have the same bits."""
    if not isinstance(attr, DenseIntOrFPElementsAttr):
        return None
    if isinstance(attr.data, _Repeated):
        return attr.data.element
    data = attr.data.data
    element = data[: attr.get_element_type().compile_time_size]
    return element if element and _repeats(data, len(element)) else None


def _repeats(data: bytes, period: int) -> bool:
    """It copies nothing, and stops at the first difference."""
    return data.startswith(memoryview(data)[period:])


def splat_value(attr: Attribute) -> IntegerAttr | FloatAttr | None:
    """The one value of an integer or float splat, found without expanding it."""
    if not isinstance(attr, DenseIntOrFPElementsAttr) or (element := splat_bytes(attr)) is None:
        return None
    match attr.get_element_type():
        case ComplexType():
            return None
        case IntegerType() | IndexType() as integer_type:
            return next(IntegerAttr.iter_unpack(integer_type, element))
        case float_type:
            return next(FloatAttr.iter_unpack(float_type, element))


class _Unsealed:
    """As the first base, lets a class derive from one that xDSL marks as final."""

    def __init_subclass__(cls) -> None:
        pass


class _Repeated(_Unsealed, BytesAttr):
    """One element many times over. Only reading `data` spells it out."""

    element: bytes
    count: int

    def __init__(self, element: bytes, count: int):
        vars(self).update(element=element, count=count)

    @property
    def data(self) -> bytes:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.element * self.count

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Repeated) and vars(self) == vars(other)

    def __hash__(self) -> int:
        return hash((self.element, self.count))

    def __repr__(self) -> str:
        return f"BytesAttr({self.element!r} * {self.count})"


class _BitwiseDense(_Unsealed, DenseIntOrFPElementsAttr):
    """A dense attribute that tells a splat by its bits, and prints it without expanding it."""

    @property
    def __class__(self) -> type:  # pyright: ignore[reportIncompatibleMethodOverride]
        # xDSL's constraints and equality go by the exact class.
        return DenseIntOrFPElementsAttr

    def __len__(self) -> int:
        return prod(self.get_shape())

    def __bool__(self) -> bool:
        return True

    def verify(self) -> None:
        pass

    def is_splat(self) -> bool:
        return splat_bytes(self) is not None

    def print_without_type(self, printer: Printer) -> None:
        if (element := splat_bytes(self)) is None:
            return super().print_without_type(printer)
        with printer.delimited("dense<", ">"):
            self._print_one_elem(next(self.get_element_type().iter_unpack(element)), printer)
