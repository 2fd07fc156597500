"""`jit`, which compiles a JAX function with xgpu."""

# Without the framework, pyright takes this module for it.
# pyright: reportMissingImports=false, reportAttributeAccessIssue=false
from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from contextvars import ContextVar
from functools import partial, wraps
from inspect import signature
from typing import TYPE_CHECKING, Any

from xgpu.doors import Device, Options
from xgpu.frontends import require_extra

require_extra("jax", "jax", "jaxlib")

import jax
import numpy as np
from jax.core import Tracer

from xgpu.frontends.jax import Traced, from_data, to_data

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp
    from xdsl.passes import ModulePass

__all__ = ["jit", "to_linalg"]

_ALIGNMENT = 16

_IS_TRACING = ContextVar("is_tracing", default=False)


def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    chip: str | None = None,
    device: Device | None = None,
    passes: Sequence[ModulePass] = (),
    allow_tf32: bool = False,
    static_argnums: int | Collection[int] = (),
    static_argnames: str | Collection[str] = (),
) -> Any:
    """Like `jax.jit`: it takes and returns pytrees, and compiles once for each signature.

    Arrays on a GPU are used in place. Others run in the simulator or, if `device` is "cuda", on
    copies. Without a function it gives a decorator.
    """
    options = Options(chip=chip, device=device, passes=passes, allow_tf32=allow_tf32)
    numbers = [static_argnums] if isinstance(static_argnums, int) else static_argnums
    names = [static_argnames] if isinstance(static_argnames, str) else static_argnames
    decorator = partial(_jitted, options, numbers, names)
    return decorator if function is None else decorator(function)


def to_linalg(
    function: Callable[..., Any],
    *arguments: Any,
    passes: Sequence[ModulePass] = (),
    **keywords: Any,
) -> ModuleOp:
    """The program that `jit` would compile for this call, after the passes.

    Its function `main` takes the arrays that the function closes over, and then the leaves of the
    arguments. It returns the leaves of the result.
    """
    leaves, tree = jax.tree.flatten((arguments, keywords))
    return Options(passes=passes).module(_traced(function, tree, leaves).to_linalg())


def _jitted(
    options: Options, numbers: Collection[int], names: Collection[str], function: Callable[..., Any]
) -> Callable[..., Any]:
    static = _static_places(function, numbers, names)
    compiled: dict[Any, Callable[[list[Any]], Any]] = {}

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if _IS_TRACING.get():
            return function(*arguments, **keywords)
        if static:
            arguments = tuple(_Static(x) if n in static else x for n, x in enumerate(arguments))
            keywords = {n: _Static(x) if n in static else x for n, x in keywords.items()}
        leaves, tree = jax.tree.flatten((arguments, keywords))
        if any(isinstance(leaf, Tracer) for leaf in leaves):
            raise TypeError("JAX cannot transform a compiled function; write jit(jax.grad(f))")
        place = _place_of(leaves)
        if (key := (tree, place, *map(jax.typeof, leaves))) not in compiled:
            compiled[key] = _compiled(options, _traced(function, tree, leaves), place)
        return compiled[key](leaves)

    return call


@jax.tree_util.register_static
class _Static:
    """An argument that is a part of the signature."""

    def __init__(self, value: Any):
        self.value, self._hash = value, hash(value)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: Any) -> bool:
        return (type(self.value), self.value) == (type(other.value), other.value)


def _static_places(
    function: Callable[..., Any], numbers: Collection[int], names: Collection[str]
) -> set[int | str]:
    """An argument that is static by its number is static by its name too, and the reverse."""
    parameters = enumerate(signature(function).parameters) if numbers or names else ()
    both = [pair for pair in parameters if pair[0] in numbers or pair[1] in names]
    return {*numbers, *names, *(place for pair in both for place in pair)}


def _traced(function: Callable[..., Any], tree: Any, leaves: Sequence[Any]) -> Traced:
    def flat(*leaves: Any) -> Any:
        arguments, keywords = jax.tree.map(
            lambda x: x.value if isinstance(x, _Static) else x,
            jax.tree.unflatten(tree, leaves),
            is_leaf=lambda x: isinstance(x, _Static),
        )
        return function(*arguments, **keywords)

    token = _IS_TRACING.set(True)
    try:
        return Traced.of(flat, leaves)
    finally:
        _IS_TRACING.reset(token)


def _place_of(leaves: Sequence[Any]) -> Any:
    """The GPU that holds some of the arrays, or None."""
    devices = {x for leaf in leaves if isinstance(leaf, jax.Array) for x in leaf.devices()}
    gpus = [each for each in devices if each.platform != "cpu"]
    if gpus[1:] or any(each.platform != "gpu" for each in gpus):
        raise TypeError(f"xgpu takes arrays on the CPU or on one CUDA GPU, not on {gpus}")
    return gpus[0] if gpus else None


def _compiled(options: Options, traced: Traced, gpu: Any) -> Callable[[list[Any]], Any]:
    shapes, tree = jax.tree.flatten(traced.result)
    if not shapes:
        return lambda _: traced.result
    kernel = options.compile(traced.to_linalg(), gpu and gpu.local_hardware_id)

    def placed(value: Any) -> Any:
        if gpu:
            return to_data(jax.device_put(value, gpu))
        if not isinstance(value, jax.Array):
            value = np.asarray(value, jax.typeof(value).dtype)
        array = np.asarray(to_data(value), order="C")
        return array.copy() if array.ctypes.data % _ALIGNMENT else array

    constants = list(map(placed, traced.constants))

    def run(leaves: list[Any]) -> Any:
        results = kernel(*constants, *map(placed, leaves), device=options.device)
        results = results if shapes[1:] else [results]
        arrays = map(jax.numpy.asarray, results)
        return jax.tree.unflatten(tree, map(from_data, arrays, shapes))

    return run
