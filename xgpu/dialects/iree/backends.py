"""The attributes of IREE's `rocm` and `iree_cpu` dialects that a dispatch for them carries."""

from xdsl.ir import Dialect

from xgpu.xdsl_extras.definition.records import record_attribute

__all__ = ["IREECPU", "ROCM"]

ROCM = Dialect(
    "rocm",
    [],
    [
        record_attribute("rocm.builtin.tuning_module", "A tuning script that comes with IREE."),
        record_attribute("rocm.tensor_ukernel_provider", "Offers IREE's kernels on tensors."),
        record_attribute("rocm.ukernel_provider", "Offers IREE's kernels in bitcode."),
    ],
)

IREECPU = Dialect(
    "iree_cpu",
    [],
    [
        record_attribute("iree_cpu.cpu_encoding_resolver", "Chooses data layouts for a CPU."),
        record_attribute("iree_cpu.lowering_config", "An op's tile sizes on a CPU."),
        record_attribute("iree_cpu.pipeline", "A way to lower a dispatch for a CPU."),
        record_attribute("iree_cpu.ukernel_provider", "Offers IREE's kernels for a CPU."),
        record_attribute("iree_cpu.vmvx_encoding_resolver", "Chooses data layouts for VMVX."),
    ],
)
