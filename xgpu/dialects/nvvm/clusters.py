"""Clusters: blocks that run at the same time, and can reach each other's workgroup memory."""

from abc import ABC
from typing import ClassVar

from xdsl.dialects.builtin import UnitAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.llvm import SpecialRegisterOp
from xgpu.dialects.nvvm.assembly import CLUSTER_POINTER, GENERIC_POINTER, Assembly, AssemblyOp
from xgpu.dialects.nvvm.threads import SHARED_POINTER, NVVMOp


class _ClusterRegisterOp(SpecialRegisterOp, NVVMOp, ABC):
    SINCE_SM: ClassVar[int] = 90


@irdl_op_definition
class ClusterIdXOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.clusterid.x"


@irdl_op_definition
class ClusterIdYOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.clusterid.y"


@irdl_op_definition
class ClusterIdZOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.clusterid.z"


@irdl_op_definition
class ClusterDimXOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.nclusterid.x"


@irdl_op_definition
class ClusterDimYOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.nclusterid.y"


@irdl_op_definition
class ClusterDimZOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.nclusterid.z"


@irdl_op_definition
class BlockInClusterIdXOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.cluster.ctaid.x"


@irdl_op_definition
class BlockInClusterIdYOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.cluster.ctaid.y"


@irdl_op_definition
class BlockInClusterIdZOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.cluster.ctaid.z"


@irdl_op_definition
class ClusterDimBlocksXOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.cluster.nctaid.x"


@irdl_op_definition
class ClusterDimBlocksYOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.cluster.nctaid.y"


@irdl_op_definition
class ClusterDimBlocksZOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.cluster.nctaid.z"


@irdl_op_definition
class ClusterRankOp(_ClusterRegisterOp):
    """The number of the block in its cluster, with x running fastest."""

    name = "nvvm.read.ptx.sreg.cluster.ctarank"


@irdl_op_definition
class ClusterSizeOp(_ClusterRegisterOp):
    name = "nvvm.read.ptx.sreg.cluster.nctarank"


class _ClusterBarrierOp(AssemblyOp, ABC):
    """`aligned` promises that all lanes of the warp run it together."""

    aligned = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict"

    def __init__(self, *, aligned: bool = False):
        super().__init__(properties={"aligned": UnitAttr() if aligned else None})

    def assembly(self) -> Assembly:
        aligned = "" if self.aligned is None else ".aligned"
        return [f"barrier.{self.name.removeprefix('nvvm.')}{aligned};"]


@irdl_op_definition
class ClusterArriveOp(_ClusterBarrierOp):
    """Arrives at the barrier of all the cluster's threads, and releases earlier accesses."""

    name = "nvvm.cluster.arrive"


@irdl_op_definition
class ClusterArriveRelaxedOp(_ClusterBarrierOp):
    """Arrives at the barrier of all the cluster's threads, and orders no memory."""

    name = "nvvm.cluster.arrive.relaxed"


@irdl_op_definition
class ClusterWaitOp(_ClusterBarrierOp):
    """Waits until all the cluster's threads have arrived."""

    name = "nvvm.cluster.wait"


_MAPPED = {SHARED_POINTER: CLUSTER_POINTER, GENERIC_POINTER: GENERIC_POINTER}


@irdl_op_definition
class MapaOp(AssemblyOp):
    """The same place in the workgroup memory of the block of this rank in the cluster."""

    name = "nvvm.mapa"

    addr = operand_def()
    rank = operand_def(i32)
    res = result_def()

    traits = traits_def(Pure())
    assembly_format = "$addr `,` $rank attr-dict `:` type($addr) `->` type($res)"

    def __init__(self, addr: SSAValue, rank: SSAValue):
        type = GENERIC_POINTER if addr.type == GENERIC_POINTER else CLUSTER_POINTER
        super().__init__(operands=[addr, rank], result_types=[type])

    def verify_(self) -> None:
        if (self.addr.type, self.res.type) not in _MAPPED.items():
            raise VerifyException(
                "failed to verify that Valid address-space check(or mapping) for mapa Op"
            )

    def assembly(self) -> Assembly:
        name = "mapa.u64 " if self.addr.type == GENERIC_POINTER else "mapa.shared::cluster.u32 "
        return [name, self.res, ", ", self.addr, ", ", self.rank, ";"]
