"""What programs print: vector.print, gpu.printf and the helpers of MLIR's runner."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute
from xgpu.simulator.machine import machine_of
from xgpu.simulator.memrefs import MemRef, agreed_sizes
from xgpu.simulator.registry import Prepare, Step, model
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, any_along, shape_of
from xgpu.xdsl_extras.refusals import Unsupported


def _each_thread(threads: Threads, *values: Array) -> list[list[Array]]:
    """Each active thread's values. Outside a kernel, what all lanes print alike comes once."""
    if any(isinstance(value, MemRef) for value in values):
        raise Unsupported("a memref cannot be printed as a value; call printMemrefF32 or the like")
    if not threads.launch.is_kernel:
        held = np.broadcast_shapes((1, 1, 1), *(x.shape[-3:] for x in values))
        rows = list(_active_rows(threads, values, held))
        if len({tuple(x.tobytes() for x in row) for row in rows}) == 1:
            return rows[:1]
    return list(_active_rows(threads, values, threads.shape))


def _active_rows(
    threads: Threads, values: Sequence[Array], shape: tuple[int, ...]
) -> Iterator[list[Array]]:
    active = np.broadcast_to(any_along(threads.mask, shape), shape)
    spread = [np.broadcast_to(x, shape_of(x) + shape) for x in values]
    for thread in filter(active.__getitem__, product(*map(range, shape))):
        yield [x[(..., *thread)] for x in spread]


def _number(x: Array) -> str:
    return str(int(x)) if x.dtype.kind in "biu" else f"{float(x):g}"


def _vector(x: Array) -> str:
    return f"( {', '.join(map(_vector, x))} )" if x.ndim else _number(x)


_PUNCTUATION = {"no_punctuation": "", "newline": "\n", "comma": ", ", "open": "( ", "close": " )"}


@model("vector.print")
def _print(op: Operation) -> Step:
    literal, punctuation = attribute(op, "stringLiteral"), attribute(op, "punctuation")
    end = _PUNCTUATION["newline" if punctuation is None else punctuation.data.value]
    is_index = any(str(operand.type).endswith(("index", "index>")) for operand in op.operands)

    def print_value(threads: Threads, *operands: Array) -> None:
        for values in _each_thread(threads, *operands):
            shown = "".join(_vector(x.view(np.uint64) if is_index else x) for x in values)
            machine_of(threads).printed.append(shown + end if literal is None else literal.data)

    return print_value


def print_formatted(threads: Threads, c_format: str, operands: Sequence[Array]) -> None:
    # Python's formats are C's without the length modifiers.
    template = re.sub(r"(%[-+ #0-9.]*)(?:hh?|ll?|z)", r"\1", c_format)
    for values in _each_thread(threads, *operands):
        try:
            machine_of(threads).printed.append(template % tuple(x.item() for x in values))
        except (TypeError, ValueError) as error:
            raise Unsupported(f"the simulator cannot print this format: {error}") from None


@model("gpu.printf")
def _printf(op: Operation) -> Step:
    c_format = attribute(op, "format").data
    return lambda threads, *operands: print_formatted(threads, c_format, operands)


def _rows(x: Array, depth: int = 1) -> str:
    if x.ndim == 0:
        return _number(x)
    if x.ndim == 1:
        return f"[{(',' + ' ' * (depth + 1)).join(map(_number, x))}]"
    return "[" + f", \n{' ' * depth}".join(_rows(row, depth + 1) for row in x) + "]"


def _print_memref(_: Operation) -> Step:
    def print_memref(threads: Threads, memref: MemRef) -> None:
        offset, *strides = agreed_sizes(threads, (memref.offset - memref.origin, *memref.strides))
        header = (
            f"Unranked Memref base@ = 0x0 rank = {len(strides)} offset = {offset} "
            f"sizes = {list(memref.shape(threads))} strides = {strides} data = \n"
        )
        for (x,) in _each_thread(threads, memref.load_all(threads)):
            machine_of(threads).printed.append(f"{header}{_rows(x if x.ndim else x[None])}\n")

    return print_memref


RUNTIME_FUNCTIONS: dict[str, Prepare] = {
    f"printMemref{suffix}": _print_memref
    for suffix in ("F16", "BF16", "F32", "F64", "I8", "I16", "I32", "I64", "Ind")
}
"""What a call to a function with no body does, by its name."""
