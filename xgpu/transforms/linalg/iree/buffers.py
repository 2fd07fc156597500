"""Puts an argument in the place of a binding, and turns IREE's loads and stores into upstream's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import Rewriter

from xgpu.dialects.iree.codegen import LoadFromBufferOp, StoreToBufferOp
from xgpu.dialects.iree.dispatch_tensors import TensorLoad, TensorStore
from xgpu.dialects.linalg import shape_of
from xgpu.dialects.memref.claims import layout_of
from xgpu.transforms.linalg.rewriting import rewriter_for
from xgpu.transforms.linalg.sizes import Sizes, box_of, kept_dims
from xgpu.transforms.linalg.views import (
    cast_to,
    is_row_major,
    materialize,
    subview,
    to_tensor,
    with_sizes,
)
from xgpu.xdsl_extras.diagnostics import LocatedError

_SAME_ELEMENTS = (
    *("amdgpu.fat_raw_buffer_cast", "memref.assume_alignment"),
    *("memref.cast", "memref.memory_space_cast"),
)


def replace_binding(subspan: Operation, argument: SSAValue) -> None:
    """The argument has no memory space and starts at its first element, so its views change too."""
    pending = [(subspan, argument)]
    for op, new in pending:  # The list grows as it is read.
        uses = list(op.results[0].uses)
        Rewriter.replace_op(op, [], [new])
        for user in dict.fromkeys(use.operation for use in uses):
            if any(isinstance(type, MemRefType) for type in user.result_types):
                pending.append((user, _view_again(user, rewriter_for(user))))


def _view_again(op: Operation, b: Builder) -> SSAValue:
    source, old = op.operands[0], cast(MemRefType, op.results[0].type)
    if op.name in _SAME_ELEMENTS:
        return with_sizes(b, source, old.get_shape())
    if isinstance(op, memref.SubviewOp):
        return subview(b, source, box_of(op), kept_dims(op, op.result))
    if not isinstance(op, memref.CollapseShapeOp | memref.ExpandShapeOp):
        raise LocatedError.at(op, f"cannot compile '{op.name}' on a binding")
    offset = layout_of(cast(MemRefType, source.type))[1]
    layout = NoneAttr() if is_row_major(source) else StridedLayoutAttr(layout_of(old)[0], offset)
    view = b.insert(op.clone()).results[0]
    return Rewriter.replace_value_with_new_type(
        view, MemRefType(old.element_type, old.shape, layout)
    )


@dataclass
class ToBufferization(RewritePattern):
    sizes: Sizes

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self,
        op: TensorLoad | TensorStore | LoadFromBufferOp | StoreToBufferOp,
        rewriter: PatternRewriter,
    ) -> None:
        if isinstance(op, TensorLoad):
            buffer = self._window(rewriter, op, op.source, op.source_dims, op.result)
        elif isinstance(op, TensorStore):
            buffer = self._window(rewriter, op, op.target, op.target_dims, op.value)
        else:
            buffer = op.buffer
        if op.results:
            loaded = cast_to(rewriter, to_tensor(rewriter, buffer), op.results[0].type)
            rewriter.replace(op, [], [loaded])
        else:
            materialize(rewriter, op.operands[0], buffer)
            rewriter.erase(op)

    def _window(
        self, b: Builder, op: Operation, buffer: SSAValue, dims: Sequence[SSAValue], part: SSAValue
    ) -> SSAValue:
        if not isinstance(buffer.type, MemRefType):
            raise LocatedError.at(op, "cannot compile this access: the tensor is not a binding")
        box, kept, dynamic = self.sizes.box(op), kept_dims(op, part), map(self.sizes.resolved, dims)
        whole = [next(dynamic) if size is None else size for size in shape_of(buffer)]
        is_whole = box == [[0] * len(kept), whole, [1] * len(kept)]
        return buffer if is_whole else subview(b, buffer, box, kept)
