"""The copy of a whole tile into workgroup memory."""

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    ArrayAttr,
    BoolAttr,
    IndexType,
    MemRefType,
    UnitAttr,
    VectorType,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.dialects.tile.layouts import LayoutAttr
from xgpu.dialects.vector.transfers import transfer_mask_type
from xgpu.xdsl_extras.definition.op_syntax import (
    parse_type_of,
    print_types,
    print_values,
    with_attr_dict,
)


@irdl_op_definition
class CopyOp(IRDLOperation):
    """Reads a tile as `vector.transfer_read` does, and writes it to workgroup memory, in bounds.

        tile.copy %a[%i, %k], %pad into %buffer[%c0, %c0]
            : memref<?x?xf16>, vector<128x32xf16>, memref<128x32xf16, 3>

    A tile of higher rank than a source of rank 1 is *gathered*. The source's index is then a vector
    of the tile's shape, with the position of each element. Those that the mask keeps are in bounds.

    - `async`: it lands when `nvgpu.device_async_wait` waits for its group.
    - `target_is_free`: a barrier has followed every access to what it overwrites.
    - `aligned_rows`: the source's dynamic last size is a multiple of 16 bytes.
    - `layout`: which thread moves which element.
    """

    name = "tile.copy"

    source = operand_def(MemRefType)
    source_indices = var_operand_def(IndexType | VectorType)
    padding = operand_def()
    mask = opt_operand_def(VectorType)
    target = operand_def(MemRefType)
    target_indices = var_operand_def(IndexType)
    tile = prop_def(VectorType)
    in_bounds = prop_def(ArrayAttr[BoolAttr])
    permutation_map = prop_def(AffineMapAttr)
    is_async = opt_prop_def(UnitAttr, prop_name="async")
    target_is_free = opt_prop_def(UnitAttr)
    aligned_rows = opt_prop_def(UnitAttr)
    layout = opt_prop_def(LayoutAttr)

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    def __init__(
        self,
        source: SSAValue,
        source_indices: Sequence[SSAValue],
        padding: SSAValue,
        mask: SSAValue | None,
        target: SSAValue,
        target_indices: Sequence[SSAValue],
        tile: VectorType,
        dims: Sequence[int] | None = None,
        in_bounds: Sequence[bool] | None = None,
    ):
        """`dims` has a source dimension for each of the tile's. By default, the last ones."""
        rank = len(source_indices)
        dims = range(max(rank - tile.get_num_dims(), 0), rank) if dims is None else dims
        flags = in_bounds or [False] * tile.get_num_dims()
        super().__init__(
            operands=[source, source_indices, padding, mask, target, target_indices],
            properties={
                "tile": tile,
                "in_bounds": ArrayAttr(map(BoolAttr.from_bool, flags)),
                "permutation_map": AffineMapAttr(
                    AffineMap(rank, 0, tuple(map(AffineDimExpr, dims)))
                ),
            },
        )

    @property
    def dims(self) -> list[int]:
        return [cast(AffineDimExpr, each).position for each in self.permutation_map.data.results]

    @property
    def is_gather(self) -> bool:
        return _gathers(self.source.type, self.tile)

    def verify_(self) -> None:
        source, target = (cast(MemRefType, each.type) for each in (self.source, self.target))
        shape, map = self.tile.get_shape(), self.permutation_map.data
        if not is_workgroup_memory(target):
            raise VerifyException("expected a target in workgroup memory")
        for type, indices in (source, self.source_indices), (target, self.target_indices):
            if len(indices) != type.get_num_dims():
                raise VerifyException(f"expected {type.get_num_dims()} indices into {type}")
            if not 0 < len(shape) <= len(indices) and not (type is source and self.is_gather):
                raise VerifyException(f"expected a tile of rank 1 to {len(indices)}")
        if any(type != _index_type(source, self.tile) for type in self.source_indices.types):
            raise VerifyException(f"expected indices of the type {_index_type(source, self.tile)}")
        if {source.element_type, target.element_type, self.padding.type} != {
            self.tile.element_type
        }:
            raise VerifyException("expected one element type for both memrefs, padding and tile")
        room = target.get_shape()[-len(shape) :]
        if self.tile.get_num_scalable_dims() or any(
            x > y for x, y in zip(shape, room, strict=True)
        ):
            raise VerifyException("expected a tile that fits the last dimensions of the target")
        moved = {each for each in map.results if isinstance(each, AffineDimExpr)}
        if self.is_gather:
            if map != AffineMap.identity(1):
                raise VerifyException("expected no map in a copy that gathers")
            map = AffineMap.identity(len(shape))
        elif (map.num_dims, map.num_symbols) != (source.get_num_dims(), 0) or not (
            len(moved) == len(map.results) == len(shape)
        ):
            raise VerifyException("expected a map from the source's dimensions to the tile's")
        if len(self.in_bounds) != len(shape):
            raise VerifyException(f"expected {len(shape)} flags in in_bounds")
        if self.mask is not None and self.mask.type != (type := transfer_mask_type(self.tile, map)):
            raise VerifyException(f"expected a mask of the type {type}")
        if self.layout is not None and self.layout.data.rank != len(shape):
            raise VerifyException(f"expected a layout of rank {len(shape)}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_indices() -> Sequence[UnresolvedOperand]:
            square = parser.Delimiter.SQUARE
            return parser.parse_comma_separated_list(square, parser.parse_unresolved_operand)

        is_async = parser.parse_optional_keyword("async")
        source, source_indices = parser.parse_unresolved_operand(), parse_indices()
        parser.parse_punctuation(",")
        padding = parser.parse_unresolved_operand()
        mask = parser.parse_unresolved_operand() if parser.parse_optional_punctuation(",") else None
        parser.parse_keyword("into")
        target, target_indices = parser.parse_unresolved_operand(), parse_indices()
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        source_type = parse_type_of(parser, MemRefType, "expected the source's memref type")
        parser.parse_punctuation(",")
        tile = parse_type_of(parser, VectorType, "expected the tile's vector type")
        parser.parse_punctuation(",")
        target_type = parse_type_of(parser, MemRefType, "expected the target's memref type")
        map = entries.get("permutation_map")
        map = map.data if isinstance(map, AffineMapAttr) else AffineMap.identity(len(tile.shape))
        op = cls(
            parser.resolve_operand(source, source_type),
            [parser.resolve_operand(x, _index_type(source_type, tile)) for x in source_indices],
            parser.resolve_operand(padding, source_type.element_type),
            mask and parser.resolve_operand(mask, transfer_mask_type(tile, map)),
            parser.resolve_operand(target, target_type),
            [parser.resolve_operand(x, IndexType()) for x in target_indices],
            tile,
        )
        op.is_async = UnitAttr() if is_async else None
        return with_attr_dict(op, entries)

    def print(self, printer: Printer) -> None:
        def print_access(buffer: SSAValue, indices: Sequence[SSAValue]) -> None:
            printer.print_operand(buffer)
            with printer.in_square_brackets():
                print_values(printer, indices)

        printer.print_string(" " if self.is_async is None else " async ")
        print_access(self.source, self.source_indices)
        printer.print_string(", ")
        print_values(printer, [self.padding] if self.mask is None else [self.padding, self.mask])
        printer.print_string(" into ")
        print_access(self.target, self.target_indices)
        elided = ["async", "tile", "operandSegmentSizes"]
        if not any(flag.value.data for flag in self.in_bounds):
            elided.append("in_bounds")
        if self.permutation_map.data.is_minor_identity():
            elided.append("permutation_map")
        printer.print_op_attributes(self.properties | self.attributes, reserved_attr_names=elided)
        printer.print_string(" : ")
        print_types(printer, [self.source.type, self.tile, self.target.type])


def _gathers(source: Attribute, tile: VectorType) -> bool:
    return cast(MemRefType, source).get_num_dims() == 1 < tile.get_num_dims()


def _index_type(source: Attribute, tile: VectorType) -> Attribute:
    return VectorType(IndexType(), tile.get_shape()) if _gathers(source, tile) else IndexType()
