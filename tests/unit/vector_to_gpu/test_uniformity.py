"""The simulator judges what the analysis says of random arithmetic on thread ids."""

import random

import numpy as np
import pytest
from simulation import parse

from xgpu.analysis.uniformity import Uniformity
from xgpu.analysis.value_flow import ValueFlow
from xgpu.simulator import run

STEPS = 40
BLOCKS = 3
NUMBERS = (1, 2, 3, 4, 16, 31, 32, 48, 64, 96)
SOURCES = (
    *("thread_id x", "thread_id y", "global_id x", "lane_id"),
    *("block_id x", "block_dim x", "subgroup_size : index"),
)
CASTS = ("index_cast", "index_castui")
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
DIVISIONS = "divui divsi remui remsi floordivsi"
WIDTHS = {"index": 64, "i32": 32, "i16": 16}


def edges(type):
    """Numbers from which a thread id reaches past an end of the type, signed or unsigned."""
    half = 2 ** (WIDTHS[type] - 1)
    return [half - 64, half - 16, half // 2, -half, -96, -32, -16, -1]


def random_step(rng, name, values, type):
    a, b, c = (rng.choice(values[-8:] if rng.random() < 0.5 else values) for _ in range(3))
    number = rng.choice(NUMBERS)
    k, edge = f"%k{number}", f"%e{rng.randrange(len(edges(type)))}"

    def binary(ops, other):
        return f"{name} = arith.{rng.choice(ops.split())} {a}, {other} : {type}"

    compare = f"{name}_if = arith.cmpi {rng.choice(PREDICATES)}, {c}, {rng.choice([k, b])} : {type}"
    expr = rng.choice(["a floordiv {}", "(a + b) mod {}", "a ceildiv {}", "a - a mod {}"])
    narrow, widen = ("index_cast", CASTS) if type == "index" else ("trunci", ("extsi", "extui"))
    steps = [
        binary("addi subi muli xori ori andi minsi maxsi minui maxui", b),
        binary("addi subi andi ori minui", k),
        binary("addi muli andi xori", edge),
        binary(DIVISIONS, k),
        binary("divui divsi floordivsi", "%k32"),
        f"""{name}_byte = arith.{narrow} {a} : {type} to i8
            {name} = arith.{rng.choice(widen)} {name}_byte : i8 to {type}""",
        binary("muli shli shrsi shrui", f"%k{rng.choice(NUMBERS[:4])}"),
        f"{compare} {name} = arith.select {name}_if, {a}, {b} : {type}",
        f"{compare} {name} = arith.select {name}_if, %k1, %k2 : {type}",
        f"""{name} = scf.for %i = %k1 to %k3 step %k1 iter_args(%x = {a}) -> {type} : {type} {{
            %y = arith.addi %x, {rng.choice([b, "%i", k])} : {type} scf.yield %y : {type} }}""",
    ]
    affine = f"{name} = affine.apply affine_map<(a, b) -> ({expr.format(number)})>({a}, {b})"
    return rng.choice(steps + [affine] * (type == "index"))


def random_kernel(rng, block, stated, type):
    """`stated` has the sizes that the launch gives as constants; `%x` and `%y` are the others."""
    values = ["%n", *(f"%s{number}" for number in range(len(SOURCES)))]
    lines = [f"%k{number} = arith.constant {number} : {type}" for number in NUMBERS]
    lines += [f"%e{n} = arith.constant {edge} : {type}" for n, edge in enumerate(edges(type))]
    cast = "arith.addi {}, %c0 : index" if type == "index" else "arith.index_cast {} : index to {}"
    for name, source in zip(values[1:], SOURCES, strict=True):
        lines += [f"{name}_id = gpu.{source}", f"{name} = {cast.format(name + '_id', type)}"]
    out = f"memref<{STEPS}x{BLOCKS}x{block[1]}x{block[0]}x{type}>"
    for step in range(STEPS):
        lines += [
            random_step(rng, f"%v{step}", values, type),
            f"%at{step} = arith.constant {step} : index",
            f"memref.store %v{step}, %out[%at{step}, %s4_id, %s1_id, %s0_id] : {out}",
        ]
        values.append(f"%v{step}")
    sizes = {"0": 0, "1": 1, "g": BLOCKS, "x": block[0], "y": block[1]}
    constants = " ".join(f"%c{name} = arith.constant {n} : index" for name, n in sizes.items())
    g, x, y = (f"%c{name}" if name in stated else f"%p{name}" for name in "gxy")
    return parse(
        f"""func.func @f(%out: {out}, %n: {type}, %pg: index, %px: index, %py: index) {{ {constants}
          gpu.launch blocks(%bx, %by, %bz) in (%gx = {g}, %gy = %c1, %gz = %c1)
              threads(%tx, %ty, %tz) in (%sx = {x}, %sy = {y}, %sz = %c1) {{
            {" ".join(lines)} gpu.terminator }} return }}"""
    )


def uniform_values(seed, block, stated, type, lanes):
    """How many values are called uniform. It fails if the lanes differ in one."""
    rng = random.Random(seed)
    module = random_kernel(rng, block, stated, type)
    uniformity = Uniformity(ValueFlow(module), lanes)
    zeros = np.zeros((STEPS, BLOCKS, *block[::-1]), f"int{WIDTHS[type]}")
    inputs = [zeros, rng.choice([*NUMBERS, *edges(type)]), BLOCKS, *block]
    subgroups = run(module, inputs, subgroup_size=lanes).arguments[0].reshape(STEPS, -1, lanes)
    stored = [op.operands[0] for op in module.walk() if op.name == "memref.store"]
    uniform = [step for step, value in enumerate(stored) if not uniformity.varies(value)]
    differ = (subgroups != subgroups[..., :1]).any(axis=(1, 2))
    assert [step for step in uniform if differ[step]] == [], seed
    return len(uniform)


SETTINGS = [
    ((32, 1), "gxy", "i16", 32),
    ((64, 2), "xy", "index", 64),
    ((16, 4), "gx", "index", 32),
    ((48, 2), "gxy", "i32", 32),
    ((96, 1), "y", "i32", 32),
    ((48, 2), "", "index", 32),
]


@pytest.mark.slow
@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_what_is_called_uniform_is(setting):
    assert sum(uniform_values(seed, *setting) for seed in range(3)) > STEPS // 2
