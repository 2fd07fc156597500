"""Runs the vendor-neutral part of the lowering on the CPU, so that LLVM itself judges it."""

import ctypes

import pytest

import xgpu
from xgpu.conversions.gpu_to_nvvm.backend import NVVMBackend
from xgpu.conversions.to_llvm import Options, lower_gpu_modules
from xgpu.targets.llvm_ir import to_llvm_ir
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.verification.verifier import verify

llvm = pytest.importorskip("llvmlite.binding")

# LLVM calls it on a CPU that has no instruction for it, and Python's process may lack it.
TO_BF16 = """
define bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %half = add i32 %odd, 32767
  %sum = add i32 %bits, %half
  %rounded = lshr i32 %sum, 16
  %is_nan = fcmp uno float %x, %x
  %word = select i1 %is_nan, i32 32704, i32 %rounded
  %short = trunc i32 %word to i16
  %y = bitcast i16 %short to bfloat
  ret bfloat %y
}"""


def parse(text):
    module = parse_module(xgpu.context(), text, "input.mlir")
    verify(module)
    return module


class HostModule:
    """The functions of a `gpu.module`, callable on contiguous NumPy arrays."""

    def __init__(self, text, *, index_bitwidth=64, self_contained=True):
        module = parse(text)
        options = Options(index_bitwidth, self_contained=self_contained)
        lower_gpu_modules(module, NVVMBackend(), options)
        verify(module)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_default_triple().create_target_machine(
            llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=1
        )
        code = llvm.parse_assembly(to_llvm_ir(module))
        code.verify()
        code.link_in(llvm.parse_assembly(TO_BF16))
        self._engine = llvm.create_mcjit_compiler(code, machine)
        self._index = ctypes.c_int64 if index_bitwidth == 64 else ctypes.c_int32

    def call(self, name, *arrays):
        fields = []
        for array in arrays:
            strides = [stride // array.itemsize for stride in array.strides]
            fields += [ctypes.c_void_p(array.ctypes.data)] * 2
            fields += map(self._index, [0, *array.shape, *strides])
        signature = ctypes.CFUNCTYPE(None, *map(type, fields))
        signature(self._engine.get_function_address(name))(*fields)
