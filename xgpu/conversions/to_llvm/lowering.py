"""The state that patterns work with, and what a vendor supplies."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from xdsl.dialects import llvm
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xgpu.conversions.to_llvm.fp8 import PairConversions
from xgpu.conversions.to_llvm.outlining import FunctionBuilder
from xgpu.conversions.to_llvm.symbols import Symbols
from xgpu.conversions.to_llvm.types import TypeConverter
from xgpu.dialects.llvm import SpecialRegisterOp
from xgpu.hardware.chips import Chip
from xgpu.transforms.legalization import Legalization
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.symbols import symbol_name

Pattern = Callable[["Lowering", Any], SSAValue | Sequence[SSAValue] | None]
"""Builds what stands for one op and returns its results, or raises `Unsupported`."""

_PatternT = TypeVar("_PatternT", bound=Pattern)


class Patterns(dict[str, Pattern]):
    """The pattern of each op, by the op's name, or by `dialect.*`."""

    def lowers(self, *ops: type[Operation]) -> Callable[[_PatternT], _PatternT]:
        def register(pattern: _PatternT) -> _PatternT:
            self.update((op.name, pattern) for op in ops)
            return pattern

        return register


@dataclass(frozen=True)
class Options:
    index_bitwidth: int = 64
    bare_pointers: bool = False
    """Whether a kernel takes a pointer for each memref, and not the fields of a descriptor."""
    decompose_shuffles: bool = True
    self_contained: bool = False
    """What the pipelines ask for: no calls to a device library, simplified output, and bare
    pointers for dynamic shapes too, whose extents then follow the other arguments."""


class Backend(ABC):
    """What differs between vendors."""

    chip: Chip | None
    dialect: str
    """The name of the vendor's own dialect."""
    patterns: Mapping[str, Pattern]
    """For `gpu.barrier`, `gpu.shuffle` of 32 bits, the matrix ops and so on. They come first."""
    legalizations: Sequence[Legalization] = ()
    """What rewrites, in this order, the matrix ops that the patterns do not take."""
    registers: Mapping[str, Sequence[type[SpecialRegisterOp]]]
    """For the name of each op that gives an id or a size, such as `gpu.thread_id`: x, y and z."""
    subgroup_size: int
    stack_space: int
    """The address space of `llvm.alloca` and of private memory."""
    has_narrow_offsets = False
    """Whether a load from global memory adds an unsigned offset of 32 bits to its base for free."""
    flushing_exp2: str | None = None
    """The intrinsic for an f32's `exp2` in one instruction, whose subnormal results are 0."""

    @abstractmethod
    def lane_id(self, b: Lowering) -> SSAValue:
        """The lane's place in its subgroup, as an i32."""

    @abstractmethod
    def convert_type(self, type: Attribute) -> Attribute | None:
        """The LLVM type of a type that `TypeConverter` leaves open, such as `gpu.mma_matrix`.

        For a memory space of the vendor's, it is the type of a pointer into it.
        """

    @abstractmethod
    def kernel_attributes(self, block_size: Sequence[int] | None) -> Mapping[str, Attribute]:
        """What marks an `llvm.func` as a kernel, and its launch bounds."""

    @abstractmethod
    def library_function(self, function: str, type: Attribute) -> str | None:
        """The device library's symbol for a C function such as `exp` on a scalar float.

        Given None, LLVM's intrinsic is used where it has one; otherwise f16 and bf16 go by f32.
        """

    def fp8_conversions(self, type: Attribute) -> PairConversions | None:
        """The chip's instructions for a float of eight bits, if it has any."""
        return None

    def parameter_attributes(self, type: Attribute) -> Mapping[str, Attribute]:
        """For a kernel's parameter of a type that `convert_type` converts."""
        return {}

    def module_attributes(self, module: Operation) -> Mapping[str, Attribute]:
        """Attributes for the `gpu.module`, unless it has them already."""
        return {}

    def finish(self, lowered: Sequence[Operation]) -> None:  # noqa: B027
        """A last look at the new contents of the module. It may raise a `LocatedError`."""


def illegal(op: Operation, reason: object) -> LocatedError:
    return LocatedError.at(op, f"failed to legalize operation '{op.name}': {reason}")


@dataclass(frozen=True)
class Conversion:
    """What the functions of one module share."""

    backend: Backend
    options: Options
    patterns: Mapping[str, Pattern]
    types: TypeConverter
    symbols: Symbols


class Lowering(FunctionBuilder):
    """Builds the new body of one function while it reads the old, which stays as it is.

    Patterns call it `b`. They get the new value for an old one from `b.value`, and everything
    else that they pass to `b` is new.
    """

    def __init__(self, conversion: Conversion, function: Operation, entry: Block):
        index, simplify = conversion.types.index, conversion.options.self_contained
        super().__init__(conversion.symbols, entry, function, index, simplify)
        self.function = function
        self.function_name = symbol_name(function) or ""
        self.backend = conversion.backend
        self.options = conversion.options
        self.types = conversion.types
        self.blocks: dict[Block, Block] = {}
        self.yield_targets: dict[Operation, Block] = {}
        self.scratch: dict[Hashable, SSAValue] = {}
        """What patterns leave for each other, such as arrays on the stack that all can share."""
        self._patterns = conversion.patterns
        self._values: dict[SSAValue, SSAValue] = {}

    def value(self, old: SSAValue) -> SSAValue:
        if old not in self._values:
            raise Unsupported("an operand is not defined before it in the same function")
        return self._values[old]

    def values(self, old: Iterable[SSAValue]) -> list[SSAValue]:
        return [self.value(value) for value in old]

    def type_of(self, old: SSAValue) -> Attribute:
        return self.types.convert(old.type)

    def define(self, old: Sequence[SSAValue], new: Sequence[SSAValue]) -> None:
        self._values.update(zip(old, new, strict=True))

    @contextmanager
    def at(self, op: Operation) -> Generator[None]:
        """Credits what is built, and what fails, to `op`."""
        outer, self.origin = self.origin, op
        try:
            yield
        except Unsupported as reason:
            raise illegal(op, reason) from None
        self.origin = outer

    def lower(self, op: Operation) -> None:
        with self.at(op):
            pattern = self._patterns.get(op.name) or self._patterns.get(
                f"{op.dialect_name()}.*", _copy
            )
            results = pattern(self, op)
            self.define(op.results, [results] if isinstance(results, SSAValue) else results or ())

    def inline(self, block: Block, arguments: Sequence[SSAValue] = ()) -> list[SSAValue]:
        """Lowers a block but for its terminator, and returns what that passes on."""
        self.define(block.args, arguments)
        *ops, terminator = block.ops
        for op in ops:
            self.lower(op)
        return self.values(terminator.operands)

    def lower_region(self, region: Region, arguments: Sequence[SSAValue] = ()) -> None:
        """Lowers the reachable blocks, beginning in the current one."""
        first, *others = _reachable_blocks(region)
        self.define(first.args, arguments)
        start, reachable = self.block, set(others)
        for old in region.blocks:
            if old in reachable:
                self.blocks[old], values = self.new_block(map(self.type_of, old.args))
                self.define(old.args, values)
                self.enter(self.blocks[old])
        self.enter(start)
        for op in first.ops:
            self.lower(op)
        for old in others:
            self.enter(self.blocks[old])
            with self.conditional():
                for op in old.ops:
                    self.lower(op)

    def call(self, name: str, arguments: Sequence[SSAValue], result: Attribute) -> SSAValue:
        """Calls a function of the vendor's library, and declares it."""
        type = llvm.LLVMFunctionType([argument.type for argument in arguments], result)
        self.symbols.declare_function(name, type, self.origin)
        return self.emit(llvm.CallOp(name, *arguments, return_type=result)).results[0]


def _reachable_blocks(region: Region) -> list[Block]:
    """Each comes after one of its predecessors, and so after all the values that it can use."""
    order = [region.blocks[0]]
    seen = set(order)
    for block in order:
        for successor in block.last_op.successors if block.last_op else ():
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order


def _copy(b: Lowering, op: Operation) -> Sequence[SSAValue]:
    """Keeps an op that is at this level already."""
    if op.dialect_name() not in ("llvm", "nvvm", "rocdl") or op.regions or op.successors:
        raise Unsupported("it has no lowering to LLVM")
    if op.dialect_name() not in ("llvm", b.backend.dialect):
        raise Unsupported("it is an op of another vendor")
    operands = dict(zip(op.operands, b.values(op.operands), strict=True))
    return b.emit(op.clone_without_regions(operands)).results
