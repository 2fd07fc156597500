"""The disk cache of compiled programs.

`keys` names an entry, `store` holds it, and `records` and `snapshots` spell plain data and IR as
JSON. `executables` says what is kept. A hit on text imports neither xDSL nor the compiler, which
are most of the time of a small compile; `compiling` has all that needs them.
"""

from xgpu.cache.executables import executable_for
from xgpu.cache.requests import Options, Text

__all__ = ["Options", "Text", "executable_for"]
