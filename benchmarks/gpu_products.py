"""The GPU benchmark's convolutions and quantised matmuls. They take and give f16."""

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from gpu_cases import Case, Contender, compiled, random, row_error
from numpy.lib.stride_tricks import sliding_window_view
from product_sources import Convolution, quantised_source

_TOLERANCE = 0.005
"""Rounding to f16 gives about 0.0004."""
_PROBES = 8
_GROUP = 128

_RESNET_50 = [
    (224, 3, 64, 7, 2),
    *((56, 64, 64, 3, 1), (56, 64, 256, 1, 1), (56, 256, 64, 1, 1), (56, 128, 128, 3, 2)),
    *((28, 128, 128, 3, 1), (28, 128, 512, 1, 1), (28, 512, 1024, 1, 2)),
    *((14, 256, 256, 3, 1), (14, 1024, 256, 1, 1), (7, 512, 512, 3, 1), (7, 512, 2048, 1, 1)),
]
"""Each stage's kinds of layer: the input's side, the channels, filters, window and stride."""

_TRITON_TILINGS = {
    16: [(16, 32, 128, 2, 4), (16, 64, 128, 4, 4)],
    4096: [(128, 128, 64, 4, 3), (256, 128, 64, 8, 3)],
}


def resnet(quick: bool) -> list[Case]:
    """A batch of 64, in NHWC, which is what suits cuDNN."""
    layers = [Convolution(2, 7, 32, 40)] if quick else [Convolution(64, *x) for x in _RESNET_50]
    return list(map(_convolution, layers))


def quantised(quick: bool) -> list[Case]:
    """Decoding and prefill. cuBLAS gets weights that were expanded beforehand."""
    if quick:
        return [_quantised(16, 64, 256, 4)]
    sizes = [(m, n, k) for m in _TRITON_TILINGS for n, k in [(4096, 4096), (14336, 4096)]]
    return [_quantised(*each, bits) for bits in (4, 8) for each in sizes]


def _convolution(layer: Convolution) -> Case:
    images, weights, result = layer.shapes

    def judge(x: np.ndarray, w: np.ndarray) -> Callable[[np.ndarray], float]:
        """A few random sums of the filters test every element, and cost little."""
        probes, margins = random((layer.filters, _PROBES), np.float32, 2), [layer.padding] * 2
        mixed = np.einsum("fhwc,fp->chwp", w.astype(np.float32), probes)
        taps = x.astype(np.float32) @ mixed.reshape(layer.channels, -1)
        taps = np.pad(taps, [(0, 0), margins, margins, (0, 0)])
        taps = taps.reshape(*taps.shape[:3], *mixed.shape[1:])
        windows = sliding_window_view(taps, mixed.shape[1:3], axis=(1, 2))
        expected = np.einsum("nyxhwphw->nyxp", windows[:, :: layer.stride, :: layer.stride])
        return lambda y: row_error(y.astype(np.float32) @ probes, expected)

    name = "{1}x{1}, {2} to {3}, {4}x{4} by {5}".format(*layer)
    return Case(
        name,
        2 * prod(result) * prod(weights[1:]),
        lambda: [random(images, np.float16, 0), random(weights, np.float16, 1)],
        (result, np.float16),
        judge,
        _TOLERANCE,
        [compiled(layer.source()), Contender("cuDNN", partial(_cudnn, layer))],
    )


def _cudnn(layer: Convolution) -> Callable[..., Any]:
    import torch

    torch.backends.cudnn.benchmark = True

    def convolve(x: Any, w: Any, _: Any) -> Any:
        x, w = x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2)
        return torch.conv2d(x, w, stride=layer.stride, padding=layer.padding).permute(0, 2, 3, 1)

    return convolve


def _quantised(m: int, n: int, k: int, bits: int) -> Case:
    def inputs() -> list[np.ndarray]:
        packed = np.random.default_rng(0).integers(-128, 128, (n, k * bits // 8), np.int8)
        scales, zeros = (random((n, k // _GROUP), np.float16, seed) for seed in (1, 2))
        return [random((m, k), np.float16, 3), packed, scales / 2**bits, zeros + 2 ** (bits - 1)]

    def judge(a: np.ndarray, *weights: np.ndarray) -> Callable[[np.ndarray], float]:
        probes = random((n, _PROBES), np.float32, 4)
        expected = a.astype(np.float32) @ (_expanded(bits, *weights).T @ probes)
        return lambda c: row_error(c.astype(np.float32) @ probes, expected)

    contenders = [
        compiled(quantised_source(m, n, k, bits, _GROUP)),
        *(Contender("Triton", partial(_triton, x, bits), str(x)) for x in _TRITON_TILINGS[m]),
        Contender("cuBLAS", partial(_cublas, bits, inputs)),
    ]
    name = f"i{bits}, {m}x{n}x{k}"
    return Case(name, 2 * m * n * k, inputs, ((m, n), np.float16), judge, _TOLERANCE, contenders)


def _expanded(bits: int, packed: np.ndarray, scales: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """In f32, and so without the rounding of each weight."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    codes = packed.view(np.uint8)[..., None] >> shifts & (2**bits - 1)
    groups = codes.reshape(*scales.shape, _GROUP).astype(np.float32)
    return ((groups - zeros[..., None]) * scales[..., None]).reshape(len(packed), -1)


def _triton(tiling: tuple[int, ...], bits: int) -> Callable[..., Any]:
    from kernels_quantised import Tiling, launch

    return partial(launch, Tiling(*tiling), bits, _GROUP)


def _cublas(bits: int, inputs: Callable[[], list[np.ndarray]]) -> Callable[..., Any]:
    import torch

    weights = torch.from_numpy(_expanded(bits, *inputs()[1:])).cuda().half()
    return lambda a, *others: torch.mm(a, weights.t(), out=others[-1])
