"""What torch-mlir and JAX export of a fused kernel is one launch, however it is spelt."""

import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch_mlir import fx

import xgpu

attend = F.scaled_dot_product_attention


def halves(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).half()


def codes(*shape):
    return (halves(*shape) * 40).clamp(-128, 127).to(torch.int8)


def by_einsum(q, k, v):
    scores = torch.einsum("bqhd,bkhd->bhqk", q, k) * 0.17
    scores = scores.masked_fill(torch.ones(40, 40, dtype=torch.bool).triu(1), -math.inf)
    return torch.einsum("bhqk,bkhd->bqhd", scores.float().softmax(-1).to(v.dtype), v)


def dividing_last(q, k, v):
    scores = (q * 0.2) @ k.mT
    powers = (scores - scores.amax(-1, keepdim=True)).exp()
    return powers @ v / powers.sum(-1, keepdim=True)


def with_repeated_heads(q, k, v, mask):
    k, v = (x[:, :, None].expand(1, 2, 2, 72, 32).reshape(1, 4, 72, 32) for x in (k, v))
    weights = F.softmax(q @ k.mT * 0.17 + mask, -1, dtype=torch.float32).to(q.dtype)
    return (weights @ v).transpose(1, 2).reshape(1, 48, 128)


def on_nibbles(x, packed, scales, zeros):
    weights = torch.stack([packed & 15, (packed >> 4) & 15], -1).reshape(48, 4, 32).to(x.dtype)
    return F.linear(x, ((weights - zeros[..., None]) * scales[..., None]).reshape(48, 128))


def with_batch_norm(x, w, mean):
    return F.relu(F.batch_norm(F.conv2d(x, w, padding=1), mean, mean.abs() + 1))


Q, K, V = halves(1, 2, 48, 32), halves(1, 2, 72, 32), halves(2, 72, 32)[None]
ONE_ROW_HIDDEN = (halves(48, 72) > -0.5) & (torch.arange(48) != 3)[:, None]

PRODUCTS = {
    "additive mask": (attend, Q, K, V, halves(48, 72)),
    "a row wholly masked": (attend, Q, K, V, ONE_ROW_HIDDEN),
    "one key head": (lambda *x: attend(*x, enable_gqa=True), Q, K[:, :1], V[:, :1]),
    "einsum": (by_einsum, *halves(3, 2, 40, 2, 32)),
    "dividing last": (dividing_last, Q, K, V),
    "repeated heads": (with_repeated_heads, halves(1, 4, 48, 32), K, V, halves(48, 72)),
    "capped scores": (lambda q, k, v: (torch.tanh(q @ k.mT / 20) * 4).softmax(-1) @ v, Q, K, V),
    "batch norm": (with_batch_norm, halves(1, 16, 12, 12), halves(32, 16, 3, 3), halves(32)),
    "groups": (lambda x, w: F.conv2d(x, w, groups=2), halves(1, 32, 9, 9), halves(32, 16, 3, 3)),
    "i8": (lambda x, w, s: F.linear(x, w.to(x.dtype)) * s, Q[0], codes(48, 32), halves(48)),
    "i4": (on_nibbles, halves(20, 128), codes(48, 64), halves(48, 4) / 8, halves(48, 4)),
}
OTHERS = {
    "group norm": (lambda x, w: F.group_norm(x, 4, w, -w), halves(2, 16, 6, 6), halves(16)),
    "residual": (lambda x, y: F.layer_norm(x + y, [32]), K, V),
    "log-softmax": (lambda x: F.log_softmax(x, 0), halves(50, 33)),
    "pooling": (lambda x: F.max_pool2d(x, 3, 2, 1), halves(1, 8, 12, 12)),
}


def assert_one_launch(kernel, inputs, expected, device):
    found = np.asarray(kernel(*inputs, device=device), float)
    np.testing.assert_allclose(found, expected, atol=1e-2 * abs(expected).max())
    assert len(kernel.launches(*inputs)) == 1


@pytest.mark.parametrize("name", PRODUCTS | OTHERS)
def test_from_pytorch(name, device):
    function, *inputs = (PRODUCTS | OTHERS)[name]
    inputs = [each.contiguous().clone() for each in inputs]

    class Wrapper(torch.nn.Module):
        def forward(self, *arguments):
            return function(*arguments)

    text = str(fx.export_and_import(Wrapper(), *inputs, output_type="linalg-on-tensors"))
    expected = function(*(x.float() if x.is_floating_point() else x for x in inputs)).numpy()
    assert_one_launch(kernel := xgpu.compile(text, "sm_90"), inputs, expected, device)
    assert ("mma" in kernel.assembly) == (name in PRODUCTS)


@pytest.mark.parametrize(
    "function",
    [
        lambda q, k, v: jax.nn.dot_product_attention(q, k[:, :, :1], v[:, :, :1], is_causal=True),
        lambda q, k, v: jax.nn.softmax(jnp.where(k[..., :2] > 0, q @ k.mT, -1e4)) @ v,
        lambda x, y, _: jax.nn.standardize(x + y, 1),
    ],
    ids=["causal", "by hand", "norm"],
)
def test_from_jax(function, device):
    inputs = [each.numpy() for each in halves(3, 1, 40, 2, 32)]
    expected = np.asarray(function(*(each.astype("f4") for each in inputs)))
    kernel = xgpu.compile(xgpu.jax.to_linalg(function, *inputs), "sm_90")
    assert_one_launch(kernel, inputs, expected, device)
