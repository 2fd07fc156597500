"""The schedule that today's `#iree_gpu.lowering_config` of a matrix product stands for."""

from math import prod

from xdsl.ir import Operation

from xgpu.analysis.linalg.generics import Generic
from xgpu.analysis.linalg.products import Product
from xgpu.dialects.iree.codegen import TranslationInfoAttr
from xgpu.dialects.iree.gpu import GPULoweringConfigAttr, MMAAttr, PipelineOptionsAttr
from xgpu.dialects.linalg import StructuredView
from xgpu.dialects.tile import Schedule
from xgpu.hardware.chips import Chip
from xgpu.hardware.instructions import Family, MatrixInstruction
from xgpu.transforms.tile.dependences import MAX_STAGES

_FAMILIES = {"NV_MMA_SYNC": Family.MMA_SYNC, "MFMA": Family.MFMA, "WMMA": Family.AMD_WMMA}


def schedule_of(
    op: Operation, config: GPULoweringConfigAttr, info: TranslationInfoAttr | None, chip: Chip
) -> Schedule | None:
    """None unless the chip has the intrinsic, and the tile is one matrix product.

    IREE chose it for the dispatch's own target, which may be another chip.
    """
    view, intrinsic = StructuredView.of(op), config.settings.get("mma_kind")
    product = view and Product.of(Generic(view))
    if not (view and product and isinstance(intrinsic, MMAAttr)):
        return None
    levels = config.level("workgroup"), config.level("reduction")
    instruction = _instruction(intrinsic, product, chip)
    if instruction is None or any(len(level) != len(view.iterators) for level in levels):
        return None
    sides = {product.m: instruction.m, product.n: instruction.n, product.k: instruction.k}
    tile, counts = [max(*sizes, 1) for sizes in zip(*levels, strict=True)], config.subgroup_counts
    if each := config.level("subgroup"):  # These sizes, and that of K, count instructions.
        tile[product.k] *= instruction.k
        shares = (n * sides.get(loop, 1) for loop, n in enumerate(each))
        counts = tuple(size // n if n else 1 for size, n in zip(tile, shares, strict=False))
    if len(counts) != len(tile) or not 0 < prod(counts) <= chip.max_threads // chip.subgroup_size:
        return None
    for loop, (size, count) in enumerate(zip(tile, counts, strict=True)):
        if size % (count * sides[loop]) if loop in sides else (size, count) != (1, 1):
            return None
    return Schedule(tuple(tile), counts, instruction.name, _stages(info))


def _instruction(intrinsic: MMAAttr, product: Product, chip: Chip) -> MatrixInstruction | None:
    name = intrinsic.meaning
    family = _FAMILIES.get(name.family.removesuffix("R3").removesuffix("R4"))
    element = product.type_name(product.element(chip))
    fitting = (
        each
        for each in chip.instructions
        if (each.family, (each.m, each.n, each.k)) == (family, name.shape)
        and each.accumulator == name.accumulator == str(product.accumulator)
        and element in each.inputs
    )
    return next(fitting, None)


def _stages(info: TranslationInfoAttr | None) -> int | None:
    options = info and info.configuration.data.get("gpu_pipeline_options")
    if not isinstance(options, PipelineOptionsAttr):
        return None
    stages = options.get_field("prefetch_num_stages")
    return min(max(stages, 1), MAX_STAGES) if isinstance(stages, int) else None
