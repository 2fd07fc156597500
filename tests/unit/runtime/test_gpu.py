"""Compiled kernels on a real GPU, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from kernel_sources import SCALED, matmul, operands, product, whole_numbers

import xgpu
from xgpu.runtime.cuda.launcher import installed_chip
from xgpu.tools.cli import main

pytestmark = pytest.mark.gpu

TYPES = {
    ("f16", "f32"): (np.float16, np.float32),
    ("bf16", "f32"): (ml_dtypes.bfloat16, np.float32),
    ("f16", "f16"): (np.float16, np.float16),
    ("i8", "i32"): (np.int8, np.int32),
    ("f32", "f32"): (np.float32, np.float32),
}
SIZES = [
    *[(1024, 1024, 512), (257, 129, 65), (1025, 1027, 515), (1, 1, 1)],
    *[(1, 2048, 512), (2048, 8, 512), (16, 24, 2050)],
]


@pytest.fixture
def chip():
    return installed_chip().name


@pytest.mark.parametrize("types", TYPES, ids="-".join)
def test_matmuls(chip, types):
    element, total = TYPES[types]
    dynamic = xgpu.compile(matmul("?", "?", "?", *types), chip)
    for m, n, k in SIZES:
        a, b = whole_numbers(m, k, dtype=element), whole_numbers(k, n, dtype=element)
        for kernel in (xgpu.compile(matmul(m, n, k, *types), chip), dynamic):
            c = np.ones((m, n), total)
            kernel(a, b, c, device="cuda")
            np.testing.assert_array_equal(c, 1 + product(a, b), err_msg=f"{m}x{n}x{k}")


def test_an_epilogue_with_a_scalar(chip):
    a, b, _ = operands(300, 16, 70)
    result = xgpu.compile(SCALED, chip)(a, 0.5, b, device="cuda")
    np.testing.assert_array_equal(result, product(a, b) / 2)


def test_pytorch_tensors_on_a_side_stream(chip):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("needs a build of PyTorch that can use this GPU")
    a, b, c = operands(512, 512, 512)
    kernel = xgpu.compile(matmul(512, 512, 512, "bf16"), chip)
    with torch.cuda.stream(torch.cuda.Stream()):
        x, y, z = (torch.from_numpy(each).cuda() for each in (a, b, c))
        kernel(x.bfloat16(), y.bfloat16(), z)
        np.testing.assert_array_equal(z.cpu().numpy(), c + product(a, b))


def test_cupy_arrays_on_a_side_stream(chip):
    cupy = pytest.importorskip("cupy")
    a, b, c = operands(512, 512, 512)
    kernel = xgpu.compile(matmul(512, 512, 512), chip)
    with cupy.cuda.Stream(non_blocking=True):
        x, y, z = map(cupy.asarray, (a, b, c))
        kernel(x, y, z)
        np.testing.assert_array_equal(z.get(), c + product(a, b))


def test_a_tuned_file_gives_the_same_output(tmp_path, capfd):
    file = tmp_path / "matmul.mlir"
    file.write_text(matmul(64, 64, 64))
    assert main(["run", str(file)]) == 0
    expected = capfd.readouterr().out
    assert main(["tune", str(file)]) == 0
    assert main(["run", str(file), "--device", "cuda"]) == 0
    assert capfd.readouterr().out == expected
