"""AMD's matrix units: a schedule of MFMA or WMMA instructions for a contraction or convolution."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import IntAttr

from xgpu.analysis.contraction import ContractionDims, as_contraction
from xgpu.analysis.convolution import ConvolutionDims, as_convolution
from xgpu.dialects.iree.codegen import (
    CompilationInfoAttr,
    LoweringConfigAttr,
    Pipeline,
    TranslationInfoAttr,
)
from xgpu.dialects.iree.gpu import MMAAttr, MMAScheduleAttr
from xgpu.dialects.linalg import StructuredView, scalar_type
from xgpu.hardware.schedule import Declined, MatmulProblem, Schedule, Seeds, deduce_schedule
from xgpu.transforms.configuration.target import INTRINSIC_OF, Target
from xgpu.transforms.kernel_config.options import SelectionOptions

# A small output leaves few workgroups, so each gets less of it and a longer step along K.
_SMALL_MATMUL = Seeds(subgroups=4, output_tiles=4, k_tiles=8)
_LARGE_MATMUL = Seeds(subgroups=4, output_tiles=8, k_tiles=4)
_CONVOLUTION = Seeds(subgroups=4, output_tiles=8, k_tiles=2)


@dataclass(frozen=True)
class _InnerMatmul:
    """The three loops that go on the matrix units."""

    loops: tuple[int, int, int]
    problem: MatmulProblem


def vector_distribute(
    root: StructuredView, target: Target, options: SelectionOptions
) -> CompilationInfoAttr | Declined:
    if not options.use_vector_distribution:
        return Declined("use-vector-distribution is off")
    candidates = [i for i in target.instructions if i.subgroup_size == target.subgroup_size]
    if not candidates:
        return Declined(f"the target has no mma_intrinsics for subgroups of {target.subgroup_size}")

    if contraction := as_contraction(root):
        inner = _matmul_in_contraction(root, contraction)
        if isinstance(inner, Declined):
            return inner
        is_small = inner.problem.m * inner.problem.n <= options.matmul_c_matrix_threshold
        seeds = _SMALL_MATMUL if is_small else _LARGE_MATMUL
        classified = contraction.batch + contraction.m + contraction.n + contraction.k
    elif convolution := as_convolution(root):
        inner = _matmul_in_convolution(root, convolution)
        if isinstance(inner, Declined):
            return inner
        seeds, classified = _CONVOLUTION, range(len(root.iterators))
    else:
        return Declined("the op is neither a contraction nor a convolution")

    schedule = deduce_schedule(inner.problem, candidates, seeds, target.shared_memory_bytes)
    if isinstance(schedule, Declined):
        return schedule
    tiled = dict(zip(inner.loops, schedule.workgroup_tile, strict=True))
    tile_sizes = [tiled.get(loop, int(loop in classified)) for loop in range(len(root.iterators))]
    return CompilationInfoAttr(LoweringConfigAttr([tile_sizes]), _translation_info(schedule))


def _matmul_in_contraction(root: StructuredView, dims: ContractionDims) -> _InnerMatmul | Declined:
    inner = _inner_matmul(root, dims.m, dims.n, dims.k)
    if isinstance(inner, _InnerMatmul) and 1 in (inner.problem.m, inner.problem.n):
        return Declined(f"{'M' if inner.problem.m == 1 else 'N'} is 1")
    return inner


def _matmul_in_convolution(root: StructuredView, dims: ConvolutionDims) -> _InnerMatmul | Declined:
    if dims.depth:
        return Declined("the convolution is depthwise or grouped")
    if not (dims.image and dims.window and dims.out_channel and dims.in_channel):
        return Declined("the convolution lacks an image, a window or channels")
    if {*dims.strides, *dims.dilations} != {1}:
        return Declined("the convolution has a stride or dilation other than 1")
    if dims.image[-1] > dims.out_channel[-1]:
        return Declined("the output channels come before the image, as in NCHW")
    return _inner_matmul(root, dims.image, dims.out_channel, dims.in_channel)


def _inner_matmul(root: StructuredView, *classes: Sequence[int]) -> _InnerMatmul | Declined:
    """The matmul over the last loop of each of the classes m, n and k."""
    extents: list[int] = []
    for name, loops in zip("MNK", classes, strict=True):
        if not loops:
            return Declined(f"the op has no {name} dimension")
        if (extent := root.extents[loops[-1]]) is None:
            return Declined(f"{name} is dynamic")
        extents.append(extent)
    (m_loops, n_loops, k_loops), (m, n, k) = classes, extents
    lhs, rhs, accumulator = (str(scalar_type(operand)) for operand in root.op.operands)
    return _InnerMatmul(
        (m_loops[-1], n_loops[-1], k_loops[-1]), MatmulProblem(m, n, k, lhs, rhs, accumulator)
    )


def _translation_info(schedule: Schedule) -> TranslationInfoAttr:
    mma_schedule = MMAScheduleAttr(
        MMAAttr(INTRINSIC_OF[schedule.instruction]),
        IntAttr(schedule.subgroups_m),
        IntAttr(schedule.subgroups_n),
        IntAttr(schedule.tiles_m),
        IntAttr(schedule.tiles_n),
        IntAttr(schedule.tiles_k),
    )
    return TranslationInfoAttr(
        Pipeline.VECTOR_DISTRIBUTE,
        schedule.workgroup_size,
        schedule.instruction.subgroup_size,
        {"mma_schedule": mma_schedule},
    )
