"""Finds what a target prints: the lowered symbols of a module, and the chip that they are for."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from xdsl.dialects import gpu, llvm
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, SymbolRefAttr
from xdsl.ir import Operation

from xgpu.conversions.to_llvm.types import WORKGROUP_SPACE, byte_size
from xgpu.dialects.llvm import ChipTargetAttr
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.chip_option import chip_option
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.refusals import Unsupported

Symbol = llvm.FuncOp | llvm.GlobalOp

VENDOR_OF_DIALECT = {"nvvm": Vendor.NVIDIA, "rocdl": Vendor.AMD}
_PIPELINES = {
    Vendor.NVIDIA: "gpu-lower-to-nvvm-pipeline",
    Vendor.AMD: "gpu-lower-to-rocdl-pipeline",
}


@dataclass(frozen=True)
class DeviceCode:
    modules: Sequence[gpu.ModuleOp | ModuleOp]

    @staticmethod
    def of(root: ModuleOp | gpu.ModuleOp) -> "DeviceCode":
        """Every `gpu.module` in `root`, or if there is none `root` itself."""
        return DeviceCode(list(_gpu_modules(root)) or [root])

    def symbols(self) -> Iterator[Symbol]:
        for module in self.modules:
            for op in module.body.ops:
                if not isinstance(op, Symbol):
                    raise not_lowered(op)
                yield op

    @cached_property
    def ops(self) -> Sequence[Operation]:
        return [op for symbol in self.symbols() for op in symbol.walk()]

    def vendor(self) -> Vendor | None:
        """The vendor whose ops or attributes the code has."""
        found: Vendor | None = None
        marks = [
            (module, target.name)
            for module in self.modules
            for target in ChipTargetAttr.all_on(module)
        ]
        marks += [(op, name) for op in self.ops for name in (op.name, *op.attributes)]
        for op, name in marks:
            vendor = VENDOR_OF_DIALECT.get(name.partition(".")[0])
            if vendor and found and vendor is not found:
                raise LocatedError.at(
                    op, f"'{name}' is for {vendor}, and code before it for {found}"
                )
            found = found or vendor
        return found

    def recorded_chip(self) -> str | None:
        return ChipTargetAttr.only_chip(self.modules, "chip")

    def chip(self, vendor: Vendor, name: str | None) -> Chip:
        """The chip to compile for, once the code is known to suit it."""
        if (found := self.vendor()) not in (vendor, None):
            raise LocatedError.at(
                self.modules[0], f"the code was lowered for {found}, not {vendor}"
            )
        if (name := name or self.recorded_chip()) is None:
            raise LocatedError.at(
                self.modules[0],
                f"no chip is recorded; run {_PIPELINES[vendor]}, or give the target chip=",
            )
        return chip_option(self.modules[0], name, vendor)

    def check_limits(self, chip: Chip) -> None:
        """Checks each kernel's block size, and the workgroup memory that it declares."""
        for module in self.modules:
            symbols = {s.sym_name.data: s for s in module.body.ops if isinstance(s, Symbol)}
            for kernel in filter(is_kernel, symbols.values()):
                size = kernel.attributes.get("gpu.known_block_size")
                threads = math.prod(size.get_values()) if isinstance(size, DenseArrayBase) else 1
                if threads > chip.max_threads:
                    raise LocatedError.at(
                        kernel,
                        f"a block has {threads} threads, and {chip.name} allows {chip.max_threads}",
                    )
                used = sum(map(shared_bytes, _reachable(kernel, symbols)))
                if used > chip.static_shared_bytes:
                    raise LocatedError.at(
                        kernel,
                        f"the kernel declares {used} bytes of workgroup memory, "
                        f"and {chip.name} allows {chip.static_shared_bytes}",
                    )


def not_lowered(op: Operation) -> LocatedError:
    pipelines = " or ".join(_PIPELINES.values())
    return LocatedError.at(
        op, f"'{op.name}' has no LLVM IR; lower it first, inside a gpu.module, with {pipelines}"
    )


def is_local(symbol: Symbol) -> bool:
    return symbol.linkage.linkage.data in ("internal", "private")


def is_kernel(symbol: Symbol) -> bool:
    return isinstance(symbol, llvm.FuncOp) and (
        any(f"{dialect}.kernel" in symbol.attributes for dialect in VENDOR_OF_DIALECT)
        or symbol.CConv.cconv_name.endswith("_kernelcc")
    )


def _gpu_modules(op: Operation) -> Iterator[gpu.ModuleOp]:
    if isinstance(op, gpu.ModuleOp):
        yield op
        return
    for block in (block for region in op.regions for block in region.blocks):
        for nested in block.ops:
            yield from _gpu_modules(nested)


def _reachable(kernel: Symbol, symbols: dict[str, Symbol]) -> set[Symbol]:
    reached, pending = {kernel}, [kernel]
    while pending:
        for op in pending.pop().walk():
            name = op.properties.get("global_name") or op.properties.get("callee")
            symbol = symbols.get(name.string_value()) if isinstance(name, SymbolRefAttr) else None
            if symbol is not None and symbol not in reached:
                reached.add(symbol)
                pending.append(symbol)
    return reached


def shared_bytes(symbol: Symbol) -> int:
    with suppress(Unsupported):
        if isinstance(symbol, llvm.GlobalOp) and symbol.addr_space.value.data == WORKGROUP_SPACE:
            return byte_size(symbol.global_type)
    return 0
