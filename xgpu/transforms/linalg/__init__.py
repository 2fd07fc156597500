"""The passes that take a program of `linalg` ops to a host function and its dispatches.

`pipeline` lists them. Most work on tensors, and make new ops with `builder`.
"""
