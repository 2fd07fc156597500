"""The `tile` dialect: what a kernel on whole tiles needs beside `vector`, `arith` and `scf`."""

from xdsl.ir import Dialect

from xgpu.dialects.tile.layouts import SUBGROUPS, LayoutAttr, ToLayoutOp

__all__ = ["SUBGROUPS", "LayoutAttr", "Tile", "ToLayoutOp"]

Tile = Dialect("tile", [ToLayoutOp], [LayoutAttr])
