"""Kernels in which each lane computes its row of a result from its rows of some arrays."""

import re

import numpy as np
from kernel_programs import SHARED, lowered, module

from xgpu.simulator import run

_TYPES = {
    "bfloat16": "bf16",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
    "float8_e4m3fnuz": "f8E4M3FNUZ",
    "float8_e5m2fnuz": "f8E5M2FNUZ",
}


def element_of(array):
    name = array.dtype.name
    return _TYPES.get(name) or re.sub("loat|nt", "", name)


def row_type(array):
    return f"vector<{array.shape[1]}x{element_of(array)}>" if array.ndim > 1 else element_of(array)


def buffer_type(array):
    return f"memref<{'x'.join(map(str, array.shape))}x{element_of(array)}>"


def lane_kernel(body, result, buffers=None, **rows):
    """`body` makes %y from a value for each of the `rows`, %lane, %l (an i32) and the `buffers`.

    `!x` is the type of %x. `%lds` is 1024 bytes of workgroup memory, of the type `!lds`.
    """
    buffers = buffers or {}

    def access(name, array):
        where = f"%{name}s[%lane{', %c0' * (array.ndim - 1)}] : {buffer_type(array)}"
        return ("vector", f"{where}, {row_type(array)}") if array.ndim > 1 else ("memref", where)

    arrays = {**{f"{name}s": x for name, x in {"y": result, **rows}.items()}, **buffers}
    parameters = ", ".join(f"%{name}: {buffer_type(x)}" for name, x in arrays.items())
    loads = ["%{} = {}.load {}".format(name, *access(name, x)) for name, x in rows.items()]
    types = {name: row_type(x) for name, x in {"y": result, **rows}.items()}
    types |= {name: buffer_type(x) for name, x in buffers.items()}
    types["lds"] = f"memref<1024xi8, {SHARED}>"
    text = module(
        [
            f"""gpu.func @k({parameters}) workgroup(%lds: !lds) kernel
                attributes {{known_block_size = array<i32: {len(result)}, 1, 1>}} {{
              %c0 = arith.constant 0 : index
              %lane = gpu.thread_id x
              %l = arith.index_cast %lane : index to i32
              {" ".join(loads)}
              {body}
              {"{}.store %y, {}".format(*access("y", result))}
              gpu.return
            }}"""
        ]
    )
    aliases = "".join(f"!{name} = {type}\n" for name, type in types.items())
    return aliases + text, [np.zeros_like(result), *list(arrays.values())[1:]]


def simulated(text, inputs, lanes, passes=""):
    """The arguments afterwards, of which the result is the first."""
    return run(lowered(text, passes), inputs, subgroup_size=lanes).arguments
