"""Elementary functions as plain arithmetic, so that kernels need no device library.

Each works on f32 and f64, and treats zeros, subnormals, infinities and NaN as C does. A module
gets one device function for each function and type of row that it uses.
"""

from collections.abc import Callable, Mapping
from functools import partial

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, SSAValue

from xgpu.conversions.to_llvm.elementary import error_functions, exponentials, loops, trigonometry
from xgpu.conversions.to_llvm.elementary.numbers import Bits, Number, Real
from xgpu.conversions.to_llvm.outlining import FunctionBuilder
from xgpu.conversions.to_llvm.types import is_float

__all__ = ["call_elementary"]

_ON_ROWS: Mapping[str, Callable[..., Real]] = {
    "acos": trigonometry.acos,
    "acosh": exponentials.acosh,
    "asin": trigonometry.asin,
    "asinh": exponentials.asinh,
    "atan": trigonometry.atan,
    "atan2": trigonometry.atan2,
    "atanh": exponentials.atanh,
    "cbrt": exponentials.cbrt,
    "cosh": exponentials.cosh,
    "erf": error_functions.erf,
    "erfc": error_functions.erfc,
    "exp": exponentials.exp,
    "exp2": exponentials.exp2,
    "expm1": exponentials.expm1,
    "log": exponentials.log,
    "log10": exponentials.log10,
    "log1p": exponentials.log1p,
    "log2": exponentials.log2,
    "pow": exponentials.power,
    "powi": exponentials.whole_power,
    "rough_exp": exponentials.rough_exp,
    "rsqrt": lambda x: 1 / x.sqrt(),
    "sinh": exponentials.sinh,
    "tanh": exponentials.tanh,
}
_ON_SCALARS: Mapping[str, Callable[..., Number]] = {"fmod": loops.fmod, "ipow": loops.integer_power}
_OF_ANGLES = {"cos": trigonometry.cos, "sin": trigonometry.sin, "tan": trigonometry.tan}


def call_elementary(b: FunctionBuilder, function: str, *rows: SSAValue) -> SSAValue:
    """A function by its name in C. Its result has the type of the first row."""
    return b.call_outlined(function, partial(_body, function), rows)


def _body(function: str, b: FunctionBuilder, *rows: SSAValue) -> SSAValue:
    if function in _OF_ANGLES:
        return _of_angle(function, b, *rows)
    if function in _ON_SCALARS and isinstance(rows[0].type, VectorType):
        scalars = zip(*map(b.elements, rows), strict=True)
        return b.from_elements(rows[0].type, [call_elementary(b, function, *x) for x in scalars])
    numbers = ((Real if is_float(row.type) else Bits)(b, row) for row in rows)
    return (_ON_ROWS.get(function) or _ON_SCALARS[function])(*numbers).value


def _of_angle(function: str, b: FunctionBuilder, row: SSAValue) -> SSAValue:
    """Large angles are rare and their code is long, so it stays behind a branch and a call."""
    of_reduced, x = _OF_ANGLES[function], Real(b, row)

    def of_large(b: FunctionBuilder, angle: SSAValue) -> SSAValue:
        return of_reduced(*trigonometry.reduce_large(Real(b, angle))).value

    def mended(angle: SSAValue, result: SSAValue) -> SSAValue:
        large, (end, (chosen,)) = Block(), b.new_block([result.type])
        is_large = abs(Real(b, angle)).test("ogt", trigonometry.MODERATE_ANGLE)
        b.branch_if(is_large, large, end, (), [result])
        b.enter(large)
        b.branch(end, [b.call_outlined(f"large_{function}", of_large, [angle], no_inline=True)])
        b.enter(end)
        return chosen

    results = b.elements(of_reduced(*trigonometry.reduce_moderate(x)).value)
    return b.from_elements(row.type, list(map(mended, b.elements(row), results)))
