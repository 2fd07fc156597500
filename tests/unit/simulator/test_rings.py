"""A producer and a consumer that are coroutines of one thread."""

import numpy as np
import pytest
from simulation import WORKGROUP, kernel

from xgpu.simulator import Fault, run

STAGES = f"memref<2xf32, {WORKGROUP}>"


def relay(release="tile.release %ring[%stage]"):
    """Workgroup b passes the first 2b + 3 numbers of its row through two stages, and adds them."""
    lap = """%stage = arith.remui %i, %c2 : index
      %lap = arith.divui %i, %c2 : index
      %phase = arith.index_cast %lap : index to i1"""
    return kernel(
        "%in: memref<3x8xf32>, %out: memref<3xf32>",
        f"""%ring = tile.ring 2
        %n = affine.apply affine_map<(b) -> (2 * b + 3)>(%b)
        tile.specialize producer {{
          scf.for %i = %c0 to %n step %c1 {{
            {lap}
            tile.acquire %ring[%stage], %phase
            %x = memref.load %in[%b, %i] : memref<3x8xf32>
            memref.store %x, %shared[%stage] : {STAGES}
            tile.commit %ring[%stage]
          }}
        }} consumer {{
          %zero = arith.constant 0.0 : f32
          %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> f32 {{
            {lap}
            tile.await %ring[%stage], %phase
            %x = memref.load %shared[%stage] : {STAGES}
            {release}
            %next = arith.addf %sum, %x : f32
            scf.yield %next : f32
          }}
          memref.store %total, %out[%b] : memref<3xf32>
        }}""",
        shared="2xf32",
    )


def test_each_workgroup_goes_round_its_ring_as_often_as_it_needs():
    numbers = 2 ** np.arange(24, dtype=np.float32).reshape(3, 8)
    outcome = run(relay(), [numbers, np.zeros(3, np.float32)], grid=[3], block=[1])
    assert outcome.arguments[1].tolist() == [numbers[b, : 2 * b + 3].sum() for b in range(3)]


def test_a_stage_that_is_never_released_is_a_deadlock():
    with pytest.raises(Fault) as error:
        run(relay(release=""), grid=[1], block=[1])
    assert "'tile.acquire' op deadlocks: subgroup 0 waits for a 'tile.release' of stage 0" in str(
        error.value
    )
    assert "note: subgroup 0 waits for a 'tile.commit' of stage 0" in str(error.value)
