"""A compiled kernel, and the launch that it needs for given shapes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, ModuleOp

from xgpu.analysis.fusion import Access, Parameter
from xgpu.hardware.chips import Chip, Vendor

Shape = tuple[int, ...]

_OVERSHOOT = 2**22
"""More than a tile, or the steps that a pipeline looks ahead, can reach past an extent."""


class Launch(NamedTuple):
    grid: tuple[int, int, int]
    """With no output elements it starts with 0, and there is nothing to launch."""
    shapes: tuple[Shape, ...]
    """Of each parameter."""
    extents: tuple[int, ...]
    """The kernel's last arguments: each dynamic size of each buffer, in order."""


@dataclass(frozen=True)
class CompiledKernel:
    """The kernel takes `parameters`, a pointer for each buffer, and then `Launch.extents`."""

    module: ModuleOp
    """The kernel in the llvm dialect, and a function of the same name that launches it."""
    chip: Chip
    name: str
    block: tuple[int, int, int]
    dynamic_shared_bytes: int
    index_bitwidth: int
    parameters: tuple[Parameter, ...]
    results: tuple[int, ...]
    """For each result of the function, the parameter that holds it."""
    explanation: str
    _accesses: tuple[Access, ...] = field(repr=False)
    _tile: dict[int, int] = field(repr=False)
    """Along each parallel loop."""

    def launch(self, shapes: Sequence[Sequence[int] | None]) -> Launch:
        """Takes a shape for each parameter, or None to infer it. Raises `ValueError`."""
        if len(shapes) != len(self.parameters):
            raise ValueError(f"expected {len(self.parameters)} shapes, but got {len(shapes)}")
        sizes = {p: _declared(p, shape) for p, shape in zip(self.parameters, shapes, strict=True)}
        extents = self._loop_extents(sizes)
        for access in self._accesses:
            for dim, loop in enumerate(access.loops):
                if loop in extents:
                    sizes[access.buffer][dim] = extents[loop]
        for parameter, shape in sizes.items():
            if DYNAMIC_INDEX in shape:
                raise ValueError(f"the shape of {parameter} cannot be inferred")
            if parameter.is_written and parameter.may_overlap_itself(shape):
                raise ValueError(f"{parameter} is written, and overlaps itself at this shape")
        for access in self._accesses:
            check_size(access.buffer, sizes[access.buffer], self.index_bitwidth)
        count = prod(-(-extents[loop] // size) for loop, size in self._tile.items())
        if count > (limit := _most_workgroups(self.chip, self.block)):
            raise ValueError(f"the grid needs {count} workgroups, and the limit is {limit}")
        dynamic = [
            size
            for parameter, shape in sizes.items()
            for size, declared in zip(shape, _declared(parameter, None), strict=True)
            if declared == DYNAMIC_INDEX
        ]
        return Launch((count, 1, 1), tuple(map(tuple, sizes.values())), tuple(dynamic))

    def _loop_extents(self, sizes: dict[Parameter, list[int]]) -> dict[int | None, int]:
        known: dict[int | None, tuple[int, str]] = {}
        for access in self._accesses:
            for dim, (loop, size) in enumerate(
                zip(access.loops, sizes[access.buffer], strict=True)
            ):
                place = f"dimension {dim} of {access.buffer}"
                if loop is None and size == 0:
                    raise ValueError(f"{place} is empty, but its first element is read")
                if loop is not None and size != DYNAMIC_INDEX:
                    extent, first = known.setdefault(loop, (size, place))
                    if extent != size:
                        raise ValueError(f"{place} is {size}, but {first} is {extent}")
        return {loop: extent for loop, (extent, _) in known.items()}


def _declared(parameter: Parameter, given: Sequence[int] | None) -> list[int]:
    """The given shape if the parameter's type allows it; without one, the type's own."""
    declared = parameter.type.get_shape() if isinstance(parameter.type, MemRefType) else ()
    if given is None:
        return list(declared)
    if len(given) != len(declared) or any(
        size < 0 or wanted not in (size, DYNAMIC_INDEX)
        for size, wanted in zip(given, declared, strict=True)
    ):
        raise ValueError(f"{parameter} has the type {parameter.type}, not the shape {tuple(given)}")
    return list(given)


def _most_workgroups(chip: Chip, block: Sequence[int]) -> int:
    """AMD counts a grid in threads."""
    return 2**31 - 1 if chip.vendor is Vendor.NVIDIA else (2**32 - 1) // max(block[0], 2)


def fits(buffer: Parameter, shape: Sequence[int], bitwidth: int) -> bool:
    """Whether signed indices of that width reach every element. Dynamic sizes count as 1."""
    sizes = [max(size, 1) for size in shape]
    steps = zip(sizes, buffer.strides(sizes), strict=True)
    span = buffer.layout[1] + sum((size - 1) * stride for size, stride in steps) + 1
    return span < 2 ** (bitwidth - 1) - _OVERSHOOT


def check_size(buffer: Parameter, shape: Sequence[int], bitwidth: int) -> None:
    if not fits(buffer, shape, bitwidth):
        advice = "; compile with an index bitwidth of 64" if bitwidth < 64 else ""
        raise ValueError(f"{buffer} is too large for {bitwidth}-bit indices{advice}")
