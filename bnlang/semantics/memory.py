"""Tables that one analysis leaves for the next, which an editor starts after each edit."""

from collections.abc import Hashable, Mapping
from fractions import Fraction

from bnlang.network import Densities, Floats, Open


class Memory:
    """A table is known by its place in a piece of text that has not changed, and by its domains."""

    def __init__(self) -> None:
        self._parameters: dict[str, Fraction | None] = {}
        self._before: dict[Hashable, Floats | Densities | Open] = {}
        self._now: dict[Hashable, Floats | Densities | Open] = {}

    def begin(self, parameters: Mapping[str, Fraction | None]) -> None:
        self._before = self._now if parameters == self._parameters else {}
        self._parameters, self._now = dict(parameters), {}

    def recall(self, key: Hashable) -> Floats | Densities | Open | None:
        return self._before.get(key)

    def keep(self, key: Hashable, table: Floats | Densities | Open) -> None:
        self._now[key] = table
