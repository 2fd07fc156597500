import shutil

import pytest
from fake_cuda import FakeDriver, FakeLibrary

from xgpu.runtime.driver import CudaError, initialise


@pytest.fixture(scope="session")
def fake_library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("cc is not installed")
    try:
        initialise()
    except CudaError as error:
        if "no CUDA driver is installed" in str(error):
            return FakeLibrary(tmp_path_factory.mktemp("driver"))
    pytest.skip("the fake driver needs cuda-bindings, and cannot replace a real driver")


@pytest.fixture
def fake(fake_library):
    fake_library.driver = driver = FakeDriver()
    yield driver
    fake_library.driver = None
    assert driver.mistakes == []
    assert [*driver.events, *driver.streams, *driver.graphs] == []
