"""The frameworks are optional."""

import sys
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    ("extra", "missing"), [("torch", "torch"), ("torch", "torch_mlir"), ("jax", "jax")]
)
def test_a_missing_extra_is_named(monkeypatch, extra, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, f"xgpu.{extra}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf"pip install 'xdsl-xgpu\[{extra}\]'"):
        getattr(import_module("xgpu"), extra)
