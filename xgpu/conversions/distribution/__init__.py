"""Spreads vectors over threads: the lanes of a subgroup, or a whole workgroup.

1. `tilings` goes forwards from contractions, reductions and anchors, which fix a layout.
2. `planner` goes backwards from the writes. It asks for *pieces* of vectors, and each op's rule
   says which other pieces make one. Where two layouts meet, `casts` plans a conversion,
   in registers, by shuffles or `through_memory`.
3. `rewriting` carries the plan out, with one pattern for each op.

`ops/` has the rule and the pattern of each op, and `backends/` the vendors' matrix instructions.
"""
