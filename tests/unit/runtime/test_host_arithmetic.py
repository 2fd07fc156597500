"""The host's arithmetic, against the simulator's."""

import numpy as np
import pytest
from scalar_forms import forms
from xdsl.dialects.builtin import bf16, f32, f64

import xgpu
from xgpu import simulator
from xgpu.host.arithmetic import SCALAR_OPS, evaluate
from xgpu.host.scalars import as_type, to_bytes
from xgpu.runtime.typed_arrays import dtype_of


@pytest.mark.parametrize("form", list(forms()), ids=lambda form: form.text)
def test_an_op_agrees_with_the_simulator(form):
    module = xgpu.parse(form.function("@f"))
    op = next(op for op in module.walk() if op.name in SCALAR_OPS)
    for numbers in form.inputs:
        if form.name == "clampf" and not numbers[1] <= numbers[2]:
            continue
        expected = [str(each[()]) for each in simulator.run(module, numbers).results]
        results = evaluate(op, list(map(as_type, numbers, op.operand_types)))
        pairs = zip(results, op.result_types, strict=True)
        found = [np.frombuffer(to_bytes(x, type), dtype_of(type))[0] for x, type in pairs]
        assert list(map(str, found)) == expected, numbers


def test_the_host_has_all_of_arith_and_math():
    ops = (op for name in ("arith", "math") for op in xgpu.context().get_dialect(name).operations)
    names = {op.name for op in ops if "scaling" not in op.name}  # Those are only read and printed.
    assert names - set(SCALAR_OPS) == {"arith.constant", "arith.select"}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("type", "precision"), [(bf16, 8), (f32, 24), (f64, 53)])
def test_a_wide_integer_is_rounded_once(type, precision, sign):
    unit = 2 ** (61 - precision)
    for excess, rounded in [(unit // 2 - 1, 0), (unit // 2, 0), (unit // 2 + 1, unit)]:
        assert as_type(sign * (2**60 + excess), type) == sign * (2**60 + rounded)
