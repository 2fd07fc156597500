"""The pass `xgpu-tile-dispatches`."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import cast

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    BoolAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    i64,
)
from xdsl.dialects.gpu import DimensionEnum
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint, Rewriter

from xgpu.analysis.launches import callee_of
from xgpu.analysis.linalg.dispatches import Axis
from xgpu.analysis.linalg.generics import Generic, destinations_of
from xgpu.analysis.linalg.notes import NOTES
from xgpu.analysis.linalg.programs import DISPATCH, FUSED, dispatch_functions, has_tensors
from xgpu.conversions.linalg_to_gpu.attention import OnlineSoftmax
from xgpu.conversions.linalg_to_gpu.grid import BAND, tile_numbers
from xgpu.conversions.linalg_to_gpu.loops import OpLoops
from xgpu.conversions.linalg_to_gpu.narrowness import is_narrow
from xgpu.conversions.linalg_to_gpu.tiles import Span, Tile, Tiles
from xgpu.dialects import gpu
from xgpu.dialects.tile import SUBGROUPS, Schedule
from xgpu.dialects.tile.hints import CLUSTER, NARROW_INDICES, NOT_EMPTY, PERSISTENT
from xgpu.hardware import wgmma
from xgpu.hardware.chips import Chip, Vendor
from xgpu.transforms.chip_option import chip_option
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number, ceil_div
from xgpu.transforms.linalg.capturing import ops_for
from xgpu.transforms.linalg.rewriting import erase_unused, rewriter_for
from xgpu.transforms.linalg.sizes import Size, Sizes
from xgpu.transforms.planning.choice import dispatch_in
from xgpu.transforms.planning.hopper import uses_wgmma
from xgpu.transforms.planning.notes import fused_ops
from xgpu.transforms.planning.products import is_tiled
from xgpu.transforms.planning.tiles import tile_of
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span
from xgpu.xdsl_extras.symbols import SymbolNames


@dataclass(frozen=True, kw_only=True)
class TileDispatchesPass(ModulePass):
    """Tiles and vectorises each dispatch by its schedule, which gives a tile kernel.

    A workgroup takes one tile of the loops that the dispatch's ops share, and walks their other
    loops in `scf.for`. The calls become `gpu.launch_func`.

    Options:
    - `chip`: the chip, `sm_80` by default.
    """

    name = "xgpu-tile-dispatches"

    chip: str = "sm_80"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        chip, names = chip_option(op, self.chip), SymbolNames()
        dispatches = {function: _Kernel(function, chip) for function in dispatch_functions(op)}
        containers: dict[Operation, gpu.ModuleOp] = {}
        for function in dispatches:
            if (table := cast(Operation, function.parent_op())) not in containers:
                containers[table] = gpu.ModuleOp(names.claim(table, "kernels"), [], _targets(chip))
                inherit_span(containers[table], function)
                Rewriter.insert_op(containers[table], InsertPoint.before(function))
                table.attributes[gpu.CONTAINER_MODULE] = UnitAttr()
        for call in [each for each in op.walk() if callee_of(each) in dispatches]:
            callee = cast(func.FuncOp, callee_of(call))
            container = containers[cast(Operation, callee.parent_op())]
            CallToLaunch(dispatches[callee], container).match_and_rewrite(call, rewriter_for(call))
        for function, kernel in dispatches.items():
            containers[cast(Operation, function.parent_op())].body.block.add_op(kernel.build())
            Rewriter.erase_op(function)


class _Kernel:
    def __init__(self, function: func.FuncOp, chip: Chip):
        self.function, self.chip, self.dispatch = function, chip, dispatch_in(function)
        root, sizes = self.dispatch.root, Sizes()
        if root.schedule is None or len(root.schedule.tile) != len(root.extents):
            raise LocatedError.at(root.op, "expected a schedule; xgpu-choose-schedules adds one")
        self.schedule: Schedule = root.schedule
        self.extents = {op: sizes.extents(op) for op in self.dispatch.ops}
        name = function.attributes[DISPATCH]
        self.name = name.data if isinstance(name, StringAttr) else function.sym_name.data
        self.fused = fused_ops(self.dispatch)

    @property
    def grid(self) -> dict[int, Size]:
        """The extents of the root's loops that workgroups share, in the order of its result."""
        root, loops = self.dispatch.root, self.dispatch.grid_loops(self.dispatch.root)
        order = cast(list[int | None], root.loops_along(root.outputs[0]))
        return {loop: self.extents[root][loop] for loop in sorted(loops, key=order.index)}

    def counts(self, extents: Mapping[int, Number]) -> dict[int, Number]:
        return {loop: ceil_div(n, self.schedule.tile[loop]) for loop, n in extents.items()}

    def build(self) -> gpu.FuncOp:
        """The kernel takes the function's body over, with its views."""
        function, dispatch = self.function, self.dispatch
        entry = function.body.detach_block(0)
        old, narrow = list(entry.ops), is_narrow(entry, self.extents)
        b = KernelBuilder(entry)
        results, spans = dict[SSAValue, Tile](), self._spans(b)
        written = {x for op in old for result in op.results for x in destinations_of(result)}
        for op in dispatch.ops:
            self._compute(b, op, spans, results, written)
        b.add(gpu.ReturnOp())
        for op in reversed(old):
            if has_tensors(op) or isinstance(op, func.ReturnOp):
                Rewriter.erase_op(op)
        kernel = gpu.FuncOp(
            self.name, (entry.arg_types, []), Region(entry), kernel=True, known_block_size=(1, 1, 1)
        )
        inherit_span(kernel, function)
        erase_unused(kernel)
        if NOTES in function.attributes:
            kernel.attributes[NOTES] = function.attributes[NOTES]
        if self.schedule.subgroups:
            kernel.attributes[SUBGROUPS] = IntegerAttr(prod(self.schedule.subgroups), i64)
        if uses_wgmma(self.schedule):
            kernel.attributes[CLUSTER] = IntegerAttr(self.schedule.cluster or 1, i64)
            kernel.attributes[PERSISTENT] = BoolAttr.from_bool(
                self.schedule.persistent is not False
            )
            # An empty grid is not launched.
            if all(dispatch.root.extents[loop] for loop in dispatch.root.reductions):
                kernel.attributes[NOT_EMPTY] = UnitAttr()
        if narrow:
            kernel.attributes[NARROW_INDICES] = UnitAttr()
        return kernel

    def _spans(self, b: KernelBuilder) -> dict[Axis, Span]:
        dispatch, tile = self.dispatch, self.schedule.tile
        extents = {loop: _number(b, size) for loop, size in self.grid.items()}
        product = dispatch.product if is_tiled(dispatch, tile) else None
        position = Index(b, b.add(gpu.BlockIdOp(DimensionEnum.X)).result)
        spans: dict[Axis, Span] = {}
        band = wgmma.BAND if uses_wgmma(self.schedule) else BAND
        for loop, number in tile_numbers(b, position, self.counts(extents), product, band).items():
            if dispatch.attention and loop == dispatch.attention.query:
                # Under a causal mask the last queries take longest, so they start first.
                number = self.counts(extents)[loop] - 1 - number
            span = Span(number * tile[loop], tile[loop], extent := extents[loop])
            has_room = isinstance(extent, int) and extent > span.size
            if product and span.is_ragged and has_room and self._can_slide(loop):
                # The last tile slides back inside, so that the main loop needs no guards.
                origin = b.minimum(span.origin, extent - span.size)
                span = Span(origin, span.size, extent, span.origin - origin)
            spans[dispatch.axes[dispatch.root][loop]] = span
        return spans

    def _can_slide(self, loop: int) -> bool:
        """An operand whose map divides the loop is a box only where tiles start at multiples.

        TMA clips its boxes for free, and cannot leave out what two tiles share.
        """
        if uses_wgmma(self.schedule):
            return False
        root = self.dispatch.root
        indices = (each for operand in root.inputs for each in operand.at(root.point))
        return all(x.is_linear or all(y.key != loop for y in x.variables()) for x in indices)

    def _compute(
        self,
        b: KernelBuilder,
        op: Generic,
        spans: Mapping[Axis, Span],
        results: dict[SSAValue, Tile],
        written: set[SSAValue],
    ) -> None:
        dispatch, schedule = self.dispatch, self.schedule
        tile = tile_of(dispatch, op, schedule)
        t = Tiles(b, {loop: spans[dispatch.axes[op][loop]] for loop in dispatch.grid_loops(op)})
        inner = {x: (tile[x], _number(b, self.extents[op][x])) for x in dispatch.inner_loops(op)}
        loops = OpLoops(t, op, inner, results, written)
        if (attention := dispatch.attention) and op in attention:
            if op is attention.output:
                keys = _number(b, self.extents[op][attention.key])
                OnlineSoftmax(t, attention, keys, schedule, self.chip, results, written).build()
        elif (product := dispatch.product) and product.generic is op and is_tiled(dispatch, tile):
            loops.stages, t.reads_matrices = schedule.stages, uses_wgmma(schedule)
            loops.contraction(product, schedule, self.chip)
        elif op.is_elementwise:
            loops.elementwise()
        else:
            loops.reduction()


@dataclass
class CallToLaunch(RewritePattern):
    kernel: _Kernel
    container: gpu.ModuleOp

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: func.CallOp, rewriter: PatternRewriter) -> None:
        kernel, grid = self.kernel, self.kernel.grid
        known = dict[SSAValue, SSAValue](zip(kernel.function.args, op.operands, strict=True))
        dynamic = [size for size in grid.values() if not isinstance(size, int)]
        for each in ops_for(dynamic, lambda _: True):
            rewriter.insert(each.clone(known))
        b = KernelBuilder(cast(Block, op.parent), InsertPoint.before(op))
        extents = {
            x: size if isinstance(size, int) else _number(b, known[size])
            for x, size in grid.items()
        }
        count = cast(Number, prod(kernel.counts(extents).values()))
        with b.only_if(None if isinstance(count, int) else b.less(0, count)):
            name = SymbolRefAttr(self.container.sym_name.data, [kernel.name])
            launch = gpu.LaunchFuncOp(
                name, b.values([count, 1, 1]), b.values([1, 1, 1]), kernelOperands=op.operands
            )
            launch.attributes[FUSED] = kernel.fused
            inherit_span(b.add(launch), op)
        rewriter.erase(op)


def _number(b: KernelBuilder, size: Size) -> Number:
    return size if isinstance(size, int) else b.number(size)


def _targets(chip: Chip) -> list[Attribute]:
    """A module without a target is taken to have subgroups of 32."""
    if chip.vendor is Vendor.NVIDIA:
        return []
    from xgpu.dialects.rocdl import ROCDLTargetAttr

    return [ROCDLTargetAttr.for_chip(chip.name)]
