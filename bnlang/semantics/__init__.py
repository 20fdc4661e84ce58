"""Syntax tree -> Network, or diagnostics; question tree -> Question."""

from bnlang.semantics.claims import Claim
from bnlang.semantics.model import Checked, analyse
from bnlang.semantics.scope import Scope

__all__ = ["Checked", "Claim", "Scope", "analyse"]
