import pytest
from xdsl.passes import PassPipeline
from xdsl.universe import Universe

import xgpu


@pytest.fixture
def lower():
    """From a module and a pipeline to a new module."""

    def apply(module, pipeline):
        copy = module.clone()
        passes = Universe.get_multiverse().all_passes
        PassPipeline.parse_spec(passes, pipeline).apply(xgpu.context(), copy)
        return copy

    return apply
