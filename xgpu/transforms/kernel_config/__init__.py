"""IREE's kernel configuration: chooses a pipeline, tile sizes and a workgroup size per function."""

from xgpu.transforms.configuration.user_configs import MaterializeUserConfigsPass
from xgpu.transforms.kernel_config.pipeline import ConfigurationPipeline
from xgpu.transforms.kernel_config.select import SelectLoweringStrategyPass

__all__ = ["ConfigurationPipeline", "MaterializeUserConfigsPass", "SelectLoweringStrategyPass"]
