"""IREE's `hal` dialect: executables, their targets, and what a dispatch is given to work on.

Unlike in IREE, an export has no `condition`.
"""

from xdsl.ir import Dialect

from xgpu.dialects.iree.hal.attributes import (
    EXECUTABLE_TARGET,
    DescriptorSetBindingAttr,
    DescriptorSetLayoutAttr,
    DescriptorTypeAttr,
    DeviceType,
    ExecutableTargetAttr,
    InterfaceBindingAttr,
    PipelineBindingAttr,
    PipelineLayoutAttr,
)
from xgpu.dialects.iree.hal.executable import (
    ExecutableExportOp,
    ExecutableOp,
    ExecutableVariantOp,
    ReturnOp,
)
from xgpu.dialects.iree.hal.interface import (
    InterfaceBindingSubspanOp,
    InterfaceConstantLoadOp,
    InterfaceWorkgroupCountOp,
    InterfaceWorkgroupIDOp,
    InterfaceWorkgroupSizeOp,
)
from xgpu.xdsl_extras.definition.records import record_attribute

__all__ = [
    "EXECUTABLE_TARGET",
    "HAL",
    "DescriptorSetBindingAttr",
    "DescriptorSetLayoutAttr",
    "DescriptorTypeAttr",
    "DeviceType",
    "ExecutableExportOp",
    "ExecutableOp",
    "ExecutableTargetAttr",
    "ExecutableVariantOp",
    "InterfaceBindingAttr",
    "InterfaceBindingSubspanOp",
    "InterfaceConstantLoadOp",
    "InterfaceWorkgroupCountOp",
    "InterfaceWorkgroupIDOp",
    "InterfaceWorkgroupSizeOp",
    "PipelineBindingAttr",
    "PipelineLayoutAttr",
    "ReturnOp",
]

HAL = Dialect(
    "hal",
    [
        ExecutableExportOp,
        ExecutableOp,
        ExecutableVariantOp,
        InterfaceBindingSubspanOp,
        InterfaceConstantLoadOp,
        InterfaceWorkgroupCountOp,
        InterfaceWorkgroupIDOp,
        InterfaceWorkgroupSizeOp,
        ReturnOp,
    ],
    [
        DescriptorSetBindingAttr,
        DescriptorSetLayoutAttr,
        DescriptorTypeAttr,
        DeviceType,
        ExecutableTargetAttr,
        InterfaceBindingAttr,
        PipelineBindingAttr,
        PipelineLayoutAttr,
        record_attribute("hal.executable.object", "A file to link with a variant."),
    ],
)
