"""Types, constants and strings in LLVM's text."""

import re
import struct
from collections.abc import Iterator
from functools import lru_cache
from itertools import repeat

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    AnyFloat,
    BFloat16Type,
    DenseIntOrFPElementsAttr,
    Float16Type,
    Float32Type,
    Float64Type,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    VectorType,
    i1,
)
from xdsl.ir import Attribute

from xgpu.conversions.to_llvm.types import address_space_of, byte_size, member_types
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.splats import splat_value

_MAX_SPLAT_BYTES = 2**20
"""LLVM IR spells out each element."""

_NAMED_TYPES: dict[type[Attribute], str] = {
    BFloat16Type: "bfloat",
    Float16Type: "half",
    Float32Type: "float",
    Float64Type: "double",
    llvm.LLVMVoidType: "void",
}


def quoted(text: str) -> str:
    data = text.encode(errors="surrogateescape")
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda m: b"\\%02X" % m[0][0], data).decode() + '"'


def global_name(name: str) -> str:
    return "@" + (name if re.fullmatch(r"[A-Za-z_$.][\w$.]*", name, re.ASCII) else quoted(name))


@lru_cache(maxsize=1024)
def type_text(type: Attribute) -> str:
    match type:
        case IntegerType():
            return f"i{type.bitwidth}"
        case llvm.LLVMPointerType():
            return f"ptr addrspace({space})" if (space := address_space_of(type)) else "ptr"
        case VectorType() if type.get_num_dims() == 1:
            return f"<{type.element_count()} x {type_text(type.element_type)}>"
        case llvm.LLVMArrayType():
            return f"[{type.size.data} x {type_text(type.type)}]"
        case llvm.LLVMStructType():
            return "{ " + ", ".join(map(type_text, type.types)) + " }"
    if type.__class__ not in _NAMED_TYPES:
        raise Unsupported(f"'{type}' is not an LLVM type")
    return _NAMED_TYPES[type.__class__]


def constant_text(value: Attribute, type: Attribute) -> str:
    if isinstance(value, StringAttr):
        return "c" + quoted(value.data)
    scalar = value if isinstance(value, IntegerAttr | FloatAttr) else splat_value(value)
    if scalar is not None:
        number = scalar.value.data
        if number == 0 and str(number) != "-0.0" and isinstance(type, llvm.LLVMArrayType):
            return "zeroinitializer"
        if byte_size(type) > _MAX_SPLAT_BYTES:
            raise Unsupported(f"a splat other than zero is limited to {_MAX_SPLAT_BYTES} bytes")
        return _filled(type, repeat(number), scalar.type)
    if not isinstance(value, DenseIntOrFPElementsAttr):
        raise Unsupported(f"{value} is not an LLVM constant")
    if len(value) != _element_count(type):
        raise Unsupported(f"a constant of {len(value)} elements does not have the type '{type}'")
    return _filled(type, iter(value.get_values()), value.get_element_type())


def _element_count(type: Attribute) -> int:
    if isinstance(type, llvm.LLVMArrayType):
        return type.size.data * _element_count(type.type)
    return type.element_count() if isinstance(type, VectorType) else 1


def _as_integer(number: float, given: Attribute, width: int) -> int:
    """As in MLIR, a float gives its bits, `true` is 1, and what does not fit is cut off."""
    if isinstance(given, AnyFloat):
        if given.bitwidth > 64:
            raise Unsupported(f"the bits of an {given} are not known")
        number = int.from_bytes(given.pack([number]), "little")
    elif given == i1:
        number = bool(number)
    half = (1 << width) >> 1
    return (int(number) + half) % (1 << width) - half


def _filled(type: Attribute, numbers: Iterator[float], given: Attribute) -> str:
    """`given` is the type that the numbers were written with."""
    if isinstance(type, VectorType | llvm.LLVMArrayType):
        text = ", ".join(
            f"{type_text(part)} {_filled(part, numbers, given)}" for part in member_types(type)
        )
        return f"<{text}>" if isinstance(type, VectorType) else f"[{text}]"
    number = next(numbers)
    match type:
        case IntegerType():
            integer = _as_integer(number, given, type.bitwidth)
            return str(bool(integer)).lower() if type.bitwidth == 1 else str(integer)
        case Float16Type() | BFloat16Type():
            prefix = "0xH" if isinstance(type, Float16Type) else "0xR"
            return prefix + type.pack([number])[::-1].hex().upper()
        case Float32Type() | Float64Type():
            # Both are written as a double.
            return "0x" + struct.pack(">d", *type.unpack(type.pack([number]), 1)).hex().upper()
        case _:
            raise Unsupported(f"a number is not a constant of type '{type}'")
