"""Running EM to its end, with leaps along its path (SQUAREM: Varadhan and Roland, 2008)."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from bnlang.network import Floats

_SETTLED = 1e-6  # no probability moves by more in a round
_MOST_SHRUNK = 0.1  # a leap leaves a probability this share of what EM would


class Step(NamedTuple):
    point: Floats  # all the probabilities
    objective: float
    following: Floats  # where one iteration leads
    counts: Floats
    log_likelihood: float


def ascent(start: Floats, step: Callable[[Floats], Step]) -> Iterator[Step]:
    """The best so far, after each iteration. `step` takes rows that need not sum to one."""
    longest = 4.0
    yield (first := step(start))
    while True:
        yield (best := _better(first, step(first.following)))
        speed = best.point - first.point
        bend = best.following - best.point - speed
        length = min(longest, float(np.linalg.norm(speed) / (np.linalg.norm(bend) or 1e-300)))
        if length > 1:
            far = first.point + 2 * length * speed + length**2 * bend
            leap = step(np.maximum(far, _MOST_SHRUNK * best.following))
            is_better = leap.objective > best.objective
            longest = max(longest, 4 * length) if is_better else max(2, length / 2)
            yield (best := leap if is_better else best)
        yield (last := _better(best, step(best.following)))
        if np.abs(last.point - first.point).max() < _SETTLED and length < longest / 4 + 1:
            return
        if last is first:  # nothing is left to gain but rounding
            return
        first = last


def _better(old: Step, new: Step) -> Step:
    return new if new.objective > old.objective else old
