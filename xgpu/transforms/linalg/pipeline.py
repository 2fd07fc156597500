"""The passes from a program to its dispatches, in order."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from xgpu.hardware.chips import Chip
from xgpu.transforms.linalg.argmax import DecomposeArgmaxPass
from xgpu.transforms.linalg.attention import FuseAttentionPass
from xgpu.transforms.linalg.bufferization import BufferizePass
from xgpu.transforms.linalg.decomposition import DecomposePass
from xgpu.transforms.linalg.dispatches import FormDispatchesPass
from xgpu.transforms.linalg.flattening import FlattenProductsPass
from xgpu.transforms.linalg.fusion import FoldViewsPass, FuseProducersPass
from xgpu.transforms.linalg.inlining import InlinePass
from xgpu.transforms.linalg.lining_up import LineUpEpiloguesPass
from xgpu.transforms.linalg.outlining import OutlineDispatchesPass
from xgpu.transforms.linalg.reshapes import SinkReshapesPass
from xgpu.transforms.linalg.scales import MoveScalesPass
from xgpu.transforms.linalg.shape_checks import CheckShapesPass
from xgpu.transforms.linalg.splitting import SplitReductionsPass
from xgpu.transforms.linalg.strided_views import StrideOperandsPass
from xgpu.transforms.linalg.tensorization import BuffersToTensorsPass


def dispatch_passes(module: ModuleOp, chip: Chip) -> Iterator[ModulePass]:
    if any(map(_is_from_iree, module.walk())):
        # IREE's dialects take a while to import.
        from xgpu.transforms.linalg.iree import ConvertIREEConfigsPass, ImportIREEDispatchesPass

        yield ConvertIREEConfigsPass(chip=chip.name)
        yield ImportIREEDispatchesPass()
    yield InlinePass()
    yield BuffersToTensorsPass()
    yield CheckShapesPass()
    yield DecomposePass()
    yield SinkReshapesPass()
    yield FoldViewsPass()
    yield MoveScalesPass()
    yield FuseProducersPass()
    yield DecomposeArgmaxPass()
    yield FuseAttentionPass(chip=chip.name)
    yield LineUpEpiloguesPass()
    yield SplitReductionsPass(chip=chip.name)
    yield FormDispatchesPass()
    yield BufferizePass()
    yield OutlineDispatchesPass()
    yield FlattenProductsPass()
    yield StrideOperandsPass()


def _is_from_iree(op: Operation) -> bool:
    return op.dialect_name() in ("hal", "iree_codegen", "util") or any(
        x.name.startswith(("iree_", "hal.")) for x in op.attributes.values()
    )
