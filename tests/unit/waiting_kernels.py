"""Hopper programs that are written by hand: a host function @f, with one launch on line 3."""

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "ui8": np.uint8,
    "i32": np.int32,
}

SHARED = "#gpu.address_space<workgroup>"
PROXY_FENCE = (
    "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}"
)


def constants(*numbers):
    return " ".join(f"%c{n} = arith.constant {n} : index" for n in sorted(set(numbers)))


def shared(*shape_and_type):
    return f"memref<{'x'.join(map(str, shape_and_type))}, {SHARED}>"


def barriers(count):
    return f"!nvgpu.mbarrier.group<memorySpace = {SHARED}, num_barriers = {count}>"


class TensorMap:
    """That of the argument %name, which is %name_map."""

    def __init__(self, name, shape, element, box, swizzle=0, fill="zero"):
        self.box = shared(*box, element)
        self.type = (
            f"!nvgpu.tensormap.descriptor<tensor = {self.box}, "
            f"swizzle = {f'swizzle_{swizzle}b' if swizzle else 'none'}, l2promo = none, "
            f"oob = {fill}, interleave = none>"
        )
        tensor, any_shape = f"memref<{'x'.join(map(str, shape))}x{element}>", f"memref<*x{element}>"
        self.parameter = f"%{name}: {tensor}"
        sides = [f"%{name}_side{n}" for n in range(len(box))]
        self.creation = " ".join(
            [
                *(f"{x} = arith.constant {n} : index" for x, n in zip(sides, box, strict=True)),
                f"%{name}_any = memref.cast %{name} : {tensor} to {any_shape}",
                f"%{name}_map = nvgpu.tma.create.descriptor %{name}_any box[{', '.join(sides)}]",
                f": {any_shape} -> {self.type}",
            ]
        )


def program(parameters, body, *, threads=128, grid=1, cluster=1, memory=0, numbers=(), marks=""):
    """The body has %t, %b, %first (thread 0), %memory, %false, %true, and %cN for each number."""
    maps = [each for each in parameters if isinstance(each, TensorMap)]
    signature = ", ".join(getattr(each, "parameter", each) for each in parameters)
    clusters = "clusters(%cx, %cy, %cz) in (%nx = %cluster, %ny = %one, %nz = %one)"
    sizes = {"one": 1, "threads": threads, "grid": grid, "cluster": cluster}
    return f"""func.func @f({signature}) {{ {" ".join(each.creation for each in maps)}
    {" ".join(f"%{name} = arith.constant {n} : index" for name, n in sizes.items())}
    %bytes = arith.constant {memory} : i32 gpu.launch {clusters if cluster > 1 else ""}
        blocks(%b, %by, %bz) in (%gx = %grid, %gy = %one, %gz = %one)
        threads(%t, %ty, %tz) in (%sx = %threads, %sy = %one, %sz = %one)
        dynamic_shared_memory_size %bytes {{
      {constants(0, 1, 2, 4, 32, 1000, *numbers)}
      %false = arith.constant false %true = arith.constant true
      %first = arith.cmpi eq, %t, %c0 : index
      %memory = gpu.dynamic_shared_memory : memref<?xi8, {SHARED}>
      {body}
      gpu.terminator
    }} {marks}
    return
    }}"""


def view(name, byte, type):
    return f"%{name} = memref.view %memory[{byte}][] : memref<?xi8, {SHARED}> to {type}"


def apply(name, expression, **operands):
    dims, values = ", ".join(operands), ", ".join(operands.values())
    return f"%{name} = affine.apply affine_map<({dims}) -> ({expression})>({values})"


def product(lhs, rhs, result, columns, swizzle, transposed=False, a_in_registers=False):
    """@f(A, B, D): one warpgroup multiplies over 64 bytes of K, or 128 with that swizzle.

    A is MxK and B is NxK, or KxM and KxN if they are transposed. TMA brings them in panels.
    """
    itemsize, width = np.dtype(DTYPES[lhs]).itemsize, swizzle or 16
    depth, panel = max(width, 64) // itemsize, width // itemsize
    group, maps, loads, layouts, numbers = barriers(1), [], [], [], []
    for name, element, rows, start in (("a", lhs, 64, 0), ("b", rhs, columns, 8192)):
        lines, along = (depth, rows) if transposed else (rows, depth)
        maps.append(
            each := TensorMap(f"{name}_in", (lines, along), element, (lines, panel), swizzle)
        )
        loads.append(view(f"{name}s", f"%c{start}", shared(along // panel, lines, panel, element)))
        for n in range(along // panel):
            byte, corner = start + n * lines * width, n * panel
            loads.append(
                f"""{view(f"{name}{n}", f"%c{byte}", each.box)}
                nvgpu.tma.async.load %{name}_in_map[%c{corner}, %c0], %full[%c0] to %{name}{n},
                    predicate = %first : {each.type}, {group} -> {each.box}"""
            )
            numbers += byte, corner
        leading, stride = lines * width, 8 * width
        if transposed and not swizzle:
            leading, stride = stride, leading
        fields = f"leading = {leading}, stride = {stride}, swizzle = {swizzle}"
        layouts.append(
            (
                f"{name}_layout = #hopper.matrix<{fields}{', transposed' * transposed}>",
                shared(along // panel, lines, panel, element),
            )
        )
    total, step = f"vector<{columns // 2}x{result}>", 32 // itemsize
    size, fragments, products = (64 + columns) * depth * itemsize, [], []
    (a_layout, a_type), (b_layout, b_type) = layouts
    for n, k in enumerate(range(0, depth, step)):
        indices = (0, k, 0) if transposed else (k // panel, 0, k % panel)
        at, numbers = f"[{', '.join(f'%c{i}' for i in indices)}]", [*numbers, *indices]
        a, attributes, type = f"%as{at}", f"{a_layout}, {b_layout}", a_type
        if a_in_registers:  # Unswizzled, so the two halves of a step are two panels.
            a, attributes, type = f"%fragment{n}", b_layout, f"vector<4x{4 // itemsize}x{lhs}>"
            fragments.append(
                f"""{apply(f"half{n}", f"{k // panel} + (t mod 32) floordiv 16", t="%t")}
                {a} = nvgpu.ldmatrix %as[%half{n}, %a_row, %c0]
                    {{transpose = false, numTiles = 4 : i32}} : {a_type} -> {type}"""
            )
        products.append(
            f"%d{n + 1} = hopper.wgmma {a}, %bs{at}, %d{n} {{{attributes}}}"
            f" : {type}, {b_type}, {total} -> {total}"
        )
    output, one = f"memref<64x{columns}x{result}>", "1" if result == "i32" else "1.0"
    first_row = "(t floordiv 32) * 16 + (t mod 32) floordiv 4"
    stores = [
        f"""{apply(f"row{n}", f"{first_row} + {n // 2 % 2 * 8}", t="%t")}
        {apply(f"column{n}", f"(t mod 4) * 2 + {n // 4 * 8 + n % 2}", t="%t")}
        %x{n} = vector.extract %d{len(products)}[{n}] : {result} from {total}
        memref.store %x{n}, %out[%row{n}, %column{n}] : {output}"""
        for n in range(columns // 2)
    ]
    body = [
        f"""%full = nvgpu.mbarrier.create -> {group}
        nvgpu.mbarrier.init %full[%c0], %c1, predicate = %first : {group}
        gpu.barrier
        nvgpu.mbarrier.arrive.expect_tx %full[%c0], %c{size}, predicate = %first : {group}""",
        *loads,
        f"nvgpu.mbarrier.try_wait.parity %full[%c0], %false, %c1000 : {group}",
        apply("a_row", "(t floordiv 32) * 16 + t mod 16", t="%t"),
        *fragments,
        f"%d0 = arith.constant dense<{one}> : {total}\nnvvm.wgmma.fence.aligned",
        *products,
        "nvvm.wgmma.commit.group.sync.aligned\nnvvm.wgmma.wait.group.sync.aligned 0",
        *stores,
    ]
    parameters = [*maps, f"%out: {output}"]
    return program(parameters, "\n".join(body), memory=16384, numbers=[*numbers, size])


def ring_matmul(m, n, k):
    """@f(A, B, C) in f16, for N up to 32 and M up to 256, with B as NxK.

    A cluster of two workgroups shares B by multicast. Each has a producer, two consumers and a
    ring of two stages. The consumers keep one group in flight, and leave through TMA.
    """
    a, b = (
        TensorMap("a", (m, k), "f16", (128, 64), 128),
        TensorMap("b_in", (n, k), "f16", (16, 64), 128),
    )
    c, ring, total = TensorMap("c", (m, n), "f16", (64, 32)), barriers(2), "vector<8x2xf32>"
    a_stages, b_stages, trips = shared(2, 128, 64, "f16"), shared(2, 32, 64, "f16"), -(-k // 64)
    layout = "#hopper.matrix<leading = 16, stride = 1024, swizzle = 128>"
    lap = """%stage = arith.remui %i, %c2 : index
        %lap = arith.divui %i, %c2 : index
        %parity = arith.index_cast %lap : index to i1"""
    products = "\n".join(
        f"%d{step + 1} = hopper.wgmma %as[%stage, %rows, %c{16 * step}],"
        f" %bs[%stage, %c0, %c{16 * step}], %d{step} {{a_layout = {layout}, b_layout = {layout}}}"
        f" : {a_stages}, {b_stages}, {total} -> {total}"
        for step in range(4)
    )
    stores = "\n".join(
        f"""%part{half} = vector.extract_strided_slice %narrow
            {{offsets = [{4 * half}, 0], sizes = [4, 2], strides = [1, 1]}}
            : vector<8x2xf16> to vector<4x2xf16>
        {apply(f"column{half}", f"((t mod 32) floordiv 16) * 8 + {16 * half}", t="%t")}
        hopper.stmatrix %part{half}, %staging[%row, %column{half}] : vector<4x2xf16>, {c.box}"""
        for half in range(2)
    )
    body = f"""
    %full = nvgpu.mbarrier.create -> {ring}
    %free = nvgpu.mbarrier.create -> {ring}
    scf.for %i = %c0 to %c2 step %c1 {{
      nvgpu.mbarrier.init %full[%i], %c1, predicate = %first : {ring}
      nvgpu.mbarrier.init %free[%i], %c4, predicate = %first : {ring}
    }}
    nvvm.fence.mbarrier.init
    nvvm.cluster.arrive.relaxed nvvm.cluster.wait // ready
    %is_producer = arith.cmpi ult, %t, %c128 : index
    %top = arith.muli %b, %c128 : index
    scf.if %is_producer {{
      nvvm.setmaxregister decrease 40
      scf.if %first {{
        scf.for %i = %c0 to %c{trips} step %c1 {{
          {lap}
          %before = arith.xori %parity, %true : i1
          nvgpu.mbarrier.try_wait.parity %free[%stage], %before, %c1000 : {ring} // acquire
          nvgpu.mbarrier.arrive.expect_tx %full[%stage], %c20480 : {ring}
          %k = arith.muli %i, %c64 : index
          %left = arith.muli %b, %c16 : index
          {apply("a_byte", "s * 16384", s="%stage")} {view("a_tile", "%a_byte", a.box)}
          {apply("b_byte", "32768 + s * 4096 + b * 2048", s="%stage", b="%b")}
          {view("b_tile", "%b_byte", b.box)}
          %both = arith.constant 3 : i16
          nvgpu.tma.async.load %a_map[%k, %top], %full[%stage] to %a_tile
              : {a.type}, {ring} -> {a.box}
          nvgpu.tma.async.load %b_in_map[%k, %left], %full[%stage] to %b_tile multicast_mask = %both
              : {b.type}, {ring} -> {b.box}
        }}
      }}
    }} else {{
      nvvm.setmaxregister increase 232
      {view("as", "%c0", a_stages)} {view("bs", "%c32768", b_stages)}
      {apply("rows", "(t floordiv 128 - 1) * 64", t="%t")}
      %own = arith.remui %t, %c128 : index
      %zero = arith.constant dense<0.0> : {total}
      %sum = scf.for %i = %c0 to %c{trips} step %c1 iter_args(%d0 = %zero) -> {total} {{
        {lap}
        nvgpu.mbarrier.try_wait.parity %full[%stage], %parity, %c1000 : {ring} // await
        nvvm.wgmma.fence.aligned
        {products}
        nvvm.wgmma.commit.group.sync.aligned
        nvvm.wgmma.wait.group.sync.aligned 1
        %is_later = arith.cmpi ugt, %i, %c0 : index
        %tells = arith.cmpi ult, %own, %c2 : index
        %releases = arith.andi %is_later, %tells : i1
        scf.if %releases {{
          %previous = arith.subi %c1, %stage : index
          hopper.mbarrier.arrive %free[%previous] block %own : {ring} // release
        }}
        scf.yield %d4 : {total}
      }}
      nvvm.wgmma.wait.group.sync.aligned 0
      %narrow = arith.truncf %sum : {total} to vector<8x2xf16>
      {apply("c_byte", "40960 + r * 64", r="%rows")} {view("staging", "%c_byte", c.box)}
      {apply("row", "(t floordiv 32) * 16 + t mod 16", t="%own")}
      {stores}
      {PROXY_FENCE}
      %group = arith.divui %t, %c128 : index
      %name = arith.index_cast %group : index to i32
      %members = arith.constant 128 : i32
      nvvm.barrier id = %name number_of_threads = %members
      %leads = arith.cmpi eq, %own, %c0 : index
      %c_row = arith.addi %top, %rows : index
      nvgpu.tma.async.store %staging to %c_map[%c0, %c_row], predicate = %leads
          : {c.box} -> {c.type}
      nvvm.cp.async.bulk.commit.group
      nvvm.cp.async.bulk.wait_group 0 {{read}}
    }}
    nvvm.cluster.arrive nvvm.cluster.wait // done
    """
    numbers = 16, 48, 64, 128, 20480, 32768, trips
    return program([a, b, c], body, threads=384, grid=2, cluster=2, memory=49152, numbers=numbers)
