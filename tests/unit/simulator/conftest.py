import pytest
from xdsl.passes import PassPipeline

import xgpu
from xgpu.xdsl_extras.plugin_context import multiverse


@pytest.fixture
def lower():
    """From a module and a pipeline to a new module."""

    def apply(module, pipeline):
        copy = module.clone()
        passes = multiverse().all_passes
        PassPipeline.parse_spec(passes, pipeline).apply(xgpu.context(), copy)
        return copy

    return apply
