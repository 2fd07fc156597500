"""Passes on tile kernels: kernels whose blocks have one thread, which computes on whole tiles."""
