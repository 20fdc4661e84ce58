"""What a plan is asked to do."""

from dataclasses import dataclass
from typing import NamedTuple

# For each connected piece of a plan, the order in which its variables are summed out.
Orders = tuple[tuple[str, ...], ...]


class Compiled(NamedTuple):
    """What a saved plan holds beside its network."""

    targets: tuple[str, ...]
    observed: tuple[str, ...]
    orders: Orders


@dataclass(frozen=True)
class Request:
    """The answers wanted for each row, and the role of each input.

    targets:  one joint distribution for each tuple of variables
    observed: one column of codes each; known in every row, and so sliced out of the tables
    optional: those of `observed` that may be -1, and so stay in the graph
    soft:     one likelihood over each tuple of variables
    """

    targets: tuple[tuple[str, ...], ...]
    observed: tuple[str, ...] = ()
    optional: frozenset[str] = frozenset()
    soft: tuple[tuple[str, ...], ...] = ()
