"""Ops, types and attributes: new dialects, and additions to xDSL's own."""

# Ops that are built in Python, with no context, need the fixes to xDSL's passes too.
import xgpu.universe  # noqa: F401
