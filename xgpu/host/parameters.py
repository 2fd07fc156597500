"""What a lowered kernel takes in the place of a launch's operands."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute


class Part(Enum):
    """Of an operand."""

    VALUE = auto()
    """A scalar itself."""
    POINTER = auto()
    """A memref's base, to which the kernel adds the offset."""
    OFFSET = auto()
    SIZE = auto()
    STRIDE = auto()
    TENSOR_MAP = auto()
    """Its 128 bytes, by value."""


class Parameter(NamedTuple):
    operand: int
    part: Part
    dim: int = 0
    """Of a size or a stride."""


def is_tensor_map(type: Attribute) -> bool:
    """By name, since `nvgpu` takes a while to import."""
    return type.name == "nvgpu.tensormap.descriptor"


def kernel_parameters(operands: Sequence[Attribute], bare_pointers: bool) -> tuple[Parameter, ...]:
    """The plan, `--explain` and the C file all take a kernel's signature from here."""
    first, last = list[Parameter](), list[Parameter]()
    for at, type in enumerate(operands):
        if not isinstance(type, MemRefType):
            first.append(Parameter(at, Part.TENSOR_MAP if is_tensor_map(type) else Part.VALUE))
        elif bare_pointers:
            first.append(Parameter(at, Part.POINTER))
            dims = enumerate(type.get_shape())
            last += [Parameter(at, Part.SIZE, dim) for dim, size in dims if size == DYNAMIC_INDEX]
        else:
            first += [Parameter(at, part) for part in (Part.POINTER, Part.POINTER, Part.OFFSET)]
            for part in (Part.SIZE, Part.STRIDE):
                first += [Parameter(at, part, dim) for dim in range(type.get_num_dims())]
    return (*first, *last)
