"""What the simulator refuses rather than run out of time or memory."""

DEFAULT_MAX_STEPS = 10_000_000
"""A step is one op run for one batch of threads."""

MAX_MEMORY_BYTES = 2**31
"""All buffers that are alive at once, with the access histories of workgroup memory."""

MAX_VALUE_ELEMENTS = 2**26
"""One vector or tensor, or a memref that is copied, returned or compared as a whole."""

MAX_AGGREGATE_MEMBERS = 2**17
"""The numbers, pointers and vectors in one LLVM array or struct. Each is a Python object."""

MAX_INPUT_BYTES = 2**29
"""All the inputs that are made up. `check` holds five copies of them."""

MAX_RANK = 24
"""A NumPy array has 64 dimensions, and a contraction needs those of two values."""

MAX_WORKGROUP_THREADS = 1024

MAX_CLUSTER_WORKGROUPS = 16

MULTIPROCESSORS = 8
"""Far fewer than a GPU has, so that persistent workgroups take several tiles of a small problem."""

MAX_CALL_DEPTH = 64
