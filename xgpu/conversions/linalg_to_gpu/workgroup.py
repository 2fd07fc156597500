"""What both kinds of kernel body share: a workgroup's place, its memory, and its loops along K."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.ir import Attribute, SSAValue

from xgpu.analysis.fusion import FusedContraction
from xgpu.conversions.linalg_to_gpu.buffers import Buffers, Point
from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr
from xgpu.hardware.chips import Chip
from xgpu.hardware.staging import WIDEST_ACCESS
from xgpu.transforms.kernel_builder import KernelBuilder, Number


class Phase(NamedTuple):
    """A stretch of K, and what is known there."""

    start: Number
    stop: Number
    step: int
    buffers: Buffers
    is_main: bool


@dataclass(frozen=True)
class Workgroup:
    b: KernelBuilder
    fused: FusedContraction
    chip: Chip
    buffers: Buffers
    origin: Point
    thread: Number
    threads: int

    @contextmanager
    def allocated(self, element: Attribute, shape: Sequence[int]) -> Generator[SSAValue]:
        space = AddressSpaceAttr(AddressSpace.WORKGROUP)
        alloc = self.b.add(memref.AllocOp.get(element, WIDEST_ACCESS, shape, memory_space=space))
        yield alloc.memref
        self.b.add(memref.DeallocOp.get(alloc))

    def along_k(
        self,
        phase: Phase,
        sums: SSAValue,
        add_step: Callable[[Point, SSAValue], SSAValue],
        attributes: dict[str, Attribute] | None = None,
    ) -> SSAValue:
        """Runs the phase's steps, inside a loop for each other reduction."""
        k = self.fused.k

        def nest(loops: Sequence[int], point: Point, sums: SSAValue) -> SSAValue:
            if not loops:
                return add_step(point, sums)
            loop, *inner = loops

            def body(index: Number, sums: SSAValue) -> list[SSAValue]:
                return [nest(inner, point | {loop: index}, sums)]

            if loop == k:
                return self.b.loop(phase.start, phase.stop, phase.step, body, [sums], attributes)[0]
            return self.b.loop(0, self.buffers.extents[loop], 1, body, [sums])[0]

        return nest(sorted(self.fused.reductions, key=lambda loop: loop == k), self.origin, sums)

    def in_turns(self, count: int, take: Callable[[Number], None]) -> None:
        """The threads share out the numbers below `count`."""

        def turn(first: Number) -> None:
            number = self.thread + first
            with self.b.only_if(self.b.less(number, count) if count % self.threads else None):
                take(number)

        self.b.loop(0, count, self.threads, turn)
