"""Runs the ops of a host function. It computes numbers and views, and schedules the rest."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, cast

from xdsl.dialects import arith, cf, func, gpu, memref, scf
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from xgpu.dialects.gpu import launch_sizes
from xgpu.hardware.tensor_maps import GLOBAL_ALIGNMENT
from xgpu.host.arithmetic import SCALAR_OPS, evaluate
from xgpu.host.constants import constant_of, definition_of
from xgpu.host.errors import PlanError
from xgpu.host.plan import Address, Dim3, Launch, ScalarArgument, Storage
from xgpu.host.program import CREATE_TENSOR_MAP, MULTIPROCESSOR_COUNT, Program
from xgpu.host.scalars import (
    Number,
    as_type,
    bits_in,
    from_bytes,
    number_in,
)
from xgpu.host.schedule import Schedule, Steps
from xgpu.host.tensor_maps import mapped
from xgpu.host.views import VIEW_OPS, Layout, View, checked_sizes, filled, result_type
from xgpu.xdsl_extras.diagnostics import op_name
from xgpu.xdsl_extras.positions import locate, span_of
from xgpu.xdsl_extras.refusals import Unsupported
from xgpu.xdsl_extras.symbols import lookup_nearest

MAX_OPS = 2**19
MAX_DEPTH = 100
"""Of calls and of regions in regions."""

Value = Any
"""A `Number`, a `View`, a `ScalarArgument` that is not yet read, or None for a token."""


class _Jump(NamedTuple):
    block: Block
    arguments: Sequence[Value]


class Inputs(Protocol):
    """What a run depends on, besides the layouts of its buffers."""

    multiprocessors: int

    def scalar(self, position: int) -> Number:
        """An argument of the function."""
        ...

    def contents(self, steps: Steps) -> bytes:
        """Has the steps carried out, and returns what the last of them reads."""
        ...


Constants = dict[Attribute, Storage]
"""By their value. All plans of a program share them."""


class Interpreter:
    def __init__(self, program: Program, constants: Constants, inputs: Inputs):
        self.schedule = Schedule(program)
        self.constants, self.multiprocessors = constants, inputs.multiprocessors
        self._program, self._inputs = program, inputs
        self._values: dict[SSAValue, Value] = {}
        self._callers: list[tuple[Operation, dict[SSAValue, Value]]] = []
        self._ops = self._depth = 0

    def call(self, op: func.CallOp) -> Sequence[Value]:
        arguments = self.passed(op.operands)
        self._callers.append((op, self._values))
        self._values = {}
        results = self.run(cast(func.FuncOp, lookup_nearest(op, op.callee)).body, arguments)
        _, self._values = self._callers.pop()
        return results

    def load(self, op: memref.LoadOp, element: View) -> bytes:
        """Waits for the device, unless the buffer is a constant."""
        if (constant := element.base.storage.constant) is not None:
            self.schedule.access(element, is_written=False)
            return constant.read(element.byte_extent.start, len(element.byte_extent))
        if any(isinstance(step, Launch) for step in self.schedule.pending):
            self._ops = 0  # Kernels may steer a loop for as long as they need.
        self.schedule.read(element)
        frames, live = [*self._callers, (op, self._values)], self._program.live_buffers
        views = (values[x] for at, values in frames for x in live[at] if x in values)
        return self._inputs.contents(self.schedule.take([x.base.storage for x in views]))

    def run(self, region: Region, arguments: Sequence[Value] = ()) -> Sequence[Value]:
        """Returns the operands of the terminator that leaves the region."""
        if self._depth == MAX_DEPTH:
            raise Unsupported(f"nests calls and regions more than {MAX_DEPTH} deep")
        self._depth += 1
        outcome = _Jump(region.blocks[0], arguments) if region.blocks else ()
        while isinstance(outcome, _Jump):
            outcome = self._run_block(*outcome)
        self._depth -= 1
        return outcome

    def passed(self, values: Sequence[SSAValue]) -> list[Value]:
        """Scalar arguments stay unread, so that the plan does not depend on them."""
        return [self._values[value] for value in values]

    def read(self, *values: SSAValue) -> list[Value]:
        return [self.resolved(self._values[value]) for value in values]

    def resolved(self, value: Value) -> Value:
        return self._inputs.scalar(value.position) if isinstance(value, ScalarArgument) else value

    def expect(self, ops: int) -> None:
        if self._ops + ops > MAX_OPS:
            raise Unsupported(f"passes the limit of {MAX_OPS} ops on the host")

    def _run_block(self, block: Block, arguments: Sequence[Value]) -> Any:
        self._values.update(zip(block.args, arguments, strict=True))
        outcome = ()
        for op in block.ops:
            try:
                self.expect(1)
                self._ops += 1
                outcome = HANDLERS[op.name](self, op)
            except Unsupported as reason:
                raise PlanError.at(op, f"'{op_name(op)}' op {reason}") from None
            if op.results:
                # What a handler leaves out is a token.
                self._values.update(dict.fromkeys(op.results))
                self._values.update(zip(op.results, outcome or (), strict=False))
        return outcome or ()


Handler = Callable[[Interpreter, Any], Any]
"""Returns the op's results. That of a terminator returns its operands, or a jump."""

HANDLERS: dict[str, Handler] = {}


def _runs(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


@_runs(*SCALAR_OPS)
def _scalar_op(host: Interpreter, op: Operation) -> list[Value]:
    return evaluate(op, host.read(*op.operands))


@_runs(*VIEW_OPS)
def _view_op(host: Interpreter, op: Operation) -> Sequence[Value]:
    result = VIEW_OPS[op.name](op, *host.read(*op.operands))
    return result if len(op.results) > 1 else [result]


@_runs("arith.constant")
def _constant(host: Interpreter, op: arith.ConstantOp) -> list[Value]:
    if isinstance(op.value, IntegerAttr | FloatAttr):
        return [number_in(op.value)]
    return _constant_buffer(host, op)


@_runs("ub.poison")
def _poison(_: Interpreter, op: Operation) -> list[Value]:
    return [as_type(0, op.result_types[0])]


@_runs("arith.select")
def _select(host: Interpreter, op: arith.SelectOp) -> list[Value]:
    return host.passed([op.lhs if host.read(op.cond)[0] else op.rhs])


@_runs("func.return", "scf.yield", "scf.condition", "memref.alloca_scope.return")
def _leave(host: Interpreter, op: Operation) -> list[Value]:
    return host.passed(op.operands)


@_runs("func.call")
def _call(host: Interpreter, op: func.CallOp) -> Sequence[Value]:
    return host.call(op)


@_runs("scf.execute_region", "memref.alloca_scope")
def _execute_region(host: Interpreter, op: Operation) -> Sequence[Value]:
    return host.run(op.regions[0])


@_runs("scf.if")
def _if(host: Interpreter, op: scf.IfOp) -> Sequence[Value]:
    return host.run(op.true_region if host.read(op.cond)[0] else op.false_region)


@_runs("scf.index_switch")
def _index_switch(host: Interpreter, op: scf.IndexSwitchOp) -> Sequence[Value]:
    cases = dict(zip(op.cases.get_values(), op.case_regions, strict=True))
    return host.run(cases.get(host.read(op.arg)[0], op.default_region))


@_runs("scf.for")
def _for(host: Interpreter, op: scf.ForOp) -> Sequence[Value]:
    bounds, type = host.read(op.lb, op.ub, op.step), op.lb.type
    if op.get_attr_or_prop("unsignedCmp") is not None:
        bounds = [bound % 2 ** bits_in(type) for bound in bounds]
    (start, stop, step), carried = bounds, host.passed(op.iter_args)
    if start < stop:
        if step < 1:
            raise Unsupported("has a step that is not positive")
        host.expect((stop - start) // step)
        for index in range(start, stop, step):
            carried = host.run(op.body, [as_type(index, type), *carried])
    return carried


@_runs("scf.while")
def _while(host: Interpreter, op: scf.WhileOp) -> Sequence[Value]:
    carried = host.passed(op.operands)
    while True:
        condition, *forwarded = host.run(op.before_region, carried)
        if not host.resolved(condition):
            return forwarded
        carried = host.run(op.after_region, forwarded)


@_runs("cf.br")
def _branch(host: Interpreter, op: cf.BranchOp) -> _Jump:
    return _Jump(op.successor, host.passed(op.arguments))


@_runs("cf.cond_br")
def _conditional_branch(host: Interpreter, op: cf.ConditionalBranchOp) -> _Jump:
    if host.read(op.cond)[0]:
        return _Jump(op.then_block, host.passed(op.then_arguments))
    return _Jump(op.else_block, host.passed(op.else_arguments))


@_runs("cf.switch")
def _switch(host: Interpreter, op: cf.SwitchOp) -> _Jump:
    labels = op.case_values.get_values() if op.case_values else ()
    for label, block, arguments in zip(labels, op.case_blocks, op.case_operand, strict=False):
        if as_type(label, op.flag.type) == host.read(op.flag)[0]:
            return _Jump(block, host.passed(arguments))
    return _Jump(op.default_block, host.passed(op.default_operands))


@_runs("cf.assert")
def _assert(host: Interpreter, op: cf.AssertOp) -> None:
    if not host.read(op.arg)[0]:
        raise PlanError.at(op, op.msg.data)


@_runs("gpu.wait", "gpu.host_register", "gpu.host_unregister")
def _nothing(*_: object) -> None:
    """All memory is the device's, and one stream keeps the steps in order."""


@_runs("memref.alloc", "memref.alloca", "gpu.alloc")
def _allocate(host: Interpreter, op: Operation) -> list[Value]:
    type = result_type(op)
    dynamic = (each for each in host.read(*op.operands) if each is not None)
    layout = Layout.of(type, checked_sizes(filled(type.get_shape(), dynamic)))
    return [host.schedule.allocate(_name("the buffer", op), type.element_type, layout)]


@_runs("memref.dealloc", "gpu.dealloc")
def _free(host: Interpreter, op: Operation) -> None:
    host.schedule.free(host.read(op.operands[-1])[0].base.storage)


@_runs("memref.copy")
def _copy(host: Interpreter, op: memref.CopyOp) -> None:
    host.schedule.copy(*host.read(op.source, op.destination))


@_runs("gpu.memcpy")
def _memcpy(host: Interpreter, op: gpu.MemcpyOp) -> None:
    host.schedule.copy(*host.read(op.src, op.dst))


@_runs("gpu.memset")
def _memset(host: Interpreter, op: Operation) -> None:
    host.schedule.fill(*host.read(*op.operands[-2:]))


@_runs("memref.store")
def _store(host: Interpreter, op: memref.StoreOp) -> None:
    number, target, *indices = host.read(*op.operands)
    host.schedule.fill(target.element_at(indices), number)


@_runs("memref.load")
def _load(host: Interpreter, op: memref.LoadOp) -> list[Value]:
    source, *indices = host.read(*op.operands)
    return [from_bytes(host.load(op, source.element_at(indices)), source.element)]


@_runs("memref.assume_alignment")
def _assume_alignment(host: Interpreter, op: memref.AssumeAlignmentOp) -> list[Value]:
    (source,) = host.read(*op.operands)
    host.schedule.align(source, op.alignment.value.data)
    return [source]


@_runs("memref.get_global")
def _constant_buffer(host: Interpreter, op: Operation) -> list[Value]:
    (definition, value), type = definition_of(op), result_type(op)
    if (storage := host.constants.get(value)) is None:
        constant = constant_of(value)
        storage = Storage(_name("the constant", definition), constant.size, constant)
        host.constants[value] = storage
    return [View(Address(storage, 0), type.element_type, Layout.of(type, type.get_shape()))]


def _name(what: str, op: Operation) -> str:
    return what if (span := span_of(op)) is None else f"{what} of line {locate(span).line}"


@_runs(MULTIPROCESSOR_COUNT)
def _multiprocessor_count(host: Interpreter, _: Operation) -> list[Value]:
    return [host.multiprocessors]


@_runs(CREATE_TENSOR_MAP)
def _tensor_map(host: Interpreter, op: Operation) -> list[Value]:
    tensor, *box = host.read(*op.operands)
    host.schedule.align(view := mapped(tensor, box, op.result_types[0]), GLOBAL_ALIGNMENT)
    return [view]


@_runs("gpu.launch_func")
def _launch(host: Interpreter, op: gpu.LaunchFuncOp) -> None:
    sizes = launch_sizes(op)
    grid, block = (cast(Dim3, tuple(host.read(*sizes[each]))) for each in ("blocks", "threads"))
    shared = sum(host.read(*filter(None, [op.dynamicSharedMemorySize])))
    cluster = cast(Dim3, tuple(host.read(*sizes["clusters"]))) or None
    host.schedule.launch(op, grid, block, cluster, shared, host.passed(op.kernelOperands))
