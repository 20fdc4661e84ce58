"""The frozen values that the front end makes and the back end uses."""

from bnlang.network.domain import BOOLEAN, REAL, Domain
from bnlang.network.model import Chain, Densities, Floats, Network, Open, Variable
from bnlang.network.question import Finding, Independence, Probability, Question, Reading, Weights
from bnlang.network.request import Request

__all__ = [
    "BOOLEAN",
    "REAL",
    "Chain",
    "Densities",
    "Domain",
    "Finding",
    "Floats",
    "Independence",
    "Network",
    "Open",
    "Probability",
    "Question",
    "Reading",
    "Request",
    "Variable",
    "Weights",
]
