"""The simulator as a GPU: memory at plain addresses, and lowered kernels to launch on it."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from xdsl.dialects.llvm import LLVMPointerType
from xdsl.ir import Attribute, Operation

from xgpu.simulator.counters import Counters
from xgpu.simulator.errors import SimulationError
from xgpu.simulator.execution import Outcome
from xgpu.simulator.functions import Function, run_grid
from xgpu.simulator.limits import DEFAULT_MAX_STEPS, MAX_MEMORY_BYTES, MAX_VALUE_ELEMENTS
from xgpu.simulator.machine import Globals, Machine, Progress
from xgpu.simulator.memory import Buffer
from xgpu.simulator.pointers import Pointer
from xgpu.simulator.scalars import scalar_of
from xgpu.simulator.spaces import Space
from xgpu.simulator.stats import Stats
from xgpu.simulator.tensor_maps import TensorMap
from xgpu.simulator.threads import Dim3, Launch
from xgpu.simulator.values import Array, Value, from_index, uniform
from xgpu.xdsl_extras.refusals import Unsupported

_SPACING = 2**40
"""Between the addresses of buffers. Each starts halfway through its share of them."""


class SimulatedDevice:
    def __init__(
        self,
        subgroup_size: int,
        *,
        max_steps: int = DEFAULT_MAX_STEPS,
        progress: Progress | None = None,
        stats: bool = False,
        unchecked: bool = False,
        globals: Globals | None = None,
    ):
        """The kernels' `globals` are kept in that dictionary, which can serve a later device."""
        counters = Counters() if stats else None
        self._machine = Machine(subgroup_size, max_steps, progress, counters, unchecked=unchecked)
        self._machine.globals = Globals() if globals is None else globals
        self._buffers: dict[int, Buffer] = {}
        self._numbers = count()

    def allocate(self, size: int) -> int:
        """Raises `ValueError` past the limit on memory."""
        try:
            return self._add(self._machine.heap.allocate(size, Space.GLOBAL))
        except Unsupported as reason:
            raise ValueError(str(reason)) from None

    def free(self, address: int) -> None:
        del self._buffers[address // _SPACING]

    def occupy(self, address: int, size: int) -> int:
        """A part of an allocation becomes a fresh buffer, with bounds and an address of its own.

        It has the same bytes, so two parts that overlap spoil each other.
        """
        self._memory(address, size)[...] = self._machine.heap.fresh_byte
        part = Buffer(self._memory(address, max(size + -size % 16, 16)), size, Space.GLOBAL)
        part.may_race = self._locate(address)[0].may_race
        return self._add(part)

    vacate = free

    def detach(self, address: int) -> Array:
        """Frees a buffer, but keeps its memory for `attach`."""
        return self._buffers.pop(address // _SPACING).data

    def attach(self, memory: Array, size: int) -> int:
        """The address of a buffer that kernels may only read."""
        constant = Buffer(memory, size, Space.GLOBAL)
        constant.read_only = True
        return self._add(constant)

    def upload(self, target: int, source: Array) -> None:
        self._memory(target, len(source))[...] = source

    def download(self, target: Array, source: int) -> None:
        target[...] = self._memory(source, len(target))

    def copy(self, target: int, source: int, size: int) -> None:
        self._memory(target, size)[...] = self._memory(source, size)

    def fill(self, target: int, element: bytes, elements: int) -> None:
        rows = self._memory(target, elements * len(element)).reshape(elements, len(element))
        rows[...] = np.frombuffer(element, np.uint8)

    def tensor_map(
        self,
        address: int,
        dtype: np.dtype[Any],
        sizes: Sequence[int],
        strides: Sequence[int],
        box: Sequence[int],
        swizzle: int,
        fills_with_nan: bool = False,
    ) -> int:
        """The address of a new `TensorMap`. Raises `ValueError` for one that CUDA refuses."""
        layout = dtype, sizes, strides, box, swizzle, fills_with_nan
        try:
            return self._add(TensorMap(*self._locate(address), *layout))
        except (ValueError, Unsupported) as problem:
            raise ValueError(f"cannot make a tensor map: {problem}") from None

    def run_kernel(
        self,
        kernel: Operation,
        grid: Dim3,
        block: Dim3,
        shared: int,
        arguments: Sequence[int],
        cluster: Dim3 = (1, 1, 1),
    ) -> None:
        """Each argument is an address, or the bits of a number."""
        function, machine = Function(kernel), self._machine
        launch = Launch(
            grid, block, machine.subgroup_size, True, shared, function.cluster or cluster
        )
        try:
            pairs = zip(arguments, function.parameters, strict=True)
            values = [self._value(bits, parameter.type) for bits, parameter in pairs]
            with np.errstate(all="ignore"):
                run_grid(machine, launch, kernel, lambda threads: function.call(threads, values))
        except Unsupported as reason:
            raise SimulationError.at(kernel, str(reason)) from None

    def outcome(self) -> Outcome:
        """Only what the launches have printed and counted."""
        machine = self._machine
        stats = machine.counters and Stats.of(machine.counters)
        return Outcome([], [], {}, "".join(machine.printed), machine.steps, stats)

    @staticmethod
    def check_result(name: str, elements: int, size: int) -> None:
        """Raises `ValueError` for one that is too large, before it takes any memory."""
        if size > MAX_MEMORY_BYTES:
            limit = f"the limit of {MAX_MEMORY_BYTES >> 30} GiB of simulated memory"
            raise ValueError(f"{name} takes {size} bytes, which is past {limit}")
        if elements > MAX_VALUE_ELEMENTS:
            limit = f"the simulator's limit of {MAX_VALUE_ELEMENTS} in a value"
            raise ValueError(f"{name} has {elements} elements, which is past {limit}")

    def _add(self, buffer: Buffer) -> int:
        self._buffers[number := next(self._numbers)] = buffer
        return number * _SPACING + _SPACING // 2

    def _locate(self, address: int) -> tuple[Buffer, int]:
        return self._buffers[address // _SPACING], address % _SPACING - _SPACING // 2

    def _memory(self, address: int, size: int) -> Array:
        buffer, start = self._locate(address)
        return buffer.data[start : start + size]

    def _value(self, bits: int, type: Attribute) -> Value:
        if not isinstance(type, LLVMPointerType):
            return scalar_of(type).from_bits(uniform(bits, np.uint64))
        buffer, start = self._locate(bits)
        return Pointer(buffer, from_index(start))
