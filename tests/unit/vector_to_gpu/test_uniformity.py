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
PREDICATES = ("eq", "ne", "slt", "sge", "ult", "uge")


def random_step(rng, name, values):
    """Each result is a small distance from 0, so nothing overflows or divides by zero."""
    a, b, c = (rng.choice(values[-8:] if rng.random() < 0.5 else values) for _ in range(3))
    number = rng.choice(NUMBERS)
    k = f"%k{number}"

    def binary(ops, other):
        return f"{name} = arith.{rng.choice(ops.split())} {a}, {other} : index"

    compare = f"{name}_if = arith.cmpi {rng.choice(PREDICATES)}, {c}, {k} : index"
    expr = rng.choice(["a floordiv {}", "(a + b) mod {}", "a ceildiv {}", "a - a mod {}"])
    return rng.choice(
        [
            binary("addi subi xori ori andi minsi maxsi", b),
            binary("addi subi andi ori remui floordivsi minui", k),
            binary("floordivsi", "%k32"),
            f"""{name}_byte = arith.index_cast {a} : index to i8
                {name} = arith.{rng.choice(CASTS)} {name}_byte : i8 to index""",
            binary("muli shli shrsi", f"%k{rng.choice(NUMBERS[:4])}"),
            f"{compare} {name} = arith.select {name}_if, {a}, {b} : index",
            f"{name} = affine.apply affine_map<(a, b) -> ({expr.format(number)})>({a}, {b})",
            f"""{name} = scf.for %i = %k1 to %k3 step %k1 iter_args(%x = {a}) -> index {{
                %y = arith.addi %x, {b} : index scf.yield %y : index }}""",
        ]
    )


def random_kernel(rng, block):
    values = ["%n", *(f"%s{number}" for number in range(len(SOURCES)))]
    lines = [f"%k{number} = arith.constant {number} : index" for number in NUMBERS]
    lines += [f"{name} = gpu.{source}" for name, source in zip(values[1:], SOURCES, strict=True)]
    out = f"memref<{STEPS}x{BLOCKS}x{block[1]}x{block[0]}xindex>"
    for step in range(STEPS):
        lines += [
            random_step(rng, f"%v{step}", values),
            f"%at{step} = arith.constant {step} : index",
            f"memref.store %v{step}, %out[%at{step}, %s4, %s1, %s0] : {out}",
        ]
        values.append(f"%v{step}")
    return parse(
        f"""gpu.module @m {{ gpu.func @k(%out: {out}, %n: index) kernel attributes {{
          known_block_size = array<i32: {block[0]}, {block[1]}, 1>,
          known_grid_size = array<i32: {BLOCKS}, 1, 1>}} {{ {" ".join(lines)} gpu.return }} }}"""
    )


def uniform_values(seed, block):
    """How many values are called uniform. It fails if the lanes differ in one."""
    rng = random.Random(seed)
    module = random_kernel(rng, block)
    uniformity = Uniformity(ValueFlow(module), 32)
    zeros = np.zeros((STEPS, BLOCKS, *block[::-1]), np.int64)
    subgroups = run(module, [zeros, rng.choice(NUMBERS)]).arguments[0].reshape(STEPS, -1, 32)
    stored = [op.operands[0] for op in module.walk() if op.name == "memref.store"]
    uniform = [step for step, value in enumerate(stored) if not uniformity.varies(value)]
    assert [step for step in uniform if np.ptp(subgroups[step], axis=1).any()] == [], seed
    return len(uniform)


@pytest.mark.parametrize("block", [(32, 1), (64, 2), (16, 4), (48, 2)], ids=str)
def test_what_is_called_uniform_is(block):
    assert sum(uniform_values(seed, block) for seed in range(4)) > STEPS // 2
