"""Questions about the arrows alone.

networkx takes longer to import than most answers take, so the checks that every run needs do
without it.
"""

import graphlib
from collections.abc import Collection, Iterable, Mapping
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


def parents_first(parents: Parents) -> list[str]:
    return list(graphlib.TopologicalSorter(parents).static_order())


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
    graph = _digraph({name: network[name].parents for name in relevant})
    sets = set(question.left), set(question.right), set(question.given)
    return bool(networkx.is_d_separator(graph, *sets))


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
