"""Records what a host function asks of the device, and refuses what no device could do."""

from collections.abc import Collection, Sequence
from math import prod
from operator import mod
from typing import NamedTuple, cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import Attribute

from xgpu.hardware.chips import Chip, Vendor
from xgpu.hardware.tensor_maps import MAX_CLUSTER_BLOCKS
from xgpu.host import arena
from xgpu.host.parameters import Parameter, Part
from xgpu.host.plan import (
    Address,
    Allocate,
    Copy,
    Dim3,
    Fill,
    Free,
    Launch,
    Read,
    ScalarArgument,
    Step,
    Storage,
    Work,
    storages_in,
)
from xgpu.host.program import Access, DeviceFunction, Program
from xgpu.host.scalars import Number, bytes_in, to_bytes
from xgpu.host.tensor_maps import MappedView
from xgpu.host.views import Layout, View
from xgpu.xdsl_extras.refusals import Unsupported

MAX_STEPS = 2**17

_ADDRESSABLE_BYTES = 2**57
NARROW_ELEMENTS = 2**31 - 2**22
"""What 32-bit indices reach, less more than a tile or a pipeline looks past an extent."""


def has_narrow_indices(layout: Layout) -> bool:
    """Whether indices of 32 bits reach every element."""
    numbers = (layout.extent.stop, *layout.sizes, *layout.strides)
    return all(abs(number) < NARROW_ELEMENTS for number in numbers)


class Steps(NamedTuple):
    """A stretch of a schedule, with its memory planned."""

    steps: tuple[Step, ...]
    arena_bytes: int
    constants: tuple[Storage, ...]


class Schedule:
    def __init__(self, program: Program):
        self._program = program
        self.pending: list[Work] = []
        self.temporaries: dict[Storage, Layout] = {}
        """Those that the pending steps or later ones may use, as they were allocated."""
        self.carried: dict[Storage, None] = {}
        """The temporaries that earlier steps have left on the device."""

    def take(self, needed_later: Collection[Storage] = ()) -> Steps:
        """Hands over the pending steps. Only the temporaries that are needed later outlive them."""
        work, self.pending = self.pending, []
        used = {storage: None for step in work for storage in storages_in(step)}
        kept = {x: self.temporaries[x] for x in needed_later if x in self.temporaries}
        fresh = [x for x in used if x in self.temporaries and x not in self.carried]
        steps, size = arena.placed(work, {x for x in fresh if x not in kept})
        allocated = [x for x in fresh if x in kept]
        freed = [x for x in self.carried if x not in kept]
        self.temporaries = kept
        self.carried = {x: None for x in (*self.carried, *allocated) if x in kept}
        constants = tuple(x for x in used if x.constant is not None)
        return Steps((*map(Allocate, allocated), *steps, *map(Free, freed)), size, constants)

    def allocate(self, name: str, element: Attribute, layout: Layout) -> View:
        if layout.extent.start < 0:
            raise Unsupported("has a layout that puts elements before the start of the buffer")
        storage = Storage(name, layout.extent.stop * bytes_in(element))
        if storage.size >= _ADDRESSABLE_BYTES:
            raise Unsupported(f"allocates {storage.size} bytes, which no GPU can address")
        self.temporaries[storage] = layout
        return View(Address(storage, 0), element, layout)

    def free(self, storage: Storage) -> None:
        """It only forbids further uses. The memory is reused after the last one in any case."""
        if storage.is_freed or storage not in self.temporaries:
            cause = "again" if storage.is_freed else "though the function did not allocate it"
            raise Unsupported(f"frees {storage.name} {cause}")
        storage.is_freed = True

    def read(self, element: View) -> None:
        self.access(element, is_written=False)
        self._add(Read(element.at(element.layout.offset), bytes_in(element.element)))

    def copy(self, source: View, target: View) -> None:
        sizes = source.layout.sizes
        if sizes != target.layout.sizes:
            raise Unsupported(f"copies the shape {sizes} into {target.layout.sizes}")
        if source == target or 0 in sizes:
            return
        x, y = source.byte_extent, target.byte_extent
        if source.base.storage is target.base.storage and x.start < y.stop and y.start < x.stop:
            self.copy(self.row_major_copy(source, "a copy"), target)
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
        cluster: Dim3 | None,
        shared_bytes: int,
        operands: Sequence[View | Number | ScalarArgument],
    ) -> None:
        """An empty grid has nothing to do."""
        if min(grid) == 0:
            return
        kernel = self._program.kernels[op.kernel]
        _check_sizes(self._program.chip, kernel, grid, block, shared_bytes)
        _check_cluster(kernel, grid, cluster)
        for value, access in zip(operands, kernel.accesses, strict=True):
            if isinstance(value, MappedView):
                self.access(value, is_written=access.is_written)
            elif isinstance(value, View):
                self._pass(value, access)
        types = op.kernelOperands.types
        arguments = tuple(
            self._argument(each, operands[each.operand], types[each.operand])
            for each in kernel.parameters
        )
        tensor_maps = tuple(
            (place, cast(MappedView, operands[each.operand]).map)
            for place, each in enumerate(kernel.parameters)
            if each.part is Part.TENSOR_MAP
        )
        pairs = zip(kernel.parameters, arguments, strict=True)
        extents = tuple(cast(int, value) for each, value in pairs if each.part is Part.SIZE)
        sizes = grid, block, shared_bytes, kernel.static_shared_bytes
        self._add(Launch(kernel.name, *sizes, arguments, cluster, tensor_maps, extents))

    def access(self, view: View, *, is_written: bool) -> None:
        storage, extent = view.base.storage, view.byte_extent
        if storage.is_freed:
            raise Unsupported(f"uses {storage.name}, which has been freed")
        if is_written and storage.constant is not None:
            raise Unsupported(f"writes to {storage.name}, which is constant")
        storage.is_written |= is_written
        if extent and (extent.start < 0 or extent.stop > storage.size):
            what = f"bytes {extent.start} to {extent.stop - 1} of {storage.name}"
            raise Unsupported(f"is out of bounds: it takes {what}, which has {storage.size}")
        self.align(view, bytes_in(view.element))

    def align(self, view: View, alignment: int) -> None:
        storage, byte = view.base
        if 0 in view.layout.sizes:
            return
        if alignment > arena.ALIGNMENT:
            raise Unsupported(f"needs an alignment above {arena.ALIGNMENT} bytes, a GPU's own")
        if byte % alignment:
            raise Unsupported(
                f"needs byte {byte} of {storage.name} to be aligned to {alignment} bytes"
            )
        storage.alignment = max(storage.alignment, alignment)

    def _pass(self, view: View, access: Access) -> None:
        self.access(view, is_written=access.is_written)
        self.align(view, access.alignment)
        if self._program.index_bitwidth == 32 and not has_narrow_indices(view.layout):
            cause = "is too large for 32-bit indices; compile with an index bitwidth of 64"
            raise Unsupported(f"cannot launch: {view.base.storage.name} {cause}")

    def _argument(
        self, parameter: Parameter, operand: View | Number | ScalarArgument, type: Attribute
    ) -> Address | ScalarArgument | int:
        view = cast(View, operand)
        match parameter.part:
            case Part.VALUE:
                return self._scalar(cast(Number | ScalarArgument, operand), type)
            case Part.POINTER | Part.TENSOR_MAP:
                return view.base
            case Part.OFFSET:
                return view.layout.offset % 2**64
            case Part.SIZE:
                return view.layout.sizes[parameter.dim]
            case Part.STRIDE:
                return view.layout.strides[parameter.dim] % 2**64

    def _scalar(self, value: Number | ScalarArgument, type: Attribute) -> ScalarArgument | int:
        if isinstance(value, ScalarArgument):
            return value
        half = 2 ** (self._program.index_bitwidth - 1)
        if isinstance(type, IndexType) and not -half <= value < half:
            raise Unsupported(f"cannot launch: an index of 32 bits cannot hold {value}")
        return int.from_bytes(to_bytes(value, type), "little")

    def _run_length(self, view: View, dims: int) -> int:
        sizes = view.layout.sizes
        self._reserve(prod(sizes[: len(sizes) - dims]))
        return prod(sizes[len(sizes) - dims :])

    def _add(self, step: Work) -> None:
        self._reserve(1)
        self.pending.append(step)

    def _reserve(self, steps: int) -> None:
        if len(self.pending) + steps > MAX_STEPS:
            raise Unsupported(f"passes the limit of {MAX_STEPS} launches and copies")


def _check_sizes(chip: Chip, kernel: DeviceFunction, grid: Dim3, block: Dim3, shared: int) -> None:
    def refuse(cause: str) -> Unsupported:
        return Unsupported(f"cannot launch: {cause}")

    if min(*grid, *block) < 1 or shared < 0:
        raise refuse(f"a grid of {grid}, a block of {block} and {shared} bytes must be positive")
    if prod(block) > chip.max_threads:
        raise refuse(
            f"a block has {prod(block)} threads, and {chip.name} allows {chip.max_threads}"
        )
    if block[2] > (depth := chip.max_block_depth):
        raise refuse(f"a block has {block[2]} threads along z, and {chip.name} allows {depth}")
    for axis, size, limit in zip("xyz", grid, largest_grid(chip, block), strict=True):
        if size > limit:
            raise refuse(f"the grid needs {size} workgroups along {axis}, and the limit is {limit}")
    if (total := kernel.static_shared_bytes + shared) > chip.shared_memory_bytes:
        limit = f"{chip.name} has {chip.shared_memory_bytes}"
        raise refuse(f"it needs {total} bytes of shared memory, and {limit}")
    for what, sizes, known in (("grid", grid, kernel.grid), ("block", block, kernel.block)):
        if known not in (None, sizes):
            raise refuse(f"the {what} is {sizes}, but the kernel declares {known}")


def _check_cluster(kernel: DeviceFunction, grid: Dim3, given: Dim3 | None) -> None:
    if (cluster := given or kernel.cluster) is None:
        return
    if kernel.cluster not in (None, cluster):
        cause = f"the kernel declares {kernel.cluster}"
    elif min(cluster) < 1 or prod(cluster) > MAX_CLUSTER_BLOCKS:
        cause = f"a cluster has 1 to {MAX_CLUSTER_BLOCKS} workgroups"
    elif any(map(mod, grid, cluster)):
        cause = f"they do not divide the grid of {grid}"
    else:
        return
    raise Unsupported(f"cannot launch clusters of {cluster}: {cause}")


def largest_grid(chip: Chip, block: Dim3) -> Sequence[int]:
    """AMD counts a grid in threads."""
    if chip.vendor is Vendor.NVIDIA:
        return 2**31 - 1, 65535, 65535
    return [(2**32 - 1) // max(threads, 2) for threads in block]
