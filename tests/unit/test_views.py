import pytest
from simulation import parse

from xgpu.analysis.views import view_of


@pytest.mark.parametrize(
    ("extract", "dims"), [("[2] : vector<8xf16>", [1]), ("[2, 3] : vector<1xf16>", None)]
)
def test_only_a_slice_is_a_view(extract, dims):
    module = parse(
        "%v = arith.constant dense<0.0> : vector<4x8xf16>\n"
        f"%part = vector.extract %v{extract} from vector<4x8xf16>"
    )
    view = view_of(module.body.block.last_op)
    assert (view and list(view.dims)) == dims
