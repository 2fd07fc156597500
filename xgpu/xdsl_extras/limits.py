"""The limits on input, within which time and memory grow linearly."""

import re
from typing import IO

MAX_FILE_SIZE = 64 * 2**20
"""In bytes, without the hexadecimal strings that hold large constants."""

MAX_FILE_SIZE_WITH_DATA = 4 * 2**30

MAX_OPS = 500_000
"""In one module. It is ops, not bytes, that take memory."""

MAX_REGIONS = 16_384
"""Of one op. xDSL copies them all to add one."""

MAX_NESTING = 256
"""How deep regions may nest, and attributes, types and locations within them."""

MAX_RANK = 256
"""How many dimensions a shape may have."""

MAX_INTEGER_WIDTH = 2**24 - 1
"""In bits, as in MLIR."""


def exceeded_size_limit(source: str | bytes) -> str | None:
    """The limit on a file's size that it passes, in words."""
    if len(source) <= MAX_FILE_SIZE:
        return None
    if len(source) > MAX_FILE_SIZE_WITH_DATA:
        return f"the limit of {MAX_FILE_SIZE_WITH_DATA >> 30} GiB"
    data = '"0x[0-9A-Fa-f]{256,}+'
    found = (
        re.finditer(data, source) if isinstance(source, str) else re.finditer(data.encode(), source)
    )
    is_within = len(source) - sum(each.end() - each.start() for each in found) <= MAX_FILE_SIZE
    return None if is_within else f"the limit of {MAX_FILE_SIZE >> 20} MiB"


def read_within_limits(file: IO[bytes]) -> bytes:
    """All of the file, or enough to show that it is too large."""
    content = file.read(wanted := MAX_FILE_SIZE + 1)
    while len(content) == wanted and not exceeded_size_limit(content):
        wanted = min(2 * wanted, MAX_FILE_SIZE_WITH_DATA + 1)
        content += file.read(wanted - len(content))
    return content
