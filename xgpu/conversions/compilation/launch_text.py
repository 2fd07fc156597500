"""Says what a host function launches, by reading it."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import arith, gpu, memref
from xdsl.ir import Operation, SSAValue

from xgpu.dialects.gpu import launch_sizes
from xgpu.host.program import Program
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.positions import locate, span_of

Lines = Mapping[str, Sequence[str]]
SizeNames = Mapping[tuple[int, int], str]
"""By the position of an argument and the number of its dimension."""

_MAX_DEPTH = 8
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
}


def as_table(lines: Lines) -> str:
    return "".join(
        f"{'' if place else label + ':':<15}{line}\n"
        for label, texts in lines.items()
        for place, line in enumerate(texts)
    )


def explain_launches(program: Program) -> str:
    """For a program with its own kernels."""
    tables: list[Lines] = []
    for launch in program.launch_ops:
        kernel, span = program.kernels[launch.kernel], span_of(launch)
        names = (op.name for op in kernel.op.walk())
        instructions = dict.fromkeys(each for each in names if _is_matrix_instruction(each))
        heading = {
            "kernel": [kernel.name + (f", launched at line {locate(span).line}" if span else "")],
            "matrix units": [", ".join(instructions) or "not used"],
        }
        tables.append({**heading, **launch_lines(program, launch, {})})
    tables.append({"indices": [f"{program.index_bitwidth} bits"]})
    return "".join(map(as_table, tables))


def _is_matrix_instruction(name: str) -> bool:
    return name.startswith(("nvvm.mma", "nvvm.wmma.mma", "rocdl.mfma", "rocdl.wmma"))


def launch_lines(program: Program, launch: gpu.LaunchFuncOp, names: SizeNames) -> Lines:
    def text(*values: SSAValue) -> str:
        return " x ".join(_formula(program, value, names, _MAX_DEPTH) for value in values)

    static, dynamic = (
        program.kernels[launch.kernel].static_shared_bytes,
        launch.dynamicSharedMemorySize,
    )
    memory = [f"{static} bytes, static"] if static or dynamic is None else []
    memory += [] if dynamic is None else [f"{text(dynamic)} bytes, dynamic"]
    sizes = launch_sizes(launch)
    return {
        "grid": [text(*sizes["blocks"])],
        "block": [text(*sizes["threads"])],
        "shared memory": memory,
    }


def _formula(program: Program, value: SSAValue, names: SizeNames, depth: int) -> str:
    """In terms of the function's arguments, and by name what is not plain arithmetic on them."""
    op, arguments = value.owner, program.function.body.blocks[0].args
    if (constant := integer_constant(value)) is not None:
        return str(constant)
    if value in arguments:
        return program.argument_names[arguments.index(value)]
    if isinstance(op, memref.DimOp) and (dim := integer_constant(op.index)) is not None:
        position = arguments.index(op.source) if op.source in arguments else -1
        return names.get((position, dim), f"dim({_formula(program, op.source, names, 0)}, {dim})")
    if not (isinstance(op, Operation) and op.name in _FORMS and depth):
        return f"%{value.name_hint}" if value.name_hint else "?"
    form, operands = _FORMS[op.name], op.operands
    if (dividend := _rounded_up(op)) is not None:
        form, operands = _FORMS["arith.ceildivui"], (dividend, operands[1])
    texts = [_formula(program, each, names, depth - 1) for each in operands]
    if isinstance(op, arith.MuliOp) and isinstance(op.lhs.owner, arith.MuliOp):
        texts[0] = texts[0].removeprefix("(").removesuffix(")")
    return form.format(*texts)


def _rounded_up(op: Operation) -> SSAValue | None:
    """The x of `(x + n - 1) / n`."""
    if not (isinstance(op, arith.DivUIOp) and isinstance(total := op.lhs.owner, arith.AddiOp)):
        return None
    return total.lhs if integer_constant(total.rhs) == (integer_constant(op.rhs) or 0) - 1 else None
