"""Functions and globals in LLVM's text."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from typing import cast

from xdsl.dialects import llvm
from xdsl.dialects.builtin import I32, DenseArrayBase, IntegerAttr, StringAttr, i8
from xdsl.ir import Attribute, Operation

from xgpu.dialects.gpu import known_block_size
from xgpu.hardware.chips import Vendor
from xgpu.targets.device_code import DeviceCode, Symbol, is_kernel, is_local, shared_bytes
from xgpu.targets.llvm_ir.instructions import ROLLED_LOOP, BodyWriter, align
from xgpu.targets.llvm_ir.syntax import constant_text, global_name, quoted, type_text
from xgpu.targets.names import assembly_name
from xgpu.targets.workarounds import with_workarounds
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.refusals import Unsupported

TRIPLES = {Vendor.NVIDIA: "nvptx64-nvidia-cuda", Vendor.AMD: "amdgcn-amd-amdhsa"}
_KERNEL_CONVENTIONS = {Vendor.NVIDIA: "ptx_kernel", Vendor.AMD: "amdgpu_kernel"}
_CODE_OBJECT_VERSION = 5
"""The first with the hidden arguments that kernels read. LLVM's default, 6, needs ROCm 6.3."""

_FUNCTION_ATTRIBUTES = {
    "gpu.known_cluster_size": "nvvm.cluster_dim",
    "nvvm.cluster_dim": "nvvm.cluster_dim",
    "nvvm.cluster_max_blocks": "nvvm.maxclusterrank",
    "nvvm.maxnreg": "nvvm.maxnreg",
    "nvvm.maxntid": "nvvm.maxntid",
    "nvvm.minctasm": "nvvm.minctasm",
    "nvvm.reqntid": "nvvm.reqntid",
    "rocdl.flat_work_group_size": "amdgpu-flat-work-group-size",
    "rocdl.waves_per_eu": "amdgpu-waves-per-eu",
}
_PARAMETER_ATTRIBUTES = ("align", "noalias", "nonnull", "noundef", "readonly", "writeonly", "inreg")


def write_module(
    code: DeviceCode, vendor: Vendor | None, chip: str | None, *, for_assembler: bool = False
) -> str:
    code = with_workarounds(code, vendor, chip)
    names = _link_names(code, vendor if for_assembler else None)
    lines = [f'target triple = "{TRIPLES[vendor]}"'] if vendor else []
    if isinstance(layout := code.modules[0].attributes.get("llvm.data_layout"), StringAttr):
        lines.insert(0, f"target datalayout = {quoted(layout.data)}")
    written: set[str] = set()
    for symbol in code.symbols():
        spell = partial(_spell, names, symbol.parent_op())
        try:
            if (name := spell(symbol.sym_name.data)) in written:
                continue
            written.add(name)
            if isinstance(symbol, llvm.GlobalOp):
                lines.append(f"\n{name} = {_global(symbol, pads=for_assembler)}")
            else:
                lines += _function(symbol, spell, vendor, chip)
        except Unsupported as reason:
            raise LocatedError.at(symbol, f"'{symbol.name}' has no LLVM IR: {reason}") from None
    if any(line.endswith(ROLLED_LOOP) for line in lines):
        lines += ["\n!1 = distinct !{!1, !2}", '!2 = !{!"llvm.loop.unroll.disable"}']
    if vendor is Vendor.AMD:
        lines += [
            "\n!llvm.module.flags = !{!0}",
            f'!0 = !{{i32 1, !"amdhsa_code_object_version", i32 {100 * _CODE_OBJECT_VERSION}}}',
        ]
    return "\n".join(lines) + "\n"


_Names = dict[tuple[Operation | None, str], str]


def _spell(names: _Names, module: Operation | None, name: str) -> str:
    if (module, name) not in names:
        raise Unsupported(f"its module has no symbol {global_name(name)}")
    return global_name(names[module, name])


def _is_declaration(symbol: Symbol) -> bool:
    if isinstance(symbol, llvm.FuncOp):
        return not symbol.body.blocks
    return symbol.value is None and symbol.linkage.linkage.data == "external"


def _link_names(code: DeviceCode, assembler: Vendor | None) -> _Names:
    """A name for each symbol in the one LLVM module. Of two alike, the later gets a number."""
    names: _Names = {}
    owners: dict[str, Symbol] = {}
    suffixes = count(1)
    for symbol in sorted(code.symbols(), key=is_local):
        base = symbol.sym_name.data
        if assembler:
            base = assembly_name(base, assembler)
        elif is_local(symbol):
            base = re.sub(r"\W|^(?![A-Za-z_])", "_", base, flags=re.ASCII)
        elif not base or base.startswith(("llvm.", "\1")) or "\0" in base:
            raise LocatedError.at(symbol, f"LLVM reserves the name {symbol.sym_name}")
        name = base
        while (owner := owners.setdefault(name, symbol)) is not symbol:
            if _is_declaration(symbol) and _is_declaration(owner):
                break
            name = f"{base}_{next(suffixes)}"
        names[symbol.parent_op(), symbol.sym_name.data] = name
    return names


def _global(op: llvm.GlobalOp, *, pads: bool) -> str:
    if op.body.blocks:
        raise Unsupported("an initializer region is not supported")
    if _is_declaration(op):
        words, value = ["external"], []
    else:
        words = [op.linkage.linkage.data.removeprefix("external")]
        value = ["undef" if op.value is None else constant_text(op.value, op.global_type)]
    words += [f"addrspace({op.addr_space.value.data})", "constant" if op.constant else "global"]
    type = _padded_type(op) if pads else op.global_type
    return " ".join(filter(None, [*words, type_text(type), *value])) + align(op.alignment)


def _padded_type(op: llvm.GlobalOp) -> Attribute:
    """LLVM widens the last loads of a buffer to an aligned piece, which must not leave it."""
    size, piece = shared_bytes(op), min(op.alignment.value.data if op.alignment else 1, 16) or 1
    if op.value is not None or not size % piece:
        return op.global_type
    return llvm.LLVMArrayType(size + -size % piece, i8)


def _setting(value: Attribute) -> str:
    match value:
        case StringAttr():
            return value.data
        case IntegerAttr():
            return str(value.value.data)
        case DenseArrayBase():
            return ",".join(map(str, cast(DenseArrayBase[I32], value).get_values()))
        case _:
            return ""


def _parameter(op: llvm.FuncOp, index: int) -> str:
    attrs = op.arg_attrs.data[index].data if op.arg_attrs and index < len(op.arg_attrs) else {}
    words = [type_text(op.function_type.inputs.data[index])]
    for name in _PARAMETER_ATTRIBUTES:
        if (value := attrs.get(f"llvm.{name}")) is not None:
            words.append(f"{name} {value.value.data}" if isinstance(value, IntegerAttr) else name)
    if (passed := attrs.get("llvm.byval")) is not None:
        words.append(f"byval({type_text(passed)})")
    if "nvvm.grid_constant" in attrs:
        words.append('"nvvm.grid_constant"')
    return " ".join(words)


def _function_attributes(op: llvm.FuncOp, vendor: Vendor | None, chip: str | None) -> Iterator[str]:
    if op.no_inline is not None:
        yield "noinline"
    if vendor is None:
        return
    # Any function may hold a barrier. LLVM drops the mark from those that do not.
    yield "convergent nounwind"
    settings = {
        new: _setting(op.attributes[old])
        for old, new in _FUNCTION_ATTRIBUTES.items()
        if old in op.attributes
    }
    if vendor is Vendor.NVIDIA and is_kernel(op) and (block := known_block_size(op)):
        # The code relies on the size, and a mere limit would let a smaller block run it.
        settings.pop("nvvm.maxntid", None)
        settings["nvvm.reqntid"] = ",".join(map(str, block))
    if "nvvm.maxnreg" not in settings and any(x.name == "nvvm.setmaxregister" for x in op.walk()):
        # ptxas ignores the instruction unless it knows how many registers a thread starts with.
        settings.setdefault("nvvm.minctasm", "1")
    if chip is not None:
        settings["target-cpu"] = chip
    module = op.parent_op()
    if module and isinstance(lanes := module.attributes.get("rocdl.wavefront_size"), IntegerAttr):
        settings["target-features"] = f"+wavefrontsize{lanes.value.data}"
    if vendor is Vendor.AMD and is_kernel(op):
        settings["uniform-work-group-size"] = "true"
    yield from (f'"{name}"={quoted(value)}' for name, value in settings.items())
    if isinstance(size := op.attributes.get("rocdl.reqd_work_group_size"), DenseArrayBase):
        yield "!reqd_work_group_size !{" + ", ".join(f"i32 {n}" for n in size.get_values()) + "}"


def _function(
    op: llvm.FuncOp, spell: Callable[[str], str], vendor: Vendor | None, chip: str | None
) -> Iterator[str]:
    parameters = [_parameter(op, index) for index in range(len(op.function_type.inputs))]
    body, entry = BodyWriter(op, spell), op.body.first_block
    if entry is not None:
        parameters = [
            f"{text} {body.name(arg)}" for text, arg in zip(parameters, entry.args, strict=False)
        ]
    if op.function_type.is_variadic:
        parameters.append("...")
    words = [
        "declare" if entry is None else "define",
        "" if entry is None else op.linkage.linkage.data.removeprefix("external"),
        _KERNEL_CONVENTIONS[vendor] if vendor and is_kernel(op) else "",
        type_text(op.function_type.output),
        f"{spell(op.sym_name.data)}({', '.join(parameters)})",
        *_function_attributes(op, vendor, chip),
        "" if entry is None else "{",
    ]
    yield "\n" + " ".join(filter(None, words))
    if entry is not None:
        yield from body.lines()
        yield "}"
