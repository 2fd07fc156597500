"""What `--explain` prints. It reads the host function, and the notes that passes have left."""

from contextlib import suppress
from typing import Any, cast

from xdsl.dialects import gpu
from xdsl.dialects.builtin import IndexType, MemRefType
from xdsl.ir import SSAValue

from xgpu.analysis.linalg.notes import Notes, strings_in
from xgpu.analysis.linalg.programs import FUSED
from xgpu.conversions.compilation.value_text import ValueText
from xgpu.dialects.gpu import launch_sizes
from xgpu.host.checking import has_dynamic_layout
from xgpu.host.parameters import Parameter, Part
from xgpu.host.plan import Plan
from xgpu.host.planner import Planner, UnknownArgument
from xgpu.host.program import DeviceFunction, Program
from xgpu.host.scalars import c_type
from xgpu.xdsl_extras.positions import locate, span_of

_MATRIX_INSTRUCTIONS = (
    "nvvm.mma",
    "nvvm.wmma.mma",
    "nvvm.wgmma.mma",
    "nvvm.tcgen05.mma",
    "rocdl.mfma",
    "rocdl.wmma",
)


def as_table(lines: Notes) -> str:
    return "".join(
        f"{'' if place else label + ':':<14} {_printable(line)}\n"
        for label, texts in lines.items()
        for place, line in enumerate(texts)
    )


def _printable(line: str) -> str:
    """A name may hold anything, and this goes to a terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)


def explain_launches(program: Program) -> str:
    """A paragraph for each launch, and one for the whole. A single launch has just one.

    It plans the call if the types allow, so what would stop every call raises `PlanError`.
    """
    values, launches = ValueText(program), program.launch_ops
    units = {x: _matrix_units(x) for x in program.kernels.values() if not _names_instruction(x)}
    indices, memory = {"indices": [f"{program.index_bitwidth} bits"]}, _memory(program)
    paragraphs: list[str] = []
    for launch in launches:
        kernel, span = program.kernels[launch.kernel], span_of(launch)
        notes, fused = dict(kernel.notes), launch.attributes.get(FUSED)
        name = {"kernel": [kernel.name + (f", from line {locate(span).line}" if span else "")]}
        why = {"why": notes.pop("why", ())}
        work = {
            "problem": notes.pop("problem", ()),
            "fused": [] if fused is None else [", ".join(strings_in(fused)) or "nothing"],
            "schedule": notes.pop("schedule", ()),
            "matrix units": [units[kernel]] if kernel in units else [],
            **notes,
            **launch_lines(program, launch, values),
        }
        parameters = {"parameters": _parameters(program, launch, values)}
        if len(launches) == 1:
            return as_table(work | indices | name | parameters | memory | why)
        paragraphs.append(as_table(name | work | parameters | why))
    return "\n".join([*paragraphs, as_table(indices | memory)])


def _names_instruction(kernel: DeviceFunction) -> bool:
    """The schedule of an attention leaves it open."""
    is_attention = any(line.startswith("attention") for line in kernel.notes.get("problem", ()))
    return "schedule" in kernel.notes and not is_attention


def _matrix_units(kernel: DeviceFunction) -> str:
    names = dict.fromkeys(op.name for op in kernel.op.walk())
    return ", ".join(each for each in names if each.startswith(_MATRIX_INSTRUCTIONS)) or "not used"


def launch_lines(
    program: Program, launch: gpu.LaunchFuncOp, values: ValueText | None = None
) -> Notes:
    def text(*numbers: SSAValue) -> str:
        return " x ".join(map((values or ValueText(program)).number, numbers))

    static = program.kernels[launch.kernel].static_shared_bytes
    dynamic, sizes = launch.dynamicSharedMemorySize, launch_sizes(launch)
    memory = [f"{static} bytes, static"] if static or dynamic is None else []
    memory += [] if dynamic is None else [f"{text(dynamic)} bytes, dynamic"]
    return {
        "grid": [text(*sizes["blocks"])],
        "cluster": [text(*sizes["clusters"])] if sizes["clusters"] else [],
        "block": [text(*sizes["threads"])],
        "shared memory": memory,
    }


def _parameters(program: Program, launch: gpu.LaunchFuncOp, values: ValueText) -> list[str]:
    kernel, index = program.kernels[launch.kernel], f"int{program.index_bitwidth}_t"

    def described(parameter: Parameter) -> tuple[str, str]:
        operand = launch.kernelOperands[parameter.operand]
        match parameter.part:
            case Part.VALUE:
                is_index = isinstance(operand.type, IndexType)
                return index if is_index else c_type(operand.type), values.number(operand)
            case Part.POINTER:
                const = "" if kernel.accesses[parameter.operand].is_written else "const "
                element = c_type(cast(MemRefType, operand.type).element_type)
                return f"{const}{element} *", values.buffer(operand)
            case Part.OFFSET:
                return index, f"offset({values.buffer(operand)})"
            case Part.SIZE:
                return index, f"dim({values.buffer(operand)}, {parameter.dim})"
            case Part.STRIDE:
                return index, f"stride({values.buffer(operand)}, {parameter.dim})"
            case Part.TENSOR_MAP:
                return "CUtensorMap", f"{values.buffer(operand)}, {_boxes(operand.type)}"

    rows = list(map(described, kernel.parameters))
    width = max((len(type) for type, _ in rows), default=0)
    return [f"{type:<{width}}  {meaning}" for type, meaning in rows] or ["none"]


def _boxes(tensor_map: Any) -> str:
    shape, swizzle = tensor_map.tensor.get_shape(), tensor_map.swizzle.data.bytes
    return f"in boxes of {'x'.join(map(str, shape))}" + f", swizzled by {swizzle} bytes" * bool(
        swizzle
    )


def _memory(program: Program) -> dict[str, list[str]]:
    """Where it is the same for every call."""
    if (plan := _static_plan(program)) is None:
        return {}
    constants = sum(each.size for each in plan.constants)
    return {
        "constants": [f"{constants} bytes, uploaded once"] if constants else [],
        "arena": [f"{plan.arena_bytes} bytes"] if plan.arena_bytes else [],
    }


def _static_plan(program: Program) -> Plan | None:
    if not any(map(has_dynamic_layout, program.argument_types)):
        with suppress(UnknownArgument):
            return Planner(program).static_plan()
    return None
