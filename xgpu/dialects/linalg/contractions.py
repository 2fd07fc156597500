"""Named ops that reduce two inputs into their output: matmuls, in all their forms."""

from abc import ABC
from collections.abc import Sequence
from functools import cache
from typing import ClassVar

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr
from xdsl.dialects.linalg import ops as stock
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.linalg.attributes import ElementwiseKind, TypeFnAttr
from xgpu.dialects.linalg.bodies import apply, convert
from xgpu.dialects.linalg.named import NamedOp, Properties, casts_unsigned
from xgpu.dialects.linalg.operands import plain_loops, tensor_types
from xgpu.xdsl_extras.definition.op_extension import op_extension


@cache
def maps_of(
    indexing: str, strides: tuple[int, ...] = (), dilations: tuple[int, ...] = ()
) -> tuple[AffineMap, ...]:
    """The maps of `"LOOPS: LHS, RHS -> OUTPUT"`, in which `x+kx` is a window that slides."""
    names, operands = indexing.split(":")
    loops = {name: AffineDimExpr(position) for position, name in enumerate(names.split())}
    steps = zip(strides, dilations, strict=True)

    def index(name: str) -> AffineExpr:
        if name in loops:
            return loops[name]
        (image, window), (stride, dilation) = name.split("+"), next(steps)
        return loops[image] * stride + loops[window] * dilation

    return tuple(
        AffineMap(len(loops), 0, tuple(map(index, operand.split())))
        for operand in operands.replace("->", ",").split(",")
    )


class MultiplyAccumulate(NamedOp, ABC):
    """Converts both inputs to the output's type, multiplies them, and adds that to the output."""

    INDEXING: ClassVar[str]

    @classmethod
    def num_inputs(cls, properties: Properties) -> int:
        return 2

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        *inputs, total = scalars
        operands = [convert(value, total.type, casts_unsigned(properties)) for value in inputs]
        return apply(ElementwiseKind.ADD, apply(ElementwiseKind.MUL, *operands), total)

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        return maps_of(self.INDEXING)

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        output = self.get_indexing_maps().data[-1].data
        return ArrayAttr(
            IteratorTypeAttr.parallel()
            if AffineDimExpr(loop) in output.results
            else IteratorTypeAttr.reduction()
            for loop in range(output.num_dims)
        )


class WithZeroPoints(MultiplyAccumulate, ABC):
    """Takes two more inputs, scalars that it subtracts from the first two before it multiplies."""

    @classmethod
    def num_inputs(cls, properties: Properties) -> int:
        return 4

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        total = scalars[-1]
        operands = [
            apply(ElementwiseKind.SUB, convert(value, total.type), convert(zero, total.type))
            for value, zero in zip(scalars[:2], scalars[2:4], strict=True)
        ]
        return apply(ElementwiseKind.ADD, total, apply(ElementwiseKind.MUL, *operands))


class NamedContraction(MultiplyAccumulate, ABC):
    """A matmul, matvec or dot product in any of its named forms."""

    def verify_own_properties(self) -> None:
        # Explicit maps may transpose an operand and broadcast an input, and no more.
        maps, defaults = self.get_indexing_maps(), self.get_default_indexing_maps()
        if len(maps) != 3:
            raise VerifyException("Indexing_map attribute must have 3 affine maps.")
        for given, default in zip(maps, defaults, strict=True):
            if plain_loops(given.data) is None or {*given.data.results} - {*default.results}:
                raise VerifyException("Unexpected dim expression in map result.")
        if len(maps.data[2].data.results) != len(defaults[2].results):
            raise VerifyException("Invalid output map result dimension.")


@op_extension
class MatmulOp(NamedContraction, stock.MatmulOp):
    """`C[m, n] += A[m, k] * B[k, n]`, unless `indexing_maps` transposes or broadcasts them."""

    INDEXING: ClassVar[str] = "m n k: m k, k n -> m n"
    cast = opt_prop_def(TypeFnAttr)


@irdl_op_definition
class BatchMatmulOp(NamedContraction):
    """`C[b, m, n] += A[b, m, k] * B[b, k, n]`, with `indexing_maps` as on `linalg.matmul`."""

    name = "linalg.batch_matmul"
    INDEXING: ClassVar[str] = "b m n k: b m k, b k n -> b m n"
    indexing_maps = opt_prop_def(ArrayAttr[AffineMapAttr])
    cast = opt_prop_def(TypeFnAttr)


@irdl_op_definition
class BatchReduceMatmulOp(NamedContraction):
    """`C[m, n] += A[b, m, k] * B[b, k, n]`, with `indexing_maps` as on `linalg.matmul`."""

    name = "linalg.batch_reduce_matmul"
    INDEXING: ClassVar[str] = "b m n k: b m k, b k n -> m n"
    indexing_maps = opt_prop_def(ArrayAttr[AffineMapAttr])
    cast = opt_prop_def(TypeFnAttr)


@irdl_op_definition
class ContractOp(NamedContraction):
    """Any contraction, as its `indexing_maps` give it. Loops that the output lacks are summed."""

    name = "linalg.contract"
    indexing_maps = prop_def(ArrayAttr[AffineMapAttr])
    cast = opt_prop_def(TypeFnAttr)

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        return ()

    def verify_own_properties(self) -> None:
        loops = [plain_loops(map.data) for map in self.indexing_maps]
        if len(loops) != 3:
            raise VerifyException("expected 'indexing_maps' to have a map for each operand")
        if None in loops:
            raise VerifyException("provided affine_map is not a projected permutation")
        lhs, rhs, output = (set(each or ()) for each in loops)
        if unused := set(range(self.indexing_maps.data[0].data.num_dims)) - lhs - rhs - output:
            message = f"iteration space dim at index {min(unused)} not used to access any operand"
            raise VerifyException(message)
        if lonely := (lhs ^ rhs) - output:
            raise VerifyException(
                f"iteration space dim at index {min(lonely)} is neither a contracting dim nor of "
                "parallel iteration type"
            )
        if not lhs & rhs - output:
            raise VerifyException("'indexing_maps' do not specify a contracting dimension")


@irdl_op_definition
class MatmulTransposeAOp(NamedContraction):
    """`C[m, n] += A[k, m] * B[k, n]`"""

    name = "linalg.matmul_transpose_a"
    INDEXING: ClassVar[str] = "m n k: k m, k n -> m n"
    cast = opt_prop_def(TypeFnAttr)


@irdl_op_definition
class MatmulTransposeBOp(NamedContraction):
    """`C[m, n] += A[m, k] * B[n, k]`"""

    name = "linalg.matmul_transpose_b"
    INDEXING: ClassVar[str] = "m n k: m k, n k -> m n"
    cast = opt_prop_def(TypeFnAttr)


@irdl_op_definition
class BatchMatmulTransposeAOp(NamedContraction):
    """`C[b, m, n] += A[b, k, m] * B[b, k, n]`"""

    name = "linalg.batch_matmul_transpose_a"
    INDEXING: ClassVar[str] = "b m n k: b k m, b k n -> b m n"


@irdl_op_definition
class BatchMatmulTransposeBOp(NamedContraction):
    """`C[b, m, n] += A[b, m, k] * B[b, n, k]`"""

    name = "linalg.batch_matmul_transpose_b"
    INDEXING: ClassVar[str] = "b m n k: b m k, b n k -> b m n"


@irdl_op_definition
class MatvecOp(NamedContraction):
    """`y[m] += A[m, k] * x[k]`"""

    name = "linalg.matvec"
    INDEXING: ClassVar[str] = "m k: m k, k -> m"


@irdl_op_definition
class VecmatOp(NamedContraction):
    """`y[n] += x[k] * B[k, n]`"""

    name = "linalg.vecmat"
    INDEXING: ClassVar[str] = "n k: k, k n -> n"


@irdl_op_definition
class BatchMatvecOp(NamedContraction):
    """`y[b, m] += A[b, m, k] * x[b, k]`"""

    name = "linalg.batch_matvec"
    INDEXING: ClassVar[str] = "b m k: b m k, b k -> b m"


@irdl_op_definition
class BatchVecmatOp(NamedContraction):
    """`y[b, n] += x[b, k] * B[b, k, n]`"""

    name = "linalg.batch_vecmat"
    INDEXING: ClassVar[str] = "b n k: b k, b k n -> b n"


@irdl_op_definition
class DotOp(NamedContraction):
    """`z += x[k] * y[k]`"""

    name = "linalg.dot"
    INDEXING: ClassVar[str] = "k: k, k ->"


@irdl_op_definition
class Mmt4dOp(NamedContraction):
    """`C[m, n, i, j] += A[m, k, i, l] * B[n, k, j, l]`: a matmul of packed matrices."""

    name = "linalg.mmt4d"
    INDEXING: ClassVar[str] = "m n k i j l: m k i l, n k j l -> m n i j"


@irdl_op_definition
class BatchMmt4dOp(NamedContraction):
    """`linalg.mmt4d` for each index of a leading dimension."""

    name = "linalg.batch_mmt4d"
    INDEXING: ClassVar[str] = "b m n k i j l: b m k i l, b n k j l -> b m n i j"


@op_extension
class QuantizedMatmulOp(WithZeroPoints, stock.QuantizedMatmulOp):
    """`C[m, n] += (A[m, k] - a) * (B[k, n] - b)`"""

    INDEXING: ClassVar[str] = "m n k: m k, k n, , -> m n"

    def needs_extension(self) -> bool:
        return list(self.result_types) != tensor_types(self.outputs)


@irdl_op_definition
class QuantizedBatchMatmulOp(WithZeroPoints):
    """`linalg.quantized_matmul` for each index of a leading dimension."""

    name = "linalg.quantized_batch_matmul"
    INDEXING: ClassVar[str] = "b m n k: b m k, b k n, , -> b m n"
