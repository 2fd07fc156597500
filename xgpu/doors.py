"""What `xgpu.torch` and `xgpu.jax` share: their options, and the way from `linalg` to a kernel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import xgpu

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

    from xgpu.runtime import Kernel

Device = Literal["simulator", "cuda"]

_SIMULATED_CHIP = "sm_80"


@dataclass(frozen=True, kw_only=True)
class Options:
    chip: str | None = None
    device: Device | None = None
    passes: Sequence[ModulePass] = ()
    allow_tf32: bool = False

    def __post_init__(self) -> None:
        from xgpu.hardware.chips import chip_named

        if self.chip is not None:
            chip_named(self.chip)
        if self.device not in (None, "simulator", "cuda"):
            raise ValueError(f"the device must be 'simulator' or 'cuda', not {self.device!r}")
        if not isinstance(self.passes, list | tuple) or not all(map(_is_pass, self.passes)):
            raise TypeError(f"the passes must be a list of ModulePass objects, not {self.passes!r}")

    def module(self, text: str) -> ModuleOp:
        """After the user's passes."""
        context = xgpu.context()
        module = xgpu.parse(text, ctx=context)
        for each in self.passes:
            each.apply(context, module)
            xgpu.verify(module)
        return module

    def compile(self, text: str, gpu: int | None) -> Kernel:
        """`gpu` is the number of the one that holds the arrays, if any does."""
        # For text, the cache answers without importing xDSL.
        program = self.module(text) if self.passes else text
        return xgpu.compile(program, self._chip(gpu), entry="main", allow_tf32=self.allow_tf32)

    def _chip(self, gpu: int | None) -> str:
        if self.chip is not None or (gpu is None and self.device != "cuda"):
            return self.chip or _SIMULATED_CHIP
        from xgpu.runtime import driver
        from xgpu.runtime.cuda import launcher

        with driver.context(gpu):
            return launcher.installed_chip().name


def _is_pass(value: object) -> bool:
    from xdsl.passes import ModulePass

    return isinstance(value, ModulePass)
