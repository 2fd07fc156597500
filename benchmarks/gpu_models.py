"""The GPU benchmark's whole models, beside eager PyTorch and Inductor. Their weights are random."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from gpu_cases import Case, Contender, row_error
from model_zoo import MODELS, TINY, Model, first_output

_TOLERANCE = 0.02
_INPUTS = {"MiniLM": (32, 256), "DistilGPT2": (2, 512), "ResNet-50": (32, 224), "Llama": (8, 512)}


def models(quick: bool) -> list[Case]:
    if quick:
        return [_case("tiny", TINY, 1, 16)]
    return [_case(name, MODELS[name], *sizes) for name, sizes in _INPUTS.items()]


def _case(name: str, model: Model, batch: int, length: int) -> Case:
    def judge(x: np.ndarray) -> Callable[[np.ndarray], float]:
        """Eager PyTorch, in f32."""
        given = torch.from_numpy(x).cuda()
        expected = model.load().float().cuda()(given.float() if model.takes_images else given)[0]
        return partial(row_error, expected=expected.cpu().numpy())

    width = getattr(model.kind.config_class(**model.config), model.width)
    backends = {"xgpu": "xgpu", "eager": None, "Inductor": "inductor"}
    return Case(
        f"{name}, {batch}x{length}",
        1e12,
        lambda: [model.input(batch, length).numpy()],
        ((batch, *[length] * (not model.takes_images), width), np.float16),
        judge,
        _TOLERANCE,
        [Contender(column, partial(_prepared, model, each)) for column, each in backends.items()],
        "calls/s",
    )


def _prepared(model: Model, backend: str | None) -> Callable[..., Any]:
    torch.compiler.reset()
    run = first_output(model.load().cuda())
    run = torch.compile(run, backend=backend, fullgraph=True) if backend else run
    return lambda x, _: run(x)
