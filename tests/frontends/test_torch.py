"""`torch.compile(..., backend="xgpu")` gives what eager PyTorch does."""

import copy
import re
from math import inf, nan

import pytest
import torch
import transformers
from torch import nn, tensor
from torch.nn import functional as F

import xgpu


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def compiled(device):
    def compiled(model, dynamic=None, **options):
        options = {"device": device, **options}
        return torch.compile(
            model, backend="xgpu", fullgraph=True, dynamic=dynamic, options=options
        )

    return compiled


def floats(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def halves(*shape):
    return floats(*shape).half()


def assert_near(actual, expected, tolerance=4e-3):
    assert actual.shape == expected.shape
    assert (actual.float() - expected).abs().max() <= tolerance * expected.abs().max()


def matrix_kernels(kernel):
    return len(re.findall(r"schedule:.*(?:mma|keys)", kernel.explanation))


def mutate(x, y):
    x.mul_(2)
    y[1:3] += x[0]
    return x + y


def fill_cache(cache, places, keys):
    return cache.index_copy_(1, places, keys).sum(1)


def overwrite_positive(x):
    x[x > 0] = 3


CASES = {
    "strides": (
        lambda x, y, z: (x + y + z).T,
        *(floats(6, 5).T, floats(5, 13)[:, 1::2], floats(6).expand(5, 6)),
    ),
    "misaligned": (torch.neg, floats(9)[1:]),
    "mutation": (mutate, floats(4, 3), floats(4, 3)),
    "cache": (fill_cache, halves(2, 8, 4), tensor([3, 5]), halves(2, 2, 4)),
    "mask": (overwrite_positive, floats(4, 3)),
    "index": (
        lambda x, i: (x.index_put((i,), x[:3], True), x[:, i], x.scatter(1, i[None, :1], 2.0)),
        *(floats(5, 6), tensor([1, -2, 1])),
    ),
    "order": (lambda x: (x.topk(2), x.argmax(1), x.cumsum(1)), floats(5, 6)),
    "views": (
        lambda x: (x, x[1], (x + 1)[:, 1:], (x * 2).view(-1), x.shape[0] * 2, torch.ones(2), None),
        floats(4, 6),
    ),
    "reshapes": (
        lambda x: x.view(x.shape[1], -1)[-2:, None, 1::2].expand(-1, 3, -1) + x.flatten()[1],
        floats(4, 6),
    ),
    "no input": (lambda: torch.arange(5) * tensor([1, 2, 3, 4, 5]),),
    "random": (lambda x: F.dropout(x, 0.5) + torch.rand_like(x) + torch.randn(6), floats(4, 6)),
    "bytes": (lambda x: (x // 2, x > 100, x[1:] + 9, x / 255), tensor([3, 130, 250]).byte()),
    "large scalars": (lambda x: (x * 1e5 / 1e6, x.var(1), F.normalize(x)), halves(4, 50) / 10),
    "padding": (lambda x: F.pad(x, (1, 2), "reflect"), floats(2, 5)),
    "encoder": (nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval(), floats(2, 5, 16)),
}
DYNAMIC = ["strides", "cache", "views", "reshapes", "padding"]


@pytest.mark.parametrize(
    ("name", "dynamic"), [(name, False) for name in CASES] + [(name, True) for name in DYNAMIC]
)
@torch.no_grad()
def test_functions(compiled, name, dynamic):
    function, *arguments = CASES[name]
    outcomes = []
    for each in function, compiled(function, dynamic):
        torch.manual_seed(1)
        outcomes.append((each(*(own := copy.deepcopy(arguments))), own))
    torch.testing.assert_close(*outcomes, atol=1e-3, rtol=1e-3, check_stride=True)


@torch.no_grad()
def test_a_language_model_takes_any_length_with_one_program(compiled, kernels):
    config = transformers.GPT2Config(vocab_size=64, n_embd=64, n_layer=1, n_head=2, use_cache=False)
    exact = copy.deepcopy(model := transformers.GPT2LMHeadModel(config).half().eval()).float()
    model = compiled(model)
    for length in 9, 40:
        torch._dynamo.mark_dynamic(ids := torch.randint(64, (2, length)), 1)
        assert_near(model(ids).logits, exact(ids).logits)
    assert len(kernels) == 1
    assert matrix_kernels(kernels[0]) == 6


@torch.no_grad()
def test_llama_with_padding_and_a_cache(compiled):
    sizes = {"hidden_size": 64, "intermediate_size": 96, "vocab_size": 64, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(num_attention_heads=2, num_key_value_heads=1, **sizes)
    exact = copy.deepcopy(model := transformers.LlamaForCausalLM(config).bfloat16().eval()).float()
    inputs = torch.randint(64, (2, 7)), tensor([[1] * 7, [1] * 5 + [0] * 2])
    actual, expected = compiled(model)(*inputs), exact(*inputs)
    assert_near(actual.logits, expected.logits, 2e-2)
    assert_near(*(x.past_key_values.layers[0].keys for x in (actual, expected)), 2e-2)


@torch.no_grad()
def test_a_convolutional_network(compiled, kernels):
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[64], depths=[1])
    exact = copy.deepcopy(model := transformers.ResNetModel(config).half().eval()).float()
    image = halves(1, 3, 32, 32).to(memory_format=torch.channels_last)
    assert_near(compiled(model)(image)[0], exact(image.float())[0])
    assert matrix_kernels(kernels[0]) >= 4


def test_the_gradients_of_a_training_step(compiled, kernels):
    layers = nn.Embedding(9, 32), nn.Linear(32, 64), nn.GELU(), nn.LayerNorm(64), nn.Linear(64, 16)
    exact = copy.deepcopy(model := nn.Sequential(*layers).half()).float()
    ids, labels = torch.randint(9, (24,)), torch.randint(16, (24,))
    compiled(lambda: F.cross_entropy(model(ids), labels))().backward()
    F.cross_entropy(exact(ids), labels).backward()
    for actual, expected in zip(model.parameters(), exact.parameters(), strict=True):
        assert_near(actual.grad, expected.grad)
    assert list(map(matrix_kernels, kernels)) == [2, 4]


def pairs(values):
    return [each.contiguous() for each in torch.meshgrid(values, values, indexing="ij")]


ROWS = tensor([[5, nan, 3, -inf, 2, 7], [1, 1, 0, 1, 0, 0], [-inf] * 6, [nan, 2, nan, inf, 0, 1]])
EDGES = {
    "floats": (
        lambda x, y: (
            *(x.maximum(y), x.fmin(y), x.clamp(y, 2 * y), x.clamp(min=0), F.relu6(x), x.fmod(y)),
            *(
                x // y,
                x // 0.1,
                x % y,
                x.logaddexp(y),
                x.reciprocal(),
                x**0.5,
                x == x,
                x.isfinite(),
            ),
        ),
        *pairs(tensor([nan, inf, -inf, 0, 1, -3, 0.1, 3e7 + 2, 1e9])),
    ),
    "integers": (
        lambda x, y: (
            x // y,
            x.div(y, rounding_mode="trunc"),
            x.fmod(y),
            x**2,
            x.clamp(0, 2**53 + 1),
        ),
        *pairs(tensor([2**53 + 1, -(2**53) - 1, 7, -3, 1])),
    ),
    "order": (
        lambda x: (
            *(x.sort(), x.sort(descending=True, stable=True), x.topk(2)[0], (x > 1).sort()),
            *(x.argmax(1), x.argmin(), x.max(0), F.max_pool1d(x, 2)),
            F.max_pool2d(x[None], 3, 2, 1, return_indices=True),
        ),
        ROWS,
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_nans_infinities_and_large_numbers(compiled, name):
    function, *arguments = EDGES[name]
    torch.testing.assert_close(compiled(function)(*arguments), function(*arguments), equal_nan=True)


def test_quantised_products(compiled):
    def products(x, weights, scales):
        a, b = (each.to(torch.float8_e4m3fn) for each in (x, x[:16]))
        scaled = torch._scaled_mm(a, b.T, tensor(2.0), tensor(0.25), out_dtype=torch.float32)
        return scaled, torch._weight_int8pack_mm(x, weights, scales)

    arguments = floats(32, 32), (floats(16, 32) * 30).char(), floats(16)
    for actual, expected in zip(compiled(products)(*arguments), products(*arguments), strict=True):
        assert_near(actual, expected)


def test_a_step_of_adamw(device):
    weights = [nn.Parameter(floats(4, 3)) for _ in range(2)]
    own, eager = (torch.optim.AdamW([each], lr=0.1) for each in weights)
    for each in weights:
        each.grad = floats(4, 3).cos()
    torch.compile(own.step, backend="xgpu", options={"device": device})()
    eager.step()
    torch.testing.assert_close(*weights)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: torch.fft.rfft(x).real, "aten._fft_r2c"),
        (lambda x: x[x > 0] + 1, "aten.index"),
        (lambda x: torch.polar(x, x).real, "aten."),
    ],
)
def test_an_op_that_cannot_be_imported_is_named(compiled, function, name):
    with pytest.raises(Exception, match=rf"test_torch.py:\d+: xgpu cannot import {name}"):
        compiled(function)(floats(8))


def test_an_index_out_of_bounds_is_caught(compiled):
    with pytest.raises(Exception, match="an index is out of bounds"):
        compiled(lambda x, i: x[i], device="simulator")(floats(4), tensor([4]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chips": "sm_80"}, "no option 'chips'"),
        ({"chip": "sm_1"}, "sm_1"),
        ({"passes": [1]}, "list"),
    ],
)
def test_wrong_options(compiled, options, message):
    with pytest.raises(Exception, match=message):
        compiled(lambda x: -x, **options)(floats(2))


def test_a_users_pass_runs_on_the_linalg_module(compiled, sums_to_products):
    x, y = floats(3), floats(2, 3)
    torch.testing.assert_close(compiled(lambda: x + y, passes=[sums_to_products])(), x * y)


def test_the_linalg_module_is_a_program_of_its_own():
    x, w = halves(4, 8), halves(8, 2)
    module = xgpu.torch.to_linalg(lambda x, w: (x @ w).relu(), x, w)
    assert "linalg.matmul" in xgpu.to_mlir(module)
    torch.testing.assert_close(xgpu.compile(module, "sm_80")(x, w), (x @ w).relu())
