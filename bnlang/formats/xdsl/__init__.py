"""XDSL, the format of GeNIe and SMILE."""

from bnlang.formats.xdsl.reader import read
from bnlang.formats.xdsl.writer import write

__all__ = ["read", "write"]
