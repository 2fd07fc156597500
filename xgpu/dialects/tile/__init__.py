"""The `tile` dialect: what a kernel on whole tiles needs beside `vector`, `arith` and `scf`."""

from xdsl.ir import Dialect

from xgpu.dialects.tile.copies import CopyOp
from xgpu.dialects.tile.layouts import SUBGROUPS, LayoutAttr, ToLayoutOp

__all__ = ["SUBGROUPS", "CopyOp", "LayoutAttr", "Tile", "ToLayoutOp"]

Tile = Dialect("tile", [CopyOp, ToLayoutOp], [LayoutAttr])
