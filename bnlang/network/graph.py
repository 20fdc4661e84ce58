"""Questions about the arrows alone.

networkx takes longer to import than most answers take, so the checks that every run needs do
without it.
"""

import graphlib
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx

    from bnlang.network.model import Network
    from bnlang.network.question import Independence

Parents = Mapping[str, Collection[str]]


def ancestors(network: "Network", names: Iterable[str]) -> list[str]:
    """The names and all that lies above them, in an order that is the same on every run."""
    found = list(dict.fromkeys(names))
    seen = set(found)
    for name in found:
        for parent in network[name].parents:
            if parent not in seen:
                seen.add(parent)
                found.append(parent)
    return found


def resting_on_open(network: "Network") -> set[str]:
    """The variables with open tables, and all that lies below them."""
    found = {name for name, each in network.variables.items() if each.is_open}
    parents = network.parents() if found else {}
    for name in parents_first(parents):
        if not found.isdisjoint(parents[name]):
            found.add(name)
    return found


def connected_groups(scopes: Sequence[Collection[Hashable]]) -> list[list[int]]:
    """The positions of some sets, in groups that share no member with one another."""
    holders: dict[Hashable, list[int]] = {}
    for position, scope in enumerate(scopes):
        for member in scope:
            holders.setdefault(member, []).append(position)
    groups = []
    taken: set[int] = set()
    for first in (position for position in range(len(scopes)) if position not in taken):
        taken.add(first)
        group = [first]
        for position in group:
            for member in scopes[position]:
                fresh = [other for other in holders.pop(member, ()) if other not in taken]
                taken.update(fresh)
                group += fresh
        groups.append(sorted(group))
    return groups


def parents_first(parents: Parents) -> list[str]:
    return list(graphlib.TopologicalSorter(parents).static_order())


def depths(parents: Parents) -> dict[str, int]:
    """The longest way down to each name, parents first."""
    found: dict[str, int] = {}
    for name in parents_first(parents):
        found[name] = max((found[parent] + 1 for parent in parents[name]), default=0)
    return found


def loops(parents: Parents) -> list[list[str]]:
    """One shortest loop through the first name of each tangle, in the direction of the arrows."""
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError:
        return _loops(parents)
    return []


def is_independent(network: "Network", question: "Independence") -> bool:
    import networkx

    relevant = ancestors(network, question.left + question.right + question.given)
    graph = _digraph(network.parents(relevant))
    sets = set(question.left), set(question.right), set(question.given)
    return bool(networkx.is_d_separator(graph, *sets))


def open_path(network: "Network", question: "Independence") -> list[str]:
    """A shortest path between the two sides that the given variables leave open, if any is."""
    import networkx

    # Each variable stands twice: as reached along an arrow, and as reached against one.
    moves: networkx.DiGraph[tuple[str, bool]] = networkx.DiGraph()
    given, above_given = set(question.given), set(ancestors(network, question.given))
    for name in ancestors(network, question.left + question.right + question.given):
        for parent in network[name].parents:
            if parent not in given:
                moves.add_edges_from(((parent, along), (name, True)) for along in (False, True))
            if name not in given:
                moves.add_edge((name, False), (parent, False))
            if name in above_given:
                moves.add_edge((name, True), (parent, False))
    start, end = ("", False), ("", True)
    moves.add_edges_from((start, (name, False)) for name in question.left)
    moves.add_edges_from(((name, along), end) for name in question.right for along in (False, True))
    if not networkx.has_path(moves, start, end):
        return []
    return [name for name, _ in networkx.shortest_path(moves, start, end)[1:-1]]


def shortest_paths(network: "Network", question: "Independence") -> Iterator[list[str]]:
    """Between the two sides, whichever way the arrows point; the shortest first."""
    import networkx

    graph = _digraph(network.parents()).to_undirected()
    start, end = "", "\0"
    graph.add_edges_from(
        [*((start, x) for x in question.left), *((x, end) for x in question.right)]
    )
    if networkx.has_path(graph, start, end):
        yield from (path[1:-1] for path in networkx.shortest_simple_paths(graph, start, end))


def _digraph(parents: Parents) -> "networkx.DiGraph[str]":
    import networkx

    graph: networkx.DiGraph[str] = networkx.DiGraph()
    graph.add_nodes_from(parents)
    graph.add_edges_from((parent, name) for name in parents for parent in parents[name])
    return graph


def _loops(parents: Parents) -> list[list[str]]:
    import networkx

    graph = _digraph(parents)
    written = {name: position for position, name in enumerate(graph)}
    found = []
    for tangle in networkx.strongly_connected_components(graph):
        first = min(tangle, key=written.__getitem__)
        ends = [parent for parent in parents.get(first, ()) if parent in tangle]
        if ends:
            found.append(min((networkx.shortest_path(graph, first, end) for end in ends), key=len))
    return found
