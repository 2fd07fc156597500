"""The `tile` dialect: what a kernel on whole tiles needs beside `vector`, `arith` and `scf`."""

from xdsl.ir import Dialect

from xgpu.dialects.tile.copies import CopyOp
from xgpu.dialects.tile.hints import ANY_PADDING, INSTRUCTION, SUBGROUP_GRID, SUBGROUPS
from xgpu.dialects.tile.layouts import LayoutAttr, ToLayoutOp

__all__ = [
    "ANY_PADDING",
    "INSTRUCTION",
    "SUBGROUPS",
    "SUBGROUP_GRID",
    "CopyOp",
    "LayoutAttr",
    "Tile",
    "ToLayoutOp",
]

Tile = Dialect("tile", [CopyOp, ToLayoutOp], [LayoutAttr])
