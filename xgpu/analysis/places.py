"""Where in a buffer an access lies, and which lane of the subgroup touches each element there."""

from collections.abc import Callable, Hashable, Sequence
from math import inf
from typing import NamedTuple, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, VectorType
from xdsl.dialects.utils import get_dynamic_index_list
from xdsl.ir import Operation, OpResult, SSAValue

from xgpu.analysis.linear_forms import Linear, LinearForms, Terms, constant
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.analysis.views import shape_of
from xgpu.dialects.gpu import MMAMatrixType, SubgroupMmaLoadMatrixOp, SubgroupMmaStoreMatrixOp
from xgpu.xdsl_extras.strides import strides_and_offset

_SAME_INDICES = ("memref.cast", "memref.assume_alignment", "memref.memory_space_cast")

MatrixAccess = SubgroupMmaLoadMatrixOp | SubgroupMmaStoreMatrixOp

Box = tuple[tuple[float, float], ...]
"""For each dimension, the start and the end of a range that is counted from a `Place`."""


class Tiling(NamedTuple):
    """How an access is cut into accumulators of one kind, each spread alike over the lanes."""

    kind: Hashable
    shape: tuple[int, int]
    axes: tuple[int, int]
    """The dimensions of the buffer along which rows and columns are counted."""


class Owners(NamedTuple):
    """Lanes own the elements in a pattern with a period along each dimension, or 0 for none."""

    kind: Hashable
    periods: tuple[int, ...]
    phases: tuple[int, ...]


class Place(NamedTuple):
    """The part of the indices into `base` that is not constant."""

    base: SSAValue
    terms: tuple[Terms, ...]
    owners: Owners | None
    wraps_at: int | None
    """The stride of the rows, for a matrix that may run past the end of one into the next."""

    def forgetting(self, changes: Callable[[SSAValue], bool]) -> "Place | None":
        """As seen once some values have been computed anew."""
        if changes(self.base):
            return None
        return self._replace(terms=tuple(each.forgetting(changes) for each in self.terms))

    def is_apart(self, box: Box, other: "Place", other_box: Box) -> bool:
        if not self._compares_with(box, other, other_box):
            return False
        for a, b, (start, stop), (other_start, other_stop) in zip(
            self.terms, other.terms, box, other_box, strict=True
        ):
            # They overlap if the difference of their terms lies strictly between these.
            low, high, gap = other_start - stop, other_stop - start, a.gap_to(b)
            if high != inf and (low // gap * gap + gap >= high if gap else not low < 0 < high):
                return True
        return False

    def has_same_owners(self, box: Box, other: "Place", other_box: Box) -> bool:
        """Whether an element that both touch is touched by one lane."""
        if self.owners is None or self.owners != other.owners:
            return False
        gaps = (a.gap_to(b) for a, b in zip(self.terms, other.terms, strict=True))
        return self._compares_with(box, other, other_box) and not any(
            map(_rest, gaps, self.owners.periods)
        )

    def _compares_with(self, box: Box, other: "Place", other_box: Box) -> bool:
        """Whether equal addresses mean equal indices in the two."""
        if self.base is not other.base:
            return False
        if (row := self.wraps_at or other.wraps_at) is None:
            return True
        width = max(box[-1][1], other_box[-1][1]) - min(box[-1][0], other_box[-1][0])
        return width <= row and self.terms[-1].gap_to(other.terms[-1]) == 0


class _Frame(NamedTuple):
    """A memref as a window of another."""

    base: SSAValue
    origin: Sequence[Linear]
    dims: Sequence[int]


class Places:
    """Sees through subviews. The IR must not change meanwhile."""

    def __init__(self) -> None:
        self._forms = LinearForms()
        self._frames: dict[SSAValue, _Frame] = {}
        self._may_fold: dict[SSAValue, bool] = {}

    def of(self, op: Operation, tiling: Tiling | None) -> tuple[Place, Box] | None:
        """None, if the op may touch any element of its buffer."""
        if isinstance(op, (*READS, *WRITES)):
            transfer = transfer_of(op)
            buffer, indices = transfer.buffer, transfer.indices
            extents = dict(zip(transfer.view.dims, shape_of(transfer.vector), strict=True))
        elif isinstance(op, memref.LoadOp | memref.StoreOp):
            buffer, indices, extents = op.memref, op.indices, {}
        elif isinstance(op, MatrixAccess):
            buffer, *indices = op.operands[not op.results :]
            extents = {}
        else:
            return None
        base, origin, dims = self._frame(buffer)
        if len(indices) != len(dims):
            return None
        starts, sizes = list(origin), [1] * len(origin)
        for own, (dim, index) in enumerate(zip(dims, indices, strict=True)):
            form = self._forms.of(index)
            starts[dim] = form if base is buffer else starts[dim] + form
            sizes[dim] = extents.get(own, 1)
        axes = lead = wraps_at = None
        if isinstance(op, MatrixAccess):
            shape, lead = _matrix_type(op).get_shape(), op.lead_dimension.value.data
            axes = _matrix_axes(base, starts, lead, shape, op.transpose is not None)
            for dim, size in zip(axes or (), shape, strict=False):
                sizes[dim] = size
            if axes and not _ends_within(starts[-1], sizes[-1], _shape(base)[-1]):
                wraps_at = lead
        elif tiling:
            axes = dims[tiling.axes[0]], dims[tiling.axes[1]]
        if self._folds(base) or (lead is not None and axes is None):
            # Other indices may then mean the same element.
            box = ((-inf, inf),) * len(starts)
            kind = tiling and (tiling, lead, tuple(dims), tuple(sizes))
            periods, wraps_at = (0,) * len(starts), None
        else:
            box = tuple((x.constant, x.constant + n) for x, n in zip(starts, sizes, strict=True))
            kind = tiling and (tiling.kind, axes)
            along = dict(zip(axes, tiling.shape, strict=True)) if axes and tiling else {}
            periods = tuple(along.get(dim, 1) for dim in range(len(starts)))
        phases = tuple(_rest(x.constant, n) for x, n in zip(starts, periods, strict=True))
        owners = Owners(kind, periods, phases) if tiling else None
        return Place(base, tuple(start.terms for start in starts), owners, wraps_at), box

    def _frame(self, buffer: SSAValue) -> _Frame:
        views: list[OpResult] = []
        while buffer not in self._frames and isinstance(buffer, OpResult) and _is_window(buffer.op):
            views.append(buffer)
            buffer = buffer.op.operands[0]
        if (frame := self._frames.get(buffer)) is None:
            rank = len(_shape(buffer))
            frame = self._frames[buffer] = _Frame(buffer, [constant(0)] * rank, range(rank))
        for view in reversed(views):
            if isinstance(view.op, memref.SubviewOp):
                frame = self._subview(frame, view.op)
            self._frames[view] = frame
        return frame

    def _subview(self, outer: _Frame, op: memref.SubviewOp) -> _Frame:
        offsets = get_dynamic_index_list(op.static_offsets.get_values(), op.offsets, DYNAMIC_INDEX)
        origin, dims = list(outer.origin), list[int]()
        shape = _shape(op.result)
        for dim, offset, size in zip(
            outer.dims, offsets, op.static_sizes.get_values(), strict=True
        ):
            origin[dim] += self._forms.of(offset)
            # Which dimensions of size one are dropped makes no difference.
            if shape[len(dims) : len(dims) + 1] == (size,):
                dims.append(dim)
        return _Frame(outer.base, origin, dims)

    def _folds(self, base: SSAValue) -> bool:
        if base not in self._may_fold:
            self._may_fold[base] = _may_fold(cast(MemRefType, base.type))
        return self._may_fold[base]


def matrix_tiling(op: MatrixAccess) -> Tiling | None:
    """Its axes are those of the memory that it sees, whatever the buffer's are."""
    type, axes = _matrix_type(op), (0, 1) if op.transpose is None else (1, 0)
    rows, columns = type.get_shape()
    is_spread = type.get_operand() == "COp" and min(rows, columns, op.lead_dimension.value.data) > 0
    return Tiling(type, (rows, columns), axes) if is_spread else None


def _matrix_type(op: MatrixAccess) -> MMAMatrixType:
    return cast(MMAMatrixType, (op.results or op.operands)[0].type)


def _rest(number: int, period: int) -> int:
    return number % period if period else number


def _is_window(op: Operation) -> bool:
    if isinstance(op, memref.SubviewOp):
        return set(op.static_strides.get_values()) <= {1}
    return op.name in _SAME_INDICES and isinstance(op.operands[0].type, MemRefType)


def _may_fold(type: MemRefType) -> bool:
    """Whether two of its elements may have one address."""
    if isinstance(type.layout, NoneAttr):
        return False
    strides, _ = strides_and_offset(type) or ([None], 0)
    if None in strides:
        return True
    reach = 0
    for stride, size in sorted(
        zip(map(abs, cast(list[int], strides)), type.get_shape(), strict=True)
    ):
        if size != 1 and stride <= reach:
            return True
        reach += inf if size == DYNAMIC_INDEX else stride * (size - 1)
    return False


def _matrix_axes(
    base: SSAValue, starts: Sequence[Linear], lead: int, shape: Sequence[int], is_transposed: bool
) -> tuple[int, int] | None:
    """Those of a matrix whose lines are `lead` apart, if these are rows of the buffer."""
    type = cast(MemRefType, base.type)
    strides, _ = strides_and_offset(type) or ((), 0)
    is_plain = not isinstance(type.element_type, VectorType)
    if not is_plain or strides[-1:] != (1,) or lead not in strides[:-1]:
        return None
    across, along = len(strides) - 2 - strides[-2::-1].index(lead), len(strides) - 1
    extents = dict(zip((across, along), shape[::-1] if is_transposed else shape, strict=True))
    # In a buffer of two dimensions, a line that is too long merely reaches the next row.
    if along > 1 and not all(
        _ends_within(starts[x], n, _shape(base)[x]) for x, n in extents.items()
    ):
        return None
    if extents[along] > lead:
        return None
    return (along, across) if is_transposed else (across, along)


def _shape(buffer: SSAValue) -> tuple[int, ...]:
    return cast(MemRefType, buffer.type).get_shape()


def _ends_within(start: Linear, extent: int, size: int) -> bool:
    """For a range that starts within the size."""
    step = start.terms.divisor
    last = size - 1 - (size - 1 - start.constant) % step if step else start.constant
    return size != DYNAMIC_INDEX and last + extent <= size
