"""Workgroup memory through which the lanes of one subgroup pass a tile to one another."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import arith, cf, gpu, memref, scf
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FixedBitwidthType,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    StringAttr,
    UnitAttr,
    i8,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import element_bytes
from xgpu.analysis.launches import BlockSize, Launches, code_of
from xgpu.dialects.gpu import (
    AddressSpace,
    AddressSpaceAttr,
    BlockDimOp,
    DynamicSharedMemoryOp,
    LaneIdOp,
    SubgroupSizeOp,
    ThreadIdOp,
    add_workgroup_attribution,
    is_workgroup_memory,
    workgroup_attributions,
)
from xgpu.dialects.scf import ForOp
from xgpu.xdsl_extras.constants import index_constant
from xgpu.xdsl_extras.symbols import SymbolNames, symbol_name

_ALIGNMENT = 32
"""In bytes, of every row. No matrix load or store asks for more."""
_LARGEST_BLOCK = 1024
_DECLARABLE_BYTES = 48 * 1024
"""The workgroup memory that a kernel may declare on every chip."""
_USUAL_TILE_BYTES = 1024
"""Enough for any of wmma's."""
_ALLOCATIONS = memref.AllocOp | memref.AllocaOp | memref.GetGlobalOp
_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)


@dataclass(frozen=True)
class ScratchTile:
    memref: SSAValue
    """Of two dimensions. It may have more columns than were asked for."""
    indices: Sequence[SSAValue]
    """Of the first element."""
    lead_dimension: int


class SubgroupScratch:
    """Hands out tiles. Those of one subgroup in one function all share their memory.

    So a `subgroup_barrier` must come before a tile is written, and another before it is read.
    Ask for every tile before erasing dead code or merging constants.
    """

    def __init__(self, launches: Launches, lanes: int = 32):
        """`lanes` is the smallest subgroup that may run the code."""
        self._launches, self._lanes = launches, lanes
        self._pools: dict[Operation, _Pool] = {}
        self._names = SymbolNames()

    def has_room_at(self, op: Operation) -> bool:
        """Whether a tile for each subgroup is sure to fit beside the function's own buffers."""
        return self._pool_at(op).has_room

    def tile(
        self, builder: Builder, op: Operation, shape: Sequence[int], element: Attribute
    ) -> ScratchTile:
        """For use in the function or launch around `op`. Integers become signless."""
        assert isinstance(element, FixedBitwidthType)
        element = IntegerType(element.bitwidth) if isinstance(element, IntegerType) else element
        rows, columns = shape
        row_bytes = -(-columns * element.size // _ALIGNMENT) * _ALIGNMENT
        lead = row_bytes // element.size
        type = MemRefType(element, [rows, lead], memory_space=_WORKGROUP)
        buffer, start = self._pool_at(op).slot(builder, rows * row_bytes)
        view = builder.insert(memref.ViewOp(buffer, start, [], type))
        return ScratchTile(view.result, [builder.insert(index_constant(0)).result] * 2, lead)

    def _pool_at(self, op: Operation) -> "_Pool":
        code = code_of(op)
        assert code is not None, "matrix ops are in functions"
        if code not in self._pools:
            blocks = self._launches.block_sizes_at(code)
            self._pools[code] = _Pool(code, blocks, self._lanes, self._names)
        return self._pools[code]


class _Pool:
    """One function's buffer, with a slot for each subgroup. Slots grow to the largest tile.

    A block of unstated size gets as many slots as fit, and a subgroup that has none traps.
    """

    def __init__(
        self, code: Operation, blocks: Sequence[BlockSize], lanes: int, names: SymbolNames
    ):
        self._code, self._lanes, self._names = code, lanes, names
        self._rank = max(axis + 1 for b in blocks for axis, n in enumerate(b) if n != 1 or not axis)
        threads = max(prod(size or _LARGEST_BLOCK for size in block) for block in blocks)
        self._subgroups = self._slots = -(-min(threads, _LARGEST_BLOCK) // lanes)
        room = (_DECLARABLE_BYTES - _declared_bytes(code)) // _USUAL_TILE_BYTES
        if room > 0 and any(None in block for block in blocks):
            self._slots = min(self._slots, room)
        has_dynamic = any(isinstance(op, DynamicSharedMemoryOp) for op in code.walk())
        self.has_room = self._slots <= room and not has_dynamic
        self._slot_bytes = 0
        self._slot_sizes: list[arith.ConstantOp] = []
        self._buffers: list[SSAValue] = []
        self._global: memref.GlobalOp | None = None

    def slot(self, builder: Builder, size: int) -> tuple[SSAValue, SSAValue]:
        """The buffer, and where this subgroup's bytes start in it."""
        if size > self._slot_bytes:
            self._grow(size)
        buffer = self._buffer(builder)
        if self._subgroups == 1:
            return buffer, builder.insert(index_constant(0)).result
        slot = self._subgroup(builder)
        if self._slots < self._subgroups:
            has_slot = arith.CmpiOp(slot, builder.insert(index_constant(self._slots)), "ult")
            cause = f"workgroup memory has room for the scratch tiles of {self._slots} subgroups"
            builder.insert(cf.AssertOp(builder.insert(has_slot), cause))
        self._slot_sizes.append(builder.insert(index_constant(self._slot_bytes)))
        return buffer, builder.insert(arith.MuliOp(slot, self._slot_sizes[-1])).result

    @property
    def _type(self) -> MemRefType:
        return MemRefType(i8, [self._slots * self._slot_bytes], memory_space=_WORKGROUP)

    def _grow(self, size: int) -> None:
        self._slot_bytes = size
        for constant in self._slot_sizes:
            constant.value = IntegerAttr(size, IndexType())
        self._buffers = [Rewriter.replace_value_with_new_type(x, self._type) for x in self._buffers]
        if self._global is not None:
            self._global.type = self._type

    def _buffer(self, builder: Builder) -> SSAValue:
        """An attribution or, since other functions have none, a global."""
        code = self._code
        if isinstance(code, gpu.FuncOp | gpu.LaunchOp):
            self._buffers = self._buffers or [_aligned_attribution(code, self._type)]
            return self._buffers[0]
        if self._global is None:
            name = self._names.claim(
                cast(Operation, code.parent_op()), f"{symbol_name(code)}_scratch"
            )
            self._global = memref.GlobalOp.get(
                StringAttr(name), self._type, UnitAttr(), alignment=_ALIGNMENT
            )
            Rewriter.insert_op(self._global, InsertPoint.before(code))
        self._buffers.append(
            builder.insert(memref.GetGlobalOp(self._global.sym_name.data, self._type)).memref
        )
        return self._buffers[-1]

    def _subgroup(self, builder: Builder) -> SSAValue:
        """MLIR does not lower `gpu.subgroup_id` for NVIDIA, and lanes may be more than `_lanes`."""
        *inner, outermost = list(gpu.DimensionEnum)[: self._rank]
        thread: Operation = builder.insert(ThreadIdOp(outermost))
        for axis in reversed(inner):
            before = builder.insert(arith.MuliOp(thread, builder.insert(BlockDimOp(axis))))
            thread = builder.insert(arith.AddiOp(before, builder.insert(ThreadIdOp(axis))))
        first = builder.insert(arith.SubiOp(thread, builder.insert(LaneIdOp())))
        return builder.insert(
            arith.DivUIOp(first, builder.insert(index_constant(self._lanes)))
        ).result


def _aligned_attribution(code: gpu.FuncOp | gpu.LaunchOp, type: MemRefType) -> SSAValue:
    """A launch cannot state an alignment, and xgpu's lowering gives enough by default."""
    buffer = add_workgroup_attribution(code, type)
    if isinstance(code, gpu.FuncOp):
        others = [DictionaryAttr({})] * len(workgroup_attributions(code))
        others = cast(Sequence[Attribute], code.properties.get("workgroup_attrib_attrs", others))
        aligned = DictionaryAttr({"llvm.align": IntegerAttr(_ALIGNMENT, i64)})
        code.properties["workgroup_attrib_attrs"] = ArrayAttr([*list(others)[:-1], aligned])
    return buffer


def _declared_bytes(code: Operation) -> int:
    """Of the workgroup buffers that it uses. Each may be padded to the alignment."""
    sizes: dict[object, int] = {}
    for value in (operand for op in code.walk() for operand in op.operands):
        if isinstance(type := value.type, MemRefType) and is_workgroup_memory(type):
            owner = value.owner
            is_attribution = owner is code.regions[0].first_block and type.has_static_shape()
            if is_attribution or isinstance(owner, _ALLOCATIONS):
                key = owner.name_ if isinstance(owner, memref.GetGlobalOp) else value
                sizes[key] = abs(type.element_count()) * (element_bytes(value) or 8)
    return sum(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes.values())


def for_each_element(
    builder: Builder, shape: Sequence[int], body: Callable[[Builder, SSAValue, SSAValue], object]
) -> None:
    """Emits a loop in which the lanes share out a tile. `body` is given a row and a column."""
    count, columns = (builder.insert(index_constant(size)) for size in (prod(shape), shape[1]))
    lane, lanes = builder.insert(LaneIdOp()), builder.insert(SubgroupSizeOp())
    block = Block(arg_types=[IndexType()])
    builder.insert(ForOp(lane, count, lanes, [], block))
    inner = Builder(
        InsertPoint.at_end(block), operation_insertion_handler=builder.operation_insertion_handler
    )
    row = inner.insert(arith.DivUIOp(block.args[0], columns)).result
    body(inner, row, inner.insert(arith.RemUIOp(block.args[0], columns)).result)
    inner.insert(scf.YieldOp())
