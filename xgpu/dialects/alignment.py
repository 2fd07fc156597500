"""The `alignment` property of loads, stores and allocations."""

from xdsl.dialects.builtin import I64, IntegerAttr
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

__all__ = ["alignment_of", "is_power_of_two", "verify_alignment"]


def alignment_of(op: Operation) -> int | None:
    alignment = op.get_attr_or_prop("alignment")
    return alignment.value.data or None if isinstance(alignment, IntegerAttr) else None


def is_power_of_two(number: IntegerAttr) -> bool:
    return number.value.data > 0 and number.value.data.bit_count() == 1


def verify_alignment(alignment: IntegerAttr[I64] | None) -> None:
    if alignment is not None and not is_power_of_two(alignment):
        raise VerifyException(
            "attribute 'alignment' failed to satisfy constraint: 64-bit signless integer attribute "
            "whose value is positive and whose value is a power of two > 0"
        )
