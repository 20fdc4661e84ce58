"""A language for Bayesian networks, and a compiler for fast exact inference."""

from bnlang.api import Answer, Fit, Model, Plan, Sensitivity, load, loads
from bnlang.errors import (
    BnError,
    BnWarning,
    DataError,
    Diagnostic,
    ImpossibleEvidence,
    ModelError,
    TooLarge,
)
from bnlang.inference.rows import Results
from bnlang.network import Variable

__version__ = "0.1.0"

__all__ = [
    "Answer",
    "BnError",
    "BnWarning",
    "DataError",
    "Diagnostic",
    "Fit",
    "ImpossibleEvidence",
    "Model",
    "ModelError",
    "Plan",
    "Results",
    "Sensitivity",
    "TooLarge",
    "Variable",
    "load",
    "loads",
]
