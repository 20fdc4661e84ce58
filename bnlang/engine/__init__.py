"""Runs a Program, in NumPy or as native code."""

from bnlang.engine.executable import Backend, Executable
from bnlang.engine.outcome import Batch, Codes, Outcome

__all__ = ["Backend", "Batch", "Codes", "Executable", "Outcome"]
