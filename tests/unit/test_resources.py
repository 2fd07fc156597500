"""`dense_resource` values, whose data lies outside the module, and files that are mostly data."""

import gc
import io

import numpy as np
import pytest
from xdsl.dialects.builtin import DenseResourceAttr

import xgpu
from xgpu.simulator import run
from xgpu.xdsl_extras import limits
from xgpu.xdsl_extras.resources import MissingData, dense_elements


def source(type, digits, key="w"):
    blob = f'{{-# dialect_resources: {{ builtin: {{ w: "0x04000000{digits}" }} }} #-}}'
    return f"""func.func @f() -> {type} {{
      %w = arith.constant dense_resource<{key}> : {type}
      return %w : {type}
    }}\n{blob}"""


@pytest.mark.parametrize(
    ("type", "digits", "expected"),
    [
        ("3xi1", "010001", [True, False, True]),
        ("3xi4", "070F08", [7, -1, -8]),
        ("2xui4", "0FF1", [15, 1]),
        ("2xi12", "FF0FFF07", [-1, 2047]),
        ("2xbf16", "803F20C0", [1, -2.5]),
        ("2xf8E4M3FN", "38C2", [1, -2.5]),
        ("2xf16", "003C003C", [1, 1]),
        ("0xf32", "", []),
    ],
)
def test_a_resource_has_the_elements_of_its_blob(type, digits, expected):
    assert run(xgpu.parse(source(f"tensor<{type}>", digits))).results[0].tolist() == expected


@pytest.mark.slow
def test_a_blob_lives_as_long_as_any_copy_of_its_module_and_is_printed_with_it():
    copy = xgpu.parse(source("tensor<2xi8>", "0102")).clone()
    other = xgpu.parse(source("tensor<2xi8>", "0304"))
    gc.collect()
    for module, expected in ((xgpu.parse(xgpu.to_mlir(copy)), [1, 2]), (other, [3, 4])):
        np.testing.assert_array_equal(run(module).results[0], expected)
    value = next(op.value for op in copy.walk() if op.name == "arith.constant")
    namesake = DenseResourceAttr.from_params("".join(value.resource_handle.data), value.type)
    assert dense_elements(namesake).get_values() == (1, 2)
    del copy, value
    gc.collect()
    with pytest.raises(MissingData):
        dense_elements(namesake)


@pytest.mark.parametrize(
    ("key", "digits", "message"),
    [
        ("__elided__", "0102", "was elided when the file was printed"),
        ("other", "0102", "dense_resource<other> is not in the file"),
        ("w", "01", "dense_resource<w> has 1 bytes, but 'tensor<2xi8>' takes 2"),
        ("w", "01zz", "is not hexadecimal"),
    ],
)
def test_a_resource_without_its_data_is_a_located_error(key, digits, message):
    module = xgpu.parse(source("tensor<2xi8>", digits, key))
    with pytest.raises(xgpu.LocatedError, match=f"<input>:2:12: error: .*{message}"):
        run(module)


def test_data_has_a_limit_of_its_own(monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_SIZE", 1000)
    monkeypatch.setattr(limits, "MAX_FILE_SIZE_WITH_DATA", 10_000)
    text = source("tensor<3000xi8>", "07" * 3000).encode()
    assert limits.read_within_limits(io.BytesIO(text)) == text
    xgpu.parse(text)
    for excess in (b" " * 1000, text):
        with pytest.raises(xgpu.LocatedError, match="larger than the limit"):
            xgpu.parse(limits.read_within_limits(io.BytesIO(text + excess)))
    assert len(limits.read_within_limits(io.BytesIO(b" " * 5000))) == 1001
