"""Fences between ordinary accesses and those of the copy engine and the tensor cores."""

from typing import ClassVar

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue
from xdsl.irdl import ParsePropInAttrDict, irdl_op_definition, operand_def, opt_prop_def, prop_def
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.nvvm.assembly import GENERIC_POINTER, Assembly, AssemblyOp, FixedAssemblyOp
from xgpu.dialects.nvvm.attributes import (
    MemScope,
    MemScopeAttr,
    ProxyKind,
    ProxyKindAttr,
    SharedSpace,
    SharedSpaceAttr,
)
from xgpu.hardware.tensor_maps import TENSOR_MAP_BYTES


@irdl_op_definition
class FenceMBarrierInitOp(FixedAssemblyOp):
    """Releases the thread's earlier `mbarrier.init`s to the cluster."""

    name = "nvvm.fence.mbarrier.init"
    TEXT: ClassVar[str] = "fence.mbarrier_init.release.cluster;"


@irdl_op_definition
class FenceProxyOp(AssemblyOp):
    """Orders the thread's ordinary accesses with those of TMA and wgmma, for the `async` kinds."""

    name = "nvvm.fence.proxy"

    kind = prop_def(ProxyKindAttr)
    space = opt_prop_def(SharedSpaceAttr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "attr-dict"

    def __init__(
        self, kind: ProxyKind = ProxyKind.ASYNC_SHARED, space: SharedSpace = SharedSpace.CTA
    ):
        shared = SharedSpaceAttr(space) if kind is ProxyKind.ASYNC_SHARED else None
        super().__init__(properties={"kind": ProxyKindAttr(kind), "space": shared})

    def verify_(self) -> None:
        if self.kind.data in (ProxyKind.TENSORMAP, ProxyKind.GENERIC):
            raise VerifyException(f"{self.kind.data} proxy is not a supported proxy kind")
        if self.kind.data is ProxyKind.ASYNC_SHARED and self.space is None:
            raise VerifyException("async_shared fence requires space attribute")
        if self.kind.data is not ProxyKind.ASYNC_SHARED and self.space is not None:
            raise VerifyException("only async_shared fence can have space attribute")

    def since_sm(self) -> int:
        return 70 if self.kind.data is ProxyKind.ALIAS else 90

    def assembly(self) -> Assembly:
        return [f"fence.proxy.{self.kind.data}{f'::{self.space.data}' if self.space else ''};"]


@irdl_op_definition
class FenceProxyAcquireOp(AssemblyOp):
    """Makes later copies see the tensor map at `addr` as it was written. `size` is 128."""

    name = "nvvm.fence.proxy.acquire"

    addr = operand_def(GENERIC_POINTER)
    size = operand_def(i32)
    scope = prop_def(MemScopeAttr)
    from_proxy = prop_def(
        ProxyKindAttr, prop_name="fromProxy", default_value=ProxyKindAttr(ProxyKind.GENERIC)
    )
    to_proxy = prop_def(
        ProxyKindAttr, prop_name="toProxy", default_value=ProxyKindAttr(ProxyKind.TENSORMAP)
    )

    assembly_format = (
        "$scope $addr `,` $size (`from_proxy` `=` $fromProxy^)? (`to_proxy` `=` $toProxy^)? "
        "attr-dict"
    )

    def __init__(self, scope: MemScope, addr: SSAValue, size: SSAValue):
        super().__init__(operands=[addr, size], properties={"scope": MemScopeAttr(scope)})

    def verify_(self) -> None:
        if (self.from_proxy.data, self.to_proxy.data) != (ProxyKind.GENERIC, ProxyKind.TENSORMAP):
            raise VerifyException("uni-directional proxies only lead from generic to tensormap")

    def since_ptx(self) -> int:
        return 83

    def assembly(self) -> Assembly:
        name = f"fence.proxy.tensormap::generic.acquire.{self.scope.data}"
        return [f"{name} [", self.addr, f"], {TENSOR_MAP_BYTES};"]
