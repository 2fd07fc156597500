"""Entries on disk. Each is one file of named parts, and is either whole or ignored."""

import json
import os
import re
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

VARIABLE = "XGPU_CACHE"
MAX_BYTES = 2 * 2**30
MAX_ENTRIES = 4096

_OFF = ("off", "0")
_OURS = re.compile(r"[0-9a-f]{64}\.xgpu(\.[0-9a-f]{16})?")
"""The names of entries and of their drafts. The folder may hold other files, which stay."""
_DIGEST_BYTES = sha256().digest_size


class Entry:
    """A part is unpacked when it is asked for."""

    def __init__(self, content: bytes):
        header, _, rest = content.partition(b"\n")
        self._parts, packed = dict[str, memoryview](), memoryview(rest)
        for name, size in json.loads(header).items():
            self._parts[name], packed = packed[:size], packed[size:]

    def __getitem__(self, name: str) -> bytes:
        return zlib.decompress(self._parts[name])


@dataclass(frozen=True)
class Store:
    """A folder that cannot be read or written is no error: it only has no entries."""

    folder: Path

    @staticmethod
    def of_user() -> "Store | None":
        """None if the cache is turned off."""
        if (setting := os.environ.get(VARIABLE, "")).lower() in _OFF:
            return None
        folder = os.path.expanduser(setting or os.path.join(_platform_folder(), "xgpu"))
        # A user without a home has no cache, rather than a folder that is named after a tilde.
        return None if folder.startswith("~") else Store(Path(os.path.abspath(folder)))

    def read(self, key: str) -> Entry | None:
        try:
            data = self._file(key).read_bytes()
        except OSError:
            return None
        digest, content = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
        if digest != _digest(key, content):
            return None
        with suppress(OSError):
            os.utime(self._file(key))  # Those that were used last are dropped last.
        return Entry(content)

    def write(self, key: str, parts: Mapping[str, bytes]) -> None:
        """A reader in any process finds the old entry, the new one, or none."""
        if sum(map(len, parts.values())) > MAX_BYTES // 2:
            return
        packed = {name: _packed(part) for name, part in parts.items()}
        header = json.dumps({name: len(part) for name, part in packed.items()})
        content = b"".join([header.encode(), b"\n", *packed.values()])
        draft = Path(f"{self._file(key)}.{os.urandom(8).hex()}")
        try:
            with suppress(OSError):
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                with draft.open("xb") as file:
                    file.writelines([_digest(key, content), content])
                draft.replace(self._file(key))
                self._trim()
        finally:
            with suppress(OSError):
                draft.unlink()

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}.xgpu"

    def _trim(self) -> None:
        files: list[tuple[int, int, Path]] = []
        for file in self.folder.iterdir():
            if _OURS.fullmatch(file.name):
                with suppress(FileNotFoundError):  # Another process may be trimming too.
                    status = file.stat()
                    files.append((status.st_mtime_ns, status.st_size, file))
        total = 0
        for count, (_, size, file) in enumerate(sorted(files, reverse=True), 1):
            if (total := total + size) > MAX_BYTES or count > MAX_ENTRIES:
                file.unlink(missing_ok=True)


def _platform_folder() -> str:
    if sys.platform == "darwin":
        return "~/Library/Caches"
    folder = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME", "")
    return folder if os.path.isabs(folder) else "~/.cache"


def _packed(part: bytes) -> bytes:
    """A large part is mostly weights, which take long to shrink by little."""
    return zlib.compress(part, level=1 if len(part) < 2**24 else 0)


def _digest(key: str, content: bytes) -> bytes:
    """It covers the key, so that a whole entry under another's name counts as damaged."""
    digest = sha256(key.encode())
    digest.update(content)
    return digest.digest()
