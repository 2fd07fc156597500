"""Affine expressions by MLIR's rules: building, simplifying and writing them."""
