"""The block size that IREE's attributes state."""

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr
from xdsl.ir import Operation

from xgpu.xdsl_extras.symbols import holder_of, lookup_symbol, symbol_name


def dispatch_block_size(function: Operation) -> tuple[int, ...] | None:
    """The `workgroup_size` that IREE gave a function, or its export."""
    holders, variant = [function], (module := holder_of(function)) and holder_of(module)
    if variant and variant.name == "hal.executable.variant" and (name := symbol_name(function)):
        holders += filter(None, [lookup_symbol(variant, name)])
    for op in holders:
        # By name, so that other IR does not load IREE's dialects.
        if shape := getattr(op.attributes.get("translation_info"), "workgroup_shape", None):
            return shape
        if isinstance(listed := op.attributes.get("workgroup_size"), ArrayAttr) and listed.data:
            sizes = [each.value.data for each in listed.data if isinstance(each, IntegerAttr)]
            return (*sizes, 1, 1, 1)[:3]
    return None
