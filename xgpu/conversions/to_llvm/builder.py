"""Builds ops of the llvm dialect, one after another."""

from __future__ import annotations

from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, reduce
from itertools import islice
from typing import Any, TypeVar, cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import (
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    StringAttr,
    VectorType,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue

from xgpu.conversions.to_llvm.types import (
    Float,
    address_space_of,
    element_bits,
    member_types,
    pointer_type,
)
from xgpu.dialects.llvm import (
    AddrSpaceCastOp,
    ConstantOp,
    ExtractElementOp,
    FCmpOp,
    PoisonOp,
    SelectOp,
    TrapOp,
)
from xgpu.xdsl_extras.constants import wrapped_integer
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.shapes import element_type_of, with_element_type

_OpT = TypeVar("_OpT", bound=Operation)
_INDEX = IndexType()
_NO_FLAGS = IntegerAttr(0, i32)


class _Unassembled(SSAValue):
    """A struct, array or vector that is put together only if an op needs it whole."""

    def __init__(self, type: Attribute, members: Sequence[SSAValue]):
        super().__init__(type)
        self.members = members

    @property
    def owner(self) -> Operation | Block:
        return self.members[0].owner


@lru_cache(maxsize=1024)
def _array(type: IntegerType, *indices: int) -> DenseArrayBase:
    """Building an attribute verifies it, which costs as much as building the op."""
    return DenseArrayBase.from_list(type, indices)


class LLVMBuilder:
    """Appends ops to `block`, giving each the source position of `origin`.

    Without `simplify` it builds exactly what it is asked for, as MLIR's conversions do. With
    it, equal pure ops are built once, and aggregates are assembled only where needed whole.
    Building ops is most of what a lowering costs.
    """

    def __init__(self, block: Block, origin: Operation, index_type: IntegerType, simplify: bool):
        self.block = self.entry = block
        self.origin = origin
        self.index_type = index_type
        self.simplify = simplify
        self._available: dict[Hashable, SSAValue] = {}
        self._hoisted: dict[Hashable, SSAValue] = {}
        self._last_hoisted: Operation | None = None
        self._pure_ops: list[Operation] = []

    def emit(self, op: _OpT) -> _OpT:
        """Appends an op, which may have side effects."""
        if any(isinstance(operand, _Unassembled) for operand in op.operands):
            op.operands = [self._assembled(operand) for operand in op.operands]
        return self._append(op)

    def _append(self, op: _OpT) -> _OpT:
        self.block.add_op(op)
        inherit_span(op, self.origin)
        return op

    def hoist(self, op: _OpT) -> _OpT:
        """Puts an op at the start of the function, after those hoisted before it."""
        following = self._last_hoisted.next_op if self._last_hoisted else self.entry.first_op
        if following is None:
            self.entry.add_op(op)
        else:
            self.entry.insert_op_before(op, following)
        self._last_hoisted = op
        inherit_span(op, self.origin)
        return op

    def pure(
        self,
        op_class: type[Operation],
        *operands: SSAValue,
        type: Attribute | None = None,
        **properties: Attribute,
    ) -> SSAValue:
        """The result of an op without side effects; by default of its first operand's type."""
        type = operands[0].type if type is None else type
        key = (op_class, operands, type, *properties.items())
        if self.simplify and (known := self._available.get(key)) is not None:
            return known
        assembled = [self._assembled(operand) for operand in operands]
        op = op_class.create(operands=assembled, result_types=[type], properties=properties)
        (result,) = self._append(op).results
        if self.simplify:
            self._available[key] = result
            self._pure_ops.append(op)
        return result

    @contextmanager
    def conditional(self) -> Generator[None]:
        """Marks code that may be skipped, so that later code does not reuse its results."""
        count = len(self._available)
        yield
        while len(self._available) > count:
            self._available.popitem()

    def erase_unused(self) -> None:
        for op in reversed(self._pure_ops):
            if self.simplify and op.results[0].first_use is None:
                cast(Block, op.parent).erase_op(op)

    # Constants

    def literal(self, attribute: Attribute, type: Attribute, *, hoist: bool = False) -> SSAValue:
        if not (hoist or self.simplify):
            return self.emit(ConstantOp(attribute, type)).result
        # 0.0 and -0.0 are equal, and differ in print.
        key = (attribute, type, isinstance(attribute, FloatAttr) and str(attribute.value.data))
        if key not in self._hoisted:
            op = ConstantOp.create(properties={"value": attribute}, result_types=[type])
            self._hoisted[key] = self.hoist(op).result
            self._pure_ops.append(op)
        return self._hoisted[key]

    def constant(self, value: float, type: Attribute) -> SSAValue:
        """A scalar, or a row of equal elements."""
        # Making its attribute takes far longer than finding it. 0.0 and -0.0 differ only in print.
        if (known := self._hoisted.get(key := (repr(value), type))) is None:
            known = self._constant(value, type)
            if self.simplify and isinstance(known.owner, ConstantOp):
                self._hoisted[key] = known
        return known

    def _constant(self, value: float, type: Attribute) -> SSAValue:
        if isinstance(type, VectorType):
            if element_bits(type) > 64:  # A dense attribute cannot hold it.
                return self.splat(self.constant(value, type.element_type), type)
            return self.constant_row([value], type)
        if isinstance(type, Float):
            return self.literal(FloatAttr(value, type), type)
        integer_type = cast(IntegerType, type)
        return self.literal(wrapped_integer(int(value), integer_type), type)

    def constant_row(self, values: Sequence[float], type: VectorType) -> SSAValue:
        return self.literal(DenseIntOrFPElementsAttr.from_list(cast(Any, type), values), type)

    def index(self, value: int | SSAValue) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        return self.literal(wrapped_integer(value, _INDEX), self.index_type)

    def poison(self, type: Attribute) -> SSAValue:
        return self.pure(PoisonOp, type=type)

    # Arithmetic

    def add(self, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.pure(llvm.AddOp, a, b)

    def icmp(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        code = IntegerAttr(llvm.ICmpPredicateFlag(predicate).to_int(), i64)
        return self.pure(llvm.ICmpOp, a, b, type=with_element_type(a.type, i1), predicate=code)

    def fcmp(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        code = IntegerAttr(llvm.FCmpPredicateFlag(predicate).to_int(), i64)
        return self.pure(FCmpOp, a, b, type=with_element_type(a.type, i1), predicate=code)

    def select(self, condition: SSAValue, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.pure(SelectOp, condition, a, b, type=a.type)

    def select_rows(self, condition: SSAValue, a: SSAValue, b: SSAValue) -> SSAValue:
        """A choice by one i1, made for each row so that the arrays need no assembling."""
        pairs = zip(self.rows(a), self.rows(b), strict=True)
        return self.from_rows(a.type, (self.select(condition, x, y) for x, y in pairs))

    def all_of(self, conditions: Iterable[SSAValue | None]) -> SSAValue | None:
        """The conjunction of conditions. None is one that always holds."""
        present = [condition for condition in conditions if condition is not None]
        return reduce(lambda x, y: self.pure(llvm.AndOp, x, y), present) if present else None

    def bitcast(self, value: SSAValue, type: Attribute) -> SSAValue:
        if self.simplify and isinstance(value, OpResult) and isinstance(value.op, llvm.BitcastOp):
            value = value.op.arg
        return value if value.type == type else self.pure(llvm.BitcastOp, value, type=type)

    def resize(self, value: SSAValue, type: Attribute, *, signed: bool = True) -> SSAValue:
        """Extends or truncates integers or floats to `type`."""
        if value.type == type:
            return value
        if isinstance(type, llvm.LLVMArrayType):
            parts = (self.resize(part, type.type, signed=signed) for part in self.members(value))
            return self.aggregate(type, parts)
        widens = element_bits(type) > element_bits(value.type)
        if isinstance(element_type_of(type), Float):
            return self.pure(llvm.FPExtOp if widens else llvm.FPTruncOp, value, type=type)
        extend = llvm.SExtOp if signed else llvm.ZExtOp
        return self.pure(extend if widens else llvm.TruncOp, value, type=type)

    # Pointers

    def advance(self, pointer: SSAValue, count: int | SSAValue, element: Attribute) -> SSAValue:
        """The address `count` elements past `pointer`."""
        if isinstance(count, int) and count == 0:
            return pointer
        is_immediate = isinstance(count, int) and abs(count) < 2**28
        immediate = cast(int, count) if is_immediate else llvm.GEP_USE_SSA_VAL
        return self.pure(
            llvm.GEPOp,
            *([pointer] if is_immediate else [pointer, self.index(count)]),
            elem_type=element,
            noWrapFlags=_NO_FLAGS,
            rawConstantIndices=_array(i32, immediate),
        )

    def in_address_space(self, pointer: SSAValue, address_space: int) -> SSAValue:
        if address_space_of(pointer.type) == address_space:
            return pointer
        return self.pure(AddrSpaceCastOp, pointer, type=pointer_type(address_space))

    # Structs, arrays and one-dimensional vectors

    def aggregate(self, type: Attribute, members: Iterable[SSAValue]) -> SSAValue:
        if self.simplify and member_types(type):
            return _Unassembled(type, list(members))
        return self._assemble(type, members)

    def member(self, value: SSAValue, *position: int) -> SSAValue:
        while position and isinstance(value, _Unassembled):
            value, position = value.members[position[0]], position[1:]
        if not position:
            return value
        if isinstance(value.type, VectorType):
            index = self.constant(position[0], i32)
            return self.pure(ExtractElementOp, value, index, type=value.type.element_type)
        type = value.type
        for index in position:
            type = type.type if isinstance(type, llvm.LLVMArrayType) else member_types(type)[index]
        return self.pure(llvm.ExtractValueOp, value, type=type, position=_array(i64, *position))

    def members(self, value: SSAValue) -> Sequence[SSAValue]:
        if isinstance(value, _Unassembled):
            return value.members
        return [self.member(value, index) for index in range(len(member_types(value.type)))]

    def with_member(self, value: SSAValue, member: SSAValue, *position: int) -> SSAValue:
        """A copy of `value` in which one member is replaced."""
        if not position:
            return member
        if not self.simplify:
            return self._insert(value, member, position)
        members = list(self.members(value))
        members[position[0]] = self.with_member(members[position[0]], member, *position[1:])
        return _Unassembled(value.type, members)

    def splat(self, scalar: SSAValue, type: Attribute) -> SSAValue:
        """`scalar` in every element of a row, or as it is if `type` is not a vector."""
        if not isinstance(type, VectorType):
            return scalar
        first = self._insert(self.poison(type), scalar, [0])
        return self.shuffle(first, first, [0] * type.element_count())

    def shuffle(self, a: SSAValue, b: SSAValue, picks: Sequence[int]) -> SSAValue:
        type = VectorType(cast(VectorType, a.type).element_type, [len(picks)])
        mask = _array(i32, *picks)
        return self.pure(llvm.ShuffleVectorOp, a, b, type=type, mask=mask)

    def is_assembled(self, value: SSAValue) -> bool:
        return not isinstance(value, _Unassembled)

    def rows(self, value: SSAValue) -> Sequence[SSAValue]:
        """The rows of a converted vector, in order. A scalar is its own row."""
        if not isinstance(value.type, llvm.LLVMArrayType):
            return [value]
        return [row for member in self.members(value) for row in self.rows(member)]

    def from_rows(self, type: Attribute, rows: Iterable[SSAValue]) -> SSAValue:
        rows = iter(rows)
        if not isinstance(type, llvm.LLVMArrayType):
            return next(rows)
        return self.aggregate(type, (self.from_rows(part, rows) for part in member_types(type)))

    def elements(self, value: SSAValue) -> Sequence[SSAValue]:
        """The scalars of a converted vector, in order."""
        if not isinstance(value.type, llvm.LLVMArrayType | VectorType):
            return [value]
        return [element for row in self.rows(value) for element in self.members(row)]

    def from_elements(self, type: Attribute, elements: Iterable[SSAValue]) -> SSAValue:
        elements = iter(elements)
        if not isinstance(type, llvm.LLVMArrayType | VectorType):
            return next(elements)
        parts = (self.from_elements(part, elements) for part in member_types(type))
        return self.aggregate(type, parts)

    def _assembled(self, value: SSAValue) -> SSAValue:
        if not isinstance(value, _Unassembled):
            return value
        if (known := self._available.get(value)) is None:
            known = self._available[value] = self._assemble(value.type, value.members)
        return known

    def _assemble(self, type: Attribute, members: Iterable[SSAValue]) -> SSAValue:
        if isinstance(type, VectorType) and (n := type.element_count()) > 32 and n % 2 == 0:
            # LLVM's time grows with the square of a chain of insertions.
            half, members = VectorType(type.element_type, [n // 2]), iter(members)
            low, high = (self._assemble(half, islice(members, n // 2)) for _ in range(2))
            return self.shuffle(low, high, range(n))
        whole = self.poison(type)
        for index, member in enumerate(members):
            whole = self._insert(whole, member, [index])
        return whole

    def _insert(self, whole: SSAValue, member: SSAValue, position: Sequence[int]) -> SSAValue:
        if isinstance(whole.type, VectorType):
            return self.pure(llvm.InsertElementOp, whole, member, self.constant(position[0], i32))
        return self.pure(llvm.InsertValueOp, whole, member, position=_array(i64, *position))

    # Control flow

    def trap_unless(self, condition: SSAValue, assertion: StringAttr | None = None) -> None:
        failed, passed = Block(), Block()
        self.branch_if(condition, passed, failed)
        self.enter(failed)
        self.emit(TrapOp.create(attributes={TrapOp.ASSERTION: assertion} if assertion else {}))
        self.emit(llvm.UnreachableOp())
        self.enter(passed)

    def new_block(self, types: Iterable[Attribute] = ()) -> tuple[Block, list[SSAValue]]:
        """A block that is not placed yet, and the values of `types` that branches pass to it."""
        types = list(types)
        block = Block(arg_types=[leaf for type in types for leaf in self._leaf_types(type)])
        arguments = iter(block.args)
        return block, [self._from_leaves(type, arguments) for type in types]

    def enter(self, block: Block) -> None:
        """Goes on in `block`, placing it after the current one if it is new."""
        if block.parent is None:
            assert self.block.parent is not None
            self.block.parent.insert_block_after(block, self.block)
        self.block = block

    def branch(self, block: Block, values: Iterable[SSAValue] = ()) -> Operation:
        self.emit(op := llvm.BrOp(block, *self._leaves(values)))
        return op

    def branch_if(
        self,
        condition: SSAValue,
        then: Block,
        otherwise: Block,
        then_values: Iterable[SSAValue] = (),
        otherwise_values: Iterable[SSAValue] = (),
    ) -> None:
        passed = self._leaves(then_values), self._leaves(otherwise_values)
        self.emit(llvm.CondBrOp(condition, then, passed[0], otherwise, passed[1]))

    def _is_split(self, type: Attribute) -> bool:
        """Whether a branch passes the members, since LLVM optimizes phis of aggregates badly."""
        is_aggregate = isinstance(type, llvm.LLVMStructType | llvm.LLVMArrayType)
        return self.simplify and is_aggregate and bool(member_types(type))

    def _leaf_types(self, type: Attribute) -> Sequence[Attribute]:
        if not self._is_split(type):
            return [type]
        return [leaf for member in member_types(type) for leaf in self._leaf_types(member)]

    def _leaves(self, values: Iterable[SSAValue]) -> list[SSAValue]:
        leaves: list[SSAValue] = []
        for value in values:
            leaves += self._leaves(self.members(value)) if self._is_split(value.type) else [value]
        return leaves

    def _from_leaves(self, type: Attribute, leaves: Iterator[SSAValue]) -> SSAValue:
        if not self._is_split(type):
            return next(leaves)
        return _Unassembled(type, [self._from_leaves(part, leaves) for part in member_types(type)])
