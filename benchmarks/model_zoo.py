"""The PyTorch models that the benchmarks compile, in half precision. They need `transformers`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import nn


class Model(NamedTuple):
    kind: Any
    """Its class in `transformers`."""
    config: dict[str, Any]
    width: str
    """The setting that is the last size of its first output."""
    published: str | None = None
    """The name of its trained weights on Hugging Face's hub."""

    @property
    def takes_images(self) -> bool:
        return self.kind.main_input_name == "pixel_values"

    def load(self, is_trained: bool = False) -> nn.Module:
        """Without the trained weights, it has the same random ones each time."""
        torch.manual_seed(0)
        if is_trained and self.published:
            model = self.kind.from_pretrained(self.published)
        else:
            model = self.kind(self.kind.config_class(**self.config))
        model.config.use_cache = False
        return model.half().eval().requires_grad_(False)

    def input(self, batch: int, length: int) -> torch.Tensor:
        """`length` is the number of tokens, or the side of an image."""
        generator = torch.Generator().manual_seed(length)
        if self.takes_images:
            return torch.randn(batch, 3, length, length, generator=generator).half()
        return torch.randint(1000, (batch, length), generator=generator)


def _sizes(layers: int, width: int, heads: int, inner: int) -> dict[str, int]:
    names = "num_hidden_layers", "hidden_size", "num_attention_heads", "intermediate_size"
    return dict(zip(names, (layers, width, heads, inner), strict=True))


MODELS = {
    "MiniLM": Model(
        transformers.BertModel,
        _sizes(6, 384, 12, 1536),
        "hidden_size",
        "sentence-transformers/all-MiniLM-L6-v2",
    ),
    "DistilGPT2": Model(
        transformers.GPT2LMHeadModel, {"n_layer": 6}, "vocab_size", "distilbert/distilgpt2"
    ),
    "ResNet-50": Model(
        transformers.ResNetForImageClassification,
        {"num_labels": 1000},
        "num_labels",
        "microsoft/resnet-50",
    ),
    "Llama": Model(
        transformers.LlamaForCausalLM,
        _sizes(4, 512, 8, 1408) | {"num_key_value_heads": 2, "vocab_size": 4096},
        "vocab_size",
    ),
}
TINY = Model(transformers.BertModel, _sizes(1, 64, 2, 64) | {"vocab_size": 1000}, "hidden_size")


def first_output(model: Callable[..., Any]) -> Callable[[torch.Tensor], torch.Tensor]:
    return lambda x: model(x)[0]
