"""Checks of what the type of a view says.

Later passes compute addresses from that type, so each verifier refuses one that claims a size, a
stride or an offset that the view does not have.
"""

from xdsl.dialects.builtin import (
    MemRefType,
    UnrankedMemRefType,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.slices import Numbers
from xgpu.xdsl_extras.strides import strides_and_offset

AnyMemRef = MemRefType | UnrankedMemRefType


def layout_of(type: MemRefType) -> tuple[Numbers, int | None]:
    if (layout := strides_and_offset(type)) is None:
        raise VerifyException(f"expected a memref with strided layout, but got '{type}'")
    return layout


def verify_same_buffer(source: AnyMemRef, result: AnyMemRef) -> None:
    for what, same in (
        ("memory spaces", source.memory_space == result.memory_space),
        ("element types", source.element_type == result.element_type),
    ):
        if not same:
            raise VerifyException(
                f"different {what} specified for source type '{source}' "
                f"and result memref type '{result}'"
            )


def verify_claims(what: str, claimed: Numbers, actual: Numbers) -> None:
    if len(claimed) != len(actual):
        raise VerifyException(f"expected {len(claimed)} {what} values, got {len(actual)}")
    for dim, (claim, truth) in enumerate(zip(claimed, actual, strict=True)):
        if claim not in (None, truth):
            where = "" if what == "offset" else f" in dim = {dim}"
            raise VerifyException(
                f"expected result type with {what} = {'dynamic' if truth is None else truth} "
                f"instead of {claim}{where}"
            )


def product(a: int | None, b: int | None) -> int | None:
    if 0 in (a, b):
        return 0
    return None if a is None or b is None else a * b
