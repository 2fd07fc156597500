"""Which buffer holds each tensor, and whether it may be overwritten."""

from abc import ABC
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import memref, scf, tensor
from xdsl.dialects.builtin import MemRefType, NoneAttr, TensorType, UnitAttr, UnrankedTensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.pattern_rewriter import RewritePattern
from xdsl.rewriter import InsertPoint

from xgpu.analysis.linalg.accesses import Memory
from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.lifetimes import RESHAPES, Lifetimes
from xgpu.analysis.linalg.programs import DISPATCH, is_tensor
from xgpu.dialects.linalg import shape_of
from xgpu.dialects.scf import ExecuteRegionOp
from xgpu.transforms.linalg.builder import GenericBuilder
from xgpu.transforms.linalg.sizes import Size, Sizes, dynamic_sizes, with_static
from xgpu.transforms.linalg.views import is_row_major, materialize, to_tensor, type_of
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.signatures import new_value, set_values, values_of
from xgpu.xdsl_extras.symbols import SymbolNames


class Buffers:
    def __init__(self, function: FuncOp):
        self.function, self.lifetimes = function, Lifetimes(function)
        self.sizes, self.names = Sizes(), SymbolNames()
        self.readers = defaultdict[Memory, list[SSAValue]](list)
        """The tensors that lie in the program's own buffers, and so must not be overwritten."""
        self.done = set[Operation]()
        """The writes to a buffer that a dispatch has made itself."""
        self._buffers: dict[SSAValue, SSAValue] = {}
        self._owned = set[SSAValue]()
        self._replaced: list[Operation] = []

    def of(self, value: SSAValue) -> SSAValue:
        """To read from. An empty tensor gets one only now, since most just state a shape."""
        if value not in self._buffers and isinstance(op := value.owner, tensor.EmptyOp):
            b = Builder(InsertPoint.before(op))
            self._buffers[value] = allocate(b, op, value.type, with_static(value, op.operands))
        return self._buffers[value]

    def place(self, value: SSAValue, buffer: SSAValue, *, is_owned: bool = False) -> None:
        """An owned buffer holds this tensor, its views and nothing else."""
        self._buffers[value], buffer.name_hint = buffer, buffer.name_hint or value.name_hint
        if is_owned:
            self._owned.add(value)

    def take(self, b: Builder, user: Operation, value: SSAValue) -> SSAValue:
        """A row-major buffer with the tensor's elements, which the user may keep or overwrite."""
        whole, source = value, self.lifetimes.source_of(value)
        while isinstance(whole.owner, RESHAPES):
            whole = whole.owner.operands[0]
        if isinstance(whole.owner, tensor.EmptyOp):
            if value is whole:
                return allocate(b, user, value.type, with_static(value, whole.owner.operands))
            return allocate(b, user, value.type, self.sizes.all(self.of(value)))
        home = whole.op.parent if isinstance(whole, OpResult) else whole.owner
        is_last = self.lifetimes.last_use(source) == self.lifetimes.time[user]
        is_free = is_last and home is user.parent and not self._is_also_read(user, source)
        if whole in self._owned and is_free:
            self._owned.remove(whole)
            return self.of(value)
        return self.copied(b, user, self.of(value))

    def copied(self, b: Builder, user: Operation, buffer: SSAValue) -> SSAValue:
        type = type_of(buffer)
        new = allocate(b, user, TensorType(type.element_type, type.shape), self.sizes.all(buffer))
        self.copy(b, buffer, new)
        return new

    def copy(self, b: Builder, source: SSAValue, target: SSAValue) -> None:
        """The two do not overlap."""
        if 0 in shape_of(source) or 0 in shape_of(target):
            return
        if not (is_row_major(source) and is_row_major(target)):
            inside = Builder(InsertPoint.at_end(block := Block()))
            generic = GenericBuilder(inside, self.sizes.all(source))
            copy = generic.result(generic.read(to_tensor(inside, source), generic.point))
            if Generic.of(copy.owner):
                materialize(inside, copy, target)
                insert_dispatch(b, block)
                return
            block.drop_all_references()
        b.insert(memref.CopyOp.create(operands=[source, target]))

    def retype(self, owner: Block | Operation, *, is_owned: bool = True) -> None:
        """Gives it a buffer in the place of each tensor among its arguments or results."""
        op = owner if isinstance(owner, Operation) else cast(Operation, owner.parent_op())
        values = list(values_of(owner))
        for place, old in enumerate(values):
            if is_tensor(old):
                values[place] = new_value(owner, buffer_type(op, old.type))
                self.place(old, values[place], is_owned=is_owned)
        set_values(owner, values)

    def replaced(self, op: Operation) -> None:
        """It stays until the end, since later decisions still look at it."""
        self._replaced.append(op)

    def erase_replaced(self) -> None:
        for op in self._replaced:
            op.detach()
            op.drop_all_references()

    def _is_also_read(self, user: Operation, source: SSAValue) -> bool:
        """By an op that writes while it reads."""
        if user.dialect_name() not in ("linalg", "tensor"):
            return False
        values = (value for op in user.walk() for value in op.operands)
        return sum(self.lifetimes.source_of(value) is source for value in values) > 1


@dataclass
class BufferPattern(RewritePattern, ABC):
    buffers: Buffers


def buffer_type(op: Operation, type: Attribute) -> Attribute:
    if isinstance(type, UnrankedTensorType):
        raise LocatedError.at(op, f"cannot compile a '{type}': its rank is not known")
    if not isinstance(type, TensorType):
        return type
    if not isinstance(type.encoding, NoneAttr):
        raise LocatedError.at(op, f"cannot compile a '{type}': it has an encoding")
    return MemRefType(type.element_type, type.shape)


def allocate(b: Builder, op: Operation, like: Attribute, sizes: Sequence[Size]) -> SSAValue:
    type = cast(MemRefType, buffer_type(op, like))
    return b.insert(memref.AllocOp(dynamic_sizes(b, type, sizes), [], type)).memref


def insert_dispatch(b: Builder, body: Block) -> None:
    body.add_op(scf.YieldOp())
    op = ExecuteRegionOp([], Region(body))
    op.attributes[DISPATCH] = UnitAttr()
    b.insert(op)
