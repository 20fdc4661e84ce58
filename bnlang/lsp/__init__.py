"""The language server: a thin front on the compiler's own analysis."""

from bnlang.lsp.server import serve

__all__ = ["serve"]
