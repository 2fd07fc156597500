"""One way to read every structured op: operands, indexing maps, iterator types and body."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.linalg.ops import BroadcastOp, PoolingNchwMaxOp, ReduceOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineMap

from xgpu.dialects.linalg.dimensionwise import MapOp, VariadicReduceOp, inputs_and_outputs
from xgpu.dialects.linalg.operands import shape_of

STRUCTURED_OPS = (LinalgStructuredOperation, BroadcastOp, MapOp, ReduceOp, VariadicReduceOp)
"""Every structured op is an instance of one of these."""


def mend_pooling(op: Operation) -> None:
    """xDSL's class compares the image with the window, which is there only for its shape."""
    if type(op) is PoolingNchwMaxOp and len(arguments := op.body.block.args) == 3:
        image, window, output = arguments
        for use in list(window.uses):
            use.operation.operands = output, image


@dataclass(frozen=True)
class StructuredView:
    """A structured op, read as the `linalg.generic` that it stands for."""

    op: Operation
    inputs: tuple[SSAValue, ...]
    outputs: tuple[SSAValue, ...]
    maps: tuple[AffineMap, ...]
    """From the loops to the indices of each input, then of each output."""
    iterators: tuple[IteratorType, ...]

    @classmethod
    def of(cls, op: Operation) -> Self | None:
        if isinstance(op, LinalgStructuredOperation):
            mend_pooling(op)
            maps = tuple(attr.data for attr in op.get_indexing_maps())
            iterators = tuple(attr.data for attr in op.get_iterator_types())
            return cls(op, tuple(op.inputs), tuple(op.outputs), maps, iterators)
        if not isinstance(op, BroadcastOp | MapOp | ReduceOp | VariadicReduceOp):
            return None
        rank = max(len(shape_of(operand)) for operand in op.operands)
        listed = () if isinstance(op, MapOp) else op.dimensions.get_values()
        whole = AffineMap.identity(rank)
        part = AffineMap(rank, 0, tuple(AffineDimExpr(d) for d in range(rank) if d not in listed))
        reduces = isinstance(op, ReduceOp | VariadicReduceOp)
        inputs, outputs = inputs_and_outputs(op)
        read, written = (whole, part) if reduces else (part, whole)
        maps = (read,) * len(inputs) + (written,) * len(outputs)
        iterators = tuple(
            IteratorType.REDUCTION if reduces and loop in listed else IteratorType.PARALLEL
            for loop in range(rank)
        )
        return cls(op, inputs, outputs, maps, iterators)

    @property
    def body(self) -> Block:
        """Takes a scalar of each operand, and yields one for each output."""
        return self.op.regions[0].block

    @cached_property
    def extents(self) -> tuple[int | None, ...]:
        """For each loop, the size of the first dimension that it alone indexes. None is dynamic."""
        sizes: dict[int, int | None] = {}
        for operand, indexing_map in zip(self.op.operands, self.maps, strict=True):
            for index, size in zip(indexing_map.results, shape_of(operand), strict=True):
                if isinstance(index, AffineDimExpr):
                    sizes.setdefault(index.position, size)
        return tuple(sizes[loop] for loop in range(len(self.iterators)))

    @property
    def parallel_loops(self) -> tuple[int, ...]:
        return tuple(i for i, kind in enumerate(self.iterators) if kind is IteratorType.PARALLEL)

    @property
    def reduction_loops(self) -> tuple[int, ...]:
        return tuple(i for i, kind in enumerate(self.iterators) if kind is IteratorType.REDUCTION)
