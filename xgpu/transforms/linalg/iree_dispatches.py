"""The pass `xgpu-import-iree-dispatches`."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import gcd
from typing import cast

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects import func, memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import ARGUMENT_ALIGNMENT
from xgpu.analysis.linalg.programs import ARGUMENT_NAME
from xgpu.dialects.iree.flow import (
    DispatchTensorLoadOp,
    DispatchTensorStoreOp,
    DispatchTensorType,
    DispatchWorkloadOrdinalOp,
)
from xgpu.dialects.iree.hal import (
    ExecutableOp,
    ExecutableVariantOp,
    InterfaceBindingSubspanOp,
    InterfaceConstantLoadOp,
)
from xgpu.dialects.linalg import shape_of
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.transforms.configuration.dispatch import dispatch_functions
from xgpu.transforms.linalg.rewriting import apply_in_order, erase_unused
from xgpu.transforms.linalg.sizes import Sizes, kept_dims
from xgpu.transforms.linalg.views import cast_to, materialize, subview, to_tensor
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.symbols import SymbolNames


@dataclass(frozen=True)
class ImportIREEDispatchesPass(ModulePass):
    """Makes a plain function of each IREE dispatch, in the place of its `hal.executable`.

    It takes a memref for each subspan, by set and binding, and then the push constants that are
    more than the sizes and offsets of those.
    """

    name = "xgpu-import-iree-dispatches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions, names = list(dispatch_functions(op)), SymbolNames()
        for function in functions:
            if any(isinstance(each, InterfaceBindingSubspanOp) for each in function.walk()):
                _take_arguments(function)
        nested = [function for function in functions if function.parent_op() is not op]
        for function in nested:
            function.detach()
        for executable in [x for x in op.ops if isinstance(x, ExecutableOp | ExecutableVariantOp)]:
            Rewriter.erase_op(executable)
        for function in nested:
            function.sym_name = StringAttr(names.claim(op, function.sym_name.data))
            Rewriter.insert_op(function, InsertPoint.at_end(op.body.block))
        op.attributes = {k: v for k, v in op.attributes.items() if not k.startswith("hal.")}


def _take_arguments(function: func.FuncOp) -> None:
    entry, sizes = function.body.blocks[0], Sizes()
    ops = list(function.walk())
    given = (
        function.arg_attrs.data if function.arg_attrs else [DictionaryAttr({})] * len(entry.args)
    )
    attributes = list(given)

    def new_argument(old: SSAValue, type: Attribute, name: str, **more: Attribute) -> SSAValue:
        attributes.append(DictionaryAttr({ARGUMENT_NAME: StringAttr(name), **more}))
        argument = entry.insert_arg(type, len(entry.args))
        argument.name_hint = old.name_hint
        return argument

    for op in (each for each in ops if isinstance(each, DispatchWorkloadOrdinalOp)):
        Rewriter.replace_op(op, [], [op.operand])
    subspans = [each for each in ops if isinstance(each, InterfaceBindingSubspanOp)]
    for op in sorted(subspans, key=lambda op: (op.set.value.data, op.binding.value.data)):
        name, type = f"binding {op.binding.value.data}", op.result.type
        if isinstance(type, DispatchTensorType):
            type = MemRefType(type.tensor_type.element_type, type.tensor_type.shape)
        if not isinstance(type, MemRefType):
            raise LocatedError.at(op, f"a kernel cannot take '{type}'")
        buffer = new_argument(op.result, type, name, **_alignment(op))
        dims = (dim for dim, size in enumerate(shape_of(buffer)) if size is None)
        for dim, size in zip(dims, op.dynamic_dims, strict=True):
            if integer_constant(size) is None and not isinstance(size.owner, memref.DimOp):
                size.replace_all_uses_with(cast(SSAValue, sizes.of(buffer, dim)))
        Rewriter.replace_op(op, [], [buffer])
    apply_in_order(WindowToView(sizes), ops)
    erase_unused(function)
    loads = [op for op in function.walk() if isinstance(op, InterfaceConstantLoadOp)]
    constants: dict[int, SSAValue] = {}
    for op in sorted(loads, key=lambda op: op.index.value.data):
        if (number := op.index.value.data) not in constants:
            constants[number] = new_argument(op.result, op.result.type, f"push constant {number}")
        if constants[number].type != op.result.type:
            raise LocatedError.at(op, "the push constant is also loaded as another type")
        Rewriter.replace_op(op, [], [constants[number]])
    function.arg_attrs = ArrayAttr(attributes)
    function.attributes.pop("hal.executable.target", None)
    function.update_function_type()


def _alignment(op: InterfaceBindingSubspanOp) -> dict[str, Attribute]:
    """Its pointer is the binding's with the offset added, so it may promise less than others."""
    offset = None if op.byte_offset is None else integer_constant(op.byte_offset)
    promised = 0 if op.alignment is None else op.alignment.value.data
    alignment = gcd(WIDEST_ACCESS, promised, offset or 0)
    return {ARGUMENT_ALIGNMENT: IntegerAttr(alignment, i64)} if alignment < WIDEST_ACCESS else {}


@dataclass
class WindowToView(RewritePattern):
    sizes: Sizes

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: DispatchTensorLoadOp | DispatchTensorStoreOp, rewriter: PatternRewriter
    ) -> None:
        if isinstance(op, DispatchTensorLoadOp):
            buffer = self._window(rewriter, op, op.source, op.source_dims, op.result)
            rewriter.replace(
                op, [], [cast_to(rewriter, to_tensor(rewriter, buffer), op.result.type)]
            )
        else:
            buffer = self._window(rewriter, op, op.target, op.target_dims, op.value)
            materialize(rewriter, op.value, buffer)
            rewriter.erase(op)

    def _window(
        self, b: Builder, op: Operation, buffer: SSAValue, dims: Sequence[SSAValue], part: SSAValue
    ) -> SSAValue:
        box, kept, dynamic = self.sizes.box(op), kept_dims(op, part), map(self.sizes.resolved, dims)
        whole = [next(dynamic) if size is None else size for size in shape_of(buffer)]
        is_whole = box == [[0] * len(kept), whole, [1] * len(kept)]
        return buffer if is_whole else subview(b, buffer, box, kept)
