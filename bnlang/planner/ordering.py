"""Choosing the order in which to sum variables out: several searches, one cost."""

import heapq
import itertools
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from bnlang.planner.factors import Scope

HOPELESS = 10**24  # terms; a search that gets this far stops, and its cost is a lower bound

_HUB = 80  # neighbours; summing such a variable out is hopeless, so it needs no exact score
_TERMS_PER_VISIT = 20_000  # what looking at one variable costs here, in the engine's terms
_MOST_VISITS = 1_000_000  # a second or two
_MOST_TRIALS = 200


class Order(NamedTuple):
    labels: list[int]
    cost: int  # the terms in all of its sums


class _Graph:
    """Which variables share a factor, as one after another is summed out."""

    def __init__(self, neighbours: dict[int, set[int]], sizes: Sequence[int]) -> None:
        self.neighbours, self.sizes = neighbours, sizes
        self.order: list[int] = []
        self.cost = 0

    @classmethod
    def of(cls, scopes: Iterable[Scope], sizes: Sequence[int]) -> "_Graph":
        neighbours: dict[int, set[int]] = {}
        for scope in scopes:
            for label in scope:
                neighbours.setdefault(label, set()).update(scope - {label})
        return cls(neighbours, sizes)

    def copy(self) -> "_Graph":
        return _Graph({label: set(near) for label, near in self.neighbours.items()}, self.sizes)

    def terms(self, label: int) -> int:
        return self.sizes[label] * math.prod([self.sizes[near] for near in self.neighbours[label]])

    def fill(self, label: int) -> int:
        """Twice the number of new edges that summing this out would add."""
        near = self.neighbours[label]
        return sum([len(near - self.neighbours[each]) for each in near]) - len(near)

    def weighted_fill(self, label: int) -> int:
        near, size = self.neighbours[label], self.sizes.__getitem__
        return sum(
            [
                size(each) * (sum(map(size, near - self.neighbours[each])) - size(each))
                for each in near
            ]
        )

    def eliminate(self, label: int) -> set[int]:
        """Sum a variable out, and return those whose scores may have changed."""
        self.cost += self.terms(label)
        self.order.append(label)
        near = self.neighbours.pop(label)
        touched = set(near)
        for each in near:
            around = self.neighbours[each]
            around.discard(label)
            for joined in near - around:
                if joined > each:
                    touched |= around & self.neighbours[joined]
            around |= near
            around.discard(each)
        return touched


Score = Callable[[_Graph, int], float]


def follow(scopes: Iterable[Scope], sizes: Sequence[int], labels: Iterable[int]) -> Order:
    """The cost of an order that is already known."""
    graph = _Graph.of(scopes, sizes)
    for label in labels:
        if graph.cost < HOPELESS:
            graph.eliminate(label)
    return Order(graph.order, graph.cost)


def summed_scopes(
    scopes: Iterable[Scope], sizes: Sequence[int], labels: Iterable[int]
) -> Iterator[set[int]]:
    """The labels in each sum of an order."""
    graph = _Graph.of(scopes, sizes)
    for label in labels:
        yield {label, *graph.neighbours[label]}
        graph.eliminate(label)


def search(
    scopes: Iterable[Scope], sizes: Sequence[int], rows: int, last: Scope = frozenset()
) -> Order:
    """A cheap order, sought for about as long as a better one could repay over `rows` runs.

    Labels that go `last` do so after all others that they are joined to.
    """
    graph = _Graph.of(scopes, sizes)
    _eliminate_simplicial(graph, last)
    best = Order([], HOPELESS if graph.neighbours else 0)
    visits = 0
    for trial in itertools.islice(_trials(graph), _MOST_TRIALS):
        if visits > _MOST_VISITS or visits * _TERMS_PER_VISIT >= best.cost * rows:
            break
        attempt = graph.copy()
        visits += _greedy(attempt, trial, best.cost, last)
        if attempt.cost < best.cost:
            best = Order(attempt.order, attempt.cost)
    return Order(graph.order + best.labels, graph.cost + best.cost)


def _eliminate_simplicial(graph: _Graph, last: Scope) -> None:
    """Sum out each variable whose neighbours already share a factor, which is never a mistake."""
    waiting = sorted(graph.neighbours)
    queued = set(waiting)
    while waiting:
        label = waiting.pop()
        queued.remove(label)
        if label in last and not graph.neighbours[label] <= last:
            continue
        if len(graph.neighbours[label]) < _HUB and not graph.fill(label):
            fresh = graph.eliminate(label) - queued
            queued |= fresh
            waiting += fresh


def _trials(graph: _Graph) -> Iterator[Score]:
    chance = random.Random(0)
    are_alike = len({graph.sizes[label] for label in graph.neighbours}) == 1
    yield _Graph.fill if are_alike else _Graph.weighted_fill  # the same order, found sooner
    yield _Graph.terms
    yield _sweep(graph, chance)
    if not are_alike:
        yield _Graph.fill
    for score in itertools.cycle((_Graph.weighted_fill, _Graph.fill, _Graph.terms, None)):
        yield _sweep(graph, chance) if score is None else _shaken(score, chance)


def _shaken(score: Score, chance: random.Random) -> Score:
    spread = chance.choice((0.05, 0.3, 1.0))
    return lambda graph, label: score(graph, label) * (1 + spread * chance.random())


def _sweep(graph: _Graph, chance: random.Random) -> Score:
    """Advance on one front from a far end, which suits grids and models unrolled in time."""
    rank: dict[int, int] = {}
    start = chance.choice(list(graph.neighbours))
    for _ in range(2):
        reached, rank = [start], {start: 0}
        for label in reached:
            for near in sorted(graph.neighbours[label] - rank.keys()):
                rank[near] = len(reached)
                reached.append(near)
        start = reached[-1]
    return lambda graph, label: rank[label] if graph.fill(label) > 2 else -1


def _greedy(graph: _Graph, score: Score, bound: int, last: Scope) -> int:
    """Sum out the best-scoring variable until none is left or the cost reaches `bound`.

    Returns its effort, in visits to a variable with few neighbours.
    """
    current: dict[int, tuple[bool, float, int, int]] = {}
    heap: list[tuple[bool, float, int, int]] = []
    visits = 0
    touched: Iterable[int] = list(graph.neighbours)
    while graph.neighbours and graph.cost < bound:
        for label in touched:
            degree = len(graph.neighbours[label])
            visits += 1 + min(degree, _HUB) ** 2 // 32
            current[label] = (
                label in last,
                score(graph, label) if degree < _HUB else math.inf,
                degree,
                label,
            )
            heapq.heappush(heap, current[label])
        entry = heapq.heappop(heap)
        while current.get(entry[-1]) is not entry:
            entry = heapq.heappop(heap)
        del current[entry[-1]]
        touched = graph.eliminate(entry[-1])
    return visits
