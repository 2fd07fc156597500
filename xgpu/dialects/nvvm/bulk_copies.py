"""PTX's `cp.async.bulk.tensor`, which moves a box of a tensor map, and the groups of stores."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import I32, BoolAttr, IntegerAttr, UnitAttr, i1, i16, i32, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    ParsePropInAttrDict,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)
from xdsl.irdl import eq as exactly
from xdsl.utils.exceptions import VerifyException

from xgpu.dialects.nvvm.assembly import (
    CLUSTER_POINTER,
    GENERIC_POINTER,
    PREDICATE,
    Assembly,
    AssemblyOp,
    FixedAssemblyOp,
    braced,
    guard,
    listed,
)
from xgpu.dialects.nvvm.attributes import TMALoadModeAttr, TMAMode, TMAStoreModeAttr
from xgpu.dialects.nvvm.threads import SHARED_POINTER
from xgpu.hardware.tensor_maps import MAX_RANK
from xgpu.xdsl_extras.definition.struct_syntax import ShortType

_BOX = "`box` `` `[` $coordinates `]`"
_CACHE_HINT = "(`l2_cache_hint` `=` $l2_cache_hint^)?"


def _verify_rank(coordinates: Sequence[SSAValue]) -> None:
    if not 1 <= len(coordinates) <= MAX_RANK:
        raise VerifyException(f"expects coordinates between 1 to {MAX_RANK} dimension")


def _box(tensor_map: SSAValue, coordinates: Sequence[SSAValue]) -> Assembly:
    return ["[", tensor_map, ", ", *braced(coordinates), "]"]


@irdl_op_definition
class CpAsyncBulkTensorLoadOp(AssemblyOp):
    """Starts to load the box at `coordinates`, innermost first. Its bytes count on `mbar`."""

    name = "nvvm.cp.async.bulk.tensor.shared.cluster.global"
    ALSO_ON: ClassVar[tuple[int, ...]] = (100,)

    dst_mem = operand_def(exactly(SHARED_POINTER) | exactly(CLUSTER_POINTER))
    tma_descriptor = operand_def(GENERIC_POINTER)
    coordinates = var_operand_def(i32)
    mbar = operand_def(SHARED_POINTER)
    im2col_offsets = var_operand_def(i16)
    multicast_mask = opt_operand_def(i16)
    l2_cache_hint = opt_operand_def(i64)
    predicate = opt_operand_def(i1)
    is_cta_only = prop_def(BoolAttr, prop_name="isCTAOnly", default_value=BoolAttr.from_bool(False))
    mode = prop_def(TMALoadModeAttr, default_value=TMALoadModeAttr(TMAMode.TILE))

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    assembly_format = (
        f"$dst_mem `,` $tma_descriptor `,` $mbar `,` {_BOX} "
        "(`im2col` `` `[` $im2col_offsets^ `]`)? (`multicast_mask` `=` $multicast_mask^)? "
        f"{_CACHE_HINT} (`predicate` `=` $predicate^)? attr-dict "
        "`:` type($dst_mem) `,` type($tma_descriptor)"
    )

    def __init__(
        self,
        dst: SSAValue,
        tensor_map: SSAValue,
        coordinates: Sequence[SSAValue],
        mbar: SSAValue,
        multicast_mask: SSAValue | None = None,
        predicate: SSAValue | None = None,
    ):
        super().__init__(
            operands=[dst, tensor_map, coordinates, mbar, [], multicast_mask, None, predicate]
        )

    def verify_(self) -> None:
        _verify_rank(self.coordinates)
        if self.im2col_offsets:
            raise VerifyException("im2col offsets expected 0 in the tile mode")
        is_cta_only = bool(self.is_cta_only.value.data)
        if is_cta_only != (self.dst_mem.type == SHARED_POINTER):
            kind, space = ("cta", 3) if is_cta_only else ("cluster", 7)
            raise VerifyException(f"Shared::{kind} destination requires address-space {space}.")
        if is_cta_only and self.multicast_mask is not None:
            raise VerifyException("Multicast is not supported with shared::cta mode.")

    def is_architecture_specific(self) -> bool:
        """Other chips run a multicast slowly, and ptxas warns of that."""
        return self.multicast_mask is not None

    def assembly(self) -> Assembly:
        name = f"cp.async.bulk.tensor.{len(self.coordinates)}d.shared::cluster.global"
        name += ".mbarrier::complete_tx::bytes"
        name += "" if self.multicast_mask is None else ".multicast::cluster"
        name += "" if self.l2_cache_hint is None else ".L2::cache_hint"
        return [
            *guard(self.predicate),
            *(f"{name} [", self.dst_mem, "], ", *_box(self.tma_descriptor, self.coordinates)),
            *(", [", self.mbar, "]", *listed([self.multicast_mask, self.l2_cache_hint]), ";"),
        ]


@irdl_op_definition
class CpAsyncBulkTensorStoreOp(AssemblyOp):
    """Starts to store the box at `coordinates`, innermost first, in the thread's open group."""

    name = "nvvm.cp.async.bulk.tensor.global.shared.cta"

    tma_descriptor = operand_def(GENERIC_POINTER)
    src_mem = operand_def(SHARED_POINTER)
    coordinates = var_operand_def(i32)
    l2_cache_hint = opt_operand_def(i64)
    predicate = opt_operand_def(i1)
    mode = prop_def(TMAStoreModeAttr, default_value=TMAStoreModeAttr(TMAMode.TILE))

    irdl_options = (AttrSizedOperandSegments(as_property=True), ParsePropInAttrDict())
    assembly_format = (
        f"$tma_descriptor `,` $src_mem `,` {_BOX} {_CACHE_HINT} {PREDICATE} attr-dict "
        "`:` type($tma_descriptor) `,` custom<ShortType>(type($src_mem))"
    )
    custom_directives = (ShortType,)

    def __init__(
        self,
        tensor_map: SSAValue,
        src: SSAValue,
        coordinates: Sequence[SSAValue],
        predicate: SSAValue | None = None,
    ):
        super().__init__(operands=[tensor_map, src, coordinates, None, predicate])

    def verify_(self) -> None:
        _verify_rank(self.coordinates)

    def assembly(self) -> Assembly:
        name = f"cp.async.bulk.tensor.{len(self.coordinates)}d.global.shared::cta.bulk_group"
        name += " " if self.l2_cache_hint is None else ".L2::cache_hint "
        return [
            *(*guard(self.predicate), name, *_box(self.tma_descriptor, self.coordinates)),
            *(", [", self.src_mem, "]", *listed([self.l2_cache_hint]), ";"),
        ]


@irdl_op_definition
class CpAsyncBulkCommitGroupOp(FixedAssemblyOp):
    """Closes a group over the bulk stores that the thread has started since the last group."""

    name = "nvvm.cp.async.bulk.commit.group"
    TEXT: ClassVar[str] = "cp.async.bulk.commit_group;"


@irdl_op_definition
class CpAsyncBulkWaitGroupOp(AssemblyOp):
    """Waits until at most `group` groups are unfinished or, with `read`, are still reading."""

    name = "nvvm.cp.async.bulk.wait_group"

    group = prop_def(IntegerAttr[I32])
    read = opt_prop_def(UnitAttr)

    irdl_options = (ParsePropInAttrDict(),)
    assembly_format = "$group attr-dict"

    def __init__(self, group: int, *, read: bool = False):
        super().__init__(
            properties={"group": IntegerAttr(group, i32), "read": UnitAttr() if read else None}
        )

    def verify_(self) -> None:
        if self.group.value.data < 0:
            raise VerifyException("attribute 'group' must not be negative")

    def assembly(self) -> Assembly:
        read = "" if self.read is None else ".read"
        return [f"cp.async.bulk.wait_group{read} {self.group.value.data};"]


@irdl_op_definition
class PrefetchOp(AssemblyOp):
    """Brings a tensor map into the cache. MLIR's other kinds of prefetch are absent."""

    name = "nvvm.prefetch"

    addr = operand_def(GENERIC_POINTER)
    predicate = opt_operand_def(i1)
    tensormap = opt_prop_def(UnitAttr)

    assembly_format = (
        f"(`tensormap` $tensormap^ `,`)? $addr {PREDICATE} attr-dict `:` type(operands)"
    )

    def __init__(self, addr: SSAValue, predicate: SSAValue | None = None):
        super().__init__(operands=[addr, predicate], properties={"tensormap": UnitAttr()})

    def verify_(self) -> None:
        if self.tensormap is None:
            raise VerifyException("requires specification of tensormap")

    def assembly(self) -> Assembly:
        return [*guard(self.predicate), "prefetch.tensormap [", self.addr, "];"]
