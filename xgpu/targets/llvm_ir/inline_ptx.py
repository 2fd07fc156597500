"""The call of inline assembly that stands for an `nvvm.AssemblyOp`."""

from collections.abc import Callable, Iterator

from xdsl.dialects import llvm
from xdsl.dialects.builtin import VectorType, f32, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.traits import Pure

from xgpu.conversions.to_llvm.types import element_bits, member_types
from xgpu.dialects.llvm import AddrSpaceCastOp
from xgpu.dialects.nvvm import CLUSTER_POINTER, SHARED_POINTER, AssemblyOp
from xgpu.dialects.nvvm.tcgen05 import TENSOR_POINTER
from xgpu.targets.llvm_ir.syntax import quoted, type_text

_SHORT_POINTERS = (SHARED_POINTER, CLUSTER_POINTER, TENSOR_POINTER)
"""They pass as 32 bits, however wide LLVM's pointers to workgroup memory are."""
_REGISTER_CLASSES = {1: "b", 16: "h", 32: "r", 64: "l"}


def _registers(type: Attribute) -> list[Attribute]:
    if isinstance(type, llvm.LLVMStructType):
        return list(member_types(type))
    return [i32 if type in _SHORT_POINTERS else type]


def _constraint(type: Attribute) -> str:
    count = type.element_count() if isinstance(type, VectorType) else 1
    return "f" if type == f32 else _REGISTER_CLASSES[count * element_bits(type)]


def _uncast(value: SSAValue) -> SSAValue:
    """An address in a block's own workgroup memory is also one in its cluster's."""
    if isinstance(op := value.owner, AddrSpaceCastOp) and value.type == CLUSTER_POINTER:
        return op.operands[0] if op.operands[0].type == SHARED_POINTER else value
    return value


def assembly_lines(op: AssemblyOp, label: str, name: Callable[[SSAValue], str]) -> Iterator[str]:
    """`label` names the op's result, if it has one, and begins the names of its temporaries."""
    outputs = [type for result in op.results for type in _registers(result.type)]
    constraints = [f"={_constraint(type)}" for type in outputs]
    numbers: dict[SSAValue, range] = dict.fromkeys(op.results, range(len(outputs)))
    arguments: list[str] = []

    def pass_in(value: SSAValue) -> Iterator[str]:
        whole = f"{type_text(value.type)} {name(value)}"
        for position, type in enumerate(_registers(value.type)):
            part = f"{label}.{len(arguments)}"
            if isinstance(value.type, llvm.LLVMStructType):
                yield f"{part} = extractvalue {whole}, {position}"
            elif value.type in _SHORT_POINTERS:
                yield f"{part} = ptrtoint {whole} to i32"
            else:
                part = name(value)
            arguments.append(f"{type_text(type)} {part}")

    if (updated := op.updated_operand()) is not None:
        yield from pass_in(updated)
        constraints += map(str, range(len(outputs)))
    text = ""
    for part in op.assembly():
        if isinstance(part, str):
            text += part
            continue
        if part not in numbers:
            yield from pass_in(_uncast(part))
            registers = _registers(part.type)
            numbers[part] = range(len(constraints), len(constraints) + len(registers))
            constraints += map(_constraint, registers)
        places = ", ".join(f"${number}" for number in numbers[part])
        text += f"{{{places}}}" if isinstance(part.type, llvm.LLVMStructType) else places
    if op.has_trait(Pure):
        effects, attributes = "", "memory(none) nounwind willreturn"
    elif not text:  # It only keeps its order with other assembly.
        effects, attributes = (
            "sideeffect ",
            "memory(inaccessiblemem: readwrite) nounwind willreturn",
        )
    else:
        effects, attributes = "sideeffect ", "convergent nounwind"
        constraints.append("~{memory}")
    call = f"asm {effects}{quoted(text)}, {quoted(','.join(constraints))}"
    call += f"({', '.join(arguments)}) {attributes}"
    if not op.results:
        yield f"call void {call}"
    elif (type := op.results[0].type) in _SHORT_POINTERS:
        yield f"{label}.short = call i32 {call}"
        yield f"{label} = inttoptr i32 {label}.short to {type_text(type)}"
    else:
        yield f"{label} = call {type_text(type)} {call}"
