"""IREE's `iree_gpu` dialect: targets, matrix intrinsics, and how a tile is divided into them."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    BoolAttr,
    DictionaryAttr,
    IntAttr,
    IntegerAttr,
    StringAttr,
)
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.iree.syntax import parse_int, parse_key, parse_nested, verified
from xgpu.xdsl_extras.definition.records import Record, RecordAttr, record_attribute

__all__ = [
    "IREEGPU",
    "GPULoweringConfigAttr",
    "MMAAttr",
    "MMAIntrinsic",
    "MMAScheduleAttr",
    "PipelineOptionsAttr",
    "TargetAttr",
]


class MMAIntrinsic(StrEnum):
    """Those of April 2024, named for the input type, the shape MxNxK and the accumulator type."""

    MFMA_F16_16x16x16_F32 = "MFMA_F16_16x16x16_F32"
    MFMA_F16_32x32x8_F32 = "MFMA_F16_32x32x8_F32"
    WMMA_F16_16x16x16_F32 = "WMMA_F16_16x16x16_F32"


class IntrinsicName(NamedTuple):
    """What a name such as `MFMA_F32_16x16x16_F16` says. The types are in lower case."""

    family: str
    shape: tuple[int, ...]
    """M, N and K. A fourth number counts the independent products."""
    inputs: tuple[str, ...]
    accumulator: str

    @classmethod
    def of(cls, name: str) -> Self | None:
        if (match := _INTRINSIC.fullmatch(name)) is None:
            return None
        family, first, shape, last = match.groups()
        if name in list(MMAIntrinsic):  # Later revisions name the accumulator first.
            first, last = last, first
        if last in ("F32", "F64") and first != last:
            return None
        sizes = tuple(map(int, shape.removesuffix("B").split("x")))
        return cls(family, sizes, tuple(last.lower().split("_")), first.lower())


_INTRINSIC = re.compile(
    r"(MFMA|WMMAR[34]|WMMA|NV_WMMA|NV_MMA_SYNC)_(B?[FI]\d\d)_"
    r"(\d{1,3}x\d{1,3}x\d{1,3}(?:x\d{1,3}B)?)_([BFIU][A-Z0-9_]+)"
)


@irdl_attr_definition
class MMAAttr(ParametrizedAttribute):
    """A matrix intrinsic: `#iree_gpu.mma_layout<MFMA_F32_16x16x16_F16>`."""

    name = "iree_gpu.mma_layout"

    intrinsic_name: StringAttr
    col_major: BoolAttr

    def __init__(self, intrinsic: str, col_major: bool = False):
        super().__init__(StringAttr(str(intrinsic)), BoolAttr.from_bool(col_major))

    @property
    def meaning(self) -> IntrinsicName:
        if (meaning := IntrinsicName.of(name := self.intrinsic_name.data)) is None:
            raise VerifyException(
                f"unknown intrinsic '{name}', expected a name such as MFMA_F32_16x16x16_F16"
            )
        return meaning

    @property
    def intrinsic(self) -> MMAIntrinsic | None:
        """Its name in April 2024, if IREE had it then."""
        meaning = self.meaning._replace(family=self.meaning.family.removesuffix("R3"))
        return next((each for each in MMAIntrinsic if IntrinsicName.of(each) == meaning), None)

    def verify(self) -> None:
        _ = self.meaning

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            start, name = parser.pos, parser.parse_identifier()
            if col_major := bool(parser.parse_optional_punctuation(",")):
                parse_key(parser, "col_major")
                col_major = parser.parse_boolean()
        return verified(parser, start, lambda: cls(name, col_major))

    def print_parameters(self, printer: Printer) -> None:
        order = ", col_major = true" if self.col_major.value.data else ""
        printer.print_string(f"<{self.intrinsic_name.data}{order}>")


_COUNTS = (
    "subgroup_m_count",
    "subgroup_n_count",
    "subgroup_m_tile_count",
    "subgroup_n_tile_count",
    "subgroup_k_tile_count",
)


@irdl_attr_definition
class MMAScheduleAttr(ParametrizedAttribute):
    """The subgroups of a workgroup along M and N, and each one's intrinsics along M, N and K."""

    name = "iree_gpu.mma_schedule"

    intrinsic: MMAAttr
    subgroup_m_count: IntAttr
    subgroup_n_count: IntAttr
    subgroup_m_tile_count: IntAttr
    subgroup_n_tile_count: IntAttr
    subgroup_k_tile_count: IntAttr

    def _counts(self) -> dict[str, int]:
        return {key: getattr(self, key).data for key in _COUNTS}

    def verify(self) -> None:
        for key, count in self._counts().items():
            if count <= 0:
                raise VerifyException(f"{key} has to be greater than zero")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        with parser.in_angle_brackets():
            parse_key(parser, "intrinsic")
            parameters: list[Attribute] = [parse_nested(parser, MMAAttr)]
            for key in _COUNTS:
                parser.parse_punctuation(",")
                parse_key(parser, key)
                parameters.append(IntAttr(parse_int(parser)))
        return verified(parser, start, lambda: cls.new(parameters))

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string("intrinsic = ")
            printer.print_attribute(self.intrinsic)
            for key, count in self._counts().items():
                printer.print_string(f", {key} = {count}")


@irdl_attr_definition
class TargetAttr(RecordAttr):
    """A GPU: `<arch = "sm_80", features = "+ptx76", wgp = <mma = [...], ...>>`."""

    name = "iree_gpu.target"

    REQUIRED = ("arch", "wgp")

    @property
    def arch(self) -> str:
        if not isinstance(arch := self.get_field("arch"), StringAttr):
            raise VerifyException("expected arch to be a string")
        return arch.data

    @property
    def intrinsics(self) -> list[MMAAttr]:
        """Those of its `mma` whose names xgpu understands."""
        wgp = self.get_field("wgp")
        wgp = wgp.data if isinstance(wgp, RecordAttr) else wgp
        listed = wgp.get("mma") if isinstance(wgp, Record) else ()
        names = (x.get(None) for x in listed if isinstance(x, Record)) if isa(listed, tuple) else ()
        return [MMAAttr(x) for x in names if isinstance(x, str) and IntrinsicName.of(x)]

    def verify(self) -> None:
        super().verify()
        _ = self.arch


@irdl_attr_definition
class GPULoweringConfigAttr(RecordAttr):
    """An op's tile sizes by level, and its intrinsic: `<{workgroup = [64, 64, 0], ...}>`."""

    name = "iree_gpu.lowering_config"

    @property
    def settings(self) -> Mapping[str, Attribute]:
        if not isinstance(settings := self.get_field(None), DictionaryAttr):
            raise VerifyException("expected a dictionary of settings")
        return settings.data

    def level(self, name: str) -> tuple[int, ...]:
        """A size for each loop, or none. 0 leaves a loop whole."""
        return _integers(self.settings.get(name))

    @property
    def tile_sizes(self) -> tuple[tuple[int, ...], ...]:
        return self.level("workgroup"), self.level("reduction")

    @property
    def subgroup_counts(self) -> tuple[int, ...]:
        """For each loop, what `subgroup_basis` says, if it is there."""
        basis = self.settings.get("subgroup_basis")
        if not isa(basis, ArrayAttr) or len(basis) != 2:
            return ()
        counts, places = map(_integers, basis)
        return tuple(counts[x] for x in places) if set(places) <= {*range(len(counts))} else ()

    def verify(self) -> None:
        _ = self.settings


def _integers(listed: Attribute | None) -> tuple[int, ...]:
    return tuple(x.value.data for x in listed) if isa(listed, ArrayAttr[IntegerAttr]) else ()


@irdl_attr_definition
class PipelineOptionsAttr(RecordAttr):
    """Settings of a pipeline, such as `<prefetch_num_stages = 2>`."""

    name = "iree_gpu.pipeline_options"


_KEPT_AS_WRITTEN = {
    "data_tiled_mma_layout": "An intrinsic on operands that are packed for it.",
    "data_tiled_scaled_mma_layout": "A scaled intrinsic on operands that are packed for it.",
    "derived_thread_config": "Leaves each thread's tile to be derived from the workgroup's size.",
    "gpu_encoding_resolver": "Chooses packed data layouts for a GPU.",
    "gpu_padding_resolver": "Chooses padded data layouts for a GPU.",
    "pipeline": "A way to lower a dispatch: `<TileAndFuse>`.",
    "promote_with_cache_swizzle": "Copies an operand through a buffer with a cache swizzle.",
    "reorder_workgroups_strategy": "The order in which workgroups take their tiles.",
    "scaled_mma_layout": "An intrinsic whose operands have block scales.",
    "spirv_pipeline": "A way to lower a dispatch for Vulkan.",
    "swizzle_operand": "Copies an operand into swizzled workgroup memory.",
    "target_chip": "What a whole chip has.",
    "target_wgp": "What one workgroup processor has.",
    "use_global_load_dma": "Copies an operand straight to workgroup memory.",
    "virtual_mma_layout": "Several intrinsics that act as one.",
}

IREEGPU = Dialect(
    "iree_gpu",
    [],
    [
        GPULoweringConfigAttr,
        MMAAttr,
        MMAScheduleAttr,
        PipelineOptionsAttr,
        TargetAttr,
        *(record_attribute(f"iree_gpu.{name}", text) for name, text in _KEPT_AS_WRITTEN.items()),
    ],
)
