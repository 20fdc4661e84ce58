"""A Bayesian network whose every check has passed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bnlang.network.domain import Domain

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Variable:
    """A variable and its table, which has the parents' axes and then its own."""

    name: str
    domain: Domain
    parents: tuple[str, ...]
    table: Floats = field(repr=False)
    doc: str = ""
    hidden: bool = False  # made by the compiler, as a link in a chain of small tables

    def __post_init__(self) -> None:
        self.table.flags.writeable = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()  # arrays come out of a pickle writable

    @property
    def states(self) -> tuple[str, ...]:
        return self.domain.states

    @property
    def free_parameters(self) -> int:
        return self.table.size - self.table.size // len(self.domain)


@dataclass(frozen=True, eq=False)
class Network:
    """Variables by name, in the order they were written."""

    variables: Mapping[str, Variable]

    @classmethod
    def of(cls, variables: Iterable[Variable]) -> "Network":
        return cls({variable.name: variable for variable in variables})

    def __getitem__(self, name: str) -> Variable:
        return self.variables[name]

    @property
    def visible(self) -> list[Variable]:
        return [variable for variable in self.variables.values() if not variable.hidden]

    def extended(self, variables: Iterable[Variable]) -> "Network":
        return Network.of([*self.variables.values(), *variables])

    def cut_above(self, names: Iterable[str]) -> "Network":
        """The network under `do`: these variables lose their parents, and favour no state."""
        return self.extended(_uniform_root(self[name]) for name in names)


def _uniform_root(variable: Variable) -> Variable:
    states = len(variable.domain)
    return replace(variable, parents=(), table=np.full(states, 1 / states))
