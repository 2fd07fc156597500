"""What a loop may ask of the code generator."""

ROLLED = "xgpu.rolled"
"""On an `scf.for`, and then on the branch that repeats it: its size counts, so never unroll it."""
