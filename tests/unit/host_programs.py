"""Host functions that launch their own kernels, each with inputs."""

import re

import numpy as np

ROW = "memref<?xf32>"
ANY_ROW = "memref<?xf32, strided<[?], offset: ?>>"
PART = "memref<?xf32, strided<[1], offset: ?>>"
FACE = "memref<?x2xf32, strided<[4, 2], offset: 1>>"
SHARED = "#gpu.address_space<workgroup>"


def launch(body="", grid="%c1", block="%c1", shared=None):
    memory = f"dynamic_shared_memory_size {shared}" if shared else ""
    return f"""gpu.launch blocks(%i, %j, %k) in (%gx = {grid}, %gy = %c1, %gz = %c1)
        threads(%t, %u, %v) in (%bx = {block}, %by = %c1, %bz = %c1) {memory} {{
      {body}
      gpu.terminator
    }}"""


def function(signature, body, name="@main"):
    constants = " ".join(f"%c{n} = arith.constant {n} : index" for n in range(4))
    ending = "" if "return" in body else "return"
    return f"func.func {name}{signature} {{\n{constants}\n{body}\n{ending}\n}}\n"


def axpy(row=ROW):
    """y += a * x, with a workgroup for each element."""
    body = f"""%p = memref.load %x[%i] : {row}  %q = memref.load %y[%i] : {row}
      %r = math.fma %a, %p, %q : f32  memref.store %r, %y[%i] : {row}"""
    host = f"%n = memref.dim %x, %c0 : {row}\n{launch(body, '%n')}"
    return function(f"(%a: f32, %x: {row}, %y: {row})", host, "private @axpy")


def with_axpy(signature, body, row=ROW):
    copy = rf"\1 = memref.alloc(%n) : {row}  memref.copy \2, \1 : {row} to {row}"
    body = re.sub(r"COPY\((.*?), (.*?)\)", copy, body)
    calls = re.sub(r"AXPY(\(.*?\))", rf"func.call @axpy\1 : (f32, {row}, {row}) -> ()", body)
    return axpy(row) + function(signature, calls)


def numbers(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


LOOP = with_axpy(
    f"(%x: {ROW}, %a: f32, %times: i32) -> ({ROW}, {ROW}, index)",
    f"""%n = memref.dim %x, %c0 : {ROW}
    %steps = arith.index_cast %times : i32 to index
    %is_valid = arith.cmpi sge, %steps, %c0 : index
    cf.assert %is_valid, "the count is negative"
    %first = memref.alloc(%n) : {ROW}
    memref.copy %x, %first : {ROW} to {ROW}
    %last = scf.for %step = %c0 to %steps step %c1 iter_args(%old = %first) -> {ROW} {{
      %new = memref.alloc(%n) : {ROW}
      memref.copy %x, %new : {ROW} to {ROW}
      AXPY(%a, %old, %new)
      memref.dealloc %old : {ROW}
      scf.yield %new : {ROW}
    }}
    return %last, %x, %n : {ROW}, {ROW}, index""",
)
DOUBLING = with_axpy(
    f"(%x: {ROW}, %limit: f32) -> ({ROW}, f32)",
    f"""%n = memref.dim %x, %c0 : {ROW}
    %one = arith.constant 1.0 : f32
    COPY(%start, %x)
    %last, %top = scf.while (%old = %x) : ({ROW}) -> ({ROW}, f32) {{
      %first = func.call @first(%old) : ({ROW}) -> f32
      %is_small = arith.cmpf olt, %first, %limit : f32
      scf.condition(%is_small) %old, %first : {ROW}, f32
    }} do {{
    ^body(%old: {ROW}, %first: f32):
      COPY(%scratch, %old)
      COPY(%new, %old)
      AXPY(%one, %scratch, %new)
      scf.yield %new : {ROW}
    }}
    AXPY(%one, %last, %start)
    return %start, %top : {ROW}, f32""",
) + function(
    f"(%x: {ROW}) -> f32", f"%a = memref.load %x[%c0] : {ROW}  return %a : f32", "private @first"
)
PROGRAMS = {
    "a loop that a kernel's results end": (DOUBLING, [numbers(3), 20.0]),
    "a slice whose place and size are data": (
        with_axpy(
            f"(%x: {ROW}, %bounds: memref<2xi32>) -> {ROW}",
            f"""%from = memref.load %bounds[%c0] : memref<2xi32>
            %count = memref.load %bounds[%c1] : memref<2xi32>
            %start = arith.index_cast %from : i32 to index
            %n = arith.index_cast %count : i32 to index
            %part = memref.subview %x[%start] [%n] [1] : {ROW} to {PART}
            %y = memref.alloc(%n) : {ROW}
            memref.copy %part, %y : {PART} to {ROW}
            %a = memref.load %y[%c0] : {ROW}
            AXPY(%a, %y, %y)
            return %y : {ROW}""",
        ),
        [numbers(7), np.array([2, 3], np.int32)],
    ),
    "every view": (
        "memref.global constant @w : memref<2x2xf16> = dense<[[1.0, 2.0], [3.0, 4.0]]>\n"
        + function(
            "(%m: memref<?x4xf32>, %h: f16) -> (memref<?x2xf32>, memref<2xf16>, index, f16, i1)",
            f"""{launch()}
            %rows = memref.dim %m, %c0 : memref<?x4xf32>
            %flat = memref.collapse_shape %m [[0, 1]] : memref<?x4xf32> into {ROW}
            %low = memref.subview %flat[0] [5] [1] : {ROW} to memref<5xf32, strided<[1]>>
            %high = memref.subview %flat[%c2] [5] [%c2] : {ROW} to {ANY_ROW.replace("?", "5", 1)}
            gpu.memcpy %low, %high : memref<5xf32, strided<[1]>>, {ANY_ROW.replace("?", "5", 1)}
            %cube = memref.expand_shape %m [[0], [1, 2]] output_shape [%rows, 2, 2]
                : memref<?x4xf32> into memref<?x2x2xf32>
            %turned = memref.transpose %cube (i, j, k) -> (i, k, j)
                : memref<?x2x2xf32> to memref<?x2x2xf32, strided<[4, 1, 2]>>
            %face = memref.subview %turned[0, 1, 0] [%rows, 1, 2] [1, 1, 1]
                : memref<?x2x2xf32, strided<[4, 1, 2]>> to {FACE}
            %copy = memref.alloc(%rows) : memref<?x2xf32>
            gpu.memcpy %copy, %face : memref<?x2xf32>, {FACE}
            %base, %offset, %sizes:2, %strides:2 = memref.extract_strided_metadata %face
                : {FACE} -> memref<f32>, index, index, index, index, index
            %column = memref.reinterpret_cast %base to offset: [%c3], sizes: [%sizes#0],
                strides: [%strides#0] : memref<f32> to {ANY_ROW}
            %wide = arith.extf %h : f16 to f32
            gpu.memset %column, %wide : {ANY_ROW}, f32
            %unranked = memref.cast %cube : memref<?x2x2xf32> to memref<*xf32>
            %rank = memref.rank %unranked : memref<*xf32>
            %sum = arith.addi %rank, %offset : index
            %bytes = memref.alloc() : memref<16xi8>
            %eight = arith.constant 8 : index
            %halves = memref.view %bytes[%eight][] : memref<16xi8> to memref<2xf16>
            %w = memref.get_global @w : memref<2x2xf16>
            %three = memref.load %w[%c1, %c0] : memref<2x2xf16>
            memref.store %three, %halves[%c0] : memref<2xf16>
            memref.store %h, %halves[%c1] : memref<2xf16>
            %p = memref.extract_aligned_pointer_as_index %flat : {ROW} -> index
            %q = memref.extract_aligned_pointer_as_index %m : memref<?x4xf32> -> index
            %is_same = arith.cmpi eq, %p, %q : index
            return %copy, %halves, %sum, %three, %is_same
                : memref<?x2xf32>, memref<2xf16>, index, f16, i1""",
        ),
        [numbers(3, 4), -1.5],
    ),
    "every kind of control flow": (
        function(
            "(%x: memref<4xi8>, %count: i8) -> (memref<4xi8>, i8)",
            f"""{launch()}
            %zero = arith.constant 0 : i8  %one = arith.constant 1 : i8
            %step = arith.constant 100 : i8  %stop = arith.constant -6 : i8
            %sum = scf.for unsigned %at = %one to %stop step %step
                iter_args(%s = %zero) -> i8 : i8 {{
              %next = arith.addi %s, %at : i8
              scf.yield %next : i8
            }}
            %other = memref.alloc() : memref<4xi8>
            gpu.memset %other, %sum : memref<4xi8>, i8
            cf.br ^loop(%zero, %x, %other : i8, memref<4xi8>, memref<4xi8>)
          ^done(%last: memref<4xi8>):
            return %last, %seen : memref<4xi8>, i8
          ^loop(%n: i8, %a: memref<4xi8>, %b: memref<4xi8>):
            %place = arith.index_cast %n : i8 to index
            %seen = scf.index_switch %place -> i8
            case 1 {{ scf.yield %step : i8 }}
            default {{
              %found = scf.execute_region -> i8 {{
                %element = memref.load %a[%c0] : memref<4xi8>
                cf.switch %element : i8, [default: ^as_is, 1: ^negated]
              ^as_is:
                scf.yield %element : i8
              ^negated:
                scf.yield %stop : i8
              }}
              scf.yield %found : i8
            }}
            memref.store %seen, %b[%place] : memref<4xi8>
            %more = arith.addi %n, %one : i8
            %goes_on = arith.cmpi slt, %more, %count : i8
            cf.cond_br %goes_on, ^loop(%more, %b, %a : i8, memref<4xi8>, memref<4xi8>),
                ^done(%a : memref<4xi8>)""",
        ),
        [np.int8([1, 2, 3, 4]), 4],
    ),
    "a chain of temporaries": (
        with_axpy(
            f"(%t0: {ROW}, %a: f32) -> {ROW}",
            f"%n = memref.dim %t0, %c0 : {ROW}\n"
            + "".join(f"COPY(%t{n + 1}, %t0)  AXPY(%a, %t{n}, %t{n + 1})\n" for n in range(6))
            + f"return %t6 : {ROW}",
        ),
        [numbers(100), 2.0],
    ),
    "a loop over temporaries": (LOOP, [numbers(5), 2.0, 3]),
    "the gpu dialect's memory and tokens": (
        with_axpy(
            f"(%x: {ROW}, %a: f32, %wide: memref<5xi64>)",
            f"""%n = memref.dim %x, %c0 : {ROW}
            %0 = gpu.wait async
            %y, %1 = gpu.alloc async [%0] (%n) : {ROW}
            %square = arith.mulf %a, %a : f32
            %2 = gpu.memset async [%1] %y, %square : {ROW}, f32
            gpu.wait [%2]
            AXPY(%a, %x, %y)
            %3 = gpu.memcpy async [%2] %x, %y : {ROW}, {ROW}
            %4 = gpu.dealloc async [%3] %y : {ROW}
            %pattern = arith.constant -81985529216486896 : i64
            %5 = gpu.memset async [%4] %wide, %pattern : memref<5xi64>, i64
            gpu.wait [%5]""",
        ),
        [numbers(3), -1.5, np.zeros(5, np.int64)],
    ),
    "views with dynamic layouts": (
        with_axpy(
            "(%m: memref<?x4xf32>, %column: index) -> memref<2x2xf32, strided<[2, 1], offset: 4>>",
            f"""%rows = memref.dim %m, %c0 : memref<?x4xf32>
            %a = arith.constant 2.0 : f32
            %x = memref.subview %m[0, %column] [%rows, 1] [%c1, 1] : memref<?x4xf32> to {ANY_ROW}
            %flat = memref.collapse_shape %m [[0, 1]] : memref<?x4xf32> into {ROW}
            %y = memref.subview %flat[%c3] [%rows] [4]
                : {ROW} to memref<?xf32, strided<[4], offset: ?>>
            %any = memref.cast %y : memref<?xf32, strided<[4], offset: ?>> to {ANY_ROW}
            AXPY(%a, %x, %any)
            %row = memref.subview %flat[4] [4] [1] : {ROW} to memref<4xf32, strided<[1], offset: 4>>
            %square = memref.expand_shape %row [[0, 1]] output_shape [2, 2]
                : memref<4xf32, strided<[1], offset: 4>>
                into memref<2x2xf32, strided<[2, 1], offset: 4>>
            return %square : memref<2x2xf32, strided<[2, 1], offset: 4>>""",
            ANY_ROW,
        ),
        [numbers(3, 4), 1],
    ),
    "a constant, a branch and two kernels": (
        "memref.global constant @table : memref<3xf32> = dense<[0.5, -2.0, 8.0]>\n"
        + with_axpy(
            f"(%y: {ROW}, %twice: i1)",
            f"""%table = memref.get_global @table : memref<3xf32>
            %x = memref.cast %table : memref<3xf32> to {ROW}
            %a = memref.load %table[%c1] : memref<3xf32>
            AXPY(%a, %x, %y)
            scf.if %twice {{ AXPY(%a, %y, %y) }}
            {launch(f"memref.store %a, %y[%c2] : {ROW}")}""",
        ),
        [numbers(3), True],
    ),
    "dynamic shared memory and a dynamic block": (
        function(
            f"(%x: {ROW})",
            f"""%n = memref.dim %x, %c0 : {ROW}
            %count = arith.index_cast %n : index to i32
            %four = arith.constant 4 : i32
            %bytes = arith.muli %count, %four : i32
            %last = arith.subi %n, %c1 : index
            """
            + launch(
                f"""%pool = gpu.dynamic_shared_memory : memref<?xi8, {SHARED}>
                %tile = memref.view %pool[%c0][%n]
                    : memref<?xi8, {SHARED}> to memref<?xf32, {SHARED}>
                %own = memref.load %x[%t] : {ROW}
                memref.store %own, %tile[%t] : memref<?xf32, {SHARED}>
                gpu.barrier
                %opposite = arith.subi %last, %t : index
                %other = memref.load %tile[%opposite] : memref<?xf32, {SHARED}>
                memref.store %other, %x[%t] : {ROW}""",
                block="%n",
                shared="%bytes",
            ),
        ),
        [numbers(40)],
    ),
    "tensors at the boundary": (
        with_axpy(
            "(%t: tensor<?xf32>, %a: f32) -> tensor<?xf32>",
            f"""%x = bufferization.to_buffer %t : tensor<?xf32> to {ANY_ROW}
            %n = tensor.dim %t, %c0 : tensor<?xf32>
            %copy = memref.alloc(%n) {{alignment = 64}} : {ROW}
            memref.copy %x, %copy : {ANY_ROW} to {ROW}
            %y = memref.cast %copy : {ROW} to {ANY_ROW}
            AXPY(%a, %x, %y)
            %result = bufferization.to_tensor %copy : {ROW} to tensor<?xf32>
            return %result : tensor<?xf32>""",
            ANY_ROW,
        ),
        [numbers(4), 3.0],
    ),
}
