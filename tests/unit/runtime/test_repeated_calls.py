"""A repeated call on GPU arrays: what it leaves undone, and that it still follows its arguments."""

import gc
import sys
from pathlib import Path

import numpy as np
import pytest
from gpu_arrays import OnGpu, downloaded
from host_programs import PROGRAMS

import xgpu
from xgpu.runtime import driver
from xgpu.runtime.cuda import arenas
from xgpu.runtime.cuda.launcher import installed_chip

TWO_KERNELS = Path(__file__).parents[3] / "examples/two_kernels.mlir"


def layer_arrays(rows=48, stream=1):
    return [OnGpu(np.ones((each, 64), np.float16), stream) for each in (rows, 64, rows)]


@pytest.fixture
def layers(fake):
    yield xgpu.compile(TWO_KERNELS, "sm_80")
    gc.collect()


def arena_of(launch):
    return launch.arguments[2]


@pytest.mark.slow
def test_it_runs_no_code_of_xdsl_and_allocates_nothing(fake, layers):
    layers(*layer_arrays())
    arrays, files = layer_arrays(), set()
    gc.collect()
    fake.calls.clear()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        layers(*arrays)
    finally:
        sys.setprofile(None)
    assert [each for each in fake.calls if "Mem" in each or "Module" in each] == []
    assert "replay.py" in {each.name for each in files}
    assert [each for each in files if each.name == "planner.py" or "xdsl" in each.parts] == []
    (x, w, y), (before, _, first, second) = (each.address for each in arrays), fake.launches
    assert first.arguments[:3] == [x, w, arena_of(before)]
    assert second.arguments[:3] == [arena_of(before), w, y]


@pytest.mark.slow
def test_the_calls_on_a_stream_share_an_arena_that_grows(fake, layers):
    def arena(kernel, rows, stream):
        kernel(*layer_arrays(rows, stream))
        return arena_of(fake.launches[-2])

    other = xgpu.compile(TWO_KERNELS, "sm_80")
    assert arena(layers, 48, 50) == arena(other, 32, 50) != arena(layers, 48, 60)
    assert fake.memory[arena(other, 160, 50)][1] == 160 * 64 * 2
    for stream in range(70, 90):
        arena(layers, 16, stream)
    gc.collect()
    assert len(fake.memory) == arenas.KEPT_STREAMS + 1
    del other
    gc.collect()
    assert len(fake.memory) == arenas.KEPT_STREAMS


@pytest.mark.slow
def test_a_graph_owns_its_temporaries(fake, layers):
    with driver.context(), driver.new_stream() as stream:
        layers(*(arrays := layer_arrays(stream=stream)))
        fake.calls.clear()
        with driver.graph(stream, lambda: layers(*arrays)) as graph:
            driver.call("cuGraphLaunch", graph, stream)
    assert [each for each in fake.calls if "Mem" in each] == ["cuMemAllocAsync", "cuMemFreeAsync"]
    assert arena_of(fake.launches[2]) != arena_of(fake.launches[0])


@pytest.mark.gpu
def test_a_graph_computes_anew_each_time():
    kernel, ones = xgpu.compile(TWO_KERNELS, installed_chip().name), np.ones((48, 64), np.float16)
    with driver.context(), driver.new_stream() as stream:
        kernel(*(arrays := layer_arrays(stream=stream)))
        with driver.graph(stream, lambda: kernel(*arrays)) as graph:
            for factor in 2, 3:
                x = ones * factor
                driver.call("cuMemcpyHtoD", arrays[0].address, x.ctypes.data, x.nbytes)
                driver.call("cuGraphLaunch", graph, stream)
                np.testing.assert_array_equal(downloaded(arrays[2]), x * 64 * 64)


@pytest.mark.gpu
@pytest.mark.parametrize("name", PROGRAMS)
def test_calls_in_place_give_what_the_simulator_gives(name):
    source, inputs = PROGRAMS[name]
    kernel, kept = xgpu.compile(source, installed_chip().name), []
    for _ in range(2):
        on_gpu = [OnGpu(x) if isinstance(x, np.ndarray) else x for x in inputs]
        kept.append(on_gpu)  # So that the next arrays lie elsewhere.
        copies = [like(x) if isinstance(x, np.ndarray) else x for x in inputs]
        found, wanted = (results_of(kernel, each) for each in (on_gpu, copies))
        for ours, theirs in zip(found, wanted, strict=True):
            np.testing.assert_array_equal(downloaded(ours), theirs)


def like(array):
    if array.base is None:
        return array.copy()
    start = array.ctypes.data - array.base.ctypes.data
    return np.ndarray(array.shape, array.dtype, array.base.copy(), start, array.strides)


def results_of(kernel, arguments):
    results = kernel(*arguments)
    return [*arguments, *(results if isinstance(results, tuple) else [results])]
