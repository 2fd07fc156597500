"""The host makes a tensor map for each buffer and box, and passes it to the kernel."""

from typing import NamedTuple, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, StridedLayoutAttr, UnrankedMemRefType
from xdsl.ir import Operation, SSAValue

from xgpu.analysis.congruence import element_bytes
from xgpu.dialects.gpu import AddressSpace, AddressSpaceAttr
from xgpu.dialects.nvgpu import L2Promotion, Swizzle, TensorMapType, TmaCreateDescriptorOp
from xgpu.transforms.tile.hopper.hosts import Host, Site
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.strides import row_major_strides

_WORKGROUP = AddressSpaceAttr(AddressSpace.WORKGROUP)


class Box(NamedTuple):
    """What one TMA instruction moves: some rows of a panel."""

    buffer: SSAValue
    row_dim: int
    rows: int
    columns: int

    @property
    def shape(self) -> list[int]:
        shape = [1] * cast(MemRefType, self.buffer.type).get_num_dims()
        shape[self.row_dim], shape[-1] = self.rows, self.columns
        return shape

    def tensor_map(self, host: Host, user: Operation) -> SSAValue:
        if not (host.launches and host.knows(self.buffer)):
            raise LocatedError.at(user, "needs a launch, and a buffer that the host knows")
        type = cast(MemRefType, self.buffer.type)
        row = self.columns * cast(int, element_bytes(self.buffer))
        swizzle = next(each for each in Swizzle if each.bytes == row)
        box = MemRefType(type.element_type, self.shape, memory_space=_WORKGROUP)
        map_type = TensorMapType(box, swizzle, L2Promotion.L2PROMO_128B)

        def create(site: Site) -> SSAValue:
            unranked = UnrankedMemRefType.from_type(type.element_type, type.memory_space)
            tensor = site.b.add(memref.CastOp.get(site.value(self.buffer), unranked)).dest
            return site.b.add(
                TmaCreateDescriptorOp(tensor, site.b.values(self.shape), map_type)
            ).tensor_map

        return host.passed(create)

    def view(self, stages: SSAValue, offset: SSAValue) -> Operation:
        """Of its place in workgroup memory. The offset is in elements."""
        type, strides = cast(MemRefType, stages.type), row_major_strides(self.shape)
        layout = StridedLayoutAttr(strides, None)
        result = MemRefType(type.element_type, self.shape, layout, type.memory_space)
        return memref.ReinterpretCastOp(
            stages, [offset], [], [], [DYNAMIC_INDEX], self.shape, strides, result
        )
