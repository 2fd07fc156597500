"""The gpu ops through which lanes share values, and the index dialect, on both vendors."""

import numpy as np
import pytest
from kernel_programs import assembled, assembles, lowered, pipeline
from lane_kernels import lane_kernel, simulated
from on_device import DeviceModule

from xgpu.dialects.index import ARITH_NAMES
from xgpu.hardware.chips import CHIPS
from xgpu.xdsl_extras.diagnostics import LocatedError

LANE = np.arange(64)
WORDS = (LANE * 7 - 100).astype(np.int32)
ROWS = (LANE[:, None] * 4 + np.arange(4)).astype(np.float16)
C = '!gpu.mma_matrix<16x16xf32, "COp">'
TILE = "%tile[%c0, %c0] {leadDimension = 16 : index}"


def rotation(lanes):
    expected = np.where((LANE % lanes < 8)[:, None], ROWS[LANE & ~7 | (LANE + 3) & 7], 0)
    body = """%r, %valid = gpu.rotate %x, 3, 8 : !x
      %zeros = arith.constant dense<0.0> : !x
      %y = arith.select %valid, %r, %zeros : !x"""
    return body, expected, {"x": ROWS}


def broadcast_of_a_lane(lanes):
    body = "%five = arith.constant 5 : i32 %y = gpu.subgroup_broadcast %x, specific_lane %five : !x"
    return body, WORDS[LANE // lanes * lanes + 5].astype(float), {"x": WORDS.astype(float)}


def broadcasts_in_a_branch(lanes):
    body = """%id = gpu.lane_id
      %two = arith.constant 2 : index
      %nine = arith.constant 9 : i32
      %is_late = arith.cmpi ugt, %id, %two : index
      %y = scf.if %is_late -> !x {
        %first = gpu.subgroup_broadcast %x, first_active_lane : !x
        %named = gpu.subgroup_broadcast %x, specific_lane %nine : !x
        %sum = arith.addf %first, %named : !x
        scf.yield %sum : !x
      } else { scf.yield %x : !x }"""
    first, rows = LANE // lanes * lanes, ROWS[:, :3]
    sums = rows[first + 3] + rows[first + 9]
    return body, np.where((LANE % lanes > 2)[:, None], sums, rows), {"x": rows}


def work_on_the_first_lane(_):
    """Each 16 lanes transpose an 8x8 matrix, and all add their first lane's value."""
    body = """%sixteen = arith.constant 16 : index
      %member = arith.remui %lane, %sixteen : index
      %part = vector.shape_cast %x : !x to vector<2x2xf16>
      %own = vector.extract %x[1] : f16 from !x
      %r:2 = gpu.warp_execute_on_lane_0(%member)[16] args(%part : vector<2x2xf16>)
          -> (vector<1x4xf16>, f16) {
        ^bb0(%whole: vector<8x8xf16>):
          %t = vector.transpose %whole, [1, 0] : vector<8x8xf16> to vector<8x8xf16>
          gpu.yield %t, %own : vector<8x8xf16>, f16
      }
      %row = vector.shape_cast %r#0 : vector<1x4xf16> to !x
      %all = vector.broadcast %r#1 : f16 to !x
      %y = arith.addf %row, %all : !x"""
    wholes = ROWS.reshape(4, 4, 4, 2, 2).transpose(0, 1, 3, 2, 4).reshape(4, 8, 8)
    return body, wholes.mT.reshape(64, 4) + ROWS[LANE & ~15, 1:2], {"x": ROWS}


def index_arithmetic(_):
    x, y = WORDS.astype(np.int64), LANE % 5 + 1
    u, v = x.view(np.uint64), y.astype(np.uint64)
    results = {
        **{"add": x + y, "sub": x - y, "mul": x * y, "and": x & y, "or": x | y, "xor": x ^ y},
        **{"shl": x << y, "shrs": x >> y, "shru": u >> v, "floordivs": x // y},
        **{"divs": np.trunc(x / y), "divu": u // v, "rems": np.fmod(x, y), "remu": u % v},
        **{"ceildivs": -(-x // y), "ceildivu": u // v + (u % v > 0)},
        **{"maxs": np.maximum(x, y), "maxu": np.maximum(u, v)},
        **{"mins": np.minimum(x, y), "minu": np.minimum(u, v)},
    }
    assert {f"index.{name}" for name in (*results, "casts", "castu")} == set(ARITH_NAMES)
    lines = [f"%r{n} = index.{name} %i, %j" for n, name in enumerate(results)]
    lines += ["%less = index.cmp ult(%i, %j) %r20 = index.castu %less : i1 to index"]
    lines += ["%r21 = index.sizeof %r22 = index.constant -4 %true = index.bool.constant true"]
    lines += ["%r23 = index.casts %true : i1 to index"]
    columns = [*results.values(), u < v, 64 + 0 * x, -4 + 0 * x, -1 + 0 * x]
    body = f"""%i = index.casts %x : i32 to index %j = index.castu %z : i64 to index
      {" ".join(lines)}
      %all = vector.from_elements {", ".join(f"%r{n}" for n in range(24))} : vector<24xindex>
      %y = arith.index_cast %all : vector<24xindex> to !y"""
    return body, np.stack([each.astype(np.int64) for each in columns], 1), {"x": WORDS, "z": y}


CASES = [rotation, broadcast_of_a_lane, broadcasts_in_a_branch, work_on_the_first_lane]
each_case = pytest.mark.parametrize("case", [*CASES, index_arithmetic])
each_chip = pytest.mark.parametrize("chip", ["sm_80", "gfx942", "gfx1100"])


@each_case
@each_chip
def test_before_and_after_the_lowering(case, chip):
    body, expected, rows = case(lanes := CHIPS[chip].subgroup_size)
    for passes in ("", pipeline(chip)):
        result, *_ = simulated(*lane_kernel(body, expected, **rows), lanes, passes)
        np.testing.assert_array_equal(result, expected)


@pytest.mark.slow
@assembles
@each_case
@each_chip
def test_they_assemble(case, chip):
    body, expected, rows = case(32)
    assert assembled(lowered(lane_kernel(body, expected, **rows)[0], pipeline(chip)), chip)


@pytest.mark.gpu
@each_case
def test_on_a_gpu(case):
    body, expected, rows = case(32)
    text, inputs = lane_kernel(body, expected, **rows)
    aliases, _, kernels = text.partition("gpu.module")
    for name, type in (line.split(" = ") for line in reversed(aliases.splitlines())):
        kernels = kernels.replace(name, type)
    DeviceModule(f"gpu.module{kernels}").call("k", *inputs, block=(64, 1, 1))
    np.testing.assert_array_equal(inputs[0], expected)


def squares(lanes, count=None, matrix=C):
    """Each lane squares its own elements of a tile, and sums them."""
    tile = np.arange(256, dtype=np.float32).reshape(16, 16)
    body = f"""%m = gpu.subgroup_mma_load_matrix {TILE} : !tile -> {matrix}
      %c1 = arith.constant 1 : index
      %n = arith.constant {count or 256 // lanes} : index
      %zero = arith.constant 0.0 : f32
      %new, %y = scf.for %i = %c0 to %n step %c1 iter_args(%a = %m, %s = %zero)
          -> ({matrix}, f32) {{
        %e = gpu.subgroup_mma_extract_thread_local %a[%i] : {matrix} -> f32
        %p = arith.mulf %e, %e : f32
        %b = gpu.subgroup_mma_insert_thread_local %p, %a[%i] : f32, {matrix} -> {matrix}
        %t = arith.addf %s, %e : f32
        scf.yield %b, %t : {matrix}, f32
      }}
      gpu.subgroup_mma_store_matrix %new, {TILE} : {matrix}, !tile"""
    return lane_kernel(body, np.zeros(lanes, np.float32), {"tile": tile})


@each_chip
def test_the_lanes_hold_each_element_once(chip):
    text, inputs = squares(lanes := CHIPS[chip].subgroup_size)
    for passes in ("", pipeline(chip)):
        sums, tile = simulated(text, inputs, lanes, passes)
        assert sums.sum() == inputs[1].sum()
        np.testing.assert_array_equal(tile, inputs[1] ** 2)


def test_what_has_no_defined_result_is_an_error():
    with pytest.raises(LocatedError, match="element 8 of the 8 that a lane holds"):
        simulated(*squares(32, count=9), 32)
    body, expected, rows = broadcasts_in_a_branch(32)
    with pytest.raises(LocatedError, match="reads lane 1, which is not active"):
        simulated(*lane_kernel(body.replace("9 : i32", "1 : i32"), expected, **rows), 32)
    with pytest.raises(LocatedError, match="names a lane that is not the same in all lanes"):
        simulated(*lane_kernel(body.replace("lane %nine", "lane %l"), expected, **rows), 32)
    with pytest.raises(LocatedError, match="spans 64 lanes, but a subgroup has 32"):
        lowered(lane_kernel("%y, %v = gpu.rotate %l, 1, 64 : i32", WORDS)[0], pipeline("sm_80"))


@pytest.mark.parametrize("chip", ["sm_80", "gfx1100"])
def test_an_operand_that_is_held_twice_is_refused(chip):
    matrix = '!gpu.mma_matrix<16x16xf16, "AOp">'
    body = f"""%m = gpu.subgroup_mma_constant_matrix %x : {matrix}
      %y = gpu.subgroup_mma_extract_thread_local %m[%c0] : {matrix} -> f16"""
    with pytest.raises(LocatedError, match="more than once"):
        lowered(lane_kernel(body, ROWS[:, 0], x=ROWS[:, 0])[0], pipeline(chip))
