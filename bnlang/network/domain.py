"""The states that a variable can take."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

INTEGER = re.compile(r"-?[0-9]{1,30}")
TRUTHS = {"true": True, "t": True, "false": False, "f": False}


@dataclass(frozen=True)
class Domain:
    states: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.states)

    @cached_property
    def is_boolean(self) -> bool:
        return len(self) == 2 and {state.lower() for state in self.states} == {"false", "true"}

    @cached_property
    def values(self) -> tuple[Fraction, ...] | None:
        """What each state counts as in arithmetic, if the states are numbers at all."""
        if self.is_boolean:
            return tuple(Fraction(state.lower() == "true") for state in self.states)
        if all(INTEGER.fullmatch(state) for state in self.states):
            values = tuple(Fraction(int(state)) for state in self.states)
            return values if len(set(values)) == len(values) else None  # not for `01` beside `1`
        return None

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return {state: position for position, state in enumerate(self.states)}

    def find(self, name: str) -> int | None:
        """A state's position. A Boolean's states also answer to any letter case, `T` and `F`."""
        position = self.positions.get(name)
        if position is None and self.is_boolean and name.lower() in TRUTHS:
            return self.position_of_truth(TRUTHS[name.lower()])
        return position

    def position_of_truth(self, truth: bool) -> int:
        return int((self.states[1].lower() == "true") == truth)


BOOLEAN = Domain(("false", "true"))
