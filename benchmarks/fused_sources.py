"""The attention and the norms that the benchmarks give to xgpu, spelt as PyTorch exports them."""

from collections.abc import Sequence


def _generic(
    operands: Sequence[tuple[str, str, str]], result: str, body: str, reduced: str = ""
) -> str:
    """Each operand is a name, its loops and its type. The last is the output."""
    loops = list(dict.fromkeys("".join(own for _, own, _ in operands[::-1])))
    maps = ", ".join(
        f"affine_map<({', '.join(loops)}) -> ({', '.join(own)})>" for _, own, _ in operands
    )
    kinds = ", ".join('"reduction"' if loop in reduced else '"parallel"' for loop in loops)
    *inputs, (init, _, type) = operands
    arguments = ", ".join(f"%{name}_: {own.rpartition('x')[2][:-1]}" for name, _, own in operands)
    return f"""
  %{result} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
      ins({", ".join(f"%{x[0]}" for x in inputs)} : {", ".join(x[2] for x in inputs)})
      outs(%{init} : {type}) {{
  ^bb0({arguments}):
    {body}
  }} -> {type}"""


def _tensor(element: str, *sizes: int) -> str:
    return f"tensor<{'x'.join(map(str, sizes))}x{element}>"


def attention_source(
    heads: int,
    group: int,
    queries: int,
    keys: int,
    size: int,
    is_causal: bool,
    element: str = "bf16",
) -> str:
    """Each of the `heads` has keys and values, which a `group` of query heads share."""
    q, kv = _tensor(element, heads, group, queries, size), _tensor(element, heads, keys, size)
    s, o = (_tensor("f32", heads, group, queries, each) for each in (keys, size))
    scores = f"""%wide_q = arith.extf %q_ : {element} to f32
    %wide_k = arith.extf %k_ : {element} to f32
    %scaled_q = arith.mulf %wide_q, %scale : f32
    %scaled_k = arith.mulf %wide_k, %scale : f32
    %term = arith.mulf %scaled_q, %scaled_k : f32
    %sum = arith.addf %no_scores_, %term : f32
    linalg.yield %sum : f32"""
    mask = """%query = linalg.index 2 : index
    %key = linalg.index 3 : index
    %is_seen = arith.cmpi sle, %key, %query : index
    %logit = arith.select %is_seen, %scores_, %hidden : f32
    linalg.yield %logit : f32"""
    output = f"""%wide_v = arith.extf %v_ : {element} to f32
    %term = arith.mulf %p_, %wide_v : f32
    %sum = arith.addf %no_output_, %term : f32
    linalg.yield %sum : f32"""
    square = ("no_scores", "hgmn", s)
    ops = [
        _generic([("q", "hgmk", q), ("k", "hnk", kv), square], "scores", scores, "k"),
        _generic([("scores", "hgmn", s), square], "masked", mask) * is_causal,
        f"\n  %p = linalg.softmax dimension(3) ins(%{'masked' if is_causal else 'scores'} : {s})",
        f" outs(%no_scores : {s}) -> {s}",
        _generic([("p", "hgmn", s), ("v", "hnd", kv), ("no_output", "hgmd", o)], "o", output, "n"),
    ]
    return f"""func.func @attention(%q: {q}, %k: {kv}, %v: {kv}) -> {q} {{
  %scale = arith.constant {size**-0.25} : f32
  %hidden = arith.constant 0xFF800000 : f32
  %no_scores = arith.constant dense<0.0> : {s}
  %no_output = arith.constant dense<0.0> : {o}{"".join(ops)}
  %rounded = arith.truncf %o : {o} to {q}
  return %rounded : {q}
}}
"""


def norm_source(rows: int, columns: int, is_centred: bool, element: str = "bf16") -> str:
    """A layer norm with a weight and a bias, or else an RMS norm with a weight."""
    x, weight = _tensor(element, rows, columns), _tensor(element, columns)
    sums = _tensor("f32", rows)
    data, means = ("x", "mn", x), [("total", "m", sums)] * is_centred
    centred = f"%centred = arith.extf %x_ : {element} to f32"
    if is_centred:
        centred = f"""%wide = arith.extf %x_ : {element} to f32
    %mean = arith.divf %total_, %count : f32
    %centred = arith.subf %wide, %mean : f32"""
    total = f"""%wide = arith.extf %x_ : {element} to f32
    %sum = arith.addf %zeros_, %wide : f32
    linalg.yield %sum : f32"""
    squares = f"""{centred}
    %square = arith.mulf %centred, %centred : f32
    %sum = arith.addf %zeros_, %square : f32
    linalg.yield %sum : f32"""
    bias = f"""%wide_bias = arith.extf %bias_ : {element} to f32
    %shifted = arith.addf %weighted, %wide_bias : f32"""
    result = f"""{centred}
    %variance = arith.divf %squares_, %count : f32
    %positive = arith.addf %variance, %epsilon : f32
    %scale = math.rsqrt %positive : f32
    %normal = arith.mulf %centred, %scale : f32
    %wide_weight = arith.extf %weight_ : {element} to f32
    %weighted = arith.mulf %normal, %wide_weight : f32
    {bias * is_centred}
    %rounded = arith.truncf %{"shifted" if is_centred else "weighted"} : f32 to {element}
    linalg.yield %rounded : {element}"""
    parameters = [("weight", "n", weight), *[("bias", "n", weight)] * is_centred]
    statistics, zeros = [*means, ("squares", "m", sums)], ("zeros", "m", sums)
    ops = [
        _generic([data, zeros], "total", total, "n") * is_centred,
        _generic([data, *means, zeros], "squares", squares, "n"),
        _generic([data, *statistics, *parameters, ("empty", "mn", x)], "y", result),
    ]
    arguments = ", ".join(f"%{name}: {type}" for name, _, type in (data, *parameters))
    return f"""func.func @norm({arguments}) -> {x} {{
  %count = arith.constant {columns}.0 : f32
  %epsilon = arith.constant 1.0e-5 : f32
  %zeros = arith.constant dense<0.0> : {sums}
  %empty = tensor.empty() : {x}{"".join(ops)}
  return %y : {x}
}}
"""


def softmax_source(rows: int, columns: int, element: str = "bf16") -> str:
    x = _tensor(element, rows, columns)
    return f"""func.func @softmax(%x: {x}) -> {x} {{
  %empty = tensor.empty() : {x}
  %y = linalg.softmax dimension(1) ins(%x : {x}) outs(%empty : {x}) -> {x}
  return %y : {x}
}}
"""
