"""A compiled program: a host function, and what its callers must know of its kernels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from xdsl.dialects import func, gpu
from xdsl.dialects.builtin import MemRefType, ModuleOp, SymbolRefAttr, TensorType
from xdsl.ir import Attribute, Operation

from xgpu.hardware.chips import Chip
from xgpu.host.liveness import LiveBuffers, live_buffers
from xgpu.host.parameters import Parameter
from xgpu.xdsl_extras.symbols import lookup_nearest

MULTIPROCESSOR_COUNT = "hopper.multiprocessor_count"
CREATE_TENSOR_MAP = "nvgpu.tma.create.descriptor"


@dataclass(frozen=True)
class Access:
    """What a kernel does with one of its arguments."""

    is_written: bool
    alignment: int
    """In bytes, of the pointer that the kernel adds the memref's offset to."""


@dataclass(frozen=True, eq=False)
class DeviceFunction:
    op: Operation
    """The kernel, in the llvm dialect. No other symbol of the program has its name."""
    name: str
    accesses: tuple[Access, ...]
    """One for each operand of a launch."""
    parameters: tuple[Parameter, ...]
    static_shared_bytes: int
    grid: tuple[int, ...] | None
    """What the kernel declares, if anything."""
    block: tuple[int, ...] | None
    cluster: tuple[int, ...] | None
    notes: Mapping[str, Sequence[str]]
    """What the compiler says of it: lines for `--explain`, by their label."""


@dataclass(frozen=True)
class Program:
    module: ModuleOp
    chip: Chip
    function: func.FuncOp
    """The host function."""
    argument_names: tuple[str, ...]
    """For errors, such as `argument 0` or `binding 2`."""
    kernels: Mapping[SymbolRefAttr, DeviceFunction]
    index_bitwidth: int
    explanation: str = field(default="", repr=False)

    @property
    def name(self) -> str:
        return self.function.sym_name.data

    @property
    def argument_types(self) -> list[Attribute]:
        return [as_memref(type) for type in self.function.function_type.inputs]

    @property
    def launch_ops(self) -> list[gpu.LaunchFuncOp]:
        return [op for op in host_ops(self.function) if isinstance(op, gpu.LaunchFuncOp)]

    @cached_property
    def counts_multiprocessors(self) -> bool:
        """Whether a plan depends on the device."""
        return any(op.name == MULTIPROCESSOR_COUNT for op in host_ops(self.function))

    @cached_property
    def live_buffers(self) -> LiveBuffers:
        found = map(live_buffers, host_functions(self.function))
        return {op: values for each in found for op, values in each.items()}


def host_functions(function: func.FuncOp) -> list[func.FuncOp]:
    """The function, and all that it calls."""
    functions, seen = [function], {function}
    for each in functions:
        for op in each.body.walk():
            callee = lookup_nearest(op, op.callee) if isinstance(op, func.CallOp) else None
            if isinstance(callee, func.FuncOp) and callee not in seen:
                seen.add(callee)
                functions.append(callee)
    return functions


def host_ops(function: func.FuncOp) -> Iterator[Operation]:
    return (op for each in host_functions(function) for op in each.body.walk())


def as_memref(type: Attribute) -> Attribute:
    """The host holds a tensor as a row-major memref. Any other type stays."""
    return MemRefType(type.element_type, type.shape) if isinstance(type, TensorType) else type
