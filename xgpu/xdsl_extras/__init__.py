"""What xDSL lacks or hides. The only user of its private names."""

from xgpu.compatibility import IncompatibleError, version_conflict

if conflict := version_conflict():
    raise IncompatibleError(conflict)
