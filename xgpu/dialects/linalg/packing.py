"""`linalg.pack` and `linalg.unpack`, between a tensor and the tensor of its tiles."""

from abc import ABC

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, TensorType, i64
from xdsl.dialects.utils import (
    DynamicIndexList,
    get_dynamic_index_list,
    verify_dynamic_index_list,
)
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.linalg.operands import scalar_type
from xgpu.dialects.slices import Indices
from xgpu.xdsl_extras.definition.type_checks import verify_all_same
from xgpu.xdsl_extras.shapes import are_compatible_shapes, static_shape_of

_DEST = VarConstraint("DEST", base(TensorType))

_TILING_FORMAT = (
    "(`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos "
    "`inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, $static_inner_tiles) "
    "`into` $dest attr-dict `:` type($source) `->` type($dest)"
)


class Relayout(IRDLOperation, ABC):
    """The packed tensor has the dimensions that count tiles first, and those within a tile last."""

    outer_dims_perm = opt_prop_def(DenseArrayBase.constr(i64))
    inner_dims_pos = prop_def(DenseArrayBase.constr(i64))
    static_inner_tiles = prop_def(DenseArrayBase.constr(i64))

    traits = traits_def(NoMemoryEffect())
    custom_directives = (DynamicIndexList,)

    @property
    def tiled_dims(self) -> tuple[int, ...]:
        """The dimension of the plain tensor that each tile size applies to."""
        return self.inner_dims_pos.get_values()

    @property
    def tile_sizes(self) -> Indices:
        static = self.static_inner_tiles.get_values()
        dynamic = self.operands[len(self.operands) - static.count(DYNAMIC_INDEX) :]
        return get_dynamic_index_list(static, dynamic, DYNAMIC_INDEX)

    @property
    def outer_order(self) -> tuple[int, ...]:
        """The dimension of the plain tensor that each outer dimension of the packed one is for."""
        rank = min(len(static_shape_of(value)) for value in self.operands[:2])
        given = () if self.outer_dims_perm is None else self.outer_dims_perm.get_values()
        return given or tuple(range(rank))

    def verify_tiling(self, plain: SSAValue, packed: SSAValue) -> None:
        verify_all_same("element type", {"source": scalar_type(plain), "dest": scalar_type(packed)})
        outer, tiles = list(static_shape_of(plain)), self.static_inner_tiles.get_values()
        dims = range(len(outer))
        if any(tile <= 0 and tile != DYNAMIC_INDEX for tile in tiles):
            raise VerifyException("invalid zero tile factor")
        if len(set(self.tiled_dims).intersection(dims)) != len(self.tiled_dims):
            raise VerifyException("invalid inner_dims_pos vector")
        if len(tiles) != len(self.tiled_dims):
            raise VerifyException("tiling factors must equal the number of dimensions to tile")
        if len(static_shape_of(packed)) != len(outer) + len(tiles):
            raise VerifyException("packed rank != (unpacked rank + num tiling factors)")
        if sorted(self.outer_order) != list(dims):
            raise VerifyException("outer_dims_perm must be a permutation or empty")
        for dim, tile in zip(self.tiled_dims, tiles, strict=True):
            is_dynamic = DYNAMIC_INDEX in (tile, outer[dim])
            outer[dim] = DYNAMIC_INDEX if is_dynamic else -(-outer[dim] // tile)
        expected = [*(outer[dim] for dim in self.outer_order), *tiles]
        if not are_compatible_shapes(expected, static_shape_of(packed)):
            raise VerifyException(
                f"expected '{TensorType(scalar_type(packed), expected)}' for the packed domain "
                f"value, got '{packed.type}'"
            )


@irdl_op_definition
class PackOp(Relayout):
    """Cuts a tensor into tiles. `padding_value` completes those at the edges."""

    name = "linalg.pack"

    source = operand_def(TensorType)
    dest = operand_def(_DEST)
    padding_value = opt_operand_def()
    inner_tiles = var_operand_def(IndexType)
    result = result_def(_DEST)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)? "
        + _TILING_FORMAT
    )

    def verify_(self) -> None:
        tiles = self.static_inner_tiles.get_values()
        verify_dynamic_index_list(tiles, self.inner_tiles, DYNAMIC_INDEX, " in the tile sizes")
        self.verify_tiling(self.source, self.dest)
        if self.padding_value is not None:
            types = {"source": scalar_type(self.source), "padding_value": self.padding_value.type}
            return verify_all_same("element type", types)
        sizes = [static_shape_of(self.source)[dim] for dim in self.tiled_dims]
        if any(n > 0 and tile > 0 and n % tile for n, tile in zip(sizes, tiles, strict=True)):
            raise VerifyException(
                "invalid tile factor or output size provided. Only full tiles are supported when "
                "padding_value is not set"
            )


@irdl_op_definition
class UnpackOp(Relayout):
    """Joins tiles into a tensor of the shape of `dest`, and drops what lies beyond it."""

    name = "linalg.unpack"

    source = operand_def(TensorType)
    dest = operand_def(_DEST)
    inner_tiles = var_operand_def(IndexType)
    result = result_def(_DEST)

    assembly_format = "$source " + _TILING_FORMAT

    def verify_(self) -> None:
        tiles = self.static_inner_tiles.get_values()
        verify_dynamic_index_list(tiles, self.inner_tiles, DYNAMIC_INDEX, " in the tile sizes")
        self.verify_tiling(self.dest, self.source)
