"""`xgpu.jax.jit` gives what `jax.jit` does."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import xgpu


def floats(*shape, dtype=jnp.float32, seed=0):
    return jnp.asarray(np.random.default_rng(seed).standard_normal(shape), dtype)


WEIGHTS = floats(8, 4)

CASES = {
    "pytrees": (
        lambda p, x, scale: {"y": x @ p["w"] * scale + x @ WEIGHTS, "rest": (None, x, 3)},
        *({"w": floats(8, 4, seed=1)}, np.ones((8, 3)).T, 2.0),
    ),
    "scans": (lambda x: (jnp.cumsum(x, 1), lax.cummax(x, 0, reverse=True)), floats(3, 150)),
    "windows that are no scans": (
        lambda x: lax.reduce_window(x, 1.0, lax.max, (5,), (1,), [(4, 0)]),
        floats(5),
    ),
    "scatters": (
        lambda x, i: (x.at[i].add(x[:4]), jax.vmap(lambda row, j: row.at[j].set(9.0))(x[:4], i)),
        *(floats(5, 4), jnp.array([1, -1, 9, 1])),
    ),
    "sorts": (lambda x: (jnp.argsort(x, 0), lax.top_k(x, 2)), floats(3, 7).at[0, 1].set(jnp.nan)),
    "loops": (
        lambda x, layers: lax.scan(lambda y, w: (jnp.tanh(y @ w), y.sum()), x, layers),
        *(floats(2, 4), floats(3, 4, 4)),
    ),
    "branches": (
        lambda x, i: (
            lax.switch(i, [jnp.sin, jnp.cos, jnp.exp], x),
            lax.cond(i, jnp.abs, jnp.sin, x),
        ),
        *(floats(4), 1),
    ),
    "unsigned": (lambda x: (x // 3, x > 100, jnp.sort(x)), jnp.array([1, 200, 255, 7], jnp.uint8)),
    "unsigned products": (
        lambda x: (
            lax.dot(x, x.T, preferred_element_type="int32"),
            lax.conv(x[None, None], x[None, None], (1, 1), "SAME", preferred_element_type="int32"),
        ),
        jnp.array([[1, 200], [255, 7]], jnp.uint8),
    ),
    "casts that saturate": (
        lambda x: [x.astype(each) for each in ("uint8", "int8", "int32", "uint32", "int4")],
        jnp.array([300, -5.5, -200, 1e10, jnp.nan, -jnp.inf, 6.9]),
    ),
    "four bits": (
        lambda x, y: x.astype("float32") * y.astype("float32"),
        *(jnp.array([-8, 7], "int4"), jnp.array([15, 8], "uint4")),
    ),
    "keys": (lambda key: jax.random.key_data(key) + 1, jax.random.key(2**31 - 1)),
    "gradient": (
        jax.grad(lambda table, i: jax.nn.log_softmax(table[i])[:, 0].sum()),
        *(floats(6, 4), jnp.array([1, 1, 3])),
    ),
}


def assert_same(actual, expected, tolerance=1e-4):
    assert jax.tree.structure(actual) == jax.tree.structure(expected)
    for x, y in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        assert isinstance(x, jax.Array)
        assert (x.shape, x.dtype) == (y.shape, y.dtype)
        np.testing.assert_allclose(*(np.asarray(z, float) for z in (x, y)), tolerance, tolerance)


@pytest.mark.parametrize("name", CASES)
def test_functions(device, name):
    function, *arguments = CASES[name]
    assert_same(xgpu.jax.jit(function, device=device)(*arguments), jax.jit(function)(*arguments))


def test_a_block_with_causal_attention(device, kernels):
    def block(weights, x):
        y = jax.nn.standardize(x)
        q, k, v = ((y @ weights[name]).reshape(2, 24, 2, 32) for name in "qkv")
        y = jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape)
        return x + jax.nn.gelu(y @ weights["o"])

    weights = {x: floats(64, 64, dtype=jnp.bfloat16, seed=ord(x)) / 8 for x in "qkvo"}
    x = floats(2, 24, 64, dtype=jnp.bfloat16)
    assert_same(xgpu.jax.jit(block, device=device)(weights, x), block(weights, x), 4e-2)
    assert len(re.findall(r"schedule:.*mma", kernels[0].explanation)) >= 2


def test_each_signature_is_compiled_once(kernels):
    @xgpu.jax.jit(static_argnames="power")
    def raised(x, power):
        return xgpu.jax.jit(jnp.abs)(x) ** power

    for size, power, count in (3, 2, 1), (3, 2, 1), (4, 2, 2), (3, 3, 3), (4, 2, 3):
        assert_same(raised(x := floats(size, seed=count), power), abs(x) ** power)
        assert len(kernels) == count


def test_an_op_that_cannot_be_imported_is_named():
    with pytest.raises(NotImplementedError, match=r"test_jax.py:\d+: xgpu cannot import fft"):
        xgpu.jax.jit(lambda x: jnp.fft.rfft(x).real)(floats(8))


def test_jax_does_not_run_a_compiled_function_itself():
    with pytest.raises(TypeError, match="cannot transform"):
        jax.grad(xgpu.jax.jit(jnp.sum))(floats(3))


def test_a_users_pass_runs_on_the_linalg_module(sums_to_products):
    x, y = floats(3), floats(3, seed=1)
    assert_same(xgpu.jax.jit(jnp.add, passes=[sums_to_products])(x, y), x * y)


def test_the_linalg_module_is_a_program_of_its_own():
    module = xgpu.jax.to_linalg(lambda x: x @ WEIGHTS, x := floats(2, 8))
    assert "linalg." in xgpu.to_mlir(module)
    assert_same(xgpu.compile(module, "sm_80")(WEIGHTS, x), x @ WEIGHTS)
