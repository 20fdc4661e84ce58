"""The two sweeps over a contraction tree, written as steps.

The forward sweep gives P(evidence). The reverse sweep is its derivative: a node's value times its
derivative is the joint probability of the node's scope and the evidence (Darwiche, JACM 2003).
"""

import math
from collections.abc import Collection, Iterable, Iterator

from bnlang.planner.builder import ONE, Builder
from bnlang.planner.factors import Scope
from bnlang.planner.tree import Node


def sweep(builder: Builder, root: Node, targets: Collection[Scope]) -> dict[Scope, int]:
    """Write both sweeps. Returns each target's belief; `root.tensor` becomes P(evidence)."""
    nodes = forward(builder, root)
    readings = _readings(builder, nodes, targets)
    return {
        target: builder.contract(node.tensor, derivative, target)
        for node, derivative in reverse(builder, nodes, readings)
        for target in readings.get(node, ())
    }


def forward(builder: Builder, root: Node) -> list[Node]:
    """Give each node its tensor. Returns them from the top down."""
    nodes = top_down(root)
    for node in reversed(nodes):
        if node.heads == frozenset():
            node.tensor = ONE  # tables that hold no evidence, each summed over its own variable
        elif node.children:
            left, right = node.children
            node.tensor = builder.contract(left.tensor, right.tensor, node.scope)
    return nodes


def reverse(
    builder: Builder, nodes: list[Node], goals: Iterable[Node]
) -> Iterator[tuple[Node, int]]:
    """The root's derivative by each node on the way down to some goals."""
    wanted = set(goals)
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.children):
            wanted.add(node)
    derivatives = {nodes[0]: ONE}
    for node in filter(wanted.__contains__, nodes):
        yield node, (derivative := derivatives.pop(node))
        for child, sibling in zip(node.children, node.children[::-1], strict=True):
            if child in wanted:
                derivatives[child] = builder.contract(derivative, sibling.tensor, child.scope)


def top_down(root: Node) -> list[Node]:
    """Depth first, so that a tensor is used soon after it is made."""
    nodes, waiting = [], [root]
    while waiting:
        nodes.append(waiting.pop())
        waiting += nodes[-1].children
    return nodes


def _readings(
    builder: Builder, nodes: list[Node], targets: Collection[Scope]
) -> dict[Node, list[Scope]]:
    """Read each target at the smallest node that holds it, and of equals at the highest."""
    holders: dict[int, list[tuple[int, Node]]] = {}
    for node in nodes if targets else ():
        cells = math.prod([builder.sizes[label] for label in node.scope])
        for label in node.scope:
            holders.setdefault(label, []).append((cells, node))
    readings: dict[Node, list[Scope]] = {}
    for target in targets:
        candidates = [each for each in holders[min(target)] if target <= each[1].scope]
        _, node = min(candidates, key=lambda candidate: candidate[0])
        readings.setdefault(node, []).append(target)
    return readings
