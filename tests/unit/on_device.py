"""Runs lowered code on a CUDA GPU, so that the hardware judges the lowering and the simulator."""

from contextlib import ExitStack

import numpy as np
import pytest
from host_jit import HostModule
from kernel_programs import SHARED, lowered, pipeline
from xdsl.dialects import func, gpu
from xdsl.dialects.builtin import MemRefType

from xgpu.runtime.cuda import driver
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.simulator import run
from xgpu.simulator.memrefs import Layout
from xgpu.targets.ptx import to_ptx


class DeviceModule:
    """The kernels and functions of a `gpu.module`, callable as `HostModule`'s are."""

    def __init__(self, text, passes="", *, index_bitwidth=64):
        self.source = lowered(text)
        symbols = [op for op in self.source.walk() if isinstance(op, func.FuncOp | gpu.FuncOp)]
        self._functions = {op.sym_name.data: op for op in symbols}
        public = [op for op in symbols if isinstance(op, func.FuncOp) and not op.sym_visibility]
        whole = text.rstrip().removesuffix("}") + "".join(map(_kernel_around, public)) + "}"
        lowering = pipeline(installed_chip().name, f" index-bitwidth={index_bitwidth}")
        self.ptx = to_ptx(lowered(whole, passes + lowering))
        self._index = np.dtype(f"int{index_bitwidth}").type

    def call(self, name, *arrays, grid=(1, 1, 1), block=(1, 1, 1)):
        """Updates the arrays. Every thread calls a function."""
        function, arguments, buffers = self._functions[name], [], []
        with driver.context(), ExitStack() as stack:
            for type, array in zip(function.function_type.inputs, arrays, strict=True):
                if not isinstance(type, MemRefType):
                    arguments.append(array[()])
                    continue
                layout = Layout.of(type, array.shape, 0)
                flat = np.zeros(layout.size, array.dtype)
                strides = [stride * array.itemsize for stride in layout.strides]
                view = np.lib.stride_tricks.as_strided(flat[layout.offset :], array.shape, strides)
                view[...] = array
                address = stack.enter_context(driver.allocation(flat.nbytes))
                driver.call("cuMemcpyHtoD", address, flat.ctypes.data, flat.nbytes)
                arguments += [np.uint64(address)] * 2
                arguments += map(self._index, [layout.offset, *array.shape, *layout.strides])
                buffers.append((address, flat, view, array))
            symbol = name if isinstance(function, gpu.FuncOp) else f"{name}_kernel"
            driver.Function.load(self.ptx, symbol, 0).launch(grid, block, arguments)
            for address, flat, view, array in buffers:
                driver.call("cuMemcpyDtoH", flat.ctypes.data, address, flat.nbytes)
                array[...] = view

    def assert_as_simulated(self, name, inputs=None, block=(32, 1, 1)):
        """The GPU gives what the simulator gives before any pass. By default for whole numbers."""
        is_kernel = isinstance(self._functions[name], gpu.FuncOp)
        options = {"entry": name, "block": block if is_kernel else None}
        inputs = inputs or _small_numbers(run(self.source, **options).arguments)
        expected = run(self.source, inputs, **options).arguments
        actual = [each.copy() for each in inputs]
        self.call(name, *actual, block=block)
        for got, wanted in zip(actual, expected, strict=True):
            np.testing.assert_array_equal(got, wanted)


ON_CPU_AND_GPU = [
    pytest.param(HostModule, id="cpu"),
    pytest.param(DeviceModule, id="gpu", marks=pytest.mark.gpu),
]


def _small_numbers(arrays):
    """Sums of these are exact. A scalar may steer the program, so it stays."""
    random = np.random.default_rng(0)
    return [random.integers(-2, 3, x.shape).astype(x.dtype) if x.shape else x for x in arrays]


def _kernel_around(function):
    """What the function takes in workgroup memory, the kernel copies there and back."""
    name, types = function.sym_name.data, function.function_type.inputs.data
    parameters, operands, attributions, views, before, after = [], [], [], [], [], []
    for number, type in enumerate(types):
        outer = str(type).replace(f", {SHARED}", "")
        parameters.append(f"%a{number}: {outer}")
        operands.append(f"%s{number}" if SHARED in str(type) else f"%a{number}")
        if SHARED in str(type):
            layout = Layout.of(type, type.get_shape(), 0)
            flat = f"memref<{layout.size}x{type.element_type}, {SHARED}>"
            attributions.append(f"%flat{number}: {flat}")
            views.append(
                f"%s{number} = memref.reinterpret_cast %flat{number} to offset: [{layout.offset}],"
                f" sizes: {list(type.get_shape())}, strides: {list(layout.strides)}"
                f" : {flat} to {type}"
            )
            before.append(f"memref.copy %a{number}, %s{number} : {outer} to {type}")
            after.append(f"memref.copy %s{number}, %a{number} : {type} to {outer}")
    return f"""
      gpu.func @{name}_kernel({", ".join(parameters)})
          workgroup({", ".join(attributions)}) kernel {{
        {" ".join(views)}
        %zero = arith.constant 0 : index
        %thread = gpu.thread_id x
        %is_first = arith.cmpi eq, %thread, %zero : index
        scf.if %is_first {{ {" ".join(before)} }}
        gpu.barrier
        func.call @{name}({", ".join(operands)}) : ({", ".join(map(str, types))}) -> ()
        gpu.barrier
        scf.if %is_first {{ {" ".join(after)} }}
        gpu.return
      }}"""
