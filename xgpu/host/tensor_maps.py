"""The tensor maps that a host function makes for Hopper's copy engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import Attribute

from xgpu.hardware.tensor_maps import box_obstacle, tensor_obstacle
from xgpu.host.plan import TensorMap
from xgpu.host.scalars import bits_in, bytes_in, dtype_name
from xgpu.host.views import View
from xgpu.xdsl_extras.refusals import Unsupported

_FLOAT_TYPES = {"f16": 6, "f32": 7, "f64": 8, "bf16": 9}
_INTEGER_TYPES = {8: 0, 16: 1, 32: 2, 64: 4}
_L2_PROMOTIONS = (0, 64, 128, 256)


def data_type_of(element: Attribute) -> int | None:
    """As `CUtensorMapDataType` numbers it. Floats of 8 bits are copied as integers."""
    return _FLOAT_TYPES.get(element.name, _INTEGER_TYPES.get(bits_in(element)))


def type_obstacle(type: Any) -> str | None:
    """Why CUDA cannot encode any map of this `!nvgpu.tensormap.descriptor`."""
    if data_type_of(element := type.tensor.element_type) is None:
        return f"the copy engine cannot move '{element}'"
    if type.oob.data == "nan" and element.name not in _FLOAT_TYPES:
        return f"the copy engine cannot fill '{element}' with NaN"
    return None


def driver_options(type: Any) -> tuple[int, int, int, int]:
    """The data type, the swizzle, the L2 promotion and the fill, as `cuda.h` numbers them."""
    data_type, swizzle = data_type_of(type.tensor.element_type), type.swizzle.data.bytes
    promotion = _L2_PROMOTIONS.index(type.l2promo.data.bytes)
    return data_type or 0, (swizzle // 32).bit_length(), promotion, int(type.oob.data == "nan")


@dataclass(frozen=True)
class MappedView(View):
    """The host's value of a tensor map. It starts at the tensor's first element."""

    map: TensorMap


def mapped(tensor: View, box: Sequence[int], type: Any) -> MappedView:
    sizes, strides, offset = tensor.layout
    if len(box) != len(sizes):
        raise Unsupported(f"has a box of {len(box)} dimensions for a tensor of {len(sizes)}")
    width, swizzle = bytes_in(tensor.element), type.swizzle.data.bytes
    steps = tuple(stride * width for stride in strides)
    if sizes[-1:] == (1,):
        steps = (*steps[:-1], width)
    if cause := box_obstacle(box, width, swizzle) or tensor_obstacle(sizes, steps, width):
        raise Unsupported(f"cannot make a tensor map: {cause}")
    options = swizzle, type.oob.data == "nan", driver_options(type)
    map = TensorMap(dtype_name(type.tensor.element_type), *options, sizes, steps, tuple(box))
    return MappedView(tensor.at(offset), tensor.element, tensor.layout._replace(offset=0), map)
