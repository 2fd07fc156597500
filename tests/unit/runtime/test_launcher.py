"""What reaches the CUDA driver, seen from a fake one."""

import ctypes
import sys
import weakref
from types import SimpleNamespace

import fake_cuda
import ml_dtypes
import numpy as np
import pytest
from fake_cuda import array_at, primary_context
from kernel_sources import SCALED, STRIDED, matmul, operands, product
from xdsl.dialects.builtin import Float8E4M3FNType, bf16, i1

import xgpu
from xgpu.host.plan import CallerArray, Storage
from xgpu.runtime import CudaError, dlpack, driver
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.runtime.cuda.timing import seconds_per_launch
from xgpu.runtime.interchange import Importer
from xgpu.runtime.results import GpuArray
from xgpu.runtime.typed_arrays import dtype_of


@pytest.fixture(scope="module")
def kernel():
    return xgpu.compile(matmul(), "sm_80")


def multiply(launch):
    a, b, c = map(array_at, launch.arguments, [(32, 48), (48, 16), (32, 16)], ["f2", "f2", "f4"])
    c += product(a, b)


def empty_kernel():
    return driver.Function(driver.load_module(".entry k()"), "k")


class OnGpu:
    def __init__(self, fake, array, device=0):
        self.address, self.gpu = fake.allocate(array.nbytes, device), device
        self.contents = array_at(self.address, array.shape, array.dtype)
        self.contents[...] = array


class CupyLike(OnGpu):
    def __init__(self, fake, array, device=0, **fields):
        super().__init__(fake, array, device)
        self.__cuda_array_interface__ = self.contents.__array_interface__ | fields


class DLPackOnly(OnGpu):
    """NumPy writes the capsule, so its layout is not this project's reading of DLPack."""

    def __dlpack_device__(self):
        return 2, self.gpu

    def __dlpack__(self, stream):
        self.asked_for = stream
        if self.contents.dtype != ml_dtypes.bfloat16:
            return self.contents.__dlpack__()
        capsule = self.contents.view(np.uint16).__dlpack__()
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        ctypes.c_uint8.from_address(tensor + 20).value = 4  # dtype.code = kDLBfloat
        return capsule


class Versioned(DLPackOnly):
    def __dlpack__(self, stream, max_version):
        self.asked_for = stream
        return self.contents.__dlpack__(max_version=max_version)


class JaxLike(DLPackOnly):
    """Its array interface names no stream, and is not there for bf16."""

    @property
    def __cuda_array_interface__(self):
        if self.contents.dtype == ml_dtypes.bfloat16:
            raise AttributeError
        return self.contents.__array_interface__ | {"data": (self.address, True), "version": 2}


class TorchLike(OnGpu):
    requires_grad, is_cuda, is_cpu = False, True, False

    def __init__(self, fake, array, device=0):
        super().__init__(fake, array, device)
        self.device, self.shape, self.dtype = device, array.shape, f"torch.{array.dtype}"

    def get_device(self):
        return self.gpu

    def data_ptr(self):
        return self.address

    def stride(self):
        return tuple(each // self.contents.itemsize for each in self.contents.strides)

    def is_neg(self):
        return False


class TorchStream(SimpleNamespace):
    """`torch.Stream`, which unlike `torch.cuda.Stream` has no handle."""


@pytest.fixture
def torch(monkeypatch):
    cuda = SimpleNamespace(
        current_stream=lambda gpu: SimpleNamespace(cuda_stream=90 + gpu),
        Stream=lambda stream_id, device_index, device_type: SimpleNamespace(cuda_stream=stream_id),
    )
    module = SimpleNamespace(Tensor=TorchLike, Stream=TorchStream, cuda=cuda)
    monkeypatch.setitem(sys.modules, "torch", module)


def test_host_arrays_go_there_and_back(fake, kernel):
    fake.on_launch = multiply
    a, b, c = operands()
    expected = c + 2 * product(a, b)
    for _ in range(2):
        kernel(a, b, c, device="cuda")
    np.testing.assert_array_equal(c, expected)
    launch = fake.launches[0]
    assert (launch.ptx, launch.grid, launch.block) == (kernel.assembly, kernel.grid, kernel.block)
    assert (len(fake.modules), fake.calls.count("cuMemcpyDtoH")) == (1, 2)
    assert (fake.memory, fake.contexts) == ({}, [])


def test_a_strided_memref_passes_its_base_and_keeps_its_gaps(fake):
    def fill(launch):
        assert launch.arguments[2] % 256 == 0
        array_at(launch.arguments[2], (31 * 24 + 20,), "f4")[...] = np.arange(31 * 24 + 20)

    fake.on_launch = fill
    a, b, _ = operands()
    whole, expected = np.zeros((2, 32, 24), np.float32)
    expected[:, 4:20] = np.arange(32 * 24).reshape(32, 24)[:, 4:20]
    xgpu.compile(STRIDED, "sm_80")(a, b, whole[:, 4:20], device="cuda")
    np.testing.assert_array_equal(whole, expected)


@pytest.mark.slow
@pytest.mark.parametrize("bits", [32, 64])
def test_pointers_come_first_then_scalars_then_extents(fake, bits):
    a, b, out = (CupyLike(fake, each) for each in operands(5, 16, 7))
    kernel = xgpu.compile(SCALED, "sm_80", index_bitwidth=bits)
    assert kernel(a, 1.5, b, out) is out
    extents = kernel.launch_shape(a, 1.5, b, out).extents
    assert fake.launches[0].arguments == [a.address, b.address, out.address, 0x3FC00000, *extents]
    empty = [CupyLike(fake, each[:0], data=(0, False)) for each in (a.contents, out.contents)]
    kernel(empty[0], 1.5, b, empty[1])
    assert len(fake.launches) == 1


@pytest.mark.parametrize("kind", [CupyLike, DLPackOnly])
def test_gpu_arrays_are_not_copied_or_waited_for(fake, kernel, kind):
    fake.on_launch = multiply
    a, b, c = operands()
    arrays = [kind(fake, each) for each in (a, b, c)]
    kernel(*arrays)
    np.testing.assert_array_equal(arrays[2].contents, c + product(a, b))
    assert fake.timeline == ["launch on 1"]
    assert not [name for name in fake.calls if name.startswith("cuMem")]


@pytest.mark.parametrize("kind", [CupyLike, DLPackOnly])
def test_bf16_is_told_from_f16(fake, kernel, kind):
    a, b, c = operands()
    arrays = [kind(fake, each) for each in (*(x.astype(ml_dtypes.bfloat16) for x in (a, b)), c)]
    xgpu.compile(matmul(element="bf16"), "sm_80")(*arrays)
    with pytest.raises(TypeError, match="float16, not bfloat16"):
        kernel(*arrays)
    assert len(fake.launches) == 1


def test_a_mask_of_booleans_comes_through_dlpack(fake):
    assert Importer(1).buffer("", DLPackOnly(fake, np.ones(3, bool))).dtype == bool


def test_the_launch_is_in_order_with_every_arrays_stream(fake, kernel):
    a, b, c = operands()
    arrays = CupyLike(fake, a, stream=50), DLPackOnly(fake, b), CupyLike(fake, c, stream=60)
    kernel(*arrays)
    assert fake.timeline == ["50 waits for 60", "launch on 50", "60 waits for 50"]
    assert arrays[1].asked_for == 50


@pytest.mark.parametrize(
    ("stream", "handle"),
    [
        (0, 1),
        (70, 70),
        (SimpleNamespace(ptr=70), 70),
        (SimpleNamespace(cuda_stream=70), 70),
        (SimpleNamespace(__cuda_stream__=lambda: (0, 70)), 70),
    ],
)
def test_the_caller_can_name_the_stream(fake, kernel, stream, handle):
    kernel(*(CupyLike(fake, each) for each in operands()), stream=stream)
    assert fake.timeline == [f"launch on {handle}"]


@pytest.mark.parametrize("gpu", [0, 1])
def test_pytorch_tensors_use_the_current_stream_of_their_gpu(fake, kernel, torch, gpu):
    kernel(*(TorchLike(fake, each, gpu) for each in operands()))
    assert fake.timeline == [f"launch on {90 + gpu}"]
    assert fake.launches[0].context == primary_context(gpu)


def test_a_torch_stream_is_taken_if_it_is_on_a_gpu(fake, kernel, torch):
    tensors = [TorchLike(fake, each) for each in operands()]
    stream = TorchStream(stream_id=70, device_index=0, device_type=1)
    stream.device = SimpleNamespace(type="cuda")
    kernel(*tensors, stream=stream)
    assert fake.timeline == ["70 waits for 90", "launch on 70", "90 waits for 70"]
    stream.device.type = "cpu"
    with pytest.raises(TypeError, match="the stream is on the cpu"):
        kernel(*tensors, stream=stream)


def test_a_tensor_that_requires_grad_is_refused(fake, kernel, torch):
    a, b, c = (TorchLike(fake, each) for each in operands())
    b.requires_grad = True
    with pytest.raises(TypeError, match=r"argument 1 .* requires grad.* pass tensor.detach\(\)"):
        kernel(a, b, c)


def test_a_jax_array_is_waited_for_on_its_gpu(fake, kernel):
    a, b, c = operands()
    arrays = JaxLike(fake, a, 1), JaxLike(fake, b, 1), CupyLike(fake, c, 1, stream=60)
    kernel(*arrays)
    assert [each.asked_for for each in arrays[:2]] == [60, 60]
    assert fake.launches[0].context == primary_context(1)


def test_read_only_arrays_are_read_but_not_written(fake, kernel, monkeypatch):
    a, b, c = (Versioned(fake, each) for each in operands())
    a.contents.flags.writeable = False
    kernel(a, b, c)
    c.contents.flags.writeable = False
    for output in (c, JaxLike(fake, c.contents)):
        with pytest.raises(
            ValueError, match="argument 2 is written by the kernel, but is read-only"
        ):
            kernel(a, b, output)
    monkeypatch.setitem(sys.modules, "jax", SimpleNamespace(Array=JaxLike))
    assert not Importer(1).buffer("", JaxLike(fake, np.ones(2, ml_dtypes.bfloat16))).is_writable


@pytest.mark.parametrize("kind", [CupyLike, DLPackOnly, Versioned])
def test_an_array_is_kept_until_its_kernel_has_ended(fake, kernel, kind):
    a, b, c = operands()
    first, *rest = (kind(fake, each) for each in (a, b, c))
    memory, fake.is_busy = weakref.ref(first.contents), True
    kernel(first, *rest)
    del first
    kernel(kind(fake, a), *rest)
    assert memory() is not None
    fake.is_busy = False
    kernel(kind(fake, a), *rest)
    assert memory() is None


def test_a_call_can_be_captured_in_a_graph(fake, kernel):
    arrays = [DLPackOnly(fake, each) for each in operands()]
    with driver.context():
        seconds_per_launch(lambda stream: kernel(*arrays, stream=stream))
    assert fake.launches
    assert "cuEventQuery" not in fake.calls


@pytest.mark.parametrize(("current", "used"), [(501, 501), (500, primary_context(1))])
def test_the_callers_context_is_used_if_it_is_on_the_arrays_gpu(fake, kernel, current, used):
    kernel(*operands(), device="cuda")
    fake.contexts.append(current)
    kernel(*(CupyLike(fake, each, device=1) for each in operands()))
    assert [launch.context for launch in fake.launches] == [primary_context(0), used]
    assert fake.contexts == [current]


@pytest.mark.parametrize(
    ("fields", "error", "message"),
    [
        ({"device": 1}, ValueError, r"on one GPU, but are on \[0, 1\]"),
        ({"strides": (4, 128)}, ValueError, "argument 2 must have the strides"),
        ({"data": (4100, False)}, ValueError, "argument 2 must be aligned"),
        ({"data": (4096, True)}, ValueError, "read-only"),
        ({"data": (4096, False)}, CudaError, "cuPointerGetAttribute failed"),
        ({"mask": object()}, TypeError, "argument 2 cannot be used: it is a masked array"),
    ],
)
def test_bad_gpu_arrays_are_refused(fake, kernel, fields, error, message):
    a, b, c = operands()
    with pytest.raises(error, match=message):
        kernel(CupyLike(fake, a), CupyLike(fake, b), CupyLike(fake, c, **fields))
    assert fake.launches == []


def test_arrays_must_be_where_the_kernel_runs(fake, kernel):
    a, b, c = operands()
    with pytest.raises(TypeError, match="all be on the CPU, or all be on the GPU"):
        kernel(a, b, CupyLike(fake, c))
    with pytest.raises(TypeError, match="the simulator takes arrays on the CPU"):
        kernel(*(CupyLike(fake, each) for each in (a, b, c)), device="simulator")
    with pytest.raises(CudaError, match="a kernel for gfx942 cannot run on a CUDA GPU"):
        xgpu.compile(matmul(), "gfx942")(a, b, c, device="cuda")


def test_a_name_that_ptx_reserves_is_found(fake):
    kernel = xgpu.compile(matmul().replace("@matmul", "@WARP_SZ"), "sm_80")
    kernel(*operands(), device="cuda")
    assert f".entry {kernel.name}(" in fake.launches[0].ptx


def test_more_than_48_kib_of_shared_memory_is_asked_for(fake):
    with driver.context():
        empty_kernel().launch((1, 1, 1), (1, 1, 1), 48 * 1024 + 1, [])
    assert fake.launches[0].shared_bytes == 48 * 1024 + 1


def test_every_status_is_checked(fake, kernel):
    def use_everything():
        kernel(*operands(), device="cuda")
        kernel(*(CupyLike(fake, each, stream=50) for each in operands()), stream=60)
        with driver.context():
            empty_kernel().launch((1, 1, 1), (1, 1, 1), 64 * 1024, [])
            seconds_per_launch(lambda stream: None)

    use_everything()
    # A primary context is retained only once in a process.
    for name in sorted(set(fake.calls) - {"cuDeviceGet", "cuDevicePrimaryCtxRetain"}):
        fake.__init__()
        fake.failures[name] = fake_cuda.OUT_OF_MEMORY
        called = name.removesuffix("WithFlags")
        with pytest.raises(CudaError, match=f"{called} failed with CUDA_ERROR_OUT_OF_MEMORY"):
            use_everything()
        assert fake.contexts == [] or name == "cuCtxPopCurrent"


def test_a_fault_is_reported_rather_than_the_failed_clean_up(fake, kernel):
    fake.failures = dict.fromkeys(
        ["cuStreamSynchronize", "cuMemFreeAsync"], fake_cuda.ILLEGAL_ADDRESS
    )
    with pytest.raises(CudaError, match="cuStreamSynchronize failed with CUDA_ERROR_ILLEGAL"):
        kernel(*operands(), device="cuda")


def test_a_function_that_the_driver_lacks_is_an_error_too(fake):
    with pytest.raises(CudaError, match=r"too old for this cuda-bindings: .*cuDeviceGetCount"):
        driver.call("cuDeviceGetCount")


def test_refused_ptx_shows_the_drivers_log(fake):
    with driver.context(), pytest.raises(CudaError, match=r"INVALID_PTX.*\nline 1: no entry$"):
        driver.load_module("")


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"failures": {"cuInit": fake_cuda.NO_DEVICE}}, "no CUDA GPU is available"),
        ({"version": 11080}, "the driver is for CUDA 11.8, and xgpu's PTX needs 12.0"),
        ({"capability": 75}, r"cannot run on the Fake GPU \(sm_75\); compile it for sm_75"),
        ({"capability": 70}, "the Fake GPU is sm_70, older than any chip"),
    ],
)
def test_an_unfit_machine_is_named(fake, kernel, state, message):
    vars(fake).update(state)
    with pytest.raises(CudaError, match=message):
        kernel(*operands(), device="cuda")


def test_the_ptx_is_as_old_as_the_oldest_driver(kernel):
    assert ".version 8.0\n" in kernel.assembly


@pytest.mark.parametrize(
    ("capability", "kib", "name"),
    [
        (80, 163, "sm_80"),
        (86, 99, "sm_86"),
        (90, 227, "sm_90"),
        (100, 227, "sm_100"),
        (110, 227, "sm_89"),
        (120, 99, "sm_120"),
    ],
)
def test_a_newer_gpu_gets_a_chip_whose_shared_memory_it_has(fake, capability, kib, name):
    fake.capability, fake.shared_limit = capability, kib * 1024
    assert installed_chip().name == name


def test_timing_counts_the_gpus_time_and_not_the_hosts(fake):
    def on_the_gpu(launch):
        fake.milliseconds += 2

    def launch(stream):
        fake.milliseconds += 30
        function.launch((1, 1, 1), (1, 1, 1), 0, [], stream)

    fake.on_launch = on_the_gpu
    with driver.context():
        function = empty_kernel()
        assert seconds_per_launch(launch) == pytest.approx(0.002)


@pytest.fixture(scope="module")
def scaled():
    return xgpu.compile(SCALED, "sm_80")


def test_a_result_that_is_not_passed_is_an_array_that_any_library_takes(fake, scaled):
    a, b = (CupyLike(fake, each, stream=50) for each in operands(5, 16, 7)[:2])
    result = scaled(a, 1.5, b)
    address, interface = fake.launches[0].arguments[2], result.__cuda_array_interface__
    assert (interface["data"], interface["stream"]) == ((address, False), 50)
    assert (interface["shape"], interface["typestr"]) == ((5, 16), "<f4")
    taken = dlpack.exported(result, 60)
    assert taken[:5] == (address, (5, 16), (64, 4), np.float32, True)
    assert fake.timeline == ["launch on 50", "60 waits for 50"]
    del result
    assert address in fake.memory
    del taken
    assert address not in fake.memory


@pytest.mark.parametrize("element", [bf16, i1, Float8E4M3FNType()], ids=str)
def test_a_result_keeps_its_type_through_dlpack(fake, element):
    with driver.context():
        array = GpuArray(CallerArray(Storage("", 2), dtype_of(element).name, (), (), range(2)), 1)
    assert dlpack.exported(array, 1).dtype == dtype_of(element)


def test_a_result_comes_from_the_library_of_the_arguments(fake, scaled, torch):
    sys.modules["torch"].float32 = np.float32
    sys.modules["torch"].empty = lambda shape, dtype, device: TorchLike(
        fake, np.empty(shape, dtype), device
    )
    a, b = (TorchLike(fake, each, 1) for each in operands(5, 16, 7)[:2])
    result = scaled(a, 1.5, b)
    assert (result.address, result.gpu) == (fake.launches[0].arguments[2], 1)
    assert fake.timeline == ["launch on 91"]


def test_a_library_that_names_no_stream_takes_the_result_after_the_launch(fake, scaled):
    library = SimpleNamespace(from_dlpack=lambda array: dlpack.exported(array, 70))
    a, b = (JaxLike(fake, each) for each in operands(5, 16, 7)[:2])
    a.__array_namespace__ = lambda: library
    assert scaled(a, 1.5, b).address == fake.launches[0].arguments[2]
    assert fake.timeline == ["launch on 1", "70 waits for 1"]
