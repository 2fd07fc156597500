"""The pass `xgpu-import-iree-dispatches`."""

from dataclasses import dataclass
from math import gcd
from typing import cast

from xdsl.context import Context
from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseResourceAttr,
    DictionaryAttr,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
    i64,
)
from xdsl.ir import Attribute, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.congruence import ARGUMENT_ALIGNMENT
from xgpu.dialects.argument_names import ARGUMENT_NAME
from xgpu.dialects.iree.codegen import DispatchConfigOp
from xgpu.dialects.iree.dispatch_tensors import WorkloadOrdinal
from xgpu.dialects.iree.hal import (
    EXECUTABLE_TARGET,
    ExecutableOp,
    ExecutableVariantOp,
    InterfaceBindingSubspanOp,
    InterfaceConstantLoadOp,
)
from xgpu.dialects.iree.util import AssumeIntOp, GlobalOp
from xgpu.dialects.linalg import shape_of
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.transforms.configuration.dispatch import dispatch_functions
from xgpu.transforms.linalg.iree.buffers import ToBufferization, replace_binding
from xgpu.transforms.linalg.iree.util import (
    AssumptionToAssertion,
    DropBarrier,
    GlobalToConstant,
    ToFunc,
)
from xgpu.transforms.linalg.rewriting import apply_in_order, erase_unused, rewriter_for
from xgpu.transforms.linalg.sizes import Sizes
from xgpu.transforms.linalg.views import to_tensor
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import Diagnostic, LocatedError, report
from xgpu.xdsl_extras.resources import lacks_data, written_name
from xgpu.xdsl_extras.symbols import SymbolNames

_ONLY_FOR_IREE = (ExecutableOp, ExecutableVariantOp, DispatchConfigOp, GlobalOp)


@dataclass(frozen=True)
class ImportIREEDispatchesPass(ModulePass):
    """Makes a plain function of each `util.func` and each dispatch, outside its `hal.executable`.

    A dispatch takes a memref for each subspan, by set and binding, and for each `dense_resource`
    whose data IREE left out. Then come the push constants that are more than sizes and offsets of
    the subspans. What `util.assume.int` says divides a size is asserted.
    """

    name = "xgpu-import-iree-dispatches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for pattern in (GlobalToConstant(), DropBarrier(), ToFunc()):
            apply_in_order(pattern, (x for x in op.walk() if x.dialect_name() == "util"))
        functions, names = list(dispatch_functions(op)), SymbolNames()
        for function in functions:
            _import(function)
        nested = [function for function in functions if function.parent_op() is not op]
        for function in nested:
            function.detach()
        for unused in [x for x in op.ops if isinstance(x, _ONLY_FOR_IREE)]:
            Rewriter.erase_op(unused)
        for function in nested:
            function.sym_name = StringAttr(names.claim(op, function.sym_name.data))
            Rewriter.insert_op(function, InsertPoint.at_end(op.body.block))
        op.attributes = {k: v for k, v in op.attributes.items() if not k.startswith("hal.")}


def _import(function: func.FuncOp) -> None:
    sizes = Sizes()
    for op in [each for each in function.walk() if isinstance(each, WorkloadOrdinal)]:
        Rewriter.replace_op(op, [], [op.operand])
    subspans = [each for each in function.walk() if isinstance(each, InterfaceBindingSubspanOp)]
    for op in sorted(subspans, key=lambda op: op.position):
        buffer = _new_argument(
            function, op.result, op.buffer_type, f"binding {op.position[1]}", **_alignment(op)
        )
        dims = (dim for dim, size in enumerate(shape_of(buffer)) if size is None)
        for dim, size in zip(dims, map(_before_assumptions, op.dynamic_dims), strict=True):
            if integer_constant(size) is None and not isinstance(size.owner, memref.DimOp):
                size.replace_all_uses_with(cast(SSAValue, sizes.of(buffer, dim)))
        replace_binding(op, buffer)
    for pattern in (AssumptionToAssertion(), ToBufferization(sizes)):
        apply_in_order(pattern, function.walk())
    if subspans:
        _take_absent_weights(function)
        erase_unused(function)
        _take_push_constants(function)
    function.attributes.pop(EXECUTABLE_TARGET, None)


def _take_absent_weights(function: func.FuncOp) -> None:
    """IREE writes a dispatch to its own file without the module's resources."""
    for op in [each for each in function.walk() if isinstance(each, arith.ConstantOp)]:
        if isinstance(op.value, DenseResourceAttr) and lacks_data(op.value):
            type, name = cast(TensorType, op.result.type), written_name(op.value)
            buffer = _new_argument(
                function, op.result, MemRefType(type.element_type, type.shape), name
            )
            place = f"argument {len(function.args) - 1}"
            report(Diagnostic.at(op, "warning", f"{name} has no data here, so it becomes {place}"))
            Rewriter.replace_op(op, [], [to_tensor(rewriter_for(op), buffer)])


def _take_push_constants(function: func.FuncOp) -> None:
    loads = [op for op in function.walk() if isinstance(op, InterfaceConstantLoadOp)]
    constants: dict[int, SSAValue] = {}
    for op in sorted(loads, key=lambda op: op.index.value.data):
        if (number := op.index.value.data) not in constants:
            name = f"push constant {number}"
            constants[number] = _new_argument(function, op.result, op.result.type, name)
        if constants[number].type != op.result.type:
            raise LocatedError.at(op, "the push constant is also loaded as another type")
        Rewriter.replace_op(op, [], [constants[number]])


def _new_argument(
    function: func.FuncOp, old: SSAValue, type: Attribute, name: str, **more: Attribute
) -> SSAValue:
    entry = function.body.blocks[0]
    others = function.arg_attrs or [DictionaryAttr({})] * len(entry.args)
    own = DictionaryAttr({ARGUMENT_NAME: StringAttr(name), **more})
    function.arg_attrs = ArrayAttr([*others, own])
    argument = entry.insert_arg(type, len(entry.args))
    argument.name_hint = old.name_hint
    function.update_function_type()
    return argument


def _before_assumptions(value: SSAValue) -> SSAValue:
    while isinstance(value, OpResult) and isinstance(value.op, AssumeIntOp):
        value = value.op.inputs[value.index]
    return value


def _alignment(op: InterfaceBindingSubspanOp) -> dict[str, Attribute]:
    """Its pointer is the binding's with the offset added, so it may promise less than others."""
    offset, promised = op.byte_offset, 0 if op.alignment is None else op.alignment.value.data
    divisor = None if offset is None else integer_constant(offset)
    if isinstance(offset, OpResult) and isinstance(offset.op, AssumeIntOp):
        divisor = stated if (stated := offset.op.divisor_of(offset.index)) > 1 else None
    alignment = gcd(WIDEST_ACCESS, promised, divisor or 0)
    return {ARGUMENT_ALIGNMENT: IntegerAttr(alignment, i64)} if alignment < WIDEST_ACCESS else {}
