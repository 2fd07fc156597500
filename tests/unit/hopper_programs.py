"""Matmuls and attention, in the forms that Hopper's passes meet, with NumPy's results."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "i8": np.int8,
    "i32": np.int32,
}


def _shape(*sizes):
    return "x".join(map(str, sizes))


def _contraction(rhs):
    maps = ", ".join(f"affine_map<(m, n, k) -> ({each})>" for each in ("m, k", rhs, "m, n"))
    return f'{{indexing_maps = [{maps}], iterator_types = ["parallel", "parallel", "reduction"]}}'


@dataclass(frozen=True)
class Matmul:
    """`@main(A, B, C, ...)`. The inputs are small whole numbers, so every sum is exact."""

    sizes: tuple[int, int, int]
    tile: tuple[int, int, int] = (128, 256, 64)
    element: str = "f16"
    transposed: str = ""
    """Which of "a" and "b" lie transposed in memory."""
    batch: int = 0
    dynamic: bool = False
    fused: str = ""
    """One of "bias", "accumulate", "two results", "row sums", "gate" and "dequantize"."""
    attributes: str = ""
    loop_attributes: str = ""

    @property
    def accumulator(self):
        return "i32" if self.element == "i8" else "f32"

    def _buffers(self):
        """The shape and the element type of each argument."""
        (m, n, k), batch = self.sizes, (self.batch,) * bool(self.batch)
        a = (*batch, *((k, m) if "a" in self.transposed else (m, k))), self.element
        b = (*batch, *((n, k) if "b" in self.transposed else (k, n))), self.element
        c = (*batch, m, n), self.accumulator
        narrow = c[0], "i8" if self.element == "i8" else "f16"
        return {
            "bias": [a, b, narrow, ((n,), self.accumulator)],
            "two results": [a, b, c, narrow],
            "row sums": [a, b, c, ((m, -(-n // self.tile[1])), self.accumulator)],
            "gate": [a, b, c, b],
            "dequantize": [a, (b[0], "i8"), c],
        }.get(self.fused, [a, b, c])

    def inputs(self):
        random = np.random.default_rng(0)
        return [random.integers(-2, 3, x).astype(DTYPES[each]) for x, each in self._buffers()]

    def expected(self):
        arrays = self.inputs()
        a, b, c, *others = (each.astype(np.float64) for each in arrays)

        def times(x):
            lhs = a.swapaxes(-1, -2) if "a" in self.transposed else a
            return lhs @ (x.swapaxes(-1, -2) if "b" in self.transposed else x)

        result = times(b)
        if self.fused == "bias":
            result = np.maximum(result + others[0], 0)
        elif self.fused == "accumulate":
            result += c
        elif self.fused == "gate":
            result *= times(others[0])
        elif self.fused == "two results":
            arrays[3][...] = (result + c).astype(np.int64)
        elif self.fused == "row sums":
            starts = range(0, self.sizes[1], self.tile[1])
            arrays[3][...] = np.add.reduceat(result, starts, axis=1)
        arrays[2][...] = result.astype(np.int64)
        return arrays

    @property
    def text(self):
        (m, n, k), acc = self.tile, self.accumulator
        types = [
            f"memref<{_shape(*('?' if self.dynamic else x for x in shape), element)}>"
            for shape, element in self._buffers()
        ]
        elements, rank = [each for _, each in self._buffers()], 2 + bool(self.batch)
        z, tile, kind = "%z, " * bool(self.batch), f"vector<{m}x{n}x{acc}>", acc[0]
        zero = "0" if kind == "i" else "0.0"

        def read(name, number, row, column, rows, columns, transposed=False):
            element, dims = elements[number], ", ".join(f"d{x}" for x in range(rank))
            at = f"{column}, {row}" if transposed else f"{row}, {column}"
            turn = f"{{permutation_map = affine_map<({dims}) -> (d{rank - 1}, d{rank - 2})>}}"
            return (
                f"{name}_pad = arith.constant {'0' if element[0] == 'i' else '0.0'} : {element}\n"
                f"{name} = vector.transfer_read %m{number}[{z}{at}], {name}_pad"
                f" {turn * transposed} : {types[number]}, vector<{rows}x{columns}x{element}>\n"
            )

        def write(name, number):
            type, narrowing = f"vector<{m}x{n}x{elements[number]}>", ""
            if type != tile:
                narrowing = f"{name}_out = arith.trunc{kind} {name} : {tile} to {type}\n"
            return (
                f"{narrowing}vector.transfer_write {name}{'_out' * bool(narrowing)},"
                f" %m{number}[{z}%i, %j] : {type}, {types[number]}\n"
            )

        lhs, rhs = f"vector<{m}x{k}x{self.element}>", f"vector<{k}x{n}x{self.element}>"
        operands = [1, 3] if self.fused == "gate" else [1]
        body = read("%a", 0, "%i", "%l", m, k, "a" in self.transposed)
        for x in operands:
            body += read(b := f"%b{x}", x, "%l", "%j", k, n, "b" in self.transposed)
            if self.fused == "dequantize":
                body += f"{b}_wide = arith.sitofp {b} : vector<{k}x{n}xi8> to {rhs}\n"
                b += "_wide"
            body += (
                f"%next{x} = vector.contract #matmul %a, {b}, %acc{x} : {lhs}, {rhs} into {tile}\n"
            )
        first = f"%first = arith.constant dense<{zero}> : {tile}\n"
        if self.fused == "accumulate":
            first = read("%first", 2, "%i", "%j", m, n)
        epilogue = {
            "bias": f"""
                %none = arith.constant {zero} : {acc}
                %bias = vector.transfer_read %m3[%j], %none
                    {{permutation_map = affine_map<(j) -> (0, j)>, in_bounds = [true, false]}}
                    : {types[-1]}, {tile}
                %biased = arith.add{kind} %sum, %bias : {tile}
                %y = arith.{"maxsi" if kind == "i" else "maximumf"} %biased, %first : {tile}
                {write("%y", 2)}""",
            "two results": f"""
                {read("%old", 2, "%i", "%j", m, n)}
                %y = arith.add{kind} %sum, %old : {tile}
                {write("%sum", 2)} {write("%y", -1 % len(types))}""",
            "row sums": f"""
                %none = arith.constant dense<{zero}> : vector<{m}x{acc}>
                %sums = vector.multi_reduction <add>, %sum, %none [1] : {tile} to vector<{m}x{acc}>
                vector.transfer_write %sums, %m3[%i, %column]
                    {{permutation_map = affine_map<(i, j) -> (i)>}}
                    : vector<{m}x{acc}>, {types[-1]}
                {write("%sum", 2)}""",
            "gate": f"%y = arith.mul{kind} %sum#0, %sum#1 : {tile}\n{write('%y', 2)}",
        }.get(self.fused, write("%sum", 2))
        layers = f"memref.dim %m2, %c0 : {types[2]}" if self.batch else "arith.constant 1 : index"
        tiles = ", ".join([tile] * len(operands))
        return f"""
        #matmul = {_contraction("k, n")}
        func.func @main({", ".join(f"%m{x}: {type}" for x, type in enumerate(types))}) {{
          {" ".join(f"%c{x} = arith.constant {x} : index" for x in sorted({0, 1, 2, m, n, k}))}
          %m = memref.dim %m2, %c{rank - 2} : {types[2]}
          %n = memref.dim %m2, %c{rank - 1} : {types[2]}
          %k = memref.dim %m0, %c{rank - 1 - ("a" in self.transposed)} : {types[0]}
          %layers = {layers}
          %rows = arith.ceildivui %m, %c{m} : index
          %columns = arith.ceildivui %n, %c{n} : index
          gpu.launch blocks(%row, %column, %z) in (%gx = %rows, %gy = %columns, %gz = %layers)
              threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
            %i = arith.muli %row, %c{m} : index
            %j = arith.muli %column, %c{n} : index
            {first}
            %sum{":2" * (len(operands) - 1)} = scf.for %l = %c0 to %k step %c{k}
                iter_args({", ".join(f"%acc{x} = %first" for x in operands)}) -> ({tiles}) {{
              {body}
              scf.yield {", ".join(f"%next{x}" for x in operands)} : {tiles}
            }} {{{self.loop_attributes}}}
            {epilogue}
            gpu.terminator
          }} {{{self.attributes}}}
          return
        }}"""


@dataclass(frozen=True)
class Linalg(Matmul):
    """The same as a program of `linalg` ops on buffers, which has no tile but by its `schedule`."""

    schedule: str = ""

    @property
    def text(self):
        acc, kind, z = self.accumulator, self.accumulator[0], "z, " * bool(self.batch)
        buffers = [
            (_shape(*("?" if self.dynamic else x for x in s)), e) for s, e in self._buffers()
        ]
        types = [f"memref<{shape}x{element}>" for shape, element in buffers]
        sums, out = f"tensor<{buffers[2][0]}x{acc}>", buffers[2][1]
        tensors = [each.replace("memref", "tensor") for each in types]

        def generic(loops, indices, operands, output, body, attributes=""):
            maps = ", ".join(f"affine_map<({z}{loops}) -> ({each})>" for each in indices)
            kinds = ['"parallel"'] * (2 + bool(z)) + ['"reduction"'] * ("k" in loops)
            names, spelt = (", ".join(each) for each in zip(*operands, strict=True))
            return (
                f"linalg.generic {{indexing_maps = [{maps}],"
                f" iterator_types = [{', '.join(kinds)}]}}"
                f" ins({names} : {spelt}) outs({output[0]} : {output[1]}) {attributes}"
                f" {{ {body} }} -> {output[1]}"
            )

        def widened(name, element):
            cast = "extsi" if kind == "i" else "sitofp" if element == "i8" else "extf"
            return f"{name}_wide = arith.{cast} {name} : {element} to {acc}"

        (_, lhs), (_, rhs) = buffers[:2]
        a, b = (
            ("k, m" if "a" in self.transposed else "m, k"),
            ("n, k" if "b" in self.transposed else "k, n"),
        )
        x, y = ("%x", "%y") if lhs == acc else ("%x_wide", "%y_wide")
        product = generic(
            "m, n, k",
            [z + a, z + b, z + "m, n"],
            [("%t0", tensors[0]), ("%t1", tensors[1])],
            ("%t2" if self.fused == "accumulate" else "%zeros", sums),
            f"""^bb0(%x: {lhs}, %y: {rhs}, %old: {acc}):
                {"" if lhs == acc else widened("%x", lhs) + " " + widened("%y", rhs)}
                %term = arith.mul{kind} {x}, {y} : {acc}
                %new = arith.add{kind} %old, %term : {acc}
                linalg.yield %new : {acc}""",
            f"attrs = {{xgpu.schedule = #tile.schedule<{self.schedule}>}}" * bool(self.schedule),
        )
        result, epilogue = "%sum", ""
        if self.fused == "bias":
            result, epilogue = (
                "%result",
                "%result = "
                + generic(
                    "m, n",
                    [z + "m, n", "n", z + "m, n"],
                    [("%sum", sums), ("%t3", tensors[3])],
                    ("%t2", tensors[2]),
                    f"""^bb0(%x: {acc}, %bias: {acc}, %old: {out}):
                    %biased = arith.add{kind} %x, %bias : {acc}
                    %y = arith.{"maxsi" if kind == "i" else "maximumf"} %biased, %zero : {acc}
                    %narrow = arith.trunc{kind} %y : {acc} to {out}
                    linalg.yield %narrow : {out}""",
                ),
            )
        views = "\n".join(
            f"%t{n} = bufferization.to_tensor %m{n} restrict {'writable' * (n == 2)} : {x} to {y}"
            for n, (x, y) in enumerate(zip(types, tensors, strict=True))
        )
        dims = range(2 + bool(z)) if self.dynamic else ()
        sizes = "\n".join(
            f"%c{n} = arith.constant {n} : index %size{n} = memref.dim %m2, %c{n} : {types[2]}"
            for n in dims
        )
        return f"""
        func.func @main({", ".join(f"%m{n}: {type}" for n, type in enumerate(types))}) {{
          {views}
          {sizes}
          %zero = arith.constant {"0" if kind == "i" else "0.0"} : {acc}
          %empty = tensor.empty({", ".join(f"%size{n}" for n in dims)}) : {sums}
          %zeros = linalg.fill ins(%zero : {acc}) outs(%empty : {sums}) -> {sums}
          %sum = {product}
          {epilogue}
          bufferization.materialize_in_destination {result} in writable %m2
              : ({tensors[2]}, {types[2]}) -> ()
          return
        }}"""


@dataclass(frozen=True)
class Attention:
    """`@main(Q, K, V, O)` as a tile kernel with an online softmax, for two heads."""

    queries: int
    keys: int
    head: int = 64
    tile: tuple[int, int] = (128, 128)
    causal: bool = False
    """It then has two loops, and only the second has a mask."""
    scales_q: bool = False
    element: str = "f16"

    def inputs(self):
        random, lengths = (
            np.random.default_rng(0),
            (self.queries, self.keys, self.keys, self.queries),
        )
        return [random.normal(size=(2, n, self.head)).astype(DTYPES[self.element]) for n in lengths]

    def expected(self):
        arrays = self.inputs()
        q, k, v, _ = (each.astype(np.float64) for each in arrays)
        weights = np.exp2(q @ k.swapaxes(1, 2) / 8)
        weights = np.tril(weights) if self.causal else weights
        arrays[3][...] = weights @ v / weights.sum(axis=2, keepdims=True)
        return arrays

    @property
    def text(self):
        (m, n), d, e = self.tile, self.head, self.element
        qs, ks = (f"memref<2x{length}x{d}x{e}>" for length in (self.queries, self.keys))
        q, k, p = (f"vector<{x}x{y}x{e}>" for x, y in [(m, d), (n, d), (m, n)])
        s, o, row = f"vector<{m}x{n}xf32>", f"vector<{m}x{d}xf32>", f"vector<{m}xf32>"

        def spread(name, columns):
            return f"""
              {name}_t = vector.broadcast {name} : {row} to vector<{columns}x{m}xf32>
              {name}_all = vector.transpose {name}_t, [1, 0]
                  : vector<{columns}x{m}xf32> to vector<{m}x{columns}xf32>"""

        def loop(name, start, stop, inits, is_masked):
            positions = f"vector<{m}x{n}xindex>"
            mask = f"""
              %left = vector.broadcast %j : index to vector<{n}xindex>
              %key = arith.addi %left, %across : vector<{n}xindex>
              %keys = vector.broadcast %key : vector<{n}xindex> to {positions}
              %is_seen = arith.cmpi sle, %keys, %lasts : {positions}
              %seen = arith.select %is_seen, %scores, %hidden : vector<{m}x{n}xi1>, {s}"""
            scores = "%seen" if is_masked else "%scores"
            return f"""
            {name}:3 = scf.for %j = {start} to {stop} step %n
                iter_args(%o = {inits[0]}, %max = {inits[1]}, %sum = {inits[2]})
                -> ({o}, {row}, {row}) {{
              %k = vector.transfer_read %K[%h, %j, %c0], %pad : {ks}, {k}
              %v = vector.transfer_read %V[%h, %j, %c0], %pad : {ks}, {k}
              {"%scores" if self.scales_q else "%raw"} = vector.contract #nt
                  {"%scaled" if self.scales_q else "%q"}, %k, %no_scores : {q}, {k} into {s}
              {"" if self.scales_q else f"%scores = arith.mulf %raw, %scale : {s}"}
              {mask * is_masked}
              %most = vector.multi_reduction <maximumf>, {scores}, %max [1] : {s} to {row}
              {spread("%most", n)}
              %shifted = arith.subf {scores}, %most_all : {s}
              %e = math.exp2 %shifted fastmath<afn> : {s}
              %drop = arith.subf %max, %most : {row}
              %decay = math.exp2 %drop fastmath<afn> : {row}
              %kept = arith.mulf %sum, %decay : {row}
              %more = vector.multi_reduction <add>, %e, %kept [1] : {s} to {row}
              {spread("%decay", d)}
              %old = arith.mulf %o, %decay_all : {o}
              %p = arith.truncf %e : {s} to {p}
              %new = vector.contract #nn %p, %v, %old : {p}, {k} into {o}
              scf.yield %new, %most, %more : {o}, {row}, {row}
            }}"""

        inits = "%no_output", "%least", "%no_sum"
        loops = loop("%last", "%c0", "%length", inits, self.keys % n > 0)
        if self.causal:
            inner = [f"%inner#{number}" for number in range(3)]
            loops = loop("%inner", "%c0", "%i", inits, False) + loop(
                "%last", "%i", "%end", inner, True
            )
        return f"""
        #nn = {_contraction("k, n")}
        #nt = {_contraction("n, k")}
        func.func @main(%Q: {qs}, %K: {ks}, %V: {ks}, %O: {qs}) {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %c2 = arith.constant 2 : index
          %m = arith.constant {m} : index
          %n = arith.constant {n} : index
          %length = arith.constant {self.keys} : index
          %tiles = arith.constant {-(-self.queries // m)} : index
          gpu.launch blocks(%x, %h, %z) in (%gx = %tiles, %gy = %c2, %gz = %c1)
              threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
            %pad = arith.constant 0.0 : {e}
            %scale = arith.constant dense<0.125> : {q if self.scales_q else s}
            %no_scores = arith.constant dense<0.0> : {s}
            %hidden = arith.constant dense<-1.0e30> : {s}
            %no_output = arith.constant dense<0.0> : {o}
            %no_sum = arith.constant dense<0.0> : {row}
            %least = arith.constant dense<-1.0e30> : {row}
            %i = arith.muli %x, %m : index
            %end = arith.addi %i, %m : index
            %q = vector.transfer_read %Q[%h, %i, %c0], %pad : {qs}, {q}
            {f"%scaled = arith.mulf %q, %scale : {q}" * self.scales_q}
            %across = vector.step : vector<{n}xindex>
            %down = vector.step : vector<{m}xindex>
            %top = vector.broadcast %i : index to vector<{m}xindex>
            %query = arith.addi %top, %down : vector<{m}xindex>
            %final = arith.constant dense<{self.keys - 1}> : vector<{m}xindex>
            %lasts_t = vector.broadcast {"%query" if self.causal else "%final"}
                : vector<{m}xindex> to vector<{n}x{m}xindex>
            %lasts = vector.transpose %lasts_t, [1, 0]
                : vector<{n}x{m}xindex> to vector<{m}x{n}xindex>
            {loops}
            %total = arith.addf %last#2, %no_sum : {row}
            {spread("%total", d)}
            %mean = arith.divf %last#0, %total_all : {o}
            %y = arith.truncf %mean : {o} to {q}
            vector.transfer_write %y, %O[%h, %i, %c0] : {q}, {qs}
            gpu.terminator
          }}
          return
        }}"""
