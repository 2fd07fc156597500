"""Other libraries' arrays on the CPU, which come and go through DLPack."""

import ctypes
import gc
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
from kernel_sources import SCALED, matmul, operands, product

import xgpu
from xgpu.runtime.interchange import host_array

BF16 = ml_dtypes.bfloat16
_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class Foreign:
    """NumPy writes the capsule, so its layout is not this project's reading of DLPack."""

    device = 1

    def __init__(self, contents):
        self.contents = contents

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, *, stream=None, max_version=None):
        assert stream is None
        if self.contents.dtype != BF16:
            return self.contents.__dlpack__(max_version=max_version)
        capsule = self.contents.view(np.uint16).__dlpack__()
        ctypes.c_uint8.from_address(_pointer(capsule, b"dltensor") + 20).value = 4  # kDLBfloat
        return capsule


class WithLibrary(Foreign):
    def __array_namespace__(self):
        return SimpleNamespace(float32=None, from_dlpack=lambda x: WithLibrary(np.from_dlpack(x)))


@pytest.fixture(scope="module")
def scaled():
    return xgpu.compile(SCALED, "sm_80")


def test_bf16_is_read_and_a_memref_is_written_in_place():
    a, b, c = operands()
    expected, kernel = c + product(a, b), xgpu.compile(matmul(element="bf16"), "sm_80")
    kernel(Foreign(a.astype(BF16)), b.astype(BF16), Foreign(c))
    np.testing.assert_array_equal(c, expected)
    c.flags.writeable = False
    with pytest.raises(ValueError, match="argument 2 is written by the kernel, but is read-only"):
        kernel(a.astype(BF16), b.astype(BF16), Foreign(c))


def test_a_result_comes_from_the_library_of_the_first_array(scaled):
    a, b, out = operands(5, 16, 7)
    expected, scale = 2 * product(a, b), Foreign(np.array(2, np.float32))
    np.testing.assert_array_equal(scaled(WithLibrary(a), scale, b).contents, expected)
    np.testing.assert_array_equal(scaled(Foreign(a), 2, WithLibrary(b)), expected, strict=True)
    assert scaled(WithLibrary(a[:0]), 2, b).contents.shape == (0, 16)
    assert scaled(a, 2, b, passed := Foreign(out)) is passed
    np.testing.assert_array_equal(out, expected)


def test_a_view_keeps_its_strides_and_its_memory():
    view = host_array("x", Foreign(np.arange(12).reshape(3, 4)[::-1, 1::2]))
    gc.collect()
    assert view.tolist() == [[9, 11], [5, 7], [1, 3]]


def test_other_devices_and_types_are_refused(scaled):
    a, b, _ = operands(5, 16, 7)
    with pytest.raises(TypeError, match="argument 0 must have the dtype float16, not bfloat16"):
        scaled(Foreign(a.astype(BF16)), 2, b)
    with pytest.raises(TypeError, match="argument 0 cannot be used: its elements are not"):
        scaled(Foreign(a.astype(np.complex64)), 2, b)
    (on_amd := Foreign(a)).device = 10
    with pytest.raises(TypeError, match="on the CPU or on a CUDA GPU, but is a Foreign"):
        scaled(on_amd, 2, b)
