"""The three transforms of Winograd's convolution F(m x m, r x r), on tiles of m + r - 1."""

from abc import ABC
from collections.abc import Sequence
from typing import ClassVar, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, I32, IntegerAttr, TensorType, i32
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.irdl.declarative_assembly_format import AttributeVariable, irdl_custom_directive
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.xdsl_extras.definition.op_syntax import KeywordDirective, verify_enum_code
from xgpu.xdsl_extras.definition.type_checks import TypeCheck, verify_all_same


@irdl_custom_directive
class Fmr(KeywordDirective):
    KEYWORDS = ("F_2_3", "F_4_3", "F_2_5")
    TYPE = i32

    code: AttributeVariable


class _Transform(IRDLOperation, ABC):
    RANKS: ClassVar[tuple[int, int]]

    input = operand_def(TensorType)
    output = operand_def(TensorType)
    fmr = prop_def(IntegerAttr[I32])
    result = result_def(TensorType)

    custom_directives = (Fmr,)
    traits = traits_def(Pure())

    assembly_format = (
        "attr-dict `fmr` `(` custom<Fmr>($fmr) `)` `ins` `(` $input `:` type($input) `)` "
        "`outs` `(` $output `:` type($output) `)` `->` type($result)"
    )

    def output_shape(self, shape: Sequence[int], m: int, r: int) -> Sequence[int]:
        raise NotImplementedError

    def verify_(self) -> None:
        verify_enum_code(self, "fmr", Fmr.KEYWORDS)
        input, output = (cast(TensorType, type) for type in self.operand_types)
        for position, rank in enumerate(self.RANKS):
            has_rank = TypeCheck(
                f"{rank}D tensor of any type values",
                lambda type, rank=rank: cast(TensorType, type).get_num_dims() == rank,
            )
            has_rank.verify_operand(self, position)
        verify_all_same(
            "element type", {"input": input.element_type, "output": output.element_type}
        )
        verify_all_same("type", {"output": output, "result": self.result.type})
        m, r = map(int, Fmr.KEYWORDS[self.fmr.value.data].split("_")[1:])
        sizes = zip(self.output_shape(input.get_shape(), m, r), output.get_shape(), strict=True)
        if any(x != y and DYNAMIC_INDEX not in (x, y) for x, y in sizes):
            raise VerifyException("the output shape is not expected")


@irdl_op_definition
class WinogradFilterTransformOp(_Transform):
    """Takes an FHWC filter to tiles: G g G^T."""

    name = "linalg.winograd_filter_transform"
    RANKS: ClassVar[tuple[int, int]] = (4, 4)

    def output_shape(self, shape: Sequence[int], m: int, r: int) -> Sequence[int]:
        filters, height, width, channels = shape
        for name, size in (("height", height), ("width", width)):
            if size not in (r, 1):
                raise VerifyException(f"expect filter {name} either equals to r or 1")
        if height == width == 1:
            raise VerifyException("expect either filter height or width equals to r")
        return [*(1 if size == 1 else m + r - 1 for size in (height, width)), channels, filters]


@irdl_op_definition
class WinogradInputTransformOp(_Transform):
    """Takes an NHWC image to overlapping tiles: B^T d B."""

    name = "linalg.winograd_input_transform"
    RANKS: ClassVar[tuple[int, int]] = (4, 6)

    def output_shape(self, shape: Sequence[int], m: int, r: int) -> Sequence[int]:
        batch, *image, channels = shape
        tile = [
            1 if x == 1 else m + r - 1 for x in cast(TensorType, self.output.type).get_shape()[:2]
        ]
        counts = (
            size if size == DYNAMIC_INDEX or side == 1 else (size - (r - 1)) // m
            for size, side in zip(image, tile, strict=True)
        )
        return [*tile, *counts, batch, channels]


@irdl_op_definition
class WinogradOutputTransformOp(_Transform):
    """Takes the products of tiles to an NHWF image: A^T y A."""

    name = "linalg.winograd_output_transform"
    RANKS: ClassVar[tuple[int, int]] = (6, 4)

    def output_shape(self, shape: Sequence[int], m: int, r: int) -> Sequence[int]:
        image: list[int] = []
        for name, side, count in zip(("height", "width"), shape[:2], shape[2:4], strict=True):
            if DYNAMIC_INDEX in (side, count):
                image.append(DYNAMIC_INDEX)
            elif side in (1, m + r - 1):
                image.append(count if side == 1 else m * count)
            else:
                raise VerifyException(f"expect input {name} equals to input tile size")
        return [shape[4], *image, shape[5]]
