"""BIF, the Bayesian Interchange Format."""

from bnlang.formats.bif.reader import read
from bnlang.formats.bif.writer import write

__all__ = ["read", "write"]
