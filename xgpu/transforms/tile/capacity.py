"""Refuses the tiles that a workgroup has no room for, and says what size would fit."""

from math import prod
from typing import NoReturn, cast

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.hardware.chips import Chip
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.shapes import element_bytes


def check_fits_workgroup(op: Operation, type: VectorType, chip: Chip) -> None:
    registers, memory = chip.register_bytes, chip.shared_memory_bytes
    if _bytes_in(type) > (room := max(registers, memory)):
        has = f"{registers // 1024} KiB of registers and {memory // 1024} KiB of memory"
        _refuse(op, type, room, f"a workgroup on {chip.name} has {has}")


def check_fits_memory(op: Operation, value: SSAValue, chip: Chip) -> None:
    if _bytes_in(type := cast(VectorType, value.type)) > (room := chip.shared_memory_bytes):
        has = f"of which {chip.name} has {room // 1024} KiB"
        _refuse(op, type, room, f"'{op.name}' needs all of it in workgroup memory, {has}")


def _refuse(op: Operation, type: VectorType, room: int, cause: str) -> NoReturn:
    shape = list(type.get_shape())
    while _bytes_in(smaller := VectorType(type.element_type, shape)) > room:
        longest = shape.index(max(shape))
        shape[longest] = -(-shape[longest] // 2)
    size = -(-_bytes_in(type) // 1024)
    raise LocatedError.at(op, f"{type} takes {size} KiB, and {cause}; {smaller} would fit")


def _bytes_in(type: VectorType) -> int:
    element = type.element_type
    return prod(type.get_shape()) * (element_bytes(element))
