"""Writes a compiled program as one C file on CUDA's driver API.

The file does what `host/` and `runtime/` do in Python. `functions` translates the host function,
whose ops record steps. The `.c` files here are copied in, and plan the arena and run those steps.
"""

from collections import defaultdict
from importlib.resources import files
from itertools import count

from xdsl.dialects.builtin import MemRefType, SymbolRefAttr, TensorType

from xgpu.hardware.tensor_maps import MAX_CLUSTER_BLOCKS
from xgpu.host.constants import constant_of
from xgpu.host.parameters import Part
from xgpu.host.program import Program, host_functions, host_ops
from xgpu.host.schedule import NARROW_ELEMENTS, largest_grid
from xgpu.targets.c import functions
from xgpu.targets.c.entry import Entry
from xgpu.targets.c.scalars import format_definitions
from xgpu.targets.c.text import data_string, long_string, string
from xgpu.targets.c.writer import Symbols
from xgpu.targets.names import assembly_name
from xgpu.targets.ptx import to_ptx
from xgpu.xdsl_extras.constants import integer_constant

_HEADING = """/* Written by xgpu for {chip}. Compile it as C11, and link it with -lcuda -lm.
 * For its declarations alone, define XGPU_DECLARATIONS_ONLY and include it. */
"""
_RUNTIME = ("call.c", "numbers.c", "views.c", "arena.c", "device.c", "steps.c", "tensor_maps.c")


def to_c(program: Program) -> str:
    """For an NVIDIA chip."""
    called, entry = host_functions(program.function), Entry(program)
    symbols = Symbols(program, dict(zip(called, count())), dict(zip(program.kernels, count())))
    definitions = [functions.definition(each, symbols) for each in called]
    ptx = to_ptx(program.module) if program.kernels else ""
    return "\n".join(
        [
            _HEADING.format(chip=program.chip.name),
            _copied("status.h"),
            '#ifdef __cplusplus\nextern "C" {\n#endif\n',
            entry.declarations(),
            "#ifdef __cplusplus\n}\n#endif\n\n#ifndef XGPU_DECLARATIONS_ONLY\n",
            _copied("tables.h"),
            _settings(symbols),
            f"static const char ptx[] =\n{long_string(ptx)};\n",
            _kernel_table(program),
            _constant_table(symbols),
            *map(_copied, _RUNTIME),
            "/* ---- The host function. */\n",
            format_definitions(),
            "".join(f"{functions.heading(each, symbols)};\n" for each in called),
            *definitions,
            entry.definitions(),
            "#endif\n",
        ]
    )


def _copied(name: str) -> str:
    return files(__name__).joinpath(name).read_text()


def _settings(symbols: Symbols) -> str:
    program, chip = symbols.program, symbols.program.chip
    types = [
        *program.argument_types,
        *(x for op in host_ops(program.function) for x in op.result_types),
    ]
    ranks = (x.get_num_dims() for x in types if isinstance(x, MemRefType | TensorType))
    block = chip.max_threads, chip.max_threads, chip.max_block_depth
    maps = (sum(x.part is Part.TENSOR_MAP for x in k.parameters) for k in program.kernels.values())
    settings = {
        "KERNELS": len(symbols.kernels),
        "CONSTANTS": len(symbols.constants),
        "MAX_RANK": max([1, *ranks]),
        "INDEX_BITS": program.index_bitwidth,
        "NARROW_ELEMENTS": NARROW_ELEMENTS,
        "LAUNCH_LIMITS": _braced(*largest_grid(chip, block), *block),
        "MAX_CLUSTER": MAX_CLUSTER_BLOCKS,
        "HAS_CLUSTERS": int(any(op.clusterSizeX is not None for op in program.launch_ops)),
        "TENSOR_MAPS": max(maps, default=0),
    }
    return "".join(f"#define {name} {value}\n" for name, value in settings.items())


def _kernel_table(program: Program) -> str:
    chip, asked = program.chip, defaultdict[SymbolRefAttr, int](int)
    for launch in program.launch_ops:
        if launch.dynamicSharedMemorySize is not None:
            size = integer_constant(launch.dynamicSharedMemorySize)
            most = chip.shared_memory_bytes if size is None else size
            asked[launch.kernel] = max(asked[launch.kernel], most)
    rows = [
        _braced(
            string(assembly_name(kernel.name, chip.vendor)),
            min(asked[symbol], chip.shared_memory_bytes - kernel.static_shared_bytes),
            _braced(
                *(n for x in (kernel.grid, kernel.block, kernel.cluster) for n in x or [0] * 3)
            ),
        )
        for symbol, kernel in program.kernels.items()
    ]
    return _table("kernel_t kernels", [*rows, "{NULL, 0, {0}}"])


def _constant_table(symbols: Symbols) -> str:
    rows = [
        _braced(data_string(each.pattern).lstrip(), len(each.pattern), each.size)
        for each in map(constant_of, symbols.constants)
    ]
    return _table("constant_t constants", [*rows, "{NULL, 0, 0}"])


def _table(name: str, rows: list[str]) -> str:
    return "".join([f"static const {name}[] = {{\n", *(f"  {row},\n" for row in rows), "};\n"])


def _braced(*items: object) -> str:
    return f"{{{', '.join(map(str, items))}}}"
