"""Helpers for tests that run IR on the simulator."""

import xgpu
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.verification.verifier import verify

WORKGROUP = "#gpu.address_space<workgroup>"

CONSTANTS = " ".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 3, 4, 8, 16, 32, 63))


def parse(text):
    module = parse_module(xgpu.context(allow_unregistered=True), text, "test.mlir")
    verify(module)
    return module


def function(parameters, body, returns="", preamble=""):
    """A module with @f. Its body starts on line 2, and has %c0, %c1 and so on."""
    types = returns.partition(":")[2]
    return parse(
        f"{preamble} func.func @f({parameters}) -> ({types}) {{ {CONSTANTS}\n"
        f"{body}\nreturn {returns}\n}}"
    )


def kernel(parameters, body, shared="64xf32", globals=""):
    """A module with the kernel @k. Its body also has %shared, %t (thread) and %b (block)."""
    return parse(
        f"gpu.module @m {{ {globals} gpu.func @k({parameters}) "
        f"workgroup(%shared: memref<{shared}, {WORKGROUP}>) kernel {{ {CONSTANTS} "
        f"%t = gpu.thread_id x %b = gpu.block_id x\n{body}\ngpu.return\n}} }}"
    )


def contract(result, operands, types, maps="(m, k);(k, n);(m, n)", kind="add"):
    indexing = ", ".join(f"affine_map<(m, n, k) -> {each}>" for each in maps.split(";"))
    return (
        f"{result} = vector.contract {{indexing_maps = [{indexing}], kind = #vector.kind<{kind}>, "
        f'iterator_types = ["parallel", "parallel", "reduction"]}} {operands} : {types}'
    )


def on_vectors(element, body, result=None):
    vector = f"vector<256x{element}>"
    returned = f"vector<256x{result or element}>"
    body = body.replace("$T", vector).replace("$", "vector<256x")
    return function(f"%a: {vector}, %b: {vector}, %c: {vector}", body, f"%r : {returned}")
