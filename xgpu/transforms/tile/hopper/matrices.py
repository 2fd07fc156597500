"""Which transfers TMA can make, and what the host must still check before it relies on that."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple, cast

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import Congruences
from xgpu.analysis.transfers import WRITES, Transfer
from xgpu.analysis.views import shape_of
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.hardware.tensor_maps import GLOBAL_ALIGNMENT, MAX_RANK, STRIDE_LIMIT
from xgpu.transforms.kernel_builder import Index
from xgpu.transforms.tile.hopper.hosts import Host, Site
from xgpu.xdsl_extras.refusals import Refusal
from xgpu.xdsl_extras.shapes import element_bytes
from xgpu.xdsl_extras.strides import StridesAndOffset, strides_and_offset

_MAX_SIZE = 2**31 - 1
_ELEMENTS = ("f16", "bf16", "f32", "i8", "i16", "i32", "f8E4M3FN", "f8E5M2")
_UNALIGNED = f"has rows that do not start on multiples of {GLOBAL_ALIGNMENT} bytes"


class NoWgmma(Refusal):
    """Why a kernel keeps `mma.sync`."""

    outcome = "no wgmma and TMA"


class Matrix(NamedTuple):
    """A transfer whose columns are neighbours in memory."""

    transfer: Transfer
    axes: tuple[int, int]
    """The vector's dimensions that are its rows and columns."""
    may_be_misaligned: bool
    """Whether only the host can tell that the buffer's rows suit TMA."""

    @property
    def row_dim(self) -> int:
        return cast(int, self.transfer.view.dims[self.axes[0]])

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = (shape_of(self.transfer.vector)[axis] for axis in self.axes)
        return rows, columns

    @property
    def element_bytes(self) -> int:
        return element_bytes(self.transfer.memref_type)

    @property
    def is_dynamic(self) -> bool:
        strides, offset = cast(
            StridesAndOffset, strides_and_offset(type := self.transfer.memref_type)
        )
        return None in (*strides, offset) or not type.has_static_shape()

    @property
    def bytes(self) -> int:
        return prod(self.shape) * self.element_bytes


def moving_axes(transfer: Transfer) -> list[int]:
    """The vector's dimensions that have several elements of the buffer, in the buffer's order."""
    sized = zip(transfer.view.dims, shape_of(transfer.vector), strict=True)
    moving = [(x, axis) for axis, (x, size) in enumerate(sized) if x is not None and size > 1]
    return [axis for _, axis in sorted(moving)]


def obstacle_to_tma(type: MemRefType) -> str | None:
    """Why no buffer of this type suits a tensor map. It continues a sentence about the buffer."""
    sizes, is_strided = type.get_shape(), isinstance(type.layout, NoneAttr | StridedLayoutAttr)
    strides, offset = (is_strided and strides_and_offset(type)) or ((), None)
    has_sizes = len(sizes) <= MAX_RANK and not any(x == 0 or x > _MAX_SIZE for x in sizes)
    if str(type.element_type) not in _ELEMENTS or not has_sizes:
        return f"has the type {type}, which no tensor map describes"
    if strides[-1:] != (1,):
        return "has rows that are not contiguous"
    steps = [each * element_bytes(type) for each in strides[:-1] if each is not None]
    is_aligned = not any(
        x % GLOBAL_ALIGNMENT for x in (*steps, (offset or 0) * element_bytes(type))
    )
    if not (is_aligned and all(0 < each < STRIDE_LIMIT for each in steps)):
        return _UNALIGNED
    return None


def matrix_of(transfer: Transfer, host: Host, congruences: Congruences) -> Matrix:
    """Raises `NoWgmma`."""
    op, buffer, type = transfer.op, transfer.buffer, transfer.buffer.type
    if transfer.mask is not None:
        raise NoWgmma(op, "has a mask")
    if not isinstance(type, MemRefType) or is_workgroup_memory(type) or not host.knows(buffer):
        raise NoWgmma(op, "works on a buffer that the host does not know")
    if obstacle := obstacle_to_tma(type := transfer.memref_type):
        raise NoWgmma(op, f"works on a buffer that {obstacle}")
    axes, unit, last = moving_axes(transfer), _unit_of(type), type.get_num_dims() - 1
    if len(axes) != 2 or transfer.view.dims[axes[1]] != last:
        raise NoWgmma(op, "moves no matrix whose rows are contiguous")
    is_aligned = (
        congruences.of_base(buffer).is_multiple_of(GLOBAL_ALIGNMENT)
        and congruences.of(buffer).may_be_multiple_of(unit)
        and congruences.of(transfer.indices[last]).is_multiple_of(unit)
    )
    if not is_aligned:
        raise NoWgmma(op, _UNALIGNED)
    if isinstance(op, WRITES) and max(type.get_shape()[last], 0) % unit:
        raise NoWgmma(op, f"has rows that do not end on multiples of {GLOBAL_ALIGNMENT} bytes")
    has_open_end = isinstance(op, WRITES) and type.get_shape()[last] < 0
    is_sure = congruences.of(buffer).is_multiple_of(unit) and _has_aligned_strides(
        buffer, congruences
    )
    return Matrix(transfer, (axes[0], axes[1]), has_open_end or not is_sure)


def _has_aligned_strides(buffer: SSAValue, congruences: Congruences) -> bool:
    """Given that the static ones are."""
    type, owner = cast(MemRefType, buffer.type), buffer.owner
    strides, _ = cast(StridesAndOffset, strides_and_offset(type))
    if isinstance(owner, memref.ReinterpretCastOp):
        return all(congruences.of(each).is_multiple_of(_unit_of(type)) for each in owner.strides)
    return None not in (strides[-2:] if isinstance(type.layout, NoneAttr) else strides)


def suit_tma(site: Site, matrices: Sequence[Matrix]) -> SSAValue:
    """The host's check of all that the types of their buffers leave open. Each is dynamic."""
    b, conditions = site.b, list[SSAValue]()
    written = {site.value(x.transfer.buffer) for x in matrices if isinstance(x.transfer.op, WRITES)}
    for buffer in dict.fromkeys(site.value(each.transfer.buffer) for each in matrices):
        unit = _unit_of(type := cast(MemRefType, buffer.type))
        strides, offset = strides_and_offset(type) or ((), None)
        described = b.add(memref.ExtractStridedMetaDataOp(buffer))
        sizes = [x for x, n in zip(described.sizes, type.get_shape(), strict=True) if n < 0]
        steps = [x for x, known in zip(described.strides, strides, strict=True) if known is None]
        limit = STRIDE_LIMIT // element_bytes(type) - 1
        conditions += (b.pure(_is_below, Index(b, each) - 1, _MAX_SIZE) for each in sizes)
        conditions += (b.pure(_is_below, Index(b, each) - 1, limit) for each in steps)
        ends = [described.sizes[-1]] if buffer in written and type.get_shape()[-1] < 0 else []
        for each in [*steps, *ends, *([described.offset] if offset is None else [])]:
            conditions.append(b.equal(Index(b, each) % unit, 0))
    return cast(SSAValue, b.all_of(conditions))


def _unit_of(type: MemRefType) -> int:
    return GLOBAL_ALIGNMENT // element_bytes(type)


def _is_below(x: SSAValue, y: SSAValue) -> Operation:
    return arith.CmpiOp(x, y, "ult")
