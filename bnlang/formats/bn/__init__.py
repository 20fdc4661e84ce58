"""A network as `.bn` source that a person might have written."""

from bnlang.formats.bn.writer import write

__all__ = ["write"]
