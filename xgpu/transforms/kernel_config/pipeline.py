"""IREE's whole configuration stage."""

from dataclasses import asdict, dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import AffineMapAttr, ModuleOp
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.rewriter import Rewriter

from xgpu.dialects import linalg
from xgpu.transforms.configuration.dispatch import compute_ops, dispatch_functions
from xgpu.transforms.configuration.user_configs import MaterializeUserConfigsPass
from xgpu.transforms.kernel_config.options import SelectionOptions
from xgpu.transforms.kernel_config.select import SelectLoweringStrategyPass
from xgpu.xdsl_extras.positions import inherit_span

_GENERALIZED = (
    linalg.BatchMatmulTransposeBOp,
    linalg.MatmulTransposeBOp,
    linalg.MatvecOp,
    linalg.VecmatOp,
)


@dataclass(frozen=True)
class ConfigurationPipeline(SelectionOptions):
    """Applies the user's configurations, then selects one for every other function.

    It first rewrites `matmul_transpose_b`, `batch_matmul_transpose_b`, `matvec` and `vecmat` as
    `linalg.generic`. The options are those of `iree-llvmgpu-select-lowering-strategy`.
    """

    name = "iree-codegen-llvmgpu-configuration-pipeline"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in dispatch_functions(op):
            for named in compute_ops(function):
                if isinstance(named, _GENERALIZED) and (view := linalg.StructuredView.of(named)):
                    _generalize(view)
        MaterializeUserConfigsPass().apply(ctx, op)
        SelectLoweringStrategyPass(**asdict(self)).apply(ctx, op)


def _generalize(named: linalg.StructuredView) -> None:
    generic = linalg.GenericOp(
        named.inputs,
        named.outputs,
        named.op.detach_region(0),
        [AffineMapAttr(indexing_map) for indexing_map in named.maps],
        [IteratorTypeAttr(iterator) for iterator in named.iterators],
        named.op.result_types,
    )
    generic.attributes |= named.op.attributes
    generic.attributes.pop("linalg.memoized_indexing_maps", None)
    inherit_span(generic, named.op)
    Rewriter.replace_op(named.op, generic)
