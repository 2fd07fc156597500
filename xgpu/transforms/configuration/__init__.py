"""How a dispatch holds its configuration and target, for IREE's heuristics and xgpu's planner."""
