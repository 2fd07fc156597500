"""Gives an IREE dispatch, which has no arguments, one for each thing that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import arith
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute, Block, BlockArgument, OpResult, SSAValue

from xgpu.dialects.argument_names import argument_name
from xgpu.dialects.iree.hal import InterfaceBindingSubspanOp, InterfaceConstantLoadOp
from xgpu.dialects.iree.util import AssumeIntOp
from xgpu.simulator.attributes import static_shape
from xgpu.simulator.bufferized import as_memref
from xgpu.simulator.functions import Function
from xgpu.simulator.memrefs import MemRef
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Value, uniform
from xgpu.xdsl_extras.resources import lacks_data

INTERFACE = "hal interface"
"""The key in the threads' state of the value that each of those ops gives."""

_KEEP_A_SIZE = (
    "arith.index_cast",
    "arith.index_castui",
    "arith.extui",
    "arith.extsi",
    "arith.ori",
    "flow.dispatch.workload.ordinal",
    "iree_tensor_ext.dispatch.workload.ordinal",
)


@dataclass(frozen=True)
class Dispatch(Function):
    """Its arguments are its subspans by set and binding, its absent weights and its constants.

    A push constant that is a subspan's size or offset is none of them: it follows from the arrays.
    """

    @staticmethod
    def of(function: Function) -> Function:
        """The function itself unless it is a dispatch."""
        dispatch = Dispatch(function.op)
        return dispatch if not function.parameters and dispatch._subspans else function

    @property
    def parameter_values(self) -> Sequence[SSAValue]:
        implied = self._implied_constants([static_shape(op.result) for op in self._subspans])
        loads = {_index(op): op for op in self._loads if _index(op) not in implied}
        return [op.result for op in (*self._buffers, *(loads[n] for n in sorted(loads)))]

    @property
    def parameters(self) -> Sequence[BlockArgument]:
        values = self.parameter_values
        types: list[Attribute] = [op.buffer_type for op in self._subspans]
        types += (as_memref(op.result.type) for op in self._buffers[len(types) :])
        block = Block(arg_types=[*types, *(value.type for value in values[len(types) :])])
        for argument, value in zip(block.args, values, strict=True):
            argument.name_hint = value.name_hint
        return block.args

    def push_constants(
        self, shapes: Sequence[Sequence[int]], scalars: Sequence[Value]
    ) -> dict[int, Value]:
        """By index, for a call with buffers of these shapes and these other arguments."""
        given = (_index(value.owner) for value in self.parameter_values[len(shapes) :])
        implied = self._implied_constants(shapes[: len(self._subspans)])
        return dict(zip(given, scalars, strict=True)) | {
            _index(op): scalar_of(op.result).convert(uniform(implied[_index(op)]))
            for op in self._loads
            if _index(op) in implied
        }

    def imported_as(self, function: Function) -> Function:
        """The function that was made of it, behind its own signature, if that is what it is."""
        names = [argument_name(each) or "" for each in function.parameters]
        count, known = len(self._buffers), {f"push constant {_index(op)}" for op in self._loads}
        is_import = len(names) >= count and known.issuperset(names[count:])
        types = ([each.type for each in x.parameters[:count]] for x in (self, function))
        return (
            _Imported(function.op, self) if is_import and next(types) == next(types) else function
        )

    def call(self, threads: Threads, arguments: Sequence[Value]) -> Sequence[Value]:
        count = len(self._buffers)
        constants = self.push_constants([x.sizes for x in arguments[:count]], arguments[count:])
        threads.state[INTERFACE] = dict(zip(self._buffers, arguments, strict=False)) | {
            op: constants[_index(op)] for op in self._loads
        }
        return super().call(threads, ())

    @cached_property
    def _subspans(self) -> list[InterfaceBindingSubspanOp]:
        ops = [op for op in self.op.walk() if isinstance(op, InterfaceBindingSubspanOp)]
        return sorted(ops, key=lambda op: op.position)

    @cached_property
    def _buffers(self) -> list[InterfaceBindingSubspanOp | arith.ConstantOp]:
        constants = (op for op in self.op.walk() if isinstance(op, arith.ConstantOp))
        return [*self._subspans, *(op for op in constants if lacks_data(op.value))]

    @cached_property
    def _loads(self) -> list[InterfaceConstantLoadOp]:
        return [op for op in self.op.walk() if isinstance(op, InterfaceConstantLoadOp)]

    def _implied_constants(self, shapes: Sequence[Sequence[int]]) -> dict[int, int]:
        """An array starts at its subspan's offset, which is therefore taken to be 0."""
        offsets = [(op.byte_offset, 0) for op in self._subspans if op.byte_offset is not None]
        sizes = [
            pair
            for op, shape in zip(self._subspans, shapes, strict=True)
            for pair in zip(op.dynamic_dims, dynamic_sizes(op.result, shape), strict=True)
        ]
        return dict(each for pair in (*offsets, *reversed(sizes)) for each in _solve(*pair))


@dataclass(frozen=True)
class _Imported(Function):
    """It takes the push constants that it computes with, be they sizes or not."""

    source: Dispatch

    @property
    def parameters(self) -> Sequence[BlockArgument]:
        return self.source.parameters

    def call(self, threads: Threads, arguments: Sequence[Value]) -> Sequence[Value]:
        buffers, own = [x for x in arguments if isinstance(x, MemRef)], Function(self.op)
        constants = self.source.push_constants(
            [x.shape(threads) for x in buffers], arguments[len(buffers) :]
        )
        by_name = {f"push constant {number}": value for number, value in constants.items()}
        names = (argument_name(each) or "" for each in own.parameters[len(buffers) :])
        return own.call(threads, [*buffers, *(by_name[name] for name in names)])


def dynamic_sizes(value: SSAValue, shape: Sequence[int]) -> list[int]:
    return [
        size
        for size, static in zip(shape, static_shape(value), strict=True)
        if static == DYNAMIC_INDEX
    ]


def _solve(value: SSAValue, number: int) -> Iterator[tuple[int, int]]:
    """The push constants that make the value this number. IREE joins 64 bits from two of them."""
    pending = {value: number}
    while pending:
        value, number = pending.popitem()
        op = value.owner
        if isinstance(op, InterfaceConstantLoadOp):
            yield _index(op), number
        elif isinstance(op, arith.ShLIOp):
            pending[op.lhs] = 0
        elif isinstance(value, OpResult) and isinstance(op, AssumeIntOp):
            pending[op.inputs[value.index]] = number
        elif isinstance(value, OpResult) and value.op.name in _KEEP_A_SIZE:
            pending |= dict.fromkeys(value.op.operands, number)


def _index(op: object) -> int:
    assert isinstance(op, InterfaceConstantLoadOp)
    return op.index.value.data
