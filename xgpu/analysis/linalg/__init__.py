"""Questions about programs of `linalg`.

`programs` finds them, `generics` reads one op, `reductions` and `products` what its body computes,
and `dispatches` which ops can share a kernel. `subscripts` is the arithmetic of their indices.
"""
