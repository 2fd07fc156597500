"""Ops, types and attributes: new dialects, and additions to xDSL's own."""
