"""The parts of IREE's dialects that its input and its dispatches hold, up to their configuration.

Both the spelling of IREE 3.14 and that of commit eec081c2 (April 2024) are read, and each is
printed as it was written.
"""
