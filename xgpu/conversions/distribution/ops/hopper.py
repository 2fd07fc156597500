"""The rules of the tile ops for wgmma and TMA. They live with the rest of Hopper's lowering."""

from xgpu.conversions.distribution.hopper.products import Mma, MmaResult
from xgpu.conversions.distribution.hopper.stores import Store
from xgpu.conversions.distribution.hopper.tensor_memory import TmemRead, TmemWrite

__all__ = ["Mma", "MmaResult", "Store", "TmemRead", "TmemWrite"]
