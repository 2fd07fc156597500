"""Builds the file that `--emit c` writes, and calls it with NumPy arrays."""

import ctypes
import os
import subprocess
import sysconfig
from ctypes import byref, c_char_p, c_double, c_float, c_int, c_int64, c_size_t, c_uint64, c_void_p
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, NoneAttr, f32, f64

import xgpu
from xgpu.conversions.compilation import compile_kernel
from xgpu.host.program import as_memref
from xgpu.host.views import declared_layout
from xgpu.runtime.typed_arrays import dtype_of
from xgpu.targets.c import to_c
from xgpu.targets.c.text import identifier

HEADERS = Path(sysconfig.get_path("purelib"), "nvidia", "cu13", "include")
WARNINGS = ["-std=c11", "-Wall", "-Wextra", "-Werror"]
DRIVER = "-l:libcuda.so.1"


def cc(*arguments):
    if not (HEADERS / "cuda.h").exists():
        pytest.skip("cuda.h is not installed")
    # The linker looks for the driver where the loader would.
    environment = os.environ | {"LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    command = ["cc", f"-I{HEADERS}", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


class Status(ctypes.Structure):
    _fields_ = (("code", c_int), ("cuda", c_int), ("place", c_char_p), ("message", c_char_p))


class Failure(Exception):
    def __init__(self, status):
        self.code, self.cuda = status.code, status.cuda
        super().__init__(f"{status.place.decode()}: {status.message.decode()}")


class CProgram:
    """On the real driver, or else on the object file of `stub_driver.c`."""

    def __init__(self, source, folder, chip="sm_80", stub=None, options=()):
        self.program = compile_kernel(xgpu.parse(source), chip)
        self.handle, file, library = c_void_p(), folder / "program.c", folder / "program.so"
        file.write_text(to_c(self.program))
        counted = (f"-D{name}=counted_{name}" for name in ("calloc", "realloc", "free"))
        driver = [stub, *counted, "-Wl,-Bsymbolic"] if stub else [DRIVER]
        cc(*WARNINGS, *options, "-shared", "-fPIC", file, *driver, "-lm", "-o", library)
        self.library = ctypes.CDLL(str(library))

    def __enter__(self):
        self.call("load", byref(self.handle))
        return self

    def __exit__(self, *_):
        self.library[f"{identifier(self.program.name)}_unload"](self.handle)

    def call(self, name, *arguments):
        function = self.library[f"{identifier(self.program.name)}_{name}"]
        function.restype = Status
        if (status := function(*arguments)).code:
            raise Failure(status)

    def run(self, *arguments):
        self.call("run", self.handle, c_void_p(), *arguments)

    def counter(self, name):
        return ctypes.c_long.in_dll(self.library, name)

    def upload(self, array):
        pointer = c_uint64()
        assert not self.library.cuMemAlloc_v2(byref(pointer), c_size_t(max(array.nbytes, 1)))
        assert not self.library.cuMemcpyHtoD_v2(pointer, array.ctypes, c_size_t(array.nbytes))
        return pointer

    def download(self, pointer, shape, dtype):
        """It frees the GPU's array."""
        array = np.empty(shape, dtype)
        assert not self.library.cuMemcpyDtoH_v2(array.ctypes, pointer, c_size_t(array.nbytes))
        assert not self.library.cuMemFree_v2(pointer)
        return array

    def __call__(self, *inputs):
        """Returns the arguments as they are afterwards, and the results."""
        given = [
            self._argument(*pair) for pair in zip(inputs, self.program.argument_types, strict=True)
        ]
        made = [_result(as_memref(x)) for x in self.program.function.function_type.outputs]
        flat = [x for each in given for x in each] + [byref(x) for each in made for x in each]
        self.run(*flat)
        types = self.program.argument_types
        arguments = [
            self.download(passed[0], x.shape, x.dtype) if isinstance(type, MemRefType) else x
            for x, passed, type in zip(inputs, given, types, strict=True)
        ]
        types = map(as_memref, self.program.function.function_type.outputs)
        return arguments, [self._value(*pair) for pair in zip(made, types, strict=True)]

    def _argument(self, value, type):
        if not isinstance(type, MemRefType):
            bits = int.from_bytes(np.array(value, dtype_of(type)).tobytes(), "little")
            return [
                {f32: c_float, f64: c_double}[type](value) if type in (f32, f64) else c_uint64(bits)
            ]
        sizes = zip(value.shape, type.get_shape(), strict=True)
        numbers = [size for size, static in sizes if static == DYNAMIC_INDEX]
        if not isinstance(type.layout, NoneAttr):
            strides, offset = declared_layout(type)
            steps = zip(value.strides, strides, strict=True)
            numbers += [step // value.itemsize for step, static in steps if static is None]
            numbers += [0] * (offset is None)
        return [self.upload(value), *map(c_int64, numbers)]

    def _value(self, made, type):
        if not isinstance(type, MemRefType):
            return np.frombuffer(made[0], dtype_of(type))[0]
        sizes = (each.value for each in made[1:])
        shape = [next(sizes) if size == DYNAMIC_INDEX else size for size in type.get_shape()]
        return self.download(made[0], shape, dtype_of(type.element_type))


def _result(type):
    dynamic = type.get_shape().count(DYNAMIC_INDEX) if isinstance(type, MemRefType) else 0
    return [c_uint64() for _ in range(1 + dynamic)]
