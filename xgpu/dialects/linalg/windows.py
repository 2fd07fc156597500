"""Named ops that slide a window over an image: convolutions and pooling. Each is a table's row."""

from abc import ABC
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import DenseIntElementsAttr
from xdsl.dialects.linalg import Linalg as StockLinalg
from xdsl.ir import SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.irdl import irdl_op_definition, opt_prop_def
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from xgpu.dialects.linalg.attributes import ElementwiseKind as Kind
from xgpu.dialects.linalg.bodies import apply, convert
from xgpu.dialects.linalg.contractions import MultiplyAccumulate, WithZeroPoints, maps_of
from xgpu.dialects.linalg.named import Properties
from xgpu.xdsl_extras.definition.op_extension import op_extension

_BARE_CONVOLUTIONS = {
    "conv_1d": "x kx: x+kx, kx -> x",
    "conv_2d": "y x ky kx: y+ky x+kx, ky kx -> y x",
    "conv_3d": "z y x kz ky kx: z+kz y+ky x+kx, kz ky kx -> z y x",
}

_CONVOLUTIONS = {
    "conv_1d_ncw_fcw": "n f x c kx: n c x+kx, f c kx -> n f x",
    "conv_1d_nwc_wcf": "n x f kx c: n x+kx c, kx c f -> n x f",
    "conv_2d_nchw_fchw": "n f y x c ky kx: n c y+ky x+kx, f c ky kx -> n f y x",
    "conv_2d_ngchw_fgchw": "n g f y x c ky kx: n g c y+ky x+kx, f g c ky kx -> n g f y x",
    "conv_2d_ngchw_gfchw": "n g f y x c ky kx: n g c y+ky x+kx, g f c ky kx -> n g f y x",
    "conv_2d_nhwc_fhwc": "n y x f ky kx c: n y+ky x+kx c, f ky kx c -> n y x f",
    "conv_2d_nhwc_hwcf": "n y x f ky kx c: n y+ky x+kx c, ky kx c f -> n y x f",
    "conv_2d_nhwgc_gfhwc": "n y x g f ky kx c: n y+ky x+kx g c, g f ky kx c -> n y x g f",
    "conv_3d_ncdhw_fcdhw": "n f z y x c kz ky kx: n c z+kz y+ky x+kx, f c kz ky kx -> n f z y x",
    "conv_3d_ndhwc_dhwcf": "n z y x f kz ky kx c: n z+kz y+ky x+kx c, kz ky kx c f -> n z y x f",
    "depthwise_conv_1d_ncw_cw": "n x c kx: n c x+kx, c kx -> n c x",
    "depthwise_conv_1d_nwc_wc": "n x c kx: n x+kx c, kx c -> n x c",
    "depthwise_conv_1d_nwc_wcm": "n x c m kx: n x+kx c, kx c m -> n x c m",
    "depthwise_conv_2d_nchw_chw": "n y x c ky kx: n c y+ky x+kx, c ky kx -> n c y x",
    "depthwise_conv_2d_nhwc_hwc": "n y x c ky kx: n y+ky x+kx c, ky kx c -> n y x c",
    "depthwise_conv_2d_nhwc_hwcm": "n y x c m ky kx: n y+ky x+kx c, ky kx c m -> n y x c m",
    "depthwise_conv_3d_ncdhw_cdhw": (
        "n z y x kz ky kx c: n c z+kz y+ky x+kx, c kz ky kx -> n c z y x"
    ),
    "depthwise_conv_3d_ndhwc_dhwc": (
        "n z y x kz ky kx c: n z+kz y+ky x+kx c, kz ky kx c -> n z y x c"
    ),
    "depthwise_conv_3d_ndhwc_dhwcm": (
        "n z y x m kz ky kx c: n z+kz y+ky x+kx c, kz ky kx c m -> n z y x c m"
    ),
}

_ALSO_QUANTIZED = (
    "conv_2d_nchw_fchw",
    "conv_2d_ngchw_gfchw",
    "conv_2d_nhwc_fhwc",
    "conv_2d_nhwc_hwcf",
    "conv_2d_nhwgc_gfhwc",
    "conv_3d_ndhwc_dhwcf",
    "depthwise_conv_2d_nhwc_hwc",
    "depthwise_conv_2d_nhwc_hwcm",
)

_COMBINERS = {
    "sum": Kind.ADD,
    "max": Kind.MAX_SIGNED,
    "min": Kind.MIN_SIGNED,
    "max_unsigned": Kind.MAX_UNSIGNED,
    "min_unsigned": Kind.MIN_UNSIGNED,
}

_POOLINGS = {
    "ncw": ("n c x kx: n c x+kx, kx -> n c x", ("sum", "max")),
    "nwc": ("n x c kx: n x+kx c, kx -> n x c", tuple(_COMBINERS)),
    "nchw": ("n c y x ky kx: n c y+ky x+kx, ky kx -> n c y x", ("sum", "max")),
    "nhwc": ("n y x c ky kx: n y+ky x+kx c, ky kx -> n y x c", tuple(_COMBINERS)),
    "ndhwc": (
        "n z y x c kz ky kx: n z+kz y+ky x+kx c, kz ky kx -> n z y x c",
        ("sum", "max", "min"),
    ),
}


class WindowOp(MultiplyAccumulate, ABC):
    """A convolution of one image with one filter, without channels."""

    def steps(self, key: str) -> tuple[int, ...]:
        """The `strides` or the `dilations`."""
        given = self.properties.get(key)
        if isa(given, DenseIntElementsAttr):
            return tuple(given.get_values())
        return (1,) * self.INDEXING.count("+")

    def get_default_indexing_maps(self) -> Sequence[AffineMap]:
        return maps_of(self.INDEXING, self.steps("strides"), self.steps("dilations"))


class _Convolution(WindowOp, ABC):
    """A convolution. Its name gives the order of the image's dimensions, then the filter's."""

    strides = opt_prop_def(DenseIntElementsAttr)
    dilations = opt_prop_def(DenseIntElementsAttr)

    def verify_own_properties(self) -> None:
        for key in ("strides", "dilations"):
            if len(self.steps(key)) != self.INDEXING.count("+"):
                raise VerifyException(f"incorrect shape for index attribute '{key}'")

    def needs_extension(self) -> bool:
        steps = [self.properties.get(key) for key in ("strides", "dilations")]
        is_stock = all(isa(step, DenseIntElementsAttr) and len(step) == 2 for step in steps)
        return not is_stock or super().needs_extension()


class _QuantizedConvolution(_Convolution, WithZeroPoints, ABC):
    """A convolution that first subtracts a zero point from the image and from the filter."""


class _Pooling(_Convolution, ABC):
    """Combines the elements in each window. The second input gives only the window's shape."""

    COMBINER: ClassVar[Kind]

    @classmethod
    def compute(cls, properties: Properties, *scalars: SSAValue) -> SSAValue:
        pixel, _, total = scalars
        is_unsigned = cls.COMBINER in (Kind.MAX_UNSIGNED, Kind.MIN_UNSIGNED)
        return apply(cls.COMBINER, total, convert(pixel, total.type, is_unsigned))

    @classmethod
    def create(cls, **fields: Any) -> Self:
        """xDSL without xgpu prints a generic form whose body compares the image with the window."""
        op = super().create(**fields)
        for block in (block for region in op.regions for block in region.blocks):
            first = block.first_op
            if first and len(block.args) == 3 and tuple(first.operands) == block.args[:2]:
                first.operands = [block.args[2], block.args[0]]
        return op


@cache
def _family(base: type[WindowOp]) -> type[WindowOp]:
    """Its rows share this definition, since making one for each would slow every start."""
    return irdl_op_definition(type(base.__name__, (base,), {"name": "", "__module__": __name__}))


def _defined(short_name: str, base: type[WindowOp], **constants: Any) -> type[WindowOp]:
    name, title = f"linalg.{short_name}", short_name.title().replace("_", "") + "Op"
    annotations = {key: ClassVar[type(value)] for key, value in constants.items()}
    members = {"__module__": __name__, "__annotations__": annotations, **constants}
    if stock := next((op for op in StockLinalg.operations if op.name == name), None):
        return op_extension(type(title, (base, stock), members))
    family = _family(base)
    definition = replace(family.get_irdl_definition(), name=name)
    members |= {"name": name, "get_irdl_definition": staticmethod(lambda: definition)}
    return type(title, (family,), members)


def _window_ops() -> Iterator[type[WindowOp]]:
    for name, indexing in _BARE_CONVOLUTIONS.items():
        yield _defined(name, WindowOp, INDEXING=indexing)
    for name, indexing in _CONVOLUTIONS.items():
        yield _defined(name, _Convolution, INDEXING=indexing)
    for name in _ALSO_QUANTIZED:
        indexing = _CONVOLUTIONS[name].replace("->", ", , ->")
        yield _defined(f"{name}_q", _QuantizedConvolution, INDEXING=indexing)
    for layout, (indexing, combiners) in _POOLINGS.items():
        for combiner in combiners:
            name = f"pooling_{layout}_{combiner}"
            yield _defined(name, _Pooling, INDEXING=indexing, COMBINER=_COMBINERS[combiner])


WINDOW_OPS = {op.name: op for op in _window_ops()}
"""The class of each convolution and pooling, by its name."""
