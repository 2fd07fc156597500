"""What a release offered stays. Add to these lists and files; never change or remove an entry."""

import dataclasses
import inspect
import re
from contextlib import suppress
from pathlib import Path
from pkgutil import resolve_name

import pytest
from xdsl.universe import Universe

import xgpu
from xgpu.simulator import check
from xgpu.tools import cli, opt

STORED = sorted(Path(__file__).with_name("stored").rglob("*.mlir"))
VERSION_1 = Path(__file__).with_name("stored") / "version1"
"""What commit 76724b7 wrote for `source.mlir`: with `xgpu tune`, and after its passes."""

NAMES = {
    "xgpu": "Diagnostic LocatedError collect_diagnostics compile context parse report splat_value "
    "to_mlir tune verify",
    "xgpu.analysis.affine_scopes": "AffineScope AffineScopes affine_scope is_valid_dim "
    "is_valid_symbol",
    "xgpu.conversions.amdgpu_to_rocdl": "ConvertAMDGPUToROCDLPass",
    "xgpu.conversions.compilation": "CompilePipeline",
    "xgpu.conversions.distribution.extending": "DistributionPattern Piece Rule Step register_rule",
    "xgpu.conversions.gpu_to_nvvm": "ConvertGPUToNVVMPass GPULowerToNVVMPipeline",
    "xgpu.conversions.gpu_to_rocdl": "ConvertGPUToROCDLPass GPULowerToROCDLPipeline",
    "xgpu.conversions.linalg_to_gpu": "LinalgToGPUPass",
    "xgpu.conversions.lower_affine": "LowerAffinePass",
    "xgpu.conversions.nvgpu_to_nvvm": "ConvertNVGPUToNVVMPass",
    "xgpu.conversions.vector_to_gpu": "ConvertVectorToGPUPass",
    "xgpu.dialects.gpu": "is_kernel known_block_size workgroup_attributions",
    "xgpu.hardware.chips": "CHIPS chip_named",
    "xgpu.runtime": "CudaError Kernel KernelLaunch LaunchShape",
    "xgpu.simulator": "Counts Difference Fault Outcome Report SimulationError Stats check "
    "register_op run",
    "xgpu.targets.amdgcn": "to_amdgcn to_hsaco",
    "xgpu.targets.llvm_ir": "to_llvm_ir",
    "xgpu.targets.ptx": "to_ptx",
    "xgpu.transforms.fold_extf": "FoldExtFIntoContractPass",
    "xgpu.transforms.gpu_rewrite": "GPURewritePass",
    "xgpu.transforms.kernel_config": "ConfigurationPipeline MaterializeUserConfigsPass "
    "SelectLoweringStrategyPass",
    "xgpu.transforms.kernel_outlining": "GPUKernelOutliningPass",
    "xgpu.transforms.pipelining": "AsyncCopiesPass PrefetchPass",
    "xgpu.transforms.planning": "ConfigurePass",
    "xgpu.transforms.workgroup_memory": "PackWorkgroupMemoryPass PadWorkgroupMemoryPass",
}

# Those before the star may be given by position.
PARAMETERS = {
    "xgpu:Diagnostic.at": "op severity message notes *",
    "xgpu:LocatedError.at": "op message notes *",
    "xgpu:compile": "module chip * entry allow_tf32 index_bitwidth",
    "xgpu:context": "* allow_unregistered",
    "xgpu:parse": "source name * ctx",
    "xgpu:to_mlir": "op * generic use_aliases debuginfo ctx",
    "xgpu:tune": "module * chip entry allow_tf32 index_bitwidth on_trial",
    "xgpu:verify": "op *",
    "xgpu.runtime:Kernel.__call__": "* device stream",
    "xgpu.simulator:check": "before after inputs * entry grid block subgroup_size seed max_steps "
    "progress",
    "xgpu.simulator:register_op": "op * subgroup",
    "xgpu.simulator:run": "module inputs * entry grid block subgroup_size seed max_steps progress "
    "stats",
    "xgpu.targets.amdgcn:to_amdgcn": "module chip *",
    "xgpu.targets.amdgcn:to_hsaco": "module chip *",
    "xgpu.targets.ptx:to_ptx": "module chip *",
}

_SIMULATION_FLAGS = "--entry --input --grid --block --subgroup-size --seed --max-steps"
_KERNEL_FLAGS = "--chip --allow-tf32 --index-bitwidth"
FLAGS = {
    "xgpu check": f"{_SIMULATION_FLAGS} -p",
    "xgpu compile": f"{_KERNEL_FLAGS} --emit -o --entry --explain --print-after-all",
    "xgpu layout": "-o",
    "xgpu run": f"{_SIMULATION_FLAGS} {_KERNEL_FLAGS} --output --stats --device --unchecked",
    "xgpu tune": f"{_KERNEL_FLAGS} -o --entry --input",
    "xgpu-opt": "-o -p --pass-pipeline --allow-unregistered-dialect --split-input-file "
    "--verify-diagnostics --mlir-print-op-generic --mlir-print-local-scope --mlir-print-debuginfo "
    "--mlir-disable-threading --verify-each --list-passes --version --lower-affine",
}

OPTIONS = {
    "convert-amdgpu-to-rocdl": "chipset",
    "convert-gpu-to-nvvm": "chipset index-bitwidth use-bare-ptr-memref-call-conv",
    "convert-gpu-to-rocdl": (
        "chipset index-bitwidth use-bare-ptr-memref-call-conv decompose-shuffles"
    ),
    "convert-nvgpu-to-nvvm": "",
    "convert-vector-to-gpu": "use-nvgpu chip allow-tf32 remarks strict",
    "fold-arith-extf-into-vector-contract": "",
    "gpu-kernel-outlining": "",
    "gpu-lower-to-nvvm-pipeline": ("cubin-chip index-bitwidth kernel-bare-ptr-calling-convention"),
    "gpu-lower-to-rocdl-pipeline": "chip index-bitwidth kernel-bare-ptr-calling-convention",
    "gpu-rewrite": "subgroup-size expand-subgroup-reduce pack-shuffles",
    "iree-codegen-llvmgpu-configuration-pipeline": (
        "chip remarks use-vector-distribution matmul-c-matrix-threshold "
        "use-wmma use-mma-sync enable-transform-dialect-jit"
    ),
    "iree-codegen-materialize-user-configs": "",
    "iree-llvmgpu-select-lowering-strategy": (
        "chip remarks use-vector-distribution matmul-c-matrix-threshold "
        "use-wmma use-mma-sync enable-transform-dialect-jit"
    ),
    "xgpu-async-copies": "",
    "xgpu-compile": "chip allow-tf32 index-bitwidth",
    "xgpu-configure": "chip allow-tf32",
    "xgpu-linalg-to-gpu": "chip allow-tf32",
    "xgpu-lower-affine": "sequential",
    "xgpu-pack-workgroup-memory": "chip",
    "xgpu-pad-workgroup-memory": "chip",
    "xgpu-prefetch": "",
}


@pytest.mark.parametrize("file", STORED, ids=lambda file: file.stem)
def test_printed_ir_opens(file):
    printed = xgpu.to_mlir(xgpu.parse(file.read_bytes(), file.name))
    assert xgpu.to_mlir(xgpu.parse(printed)) == printed
    # Nothing was dropped: xgpu's own attributes come back.
    assert set(re.findall(r"\bxgpu\.\w+", file.read_text())) <= set(re.findall(r"[\w.]+", printed))


def opened(file):
    return xgpu.parse(file.read_bytes(), file.name)


@pytest.mark.parametrize("file", sorted(VERSION_1.iterdir()), ids=lambda file: file.stem)
def test_stored_ir_computes_what_it_did(file):
    report = check(opened(VERSION_1 / "source.mlir"), opened(file))
    assert report.equal, str(report)


@pytest.mark.parametrize(
    ("name", "chip", "schedule"),
    [
        ("tuned", "sm_80", "64x32x64 tiles on 2x2 subgroups with mma.sync.m16n8k16.f16"),
        ("tuned", "sm_90", "64x32x64 tiles on 2x2 subgroups with mma.sync.m16n8k16.f16"),
        ("configured_gfx942", "gfx942", "16x16x64 tiles on 1x1 subgroups with v_mfma_f32_16x16x16"),
    ],
)
def test_stored_configurations_give_the_same_tiles(name, chip, schedule):
    explanation = xgpu.compile(VERSION_1 / f"{name}.mlir", chip).explanation
    assert schedule in explanation
    assert "own schedule" in explanation


def test_a_broken_promise_is_noticed(monkeypatch, tmp_path):
    monkeypatch.delattr("xgpu.targets.ptx.to_ptx")
    with pytest.raises(AssertionError, match="to_ptx"):
        test_public_names_exist("xgpu.targets.ptx")
    monkeypatch.setattr(xgpu, "compile", lambda source, chip: None)
    with pytest.raises(AssertionError):
        test_functions_keep_their_parameters("xgpu:compile")

    # To today's xgpu, these files are what a stored one is to an xgpu that has changed.
    text, file = (VERSION_1 / "pipelined.mlir").read_text(), tmp_path / "changed.mlir"
    file.write_text(text.replace("gpu.barrier", "gpu.old_barrier"))
    with pytest.raises(xgpu.LocatedError):
        test_printed_ir_opens(file)
    file.write_text(text.replace("arith.constant 24 :", "arith.constant 23 :"))
    with pytest.raises(AssertionError, match="differs"):
        test_stored_ir_computes_what_it_did(file)


@pytest.mark.parametrize("module", NAMES)
def test_public_names_exist(module):
    assert [name for name in NAMES[module].split() if not hasattr(resolve_name(module), name)] == []


@pytest.mark.parametrize("function", PARAMETERS)
def test_functions_keep_their_parameters(function):
    positional, keywords = map(str.split, PARAMETERS[function].split("*"))
    parameters = inspect.signature(resolve_name(function)).parameters
    by_position = [name for name, each in parameters.items() if each.kind != each.KEYWORD_ONLY]
    assert by_position[: len(positional)] == positional
    assert parameters.keys() >= set(keywords)


@pytest.mark.parametrize("command", FLAGS)
def test_commands_keep_their_flags(command, capsys):
    program, *subcommand = command.split()
    with suppress(SystemExit):
        {"xgpu": cli, "xgpu-opt": opt}[program].main([*subcommand, "--help"])
    assert set(re.findall(r"[\w-]+", capsys.readouterr().out)) >= set(FLAGS[command].split())


@pytest.mark.parametrize("name", OPTIONS)
def test_passes_keep_their_options(name):
    fields = dataclasses.fields(Universe.get_multiverse().all_passes[name]())
    assert {field.name.replace("_", "-") for field in fields} >= set(OPTIONS[name].split())
