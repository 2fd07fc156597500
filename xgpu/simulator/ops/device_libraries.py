"""Calls at the LLVM level: to functions, to the vendors' libraries, and to intrinsics.

Library functions and approximate instructions give the correctly rounded result.
"""

import re
from functools import partial

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import f64, i32, i64
from xdsl.dialects.llvm import LLVMStructType
from xdsl.ir import Operation

from xgpu.simulator.attributes import attribute
from xgpu.simulator.functions import Function, has_body, lookup
from xgpu.simulator.ops.arith import binary
from xgpu.simulator.ops.control import as_results
from xgpu.simulator.ops.math import FLOAT_FUNCTIONS, float_function
from xgpu.simulator.ops.printing import print_formatted
from xgpu.simulator.pointers import Pointer, dereference, loader
from xgpu.simulator.registry import Step, model
from xgpu.simulator.scalars import Scalar, scalar_for, scalar_of
from xgpu.simulator.threads import Threads
from xgpu.simulator.values import Array, uniform
from xgpu.xdsl_extras.refusals import Unsupported

_MATH_NAMES = {
    **{name: name for name in FLOAT_FUNCTIONS},
    **{"ex2": "exp2", "fabs": "absf", "lg2": "log2", "pow": "powf", "powi": "fpowi"},
    **{"pown": "fpowi", "rint": "roundeven", "rsq": "rsqrt"},
}
_ARITH_NAMES = {"fmax": "maxnumf", "fmin": "minnumf", "fmod": "remf"}


def _c_function(name: str, result: Scalar) -> Step | None:
    """A function by its name in C or in an instruction set."""
    if name == "rcp":
        return lambda _, x: result.convert(1 / x.astype(np.float64))
    if name in _ARITH_NAMES:
        return binary(_ARITH_NAMES[name], result)
    return float_function(_MATH_NAMES[name], result) if name in _MATH_NAMES else None


def _library_function(symbol: str, op: Operation) -> Step | None:
    if symbol == "vprintf":
        return _vprintf
    if not op.results:
        return None
    result = scalar_of(op.results[0])
    suffix = "f" if result.bits == 32 else ""
    pattern = rf"__nv_(?:fast_)?(\w+){suffix}|__ocml_(\w+)_f{result.bits}"
    match = re.fullmatch(pattern, symbol)
    return match and _c_function(match[1] or match[2], result)


@model("llvm.call", rounds=True)
def _call(op: Operation) -> Step:
    if (name := attribute(op, "callee")) is None:
        raise Unsupported("the simulator does not model indirect calls")
    if (callee := lookup(op, name)) is not None and has_body(callee):
        function = Function(callee)
        return lambda threads, *arguments: as_results(op, function.call(threads, arguments))
    if (built_in := _library_function(name.string_value(), op)) is None:
        raise Unsupported(f"the simulator cannot call {name}, which has no body")
    return built_in


def _widen_pair(format: str, _: Threads, pair: Array) -> Array:
    return scalar_for(format).from_bits(np.stack([pair, pair >> 8])).astype(np.float16)


def _narrow_pair(format: str, _: Threads, high: Array, low: Array) -> Array:
    """It saturates."""
    fp8 = scalar_for(format)
    limit = float(ml_dtypes.finfo(fp8.dtype).max)
    low, high = (fp8.unsigned(fp8.convert(x.clip(-limit, limit))) for x in (low, high))
    return (low | high.astype(np.int32) << 8).astype(np.int16)


def _active_lanes(threads: Threads) -> Array:
    return (threads.mask << threads.lane).sum(axis=-1, keepdims=True).astype(np.int32)


_FP8_CONVERSIONS: dict[str, Step] = {}
for _name, _format in {"e4m3x2": "f8E4M3FN", "e5m2x2": "f8E5M2"}.items():
    _FP8_CONVERSIONS[f"llvm.nvvm.{_name}.to.f16x2.rn"] = partial(_widen_pair, _format)
    _FP8_CONVERSIONS[f"llvm.nvvm.ff.to.{_name}.rn"] = partial(_narrow_pair, _format)


@model("llvm.call_intrinsic", rounds=True)
def _call_intrinsic(op: Operation) -> Step:
    name = attribute(op, "intrin").data
    if name == "llvm.amdgcn.wave.barrier":
        return Threads.sync_subgroups
    if name in _FP8_CONVERSIONS:
        return _FP8_CONVERSIONS[name]
    if name == "llvm.nvvm.activemask":
        return _active_lanes
    match = re.fullmatch(r"llvm\.(?:nvvm\.(\w+)\.approx(\.ftz)?|amdgcn\.(\w+))(?:\.\w+)?", name)
    function = None
    if match and op.results:
        # AMD's `log` instruction has the base 2.
        stem = match[1] or ("log2" if match[3] == "log" else match[3])
        function = _c_function(stem, scalar_of(op.results[0]))
    if match is None or function is None:
        raise Unsupported(f"the simulator does not model the intrinsic '{name}'")
    is_flushing = match[2] or (match[3] and scalar_of(op.results[0]).bits == 32)
    return _flushing(function) if is_flushing else function


@model("nvgpu.rcp", "nvvm.rcp.approx.ftz.f", rounds=True)
def _reciprocal(op: Operation) -> Step:
    return _flushing(lambda _, x: (1 / x.astype(np.float64)).astype(np.float32))


def _flushing(function: Step) -> Step:
    """The step, with subnormal operands and results taken for zeros."""

    def flush(x: Array) -> Array:
        return np.where(np.abs(x) < np.finfo(x.dtype).tiny, x * 0, x)

    return lambda threads, *operands: flush(function(threads, *map(flush, operands)))


def _vprintf(threads: Threads, text: Pointer, arguments: Pointer) -> Array:
    """The arguments lie in a struct, promoted as in C."""
    buffer, offset, _ = dereference(threads, text, 1)
    if (start := threads.agreed(offset)) is None:
        raise Unsupported("the simulator needs all threads to print with one format")
    raw = buffer.data[start : buffer.size].tobytes().partition(b"\0")[0]
    template = raw.decode(errors="replace")
    types = [
        f64 if kind in "aAeEfFgG" else i64 if length in ("l", "ll", "z") else i32
        for length, kind in re.findall(r"%[-+ #0-9.]*([hlz]*)(.)", template)
        if kind != "%"
    ]
    values = loader(LLVMStructType.from_type_list(types), 8)(threads, arguments)
    print_formatted(threads, template, values)
    return uniform(len(types), np.int32)
