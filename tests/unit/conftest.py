import os
import shutil
import sysconfig
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from xgpu.runtime import CudaError
from xgpu.runtime.cuda.launcher import installed_chip

settings.register_profile(
    "quick",
    max_examples=30,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=5000)
settings.load_profile("quick")

# NVIDIA's wheels keep their programs inside site-packages.
NVIDIA_TOOLS = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "bin")
os.environ["PATH"] = os.pathsep.join(
    [sysconfig.get_path("scripts"), str(NVIDIA_TOOLS), os.environ["PATH"]]
)
# No test reads or writes the user's cache. Those of the cache name a folder of their own.
os.environ["XGPU_CACHE"] = "off"


def pytest_configure(config):
    config.addinivalue_line("markers", "requires(*tools): skip where a reference tool is missing")
    config.addinivalue_line("markers", "slow: is run by `make test-slow`, and not by `make test`")
    config.addinivalue_line("markers", "gpu: needs a CUDA GPU, and is skipped without one")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("requires"):
        for tool in marker.args:
            if not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
    if item.get_closest_marker("gpu"):
        try:
            installed_chip()
        except CudaError as error:
            pytest.skip(str(error))
