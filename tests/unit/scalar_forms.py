"""Each op of the host's arithmetic, with numbers to try it on."""

from itertools import product
from typing import NamedTuple

import numpy as np

from xgpu.host.arithmetic import SCALAR_OPS

CASTS = {
    **dict.fromkeys(["extsi", "extui"], ("i8", "i32")),
    **dict.fromkeys(["index_cast", "index_castui", "casts", "castu"], ("i8", "index")),
    **dict.fromkeys(["sitofp", "uitofp"], ("i8", "f16")),
    **dict.fromkeys(["fptosi", "fptoui"], ("f16", "i32")),
    "trunci": ("i8", "i1"),
    "extf": ("f16", "f64"),
    "truncf": ("f32", "bf16"),
    "bitcast": ("i16", "f16"),
}
PREDICATES = {
    "cmpi": "eq ne slt sle sgt sge ult ule ugt uge",
    "cmpf": "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true",
}


BINARY_MATH = ("atan2", "copysign", "powf", "ipowi", "fpowi")
INTEGER_MATH = ("absi", "ctlz", "cttz", "ctpop", "ipowi")
FLOATS = [-np.inf, -2.5, -1.0, -0.0, 0.0, 0.1, 1.0, 3.0, 60000.0, np.nan]


class Form(NamedTuple):
    name: str
    text: str
    """It takes %x0, %x1 and so on."""
    operands: list
    results: list
    inputs: list

    def function(self, symbol):
        parameters = ", ".join(f"%x{n}: {type}" for n, type in enumerate(self.operands))
        values, types = (
            ", ".join(f"%r{n}" for n in range(len(self.results))),
            ", ".join(self.results),
        )
        body = f"{values} = {self.text}  return {values} : {types}"
        return f"func.func {symbol}({parameters}) -> ({types}) {{ {body} }}\n"


def forms(integer="i8", floating="f16"):
    for op in SCALAR_OPS:
        dialect, name = op.split(".")
        is_float = name not in INTEGER_MATH if dialect == "math" else name.endswith("f")
        type = floating if is_float else integer
        source, target = CASTS.get(name, (type, "i1" if name.startswith(("cmp", "is")) else type))
        is_unary = name in (*CASTS, "negf") or (dialect == "math" and name not in BINARY_MATH)
        operands = [source] * (3 if name in ("fma", "clampf") else 1 if is_unary else 2)
        operands[-1] = integer if name == "fpowi" else source
        results = [target, target] if name.endswith(("_extended", "sincos")) else [target]
        results[-1] = "i1" if name == "addui_extended" else target
        values, types = ", ".join(f"%x{n}" for n in range(len(operands))), source
        if name in CASTS:
            types = f"{source} to {target}"
        elif name in ("fpowi", "addui_extended"):
            types = f"{source}, {operands[1] if name == 'fpowi' else 'i1'}"
        elif name == "clampf":
            values = "%x0 to [%x1, %x2]"
        inputs = list(product(*(_numbers(name, each, len(operands)) for each in operands)))
        for predicate in [f"{each}," for each in PREDICATES.get(name, "").split()] or [""]:
            yield Form(name, f"{op} {predicate} {values} : {types}", operands, results, inputs)


def _numbers(name, type, operands):
    if name.startswith(("fpto", "sh", "ipowi")):
        return [1, 3, 7]  # Outside their domains, these are poison.
    if type.startswith("i"):
        half = 2 ** (int(type[1:]) - 1)
        return [-half, -7, -1, 2, 5, half - 1] + [0] * (operands == 1)
    if name.endswith("numf") or operands == 3:
        return [-np.inf, -2.5, 0.1, 60000.0, np.nan]  # Either of two zeros is right.
    return FLOATS
