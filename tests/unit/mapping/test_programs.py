"""Programs from mlir-opt's tiling run on matrix units, and give NumPy's result."""

import re
from pathlib import Path

import numpy as np
import pytest

import xgpu
from xgpu.xdsl_extras.diagnostics import collect_diagnostics

PROGRAMS = Path(__file__).parent / "programs"


@pytest.mark.parametrize(
    ("name", "chip"),
    [
        ("bufferized", "gfx942"),
        ("outlined", "sm_80"),
        ("padded_temporaries", "sm_80"),
        ("private_tiles", "gfx942"),
        ("promoted_edges", "sm_80"),
    ],
)
def test_the_product_is_right(name, chip):
    text, rng = (PROGRAMS / f"{name}.mlir").read_text(), np.random.default_rng(0)
    types = re.findall(r"memref<(\d+)x(\d+)x(f\d+)>", re.search(r"@main\(.*?\)", text)[0])
    a, b, c = (rng.integers(-2, 3, (int(m), int(n))).astype(f"float{t[1:]}") for m, n, t in types)
    wanted = c + a.astype(np.float32) @ b
    with collect_diagnostics() as remarks:
        kernel = xgpu.compile(text, chip=chip, entry="main")
    assert remarks == []
    assert re.search(r"nvvm\.mma\.sync|rocdl\.mfma", xgpu.to_mlir(kernel.module))
    kernel(a, b, c)
    np.testing.assert_array_equal(c, wanted)
