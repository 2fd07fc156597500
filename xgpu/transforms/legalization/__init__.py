"""Rewrites of the matrix ops that a chip cannot run as they are written, for its lowering."""

from xgpu.transforms.legalization.code import DeviceCode, Legalization, Rewrite, legalized
from xgpu.transforms.legalization.extensions import fold_extensions
from xgpu.transforms.legalization.shapes import InstructionShapes
from xgpu.transforms.legalization.splitting import split_matrices

__all__ = [
    "DeviceCode",
    "InstructionShapes",
    "Legalization",
    "Rewrite",
    "fold_extensions",
    "legalized",
    "split_matrices",
]
