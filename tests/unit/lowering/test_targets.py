"""What the targets refuse, and what they make of unusual names."""
# ruff: noqa: E501

import os
import re
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest
from host_jit import llvm, parse

import xgpu
from xgpu.conversions.gpu_to_nvvm import ConvertGPUToNVVMPass, GPULowerToNVVMPipeline
from xgpu.conversions.gpu_to_rocdl import GPULowerToROCDLPipeline
from xgpu.conversions.nvgpu_to_nvvm import ConvertNVGPUToNVVMPass
from xgpu.targets import codegen
from xgpu.targets.amdgcn import to_amdgcn
from xgpu.targets.llvm_ir import to_llvm_ir
from xgpu.targets.ptx import to_ptx
from xgpu.xdsl_extras.diagnostics import LocatedError


def lowered(text, lowering=None):
    module = parse(text)
    (lowering or GPULowerToNVVMPipeline()).apply(xgpu.context(), module)
    return module


def kernel(body="", name="k", header="kernel"):
    return f"gpu.module @m {{\ngpu.func @{name}() {header} {{\n{body}\ngpu.return\n}}\n}}"


def test_a_name_stays_a_name():
    module = lowered(kernel(name=r'"é\22() {\0Aret void }; \\"'))
    functions = llvm.parse_assembly(to_llvm_ir(module)).functions
    assert [function.name for function in functions] == ['é"() {\nret void }; \\']
    assert ".entry _$$C3$A9$22$28$29$20$7B$0Aret$20void$20$7D$3B$20$5C(" in to_ptx(module)


ODD_NAMES = [
    "",
    "_",
    "a b",
    "a.b",
    "7",
    "größe",
    r"a\22b",
    r"a\0Aret;",
    r"\00",
    "%tid",
    "llvm.trap",
]
ODD_NAMES += ["WARP_SZ", "function_name", "inlined_at", "ret", "s0", "exec", ".text"]


def oddly_named():
    kernels = (f'gpu.func @"{name}"() kernel {{ gpu.return }}' for name in ODD_NAMES)
    return f"gpu.module @m {{ {' '.join(kernels)} }}"


@pytest.mark.requires("ptxas")
def test_ptxas_accepts_any_name(tmp_path):
    (file := tmp_path / "k.ptx").write_text(to_ptx(lowered(oddly_named())))
    assert file.read_text().count(".entry ") == len(ODD_NAMES)
    subprocess.run(["ptxas", "-arch=sm_80", file, "-o", tmp_path / "k.cubin"], check=True)


@pytest.mark.requires("llvm-mc-22")
def test_the_amd_assembler_accepts_any_name(tmp_path):
    text = to_amdgcn(lowered(oddly_named(), GPULowerToROCDLPipeline()))
    assert text.count(".amdhsa_kernel ") == len(ODD_NAMES)
    command = ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj"]
    subprocess.run([*command, "-o", tmp_path / "k.o"], input=text.encode(), check=True)


def test_a_name_cannot_pose_as_an_intrinsic():
    with pytest.raises(LocatedError, match="LLVM reserves the name"):
        to_llvm_ir(lowered(kernel(name="llvm.trap")))


def test_kernels_of_one_name_in_two_modules_both_survive():
    launch = """
      gpu.launch blocks(%a, %b, %c) in (%d = %n, %e = %n, %f = %n) threads(%g, %h, %i) in (%j = %n, %k = %n, %l = %n) {
        gpu.printf "hello"
        gpu.terminator
      }"""
    ptx = to_ptx(lowered(f"func.func @main(%n: index) {{ {launch} {launch} return }}"))
    assert ".entry main_kernel(" in ptx
    assert ".entry main_kernel_1(" in ptx


SHARED = "workgroup(%w: memref<12289xf32, #gpu.address_space<workgroup>>) kernel"
STORE = """%i = gpu.thread_id x
  %x = arith.constant 1.0 : f32
  memref.store %x, %w[%i] : memref<12289xf32, #gpu.address_space<workgroup>>"""
USE = """%y = memref.load %w[%i] : memref<12289xf32, #gpu.address_space<workgroup>>
  gpu.printf "%f", %y : f32"""
LOG = "%x = llvm.mlir.poison : f32\n%y = llvm.intr.log(%x) : (f32) -> f32"


@pytest.mark.parametrize(
    ("text", "chip", "message"),
    [
        (kernel("nvvm.cp.async.commit.group"), "sm_75", ":3:1: .* sm_75 lacks cp.async.commit"),
        (kernel(STORE, header=SHARED), None, ":2:1: .* 49156 bytes of workgroup memory"),
        (
            kernel(header="kernel attributes {known_block_size = array<i32: 64, 32, 1>}"),
            None,
            "2048 threads",
        ),
        (kernel(LOG), None, ":4:.* no instruction for 'llvm.intr.log'"),
        (kernel(), "gfx942", "unknown NVIDIA chip 'gfx942'"),
        (kernel('llvm.call_intrinsic "llvm.nvvm.nonsense"() : () -> ()'), None, "LLVM failed"),
        (kernel('llvm.call_intrinsic "llvm.amdgcn.s.barrier"() : () -> ()'), None, "LLVM failed"),
    ],
)
def test_ptx_refuses(text, chip, message):
    with pytest.raises(LocatedError, match=message):
        to_ptx(lowered(text), chip)


@pytest.mark.parametrize(("size", "is_external"), [(32, False), (0, True)])
def test_only_workgroup_memory_of_no_size_is_left_to_the_launch(size, is_external):
    type = f"memref<{size}xf32, 3>"
    text = f'gpu.module @m {{ memref.global "private" @tile : {type} }}'
    assert ("@tile = external" in to_llvm_ir(lowered(text))) == is_external


def test_workgroup_memory_ends_on_a_whole_wide_load():
    text = kernel(STORE + "\ngpu.barrier\n" + USE, header=SHARED).replace("12289", "7")
    assert re.search(r"\.shared \.align 32 \.b8 \w+\[32\]", to_ptx(lowered(text)))


def test_each_missing_step_is_named():
    with pytest.raises(LocatedError, match=r"'gpu\.func' has no LLVM IR; lower it first"):
        to_llvm_ir(parse(kernel()))
    with pytest.raises(LocatedError, match="no chip is recorded; run gpu-lower-to-nvvm-pipeline"):
        to_ptx(lowered(kernel(), ConvertGPUToNVVMPass()))
    with pytest.raises(LocatedError, match="lowered for NVIDIA, not AMD"):
        to_amdgcn(lowered(kernel()), "gfx942")


def test_without_llvmlite_the_error_names_the_extra(monkeypatch):
    monkeypatch.setattr(codegen, "find_spec", lambda name: None)
    with pytest.raises(LocatedError, match=r"xdsl-xgpu\[llvm\]"):
        to_ptx(lowered(kernel()))


def test_llvm_runs_with_the_packages_of_its_parent(tmp_path, monkeypatch):
    """Only this process knows where llvmlite is, and its surroundings would shadow it."""
    venv.create(tmp_path / "bare", symlinks=True)
    for name in ("llvmlite", "sitecustomize", "ctypes"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported from the wrong place')")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "bare/bin/python"))
    monkeypatch.setenv("PYTHONPATH", os.curdir)
    monkeypatch.chdir(tmp_path)
    assert ".entry k(" in to_ptx(lowered(kernel()))


@pytest.mark.slow
def test_llvm_runs_from_a_zipapp(tmp_path):
    package = Path(xgpu.__file__).parent
    main = f"""import xgpu
from xgpu.targets.ptx import to_ptx
assert "app.pyz" in xgpu.__file__
print(to_ptx(xgpu.parse({str(lowered(kernel()))!r})))"""
    with zipfile.ZipFile(app := tmp_path / "app.pyz", "w") as archive:
        archive.writestr("__main__.py", main)
        for file in package.rglob("*.py"):
            archive.write(file, file.relative_to(package.parent))
    environment = os.environ | {"PYTHONHOME": "nowhere"}
    assert ".entry k(" in subprocess.check_output(
        [sys.executable, "-I", app], text=True, env=environment
    )


@pytest.mark.parametrize("lowering", [ConvertGPUToNVVMPass(), ConvertNVGPUToNVVMPass()])
def test_a_failure_changes_nothing(lowering):
    module = parse("""
      gpu.module @fine {
        func.func @f(%x: f32) -> f32 {
          %y = gpu.subgroup_reduce add %x uniform : (f32) -> f32
          %token = nvgpu.device_async_create_group
          return %y : f32
        }
      }
      gpu.module @not_fine {
        func.func @g(%a: memref<64x64xi4, 3>, %i: index) {
          %d = nvgpu.ldmatrix %a[%i, %i] {numTiles = 4 : i32, transpose = false} : memref<64x64xi4, 3> -> vector<4x8xi4>
          return
        }
      }""")
    before = str(module)
    with pytest.raises(LocatedError, match=r"input\.mlir:11:.*failed to legalize"):
        lowering.apply(xgpu.context(), module)
    assert str(module) == before


def test_a_block_that_cuda_cannot_launch_is_refused():
    module = xgpu.parse("""gpu.module @m {
      gpu.func @deep() kernel attributes {known_block_size = array<i32: 1, 1, 128>} { gpu.return }
    }""")
    GPULowerToNVVMPipeline(cubin_chip="sm_80").apply(xgpu.context(), module)
    with pytest.raises(xgpu.LocatedError, match="128 threads along z, and sm_80 allows 64"):
        to_ptx(module)
