"""Where the pass must see that an address is misaligned."""

from itertools import count

import pytest
from squared_tiles import (
    BUFFER,
    CONSTANTS,
    SUBGROUP_ROW,
    call,
    converted,
    converted_module,
    refusals,
    square,
)

from xgpu.dialects.gpu import is_workgroup_memory


def wmma_loads_in_place(body):
    module, _ = converted(body, chip="sm_80")
    loads = [op for op in module.walk() if op.name == "gpu.subgroup_mma_load_matrix"]
    return any(not is_workgroup_memory(op.operands[0].type) for op in loads)


def shifted(bytes, space=""):
    """A tile in a subview of a view. The types show neither's distance from the allocation."""
    pool, whole = f"memref<4096xi8{space}>", f"memref<32x16xf16{space}>"
    part = f"memref<16x16xf16, strided<[16, 1]>{space}>"
    return f"""%pool = memref.alloc() : {pool}
        %whole = memref.view %pool[%c{bytes}][] : {pool} to {whole}
        %part = memref.subview %whole[0, 0] [16, 16] [1, 1] : {whole} to {part}
        {square(buffer="%part", type=part)}"""


def column_loops(step):
    view = "memref<16x16xf16, strided<[64, 1], offset: ?>>"
    subview = f"%view = memref.subview %x[0, %i] [16, 16] [1, 1] : {BUFFER} to {view}"
    deep = "memref<1x16x16xf16, strided<[1024, 64, 1], offset: ?>>"
    first = subview.replace("%view", "%first").replace("%i", "%c0")
    moved, on_view = subview.replace("%i", f"%c{step}"), square(buffer="%y", type=view)
    return [
        f"%b = gpu.block_id x %i = arith.muli %b, %c{step} : index {square(col='%i')}",
        f"""scf.for %k = %c0 to %c2 step %c1 iter_args(%i = %c0) -> index {{ {square(col="%i")}
            %next = arith.addi %i, %c{step} : index scf.yield %next : index }}""",
        f"""{first} {moved} scf.for %k = %c0 to %c2 step %c1 iter_args(%y = %first) -> {view} {{
            {on_view} scf.yield %view : {view} }}""",
        f"""{first} {moved} %y = scf.if %flag -> {view} {{ scf.yield %first : {view} }}
            else {{ scf.yield %view : {view} }} {on_view}""",
        f"""%y = memref.reinterpret_cast %x to offset: [%c{step}], sizes: [16, 16], strides: [64, 1]
            : {BUFFER} to {view} {on_view}""",
        f"""{moved} %deep = memref.expand_shape %view [[0, 1], [2]] output_shape [1, 16, 16]
            : {view} into {deep}
            %y = memref.collapse_shape %deep [[0, 1], [2]] : {deep} into {view} {on_view}""",
        shifted(2 * step),
        f"cf.br ^next(%c{step} : index) ^next(%i: index): {square(col='%i')}",
        call("@at_column", f"%c{step}"),
        f"scf.for %i = %c0 to %c32 step %c{step} {{ {square(col='%i')} }}",
        f"affine.for %i = 0 to 32 step {step} {{ {subview} {square(buffer='%view', type=view)} }}",
        f"scf.forall (%i) = (0) to (32) step ({step}) {{ {square(col='%i')} }}",
        f"%i = affine.min affine_map<(n) -> (n * 16, {step})>(%n) {square(col='%i')}",
    ]


@pytest.mark.parametrize(
    ("misaligned", "aligned"),
    list(zip(column_loops(4), column_loops(16), strict=True)),
    ids=count(),
)
def test_wmma_needs_an_aligned_start(misaligned, aligned):
    assert not wmma_loads_in_place(misaligned)
    assert wmma_loads_in_place(aligned)


@pytest.mark.parametrize(("bytes", "uses_ldmatrix"), [(8, False), (16, True)])
@pytest.mark.parametrize("source", ["view", "alloc", "global", "attribution", "branch", "call"])
def test_ldmatrix_needs_aligned_memory(source, bytes, uses_ldmatrix):
    type = "memref<16x16xf16, #gpu.address_space<workgroup>>"
    body = {
        "view": shifted(bytes, ", 3"),
        "alloc": f"%x = memref.alloc() {{alignment = {bytes}}} : {type} {square(type=type)}",
        "global": f"%x = memref.get_global @g : {type} {square(type=type)}",
        "attribution": square(buffer="%w", type=type),
        "branch": f"cf.br ^next(%w : {type}) ^next(%x: {type}): {square(type=type)}",
        "call": f"func.call @callee(%w) : ({type}) -> ()",
    }[source]
    callee = f"func.func private @callee(%x: {type}) {{ {CONSTANTS} {square(type=type)} return }}"
    text = f"""gpu.module @m {{ {callee if source == "call" else ""}
      memref.global "private" @g : {type} {{alignment = {bytes}}}
      gpu.func @k() workgroup(%w: {type} {{llvm.align = {bytes}}}) kernel {{
        {CONSTANTS} {body} gpu.return
      }} }}"""
    module, remarks = converted_module(text, use_nvgpu=True, chip="sm_80")
    assert remarks == ""
    assert any(op.name == "nvgpu.ldmatrix" for op in module.walk()) == uses_ldmatrix


def test_repeated_squaring_ends():
    squares = "".join(f"%p{n + 1} = arith.muli %p{n}, %p{n} : index " for n in range(36))
    body = f"%p0 = arith.constant 3 : index {squares} %it = arith.addi %id, %p36 : index"
    assert "lanes of a subgroup" in refusals(body + SUBGROUP_ROW)
    assert not wmma_loads_in_place(body + square(col="%p36"))
