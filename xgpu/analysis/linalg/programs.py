"""Finds the programs of a module: the host functions that compute with `linalg` or on tensors."""

from collections import defaultdict
from collections.abc import Iterator

from xdsl.dialects import func, gpu, tensor
from xdsl.dialects.builtin import TensorType, UnrankedTensorType
from xdsl.ir import Block, Operation, SSAValue

from xgpu.analysis.launches import callee_of, host_functions
from xgpu.analysis.linalg.generics import is_scalar_arithmetic
from xgpu.analysis.memory_effects import LOADS, STORES

DISPATCH = "xgpu.dispatch"
"""Marks the `scf.execute_region`, and later the function, whose ops become one kernel."""

FUSED = "xgpu.fused"
"""On a launch: the names of the source's ops that it does the work of."""

TENSOR_DIALECTS = ("linalg", "tensor", "tm_tensor")
"""Their ops work on whole tensors, and the bodies of those on elements."""

_ON_ELEMENTS = {*LOADS, *STORES, "memref.copy"}
_ONLY_PASS_TENSORS_ON = (
    *("bufferization.to_buffer", "bufferization.to_tensor", "func.call", "func.return"),
)


def programs_in(root: Operation) -> list[func.FuncOp]:
    """A function that calls a program is one too."""
    hosts = [x for x in host_functions(root) if x.body.blocks and DISPATCH not in x.attributes]
    callers, found = defaultdict[Operation | None, list[func.FuncOp]](list), list[func.FuncOp]()
    for function in hosts:
        ops = list(host_ops(function))
        for call in (op for op in ops if isinstance(op, func.CallOp)):
            callers[callee_of(call)].append(function)
        if any(map(_needs_a_kernel, ops)) or (
            any(map(has_tensors, ops)) and not any(map(is_launch, ops))
        ):
            found.append(function)
    for function in found:  # The list grows as it is read.
        found += callers.pop(function, ())
    chosen = set(found)
    return [function for function in hosts if function in chosen]


def has_element_work(root: Operation) -> bool:
    """Whether host code works on elements outside any dispatch."""
    ops = (op for function in host_functions(root) for op in host_ops(function))
    return any(op.dialect_name() == "linalg" or op.name in _ON_ELEMENTS for op in ops)


def dispatch_functions(root: Operation) -> list[func.FuncOp]:
    return [op for op in root.walk() if isinstance(op, func.FuncOp) and DISPATCH in op.attributes]


def host_ops(op: Operation) -> Iterator[Operation]:
    """The ops inside it, in order, but not those in launches or in bodies that work on elements."""
    for region in op.regions:
        for block in region.blocks:
            for inner in block.ops:
                yield inner
                if inner.regions and has_host_regions(inner):
                    yield from host_ops(inner)


def host_blocks(function: func.FuncOp) -> list[Block]:
    holders = [function, *filter(has_host_regions, host_ops(function))]
    return [block for op in holders for region in op.regions for block in region.blocks]


def has_host_regions(op: Operation) -> bool:
    is_kernel = is_launch(op) or DISPATCH in op.attributes
    return not is_kernel and op.dialect_name() not in TENSOR_DIALECTS


def is_launch(op: Operation) -> bool:
    is_mapped = op.name == "scf.forall" and bool(op.get_attr_or_prop("mapping"))
    return is_mapped or isinstance(op, gpu.LaunchOp | gpu.LaunchFuncOp)


def depending_on_data(function: func.FuncOp) -> set[SSAValue]:
    """The host's scalars that are computed from elements of tensors, which lie on the device."""
    found = set[SSAValue]()
    for op in host_ops(function):
        is_derived = is_scalar_arithmetic(op) and not found.isdisjoint(op.operands)
        if is_derived or isinstance(op, tensor.ExtractOp):
            found.update(op.results)
    return found


def is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType | UnrankedTensorType)


def has_tensors(op: Operation) -> bool:
    return any(map(is_tensor, op.operands)) or any(map(is_tensor, op.results))


def _needs_a_kernel(op: Operation) -> bool:
    is_work = has_tensors(op) and op.name not in _ONLY_PASS_TENSORS_ON and not is_launch(op)
    return is_work or op.dialect_name() == "linalg"
