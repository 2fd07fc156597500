"""The data of `dense_resource` attributes. xDSL keeps it outside the IR, in one table of blobs."""

from math import prod
from typing import cast
from weakref import finalize

from xdsl.dialect_interfaces.op_asm import OpAsmDialectInterface
from xdsl.dialects.builtin import (
    AnyDenseElement,
    Builtin,
    DenseIntOrFPElementsAttr,
    DenseResourceAttr,
    IntegerType,
    RankedStructure,
    Signedness,
)
from xdsl.utils.hints import isa

from xgpu.xdsl_extras.splats import dense_attr, extended

_BLOBS = cast(OpAsmDialectInterface, Builtin.get_interface(OpAsmDialectInterface))
_HEADER = len("0x") + 8
"""The digits of a blob start with four bytes that give its alignment."""


class MissingData(ValueError):
    """A resource has no blob that fits its type."""


class _Key(str):
    """Unlike a plain string, it can tell when the last attribute that holds it is gone."""

    as_written: str


def declare_resource(name: str) -> str:
    """A key that no earlier parse has taken. Its blob is dropped with the last IR that names it."""
    key = _Key(taken := _BLOBS.declare_resource(name))
    key.as_written = name
    finalize(key, _BLOBS._blob_storage.__setitem__, taken, "")
    return key


def lacks_data(value: object) -> bool:
    """Whether it is a resource whose blob is not in the file."""
    return isinstance(value, DenseResourceAttr) and not _BLOBS.lookup(value.resource_handle.data)


def written_name(value: DenseResourceAttr) -> str:
    key = value.resource_handle.data
    return f"dense_resource<{key.as_written if isinstance(key, _Key) else key}>"


def dense_elements(value: DenseIntOrFPElementsAttr | DenseResourceAttr) -> DenseIntOrFPElementsAttr:
    """The value itself, or what a resource stands for. Raises `MissingData`."""
    if not isinstance(value, DenseResourceAttr):
        return value
    key, type, name = value.resource_handle.data, value.type, written_name(value)
    if not (blob := _BLOBS.lookup(key)):
        is_elided = key.startswith("__elided__")
        cause = "was elided when the file was printed" if is_elided else "is not in the file"
        raise MissingData(f"the data of {name} {cause}")
    if not isa(type, RankedStructure[AnyDenseElement]) or not type.has_static_shape():
        raise MissingData(f"{name} cannot have the type '{type}'")
    try:
        data = bytes.fromhex(blob[_HEADER:])
    except ValueError:
        raise MissingData(f"the data of {name} is not hexadecimal") from None
    element = type.element_type
    if len(data) != (size := prod(type.get_shape()) * element.compile_time_size):
        raise MissingData(f"the data of {name} has {len(data)} bytes, but '{type}' takes {size}")
    if isinstance(element, IntegerType):
        data = extended(data, element, element.signedness.data is not Signedness.UNSIGNED)
    return dense_attr(type, data)
