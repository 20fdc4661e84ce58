"""Questions with every name resolved and every event reduced to findings."""

from dataclasses import dataclass

from bnlang.errors import Span
from bnlang.network.model import Floats, Variable


@dataclass(frozen=True, eq=False)
class Finding:
    """A weight from 0 to 1 for each state of one variable. A single 1 is a plain observation."""

    variable: str
    weights: Floats
    text: str  # as the user would write it
    span: Span | None = None

    @property
    def state(self) -> int | None:
        """The position of the one state that is left, if this is a plain observation."""
        (possible,) = self.weights.nonzero()
        return int(possible[0]) if len(possible) == 1 else None


@dataclass(frozen=True, eq=False)
class Probability:
    """P(free, events | cases, given), once for each combination of the cases' states."""

    span: Span
    free: tuple[str, ...]
    events: tuple[Finding, ...]
    cases: tuple[str, ...]
    given: tuple[Finding, ...]
    intervened: tuple[str, ...]  # each is also among the cases or the given findings
    gates: tuple[Variable, ...]  # hidden variables that stand for events over several variables
    each_alone: bool  # `*`: a distribution for each free variable, not one joint table

    @property
    def is_single(self) -> bool:
        return not (self.free or self.cases or self.each_alone)


@dataclass(frozen=True)
class Independence:
    left: tuple[str, ...]
    right: tuple[str, ...]
    given: tuple[str, ...]


Question = Probability | Independence
