"""The `bnc` command. All printing lives here."""

from bnlang.cli.app import main

__all__ = ["main"]
