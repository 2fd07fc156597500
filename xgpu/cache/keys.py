"""Names an entry after everything that decides what it holds."""

import os
import sys
from collections.abc import Iterator
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from importlib.resources.abc import Traversable
from importlib.util import find_spec
from pathlib import Path

_SOURCES = (".py", ".c", ".h")


def key_of(*parts: object) -> str:
    """Each part is text, bytes, or a plain value whose `repr` says all about it."""
    digest = sha256(compiler_digest())
    for part in parts:
        digest.update(_digest(part))
    return digest.hexdigest()


def _digest(part: object) -> bytes:
    if isinstance(part, bytes):
        return b"b" + sha256(part).digest()
    if isinstance(part, str):
        return b"s" + sha256(part.encode(errors="surrogatepass")).digest()
    return b"r" + sha256(ascii(part).encode()).digest()


@cache
def compiler_digest() -> bytes:
    """Of xgpu's own files, whose version number does not change with each commit, and its tools."""
    tools = sys.version_info[:2], sys.byteorder, _version("xdsl"), _version("llvmlite"), _llvm()
    digest = sha256(_digest(tools))
    for name, content in _sources(files("xgpu")):
        digest.update(f"{name!a} {len(content)}\n".encode() + content)
    return digest.digest()


def _sources(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for each in sorted(folder.iterdir(), key=lambda each: each.name):
        if not each.name.startswith((".", "__pycache__")):
            if each.name.endswith(_SOURCES):
                yield prefix + each.name, each.read_bytes()
            elif each.is_dir():
                yield from _sources(each, f"{prefix}{each.name}/")


def _version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def _llvm() -> list[int]:
    """The size of llvmlite's library tells its builds apart. To ask LLVM, it must be loaded."""
    if (spec := find_spec("llvmlite")) is None or spec.origin is None:
        return []
    return sorted(map(os.path.getsize, Path(spec.origin).parent.glob("binding/*llvmlite.*")))


def is_compiler_extended() -> bool:
    """Whether another package has registered a rule, whose code no key covers."""
    rules = sys.modules.get("xgpu.conversions.distribution.ops")
    return bool(rules and rules.REGISTERED)
