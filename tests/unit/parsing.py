"""Reads text as the file `k.mlir`, for the tests of the parser."""

import pytest

import xgpu
from xgpu.xdsl_extras.diagnostics import LocatedError
from xgpu.xdsl_extras.parser.frontend import parse_module
from xgpu.xdsl_extras.verification.verifier import verify


def load(source, **options):
    module = parse_module(xgpu.context(), source, "k.mlir", **options)
    verify(module)
    return module


def error_of(source, **options):
    with pytest.raises(LocatedError) as raised:
        load(source, **options)
    return str(raised.value)
