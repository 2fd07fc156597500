"""Records what a host function asks of the device, and refuses what no device could do."""

from collections.abc import Sequence
from math import prod
from typing import cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import DYNAMIC_INDEX, IndexType, MemRefType
from xdsl.ir import Attribute

from xgpu.hardware.chips import Chip, Vendor
from xgpu.host.plan import (
    Address,
    Allocate,
    Copy,
    Dim3,
    Fill,
    Free,
    Launch,
    Refusal,
    ScalarArgument,
    Step,
    Storage,
)
from xgpu.host.program import Access, DeviceFunction, Program
from xgpu.host.scalars import Number, bytes_in, to_bytes
from xgpu.host.views import Layout, View

MAX_STEPS = 2**17

_ADDRESSABLE_BYTES = 2**57
_ALLOCATION_ALIGNMENT = 256
NARROW_ELEMENTS = 2**31 - 2**22
"""What 32-bit indices reach, less more than a tile or a pipeline looks past an extent."""


def has_narrow_indices(layout: Layout) -> bool:
    """Whether indices of 32 bits reach every element."""
    numbers = (layout.extent.stop, *layout.sizes, *layout.strides)
    return all(abs(number) < NARROW_ELEMENTS for number in numbers)


class Schedule:
    def __init__(self, program: Program):
        self._program = program
        self.steps: list[Step] = []
        self.live: dict[Storage, Layout] = {}
        """The temporaries that are not yet freed."""
        self._freed: set[Storage] = set()

    def allocate(self, name: str, element: Attribute, layout: Layout) -> View:
        if layout.extent.start < 0:
            raise Refusal("has a layout that puts elements before the start of the buffer")
        storage = Storage(name, layout.extent.stop * bytes_in(element))
        if storage.size >= _ADDRESSABLE_BYTES:
            raise Refusal(f"allocates {storage.size} bytes, which no GPU can address")
        self.live[storage] = layout
        self._add(Allocate(storage))
        return View(Address(storage, 0), element, layout)

    def free(self, storage: Storage) -> None:
        if self.live.pop(storage, None) is None:
            cause = "again" if storage in self._freed else "though the function did not allocate it"
            raise Refusal(f"frees {storage.name} {cause}")
        self._freed.add(storage)
        self._add(Free(storage))

    def copy(self, source: View, target: View) -> None:
        sizes = source.layout.sizes
        if sizes != target.layout.sizes:
            raise Refusal(f"copies the shape {sizes} into {target.layout.sizes}")
        if source == target or 0 in sizes:
            return
        x, y = source.byte_extent, target.byte_extent
        if source.base.storage is target.base.storage and x.start < y.stop and y.start < x.stop:
            self.copy(between := self.row_major_copy(source, "a copy"), target)
            self.free(between.base.storage)
            return
        self.access(source, is_written=False)
        self.access(target, is_written=True)
        dims = min(source.layout.contiguous_dims, target.layout.contiguous_dims)
        size = self._run_length(target, dims) * bytes_in(target.element)
        for start, origin in zip(target.runs(dims), source.runs(dims), strict=True):
            self._add(Copy(start, origin, size))

    def row_major_copy(self, source: View, name: str) -> View:
        type = MemRefType(source.element, source.layout.sizes)
        copy = self.allocate(name, source.element, Layout.of(type, source.layout.sizes))
        self.copy(source, copy)
        return copy

    def fill(self, target: View, number: Number) -> None:
        if 0 not in target.layout.sizes:
            self.access(target, is_written=True)
            dims, element = target.layout.contiguous_dims, to_bytes(number, target.element)
            length = self._run_length(target, dims)
            for start in target.runs(dims):
                self._add(Fill(start, element, length))

    def launch(
        self,
        op: gpu.LaunchFuncOp,
        grid: Dim3,
        block: Dim3,
        shared_bytes: int,
        operands: Sequence[View | Number | ScalarArgument],
    ) -> None:
        """An empty grid has nothing to do."""
        if min(grid) == 0:
            return
        kernel = self._program.kernels[op.kernel]
        _check_sizes(self._program.chip, kernel, grid, block, shared_bytes)
        arguments, extents = list[Address | ScalarArgument | int](), list[int]()
        for value, type, access in zip(
            operands, op.kernelOperands.types, kernel.accesses, strict=True
        ):
            if not isinstance(value, View):
                arguments.append(self._scalar(value, type))
                continue
            self._pass(value, access)
            sizes, strides, offset = value.layout
            if self._program.bare_pointers:
                arguments.append(value.base)
                dims = zip(sizes, cast(MemRefType, type).get_shape(), strict=True)
                extents += [size for size, static in dims if static == DYNAMIC_INDEX]
            else:
                arguments += [value.base] * 2 + [n % 2**64 for n in (offset, *sizes, *strides)]
        packed = (*arguments, *extents)
        self._add(Launch(op, kernel, grid, block, shared_bytes, packed, tuple(extents)))

    def access(self, view: View, *, is_written: bool) -> None:
        storage, extent = view.base.storage, view.byte_extent
        if storage in self._freed:
            raise Refusal(f"uses {storage.name}, which has been freed")
        if is_written and storage.constant is not None:
            raise Refusal(f"writes to {storage.name}, which is constant")
        storage.is_written |= is_written
        if extent and (extent.start < 0 or extent.stop > storage.size):
            what = f"bytes {extent.start} to {extent.stop - 1} of {storage.name}"
            raise Refusal(f"is out of bounds: it takes {what}, which has {storage.size}")
        self.align(view, bytes_in(view.element))

    def align(self, view: View, alignment: int) -> None:
        storage, byte = view.base
        if 0 in view.layout.sizes:
            return
        if alignment > _ALLOCATION_ALIGNMENT:
            raise Refusal(f"needs an alignment above {_ALLOCATION_ALIGNMENT} bytes, a GPU's own")
        if byte % alignment:
            raise Refusal(f"needs byte {byte} of {storage.name} to be aligned to {alignment} bytes")
        storage.alignment = max(storage.alignment, alignment)

    def _pass(self, view: View, access: Access) -> None:
        self.access(view, is_written=access.is_written)
        self.align(view, access.alignment)
        if self._program.index_bitwidth == 32 and not has_narrow_indices(view.layout):
            cause = "is too large for 32-bit indices; compile with an index bitwidth of 64"
            raise Refusal(f"cannot launch: {view.base.storage.name} {cause}")

    def _scalar(self, value: Number | ScalarArgument, type: Attribute) -> ScalarArgument | int:
        if isinstance(value, ScalarArgument):
            return value
        half = 2 ** (self._program.index_bitwidth - 1)
        if isinstance(type, IndexType) and not -half <= value < half:
            raise Refusal(f"cannot launch: an index of 32 bits cannot hold {value}")
        return int.from_bytes(to_bytes(value, type), "little")

    def _run_length(self, view: View, dims: int) -> int:
        sizes = view.layout.sizes
        self._reserve(prod(sizes[: len(sizes) - dims]))
        return prod(sizes[len(sizes) - dims :])

    def _add(self, step: Step) -> None:
        self._reserve(1)
        self.steps.append(step)

    def _reserve(self, steps: int) -> None:
        if len(self.steps) + steps > MAX_STEPS:
            raise Refusal(f"passes the limit of {MAX_STEPS} launches, copies and allocations")


def _check_sizes(chip: Chip, kernel: DeviceFunction, grid: Dim3, block: Dim3, shared: int) -> None:
    def refuse(cause: str) -> Refusal:
        return Refusal(f"cannot launch: {cause}")

    if min(*grid, *block) < 1 or shared < 0:
        raise refuse(f"a grid of {grid}, a block of {block} and {shared} bytes must be positive")
    if prod(block) > chip.max_threads:
        raise refuse(
            f"a block has {prod(block)} threads, and {chip.name} allows {chip.max_threads}"
        )
    if block[2] > (depth := chip.max_block_depth):
        raise refuse(f"a block has {block[2]} threads along z, and {chip.name} allows {depth}")
    for axis, size, limit in zip("xyz", grid, _largest_grid(chip, block), strict=True):
        if size > limit:
            raise refuse(f"the grid needs {size} workgroups along {axis}, and the limit is {limit}")
    if (total := kernel.static_shared_bytes + shared) > chip.shared_memory_bytes:
        limit = f"{chip.name} has {chip.shared_memory_bytes}"
        raise refuse(f"it needs {total} bytes of shared memory, and {limit}")
    for what, sizes, known in (("grid", grid, kernel.grid), ("block", block, kernel.block)):
        if known not in (None, sizes):
            raise refuse(f"the {what} is {sizes}, but the kernel declares {known}")


def _largest_grid(chip: Chip, block: Dim3) -> Sequence[int]:
    """AMD counts a grid in threads."""
    if chip.vendor is Vendor.NVIDIA:
        return 2**31 - 1, 65535, 65535
    return [(2**32 - 1) // max(threads, 2) for threads in block]
