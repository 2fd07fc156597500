"""The groups of threads that run a piece of code together, and how they share out a loop."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from math import prod

from xdsl.dialects import gpu, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint

from xgpu.analysis.launches import code_of
from xgpu.dialects.chip_targets import marked_subgroup_size
from xgpu.dialects.gpu import (
    BarrierOp,
    BlockDimOp,
    LaunchOp,
    TerminatorOp,
    ThreadIdOp,
    is_kernel,
    known_block_size,
    launch_sizes,
)
from xgpu.hardware.chips import Chip
from xgpu.transforms.kernel_builder import Index, KernelBuilder, Number
from xgpu.transforms.subgroup_barriers import subgroup_barrier
from xgpu.transforms.subgroup_size import mark_subgroup_size
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.positions import inherit_span

Kernel = gpu.LaunchOp | gpu.FuncOp
Body = Callable[[Sequence[Number]], object]


@dataclass(frozen=True)
class Team:
    """A kernel's whole workgroup, or each run of `width` threads in it."""

    kernel: Kernel
    chip: Chip
    width: int | None = None

    @property
    def block(self) -> Sequence[int | None]:
        if isinstance(self.kernel, gpu.LaunchOp):
            return [integer_constant(size) for size in launch_sizes(self.kernel)["threads"]]
        return known_block_size(self.kernel) or [None] * 3

    @property
    def workgroup_size(self) -> int | None:
        return prod(size or 0 for size in self.block) or None

    @property
    def static_size(self) -> int | None:
        return self.width or self.workgroup_size

    def of(self, width: int | None) -> "Team":
        return Team(self.kernel, self.chip, width)

    def rely_on_subgroup_size(self) -> None:
        """From now on, a lowering for another size refuses the kernel."""
        lanes = self.chip.subgroup_size
        if (marked := marked_subgroup_size(self.kernel)) not in (None, lanes):
            message = f"is made for subgroups of {marked} lanes, and {self.chip.name} has {lanes}"
            raise LocatedError.at(self.kernel, f"the kernel {message}")
        mark_subgroup_size([self.kernel], lanes)

    def builder(self, before: Operation) -> KernelBuilder:
        return KernelBuilder(self.kernel.body.blocks[0], InsertPoint.before(before))

    def size(self, b: KernelBuilder) -> Number:
        return self.width or prod(self._extents(b))

    def thread(self, b: KernelBuilder) -> Number:
        """Its place in the workgroup."""
        extents = self._extents(b)
        return linearize(ask(b, ThreadIdOp, extents), extents)

    def rank(self, b: KernelBuilder) -> Number:
        """Its place in the team."""
        return self.thread(b) % self.width if self.width else self.thread(b)

    def barrier(self) -> Sequence[Operation]:
        assert self.width in (None, self.chip.subgroup_size)
        if not self.width:
            return [BarrierOp()]
        self.rely_on_subgroup_size()
        return subgroup_barrier(self.chip.vendor)

    def share(self, b: KernelBuilder, counts: Sequence[Number], body: Body, width: int = 1) -> None:
        """Gives each point of a grid to `width` of the team's threads."""
        share(b, self.rank(b) // width, self.size(b) // width, counts, body)

    def _extents(self, b: KernelBuilder) -> list[Number]:
        return [
            size or Index(b, b.pure(_maker(BlockDimOp, axis)))
            for size, axis in zip(self.block, gpu.DimensionEnum, strict=True)
        ]


@cache
def _maker(kind: Callable[..., Operation], axis: gpu.DimensionEnum) -> Callable[[], Operation]:
    return partial(kind, axis)


def ask(
    b: KernelBuilder, kind: Callable[..., Operation], extents: Sequence[Number | None]
) -> list[Number]:
    """The x, y and z of an id, which is 0 where the extent is 1."""
    pairs = zip(extents, gpu.DimensionEnum, strict=True)
    return [0 if size == 1 else Index(b, b.pure(_maker(kind, axis))) for size, axis in pairs]


def linearize(point: Sequence[Number], counts: Sequence[Number]) -> Number:
    """The first dimension is the fastest, here and in `delinearize`."""
    total: Number = 0
    for index, count in zip(reversed(point), reversed(counts), strict=True):
        total = total * count + index
    return total


def delinearize(number: Number, counts: Sequence[Number]) -> list[Number]:
    point: list[Number] = []
    for dim, count in enumerate(counts):
        is_last = all(later == 1 for later in counts[dim + 1 :])
        point.append(0 if count == 1 else number if is_last else number % count)
        number = number if is_last else number // count
    return point


def share(
    b: KernelBuilder, worker: Number, workers: Number, counts: Sequence[Number], body: Body
) -> None:
    """Workers take the points in turn, and the rest stay idle."""

    def run(number: Number) -> None:
        body(delinearize(number, counts))

    total = prod(counts)
    if isinstance(total, int) and isinstance(workers, int) and 0 < total <= workers:
        with b.only_if(b.less(worker, total) if total < workers else None):
            run(0 if total == 1 else worker)
    elif total != 0:
        b.loop(worker, total, workers, run)


def in_turn(b: KernelBuilder, counts: Sequence[Number], body: Body) -> None:
    """Nested loops, with the first dimension outermost."""

    def nest(*point: Number) -> None:
        if len(point) == len(counts):
            body(point)
        else:
            b.loop(0, counts[len(point)], 1, partial(nest, *point))

    nest()


def new_launch(
    host: KernelBuilder, origin: Operation, grid: Sequence[Number], block: Sequence[int]
) -> LaunchOp:
    """An empty launch. It is skipped when it has no workgroups, which drivers would refuse."""
    body = Region(Block([TerminatorOp()], arg_types=[IndexType()] * 12))
    launch = LaunchOp(body, host.values(grid), host.values(block))
    inherit_span(launch, origin)
    has_work = [host.less(0, size) for size in grid if not isinstance(size, int) or size < 1]
    if (condition := host.all_of(has_work)) is None:
        return host.add(launch)
    host.add(scf.IfOp(condition, [], Region(Block([launch, scf.YieldOp()]))))
    return launch


def builder_before(op: Operation) -> KernelBuilder:
    """Its constants go to the start of the launch or function around the op."""
    code = code_of(op.parent_op() or op) or op.get_toplevel_object()
    assert isinstance(code, Operation)
    return KernelBuilder(code.regions[0].blocks[0], InsertPoint.before(op))


def kernels_in(root: Operation) -> Iterator[Kernel]:
    for op in list(root.walk()):
        if isinstance(op, gpu.LaunchOp) or (isinstance(op, gpu.FuncOp) and is_kernel(op)):
            yield op
