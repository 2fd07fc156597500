"""Runs lowered code on a CUDA GPU, so that the hardware judges the lowering and the simulator."""

import re

import numpy as np
import pytest
from host_jit import HostModule
from kernel_programs import SHARED, lowered
from xdsl.context import Context
from xdsl.dialects import func, gpu
from xdsl.dialects.builtin import MemRefType, VectorType

from xgpu.conversions.compilation.entry import extracted, find_function
from xgpu.conversions.compilation.interface import lower_program
from xgpu.conversions.compilation.pipeline import lowering_for
from xgpu.runtime import Kernel
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.runtime.typed_arrays import laid_out
from xgpu.simulator import run
from xgpu.simulator.memrefs import Layout
from xgpu.xdsl_extras.diagnostics import LocatedError


class DeviceModule:
    """The kernels and functions of a `gpu.module`, callable as `HostModule`'s are.

    It writes a host function for each, which the runtime runs. Only `passes` precede the lowering.
    """

    def __init__(self, text, passes="", *, index_bitwidth=64):
        self.source = lowered(text)
        symbols = [op for op in self.source.walk() if isinstance(op, func.FuncOp | gpu.FuncOp)]
        self._functions = {op.sym_name.data: op for op in symbols}
        self._text, self._passes, self._index_bitwidth = text, passes.rstrip(","), index_bitwidth
        self._compiled = {}

    @property
    def ptx(self):
        """Of all that has been called."""
        return "".join(kernel.assembly for kernel in self._compiled.values())

    def call(self, name, *arrays, grid=(1, 1, 1), block=(1, 1, 1)):
        """Updates the arrays. Every thread calls a function."""
        if (key := (name, grid, block)) not in self._compiled:
            try:
                self._compiled[key] = self._compile(*key)
            except LocatedError as error:
                if lack := re.search(r"sm_75 lacks .*, which needs sm_\d+ or later", str(error)):
                    pytest.skip(lack[0])
                raise
        pairs = zip(arrays, self._functions[name].function_type.inputs, strict=True)
        copies = [laid_out(x, type) if isinstance(type, MemRefType) else x for x, type in pairs]
        self._compiled[key](*copies, device="cuda")
        for array, copy in zip(arrays, copies, strict=True):
            if array is not copy:
                array[...] = copy

    def _compile(self, name, grid, block):
        function, text = self._functions[name], self._text
        if not isinstance(function, gpu.FuncOp):
            name, text = f"{name}_kernel", text.rstrip()[:-1] + _kernel_around(function) + "}"
        host = _host_around(function, name, grid, block)
        text = text.replace(
            "gpu.module", "module attributes {gpu.container_module} { gpu.module", 1
        )
        whole = lowered(f"{text} {host} }}", self._passes)
        module, chip = extracted(find_function(whole, "host")), installed_chip()
        lowering = lowering_for(chip, self._index_bitwidth, bare_pointers=False)
        return Kernel(
            lower_program(module, "host", chip, lowering, lambda x: x.apply(Context(), module))
        )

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


def _outer_type(type):
    """The host passes a vector, or what belongs in workgroup memory, in a buffer of its own."""
    return str(type).replace(f", {SHARED}", "").replace("vector<", "memref<")


def _host_around(function, kernel, grid, block):
    types = map(_outer_type, function.function_type.inputs)
    parameters = ", ".join(f"%a{number} : {type}" for number, type in enumerate(types))
    sizes = (f"%n{n} = arith.constant {size} : index" for n, size in enumerate([*grid, *block]))
    return f"""
      func.func @host({parameters}) {{
        {" ".join(sizes)}
        gpu.launch_func @{function.parent_op().sym_name.data}::@{kernel}
            blocks in (%n0, %n1, %n2) threads in (%n3, %n4, %n5) args({parameters})
        return
      }}"""


def _kernel_around(function):
    """What the function takes in workgroup memory, the kernel copies there and back."""
    name, types = function.sym_name.data, function.function_type.inputs.data
    parameters, operands, attributions, views, before, after = [], [], [], [], [], []
    for number, type in enumerate(types):
        parameters.append(f"%a{number}: {(outer := _outer_type(type))}")
        operands.append(f"%a{number}" if outer == str(type) else f"%s{number}")
        if isinstance(type, VectorType):
            start = ", ".join(["%zero"] * len(type.shape))
            views.append(f"%pad{number} = ub.poison : {type.element_type}")
            views.append(
                f"%s{number} = vector.transfer_read %a{number}[{start}], %pad{number}"
                f" : {outer}, {type}"
            )
        elif SHARED in str(type):
            layout = Layout.of(type, type.get_shape(), 0)
            flat = f"memref<{layout.size // layout.dtype.itemsize}x{type.element_type}, {SHARED}>"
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
        %zero = arith.constant 0 : index
        {" ".join(views)}
        %thread = gpu.thread_id x
        %is_first = arith.cmpi eq, %thread, %zero : index
        scf.if %is_first {{ {" ".join(before)} }}
        gpu.barrier
        func.call @{name}({", ".join(operands)}) : ({", ".join(map(str, types))}) -> ()
        gpu.barrier
        scf.if %is_first {{ {" ".join(after)} }}
        gpu.return
      }}"""
