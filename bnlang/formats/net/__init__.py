"""Hugin's NET language, which SamIam, GeNIe, UnBBayes, bnlearn and aGrUM also write."""

from bnlang.formats.net.reader import read
from bnlang.formats.net.writer import write

__all__ = ["read", "write"]
