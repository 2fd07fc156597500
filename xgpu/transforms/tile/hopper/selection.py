"""Decides, without touching the IR, whether and how a tile kernel runs on TMA and wgmma."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from math import gcd, prod
from typing import NamedTuple

from xdsl.dialects import gpu, vector
from xdsl.dialects.builtin import IndexType, VectorType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.aliasing import is_view
from xgpu.analysis.congruence import Congruences
from xgpu.analysis.elementwise import is_elementwise
from xgpu.analysis.products import find_contractions
from xgpu.analysis.tile_copies import pads_with_zeros
from xgpu.analysis.transfers import READS, WRITES, transfer_of
from xgpu.analysis.value_flow import ValueFlow
from xgpu.analysis.views import shape_of, view_of
from xgpu.dialects.gpu import launch_sizes
from xgpu.dialects.gpu.attributions import has_attributions
from xgpu.dialects.vector import MultiDimReductionOp
from xgpu.hardware.instructions import Family
from xgpu.hardware.tensor_maps import SWIZZLE_ROWS
from xgpu.hardware.wgmma import panel_bytes
from xgpu.transforms.tile.hopper.arrangement import Arrangement, arrange
from xgpu.transforms.tile.hopper.hosts import Host
from xgpu.transforms.tile.hopper.matrices import Matrix, NoWgmma, matrix_of
from xgpu.transforms.tile.hopper.operands import Product, instruction_named_by, product_of
from xgpu.transforms.tile.hopper.ordering import Ordering

_DIALECTS = ("arith", "math", "ub")
_OPS = {
    *("scf.for", "scf.if", "scf.yield", "gpu.block_id", "gpu.grid_dim", "gpu.terminator"),
    *("gpu.return", "affine.apply", "affine.min", "affine.max", "memref.dim", "memref.load"),
    *("memref.extract_strided_metadata", "memref.get_global", "cf.assert"),
    *("vector.transfer_read", "vector.transfer_write", "vector.load", "vector.store"),
    *("vector.contract", "vector.multi_reduction", "vector.broadcast", "vector.step"),
    *("vector.create_mask", "vector.constant_mask", "vector.gather", "vector.fma"),
}
"""Beside views. Any other op may need workgroup memory, which the stages will have taken."""


class _Load(NamedTuple):
    matrix: Matrix
    span: range
    """The places at which it needs its stage."""


class Store(NamedTuple):
    matrix: Matrix
    value: SSAValue
    """As a plain matrix."""
    columns: int
    """How many leave at once."""


@dataclass(frozen=True)
class Selection:
    host: Host
    products: Sequence[Product]
    arrangement: Arrangement
    loads: Sequence[Sequence[Matrix]]
    """Of the operands. Those that take turns in one buffer are together."""
    other_loads: Sequence[Sequence[Matrix]]
    """Of the tiles that meet a result, which TMA may load too."""
    stores: Sequence[Store]
    """The writes that TMA may make."""
    reductions: Sequence[MultiDimReductionOp]


class Selector:
    """Its methods raise `NoWgmma`."""

    def __init__(self, flow: ValueFlow, congruences: Congruences, kernel: Operation):
        self._flow, self._congruences, self._kernel = flow, congruences, kernel
        self._host, self._ordering = Host(flow.launches, kernel), Ordering(flow, kernel)

    def select(self, family: Family | None, allow_tf32: bool) -> Selection:
        self._check_launches()
        products = [product_of(each, family) for each in find_contractions(self._kernel)]
        for each in products:
            if each.kind.name == "tf32" and not (allow_tf32 or instruction_named_by(each.op)):
                raise NoWgmma(each.op, "has f32 inputs, which may not be truncated to tf32")
        arrangement = arrange(self._kernel, products)
        for op in self._ordering.places:
            is_alias = bool(op.results) and (is_view(op.results[0]) or view_of(op))
            if not (op.name in _OPS or op.dialect_name() in _DIALECTS or is_alias):
                raise NoWgmma(op, "cannot run beside a producer")
        results, own = self._results(products), {each.op for each in products}
        reductions = [
            x for x in self._ordering.places if isinstance(x, MultiDimReductionOp) and x not in own
        ]
        for op in reductions:
            if op.source not in results and len(shape_of(op.source)) > 1:
                raise NoWgmma(op, "reduces a tile that does not come from a product")
        widths = defaultdict[tuple[int, int], int](int)
        for each, instruction in zip(products, arrangement.instructions, strict=True):
            widths[each.shape] = gcd(widths[each.shape], instruction.n)
        operands, stores = self._operands(products, results), list(self._stores(results, widths))
        loads, others = map(_in_buffers, (operands, self._others(products, operands)))
        return Selection(self._host, products, arrangement, loads, others, stores, reductions)

    def _check_launches(self) -> None:
        kernel, launches = self._kernel, self._host.launches
        if not (isinstance(kernel, gpu.LaunchOp | gpu.FuncOp) and launches):
            raise NoWgmma(kernel, "has no launch at which the host could make tensor maps")
        if len(kernel.body.blocks) > 1 or has_attributions(kernel):
            raise NoWgmma(kernel, "has blocks or memory of its own")
        for launch in launches:
            is_plain = not (launch.results or launch_sizes(launch)["clusters"])
            is_plain &= launch.gridSizeX.type == IndexType() and not launch.dynamicSharedMemorySize
            if not (is_plain and self._flow.root.is_ancestor(launch)):
                raise NoWgmma(launch, "is asynchronous, or asks for clusters or memory")

    def _results(self, products: Sequence[Product]) -> set[SSAValue]:
        """The vectors that are held as the accumulators are."""
        reached: list[SSAValue] = [each.op.results[0] for each in products]
        seen = set(reached)
        for use in (use for value in reached for use in value.uses):  # The list grows.
            slot, user = self._flow.carried.slot_fed_by(use), use.operation
            if slot or is_elementwise(user):
                onward = [x for x in (slot.received if slot else user.results) if x not in seen]
                reached += (each for each in onward if isinstance(each.type, VectorType))
                seen.update(onward)
            elif view_of(user) and not _is_only_written(user.results[0]):
                raise NoWgmma(user, "changes the layout of a product")
        return seen

    def _operands(self, products: Sequence[Product], results: set[SSAValue]) -> list[_Load]:
        users = defaultdict[Operation, list[Operation]](list)
        for each in products:
            lhs, rhs = each.a.reads(), each.b.reads()
            # Only for 16 bits does a lane hold the same elements of a result as of an A.
            is_handed_on = each.a.value in results and each.a.k_axis == 1 and each.kind.transposes
            if not (rhs and (lhs is not None or is_handed_on)):
                raise NoWgmma(each.op, "has an operand that is not computed from reads")
            for read in (*(lhs or ()), *rhs):
                users[read.op].append(each.op)
        return [self._load(op, self._ordering.span(op, each)) for op, each in users.items()]

    def _others(self, products: Sequence[Product], operands: Sequence[_Load]) -> Iterator[_Load]:
        """None may be a reason for the host to fall back."""
        shapes, taken = {x.shape for x in products}, {x.matrix.transfer.op for x in operands}
        for op in self._ordering.places:
            if isinstance(op, READS) and op not in taken and shape_of(op.results[0]) in shapes:
                with suppress(NoWgmma):
                    load = self._load(op, self._ordering.span(op, [op]))
                    yield from [] if load.matrix.may_be_misaligned else [load]

    def _load(self, op: Operation, span: range) -> _Load:
        matrix = matrix_of(read := transfer_of(op), self._host, self._congruences)
        (rows, columns), size = matrix.shape, matrix.element_bytes
        if rows % SWIZZLE_ROWS or not panel_bytes(columns * size):
            raise NoWgmma(op, f"reads no multiple of {SWIZZLE_ROWS} rows of 32 bytes")
        if isinstance(op, vector.TransferReadOp) and not pads_with_zeros(read, op.padding):
            raise NoWgmma(op, "pads with something else than zeros")
        self._ordering.check_can_run_ahead(read, span)
        return _Load(matrix, span)

    def _stores(
        self, results: set[SSAValue], widths: dict[tuple[int, int], int]
    ) -> Iterator[Store]:
        for op in (each for each in self._kernel.regions[0].block.ops if isinstance(each, WRITES)):
            with suppress(NoWgmma):
                matrix = matrix_of(write := transfer_of(op), self._host, self._congruences)
                value, axes, size = write.vector, list(matrix.axes), matrix.element_bytes
                if isinstance(value.owner, Operation) and (view := view_of(value.owner)):
                    is_whole = prod(shape_of(view.source)) == prod(matrix.shape)
                    value, axes = view.source, [view.dims[x] for x in axes if is_whole]
                is_result = value in results and axes == [0, 1]
                panel = is_result and panel_bytes(widths[matrix.shape] * size)
                if panel and self._ordering.can_lag_behind(write):
                    yield Store(matrix, value, panel // size)


def _in_buffers(loads: Iterable[_Load]) -> list[list[Matrix]]:
    """A load takes over the buffer of an earlier one from the same source, if that has ended."""
    buffers: list[list[Matrix]] = []
    last: dict[object, tuple[list[Matrix], range]] = {}
    for matrix, span in sorted(loads, key=lambda each: each.span.start):
        earlier, busy = last.get(key := (matrix.transfer.buffer, matrix.shape), ([], span))
        if busy.stop > span.start:
            buffers.append(earlier := [])
        earlier.append(matrix)
        last[key] = earlier, span
    return buffers


def _is_only_written(value: SSAValue) -> bool:
    return all(isinstance(use.operation, WRITES) for use in value.uses)
