"""The body of a function in LLVM's text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count
from typing import Any, cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import IntegerAttr, VectorType, i32
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue

from xgpu.conversions.to_llvm.types import address_space_of
from xgpu.dialects import rocdl
from xgpu.dialects.llvm import (
    AtomicRMWOp,
    ConstantRangeAttr,
    ConstrainedFPTruncOp,
    ExtractElementOp,
    FenceOp,
    IntrinsicOp,
    MaskedLoadOp,
    PoisonOp,
    no_wrap_flags,
)
from xgpu.dialects.loop_hints import ROLLED
from xgpu.targets.device_code import not_lowered
from xgpu.targets.llvm_ir.syntax import constant_text, global_name, quoted, type_text
from xgpu.xdsl_extras.constants import wrapped_integer
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.refusals import Unsupported

ROLLED_LOOP = "!llvm.loop !1"
"""The module defines that node."""

# What LLVM writes in place, as an operand.
_KEYWORDS = {
    PoisonOp.name: "poison",
    llvm.UndefOp.name: "undef",
    llvm.ZeroOp.name: "zeroinitializer",
}
_INLINE = {*_KEYWORDS, llvm.ConstantOp.name, llvm.AddressOfOp.name}

_BINARY = (
    llvm.AbstractFloatArithOp
    | llvm.ArithmeticBinOpDisjoint
    | llvm.ArithmeticBinOperation
    | llvm.ArithmeticBinOpExact
    | llvm.ArithmeticBinOpOverflow
)
_CASTS = (
    llvm.GenericCastOp
    | llvm.IntegerConversionOp
    | llvm.IntegerConversionOpNNeg
    | llvm.IntegerConversionOpOverflow
    | llvm.IntToPtrOp
    | llvm.PtrToIntOp
)
_OPERANDS_IN_ORDER = (
    llvm.FNegOp | llvm.InsertElementOp | llvm.SelectOp | llvm.UnreachableOp | ExtractElementOp
)
_UNIT_FLAGS = {
    "isExact": "exact",
    "isDisjoint": "disjoint",
    "nonNeg": "nneg",
    "volatile_": "volatile",
}
_VOID = llvm.LLVMVoidType()


def _only_member(op: Operation) -> Attribute | None:
    """Where MLIR has an intrinsic return a struct of one member, LLVM has it return the member."""
    match op.result_types:
        case [llvm.LLVMStructType(types=members)] if len(members) == 1:
            return members.data[0]
        case _:
            return None


def _flags(op: Operation) -> str:
    flags: list[str] = []
    for name, value in op.properties.items():
        if name == "overflowFlags" and isinstance(value, IntegerAttr):
            value = llvm.OverflowAttr.from_int(value.value.data)
        if isinstance(value, llvm.FastMathAttr | llvm.OverflowAttr):
            flags += sorted(value.data)
        elif name in _UNIT_FLAGS:
            flags.append(_UNIT_FLAGS[name])
    return "".join(f" {flag}" for flag in flags)


def align(alignment: IntegerAttr | None) -> str:
    return f", align {alignment.value.data}" if alignment and alignment.value.data else ""


class BodyWriter:
    """Block arguments become phis. `symbol` spells a symbol of the function's module."""

    def __init__(self, function: llvm.FuncOp, symbol: Callable[[str], str]):
        self._function = function
        self._symbol = symbol
        self._names: dict[SSAValue, str] = {}
        self._typed_names: dict[SSAValue, str] = {}
        self._numbers = count()
        self._labels = {block: f"bb{index}" for index, block in enumerate(function.body.blocks)}
        self._incoming: dict[Block, list[tuple[str, Sequence[SSAValue]]]] = defaultdict(list)

    def name(self, value: SSAValue) -> str:
        if (name := self._names.get(value)) is None:
            name = self._names[value] = self._spelled(value)
        return name

    def lines(self) -> Iterator[str]:
        bodies = {block: list(self._statements(block)) for block in self._labels}
        for index, (block, statements) in enumerate(bodies.items()):
            yield f"{self._labels[block]}:"
            for argument in block.args if index else ():
                yield f"  {self.name(argument)} = {self._phi(argument.type, block, argument.index)}"
            yield from statements

    def _phi(self, type: Attribute, block: Block, index: int) -> str:
        edges = [f"[ {self.name(values[index])}, %{at} ]" for at, values in self._incoming[block]]
        return (
            f"phi {type_text(type)} {', '.join(edges)}"
            if edges
            else f"freeze {type_text(type)} poison"
        )

    def _spelled(self, value: SSAValue) -> str:
        match value.op if isinstance(value, OpResult) else None:
            case llvm.ConstantOp() as op:
                return constant_text(op.value, value.type)
            case llvm.AddressOfOp() as op:
                return self._symbol(op.global_name.string_value())
            case Operation() as op if op.name in _KEYWORDS:
                return _KEYWORDS[op.name]
            case _:
                return f"%v{len(self._names)}"

    def _typed(self, *values: SSAValue | IntegerAttr) -> str:
        return ", ".join([self._with_type(value) for value in values])

    def _with_type(self, value: SSAValue | IntegerAttr) -> str:
        if not isinstance(value, SSAValue):
            return f"{type_text(value.type)} {constant_text(value, value.type)}"
        if (text := self._typed_names.get(value)) is None:
            text = self._typed_names[value] = f"{type_text(value.type)} {self.name(value)}"
        return text

    def _statements(self, block: Block) -> Iterator[str]:
        for op in block.ops:
            if op.name in _INLINE:
                continue
            try:
                for line in self._expansion(op):
                    yield f"  {line}"
            except Unsupported as reason:
                raise LocatedError.at(op, f"'{op.name}' has no LLVM IR: {reason}") from None

    def _expansion(self, op: Operation) -> Iterator[str]:
        name = self.name(op.results[0]) if op.results else None
        match op:
            case _ if hasattr(op, "assembly"):  # An `nvvm.AssemblyOp`, which is slow to import.
                from xgpu.targets.llvm_ir.inline_ptx import assembly_lines

                label = name or f"%a{next(self._numbers)}"
                yield from assembly_lines(cast(Any, op), label, self.name)
            case rocdl.BarrierOp():
                yield 'fence syncscope("workgroup") release'
                yield "call void @llvm.amdgcn.s.barrier()"
                yield 'fence syncscope("workgroup") acquire'
            case rocdl.LaunchSizeOp(FIELD=(offset, type)):
                pointer = "ptr addrspace(4)"
                yield f"{name}.all = call {pointer} {global_name(op.intrinsic().name)}()"
                yield f"{name}.at = getelementptr i8, {pointer} {name}.all, i32 {offset}"
                yield f"{name}.field = load {type}, {pointer} {name}.at"
                yield f"{name} = {'bitcast' if type == i32 else 'zext'} {type} {name}.field to i32"
            case rocdl.ROCDLOp() if not name and (dropped := op.intrinsic().dropped):
                yield f"%a{next(self._numbers)} = {self._call(op, dropped)}"
            case IntrinsicOp() if (only := _only_member(op)) is not None:
                struct = type_text(op.results[0].type)
                yield f"{name}.0 = {self._call(op, only)}"
                yield f"{name} = insertvalue {struct} poison, {type_text(only)} {name}.0, 0"
            case _:
                text = self._instruction(op)
                yield f"{name} = {text}" if name else text

    def _instruction(self, op: Operation) -> str:
        head = op.name.removeprefix("llvm.") + _flags(op)
        match op:
            case _ if isinstance(op, _BINARY):
                return f"{head} {self._with_type(op.operands[0])}, {self.name(op.operands[1])}"
            case llvm.ExtractValueOp() | llvm.InsertValueOp():
                position = ", ".join(map(str, op.position.get_values()))
                return f"{head} {self._typed(*op.operands)}, {position}"
            case _ if isinstance(op, _OPERANDS_IN_ORDER):
                return f"{head} {self._typed(*op.operands)}".rstrip()
            case _ if isinstance(op, _CASTS):
                return f"{head} {self._typed(*op.operands)} to {type_text(op.results[0].type)}"
            case llvm.ICmpOp() | llvm.FCmpOp():
                names = (
                    llvm.ICmpPredicateFlag
                    if isinstance(op, llvm.ICmpOp)
                    else llvm.FCmpPredicateFlag
                )
                predicate = names.from_int(op.predicate.value.data).removeprefix("_")
                return f"{head} {predicate} {self._typed(op.lhs)}, {self.name(op.rhs)}"
            case llvm.ShuffleVectorOp():
                picks = [f"i32 {pick if pick >= 0 else 'poison'}" for pick in op.mask.get_values()]
                mask = f"{type_text(VectorType(i32, [len(picks)]))} <{', '.join(picks)}>"
                return f"{head} {self._typed(*op.operands)}, {mask}"
            case llvm.BrOp():
                hint = f", {ROLLED_LOOP}" if ROLLED in op.attributes else ""
                return f"br {self._edge(op, op.successor, op.arguments)}{hint}"
            case llvm.CondBrOp():
                return self._conditional_branch(op)
            case llvm.ReturnOp():
                return f"ret {self._typed(*op.operands) or 'void'}"
            case _:
                return self._memory_access(op, head) or self._call(op, *op.result_types)

    def _edge(self, op: Operation, target: Block, values: Sequence[SSAValue], via: str = "") -> str:
        assert op.parent is not None
        self._incoming[target].append((via or self._labels[op.parent], values))
        return f"label %{self._labels[target]}"

    def _conditional_branch(self, op: llvm.CondBrOp) -> str:
        start = f"br {self._typed(op.cond)}, {self._edge(op, op.then_block, op.then_arguments)}"
        if op.then_block is not op.else_block:
            return f"{start}, {self._edge(op, op.else_block, op.else_arguments)}"
        # A phi tells edges apart by the block that they leave.
        via = f"{self._labels[op.else_block]}.{len(self._incoming[op.else_block])}"
        edge = self._edge(op, op.else_block, op.else_arguments, via)
        return f"{start}, label %{via}\n{via}:\n  br {edge}"

    def _memory_access(self, op: Operation, head: str) -> str | None:
        match op:
            case llvm.GEPOp():
                dynamic = iter(op.ssa_indices)
                indices = [
                    next(dynamic) if index == llvm.GEP_USE_SSA_VAL else wrapped_integer(index, i32)
                    for index in op.rawConstantIndices.get_values()
                ]
                head = " ".join([head, *no_wrap_flags(op)])
                return f"{head} {type_text(op.elem_type)}, {self._typed(op.ptr, *indices)}"
            case llvm.AllocaOp():
                space = f", addrspace({address_space_of(op.res.type)})"
                count = self._typed(op.size)
                return f"{head} {type_text(op.elem_type)}, {count}{align(op.alignment)}{space}"
            case llvm.LoadOp() | llvm.StoreOp():
                operands = ", ".join([*map(type_text, op.result_types), self._typed(*op.operands)])
                if op.ordering and op.ordering.value.data:
                    head = head.replace(" ", " atomic ", 1) if " " in head else f"{head} atomic"
                    operands += f" {llvm.ATOMIC_ORDERING_KEYWORDS[op.ordering.value.data]}"
                return f"{head} {operands}{align(op.alignment)}"
            case FenceOp():
                scope = f" syncscope({quoted(op.syncscope.data)})" if op.syncscope else ""
                return f"{head}{scope} {llvm.ATOMIC_ORDERING_KEYWORDS[op.ordering.value.data]}"
            case AtomicRMWOp():
                ordering = llvm.ATOMIC_ORDERING_KEYWORDS[op.ordering.value.data]
                return f"{head} {op.operation.lstrip('_')} {self._typed(*op.operands)} {ordering}"
            case _:
                return None

    def _call(self, op: Operation, returned: Attribute = _VOID) -> str:
        callee, arguments = self._callee(op)
        bounds = op.properties.get("range")
        result = type_text(returned)
        if isinstance(bounds, ConstantRangeAttr):
            result = (
                f"range({result} {bounds.lower.value.data}, {bounds.upper.value.data}) {result}"
            )
        return f"call{_flags(op)} {result} {callee}({', '.join(arguments)})"

    def _callee(self, op: Operation) -> tuple[str, Iterable[str]]:
        """LLVM declares an intrinsic, and adds its type suffixes, when it reads a call of it."""
        match op:
            case MaskedLoadOp() | llvm.MaskedStoreOp():
                pointer = f"{type_text(op.data.type)} align {op.alignment.value.data} "
                arguments = [pointer + self.name(op.data), self._typed(op.mask)]
                if isinstance(op, llvm.MaskedStoreOp):
                    return "@llvm.masked.store", [self._typed(op.value), *arguments]
                others = op.pass_thru and self._typed(op.pass_thru)
                return "@llvm.masked.load", [
                    *arguments,
                    others or f"{type_text(op.res.type)} poison",
                ]
            case IntrinsicOp():
                call = op.intrinsic()
                return global_name(call.name), map(self._typed, call.arguments)
            case llvm.CallIntrinsicOp():
                callee = global_name(op.intrin.data)
            case llvm.CallOp() if op.callee is not None and op.var_callee_type is None:
                callee = self._symbol(op.callee.string_value())
            case llvm.InlineAsmOp():
                effects = "sideeffect " if op.has_side_effects else ""
                callee = f"asm {effects}{quoted(op.asm_string.data)}, {quoted(op.constraints.data)}"
            case ConstrainedFPTruncOp():
                raise Unsupported("rounding modes are not supported")
            case _ if op.name.startswith("llvm.intr."):
                callee = "@" + op.name.replace(".intr.", ".")
            case llvm.CallOp():
                raise Unsupported("indirect and variadic calls are not supported")
            case _:
                raise not_lowered(op)
        return callee, map(self._typed, op.operands)
