"""The frozen values that the front end makes and the back end uses."""

from bnlang.network.domain import BOOLEAN, Domain
from bnlang.network.model import Floats, Network, Variable
from bnlang.network.question import Finding, Independence, Probability, Question
from bnlang.network.request import Request

__all__ = [
    "BOOLEAN",
    "Domain",
    "Finding",
    "Floats",
    "Independence",
    "Network",
    "Probability",
    "Question",
    "Request",
    "Variable",
]
