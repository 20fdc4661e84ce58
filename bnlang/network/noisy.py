"""Noisy gates: each cause draws a level, and the effect is the highest of these.

The chain has one link for each cause, and holds the highest level so far. Nothing is subtracted, so
small probabilities keep their digits.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Cause(NamedTuple):
    variables: tuple[str, ...]
    draws: Floats  # for each case of those variables, a distribution over the levels


class NoisyGate(NamedTuple):
    """Levels count up from 0, which is "absent"."""

    leak: Floats
    causes: tuple[Cause, ...]
    falling: bool  # the states run from the highest level down

    def last_link(
        self, add: Callable[[tuple[str, ...], Floats], str]
    ) -> tuple[tuple[str, ...], Floats]:
        """Its parents and table. `add` takes those of each hidden link, and gives it a name."""
        parents: tuple[str, ...] = ()
        table = self.leak
        for variables, draws in self.causes:
            earlier = (add(parents, table),) if parents else ()
            steps = _raising(draws)
            table, parents = steps if earlier else table @ steps, variables + earlier
        return parents, table[..., ::-1] if self.falling else table

    def by_parent(self, parents: tuple[str, ...]) -> dict[str, Floats] | None:
        """The draws for each state of each parent, unless some cause mentions several."""
        found: dict[str, Floats] = {}
        for (name, *others), draws in self.causes:
            if others or name not in parents:
                return None
            found[name] = _highest(found[name], draws) if name in found else draws
        return {name: found[name] for name in parents} if len(found) == len(parents) else None


def _raising(draws: Floats) -> Floats:
    """From the level so far to the higher of it and a draw."""
    levels = draws.shape[-1]
    steps = np.triu(np.broadcast_to(draws[..., np.newaxis, :], (*draws.shape, levels)), 1)
    steps[..., range(levels), range(levels)] = np.minimum(draws.cumsum(axis=-1), 1)
    return np.asarray(steps)


def _highest(first: Floats, second: Floats) -> Floats:
    """Where one of them is surely absent, the other keeps its numbers to the last bit."""
    both = (first[:, np.newaxis] @ _raising(second))[:, 0]
    return np.where(second[:, 1:].any(axis=1, keepdims=True), both, first)
