"""Tables of data: from a file or a frame to the distinct rows of its bound columns."""

from bnlang.tables.sample import Tally, Unknown, tally

__all__ = ["Tally", "Unknown", "tally"]
