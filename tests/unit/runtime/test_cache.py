"""The disk cache: what a hit gives, what makes a miss, and what keeps the folder sound."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.builtin import StringAttr

import xgpu
from xgpu.cache import keys, store
from xgpu.cache.records import from_json
from xgpu.cache.snapshots import Places, restored, snapshot
from xgpu.cache.store import Store
from xgpu.conversions import compilation
from xgpu.conversions.distribution.ops import REGISTERED
from xgpu.host.planner import Planner
from xgpu.targets import ptx
from xgpu.tools.cli import main

ROOT = Path(__file__).parents[3]
KEY = "a" * 64

# Adds the weights to the first `count` elements. The loop's mark draws a remark.
SOURCE = """memref.global constant @weights : memref<4xf32> = dense_resource<blob>
func.func @add(%x: memref<?xf32>, %count: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %size = memref.dim %x, %c0 : memref<?xf32>
  %fits = arith.cmpi ule, %count, %size : index
  cf.assert %fits, "too many"
  %weights = memref.get_global @weights : memref<4xf32>
  gpu.launch blocks(%i, %j, %k) in (%l = %count, %m = %c1, %n = %c1)
      threads(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) {
    scf.for %turn = %c0 to %count step %count {
      %w = vector.load %weights[%i] : memref<4xf32>, vector<1xf32>
      %old = vector.load %x[%i] : memref<?xf32>, vector<1xf32>
      %new = arith.addf %old, %w : vector<1xf32>
      vector.store %new, %x[%i] : memref<?xf32>, vector<1xf32>
    } {xgpu.stages = 2}
    gpu.terminator
  }
  return
}
{-# dialect_resources: { builtin: { blob: "0x040000000000803F000000400000404000008040" } } #-}
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XGPU_CACHE", str(tmp_path / "cache"))
    for name in list(REGISTERED):  # Another test's rule would turn the cache off.
        monkeypatch.delitem(REGISTERED, name)
    return tmp_path / "cache"


@pytest.fixture
def work(folder, monkeypatch):
    """What has been compiled, assembled and planned."""
    done = []

    def spy(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *x, **y: done.append(name) or original(*x, **y))

    spy(compilation, "compile_kernel")
    spy(ptx, "to_ptx")
    spy(Planner, "plan")
    return done


def added(kernel, size=4, count=3):
    kernel(x := np.zeros(size, np.float32), count)
    return x.tolist()


@pytest.mark.parametrize("form", [str, xgpu.parse])
def test_a_hit_does_no_work_and_cannot_be_told_from_a_miss(work, form):
    def observe():
        with xgpu.collect_diagnostics() as remarks:
            kernel = xgpu.compile(form(SOURCE), "sm_80")
        seen = added(kernel), kernel.assembly, kernel.explanation, list(map(str, remarks))
        return kernel, seen

    _, cold = observe()
    assert cold[0] == [1, 2, 3, 0]
    assert cold[3][0].startswith("<input>:11:5: remark: the loop is not pipelined")
    work.clear()
    kernel, cached = observe()
    assert (cached, work) == (cold, [])
    assert (added(kernel, count=2), added(kernel, size=3)) == ([1, 2, 0, 0], [1, 2, 3])
    assert set(work) == {"plan"}
    with pytest.raises(ValueError, match=r"<input>:7:3: error: too many\n  cf.assert"):
        added(kernel, count=5)


def test_all_that_changes_the_result_makes_a_miss(work, monkeypatch):
    def is_compiled(source=SOURCE, chip="sm_80", **options):
        work.clear()
        xgpu.compile(source, chip, **options)
        return "compile_kernel" in work

    other_weights, edited = SOURCE.replace("803F", "0000"), xgpu.parse(SOURCE)
    edited.body.ops.last.sym_name = StringAttr("other")
    assert [is_compiled(), is_compiled()] == [True, False]
    assert is_compiled(chip="sm_86")
    assert all(is_compiled(**x) for x in ({"allow_tf32": True}, {"index_bitwidth": 64}))
    assert all(map(is_compiled, [other_weights, *map(xgpu.parse, (SOURCE, other_weights)), edited]))
    with monkeypatch.context() as patch:
        patch.setitem(REGISTERED, "my.op", None)
        assert is_compiled()
    monkeypatch.setattr(keys, "compiler_digest", lambda: b"another compiler")
    assert is_compiled()


def test_the_key_covers_the_source_files_and_llvm(tmp_path, monkeypatch):
    def digest():
        return keys.compiler_digest.__wrapped__()

    monkeypatch.setattr(keys, "files", lambda _: tmp_path)
    (tmp_path / "passes").mkdir()
    (file := tmp_path / "passes/tiling.py").write_text("TILE = 128")
    digests = [digest()]
    (tmp_path / "passes/notes.txt").write_text("It is no source.")
    assert digest() == digests[0]
    file.write_text("TILE = 256")
    digests.append(digest())
    monkeypatch.setattr(keys, "version", lambda name: "99" if name == "llvmlite" else "0.75.0")
    assert len({*digests, digest()}) == 3


def test_damaged_entries_are_made_again(work, folder):
    assert xgpu.compile(SOURCE, "sm_80").assembly
    files = sorted(folder.iterdir())
    first, second = (file.read_bytes() for file in files)
    for contents in (second, first), (first[:-1], b""), (first[:-1] + b"?", second + b"?"):
        for file, content in zip(files, contents, strict=True):
            file.write_bytes(content)
        work.clear()
        assert ".entry add" in xgpu.compile(SOURCE, "sm_80").assembly
        assert {"compile_kernel", "to_ptx"} <= set(work)
        assert [file.read_bytes() for file in files] == [first, second]


def test_an_entry_names_only_known_records():
    with pytest.raises(KeyError, match="eval"):
        from_json(b'{"eval": ["1"]}', {})


def test_a_folder_that_cannot_be_written_is_no_error(folder):
    folder.write_text("a file")
    assert added(xgpu.compile(SOURCE, "sm_80")) == [1, 2, 3, 0]


@pytest.mark.skipif(sys.platform != "linux", reason="other platforms have other folders")
@pytest.mark.parametrize(
    ("setting", "xdg", "expected"),
    [
        ("", "/xdg", "/xdg/xgpu"),
        ("", "relative", "/home/me/.cache/xgpu"),
        ("~/kernels", "/xdg", "/home/me/kernels"),
        ("OFF", "/xdg", None),
        ("0", "/xdg", None),
    ],
)
def test_one_variable_moves_it_or_turns_it_off(monkeypatch, setting, xdg, expected):
    for name, value in {"XGPU_CACHE": setting, "XDG_CACHE_HOME": xdg, "HOME": "/home/me"}.items():
        monkeypatch.setenv(name, value)
    assert Store.of_user() == (expected and Store(Path(expected)))


@pytest.mark.parametrize(("limit", "value"), [("MAX_ENTRIES", 3), ("MAX_BYTES", 3500)])
def test_the_entries_used_longest_ago_are_dropped(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(store, limit, value)
    cache, names = Store(tmp_path), [each * 64 for each in "0123"]
    (tmp_path / "thesis.tex").write_bytes(bytes(9000))
    for age, name in enumerate(names[:3]):
        cache.write(name, {"data": os.urandom(1000)})
        os.utime(tmp_path / f"{name}.xgpu", (age, age))
    assert cache.read(names[0])
    cache.write(names[3], {"data": os.urandom(1000)})
    assert sorted(each.stem[0] for each in tmp_path.iterdir()) == ["0", "2", "3", "t"]


def test_a_reader_never_sees_a_write_that_is_under_way(tmp_path):
    cache, contents = Store(tmp_path), [os.urandom(100_000) for _ in range(4)]

    def write_and_read(content):
        cache.write(KEY, {"data": content})
        return cache.read(KEY)["data"]

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(write_and_read, contents * 10)) <= set(contents)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize(
    "file", sorted(ROOT.glob("tests/unit/stored/*.mlir")), ids=lambda file: file.stem
)
def test_a_snapshot_keeps_all_of_a_module(file):
    module, places = xgpu.parse(file.read_text(), file.name), Places()
    copy = restored(snapshot(module, places), places)
    assert xgpu.to_mlir(copy, debuginfo=True) == xgpu.to_mlir(module, debuginfo=True)


def test_the_command_uses_it_unless_it_prints_each_pass(work, tmp_path, capfd):
    (file := tmp_path / "add.mlir").write_text(SOURCE)

    def outputs(*options):
        work.clear()
        assert main(["compile", str(file), "--chip", "sm_80", "--explain", *options]) == 0
        return capfd.readouterr()

    assert (outputs(), outputs("--emit", "c")) == (outputs(), outputs("--emit", "c"))
    assert "compile_kernel" not in work
    assert "IR Dump After" in outputs("--print-after-all").err


START = """import sys, numpy as np, xgpu
kernel = xgpu.compile(open(sys.argv[1]).read(), "sm_80")
x, w = np.ones((48, 64), np.float16), np.ones((64, 64), np.float16)
print(len(kernel.assembly), kernel.launches(x, w), "xdsl.ir" in sys.modules)
"""


@pytest.mark.slow
def test_another_process_starts_without_xdsl_until_a_source_file_changes(folder, tmp_path):
    def start():
        command = [sys.executable, "-c", START, ROOT / "examples/two_kernels.mlir"]
        return subprocess.check_output(command, cwd=tmp_path, text=True).rsplit(maxsplit=1)

    shutil.copytree(ROOT / "xgpu", tmp_path / "xgpu")
    cold, cached = start(), start()
    assert (cached[0], cold[1], cached[1]) == (cold[0], "True", "False")
    with (tmp_path / "xgpu/hardware/tiling.py").open("a") as file:
        file.write("# An edit.\n")
    assert start() == cold
