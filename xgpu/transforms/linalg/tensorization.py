"""The pass `xgpu-buffers-to-tensors`."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, cast

from xdsl.builder import Builder
from xdsl.dialects import bufferization, memref, tensor
from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.linalg.accesses import accesses_of, memory_of
from xgpu.analysis.linalg.generics import is_scalar_arithmetic
from xgpu.analysis.linalg.programs import host_blocks, host_ops
from xgpu.dialects.gpu import is_private_memory, is_workgroup_memory
from xgpu.dialects.linalg import SoftmaxOp, StructuredView
from xgpu.dialects.memref.reshapes import reassociation_groups
from xgpu.transforms.linalg.rewriting import ProgramPass, apply_in_order, erase_unused
from xgpu.transforms.linalg.sizes import Sizes, empty, index, mixed, with_static
from xgpu.transforms.linalg.views import (
    cast_to,
    collapse,
    expand,
    is_row_major,
    materialize,
    to_tensor,
)

_ALLOCATIONS = (memref.AllocOp, memref.AllocaOp)
_STORE = bufferization.MaterializeInDestinationOp


@dataclass(frozen=True)
class BuffersToTensorsPass(ProgramPass):
    """Moves the host's `linalg` ops from buffers to tensors, where they can be fused.

    What one op writes and the next reads is handed on as a tensor. Writes that nobody reads go, and
    with them the temporaries.
    """

    name = "xgpu-buffers-to-tensors"

    def rewrite(self, function: FuncOp) -> None:
        if not any(
            isinstance(x.type, MemRefType) for op in host_ops(function) for x in op.operands
        ):
            return
        sizes = Sizes()
        for block in host_blocks(function):
            if any(_outputs(op) or isinstance(op, _STORE) for op in block.ops):
                apply_in_order(ForwardContents(), block.ops)
        erase_unused(function)
        for op in [op for op in host_ops(function) if isinstance(op, _ALLOCATIONS)]:
            _erase_if_unread(op, sizes)


class ForwardContents(RewritePattern):
    """For the ops of one block, in order."""

    def __init__(self) -> None:
        self._contents = defaultdict[Hashable, dict[SSAValue, SSAValue]](dict)
        self._unread = defaultdict[Hashable, dict[SSAValue, Operation]](dict)
        """The writes that nothing has read yet. Both go by the memory that a buffer is in."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if outputs := _outputs(op):
            self._compute_on_tensors(op, outputs, rewriter)
        elif isinstance(op, _STORE) and _is_plain(op.dest):
            self._write(rewriter, op.source, op.dest)
            rewriter.erase(op)
        elif isinstance(op, memref.CopyOp) and all(map(_is_plain, op.operands)):
            self._write(rewriter, self._read(rewriter, op.source), op.destination)
            rewriter.erase(op)
        elif isinstance(op, bufferization.ToTensorOp) and _is_plain(op.memref):
            rewriter.replace(op, [], [self._read(rewriter, op.memref)])
        elif isinstance(op, memref.LoadOp) and _is_plain(op.memref) and _only_feeds_linalg(op.res):
            source = self._read(rewriter, op.memref)
            rewriter.replace(op, tensor.ExtractOp(source, op.indices, op.res.type))
        elif isinstance(op, _ALLOCATIONS) and _is_plain(buffer := op.results[0]):
            contents = empty(rewriter, _tensor_type(buffer), with_static(buffer, op.operands))
            self._contents[memory_of(buffer)][buffer] = contents
        else:
            for memory, is_written in (x for inner in op.walk() for x in accesses_of(inner)):
                self._forget(self._unread, memory)
                if is_written:
                    self._forget(self._contents, memory)

    def _compute_on_tensors(
        self, op: Operation, outputs: Sequence[SSAValue], rewriter: PatternRewriter
    ) -> None:
        for load in [each for each in op.walk() if isinstance(each, memref.LoadOp)]:
            source = self._read(rewriter, load.memref)
            Rewriter.replace_op(load, tensor.ExtractOp(source, load.indices, load.res.type))
        new = type(op).create(
            operands=[self._read(rewriter, x) if _is_plain(x) else x for x in op.operands],
            result_types=list(map(_tensor_type, outputs)),
            properties=dict(op.properties),
            attributes=dict(op.attributes),
            regions=[op.detach_region(region) for region in op.regions],
        )
        rewriter.insert(new)
        for result, buffer in zip(new.results, outputs, strict=True):
            self._write(rewriter, result, buffer)
        rewriter.erase(op)

    def _read(self, rewriter: PatternRewriter, buffer: SSAValue) -> SSAValue:
        memory, whole = memory_of(buffer), _without_casts(buffer)
        if (value := self._known(rewriter, whole, self._contents[memory])) is None:
            value = self._contents[memory][whole] = to_tensor(rewriter, whole)
            self._forget(self._unread, memory)
        return cast_to(rewriter, value, _tensor_type(buffer))

    def _known(
        self, b: PatternRewriter, buffer: SSAValue, contents: dict[SSAValue, SSAValue]
    ) -> SSAValue | None:
        op = buffer.owner
        if buffer in contents or not isinstance(op, memref.CollapseShapeOp | memref.ExpandShapeOp):
            return contents.get(buffer)
        if (source := contents.get(op.src)) is None:
            return None
        if isinstance(op, memref.CollapseShapeOp):
            return collapse(b, source, reassociation_groups(op))
        sizes = mixed(op.static_output_shape, op.output_shape)
        return expand(b, source, reassociation_groups(op), op.result.type.get_shape(), sizes)

    def _write(self, rewriter: PatternRewriter, value: SSAValue, buffer: SSAValue) -> None:
        memory, whole = memory_of(buffer), _without_casts(buffer)
        if (overwritten := self._unread[memory].pop(whole, None)) is not None:
            Rewriter.erase_op(overwritten)
        self._forget(self._contents, memory)
        self._contents[memory][whole] = value = cast_to(rewriter, value, _tensor_type(whole))
        self._unread[memory][whole] = materialize(rewriter, value, whole)

    @staticmethod
    def _forget(table: dict[Hashable, Any], memory: Hashable) -> None:
        for key in list(table) if memory is None else (memory, None):
            table.pop(key, None)


def _outputs(op: Operation) -> Sequence[SSAValue]:
    """The buffers that a `linalg` op writes, if it can work on tensors instead."""
    view = StructuredView.of(op)
    outputs = view.outputs if view else [op.output] if isinstance(op, SoftmaxOp) else []
    if not outputs or op.results:
        return ()
    inner = [each for region in op.regions for each in region.walk()]
    loaded = [each.memref for each in inner if isinstance(each, memref.LoadOp)]
    others = (x for each in inner if not isinstance(each, memref.LoadOp) for x in each.operands)
    buffers = [x for x in (*op.operands, *loaded) if isinstance(x.type, MemRefType)]
    has_effects = any(isinstance(x.type, MemRefType) for x in others)
    return outputs if all(map(_is_plain, buffers)) and not has_effects else ()


def _is_plain(buffer: SSAValue) -> bool:
    type = buffer.type
    return isinstance(type, MemRefType) and not (
        is_workgroup_memory(type) or is_private_memory(type)
    )


def _tensor_type(buffer: SSAValue) -> TensorType:
    type = cast(MemRefType, buffer.type)
    return TensorType(type.element_type, type.shape)


def _without_casts(buffer: SSAValue) -> SSAValue:
    while isinstance(op := buffer.owner, memref.CastOp | memref.AssumeAlignmentOp):
        if not (_is_plain(source := op.operands[0]) and is_row_major(source)):
            break
        buffer = source
    return buffer


def _only_feeds_linalg(value: SSAValue) -> bool:
    """A kernel can then load it, and the host need not wait for it."""
    values, seen = [value], set[Operation]()
    for user in (use.operation for each in values for use in each.uses):
        parent = user.parent_op()
        if is_scalar_arithmetic(user) and parent and parent.dialect_name() != "linalg":
            values += () if user in seen else user.results
            seen.add(user)
        elif "linalg" not in (user.dialect_name(), parent and parent.dialect_name()):
            return False
    return True


def _erase_if_unread(allocation: Operation, sizes: Sizes) -> None:
    buffer = allocation.results[0]
    users = [use.operation for use in buffer.uses]
    stores = [op for op in users if isinstance(op, _STORE)]
    dims = [
        op
        for op in users
        if isinstance(op, memref.DimOp) and sizes.resolved(op.result) is not op.result
    ]
    frees = [op for op in users if isinstance(op, memref.DeallocOp)]
    if not stores or len(stores) + len(dims) + len(frees) < len(users):
        return
    for op in dims:
        size = index(Builder(InsertPoint.before(op)), sizes.resolved(op.result))
        Rewriter.replace_op(op, [], [size])
    for op in (*stores, *frees, allocation):
        Rewriter.erase_op(op)
