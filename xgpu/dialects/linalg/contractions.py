"""Named ops that reduce two inputs into their output: matmuls, convolutions and pooling."""

from abc import ABC
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, DenseIntElementsAttr
from xdsl.dialects.linalg import ops as stock
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineDimExpr, AffineExpr, AffineMap
from xdsl.irdl import irdl_op_definition, opt_prop_def, prop_def
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.linalg.attributes import ElementwiseKind, TypeFnAttr
from xgpu.dialects.linalg.bodies import apply, convert
from xgpu.dialects.linalg.named import NamedOp, Properties, casts_unsigned
from xgpu.dialects.linalg.operands import plain_loops
from xgpu.xdsl_extras.definition.op_extension import op_extension


@cache
def _maps(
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


class _MultiplyAccumulate(NamedOp, ABC):
    """Converts both inputs to the output's type, multiplies them, and adds that to the output."""

    INDEXING: ClassVar[str]

    @classmethod
    def num_inputs(cls, properties: Properties) -> int:
        return 2

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        *inputs, total = scalars
        factors = [convert(value, total.type, casts_unsigned(properties)) for value in inputs]
        return apply(ElementwiseKind.ADD, apply(ElementwiseKind.MUL, *factors), total)

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        return _maps(self.INDEXING)

    def get_iterator_types(self) -> ArrayAttr[IteratorTypeAttr]:
        output = self.get_indexing_maps().data[-1].data
        return ArrayAttr(
            IteratorTypeAttr.parallel()
            if AffineDimExpr(loop) in output.results
            else IteratorTypeAttr.reduction()
            for loop in range(output.num_dims)
        )


class NamedContraction(_MultiplyAccumulate, ABC):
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
        if lonely := (lhs ^ rhs) - output | output - lhs - rhs:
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


class _Convolution(_MultiplyAccumulate, ABC):
    """Its name gives the order of the dimensions of the image, then that of the filter."""

    strides = opt_prop_def(DenseIntElementsAttr)
    dilations = opt_prop_def(DenseIntElementsAttr)

    def _steps(self, key: str) -> tuple[int, ...]:
        given = self.properties.get(key)
        if isa(given, DenseIntElementsAttr):
            return tuple(given.get_values())
        return (1,) * self.INDEXING.count("+")

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        return _maps(self.INDEXING, self._steps("strides"), self._steps("dilations"))

    def verify_own_properties(self) -> None:
        for key in ("strides", "dilations"):
            given = self.properties.get(key)
            if isa(given, DenseIntElementsAttr) and len(given) != self.INDEXING.count("+"):
                raise VerifyException(f"incorrect shape for index attribute '{key}'")

    def needs_extension(self) -> bool:
        steps = [self.properties.get(key) for key in ("strides", "dilations")]
        is_stock = all(isa(step, DenseIntElementsAttr) and len(step) == 2 for step in steps)
        return not is_stock or super().needs_extension()


@op_extension
class Conv2DNchwFchwOp(_Convolution, stock.Conv2DNchwFchwOp):
    """A 2-D convolution with the channels first."""

    INDEXING: ClassVar[str] = "n f y x c ky kx: n c y+ky x+kx, f c ky kx -> n f y x"


@op_extension
class Conv2DNhwcHwcfOp(_Convolution, stock.Conv2DNhwc_HwcfOp):
    """A 2-D convolution with the channels last."""

    INDEXING: ClassVar[str] = "n y x f ky kx c: n y+ky x+kx c, ky kx c f -> n y x f"


@op_extension
class Conv2DNhwcFhwcOp(_Convolution, stock.Conv2DNhwc_FhwcOp):
    """A 2-D convolution with the channels last, and the filter's output channels first."""

    INDEXING: ClassVar[str] = "n y x f ky kx c: n y+ky x+kx c, f ky kx c -> n y x f"


@op_extension
class Conv2DNgchwFgchwOp(_Convolution, stock.Conv2DNgchwFgchwOp):
    """A grouped 2-D convolution with the channels first, and the filter's groups second."""

    INDEXING: ClassVar[str] = "n g f y x c ky kx: n g c y+ky x+kx, f g c ky kx -> n g f y x"


@op_extension
class Conv2DNgchwGfchwOp(_Convolution, stock.Conv2DNgchwGfchwOp):
    """A grouped 2-D convolution with the channels first."""

    INDEXING: ClassVar[str] = "n g f y x c ky kx: n g c y+ky x+kx, g f c ky kx -> n g f y x"


@op_extension
class Conv2DNhwgcGfhwcOp(_Convolution, stock.Conv2DNhwgcGfhwcOp):
    """A grouped 2-D convolution with the channels last."""

    INDEXING: ClassVar[str] = "n y x g f ky kx c: n y+ky x+kx g c, g f ky kx c -> n y x g f"


@irdl_op_definition
class Conv1DNwcWcfOp(_Convolution):
    """A 1-D convolution with the channels last."""

    name = "linalg.conv_1d_nwc_wcf"
    INDEXING: ClassVar[str] = "n x f kx c: n x+kx c, kx c f -> n x f"


@irdl_op_definition
class Conv3DNdhwcDhwcfOp(_Convolution):
    """A 3-D convolution with the channels last."""

    name = "linalg.conv_3d_ndhwc_dhwcf"
    INDEXING: ClassVar[str] = "n z y x f kz ky kx c: n z+kz y+ky x+kx c, kz ky kx c f -> n z y x f"


@irdl_op_definition
class DepthwiseConv2DNhwcHwcOp(_Convolution):
    """A 2-D convolution of each channel with a filter of its own."""

    name = "linalg.depthwise_conv_2d_nhwc_hwc"
    INDEXING: ClassVar[str] = "n y x c ky kx: n y+ky x+kx c, ky kx c -> n y x c"


@op_extension
class PoolingNchwMaxOp(_Convolution, stock.PoolingNchwMaxOp):
    """The largest element in each window. The second input gives only the window's shape."""

    INDEXING: ClassVar[str] = "n c y x ky kx: n c y+ky x+kx, ky kx -> n c y x"

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        pixel, _, largest = scalars
        return apply(ElementwiseKind.MAX_SIGNED, largest, convert(pixel, largest.type))

    @classmethod
    def create(cls, **fields: Any) -> Self:
        """xDSL without xgpu prints a generic form whose body compares the image with the window."""
        op = super().create(**fields)
        for block in (block for region in op.regions for block in region.blocks):
            first = block.first_op
            if first and len(block.args) == 3 and tuple(first.operands) == block.args[:2]:
                first.operands = [block.args[2], block.args[0]]
        return op
