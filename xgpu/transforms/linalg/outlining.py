"""The pass `xgpu-outline-dispatches`."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import func, memref, scf, tensor
from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr
from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import host_functions
from xgpu.analysis.linalg.generics import is_scalar_arithmetic
from xgpu.analysis.linalg.programs import DISPATCH, host_ops, is_launch
from xgpu.dialects.linalg import shape_of
from xgpu.transforms.linalg.capturing import captured_by, replace_in, sink_into
from xgpu.transforms.linalg.rewriting import apply_in_order, erase_unused
from xgpu.transforms.linalg.sizes import index
from xgpu.transforms.sinking import VIEWS
from xgpu.xdsl_extras.symbols import SymbolNames


@dataclass(frozen=True)
class OutlineDispatchesPass(ModulePass):
    """Makes a function of each bufferized dispatch. Dispatches that are equal share one.

    It takes whole buffers, and makes their views itself. If a program has only one dispatch, that
    takes all its buffers in order, then its results, and then its scalars.
    """

    name = "xgpu-outline-dispatches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        names, known = SymbolNames(), dict[Hashable, func.FuncOp]()
        for function in host_functions(op):
            kernels = list(filter(_becomes_a_kernel, host_ops(function)))
            if dispatches := [each for each in kernels if DISPATCH in each.attributes]:
                pattern = OutlineDispatch(function, len(kernels) == 1, names, known)
                apply_in_order(pattern, dispatches)
                erase_unused(function)


@dataclass
class OutlineDispatch(RewritePattern):
    host: func.FuncOp
    is_only_kernel: bool
    names: SymbolNames
    known: dict[Hashable, func.FuncOp]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: scf.ExecuteRegionOp, rewriter: PatternRewriter) -> None:
        if op.results:
            return
        operands = self._operands(body := op.region.block)
        arguments = {value: body.insert_arg(value.type, len(body.args)) for value in operands}
        for value, argument in arguments.items():
            argument.name_hint = value.name_hint
        replace_in(body, arguments)
        Rewriter.replace_op(cast(Operation, body.last_op), func.ReturnOp())
        host, table = self.host.sym_name.data, cast(Operation, self.host.parent_op())
        key = table, self.is_only_kernel and host, *_structure(body)
        if key not in self.known:
            name = self.names.claim(table, f"{host}_dispatch_{len(self.known)}")
            region = Region(op.region.detach_block(body))
            self.known[key] = function = func.FuncOp(name, (body.arg_types, []), region, "private")
            function.attributes[DISPATCH] = StringAttr(host if self.is_only_kernel else name)
            rewriter.insert(function, InsertPoint.before(self.host))
        rewriter.replace(op, func.CallOp(self.known[key].sym_name.data, operands, []))

    def _operands(self, body: Block) -> list[SSAValue]:
        """Also copies into the body all that it can compute from them."""
        arguments = self.host.body.blocks[0].args if self.is_only_kernel else ()
        sink_into(body, lambda x: x.op.name in VIEWS or isinstance(x.op, tensor.EmptyOp))
        buffers = dict.fromkeys(filter(_is_buffer, (*arguments, *captured_by(body))))
        sizes = {
            size: (buffer, dim)
            for buffer in buffers
            if isinstance(allocation := buffer.owner, memref.AllocOp)
            for size, dim in zip(allocation.dynamic_sizes, _dynamic_dims(buffer), strict=True)
        }

        def is_computed(value: OpResult) -> bool:
            op = value.op
            if isinstance(op, memref.DimOp):
                return _under_views(op.source) in buffers
            is_asked = bool(op.operands) and value in sizes
            return op.name in VIEWS or (is_scalar_arithmetic(op) and not is_asked)

        sink_into(body, is_computed)
        b = Builder(InsertPoint.at_start(body))
        asked = [(size, *sizes[size]) for size in captured_by(body) if size in sizes]
        dims = {size: b.insert(memref.DimOp(x, index(b, dim))).result for size, x, dim in asked}
        replace_in(body, dims)
        values = dict.fromkeys((*arguments, *buffers, *captured_by(body)))
        returned = _returned_by(self.host) if self.is_only_kernel else []

        def rank(value: SSAValue) -> tuple[bool, bool, int]:
            place = returned.index(value) if value in returned else len(returned)
            return not _is_buffer(value), value not in arguments, 0 if value in arguments else place

        return sorted(values, key=rank)


def _becomes_a_kernel(op: Operation) -> bool:
    return DISPATCH in op.attributes or is_launch(op) or op.dialect_name() == "linalg"


def _returned_by(function: func.FuncOp) -> list[SSAValue]:
    ends = (block.last_op for block in function.body.blocks)
    return [_under_views(x) for op in ends if isinstance(op, func.ReturnOp) for x in op.operands]


def _is_buffer(value: SSAValue) -> bool:
    return isinstance(value.type, MemRefType)


def _dynamic_dims(buffer: SSAValue) -> list[int]:
    return [dim for dim, size in enumerate(shape_of(buffer)) if size is None]


def _under_views(buffer: SSAValue) -> SSAValue:
    while isinstance(buffer, OpResult) and buffer.op.name in VIEWS:
        buffer = buffer.op.operands[0]
    return buffer


def _structure(body: Block) -> list[Hashable]:
    """Equal for blocks that differ only in their names and places."""
    numbers: dict[SSAValue, int] = {argument: argument.index for argument in body.args}
    parts: list[Hashable] = [*body.arg_types]
    for op in body.walk():
        inner = (x for region in op.regions for block in region.blocks for x in block.args)
        for value in (*op.results, *inner):
            numbers[value] = len(numbers)
        operands, is_last = map(numbers.get, op.operands), op.next_op is None
        entries = (*op.properties.items(), *op.attributes.items())
        parts.append((op.name, is_last, *operands, *op.result_types, *entries))
    return parts
