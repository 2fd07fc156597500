"""Masks, and the op that applies one."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import vector
from xdsl.dialects.builtin import DenseArrayBase, VectorType, i1, i64
from xdsl.dialects.utils import AbstractYieldOperation
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, Pure, RecursiveMemoryEffect, SingleBlockImplicitTerminator
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.vector.contraction import ContractionOp, OuterProductOp
from xgpu.dialects.vector.memory import GatherOp
from xgpu.dialects.vector.reductions import MultiDimReductionOp
from xgpu.dialects.vector.transfers import transfer_mask_type
from xgpu.xdsl_extras.definition.op_extension import op_extension
from xgpu.xdsl_extras.definition.op_syntax import (
    parse_arrow_types,
    parse_operands,
    print_arrow_types,
    print_values,
    with_attr_dict,
)
from xgpu.xdsl_extras.shapes import Dim, dims_of, vector_of, with_element_type


@irdl_op_definition
class ConstantMaskOp(IRDLOperation):
    """A mask that is true in the leading box of `mask_dim_sizes`."""

    name = "vector.constant_mask"

    mask_dim_sizes = prop_def(DenseArrayBase.constr(i64))
    result = result_def(VectorType.constr(i1))

    traits = traits_def(Pure())

    assembly_format = "$mask_dim_sizes attr-dict `:` type($result)"

    def __init__(self, mask_dim_sizes: Sequence[int], result_type: VectorType):
        super().__init__(
            result_types=[result_type],
            properties={"mask_dim_sizes": DenseArrayBase.from_list(i64, mask_dim_sizes)},
        )

    def verify_(self) -> None:
        sizes, dims = self.mask_dim_sizes.get_values(), dims_of(self.result.type) or (Dim(1),)
        if len(sizes) != len(dims):
            raise VerifyException("must specify array attr of size equal vector result rank")
        for size, dim in zip(sizes, dims, strict=True):
            if not 0 <= size <= dim.size:
                raise VerifyException(
                    "array attr of size out of bounds of vector result dimension size"
                )
            if dim.scalable and size not in (0, dim.size):
                raise VerifyException("only supports 'none set' or 'all set' scalable dimensions")
        if any(sizes) and not all(sizes):
            raise VerifyException(
                "expected all mask dim sizes to be zeros, "
                "as a result of conjunction with zero mask dim"
            )


@op_extension
class CreateMaskOp(vector.CreateMaskOp):
    """A mask that is true in the leading box of its operands. One of rank 0 takes one."""

    def needs_extension(self) -> bool:
        return not dims_of(self.mask_vector.type) and bool(self.mask_dim_sizes)

    def verify_(self) -> None:
        if len(self.mask_dim_sizes) != max(len(dims_of(self.mask_vector.type)), 1):
            raise VerifyException("must specify an operand for each result vector dimension")


@irdl_op_definition
class YieldOp(AbstractYieldOperation[Attribute]):
    """Gives the results of a `vector.mask`."""

    name = "vector.yield"

    traits = traits_def(IsTerminator(), Pure())


@irdl_op_definition
class MaskOp(IRDLOperation):
    """Runs one op only where `mask` is true. Elsewhere its result is `passthru`."""

    name = "vector.mask"

    mask = operand_def(VectorType.constr(i1))
    passthru = opt_operand_def()
    res = var_result_def()
    mask_region = region_def("single_block")

    traits = traits_def(RecursiveMemoryEffect(), SingleBlockImplicitTerminator(YieldOp))

    def __init__(
        self,
        mask: SSAValue | Operation,
        masked_op: Operation,
        passthru: SSAValue | Operation | None = None,
    ):
        super().__init__(
            operands=[mask, passthru],
            result_types=[masked_op.result_types],
            regions=[[masked_op, YieldOp(*masked_op.results)]],
        )

    @property
    def masked_op(self) -> Operation | None:
        first = self.mask_region.block.first_op
        return None if isinstance(first, YieldOp) else first

    def verify_(self) -> None:
        *masked, terminator = self.mask_region.block.ops
        if len(masked) > 1:
            raise VerifyException("expects only one operation to mask")
        if terminator.operand_types != self.result_types:
            raise VerifyException("expects results to match mask region yielded values")
        if masked:
            self._verify_masked(masked[0], terminator)

    def _verify_masked(self, op: Operation, terminator: Operation) -> None:
        if (expected := _mask_type(op)) is None:
            raise VerifyException("expects a MaskableOpInterface within the mask region")
        if tuple(terminator.operands) != tuple(op.results):
            raise VerifyException(
                "expects all the results from the MaskableOpInterface to match "
                "all the values returned by the terminator"
            )
        if self.mask.type != expected:
            raise VerifyException(f"expects a '{expected}' mask for the maskable operation")
        if self.passthru is None:
            return
        if not isinstance(op, vector.TransferReadOp | GatherOp):
            raise VerifyException("doesn't expect a passthru argument for this maskable operation")
        if self.passthru.type != op.result.type:
            raise VerifyException("expects passthru type to match result type")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parse_operands(parser)
        region = parser.parse_region()
        _yield_results(region)
        entries = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        mask_type = parser.parse_type()
        results = parse_arrow_types(parser)
        if len(operands) > 1 and not results:
            parser.raise_error("expects a result if passthru operand is provided", start)
        types = (mask_type, *results[:1])[: len(operands)]
        values = parser.resolve_operands(operands, types, start)
        op = cls.create(operands=values, result_types=results, regions=[region])
        return with_attr_dict(op, entries)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_values(printer, self.operands)
        printer.print_string(" ")
        self.print_masked_op(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.mask.type)
        print_arrow_types(printer, self.result_types)

    def print_masked_op(self, printer: Printer) -> None:
        """Prints the region on one line, with no names for the results of its op."""
        op = next(iter(self.mask_region.block.ops))
        with printer.delimited("{ ", " }"):
            if type(op).print is Operation.print:
                printer.print_op(op)
            else:
                printer.print_string(op.name)
                op.print(printer)


def _yield_results(region: Region) -> None:
    if not region.blocks:
        region.add_block(Block())
    block = region.blocks[0]
    if not isinstance(last := block.last_op, YieldOp):
        block.add_op(YieldOp(*(last.results if last else ())))


def _mask_type(op: Operation) -> Attribute | None:
    """The type of a mask for the op, or None if it takes no mask."""
    match op:
        case ContractionOp():
            return vector_of(i1, op.loop_dims())
        case vector.TransferReadOp():
            return transfer_mask_type(op.result.type, op.permutation_map.data)
        case vector.TransferWriteOp():
            return transfer_mask_type(op.vector.type, op.permutation_map.data)
        case vector.ReductionOp() | MultiDimReductionOp():
            return with_element_type(op.operands[0].type, i1)
        case OuterProductOp() | GatherOp():
            return with_element_type(op.result.type, i1)
        case _:
            return None
