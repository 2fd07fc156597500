"""Kernels that the tests of both vendors lower, and the tools that judge the output."""

import re
import subprocess
from itertools import takewhile
from pathlib import Path

import pytest
from xdsl.passes import PassPipeline

import xgpu
from xgpu.conversions.compilation import CompilePipeline
from xgpu.conversions.lower_affine import LowerAffinePass
from xgpu.hardware.chips import CHIPS, Vendor
from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.llvm_ir import to_llvm_ir
from xgpu.targets.ptx import to_ptx
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.plugin_context import multiverse
from xgpu.xdsl_extras.verification.verifier import verify

CASES = Path(__file__).parents[1] / "filecheck/Conversion/VectorToGPU/cases"
CONVERTED = {
    path.stem: text
    for path in sorted(CASES.glob("*.mlir"))
    if "EXPECT: converted" in (text := path.read_text()) and "vector.contract" in text
}
SHARED = "#gpu.address_space<workgroup>"

assembles = pytest.mark.requires("ptxas", "llvm-mc-22", "opt-22", "mlir-opt-22")


def module(functions):
    return "gpu.module @kernels {\n" + "\n".join(functions) + "}"


def pipeline(chip, options=""):
    if CHIPS[chip].vendor is Vendor.NVIDIA:
        return f"gpu-lower-to-nvvm-pipeline{{cubin-chip={chip}{options}}}"
    return f"gpu-lower-to-rocdl-pipeline{{chip={chip}{options}}}"


def lowered(text, pipeline=""):
    module = parse_module(xgpu.context(), text, "input.mlir")
    verify(module)
    PassPipeline.parse_spec(multiverse().all_passes, pipeline).apply(xgpu.context(), module)
    verify(module)
    return module


def assembled(kernels, chip):
    """The assembly of each lowered function, once the reference tools have accepted every level."""
    if CHIPS[chip].vendor is Vendor.NVIDIA:
        assembly, assembler = to_ptx(kernels), f"ptxas -arch={chip} -O0 -c -o /dev/null -"
    else:
        assembly = to_amdgcn(kernels)
        assembler = f"llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu={chip} -filetype=null"
    for command, input in [
        ("mlir-opt-22", str(kernels)),
        ("opt-22 -passes=verify -disable-output", to_llvm_ir(kernels)),
        (assembler, assembly),
    ]:
        done = subprocess.run(command.split(), input=input, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
    return re.findall(
        r"(?:^\.visible \.(?:entry|func)|,@function)(.*?)^(?:\}|\.Lfunc_end)", assembly, re.M | re.S
    )


def as_kernel(case):
    """The case's function as a kernel, with arguments in workgroup memory as attributions."""
    name, parameters, body = re.search(r"func\.func (@\w+)\((.*?)\) \{\n(.*)", case, re.S).groups()
    parameters = re.split(r", (?=%)", parameters)
    shared = ", ".join(each for each in parameters if SHARED in each)
    others = ", ".join(each for each in parameters if SHARED not in each)
    body = body.replace("  return", "  gpu.return")
    return f"gpu.func {name}({others}) workgroup({shared}) kernel {{\n{body}"


def math_kernel(type):
    functions = ["exp", "tanh", "erf", "log", "sqrt", "rsqrt", "floor"]
    steps = "\n".join(
        f"%x{i + 1} = math.{f} %x{i} : vector<2x{type}>" for i, f in enumerate(functions)
    )
    return f"""
      gpu.func @of_{type}(%data: memref<?x{type}>, %i: index) kernel {{
        %x0 = vector.load %data[%i] : memref<?x{type}>, vector<2x{type}>
        {steps}
        %most = arith.maximumf %x0, %x{len(functions)} : vector<2x{type}>
        vector.store %most, %data[%i] : memref<?x{type}>, vector<2x{type}>
        gpu.return
      }}"""


def row_for_each(lines, types, length=0, name="f", header="func.func"):
    """Row n of the output is what line n makes of %x and %y. `<T>` is a T, or a vector of them."""
    buffers = [f"memref<?x{types[0]}>", f"memref<?x{types[1]}>", f"memref<?x?x{types[2]}>"]
    dialect = "vector" if length else "memref"
    tails = [f"{b}, <{t}>" if length else b for b, t in zip(buffers, types, strict=True)]
    steps = (
        f"%r{n} = {line} %row{n} = arith.constant {n} : index\n"
        f"{dialect}.store %r{n}, %out[%row{n}, %i] : {tails[2]}\n"
        for n, line in enumerate(lines)
    )
    is_kernel = header == "gpu.func"
    text = f"""
      {header} @{name}(%xs: {buffers[0]}, %ys: {buffers[1]}, %out: {buffers[2]})
          {"kernel" * is_kernel} {{
        %c0 = arith.constant 0 : index
        %n = memref.dim %xs, %c0 : {buffers[0]}
        affine.for %i = 0 to %n step {length or 1} {{
          %x = {dialect}.load %xs[%i] : {tails[0]}
          %y = {dialect}.load %ys[%i] : {tails[1]}
          {"".join(steps)}
        }}
        {"gpu." * is_kernel}return
      }}"""
    return re.sub(r"(?<!\w)<(\w+)>", rf"vector<{length}x\1>" if length else r"\1", text)


def passes_before_lowering(module, chip):
    """Apply each before taking the next."""
    steps = CompilePipeline(chip=chip.name).steps(module)
    return takewhile(lambda step: not isinstance(step, LowerAffinePass), steps)
