"""Workgroup memory through which the lanes of one subgroup pass a tile to one another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith, func, gpu, llvm, memref, scf
from xdsl.dialects.builtin import (
    FixedBitwidthType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    i8,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import Launches
from xgpu.dialects.gpu import (
    AddressSpace,
    AddressSpaceAttr,
    LaneIdOp,
    SubgroupIdOp,
    SubgroupSizeOp,
)
from xgpu.dialects.scf import ForOp

_ALIGNMENT = 32
"""In bytes, of every row. No matrix load or store asks for more."""
_LARGEST_BLOCK = 1024
_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)
_BODIES = gpu.LaunchOp | gpu.FuncOp | func.FuncOp | llvm.FuncOp


@dataclass(frozen=True)
class ScratchTile:
    memref: SSAValue
    """Of two dimensions. It may have more columns than were asked for."""
    indices: Sequence[SSAValue]
    """Of the first element."""
    lead_dimension: int


class _Pool:
    """One function's buffer, with a slot for each subgroup. Slots grow to the largest tile."""

    def __init__(self, entry: Block, slots: int):
        self.slots, self._slot_bytes = slots, 0
        self.allocation = memref.AllocOp.get(i8, _ALIGNMENT, [0], memory_space=_WORKGROUP)
        self.slot_size = _constant(0)
        ops = [self.allocation, self.slot_size] if slots > 1 else [self.allocation]
        Rewriter.insert_op(ops, InsertPoint.at_start(entry))

    def reserve(self, size: int) -> None:
        if size > self._slot_bytes:
            self._slot_bytes = size
            self.slot_size.value = IntegerAttr(size, IndexType())
            type = MemRefType(i8, [self.slots * size], memory_space=_WORKGROUP)
            Rewriter.replace_value_with_new_type(self.allocation.memref, type)


class SubgroupScratch:
    """Hands out tiles. Those of one subgroup in one function all share their memory.

    So a `subgroup_barrier` must come before a tile is written, and another before it is read.
    Ask for every tile before erasing dead code or merging constants.
    """

    def __init__(self, launches: Launches, lanes: int = 32):
        """`lanes` is the smallest subgroup that may run the code."""
        self._launches, self._lanes = launches, lanes
        self._pools: dict[Operation, _Pool] = {}

    def tile(
        self, builder: Builder, op: Operation, shape: Sequence[int], element: Attribute
    ) -> ScratchTile:
        """For use in the function or launch around `op`. Integers become signless."""
        assert isinstance(element, FixedBitwidthType)
        element = IntegerType(element.bitwidth) if isinstance(element, IntegerType) else element
        (rows, columns), pool = shape, self._pool_at(op)
        row_bytes = -(-columns * element.size // _ALIGNMENT) * _ALIGNMENT
        pool.reserve(rows * row_bytes)
        start = zero = builder.insert(_constant(0)).result
        if pool.slots > 1:
            subgroup = builder.insert(SubgroupIdOp())
            start = builder.insert(arith.MuliOp(subgroup, pool.slot_size)).result
        lead = row_bytes // element.size
        type = MemRefType(element, [rows, lead], memory_space=_WORKGROUP)
        view = builder.insert(memref.ViewOp(pool.allocation.memref, start, [], type))
        return ScratchTile(view.result, (zero, zero), lead)

    def _pool_at(self, op: Operation) -> _Pool:
        body: Operation | None = op
        while body is not None and not isinstance(body, _BODIES):
            body = body.parent_op()
        assert body is not None, "matrix ops are in functions"
        if body not in self._pools:
            threads = max(
                prod(size or _LARGEST_BLOCK for size in block)
                for block in self._launches.block_sizes_at(body)
            )
            slots = -(-min(threads, _LARGEST_BLOCK) // self._lanes)
            self._pools[body] = _Pool(body.regions[0].blocks[0], slots)
        return self._pools[body]


def for_each_element(
    builder: Builder, shape: Sequence[int], body: Callable[[Builder, SSAValue, SSAValue], object]
) -> None:
    """Emits a loop in which the lanes share out a tile. `body` is given a row and a column."""
    count, columns = (builder.insert(_constant(size)) for size in (prod(shape), shape[1]))
    lane, lanes = builder.insert(LaneIdOp()), builder.insert(SubgroupSizeOp())
    block = Block(arg_types=[IndexType()])
    builder.insert(ForOp(lane, count, lanes, [], block))
    inner = Builder(
        InsertPoint.at_end(block), operation_insertion_handler=builder.operation_insertion_handler
    )
    row = inner.insert(arith.DivUIOp(block.args[0], columns)).result
    body(inner, row, inner.insert(arith.RemUIOp(block.args[0], columns)).result)
    inner.insert(scf.YieldOp())


def _constant(value: int) -> arith.ConstantOp:
    return arith.ConstantOp(IntegerAttr(value, IndexType()))
