"""Writes a host function in C, with one handler for each op that `host/interpreter` runs."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from xdsl.dialects import arith, cf, func, gpu, memref, scf
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr
from xdsl.ir import Block, Operation, Region, SSAValue

from xgpu.dialects.gpu import launch_sizes
from xgpu.host.arithmetic import SCALAR_OPS
from xgpu.host.constants import definition_of
from xgpu.host.parameters import Part
from xgpu.host.program import CREATE_TENSOR_MAP, MULTIPROCESSOR_COUNT
from xgpu.host.scalars import as_type, bits_in, number_in
from xgpu.host.tensor_maps import driver_options
from xgpu.host.views import result_type
from xgpu.targets.c import scalars
from xgpu.targets.c.text import integer, listed, place_of, string
from xgpu.targets.c.views import VIEW_EXPRESSIONS, layout_of, shape_of
from xgpu.targets.c.writer import Symbols, Writer, type_in_c
from xgpu.xdsl_extras.symbols import lookup_nearest


class _Function(Writer):
    def __init__(self, symbols: Symbols):
        super().__init__(symbols)
        self._exits: dict[Region, tuple[Sequence[str], str | None]] = {}
        """The variables that a region's terminator sets, and the label that it then goes to."""
        self._targets: dict[Block, tuple[Sequence[str], str]] = {}
        """Those that a branch to a block sets, so that its arguments may trade places."""

    def region(self, region: Region, arguments: Sequence[str], results: Sequence[str]) -> None:
        if not region.blocks:
            return
        first, *others = region.blocks
        is_left = any(not (x.last_op and x.last_op.successors) for x in region.blocks)
        self._exits[region] = results, self.fresh("end") if others and is_left else None
        for block in region.blocks if others else ():
            self.declare([*block.args, *(value for op in block.ops for value in op.results)])
        for block in others:
            self._targets[block] = list(map(self.variable, block.arg_types)), self.fresh("block")
        self._block(first, arguments)
        for block in others:
            incoming, label = self._targets[block]
            if block.first_use is not None:
                self.line(f"{label}:;")
            self._block(block, incoming)
        if label := self._exits[region][1]:
            self.line(f"{label}:;")

    def leave(self, op: Operation) -> None:
        results, label = self._exits[cast(Region, op.parent_region())]
        self.assign(results, op.operands)
        if label:
            self.line(f"goto {label};")

    def jump(self, block: Block, arguments: Sequence[SSAValue]) -> None:
        incoming, label = self._targets[block]
        self.assign(incoming, arguments)
        self.line(f"goto {label};")

    @contextmanager
    def holding(self, op: Operation) -> Generator[None]:
        """Keeps what is needed after a load or a call, either of which may carry out the steps."""
        live = self.read(*self.symbols.program.live_buffers[op])
        for view in live:
            self.line(f"hold(call, {view}, 1);")
        yield
        for view in live:
            self.line(f"hold(call, {view}, -1);")

    def _block(self, block: Block, arguments: Sequence[str]) -> None:
        self.define(block.args, self.read_variables(arguments))
        for op in block.ops:
            # A handler that returns None has defined the op's results itself.
            if (results := HANDLERS[op.name](self, op)) is not None:
                self.define(op.results, results)


def heading(function: func.FuncOp, symbols: Symbols) -> str:
    inputs, outputs = function.function_type.inputs, function.function_type.outputs
    parameters = [
        "call_t *call",
        *(f"{type_in_c(type)} in{n}" for n, type in enumerate(inputs)),
        *(f"{type_in_c(type)} *out{n}" for n, type in enumerate(outputs)),
    ]
    return f"static void function{symbols.functions[function]}({', '.join(parameters)})"


def definition(function: func.FuncOp, symbols: Symbols) -> str:
    c, type = _Function(symbols), function.function_type
    c.line("enter(call);")
    arguments = [f"in{n}" for n in range(len(type.inputs))]
    c.region(function.body, arguments, [f"*out{n}" for n in range(len(type.outputs))])
    c.line("call->depth--;")
    return f"{heading(function, symbols)} {{\n{c.text()}}}\n"


Handler = Callable[[_Function, Any], Sequence[str] | None]
"""Writes the op's statements, and returns the expressions of its results."""

HANDLERS: dict[str, Handler] = {}


def _writes(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


def _statement(c: _Function, function: str, op: Operation, *arguments: object) -> list[str]:
    c.line(f"{function}({', '.join(map(str, (place_of(op), *arguments)))});")
    return []


@_writes(*SCALAR_OPS)
def _scalar_op(c: _Function, op: Operation) -> list[str]:
    return scalars.expressions(op, c.read(*op.operands), place_of(op))


@_writes(*VIEW_EXPRESSIONS)
def _view_op(c: _Function, op: Operation) -> Sequence[str]:
    result = VIEW_EXPRESSIONS[op.name](op, place_of(op), *c.read(*op.operands))
    return result if len(op.results) > 1 else [result]


@_writes("arith.constant")
def _constant(c: _Function, op: arith.ConstantOp) -> Sequence[str] | None:
    if not isinstance(op.value, IntegerAttr | FloatAttr):
        return _constant_buffer(c, op)
    c.define_literal(op.result, scalars.literal(number_in(op.value)))
    return None


@_writes("memref.get_global")
def _constant_buffer(c: _Function, op: Operation) -> list[str]:
    number = c.symbols.constants.setdefault(definition_of(op)[1], len(c.symbols.constants))
    return [f"constant(call, {number}, {shape_of(result_type(op), ())})"]


@_writes("ub.poison", "gpu.wait", "gpu.host_register", "gpu.host_unregister")
def _nothing(*_: object) -> list[str]:
    return []


@_writes("arith.select")
def _select(c: _Function, op: arith.SelectOp) -> list[str]:
    return ["{} ? {} : {}".format(*c.read(*op.operands))]


@_writes("func.return", "scf.yield", "memref.alloca_scope.return")
def _leave(c: _Function, op: Operation) -> None:
    c.leave(op)


@_writes("func.call")
def _call(c: _Function, op: func.CallOp) -> None:
    number = c.symbols.functions[cast(Operation, lookup_nearest(op, op.callee))]
    results = [f"&{name}" for name in c.declare(op.results)]
    with c.holding(op):
        _statement(c, f"function{number}", op, *c.read(*op.operands), *results)


@_writes("scf.execute_region", "memref.alloca_scope")
def _execute_region(c: _Function, op: Operation) -> None:
    results = c.declare(op.results)
    with c.braces():
        c.region(op.regions[0], (), results)


@_writes("scf.if")
def _if(c: _Function, op: scf.IfOp) -> None:
    results = c.declare(op.results)
    with c.braces(f"if ({c.read(op.cond)[0]})"):
        c.region(op.true_region, (), results)
    if op.false_region.blocks:
        with c.braces("else"):
            c.region(op.false_region, (), results)


@_writes("scf.index_switch")
def _index_switch(c: _Function, op: scf.IndexSwitchOp) -> None:
    results, labels = c.declare(op.results), (f"case {integer(x)}:" for x in op.cases.get_values())
    regions = (*op.case_regions, op.default_region)
    with c.braces(f"switch ((int64_t){c.read(op.arg)[0]})"):
        for label, region in zip([*labels, "default:"], regions, strict=True):
            with c.braces(label):
                c.region(region, (), results)
                c.line("break;")


@_writes("scf.for")
def _for(c: _Function, op: scf.ForOp) -> None:
    (start, stop, step), bits = c.read(op.lb, op.ub, op.step), bits_in(op.lb.type)
    carried, index, rest = c.declare(op.results), c.fresh("index"), c.fresh("rest")
    c.assign(carried, op.iter_args)
    compare = "cmpsi"
    if op.get_attr_or_prop("unsignedCmp") is not None:
        compare = "cmpui"
        start, stop, step = (f"as_unsigned({each}, {bits})" for each in (start, stop, step))
    tests = f"{compare}({start}, LESS, {stop}), {compare}({step}, GREATER, 0)"
    c.line(f"uint64_t {rest} = trips({place_of(op)}, {tests}, {start}, {stop}, {step});")
    with c.braces(f"for (uint64_t {index} = {start}; {rest}; {rest}--, {index} += {step})"):
        c.region(op.body, [scalars.as_type(index, op.lb.type), *carried], carried)


@_writes("scf.while")
def _while(c: _Function, op: scf.WhileOp) -> None:
    results = c.declare(op.results)
    carried = [c.variable(value.type, *c.read(value)) for value in op.operands]
    goes_on = c.variable(IndexType())
    with c.braces("for (;;)"):
        c.region(op.before_region, carried, [goes_on, *results])
        c.line(f"if (!{c.read_variables([goes_on])[0]}) break;")
        c.region(op.after_region, results, carried)


HANDLERS["scf.condition"] = _leave


@_writes("cf.br")
def _branch(c: _Function, op: cf.BranchOp) -> None:
    c.jump(op.successor, op.arguments)


@_writes("cf.cond_br")
def _conditional_branch(c: _Function, op: cf.ConditionalBranchOp) -> None:
    with c.braces(f"if ({c.read(op.cond)[0]})"):
        c.jump(op.then_block, op.then_arguments)
    c.jump(op.else_block, op.else_arguments)


@_writes("cf.switch")
def _switch(c: _Function, op: cf.SwitchOp) -> None:
    labels = op.case_values.get_values() if op.case_values else ()
    for label, block, arguments in zip(labels, op.case_blocks, op.case_operand, strict=False):
        with c.braces(
            f"if ({c.read(op.flag)[0]} == {scalars.literal(as_type(label, op.flag.type))})"
        ):
            c.jump(block, arguments)
    c.jump(op.default_block, op.default_operands)


@_writes("cf.assert")
def _assert(c: _Function, op: cf.AssertOp) -> list[str]:
    return _statement(c, "assertion", op, *c.read(op.arg), string(op.msg.data))


@_writes("memref.alloc", "memref.alloca", "gpu.alloc")
def _allocate(c: _Function, op: Operation) -> list[str]:
    type, sizes = result_type(op), c.read(*(x for x in op.operands if x.type == IndexType()))
    return [f"allocate({place_of(op)}, {shape_of(type, sizes)}, {layout_of(type)})"]


@_writes("memref.dealloc", "gpu.dealloc")
def _free(c: _Function, op: Operation) -> list[str]:
    return _statement(c, "deallocate", op, *c.read(op.operands[-1]))


@_writes("memref.copy")
def _copy(c: _Function, op: memref.CopyOp) -> list[str]:
    return _statement(c, "copy", op, *c.read(op.source, op.destination))


@_writes("gpu.memcpy")
def _memcpy(c: _Function, op: gpu.MemcpyOp) -> list[str]:
    return _statement(c, "copy", op, *c.read(op.src, op.dst))


@_writes("gpu.memset")
def _memset(c: _Function, op: Operation) -> list[str]:
    target, number = c.read(*op.operands[-2:])
    return _statement(c, "fill", op, target, scalars.to_bits(number, op.operands[-1].type))


@_writes("memref.store")
def _store(c: _Function, op: memref.StoreOp) -> list[str]:
    number, target, *indices = c.read(*op.operands)
    element = f"element({place_of(op)}, {target}, {listed(indices)})"
    c.line(f"fill(call, {element}, {scalars.to_bits(number, op.value.type)});")
    return []


@_writes("memref.load")
def _load(c: _Function, op: memref.LoadOp) -> None:
    source, *indices = c.read(*op.operands)
    bits = f"load(call, element({place_of(op)}, {source}, {listed(indices)}))"
    with c.holding(op):
        c.define(op.results, [scalars.from_bits(bits, op.res.type)])


@_writes("memref.assume_alignment")
def _assume_alignment(c: _Function, op: memref.AssumeAlignmentOp) -> list[str]:
    _statement(c, "need_alignment", op, *c.read(*op.operands), op.alignment.value.data)
    return c.read(*op.operands)


@_writes(MULTIPROCESSOR_COUNT)
def _multiprocessor_count(_: _Function, op: Operation) -> list[str]:
    return [f"multiprocessor_count({place_of(op)})"]


@_writes(CREATE_TENSOR_MAP)
def _tensor_map(c: _Function, op: Any) -> list[str]:
    (tensor, *box), swizzle = c.read(*op.operands), op.tensor_map.type.swizzle.data.bytes
    return [f"mapped({place_of(op)}, {tensor}, {len(box)}, {listed(box)}, {swizzle})"]


@_writes("gpu.launch_func")
def _launch(c: _Function, op: gpu.LaunchFuncOp) -> list[str]:
    kernel, sizes = c.symbols.program.kernels[op.kernel], launch_sizes(op)
    shared = c.read(*filter(None, [op.dynamicSharedMemorySize])) or [0]
    cluster = c.read(*sizes["clusters"])
    numbers = listed([*c.read(*sizes["blocks"], *sizes["threads"]), *(cluster or [0] * 3), *shared])
    which = f"{c.symbols.kernels[op.kernel]}, {str(bool(cluster)).lower()}"
    with c.braces(f"if (begin_launch({place_of(op)}, {which}, {numbers}))"):
        for parameter in kernel.parameters:
            operand = op.kernelOperands[parameter.operand]
            (value,), access = c.read(operand), kernel.accesses[parameter.operand]
            is_written = str(access.is_written).lower()
            match parameter.part:
                case Part.VALUE if isinstance(operand.type, IndexType):
                    c.line(f"pass_index(call, {value});")
                case Part.VALUE:
                    c.line(f"add_number(call, {scalars.to_bits(value, operand.type)});")
                case Part.POINTER:
                    c.line(f"pass_pointer(call, {value}, {is_written}, {access.alignment});")
                case Part.OFFSET:
                    c.line(f"pass_index(call, {value}.offset);")
                case Part.SIZE:
                    c.line(f"pass_index(call, {value}.sizes[{parameter.dim}]);")
                case Part.STRIDE:
                    c.line(f"pass_index(call, {value}.strides[{parameter.dim}]);")
                case Part.TENSOR_MAP:
                    options = listed(driver_options(operand.type))
                    c.line(f"pass_tensor_map(call, {value}, {is_written}, {options});")
    return []
