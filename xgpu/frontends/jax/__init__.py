"""From a JAX function to `linalg`, through StableHLO and jaxlib's own conversion.

`rewrites` has the StableHLO ops that this conversion leaves out.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import jax
from jax.interpreters.mlir import make_ir_context
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from jaxlib.mlir.passmanager import PassManager

from xgpu.frontends import UnsupportedOp
from xgpu.frontends.jax import rewrites

_SIMPLIFY = "func.func(chlo-legalize-to-stablehlo, stablehlo-legalize-composite-to-call)"
_CONVERT = "stablehlo-legalize-to-linalg"

_NARROW_INTEGERS = tuple(map(jax.numpy.dtype, ("int2", "uint2", "int4", "uint4")))
_FOREIGN_DIALECTS = ("stablehlo.", "chlo.", "mhlo.", "sdy.", "complex.")


@dataclass(frozen=True)
class Traced:
    jaxpr: Any
    result: Any
    """A pytree of shapes."""

    @classmethod
    def of(cls, function: Callable[..., Any], arguments: Sequence[Any]) -> Self:
        return cls(*jax.make_jaxpr(function, return_shape=True)(*arguments))

    @property
    def constants(self) -> Sequence[Any]:
        """The arrays that it closes over. They may be a model's weights, so they are arguments."""
        return self.jaxpr.consts

    def to_linalg(self) -> str:
        """The text of a module with the function `main`. Raises `UnsupportedOp`."""
        text = self._stablehlo()
        with make_ir_context() as context:
            context.allow_unregistered_dialects = True
            # Only a pass can load the dialect `tensor`.
            _run(_CONVERT, ir.Module.create(ir.Location.unknown()))
            module = ir.Module.parse(text)
            _run(_SIMPLIFY, module)
            rewrites.before_conversion(module)
            _run(_CONVERT, module)
            for op in reversed(rewrites.ops_in(module)):
                if op.name.startswith(_FOREIGN_DIALECTS):
                    raise _unsupported(op.name, _places_of(op, module))
            rewrites.after_conversion(module)
            _run("canonicalize, cse", module)
            for name in [*module.operation.attributes]:
                del module.operation.attributes[name]
            return str(module.operation.get_asm())

    def _stablehlo(self) -> str:
        types = [*map(jax.typeof, self.constants), *self.jaxpr.in_avals]

        def main(*data: Any) -> list[Any]:
            values, count = list(map(from_data, data, types)), len(self.constants)
            results = jax.core.eval_jaxpr(self.jaxpr.jaxpr, values[:count], *values[count:])
            return list(map(to_data, results))

        shapes = (jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in types)
        data = [jax.eval_shape(to_data, each) for each in shapes]
        lowered = jax.jit(main, keep_unused=True).trace(*data).lower(lowering_platforms=("cuda",))
        return lowered.as_text(debug_info=True)


def to_data(value: Any) -> Any:
    """In a type that `linalg` has: its integers have no sign, and a random key is some of them."""
    value = jax.random.key_data(value) if _is_key(value) else value
    if _is_narrow(value):
        return value.astype("int8")
    return value.view(f"i{value.dtype.itemsize}") if _is_unsigned(value) else value


def from_data(data: Any, like: Any) -> Any:
    if _is_key(like):
        return jax.random.wrap_key_data(data.view("u4"), dtype=like.dtype)
    if _is_narrow(like):
        return data.astype(like.dtype)
    return data.view(like.dtype) if _is_unsigned(like) else data


def _is_narrow(value: Any) -> bool:
    return getattr(value, "dtype", None) in _NARROW_INTEGERS


def _is_unsigned(value: Any) -> bool:
    return hasattr(value, "dtype") and value.dtype.kind == "u"


def _is_key(value: Any) -> bool:
    return hasattr(value, "dtype") and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def _run(passes: str, module: Any) -> None:
    stablehlo.register_stablehlo_passes()
    try:
        PassManager.parse(f"builtin.module({passes})").run(module.operation)
    except ir.MLIRError as error:
        first = error.error_diagnostics[0]
        name = re.search(r"failed to legalize operation '([\w.]+)'", first.message)
        if name is None:
            raise UnsupportedOp("the function", f"jaxlib says: {first.message}") from error
        raise _unsupported(name[1], str(first.location)) from error


def _places_of(op: Any, module: Any) -> str:
    """Its location, and those of the calls that lead to it. JAX outlines many primitives."""
    function = op
    while function.name != "func.func":
        function = function.parent
    name = function.attributes["sym_name"].value
    calls = (each for each in rewrites.ops_in(module) if each.name == "func.call")
    call = next((each for each in calls if each.attributes["callee"].value == name), None)
    return f"{op.location} {'' if call is None else _places_of(call, module)}"


def _unsupported(name: str, locations: str) -> UnsupportedOp:
    """JAX's locations have the name of the primitive, and then the user's frames."""
    if primitive := re.match(r'loc\("(?:[^"]*/)?([\w-]+):?"', locations):
        name = f"{primitive[1]} ({name})"
    frame = re.search(r'"([^"]+)":(\d+)', locations)
    place = f"{frame[1]}:{frame[2]}" if frame else None
    return UnsupportedOp(name, "jaxlib has no conversion of it to linalg", place)
