"""The limits on input, within which time and memory grow linearly."""

import sys

MAX_FILE_SIZE = 64 * 2**20
"""In bytes."""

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

_FRAMES_PER_LEVEL = 32

# xDSL parses, walks and prints by recursion. The limit is raised once, on import, so that it never
# changes under code that sets it for a while, as Hypothesis does.
sys.setrecursionlimit(max(sys.getrecursionlimit(), MAX_NESTING * _FRAMES_PER_LEVEL))
