"""`xgpu.compile` and its kernel, on the simulator."""

import subprocess
import sys

import numpy as np
import pytest
from kernel_sources import SCALED, STRIDED, matmul, operands, product

import xgpu


@pytest.fixture(scope="module")
def kernel():
    return xgpu.compile(matmul(), chip="sm_80")


@pytest.fixture(scope="module")
def scaled():
    return xgpu.compile(SCALED, chip="sm_80")


def test_importing_xgpu_loads_nothing_else():
    code = "import sys, xgpu; print(*(m for m in sys.modules if m.startswith(('xgpu.', 'numpy'))))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


@pytest.mark.parametrize(("chip", "instruction"), [("sm_80", "mma.sync"), ("gfx942", "v_mfma")])
def test_a_memref_is_written_in_place(chip, instruction):
    module = xgpu.parse(matmul())
    before = module.clone()
    kernel = xgpu.compile(module, chip=chip)
    a, b, c = operands()
    expected = c + product(a, b)
    assert kernel(a, b, c) is None
    np.testing.assert_array_equal(c, expected)
    assert module.is_structurally_equivalent(before)
    assert (kernel.name, kernel.chip) == ("matmul", chip)
    assert instruction in kernel.assembly
    assert kernel.launch_shape(a, b, c) == (kernel.grid, kernel.block, ())


@pytest.mark.parametrize("chip", ["sm_80", "gfx942"])
def test_an_odd_name_stays_a_name_in_a_nested_module(chip):
    function = matmul().replace("@matmul", r'@"a \"é@"')
    kernel = xgpu.compile(f"module {{ module @inner {{ {function} }} }}", chip)
    assert kernel.name == "_$a$20$22$C3$A9$40"
    assert kernel.name in kernel.assembly
    a, b, c = operands()
    expected = c + product(a, b)
    kernel(a, b, c)
    np.testing.assert_array_equal(c, expected)


def test_a_tensor_is_returned_or_written_to_a_given_array(scaled):
    a, b, out = operands(5, 16, 7)
    np.testing.assert_array_equal(scaled(a, 0.5, b), product(a, b) / 2)
    assert scaled(a, np.float32(2), b, out) is out
    np.testing.assert_array_equal(out, product(a, b) * 2)


def test_dynamic_sizes_set_the_launch(scaled):
    a, b, _ = operands(5, 16, 7)
    small, large = (scaled.launch_shape(each, 1, b) for each in (a, np.zeros((5000, 7), a.dtype)))
    assert small.extents == (5, 7, 7, 5)
    assert np.prod(small.grid) == 1 < np.prod(large.grid)
    with pytest.raises(ValueError, match="launch_shape"):
        _ = scaled.grid


@pytest.mark.parametrize(("m", "k"), [(0, 7), (5, 0)])
def test_empty_arrays(scaled, m, k):
    a, b, _ = operands(m, 16, k)
    np.testing.assert_array_equal(scaled(a, 1, b), np.zeros((m, 16), np.float32), strict=True)


def test_a_strided_memref_takes_a_view_and_leaves_its_gaps():
    a, b, c = operands()
    whole = np.full((32, 24), 7, np.float32)
    whole[:, 4:20] = c
    xgpu.compile(STRIDED, "sm_80")(a, b, whole[:, 4:20])
    expected = np.pad(c + product(a, b), [(0, 0), (4, 4)], constant_values=7)
    np.testing.assert_array_equal(whole, expected)


def shifted(array):
    return np.append(array, array.dtype.type(0))[1:].reshape(array.shape)


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda a, b, c: (a, b), TypeError, "matmul takes 3 arguments, not 2"),
        (lambda a, b, c: (a, b, c.tolist()), TypeError, "argument 2 must be a NumPy array"),
        (lambda a, b, c: (a, b.view("i2"), c), TypeError, "argument 1 .* float16, not int16"),
        (lambda a, b, c: (a.astype(">f2"), b, c), TypeError, "argument 0 .* float16, not >f2"),
        (lambda a, b, c: (a[:8], b, c), ValueError, "argument 0"),
        (lambda a, b, c: (a.ravel(), b, c), ValueError, "argument 0"),
        (lambda a, b, c: (a, np.asfortranarray(b), c), ValueError, r"strides \(32, 2\)"),
        (lambda a, b, c: (a[::-1], b, c), ValueError, "argument 0 must have the strides"),
        (lambda a, b, c: (shifted(a), b, c), ValueError, "argument 0 must be aligned to 16"),
        (lambda a, b, c: (a, b, read_only(c)), ValueError, "argument 2 .* read-only"),
        (
            lambda a, b, c: (a, c.view("f2").reshape(-1, 16)[8:56], c),
            ValueError,
            "argument 2 is written by the kernel, so it must not overlap argument 1",
        ),
    ],
)
def test_bad_arguments_are_refused(kernel, change, error, message):
    with pytest.raises(error, match=message):
        kernel(*change(*operands()))


def test_inputs_may_be_shared_and_read_only():
    a, _, c = operands(16, 16, 16)
    expected = c + product(a, a)
    xgpu.compile(matmul(16, 16, 16), "sm_80")(read_only(a), a, c)
    np.testing.assert_array_equal(c, expected)


def test_bad_scalars_extents_and_options_are_refused(scaled):
    a, b, _ = operands(5, 16, 7)
    with pytest.raises(TypeError, match="argument 1 must be a number, but is a str"):
        scaled(a, "2", b)
    with pytest.raises(ValueError, match="argument 2"):
        scaled(a, 1, b[:6])
    with pytest.raises(ValueError, match="'simulator' or 'cuda', not 'gpu'"):
        scaled(a, 1, b, device="gpu")
    with pytest.raises(TypeError, match="a stream is only for arrays on the GPU"):
        scaled(a, 1, b, stream=5)


def test_bad_input_to_compile():
    with pytest.raises(ValueError, match="unknown chip 'h100'"):
        xgpu.compile(matmul(), "h100")
    with pytest.raises(xgpu.LocatedError, match="<input>:2:"):
        xgpu.compile(matmul().replace("48x16", "40x16"), "sm_80")


def test_compile_takes_bytes_and_paths(tmp_path):
    assert xgpu.compile(matmul().encode(), "sm_80").name == "matmul"
    (file := tmp_path / "a b.mlir").write_text(matmul(), "utf-8-sig", newline="\r\n")
    assert xgpu.compile(file, "sm_80").name == "matmul"
    file.write_text("\n  nonsense")
    with pytest.raises(xgpu.LocatedError, match=r"a b\.mlir:2:3: error"):
        xgpu.compile(file, "sm_80")
    with pytest.raises(FileNotFoundError):
        xgpu.compile(tmp_path / "missing.mlir", "sm_80")
    with pytest.raises(TypeError, match="a ModuleOp, its text or a Path, not a list"):
        xgpu.compile([], "sm_80")
