"""Finds the fastest schedules for a function, by running it on a CUDA GPU."""

from xgpu.tuning.search import Trial, Tuned, tune

__all__ = ["Trial", "Tuned", "tune"]
