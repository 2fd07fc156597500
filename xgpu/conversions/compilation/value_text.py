"""Names the values of a host function as its caller knows them: by arguments and results."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count, islice

from xdsl.dialects import arith, func, memref
from xdsl.ir import BlockArgument, Operation, SSAValue

from xgpu.analysis.value_flow import ValueFlow
from xgpu.host.checking import ALLOCATIONS
from xgpu.host.liveness import is_buffer
from xgpu.host.program import CREATE_TENSOR_MAP, MULTIPROCESSOR_COUNT, Program
from xgpu.host.views import VIEW_OPS
from xgpu.xdsl_extras.constants import integer_constant

_MAX_DEPTH = 8
_MOST_CHOICES = 4
_FORMS = {
    "arith.addi": "({} + {})",
    "arith.subi": "({} - {})",
    "arith.muli": "({} * {})",
    **dict.fromkeys(("arith.divsi", "arith.divui", "arith.floordivsi"), "floor({} / {})"),
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui"), "ceil({} / {})"),
    **dict.fromkeys(("arith.minsi", "arith.minui"), "min({}, {})"),
    **dict.fromkeys(("arith.maxsi", "arith.maxui"), "max({}, {})"),
    **dict.fromkeys(("arith.index_cast", "arith.index_castui"), "{}"),
    **dict.fromkeys(("arith.shrsi", "arith.shrui"), "({} >> {})"),
    **dict.fromkeys(("arith.remsi", "arith.remui"), "({} mod {})"),
    MULTIPROCESSOR_COUNT: "multiprocessors",
}
_PARTS = ("memref.subview", "memref.view", "memref.reinterpret_cast")
_RESHAPES = ("memref.collapse_shape", "memref.expand_shape", "memref.transpose")


class ValueText:
    def __init__(self, program: Program):
        self._program, self._entry = program, program.function.body.blocks[0]
        self._temporaries = count()
        self._allocations: dict[SSAValue, str] = {}
        self._may_be: dict[SSAValue, str] = {}
        """The allocations that a branch, a loop or a call may hand on to be a result."""
        returns = (block.last_op for block in program.function.body.blocks)
        for end in (op for op in returns if isinstance(op, func.ReturnOp)):
            for position, value in enumerate(end.operands):
                for root, views in self._origins(value) if _is_buffer(value) else ():
                    if _is_allocated(root) and views.isdisjoint(_PARTS):
                        known = self._allocations if root is _viewed(value)[0] else self._may_be
                        known.setdefault(root, f"result {position}")

    def buffer(self, value: SSAValue) -> str:
        """Temporaries are numbered as they are first asked for."""
        origins = list(islice(self._origins(value), _MOST_CHOICES + 1))
        names = [
            "a view of " * bool(views & {*_PARTS, *_RESHAPES}) + self._name(root)
            for root, views in origins[:_MOST_CHOICES]
        ]
        return " or ".join([*dict.fromkeys(names), *["another"] * (len(origins) > _MOST_CHOICES)])

    def number(self, value: SSAValue, depth: int = _MAX_DEPTH) -> str:
        """A formula, with the name of what is not plain arithmetic."""
        op = value.owner
        if (constant := integer_constant(value)) is not None:
            return str(constant)
        if isinstance(op, arith.ConstantOp):
            return str(op.value).partition(" : ")[0]
        if isinstance(value, BlockArgument) and op is self._entry:
            return self._program.argument_names[value.index]
        if isinstance(op, memref.DimOp) and (dim := integer_constant(op.index)) is not None:
            return f"dim({self.buffer(op.source)}, {dim})"
        if isinstance(op, memref.LoadOp):
            return f"an element of {self.buffer(op.memref)}"
        if not (isinstance(op, Operation) and op.name in _FORMS and depth):
            return f"%{value.name_hint}" if value.name_hint else "?"
        form, operands = _FORMS[op.name], op.operands
        if (dividend := _rounded_up(op)) is not None:
            form, operands = _FORMS["arith.ceildivui"], (dividend, operands[1])
        texts = [self.number(each, depth - 1) for each in operands]
        if isinstance(op, arith.MuliOp) and isinstance(op.lhs.owner, arith.MuliOp):
            texts[0] = texts[0].removeprefix("(").removesuffix(")")
        return form.format(*texts)

    def _origins(self, value: SSAValue) -> Iterator[tuple[SSAValue, set[str]]]:
        """The buffers that it may be a view of, each with the names of the ops on the way."""
        pending, seen = [(value, set[str]())], {value}
        for each, outer in pending:
            root, views = _viewed(each)
            is_made = root.owner is self._entry or _is_allocated(root) or _is_constant(root)
            if is_made or not (sources := self._sources(root)):
                yield root, views | outer
            else:
                pending += [(x, views | outer) for x in sources if x not in seen]
                seen.update(sources)

    def _name(self, root: SSAValue) -> str:
        if isinstance(root, BlockArgument) and root.owner is self._entry:
            return self._program.argument_names[root.index]
        if _is_constant(root):
            op = root.owner
            return f"constant {op.name_}" if isinstance(op, memref.GetGlobalOp) else "a constant"
        if _is_allocated(root) and root not in self._allocations:
            later = f" (may be {self._may_be[root]})" if root in self._may_be else ""
            self._allocations[root] = f"temporary {next(self._temporaries)}{later}"
        return self._allocations.get(root, "?")

    def _sources(self, value: SSAValue) -> list[SSAValue]:
        """Of a buffer that a branch, a loop or a call hands on."""
        if isinstance(op := value.owner, arith.SelectOp):
            return [op.lhs, op.rhs]
        junction = self._flow.junction_of(value)
        return list(junction.sent) if junction else []

    @cached_property
    def _flow(self) -> ValueFlow:
        return ValueFlow(self._program.module)


def _viewed(value: SSAValue) -> tuple[SSAValue, set[str]]:
    """What it is a view of, and the names of the ops on the way."""
    views = set[str]()
    while isinstance(op := value.owner, Operation) and _is_buffer(value):
        if op.name not in (*VIEW_OPS, CREATE_TENSOR_MAP, "memref.assume_alignment"):
            break
        views.add(op.name)
        value = op.operands[0]
    return value, views


def _is_buffer(value: SSAValue) -> bool:
    return is_buffer(value.type)


def _is_constant(value: SSAValue) -> bool:
    return isinstance(value.owner, memref.GetGlobalOp | arith.ConstantOp)


def _is_allocated(value: SSAValue) -> bool:
    return isinstance(value.owner, Operation) and value.owner.name in ALLOCATIONS


def _rounded_up(op: Operation) -> SSAValue | None:
    """The x of `(x + n - 1) / n`."""
    if not (isinstance(op, arith.DivUIOp) and isinstance(total := op.lhs.owner, arith.AddiOp)):
        return None
    return total.lhs if integer_constant(total.rhs) == (integer_constant(op.rhs) or 0) - 1 else None
