"""The `xgpu` and `xgpu-opt` commands."""

import sys

from xgpu.compatibility import version_conflict

if conflict := version_conflict():
    sys.exit(f"xgpu: error: {conflict}")
