"""`xgpu run` on .npz files."""

import zipfile
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from xgpu.tools.cli import main
from xgpu.tools.npy import npy_bytes

# x = x - scale * y, which also returns the old first element.
SOURCE = """func.func @main(%x: memref<2xT>, %scale: T, %y: memref<2xT>) -> T {
  %c0 = arith.constant 0 : index
  %first = memref.load %x[%c0] : memref<2xT>
  affine.for %i = 0 to 2 {
    %a = affine.load %x[%i] : memref<2xT>
    %b = affine.load %y[%i] : memref<2xT>
    %scaled = arith.mulf %scale, %b : T
    %new = arith.subf %a, %scaled : T
    affine.store %new, %x[%i] : memref<2xT>
  }
  return %first : T
}"""
X, SCALE, Y = np.float32([8, 6]), np.float32(2), np.float32([1, 2])


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*inputs, element="f32", status=0):
        Path("in.mlir").write_text(SOURCE.replace("T", element))
        options = [f"--input={each}" for each in inputs]
        assert main(["run", "in.mlir", *options, "--output", "new/out.npz"]) == status
        return capfd.readouterr().err if status else dict(np.load("new/out.npz"))

    return run


@pytest.mark.parametrize(
    ("arrays", "others"),
    [
        ({"arr_0": X, "arr_1": SCALE, "arr_2": Y}, []),
        ({"in10": Y, "in9": SCALE, "in1": X, "arg0": Y, "out0": SCALE}, []),
        ({"y": Y, "x": X}, [2]),
        ({"arg2": Y, "arg0": X, "result0": SCALE}, [2]),
        ({"weights": X, "factor": SCALE, "bias": Y}, []),
    ],
    ids=lambda value: " ".join(map(str, value)),
)
@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_placed_by_name_number_or_order(run, save, arrays, others):
    save("in.npz", **arrays)
    found = {name: array.tolist() for name, array in run("in.npz", *others).items()}
    assert found == {"arg0": [6, 2], "arg2": [1, 2], "result0": 8}


@pytest.mark.parametrize(
    ("element", "dtype"), [("bf16", ml_dtypes.bfloat16), ("f8E5M2", ml_dtypes.float8_e5m2)]
)
def test_narrow_floats_go_round(run, element, dtype):
    np.savez("in.npz", *(each.astype(dtype) for each in (X, SCALE, Y)))
    run("in.npz", element=element)
    assert run("new/out.npz", 2, element=element)["arg0"].view(dtype).tolist() == [4, -2]


def test_a_zipped_folder_is_read(run):
    with zipfile.ZipFile("in.zip", "w") as archive:
        archive.mkdir("inputs")
        archive.writestr("inputs/y.npy", npy_bytes(Y))
        archive.writestr("inputs/x.npy", npy_bytes(X))
        archive.writestr("__MACOSX/inputs/._x.npy", "resource fork")
    assert run("in.zip", 2)["arg0"].tolist() == [6, 2]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({}, "'in.npz' holds no .npy file"),
        ({"arg0": X, "arg2": Y}, "argument 2 is given, but argument 1 is missing"),
        ({"w": Y, "arr_0": X}, "the order of 'w', 'arr_0' in 'in.npz' is unclear"),
        ({"x": np.array([None])}, "cannot read 'in.npz': not a .npz file of numbers"),
    ],
)
def test_unclear_files_are_refused(run, arrays, message):
    np.savez("in.npz", **arrays)
    assert message in run("in.npz", status=1)
    assert not Path("new").exists()


def test_damaged_and_repeated_files_are_refused(run):
    np.savez_compressed("in.npz", x=X)
    assert "argument 0 is given twice" in run("in.npz", "in.npz", status=1)
    whole = Path("in.npz").read_bytes()
    for damaged in whole[:-30], whole[:70] + bytes(8) + whole[78:]:
        Path("in.npz").write_bytes(damaged)
        assert "cannot read 'in.npz': not a .npz file" in run("in.npz", status=1)
