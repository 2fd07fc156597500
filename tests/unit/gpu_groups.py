"""A group for the GPU benchmark, in which most contenders fail."""

import os
import time

import numpy as np
from gpu_cases import Case, Contender, compiled, random, row_error

ADD = """func.func @f(%a: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %b = arith.addf %a, %a : tensor<4x8xf32>
  return %b : tensor<4x8xf32>
}"""


def _doing(name, action):
    return Contender(name, lambda: lambda *_: action(), uses_torch=False)


def _case(name, *contenders, inputs=lambda: [random((4, 8), np.float32, 0)]):
    def judge(a):
        return lambda found: row_error(found, 2 * a)

    return Case(name, 32, inputs, ((4, 8), np.float32), judge, 1e-6, contenders)


def troubled(quick):
    right = compiled(ADD)
    return [
        _case(
            "first",
            compiled(ADD.replace("addf", "mulf"), "wrong"),
            right,
            _doing("idle", lambda: None),
            _doing("raises", lambda: 1 / 0),
            _doing("crashes", lambda: os._exit(7)),
            right._replace(variant="again"),
        ),
        _case("no inputs", right, inputs=lambda: [][0]),
        _case("last", right),
    ]


def hanging(quick):
    return [_case(name, _doing("hangs", lambda: time.sleep(60))) for name in ("first", "second")]
