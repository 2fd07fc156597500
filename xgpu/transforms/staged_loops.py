"""Recognises the loops that copy tiles into workgroup memory and then compute on them."""

from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from xdsl.dialects import gpu, scf, vector
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.contraction import is_pure
from xgpu.analysis.transfers import READS
from xgpu.dialects.gpu import is_workgroup_memory
from xgpu.transforms.dead_code import erase_dead_code
from xgpu.transforms.kernel_builder import KernelBuilder
from xgpu.xdsl_extras.constants import integer_constant
from xgpu.xdsl_extras.diagnostics import Diagnostic, report

STAGES = "xgpu.stages"
"""On an `scf.for`: how many iterations may be under way at once.

Outside a tile kernel it promises that an iteration reads only the workgroup memory that it wrote
itself.
"""

Clones = dict[SSAValue, SSAValue]


def in_workgroup_memory(buffer: SSAValue) -> bool:
    return isinstance(buffer.type, MemRefType) and is_workgroup_memory(buffer.type)


def is_global_load(op: Operation) -> bool:
    return isinstance(op, vector.LoadOp) and not in_workgroup_memory(op.base)


@dataclass(frozen=True)
class StagedLoop:
    """A loop whose body is: copies, a barrier, a computation that only reads, a barrier."""

    op: scf.ForOp
    kernel: gpu.FuncOp
    stages: int
    step: int
    copies: Sequence[Operation]
    computation: Sequence[Operation]

    @classmethod
    def of(cls, op: Operation, kernel: gpu.FuncOp) -> Self | str:
        """A marked op as such a loop, or why it is none."""
        stages = op.attributes[STAGES]
        if not isinstance(stages, IntegerAttr) or not 2 <= stages.value.data <= 16:
            return f"{STAGES} is not an integer from 2 to 16"
        if not isinstance(op, scf.ForOp) or (step := integer_constant(op.step) or 0) <= 0:
            return "it is not an scf.for with a constant step"
        if not isinstance(op.step.type, IndexType):
            return "its bounds are not indices"
        *body, _ = op.body.block.ops
        barriers = [place for place, each in enumerate(body) if isinstance(each, gpu.BarrierOp)]
        if barriers[1:] != [len(body) - 1]:
            return "its body is not copies, a barrier, a computation and a barrier"
        copies, computation = body[: barriers[0]], body[barriers[0] + 1 : -1]
        carried = set(op.body.block.args[1:])
        for inner in _nested(copies):
            stages_tile = isinstance(inner, vector.StoreOp) and in_workgroup_memory(inner.base)
            if not (stages_tile or is_global_load(inner) or _only_computes(inner)):
                return f"'{inner.name}' is not part of a copy to workgroup memory"
            if not carried.isdisjoint(inner.operands):
                return "its copies depend on a carried value"
        for inner in _nested(computation):
            if not (isinstance(inner, READS) or _only_computes(inner)):
                return f"'{inner.name}' may write memory"
        return cls(op, kernel, stages.value.data, step, copies, computation)

    def iteration(self, index: SSAValue, carried: Sequence[SSAValue] = ()) -> Clones:
        """What stands for the body's arguments in a clone."""
        return dict(zip(self.op.body.block.args, (index, *carried), strict=False))

    def clone(self, b: KernelBuilder, ops: Sequence[Operation], clones: Clones) -> list[Operation]:
        """Also clones the ops of the body that these depend on, unless `clones` has the results."""
        wanted = set(ops)
        for op in reversed([*self.copies, *self.computation]):
            if op in wanted:
                used = (value for inner in op.walk() for value in inner.operands)
                wanted |= {
                    value.owner
                    for value in used
                    if value not in clones and isinstance(value.owner, Operation)
                }
        return [b.add(op.clone(clones)) for op in (*self.copies, *self.computation) if op in wanted]

    def yielded(self, b: KernelBuilder, clones: Clones) -> list[SSAValue]:
        """The next carried values, once `clones` has the computation."""
        terminator = self.op.body.block.last_op
        assert terminator is not None
        missing = [value.owner for value in terminator.operands if value not in clones]
        self.clone(b, [op for op in missing if isinstance(op, Operation)], clones)
        return [clones.get(value, value) for value in terminator.operands]


def rewrite_staged_loops(
    root: Operation, rewrite: Callable[[StagedLoop], None], skipped: Container[Operation]
) -> None:
    """A marked loop of another form gets a remark, and loses its mark."""
    for kernel in [op for op in root.walk() if isinstance(op, gpu.FuncOp)]:
        marked = [op for op in kernel.walk(region_first=True) if STAGES in op.attributes]
        marked = [op for op in marked if op not in skipped]
        for op in marked:
            if isinstance(loop := StagedLoop.of(op, kernel), str):
                report(Diagnostic.at(op, "remark", f"the loop is not pipelined: {loop}"))
                del op.attributes[STAGES]
            else:
                rewrite(loop)
        if marked:
            erase_dead_code(kernel)


def _nested(ops: Sequence[Operation]) -> Iterator[Operation]:
    return (inner for op in ops for inner in op.walk())


def _only_computes(op: Operation) -> bool:
    is_control = isinstance(op, scf.ForOp | scf.IfOp | scf.YieldOp)
    lacks_trait = isinstance(op, vector.BitcastOp | vector.ExtractOp | vector.InsertOp)
    return is_control or lacks_trait or is_pure(op)
