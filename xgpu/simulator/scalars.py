"""How MLIR's scalar types are held in NumPy.

A signless integer is a signed NumPy integer, sign-extended where it is narrower than its
container; `i1` is `bool`.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, get_args

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import (
    AnyFloat,
    ContainerType,
    IndexType,
    IntegerType,
    Signedness,
    bf16,
)
from xdsl.ir import Attribute, SSAValue

from xgpu.dialects.gpu import MMAMatrixType
from xgpu.simulator.rounding import odd_f32
from xgpu.simulator.values import Array
from xgpu.xdsl_extras.refusals import Unsupported

_FLOATS = {
    "f64": np.float64,
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
}
_ROUND_THROUGH_F32 = {np.dtype(each) for name, each in _FLOATS.items() if name[:2] in ("bf", "f8")}


@dataclass(frozen=True)
class Scalar:
    dtype: np.dtype[Any]
    bits: int

    @property
    def is_float(self) -> bool:
        return self.dtype.kind not in "biu"

    @property
    def padding(self) -> int:
        """How many bits of the container are not part of the value."""
        return 8 * self.dtype.itemsize - self.bits

    @property
    def epsilon(self) -> float:
        return float(ml_dtypes.finfo(self.dtype).eps)

    def signed(self, x: Array) -> Array:
        if self.bits == 1:
            return -x.astype(np.int8)
        if self.dtype.kind == "i":
            return x
        return x.view(f"i{x.itemsize}") << self.padding >> self.padding

    def unsigned(self, x: Array) -> Array:
        """The bits of an integer or a float as an unsigned integer."""
        bits = x.view(f"u{x.itemsize}")
        return bits & ((1 << self.bits) - 1) if self.padding else bits

    def widened(self, x: Array) -> Array:
        """The value in 64 bits. A signless integer counts as signed."""
        if self.is_float:
            return x.astype(np.float64)
        return (x if self.dtype.kind == "u" else self.signed(x)).astype(np.int64)

    def convert(self, x: Array) -> Array:
        """Rounds a number to this float type, or wraps an integer to this integer type."""
        if self.bits == 1:
            return (x & 1).astype(bool)
        if x.itemsize >= 4 and self.dtype in _ROUND_THROUGH_F32 and x.dtype != np.float32:
            x = odd_f32(x)
        x = x.astype(self.dtype, copy=False)
        return x << self.padding >> self.padding if self.padding else x

    def from_bits(self, bits: Array) -> Array:
        return (
            bits.astype(f"u{self.dtype.itemsize}").view(self.dtype)
            if self.is_float
            else self.convert(bits)
        )


def scalar_of(subject: Attribute | SSAValue) -> Scalar:
    """The scalar type of a type or value, or of its elements."""
    element = subject.type if isinstance(subject, SSAValue) else subject
    while isinstance(element, ContainerType):
        element = element.get_element_type()
    if isinstance(element, MMAMatrixType):
        element = element.element_type
    if isinstance(element, IndexType):
        return integer(64)
    if isinstance(element, IntegerType) and 0 < element.bitwidth <= 64:
        return integer(element.bitwidth, element.signedness.data is Signedness.UNSIGNED)
    if element.name in _FLOATS:
        return scalar_for(element.name)
    raise Unsupported(f"the simulator does not model the type {element}")


def scalar_for(float_name: str) -> Scalar:
    dtype = np.dtype(_FLOATS[float_name])
    return Scalar(dtype, 8 * dtype.itemsize)


def type_of(dtype: np.dtype[Any]) -> Attribute:
    """The type that an array holds. Two raw bytes are bf16, as a .npy file saves it."""
    if dtype.kind in "biu":
        signedness = Signedness.UNSIGNED if dtype.kind == "u" else Signedness.SIGNLESS
        return IntegerType(1 if dtype.kind == "b" else 8 * dtype.itemsize, signedness)
    for type_ in get_args(AnyFloat):
        if type_.name in _FLOATS and dtype == _FLOATS[type_.name]:
            return type_()
    if dtype.name != "void16":
        raise Unsupported(f"no type of LLVM's holds the dtype {dtype}")
    return bf16


@cache
def integer(bits: int, unsigned: bool = False) -> Scalar:
    size = next(size for size in (1, 2, 4, 8) if bits <= 8 * size)
    return Scalar(np.dtype(bool if bits == 1 else f"{'u' if unsigned else 'i'}{size}"), bits)


def bitcast(x: Array, source: Scalar, target: Scalar) -> Array:
    """Regroups the bits along the last vector axis, lowest bits first."""
    if source.bits == target.bits:
        return target.from_bits(source.unsigned(x))
    rows = np.ascontiguousarray(np.moveaxis(x, -4, -1))
    if not (source.padding or target.padding):
        return np.moveaxis(rows.view(target.dtype), -1, -4)
    digits = source.unsigned(rows).astype(np.uint64)[..., None]
    digits = digits >> np.arange(source.bits, dtype=np.uint64) & 1
    digits = digits.reshape(*rows.shape[:-1], -1, target.bits)
    words = (digits << np.arange(target.bits, dtype=np.uint64)).sum(axis=-1)
    return np.moveaxis(target.from_bits(words), -1, -4)
