"""Runs a Program, in NumPy or as native code."""

from bnlang.engine.executable import Backend, Executable
from bnlang.engine.outcome import UNKNOWN, Batch, CodeOutOfRange, Codes, Outcome

__all__ = ["UNKNOWN", "Backend", "Batch", "CodeOutOfRange", "Codes", "Executable", "Outcome"]
