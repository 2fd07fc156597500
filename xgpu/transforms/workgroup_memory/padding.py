"""The pass `xgpu-pad-workgroup-memory`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import memref
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, MemRefType, ModuleOp, i64
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from xgpu.analysis.congruence import Congruences, element_bytes
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.dialects.alignment import alignment_of
from xgpu.dialects.nvgpu import DeviceAsyncCopyOp
from xgpu.hardware.banks import Storage, fewest_passes, passes, storages
from xgpu.hardware.chips import Chip
from xgpu.hardware.staging import ASYNC_COPY_BYTES, padded_row, padding_unit
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.workgroup_memory.accesses import ThreadAccess, lane_accesses, thread_accesses
from xgpu.transforms.workgroup_memory.placement import Kernel, Placement, type_of
from xgpu.transforms.workgroup_memory.requests import PAD, request_on_tile_kernels
from xgpu.transforms.workgroup_memory.swizzling import Swizzler

SWIZZLED = "xgpu.swizzled"
"""On a buffer whose accesses have been swizzled, how."""

_MOST_WASTE = 4096
"""In bytes. For more padding than this, a swizzle that is as good is preferred."""


@dataclass(frozen=True, kw_only=True)
class PadWorkgroupMemoryPass(ModulePass):
    """Pads or swizzles the rows of workgroup buffers, so that lanes do not meet in a bank.

    It takes each `memref.alloc` in a kernel that is only loaded and stored. Where the indices are
    affine in the thread's id, as `convert-vector-to-gpu` leaves them, it counts the conflicts of
    each padding and each XOR swizzle, and takes the best that the chip's memory holds. Any other
    buffer gets the padding that suits the chip's matrix instructions.

    A tile kernel has no lanes yet. It is marked `xgpu.pad_workgroup_memory`, and
    `convert-vector-to-gpu` does this once it has spread the kernel.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-pad-workgroup-memory"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, flow = chip_option(op, self.chip), ValueFlow(op)
        pad(flow, request_on_tile_kernels(flow, PAD), chip)


def pad(flow: ValueFlow, kernels: Sequence[Kernel], chip: Chip) -> None:
    congruences = Congruences(flow)
    for choice in [x for kernel in kernels for x in _choose(kernel, chip, congruences)]:
        (_swizzle if choice.storage.swizzle else _pad)(choice)


class _Choice(NamedTuple):
    kernel: Kernel
    allocation: memref.AllocOp
    storage: Storage
    divisors: dict[ThreadAccess, int]
    """The accesses in the order of the text, each with what divides its column."""


def _choose(kernel: Kernel, chip: Chip, congruences: Congruences) -> Iterator[_Choice]:
    placement = Placement(kernel)
    sizes = placement.sizes
    for op, size in sizes.items():
        if not type_of(op.memref).get_shape() or not size or SWIZZLED in op.attributes:
            continue
        accesses = sorted(
            thread_accesses(op.memref) or (), key=lambda x: placement.order.start[x.op]
        )
        divisors = {each: congruences.of(each.indices[-1]).divisor for each in accesses}
        for storage in _best(op.memref, divisors, chip) if accesses else _usual(op.memref, chip):
            sizes[op] = size + size // storage.row * storage.padding
            if storage == Storage(storage.row):
                break
            if not storage.padding or placement.fits(sizes, chip.shared_memory_bytes):
                yield _Choice(kernel, op, storage, divisors)
                break
            sizes[op] = size


def _best(buffer: SSAValue, divisors: dict[ThreadAccess, int], chip: Chip) -> Iterator[Storage]:
    """Best first. Among equals, the order of `storages` holds."""
    size, type = element_bytes(buffer) or 1, type_of(buffer)
    rows = type.element_count() // type.get_shape()[-1]
    accesses = lane_accesses(buffer, list(divisors), chip.subgroup_size)
    may_swizzle = all(x.can_split or divisor % x.width == 0 for x, divisor in divisors.items())
    ideal, costs = (fewest_passes(accesses), False), dict[Storage, tuple[int, bool]]()
    for each in storages(type.get_shape()[-1] * size, size):
        if (may_swizzle or not each.swizzle) and (count := passes(each, accesses)) is not None:
            if (cost := (count, each.padding * rows > _MOST_WASTE)) == ideal:
                yield each  # The others are seldom needed.
            else:
                costs[each] = cost
    yield from sorted(costs, key=costs.__getitem__)


def _usual(buffer: SSAValue, chip: Chip) -> Sequence[Storage]:
    users = [use.operation for use in buffer.uses]
    if type_of(buffer).get_num_dims() < 2 or not all(map(_ignores_row_length, users)):
        return []
    is_async = any(isinstance(user, DeviceAsyncCopyOp) for user in users)
    unit = max(ASYNC_COPY_BYTES) if is_async else padding_unit(chip)
    row = type_of(buffer).get_shape()[-1] * (element_bytes(buffer) or 1)
    return [Storage(row, padded_row(row, unit) - row)]


def _ignores_row_length(op: Operation) -> bool:
    if isinstance(op, (*READS, *WRITES)):
        return all(transfer_of(op).claimed_in_bounds)
    return isinstance(op, memref.DeallocOp | memref.LoadOp | DeviceAsyncCopyOp)


def _pad(choice: _Choice) -> None:
    buffer, storage = choice.allocation.memref, choice.storage
    type, row = type_of(buffer), storage.row + storage.padding
    shape = [*type.get_shape()[:-1], row // (element_bytes(buffer) or 1)]
    for user in (use.operation for use in buffer.uses):
        if alignment := alignment_of(user):
            user.properties["alignment"] = IntegerAttr(gcd(alignment, storage.padding), i64)
    padded = MemRefType(type.element_type, shape, type.layout, type.memory_space)
    Rewriter.replace_value_with_new_type(buffer, padded)


def _swizzle(choice: _Choice) -> None:
    op, swizzle = choice.allocation, choice.storage.swizzle
    assert swizzle is not None
    swizzler = Swizzler(choice.kernel.body.block, swizzle, element_bytes(op.memref) or 1)
    for access, divisor in choice.divisors.items():
        swizzler.rewrite(access, divisor)
    fields = {name: IntegerAttr(value, i64) for name, value in swizzle._asdict().items()}
    op.attributes[SWIZZLED] = DictionaryAttr(fields)
