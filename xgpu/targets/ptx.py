"""Compiles the llvm and nvvm dialects to PTX."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from xdsl.context import Context
from xdsl.dialects import gpu, llvm
from xdsl.dialects.builtin import IntegerType, ModuleOp
from xdsl.ir import Operation
from xdsl.utils.target import Target

from xgpu.conversions.to_llvm.types import passed_type, stored_type
from xgpu.dialects.gpu import known_block_size
from xgpu.dialects.nvvm import (
    NVVMOp,
    NVVMTargetAttr,
    check_chip_has_instructions,
    is_architecture_specific,
)
from xgpu.hardware.chips import Vendor
from xgpu.targets.codegen import generate
from xgpu.targets.device_code import DeviceCode, Symbol, is_kernel
from xgpu.targets.pressure import checked_live_bytes
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.scoped import deep_recursion

__all__ = ["PTXTarget", "to_ptx"]

_NEWEST_PTX = 90

_NEED_LIBDEVICE = {
    f"llvm.intr.{function}"
    for function in (
        *("acos", "asin", "atan", "atan2", "cos", "cosh", "exp", "log", "log10", "log2", "pow"),
        *("sin", "sincos", "sinh", "tan", "tanh"),
    )
}


@deep_recursion
def to_ptx(module: ModuleOp | gpu.ModuleOp, chip: str | None = None) -> str:
    """PTX for the lowered kernels of `module`; by default for the chip that it records."""
    code = DeviceCode.of(module)
    record = code.chip(Vendor.NVIDIA, chip)
    code.check_limits(record)
    for symbol in code.symbols():
        check_chip_has_instructions(symbol, record)
        if (size := known_block_size(symbol)) is not None and size[2] > record.max_block_depth:
            limit = f"{record.name} allows {record.max_block_depth}"
            raise LocatedError.at(symbol, f"a block has {size[2]} threads along z, and {limit}")
        _check_integer_widths(symbol)
    checked_live_bytes(code, record)
    for op in code.ops:
        if op.name in _NEED_LIBDEVICE:
            raise LocatedError.at(op, f"{record.name} has no instruction for '{op.name}'")
    version = max(
        *(record.ptx_version, 83 * any(map(_passes_128_bits, code.symbols()))),
        *_stated_versions(code),
        81 * any(map(_converts_fp8, code.ops)),
        *(op.since_ptx() for op in code.ops if isinstance(op, NVVMOp)),
    )
    processor = record.name + "a" * is_architecture_specific(code.ops)
    options = ["-nvptx-short-ptr"]  # Addresses in shared memory fit in 32 bits.
    return generate(code, record, "assembly", f"+ptx{version}", options, processor).decode()


def _stated_versions(code: DeviceCode) -> Iterator[int]:
    for module in code.modules:
        features = (x for target in NVVMTargetAttr.all_on(module) for x in target.features)
        for match in filter(None, (re.fullmatch(r"\+ptx(\d{2,3})", x) for x in features)):
            if (version := int(match[1])) > _NEWEST_PTX or version == 89:
                raise LocatedError.at(module, f"LLVM does not know the version '{match[0]}'")
            yield version


def _converts_fp8(op: Operation) -> bool:
    return isinstance(op, llvm.CallIntrinsicOp) and bool(re.search("e4m3|e5m2", op.intrin.data))


def _passes_128_bits(symbol: Symbol) -> bool:
    """A function then has a `.b128` in its signature, which is newer than PTX 8.0."""
    if not isinstance(symbol, llvm.FuncOp) or is_kernel(symbol):
        return False
    types = (*symbol.function_type.inputs, symbol.function_type.output)
    return any(isinstance(type, IntegerType) and 64 < type.bitwidth <= 128 for type in types)


def _check_integer_widths(symbol: Symbol) -> None:
    """The lowering widens them, but code can be written in the llvm dialect too."""
    if isinstance(symbol, llvm.GlobalOp):
        types, widen = [symbol.global_type], stored_type
    else:
        types = [*symbol.function_type.inputs, symbol.function_type.output]
        widen = stored_type if is_kernel(symbol) else passed_type
    for type in types:
        if (wide := widen(type)) != type:
            raise LocatedError.at(symbol, f"PTX cannot declare '{type}'; use '{wide}'")


@dataclass(frozen=True)
class PTXTarget(Target):
    """Prints the lowered kernels as PTX 8.0. It needs the extra `llvm`.

    The instructions that convert floats of 8 bits make it PTX 8.1, and a function that passes
    integers of 65 to 128 bits PTX 8.3. A few of Hopper's instructions need up to 8.6, and sm_120
    needs 8.7. With wgmma, `setmaxnreg` or a multicast the target is `sm_90a`, which no later chip
    runs.

    Options:
    - `chip`: by default the one that `gpu-lower-to-nvvm-pipeline` recorded.
    """

    name = "ptx"

    chip: str | None = None

    def emit(self, ctx: Context, module: ModuleOp, output: IO[str]) -> None:
        output.write(to_ptx(module, self.chip))
