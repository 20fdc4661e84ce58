"""Network + Request -> Program: prune, order, differentiate, cost."""

from bnlang.planner.plan import plan
from bnlang.planner.program import Program

__all__ = ["Program", "plan"]
