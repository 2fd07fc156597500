"""Subgroups with different jobs, and the rings of stages through which they hand tiles on.

The producer acquires a stage, fills it and commits it. The consumer awaits it, reads it and
releases it. Both go round the ring, and their `phase` says whether they are on an odd lap.
"""

from typing import cast

from xdsl.dialects.builtin import (
    I64,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    UnitAttr,
    i1,
    i64,
)
from xdsl.ir import Block, ParametrizedAttribute, Region, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.traits import NoTerminator
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.gpu import is_workgroup_memory


def verify_stages(buffer: SSAValue, rank: int = 3) -> MemRefType:
    """The type of a buffer that holds matrices."""
    type = cast(MemRefType, buffer.type)
    is_plain = type.has_static_shape() and isinstance(type.layout, NoneAttr)
    if not (is_workgroup_memory(type) and is_plain and type.get_num_dims() == rank):
        raise VerifyException(f"expected {rank} static dimensions in workgroup memory, not {type}")
    return type


@irdl_op_definition
class SpecializeOp(IRDLOperation):
    """Runs both regions at the same time. The producer gets a warpgroup of its own."""

    name = "tile.specialize"

    producer = region_def("single_block")
    consumer = region_def("single_block")

    traits = traits_def(NoTerminator())

    assembly_format = "`producer` $producer `consumer` $consumer attr-dict"

    def __init__(self, producer: Block, consumer: Block):
        super().__init__(regions=[Region(producer), Region(consumer)])


@irdl_attr_definition
class RingType(ParametrizedAttribute, TypeAttribute):
    """Knows which stages of a ring are free, and which are full."""

    name = "tile.ring"


@irdl_op_definition
class RingOp(IRDLOperation):
    """A ring whose stages are all free."""

    name = "tile.ring"

    stages = prop_def(IntegerAttr[I64])
    ring = result_def(RingType)

    assembly_format = "$stages attr-dict"

    def __init__(self, stages: int):
        super().__init__(result_types=[RingType()], properties={"stages": IntegerAttr(stages, i64)})

    def verify_(self) -> None:
        if self.stages.value.data < 1:
            raise VerifyException("expected at least one stage")


class WaitOp(IRDLOperation):
    ring = operand_def(RingType)
    stage = operand_def(IndexType)
    phase = operand_def(i1)

    assembly_format = "$ring `[` $stage `]` `,` $phase attr-dict"

    def __init__(self, ring: SSAValue, stage: SSAValue, phase: SSAValue):
        super().__init__(operands=[ring, stage, phase])


class SignalOp(IRDLOperation):
    ring = operand_def(RingType)
    stage = operand_def(IndexType)

    assembly_format = "$ring `[` $stage `]` attr-dict"

    def __init__(self, ring: SSAValue, stage: SSAValue):
        super().__init__(operands=[ring, stage])


@irdl_op_definition
class AcquireOp(WaitOp):
    """Waits until the stage has been released on the lap before, if there was one."""

    name = "tile.acquire"


@irdl_op_definition
class CommitOp(SignalOp):
    """The stage is full once the loads since its `tile.acquire` have landed."""

    name = "tile.commit"


@irdl_op_definition
class AwaitOp(WaitOp):
    """Waits until the stage is full on this lap."""

    name = "tile.await"


@irdl_op_definition
class ReleaseOp(SignalOp):
    """Nothing reads the stage any more or, with `async`, once each `tile.tmem_mma` so far ends."""

    name = "tile.release"

    is_async = opt_prop_def(UnitAttr, prop_name="async")

    assembly_format = "(`async` $async^)? $ring `[` $stage `]` attr-dict"
