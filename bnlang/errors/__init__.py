"""Places in source text, diagnostics about them, and the exceptions that carry those."""

from bnlang.errors.diagnostic import Diagnostic, Fix, Note
from bnlang.errors.exceptions import (
    BnError,
    BnWarning,
    DataError,
    ImpossibleEvidence,
    ModelError,
    TooLarge,
)
from bnlang.errors.render import render
from bnlang.errors.report import Abandoned, Report
from bnlang.errors.source import Source, Span

__all__ = [
    "Abandoned",
    "BnError",
    "BnWarning",
    "DataError",
    "Diagnostic",
    "Fix",
    "ImpossibleEvidence",
    "ModelError",
    "Note",
    "Report",
    "Source",
    "Span",
    "TooLarge",
    "render",
]
