"""Reads MLIR's text. `frontend` is the way in.

The parser is xDSL's under four layers, each a subclass of the one before: `affine`, `attributes`,
`aliases` and `operations`.
"""
