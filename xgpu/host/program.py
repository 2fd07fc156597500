"""A compiled program: a host function, and what its callers must know of its kernels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from xdsl.dialects import func, gpu
from xdsl.dialects.builtin import MemRefType, ModuleOp, SymbolRefAttr, TensorType
from xdsl.ir import Attribute, Operation

from xgpu.hardware.chips import Chip
from xgpu.xdsl_extras.symbols import lookup_nearest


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
    static_shared_bytes: int
    grid: tuple[int, ...] | None
    """What the kernel declares, if anything."""
    block: tuple[int, ...] | None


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
    bare_pointers: bool
    """Whether kernels take a pointer for each memref, and not MLIR's descriptor."""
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


def host_ops(function: func.FuncOp) -> Iterator[Operation]:
    """The ops of the function and of all that it calls."""
    functions = {function: None}
    pending = [function]
    for each in pending:
        for op in each.body.walk():
            yield op
            callee = lookup_nearest(op, op.callee) if isinstance(op, func.CallOp) else None
            if isinstance(callee, func.FuncOp) and callee not in functions:
                functions[callee] = None
                pending.append(callee)


def as_memref(type: Attribute) -> Attribute:
    """The host holds a tensor as a row-major memref. Any other type stays."""
    return MemRefType(type.element_type, type.shape) if isinstance(type, TensorType) else type
