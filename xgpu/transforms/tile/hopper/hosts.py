"""Changes a kernel together with the host code that launches it, outlined or not."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import cast

from xdsl.dialects import gpu, scf
from xdsl.dialects.builtin import (
    I32,
    ArrayAttr,
    DenseArrayBase,
    DictionaryAttr,
    FunctionType,
    IndexType,
    MemRefType,
    StringAttr,
    SymbolRefAttr,
    VectorType,
    i32,
)
from xdsl.ir import Block, BlockArgument, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.aliasing import is_view
from xgpu.analysis.launches import Launches, code_of
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.xdsl_extras.definition.op_extension import widen
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.symbols import lookup_symbol

Launch = gpu.LaunchOp | gpu.LaunchFuncOp

_SEGMENTS = "operandSegmentSizes"
_GRID, _CLUSTER, _ARGUMENTS = 1, 7, 11
"""Places among a launch's groups of operands."""
_ID_ARGUMENTS, _CLUSTER_ARGUMENTS = 12, 6
_MAX_DEPTH = 32
_ON_HOST = ("memref.dim", "memref.extract_strided_metadata", "affine.apply")


class Site:
    """The host code just before one launch."""

    def __init__(self, kernel: Operation, launch: Launch):
        self._kernel, self.launch, self._values = kernel, launch, dict[SSAValue, SSAValue]()
        function = cast(Operation, code_of(cast(Operation, launch.parent_op())))
        self.b = KernelBuilder(function.regions[0].blocks[0], InsertPoint.before(launch))

    def value(self, value: SSAValue) -> SSAValue:
        """The same as one of the kernel's values, which the host must know."""
        if not self._kernel.regions[0].is_ancestor(value.owner):
            return value
        if isinstance(value, BlockArgument):
            return cast(gpu.LaunchFuncOp, self.launch).kernelOperands[value.index]
        if value not in self._values:
            op = cast(Operation, value.owner)
            self._values |= {each: self.value(each) for each in op.operands}
            self.b.add(op.clone(self._values))
        return self._values[value]

    def set_grid(self, sizes: Sequence[SSAValue]) -> None:
        for place, size in enumerate(sizes, _GRID):
            _set_group(self.launch, place, [size])

    def set_cluster(self, sizes: Sequence[SSAValue]) -> None:
        for place, size in enumerate(sizes, _CLUSTER):
            _set_group(self.launch, place, [size])
        if isinstance(self.launch, gpu.LaunchOp):
            widen(self.launch)
            for _ in range(_CLUSTER_ARGUMENTS):
                self.launch.body.block.insert_arg(IndexType(), _ID_ARGUMENTS)


class Host:
    """Of a `gpu.launch`, or of a `gpu.func` and all of its launches."""

    def __init__(self, launches: Launches, kernel: Operation):
        self.kernel, self.launches = kernel, launches.launches_of(kernel)

    def sites(self) -> list[Site]:
        return [Site(self.kernel, each) for each in self.launches]

    def knows(self, value: SSAValue, depth: int = 0) -> bool:
        """Whether it can compute one of the kernel's numbers or views."""
        if not self.kernel.regions[0].is_ancestor(owner := value.owner):
            return True
        if isinstance(owner, Block):
            is_function = isinstance(self.kernel, gpu.FuncOp)
            return is_function and owner.parent_op() is self.kernel
        is_scalar = owner.dialect_name() == "arith" and not isinstance(
            value.type, VectorType | MemRefType
        )
        return (
            depth < _MAX_DEPTH
            and (is_scalar or is_view(value) or owner.name in _ON_HOST)
            and all(self.knows(each, depth + 1) for each in set(owner.operands))
        )

    def passed(self, build: Callable[[Site], SSAValue]) -> SSAValue:
        """What the host builds before each launch, as the kernel sees it."""
        values = [build(each) for each in self.sites()]
        if not isinstance(kernel := self.kernel, gpu.FuncOp):
            return values[0]
        for launch, value in zip(self.launches, values, strict=True):
            _set_group(launch, _ARGUMENTS, [*cast(gpu.LaunchFuncOp, launch).kernelOperands, value])
        inputs = [*kernel.function_type.inputs, values[0].type]
        kernel.function_type = FunctionType.from_lists(inputs, [])
        if isinstance(attributes := kernel.properties.get("arg_attrs"), ArrayAttr):
            others = cast(ArrayAttr[DictionaryAttr], attributes)
            kernel.properties["arg_attrs"] = ArrayAttr([*others, DictionaryAttr({})])
        return kernel.body.block.insert_arg(values[0].type, len(inputs) - 1)

    def add_fallback(self, suffix: str, holds: Callable[[Site], SSAValue]) -> Operation:
        """A copy of the kernel, which runs in its place wherever the condition does not hold."""
        fallback = self.kernel.clone()
        if isinstance(fallback, gpu.FuncOp):
            container, name = cast(Operation, self.kernel.parent_op()), fallback.sym_name.data
            names = (f"{name}_{suffix}{number or ''}" for number in count())
            free = next(each for each in names if lookup_symbol(container, each) is None)
            fallback.sym_name = StringAttr(free)
            Rewriter.insert_op(fallback, InsertPoint.after(self.kernel))
        for site in self.sites():
            launch, other = site.launch, fallback
            if isinstance(launch, gpu.LaunchFuncOp):
                other, name = launch.clone(), cast(gpu.FuncOp, fallback).sym_name
                other.kernel = SymbolRefAttr(launch.kernel.root_reference, [name])
            branch = site.b.add(scf.IfOp(holds(site), [], [scf.YieldOp()], [other, scf.YieldOp()]))
            inherit_span(branch, launch)
            launch.detach()
            Rewriter.insert_op(launch, InsertPoint.at_start(branch.true_region.block))
        return fallback


def _set_group(launch: Launch, place: int, values: Sequence[SSAValue]) -> None:
    owner = launch.properties if _SEGMENTS in launch.properties else launch.attributes
    sizes = list(cast(DenseArrayBase[I32], owner[_SEGMENTS]).get_values())
    start, operands = sum(sizes[:place]), list(launch.operands)
    operands[start : start + sizes[place]], sizes[place] = values, len(values)
    launch.operands, owner[_SEGMENTS] = operands, DenseArrayBase.from_list(i32, sizes)
