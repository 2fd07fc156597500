"""The GPU benchmark's matmuls. They take and give bf16, and accumulate in f32."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from gpu_cases import Case, Contender, compiled, random, row_error
from kernels_source import linear_source
from kernels_tma_tilings import TMA_TILINGS, TmaTiling
from ml_dtypes import bfloat16

import xgpu
from xgpu.conversions.compilation.tuning import candidate_schedules, set_schedule
from xgpu.dialects.tile import ScheduleAttr
from xgpu.runtime.cuda.launcher import installed_chip

_PROBES = 16
_TOLERANCE = 0.01
"""Rounding to bf16 gives about 0.003."""

_LLAMA_LAYER = {
    "QKV": (6144, 4096),
    "output": (4096, 4096),
    "gate and up": (28672, 4096),
    "down": (4096, 14336),
}
"""N and K in Llama 3 8B."""


def square(quick: bool) -> list[Case]:
    sizes = [512] if quick else [1024, 2048, 4096, 8192, 16384]
    return [_matmul(f"{size} cubed", size, size, size, is_transposed=False) for size in sizes]


def llama(quick: bool) -> list[Case]:
    """The weights are NxK, as PyTorch keeps them."""
    layer, counts = ({"QKV": (192, 128)}, [72]) if quick else (_LLAMA_LAYER, [4096, 128])
    return [
        _matmul(f"{name}, {tokens}x{n}x{k}", tokens, n, k, is_transposed=True)
        for tokens in counts
        for name, (n, k) in layer.items()
    ]


def schedules(quick: bool) -> list[Case]:
    """For work on the compiler's choices. The JSON has the time of each one that uses TMA."""
    shapes = (
        [(72, 64, 64)] if quick else [(x, x, x) for x in (1024, 4096, 8192)] + [(128, 4096, 4096)]
    )
    cases = []
    for shape in shapes:
        case = _matmul("x".join(map(str, shape)), *shape, is_transposed=False)
        module = xgpu.parse(linear_source(*shape))
        ((op, candidates),) = candidate_schedules(module, installed_chip().name).items()
        others = []
        for schedule in [each for each in candidates if each.cluster] or candidates:
            set_schedule(op, schedule)
            contender = compiled(xgpu.to_mlir(module), "xgpu, tuned")
            others.append(contender._replace(variant=str(ScheduleAttr(schedule))))
        cases.append(case._replace(contenders=[case.contenders[0], *others, case.contenders[-1]]))
    return cases


def _matmul(name: str, m: int, n: int, k: int, is_transposed: bool) -> Case:
    def inputs() -> list[np.ndarray]:
        return [
            random((m, k), bfloat16, 0),
            random((n, k) if is_transposed else (k, n), bfloat16, 1),
        ]

    def judge(a: np.ndarray, b: np.ndarray) -> Callable[[np.ndarray], float]:
        """Multiplying by a few random columns tests every element, and costs little."""
        probes, b = random((n, _PROBES), np.float32, 2), b.astype(np.float32)
        expected = a.astype(np.float32) @ ((b.T if is_transposed else b) @ probes)
        return lambda c: row_error(c.astype(np.float32) @ probes, expected)

    contenders = [
        compiled(linear_source(m, n, k, is_transposed=is_transposed)),
        *(Contender("Triton", partial(_triton, x, is_transposed), str(x)) for x in TMA_TILINGS),
        Contender("cuBLAS", partial(_cublas, is_transposed)),
    ]
    return Case(name, 2 * m * n * k, inputs, ((m, n), bfloat16), judge, _TOLERANCE, contenders)


def _triton(tiling: TmaTiling, is_transposed: bool) -> Callable[..., Any]:
    from kernels_tma import launch

    return partial(launch, tiling, is_transposed)


def _cublas(is_transposed: bool) -> Callable[..., Any]:
    import torch

    return lambda a, b, c: torch.mm(a, b.t() if is_transposed else b, out=c)
