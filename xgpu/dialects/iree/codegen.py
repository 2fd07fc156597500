"""IREE's `iree_codegen` dialect: the attributes that hold a kernel's configuration.

Unlike IREE, which knows each of them, any pipeline name of another back end is accepted.
"""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IntAttr,
    NoneAttr,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from xgpu.dialects.iree.codegen_ops import (
    DispatchConfigOp,
    LoadFromBufferOp,
    StoreToBufferOp,
    YieldOp,
)
from xgpu.dialects.iree.gpu import GPULoweringConfigAttr
from xgpu.dialects.iree.syntax import (
    int_array,
    ints,
    parse_int,
    parse_ints,
    parse_key,
    parse_nested,
    parse_optional_key,
    print_list,
    verified,
)
from xgpu.xdsl_extras.aliases import AliasedAttribute
from xgpu.xdsl_extras.definition.records import record_attribute

__all__ = [
    "COMPILATION_INFO",
    "LOWERING_CONFIG",
    "TRANSLATION_INFO",
    "CompilationInfoAttr",
    "DispatchConfigOp",
    "ExportConfigAttr",
    "IREECodegen",
    "LoadFromBufferOp",
    "LoweringConfigAttr",
    "Pipeline",
    "StoreToBufferOp",
    "TilingLevelAttr",
    "TranslationInfoAttr",
]

# The names under which ops and functions carry these attributes.
COMPILATION_INFO = "compilation_info"
LOWERING_CONFIG = "lowering_config"
TRANSLATION_INFO = "translation_info"


class Pipeline(StrEnum):
    """The ways in which the IREE of April 2024 lowers a dispatch for a GPU."""

    NONE = "None"
    TRANSFORM_DIALECT = "TransformDialectCodegen"
    DEFAULT = "LLVMGPUDefault"
    BASE_LOWERING = "LLVMGPUBaseLowering"
    DISTRIBUTE = "LLVMGPUDistribute"
    VECTORIZE = "LLVMGPUVectorize"
    MATMUL_SIMT = "LLVMGPUMatmulSimt"
    MATMUL_TENSOR_CORE = "LLVMGPUMatmulTensorCore"
    MATMUL_TENSOR_CORE_MMA_SYNC = "LLVMGPUMatmulTensorCoreMmaSync"
    TRANSPOSE_SHARED_MEM = "LLVMGPUTransposeSharedMem"
    WARP_REDUCTION = "LLVMGPUWarpReduction"
    PACK_UNPACK = "LLVMGPUPackUnPack"
    VECTOR_DISTRIBUTE = "LLVMGPUVectorDistribute"


_OTHER_BACKENDS = ("CPU", "Mmt4d", "SPIRV", "VMVX")


@irdl_attr_definition
class TilingLevelAttr(ParametrizedAttribute):
    """One level of tiling: `[I, ...]` or `{sizes = [I, ...], interchange = [I, ...]}`."""

    name = "iree_codegen.lowering_config_level"

    sizes: ArrayAttr[IntAttr]
    interchange: ArrayAttr[IntAttr]
    scalable_loops: ArrayAttr[IntAttr]
    """The positions of the sizes that are written `[I]`."""

    def __init__(
        self,
        sizes: Iterable[int],
        interchange: Iterable[int] = (),
        scalable_loops: Iterable[int] = (),
    ):
        super().__init__(int_array(sizes), int_array(interchange), int_array(scalable_loops))

    def verify(self) -> None:
        if any(size < 0 for size in ints(self.sizes)):
            raise VerifyException("tile size value cannot be negative")
        order = ints(self.interchange)
        if sorted(order) != list(range(len(order))):
            raise VerifyException(f"expected interchange {list(order)} to be a permutation")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        def parse_size() -> tuple[int, bool]:
            if parser.parse_optional_punctuation("[") is None:
                return parse_int(parser), False
            size = parse_int(parser)
            parser.parse_punctuation("]")
            return size, True

        start, interchange = parser.pos, []
        if has_keys := parser.parse_optional_punctuation("{"):
            parse_key(parser, "sizes")
        entries = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parse_size)
        if has_keys:
            parser.parse_punctuation(",")
            parse_key(parser, "interchange")
            interchange = parse_ints(parser)
            parser.parse_punctuation("}")
        sizes = [size for size, _ in entries]
        scalable = [loop for loop, (_, is_scalable) in enumerate(entries) if is_scalable]
        return verified(parser, start, lambda: cls(sizes, interchange, scalable))

    def print_parameters(self, printer: Printer) -> None:
        scalable = ints(self.scalable_loops)
        sizes = [[size] if loop in scalable else size for loop, size in enumerate(ints(self.sizes))]
        if order := list(ints(self.interchange)):
            printer.print_string(f"{{sizes = {sizes}, interchange = {order}}}")
        else:
            printer.print_string(str(sizes))


@irdl_attr_definition
class LoweringConfigAttr(ParametrizedAttribute, AliasedAttribute):
    """An op's tile sizes, level by level. A level has a size per loop, and 0 leaves it whole."""

    name = "iree_codegen.lowering_config"

    levels: ArrayAttr[TilingLevelAttr]
    native_vector_size: ArrayAttr[IntAttr]

    def __init__(self, tile_sizes: Iterable[Iterable[int]], native_vector_size: Iterable[int] = ()):
        super().__init__(ArrayAttr(map(TilingLevelAttr, tile_sizes)), int_array(native_vector_size))

    def alias_name(self) -> str:
        return "config"

    @property
    def tile_sizes(self) -> tuple[tuple[int, ...], ...]:
        return tuple(ints(level.sizes) for level in self.levels)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            parse_key(parser, "tile_sizes")
            levels = parser.parse_comma_separated_list(
                parser.Delimiter.SQUARE,
                lambda: TilingLevelAttr.new(TilingLevelAttr.parse_parameters(parser)),
            )
            native_vector_size = []
            if parser.parse_optional_punctuation(","):
                parse_key(parser, "native_vector_size")
                native_vector_size = parse_ints(parser)
        return ArrayAttr(levels), int_array(native_vector_size)

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string("tile_sizes = ")
            print_list(printer, self.levels, lambda level: level.print_parameters(printer))
            if sizes := list(ints(self.native_vector_size)):
                printer.print_string(f", native_vector_size = {sizes}")


def _verify_workgroup_size(sizes: Sequence[int]) -> None:
    if len(sizes) > 3:
        raise VerifyException("workgroup size cannot have more than 3 entries")
    if any(size <= 0 for size in sizes):
        raise VerifyException("workgroup size value has to be greater than zero")


@irdl_attr_definition
class TranslationInfoAttr(ParametrizedAttribute, AliasedAttribute):
    """A function's pipeline, its launch shape, and settings that only that pipeline reads."""

    name = "iree_codegen.translation_info"

    pipeline: StringAttr
    stated_pipeline: Attribute
    """What follows `pipeline =`, where a string is a bare name. None in April 2024's spelling."""
    codegen_spec: SymbolRefAttr | NoneAttr
    workgroup_size: ArrayAttr[IntAttr]
    subgroup_size: IntAttr
    """0 where there is none."""
    configuration: DictionaryAttr

    def __init__(
        self,
        pipeline: str,
        workgroup_size: Iterable[int] = (),
        subgroup_size: int = 0,
        configuration: Mapping[str, Attribute] | None = None,
        codegen_spec: SymbolRefAttr | None = None,
        stated_pipeline: Attribute | None = None,
    ):
        super().__init__(
            StringAttr(str(pipeline)),
            stated_pipeline or NoneAttr(),
            codegen_spec or NoneAttr(),
            int_array(workgroup_size),
            IntAttr(subgroup_size),
            DictionaryAttr(dict(sorted((configuration or {}).items()))),
        )

    def alias_name(self) -> str:
        return "translation"

    @property
    def workgroup_shape(self) -> tuple[int, int, int] | None:
        """The workgroup size along x, y and z, with ones for the entries that are left out."""
        x, y, z = (*ints(self.workgroup_size), 1, 1, 1)[:3]
        return (x, y, z) if self.workgroup_size.data else None

    @property
    def is_of_april_2024(self) -> bool:
        return isinstance(self.stated_pipeline, NoneAttr)

    def verify(self) -> None:
        if self.is_of_april_2024:
            self._verify_pipeline()
        _verify_workgroup_size(ints(self.workgroup_size))
        if self.subgroup_size.data < 0:
            raise VerifyException("subgroup size value cannot be negative")

    def _verify_pipeline(self) -> None:
        pipeline = self.pipeline.data
        if pipeline not in list(Pipeline) and not pipeline.startswith(_OTHER_BACKENDS):
            raise VerifyException(
                f"unknown pipeline '{pipeline}', expected one of: {', '.join(Pipeline)}"
            )
        if isinstance(self.codegen_spec, SymbolRefAttr) and pipeline != Pipeline.TRANSFORM_DIALECT:
            raise VerifyException(
                f"transform dialect codegen spec requires pass pipeline : "
                f"{Pipeline.TRANSFORM_DIALECT}"
            )

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        with parser.in_angle_brackets():
            stated = None
            if parse_optional_key(parser, "pipeline"):
                stated = parser.parse_optional_attribute() or StringAttr(parser.parse_identifier())
                pipeline = stated.data if isinstance(stated, StringAttr) else str(stated)
            else:
                pipeline = parser.parse_identifier()
            spec = None
            if parse_optional_key(parser, "codegen_spec"):
                spec = parser.parse_attribute()
                if not isinstance(spec, SymbolRefAttr):
                    parser.raise_error("expected codegen_spec to be a symbol", start)
            workgroup = parse_ints(parser) if parse_optional_key(parser, "workgroup_size") else ()
            subgroup = parse_int(parser) if parse_optional_key(parser, "subgroup_size") else 0
            settings = {}
            if parser.parse_optional_punctuation(","):
                settings = parser.parse_optional_dictionary_attr_dict()
        return verified(
            parser, start, lambda: cls(pipeline, workgroup, subgroup, settings, spec, stated)
        )

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string("pipeline = " * (not self.is_of_april_2024) + self.pipeline.data)
            if isinstance(self.codegen_spec, SymbolRefAttr):
                printer.print_string(" codegen_spec = ")
                printer.print_attribute(self.codegen_spec)
            if sizes := list(ints(self.workgroup_size)):
                printer.print_string(f" workgroup_size = {sizes}")
            if self.subgroup_size.data:
                printer.print_string(f" subgroup_size = {self.subgroup_size.data}")
            if self.configuration.data:
                printer.print_string(", ")
                printer.print_attribute(self.configuration)


@irdl_attr_definition
class CompilationInfoAttr(ParametrizedAttribute, AliasedAttribute):
    """A user's own configuration, which `iree-codegen-materialize-user-configs` applies."""

    name = "iree_codegen.compilation_info"

    lowering_config: LoweringConfigAttr | GPULoweringConfigAttr
    translation_info: TranslationInfoAttr

    def alias_name(self) -> str:
        return "compilation"

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            parse_key(parser, LOWERING_CONFIG)
            lowering_config = parse_nested(parser, LoweringConfigAttr, GPULoweringConfigAttr)
            parser.parse_punctuation(",")
            parse_key(parser, TRANSLATION_INFO)
            return lowering_config, parse_nested(parser, TranslationInfoAttr)

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_string(f"{LOWERING_CONFIG} = ")
            printer.print_attribute(self.lowering_config)
            printer.print_string(f", {TRANSLATION_INFO} = ")
            printer.print_attribute(self.translation_info)


@irdl_attr_definition
class ExportConfigAttr(ParametrizedAttribute):
    """The workgroup size that a user asks of an entry point."""

    name = "iree_codegen.export_config"

    workgroup_size: ArrayAttr[IntAttr]

    def verify(self) -> None:
        _verify_workgroup_size(ints(self.workgroup_size))

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        with parser.in_angle_brackets():
            parse_key(parser, "workgroup_size")
            sizes = parse_ints(parser)
        return verified(parser, start, lambda: cls(int_array(sizes)))

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<workgroup_size = {list(ints(self.workgroup_size))}>")


_KEPT_AS_WRITTEN = {
    "denormal_fp_math": "Whether subnormal floats are flushed to zero.",
    "no_pipeline": "Asks for no lowering.",
    "pass_pipeline": "A lowering that is given as a list of passes.",
    "root_op": "Marks the op that decides a dispatch's tiles.",
    "rotate_rows": "A swizzle that rotates each row.",
    "simple_target": "A target of which only the largest grid is known.",
    "symbolic_ukernel_provider": "Offers kernels by their names.",
    "transform_dialect_codegen": "A lowering that is given as a transform script.",
    "ukernel_descriptor": "Names a kernel that takes an op's place.",
    "vmvx_pipeline": "The lowering for VMVX.",
    "xor_shuffle": "A swizzle that XORs the column with the row.",
}

IREECodegen = Dialect(
    "iree_codegen",
    [DispatchConfigOp, LoadFromBufferOp, StoreToBufferOp, YieldOp],
    [
        CompilationInfoAttr,
        ExportConfigAttr,
        LoweringConfigAttr,
        TranslationInfoAttr,
        *(record_attribute(f"iree_codegen.{x}", text) for x, text in _KEPT_AS_WRITTEN.items()),
    ],
)
