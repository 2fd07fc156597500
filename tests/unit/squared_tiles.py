"""Functions that square a tile in place, and what `convert-vector-to-gpu` makes of them."""

import xgpu
from xgpu.conversions.vector_to_gpu import ConvertVectorToGPUPass
from xgpu.xdsl_extras.diagnostics import collect_diagnostics
from xgpu.xdsl_extras.parser.frontend import parse_module

BUFFER = "memref<64x64xf16>"
TILE = "vector<16x16xf16>"


def square(row="%c0", col="%c0", buffer="%x", type=BUFFER):
    return f"""
    %t = vector.load {buffer}[{row}, {col}] : {type}, {TILE}
    %d = vector.contract {{iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
      affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
      affine_map<(m, n, k) -> (m, n)>]}} %t, %t, %t : {TILE}, {TILE} into {TILE}
    vector.store %d, {buffer}[{row}, {col}] : {type}, {TILE}
    """


CONSTANTS = "".join(f"%c{x} = arith.constant {x} : index\n" for x in (0, 1, 2, 4, 8, 16, 32, 200))
SUBGROUP_ROW = "%row = arith.divui %it, %c32 : index" + square("%row")
HELPERS = {
    "@lane": "() -> index { %id = gpu.thread_id x return %id : index }",
    "@at_row": f"(%x: {BUFFER}, %row: index) {{ {CONSTANTS} {square('%row')} return }}",
    "@at_column": f"(%x: {BUFFER}, %i: index) {{ {CONSTANTS} {square(col='%i')} return }}",
    "@for_thread": f"(%x: {BUFFER}, %it: index) {{ {CONSTANTS} {SUBGROUP_ROW} return }}",
    "@divide": "(%a: index, %b: index) -> index { %c = arith.divui %a, %b : index"
    " return %c : index }",
    "@choose": f"""(%it: index) -> index {{ {CONSTANTS} %if = arith.cmpi eq, %it, %c0 : index
        cf.cond_br %if, ^a, ^b ^a: return %c0 : index ^b: return %c16 : index }}""",
}
HELPERS |= {
    "@declared": "() -> index",
    "@pointed_at": HELPERS["@at_row"],
    "@write": "(%cell: memref<?xindex>, %it: index) { %c0 = arith.constant 0 : index"
    " memref.store %it, %cell[%c0] : memref<?xindex> return }",
}


def call(helper, index):
    return f"func.call {helper}(%x, {index}) : ({BUFFER}, index) -> ()"


def converted(body, block="256, 1, 1", grid=None, **options):
    helpers = (f"func.func private {name}{rest}" for name, rest in HELPERS.items() if name in body)
    stated = {"block": block, "grid": grid}.items()
    sizes = ", ".join(f"gpu.known_{key}_size = array<i32: {size}>" for key, size in stated if size)
    text = f"""func.func @f(%x: {BUFFER}, %flag: i1, %n: index, %table: memref<?xindex>)
      attributes {{{sizes}}} {{
      {CONSTANTS} {"%id = gpu.thread_id x" * ("%id" in body)}
      {body}
      return
    }} {" ".join(helpers)}"""
    return converted_module(text, **options)


def converted_module(text, **options):
    ctx = xgpu.context(allow_unregistered=True)
    module = parse_module(ctx, text)
    with collect_diagnostics() as remarks:
        ConvertVectorToGPUPass(**options).apply(ctx, module)
    module.verify()
    assert bool(remarks) == any(op.name == "vector.contract" for op in module.walk())
    return module, " ".join(remark.message for remark in remarks)


def refusals(body, **options):
    return converted(body, **options)[1]
