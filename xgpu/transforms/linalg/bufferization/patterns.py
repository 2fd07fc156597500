"""What each op on tensors does with buffers."""

from typing import cast

from xdsl.dialects import arith, bufferization, func, memref, tensor
from xdsl.dialects.builtin import MemRefType, StringAttr, UnitAttr
from xdsl.ir import BlockArgument, Operation
from xdsl.pattern_rewriter import PatternRewriter, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from xgpu.analysis.linalg.accesses import memory_of
from xgpu.analysis.linalg.programs import has_tensors, is_launch, is_tensor
from xgpu.dialects.linalg import StructuredView
from xgpu.dialects.memref import GetGlobalOp, GlobalOp
from xgpu.transforms.linalg.bufferization.buffers import BufferPattern, buffer_type
from xgpu.transforms.linalg.rewriting import rewriter_for
from xgpu.transforms.linalg.sizes import box_of, groups_of, kept_dims, mixed
from xgpu.transforms.linalg.views import (
    cast_to,
    collapse,
    expand,
    is_row_major,
    subview,
    with_sizes,
)
from xgpu.xdsl_extras.diagnostics import LocatedError, op_name


class Empty(BufferPattern):
    """It gets a buffer when one is asked for."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        pass


class Constant(BufferPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: arith.ConstantOp, rewriter: PatternRewriter) -> None:
        function, type = self.buffers.function, buffer_type(op, op.result.type)
        name = self.buffers.names.claim(cast(Operation, function.parent_op()), "constant")
        properties = {"type": type, "initial_value": op.value, "constant": UnitAttr()}
        names = {"sym_name": StringAttr(name), "sym_visibility": StringAttr("private")}
        rewriter.insert(
            GlobalOp.create(properties=properties | names), InsertPoint.before(function)
        )
        self.buffers.place(op.result, rewriter.insert(GetGlobalOp(name, type)).memref)
        self.buffers.replaced(op)


class View(BufferPattern):
    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        buffer, result = self.buffers.of(op.operands[0]), op.results[0]
        shape = cast(MemRefType, buffer_type(op, result.type)).get_shape()
        if isinstance(op, tensor.ExtractSliceOp):
            buffer = subview(rewriter, buffer, box_of(op), kept_dims(op, result))
        elif isinstance(op, tensor.CollapseShapeOp | tensor.ExpandShapeOp):
            buffer = buffer if is_row_major(buffer) else self.buffers.copied(rewriter, op, buffer)
            if isinstance(op, tensor.CollapseShapeOp):
                buffer = collapse(rewriter, buffer, groups_of(op))
            else:
                sizes = mixed(op.static_output_shape, op.dynamic_output_shape)
                buffer = expand(rewriter, buffer, groups_of(op), shape, sizes)
        self.buffers.place(result, with_sizes(rewriter, buffer, shape))
        self.buffers.replaced(op)


class Query(BufferPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: tensor.ExtractOp | tensor.DimOp, rewriter: PatternRewriter
    ) -> None:
        buffer = self.buffers.of(op.operands[0])
        is_dim = isinstance(op, tensor.DimOp)
        rewriter.replace(
            op, memref.DimOp(buffer, op.index) if is_dim else memref.LoadOp.get(buffer, op.indices)
        )


class Insert(BufferPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: tensor.InsertOp | tensor.InsertSliceOp, rewriter: PatternRewriter
    ) -> None:
        buffer = self.buffers.take(rewriter, op, op.dest)
        if isinstance(op, tensor.InsertOp):
            rewriter.insert(memref.StoreOp.get(op.scalar, buffer, op.indices))
        else:
            part = subview(rewriter, buffer, box_of(op), kept_dims(op, op.source))
            self.buffers.copy(rewriter, self.buffers.of(op.source), part)
        self.buffers.place(op.result, buffer, is_owned=True)
        self.buffers.replaced(op)


class ToTensor(BufferPattern):
    """The tensor is copied if its buffer changes while it is still needed."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: bufferization.ToTensorOp, rewriter: PatternRewriter) -> None:
        buffers, lifetimes, memory = self.buffers, self.buffers.lifetimes, memory_of(op.memref)
        buffer_type(op, op.tensor.type)
        if lifetimes.is_touched(
            memory, lifetimes.time[op], lifetimes.last_use(op.tensor), written=True
        ):
            buffers.place(op.tensor, buffers.copied(rewriter, op, op.memref), is_owned=True)
        else:
            buffers.place(op.tensor, op.memref)
            buffers.readers[memory].append(op.tensor)
        buffers.replaced(op)


class ToBuffer(BufferPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: bufferization.ToBufferOp, rewriter: PatternRewriter) -> None:
        value, is_read_only = op.tensor, op.read_only is not None
        is_argument = isinstance(value, BlockArgument) and isinstance(
            value.block.parent_op(), func.FuncOp
        )
        if is_argument and is_read_only:
            buffer = self.buffers.of(value)
        else:
            buffer = self.buffers.take(rewriter, op, value)
        rewriter.replace(op, [], [cast_to(rewriter, buffer, op.memref.type)])


class Materialize(BufferPattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: bufferization.MaterializeInDestinationOp, rewriter: PatternRewriter
    ) -> None:
        if op not in self.buffers.done and not isinstance(op.source.owner, tensor.EmptyOp):
            self.buffers.copy(rewriter, self.buffers.of(op.source), op.dest)
        self.buffers.replaced(op)


class Structured(BufferPattern):
    """One that no dispatch took. `xgpu-expand-linalg` gives it a thread for each element."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        view, buffers = cast(StructuredView, StructuredView.of(op)), self.buffers
        inputs = [buffers.of(each) if is_tensor(each) else each for each in view.inputs]
        outputs = [buffers.take(rewriter, op, x) if is_tensor(x) else x for x in view.outputs]
        for inner in list(view.body.walk()):
            if isinstance(inner, tensor.ExtractOp | tensor.DimOp):
                Query(buffers).match_and_rewrite(inner, rewriter_for(inner))
            elif has_tensors(inner):
                raise _refused(inner)
        new = type(op).create(
            operands=[*inputs, *outputs],
            properties=dict(op.properties),
            attributes=dict(op.attributes),
            regions=[op.detach_region(region) for region in op.regions],
        )
        rewriter.insert(new)
        for result, buffer in zip(op.results, outputs, strict=False):
            buffers.place(result, buffer, is_owned=True)
        buffers.replaced(op)


class PassOn(BufferPattern):
    """Loops, branches and returns hand on buffers that nothing else holds."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        op.operands = [
            self.buffers.take(rewriter, op, x) if is_tensor(x) else x for x in op.operands
        ]
        self.buffers.retype(op)


_PATTERNS: dict[str, type[BufferPattern]] = {
    "arith.constant": Constant,
    "bufferization.materialize_in_destination": Materialize,
    "bufferization.to_buffer": ToBuffer,
    "bufferization.to_tensor": ToTensor,
    "tensor.empty": Empty,
    **dict.fromkeys(("tensor.dim", "tensor.extract"), Query),
    **dict.fromkeys(("tensor.insert", "tensor.insert_slice"), Insert),
    **dict.fromkeys(("tensor.collapse_shape", "tensor.expand_shape"), View),
    **dict.fromkeys(("tensor.cast", "tensor.extract_slice"), View),
    **dict.fromkeys(("scf.for", "scf.while", "scf.condition", "scf.yield"), PassOn),
    **dict.fromkeys(("scf.if", "scf.index_switch", "scf.execute_region"), PassOn),
    **dict.fromkeys(("affine.for", "affine.if", "affine.yield"), PassOn),
    **dict.fromkeys(("cf.br", "cf.cond_br", "cf.switch", "func.return"), PassOn),
}


def pattern_for(op: Operation) -> type[BufferPattern]:
    if StructuredView.of(op):
        return Structured
    if op.name not in _PATTERNS:
        raise _refused(op)
    return _PATTERNS[op.name]


def _refused(op: Operation) -> LocatedError:
    if is_launch(op):
        return LocatedError.at(
            op, f"cannot compile '{op.name}': a kernel takes buffers, not tensors"
        )
    return LocatedError.at(op, f"cannot compile '{op_name(op)}' on tensors")
