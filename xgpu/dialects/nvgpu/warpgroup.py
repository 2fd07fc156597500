"""Matrix products by four warps together, on operands in workgroup memory."""

from abc import ABC
from typing import cast

from xdsl.dialects.builtin import I64, IntegerAttr, MemRefType, UnitAttr, VectorType, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
)
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.nvgpu.tma import MAP_TYPE, verify_tensor_map
from xgpu.dialects.nvgpu.types import (
    Swizzle,
    TensorMapType,
    WarpgroupAccumulatorType,
    WarpgroupDescriptorType,
)
from xgpu.xdsl_extras.definition.struct_syntax import ShortType


def _short(name: str) -> str:
    return f"custom<ShortType>(type(${name}))"


def accumulator_type(value: SSAValue) -> VectorType:
    return cast(WarpgroupAccumulatorType, value.type).fragmented


def matrix_type(descriptor: SSAValue) -> MemRefType:
    return cast(WarpgroupDescriptorType, descriptor.type).tensor


class _WarpgroupOp(IRDLOperation, ABC):
    custom_directives = (ShortType,)


@irdl_op_definition
class WarpgroupGenerateDescriptorOp(_WarpgroupOp):
    """Points at a matrix that loads through this tensor map put in workgroup memory.

    A matrix whose rows have more than 128 bytes lies as whole panels of such rows, in order.
    """

    name = "nvgpu.warpgroup.generate.descriptor"

    tensor = operand_def(MemRefType)
    tensor_map = operand_def(TensorMapType)
    descriptor = result_def(WarpgroupDescriptorType)

    assembly_format = (
        f"$tensor `,` $tensor_map attr-dict `:` type($tensor) `,` {MAP_TYPE} "
        f"`->` {_short('descriptor')}"
    )

    def __init__(self, tensor: SSAValue, tensor_map: SSAValue):
        type = cast(MemRefType, tensor.type)
        plain = MemRefType(type.element_type, type.shape, memory_space=type.memory_space)
        super().__init__(
            operands=[tensor, tensor_map], result_types=[WarpgroupDescriptorType(plain)]
        )

    def verify_(self) -> None:
        verify_tensor_map(type := cast(TensorMapType, self.tensor_map.type))
        if type.swizzle.data is not Swizzle.SWIZZLE_128B:
            raise VerifyException("supports only swizzle_128b is supported for the time being")


@irdl_op_definition
class WarpgroupMmaInitAccumulatorOp(_WarpgroupOp):
    """An accumulator of zeros."""

    name = "nvgpu.warpgroup.mma.init.accumulator"

    matrix_c = result_def(WarpgroupAccumulatorType)

    assembly_format = f"attr-dict `->` {_short('matrix_c')}"

    def __init__(self, type: VectorType):
        super().__init__(result_types=[WarpgroupAccumulatorType(type)])

    def verify_(self) -> None:
        # It takes a while to import, and a compile for AMD never needs it.
        from xgpu.dialects.nvvm.wgmma import WGMMA_M, has_wgmma_n

        type = accumulator_type(self.matrix_c)
        shape = type.get_shape()
        if len(shape) != 2 or shape[0] % WGMMA_M or not has_wgmma_n(shape[1], type.element_type):
            raise VerifyException(
                f"has type '{type}'. It does not fit into warp-group level (wgmma) matrix "
                "multiplication instruction (or not supported yet)"
            )


@irdl_op_definition
class WarpgroupMmaOp(_WarpgroupOp):
    """Starts A * B + C as one group, and waits until at most `waitGroup` groups are unfinished.

    The types give A as M by K and B as K by N. In memory the rows of both run along K, but those
    of a transposed one run along M or N. The result may be read once its group has finished.
    """

    name = "nvgpu.warpgroup.mma"

    descriptor_a = operand_def(WarpgroupDescriptorType)
    descriptor_b = operand_def(WarpgroupDescriptorType)
    matrix_c = operand_def(WarpgroupAccumulatorType)
    matrix_d = result_def(WarpgroupAccumulatorType)
    wait_group = opt_prop_def(IntegerAttr[I64], prop_name="waitGroup")
    transpose_a = opt_prop_def(UnitAttr, prop_name="transposeA")
    transpose_b = opt_prop_def(UnitAttr, prop_name="transposeB")

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = (
        f"$descriptor_a `,` $descriptor_b `,` $matrix_c attr-dict `:` {_short('descriptor_a')} "
        f"`,` {_short('descriptor_b')} `,` {_short('matrix_c')} `->` {_short('matrix_d')}"
    )

    def __init__(
        self,
        descriptor_a: SSAValue,
        descriptor_b: SSAValue,
        matrix_c: SSAValue,
        *,
        transpose_a: bool = False,
        transpose_b: bool = False,
        wait_group: int | None = None,
    ):
        super().__init__(
            operands=[descriptor_a, descriptor_b, matrix_c],
            result_types=[matrix_c.type],
            properties={
                "waitGroup": None if wait_group is None else IntegerAttr(wait_group, i64),
                "transposeA": UnitAttr() if transpose_a else None,
                "transposeB": UnitAttr() if transpose_b else None,
            },
        )

    @property
    def pending_groups(self) -> int:
        """How many groups may be unfinished after it, its own among them."""
        return 1 if self.wait_group is None else self.wait_group.value.data

    def verify_(self) -> None:
        from xgpu.dialects.nvvm.wgmma import has_wgmma_n, wgmma_types

        a, b = matrix_type(self.descriptor_a), matrix_type(self.descriptor_b)
        c = accumulator_type(self.matrix_c)
        if self.matrix_c.type != self.matrix_d.type:
            raise VerifyException("type of matrix C and matrix D must be the same")
        if any(each.get_num_dims() != 2 for each in (a, b, c)):
            raise VerifyException("has matrices A, B, C and D, they must be 2 dimensional")
        (m, k), (b_rows, n), (c_rows, c_columns) = a.get_shape(), b.get_shape(), c.get_shape()
        for first, x, second, y in (
            ("2nd dim matrix-A", k, "1st dim matrix-B", b_rows),
            ("1st dim matrix-A", m, "1st dim matrix-C", c_rows),
            ("2nd dim matrix-B", n, "2nd dim matrix-C", c_columns),
        ):
            if x != y:
                raise VerifyException(f"{first} ( {x} ) != {second} ( {y} )")
        if wgmma_types(a.element_type, b.element_type, c.element_type) is None:
            raise VerifyException(
                f"'{c.element_type}' += '{a.element_type}' * '{b.element_type}', "
                "it is not supported."
            )
        if not has_wgmma_n(n, c.element_type):
            raise VerifyException(f"has input type '{b}' n is set to {n}, it is not supported")
        if self.pending_groups < 0:
            raise VerifyException("waitGroup cannot be negative")


@irdl_op_definition
class WarpgroupMmaStoreOp(_WarpgroupOp):
    """Each thread stores its elements of the accumulator."""

    name = "nvgpu.warpgroup.mma.store"

    matrix_d = operand_def(WarpgroupAccumulatorType)
    dst_memref = operand_def(MemRefType)

    assembly_format = (
        f"$matrix_d `,` $dst_memref attr-dict `:` {_short('matrix_d')} `to` type($dst_memref)"
    )

    def __init__(self, matrix_d: SSAValue, dst_memref: SSAValue):
        super().__init__(operands=[matrix_d, dst_memref])

    def verify_(self) -> None:
        source, target = accumulator_type(self.matrix_d), cast(MemRefType, self.dst_memref.type)
        if source.get_shape() != target.get_shape() or source.get_num_dims() != 2:
            results, sizes = ("".join(f"[{n}]" for n in x.get_shape()) for x in (source, target))
            raise VerifyException(
                f"results {results} values. However, destination memref{sizes} "
                "does not have same size as results"
            )
        if source.element_type != target.element_type:
            raise VerifyException("the accumulator and the memref must have one element type")
