"""The backend of `torch.compile(model, backend="xgpu")`."""

# Without the framework, pyright takes this module for it.
# pyright: reportMissingImports=false, reportAttributeAccessIssue=false
from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

from xgpu.doors import Options
from xgpu.frontends import require_extra

require_extra("torch", "torch", "torch_mlir")

import torch
from torch import fx

from xgpu.frontends.torch import Graph, trace

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

__all__ = ["backend", "to_linalg"]

_ALIGNMENT = 32
"""In bytes. It suits any kernel, and PyTorch allocates with more."""


def backend(
    graph: fx.GraphModule,
    inputs: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """PyTorch finds it by its name. The options are `chip`, `device`, `passes` and `allow_tf32`."""
    if mode is not None:
        raise TypeError(f"the mode {mode!r} is one of Inductor's, and xgpu has only options")
    names = [field.name for field in fields(Options)]
    if unknown := [name for name in options or () if name not in names]:
        raise TypeError(f"xgpu has no option {unknown[0]!r}; it has {', '.join(names)}")
    defaults = {"allow_tf32": torch.backends.cuda.matmul.fp32_precision == "tf32"}
    return trace(graph, inputs, partial(_compiled, Options(**{**defaults, **(options or {})})))


def to_linalg(
    model: Callable[..., Any], *arguments: Any, passes: Sequence[ModulePass] = (), **keywords: Any
) -> ModuleOp:
    """The program that `torch.compile` would compile for this call, after the passes.

    Its function `main` takes the tensors that the model reads, its parameters among them, and
    returns those that it computes. The model is not run.
    """
    options = Options(passes=passes)

    def stop(graph: Graph) -> Callable[..., Any]:
        raise _Imported(graph.to_linalg())

    def importing(graph: fx.GraphModule, inputs: Sequence[Any]) -> Callable[..., Any]:
        return trace(graph, inputs, stop)

    try:
        torch.compile(model, backend=importing, fullgraph=True, dynamic=False)(
            *arguments, **keywords
        )
    except _Imported as imported:
        return options.module(imported.args[0])
    raise ValueError("the model computes no tensor")


class _Imported(BaseException):
    """Leaves the model's call. PyTorch would take an `Exception` for a failure of the backend."""


def _compiled(options: Options, graph: Graph) -> Callable[..., Any]:
    if graph.device.type not in ("cpu", "cuda"):
        raise TypeError(f"xgpu takes tensors on the CPU or a CUDA GPU, not on '{graph.device}'")
    gpu = graph.device.index if graph.device.type == "cuda" else None
    kernel = options.compile(graph.to_linalg(), gpu)

    def run(*arguments: Any) -> None:
        kernel(*map(_as_argument, arguments), device=options.device)

    return run


def _as_argument(value: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    if value.requires_grad:
        value = value.detach()
    if not value.is_contiguous() or value.data_ptr() % _ALIGNMENT:
        value = value.clone(memory_format=torch.contiguous_format)
    # The integers of `linalg` have no sign.
    return value.view(torch.int8) if value.dtype is torch.uint8 else value
