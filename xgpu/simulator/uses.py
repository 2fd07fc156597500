"""Reads that race with nothing, by how the program uses their buffers or their results."""

from collections.abc import Callable, Sequence

from xdsl.dialects.builtin import IndexType, IntegerType, SymbolRefAttr
from xdsl.ir import Operation, SSAValue, Use

from xgpu.simulator.symbols import lookup

_WITHOUT_EFFECT = ("arith", "math", "vector")
_LOOPS = ("scf.for", "affine.for")
_YIELDS = ("scf.yield", "affine.yield")
_WRITE_NO_GLOBAL_MEMORY = {
    *("memref.load", "affine.load", "affine.vector_load", "gpu.subgroup_mma_load_matrix"),
    *("vector.load", "vector.transfer_read", "vector.maskedload", "vector.gather"),
    *("nvgpu.device_async_copy", "nvvm.cp.async.shared.global", "nvvm.wmma.load"),
    *("llvm.load", "llvm.intr.masked.load", "llvm.ptrtoint", "llvm.icmp", "memref.dim"),
    *("nvgpu.tma.async.load", "nvgpu.tma.prefetch.descriptor", "nvgpu.tma.fence.descriptor"),
    *("nvvm.cp.async.bulk.tensor.shared.cluster.global", "nvvm.prefetch"),
    *("nvgpu.warpgroup.generate.descriptor", "nvvm.fence.proxy.acquire"),
}
_COPIES = ("memref.copy", "tile.copy")
_VIEWS = {
    *("memref.subview", "memref.view", "memref.cast", "memref.reinterpret_cast"),
    *("memref.expand_shape", "memref.collapse_shape", "memref.transpose", "arith.select"),
    *("memref.assume_alignment", "memref.memory_space_cast", "memref.extract_strided_metadata"),
    *("llvm.getelementptr", "llvm.insertvalue", "llvm.extractvalue", "llvm.addrspacecast"),
    *("llvm.select", "builtin.unrealized_conversion_cast"),
}

_Step = Callable[[Use], Sequence[SSAValue] | None]
"""What a value goes on as after one use. None, if that use may be what is searched for."""


class Uses:
    def __init__(self) -> None:
        self._needed: dict[SSAValue, bool] = {}
        self._written: dict[SSAValue, bool] = {}

    def is_dead_read(self, op: Operation) -> bool:
        """MLIR's `convert-vector-to-gpu` leaves the reads that it converts, and what they fed."""
        is_transfer = op.name == "vector.transfer_read"
        return is_transfer and not _search(op.results[0], _results, self._needed)

    def may_be_written(self, buffer: SSAValue) -> bool:
        """For a memref or a pointer to global memory."""
        return _search(buffer, _views, self._written)


def _search(start: SSAValue, step: _Step, known: dict[SSAValue, bool]) -> bool:
    if start in known:
        return known[start]
    sources: dict[SSAValue, SSAValue | None] = {start: None}
    pending = [start]
    while pending:
        value = pending.pop()
        for results in map(step, value.uses):
            if results is None or any(map(known.get, results)):
                while value is not None:
                    known[value], value = True, sources[value]
                return True
            new = [each for each in results if each not in sources and each not in known]
            sources |= dict.fromkeys(new, value)
            pending += new
    known |= dict.fromkeys(sources, False)
    return False


def _results(use: Use) -> Sequence[SSAValue] | None:
    user = use.operation
    if user.dialect_name() in _WITHOUT_EFFECT and user.results and not user.regions:
        return user.results
    loop = user.parent_op() if user.name in _YIELDS else user
    place = use.index - len(user.operands)
    if loop is None or loop.name not in _LOOPS or -place > len(loop.results):
        return None
    return loop.results[place], loop.regions[0].blocks[0].args[place]


def _views(use: Use) -> Sequence[SSAValue] | None:
    user = use.operation
    if user.name in _WRITE_NO_GLOBAL_MEMORY or (user.name in _COPIES and use.index == 0):
        return ()
    if user.name in _VIEWS:
        return [x for x in user.results if not isinstance(x.type, IndexType | IntegerType)]
    name = user.get_attr_or_prop("callee")
    callee = lookup(user, name) if isinstance(name, SymbolRefAttr) else None
    entry = callee.regions[0].first_block if callee and callee.regions else None
    return entry and entry.args[use.index : use.index + 1]
