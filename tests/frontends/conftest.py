"""These tests need the extras `torch` and `jax`, and `transformers`."""

import os

import pytest

from xgpu.runtime import CudaError
from xgpu.runtime.cuda.launcher import installed_chip

os.environ["XGPU_CACHE"] = "off"


@pytest.fixture(scope="session")
def device():
    try:
        installed_chip()
    except CudaError:
        return "simulator"
    return "cuda"


@pytest.fixture
def kernels(monkeypatch):
    """Those that the test compiles."""
    import xgpu

    made, compile = [], xgpu.compile

    def recorded(*arguments, **options):
        made.append(compile(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(xgpu, "compile", recorded)
    return made


@pytest.fixture
def sums_to_products():
    """A pass whose effect a result shows."""
    from xdsl.dialects import arith
    from xdsl.passes import ModulePass
    from xdsl.rewriter import Rewriter

    class SumsToProducts(ModulePass):
        name = "sums-to-products"

        def apply(self, ctx, op):
            for each in [each for each in op.walk() if isinstance(each, arith.AddfOp)]:
                Rewriter.replace_op(each, arith.MulfOp(*each.operands))

    return SumsToProducts()
