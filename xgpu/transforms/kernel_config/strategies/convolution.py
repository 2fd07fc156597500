"""The two common 2-D convolutions on plain threads, each of which computes a few vectors."""

from dataclasses import dataclass, field
from math import gcd, isqrt

from xdsl.dialects.linalg.ops import Conv2DNchwFchwOp, Conv2DNhwc_HwcfOp

from xgpu.dialects.iree.codegen import (
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.linalg import StructuredView, shape_of
from xgpu.hardware.schedule import Declined
from xgpu.transforms.configuration.target import Target
from xgpu.transforms.kernel_config.options import SelectionOptions

_VECTOR = 4
_ELEMENTS_PER_THREAD = 16


@dataclass
class _Workgroup:
    """Deals one subgroup's threads, and each thread's elements, out to the axes x, y and z."""

    threads_left: int
    elements_left: int = _ELEMENTS_PER_THREAD
    size: list[int] = field(default_factory=list[int])
    tiles: list[int] = field(default_factory=list[int])

    def place(self, extent: int) -> None:
        """Gives the next axis all that divides the extent. Both budgets are powers of two."""
        if self.size:
            threads = gcd(extent, self.threads_left)
            self.take(threads, gcd(extent // threads, self.elements_left))
        else:
            self.take(gcd(extent // _VECTOR, self.threads_left), _VECTOR)

    def take(self, threads: int, elements: int) -> None:
        self.size.append(threads)
        self.tiles.append(threads * elements)
        self.threads_left //= threads
        self.elements_left //= elements


def vectorized_convolution(
    root: StructuredView, target: Target, options: SelectionOptions
) -> CompilationInfoAttr | Declined:
    if not isinstance(root.op, Conv2DNchwFchwOp | Conv2DNhwc_HwcfOp):
        return Declined("the op is neither conv_2d_nhwc_hwcf nor conv_2d_nchw_fchw")
    _, outer, middle, inner = shape_of(root.outputs[0])
    if outer is None or middle is None or inner is None or shape_of(root.inputs[0])[-1] is None:
        return Declined("the output or the input's last dimension is dynamic")
    if inner % (2 * _VECTOR):
        return Declined(f"the output's last dimension is not a multiple of {2 * _VECTOR}")

    is_nchw = isinstance(root.op, Conv2DNchwFchwOp)
    workgroup = _Workgroup(target.subgroup_size)
    workgroup.place(inner)
    side = isqrt(workgroup.threads_left)
    if not is_nchw and outer == middle and workgroup.threads_left in (4, 16) and outer % side == 0:
        for _ in "yz":
            workgroup.take(side, gcd(outer // side, 2))
    else:
        workgroup.place(middle)
        workgroup.place(outer)

    reductions, window = ([4, 1, 1], [0, 0, 1, 0]) if is_nchw else ([1, 1, 4], [0, 1, 0, 0])
    return CompilationInfoAttr(
        LoweringConfigAttr([[1, *reversed(workgroup.tiles), *reductions], window]),
        TranslationInfoAttr(Pipeline.VECTORIZE, workgroup.size),
    )
