"""Indexed names. `Rain[t-1]` becomes the ordinary name `Rain[2]`, and `Rain[1..3]` three names."""

from collections.abc import Iterable

from bnlang.errors import ModelError
from bnlang.network import limits
from bnlang.network.budget import check_limit
from bnlang.semantics import mistakes
from bnlang.semantics.expressions import Evaluator
from bnlang.semantics.scope import Scope
from bnlang.syntax import tree


def one_name(node: tree.Reference, scope: Scope) -> tree.Name:
    if isinstance(node, tree.Indexed) and _is_list(node):
        raise ModelError(mistakes.list_for_variable(node.span))
    return names(node, scope)[0]


def names(node: tree.Reference, scope: Scope) -> list[tree.Name]:
    if isinstance(node, tree.Name):
        return [node]
    evaluator, stems = Evaluator(scope), [node.base.text]
    for index in node.indices:
        if isinstance(index, tree.Star):
            for stem in stems:
                if stem not in scope.indices:
                    raise scope.unknown(
                        tree.Name(node.span, stem), "indexed variable", scope.indices
                    )
            stems = [f"{stem}[{i}]" for stem in stems for i in sorted(scope.indices[stem])]
            continue
        if isinstance(index, tree.Interval):
            values = evaluator.indices(index)
            low, high = values.start, values.stop - 1
        else:
            low = high = evaluator.integer(index)
        check_limit(
            node.span, "this list", len(stems) * (high - low + 1), "variable", limits.VARIABLES
        )
        stems = [f"{stem}[{i}]" for stem in stems for i in range(low, high + 1)]
    return [tree.Name(node.span, stem) for stem in stems]


def without_indices(node: tree.Expression, scope: Scope) -> tree.Expression:
    """The same expression with ordinary names, and each list spread out among its neighbours."""
    match node:
        case tree.Indexed():
            return one_name(node, scope)
        case tree.Call(span, function, arguments, given):
            return tree.Call(span, function, _spread(arguments, scope), _spread(given, scope))
        case tree.Set(span, items):
            return tree.Set(span, _spread(items, scope))
    return tree.with_children(node, [without_indices(each, scope) for each in tree.children(node)])


def _spread(nodes: Iterable[tree.Expression], scope: Scope) -> tuple[tree.Expression, ...]:
    found: list[tree.Expression] = []
    for node in nodes:
        match node:
            case tree.Indexed():
                found += names(node, scope)
            case tree.Pair(span, tree.Indexed() as key, value):
                value = without_indices(value, scope)
                found += [tree.Pair(span, name, value) for name in names(key, scope)]
            case _:
                found.append(without_indices(node, scope))
    return tuple(found)


def _is_list(node: tree.Indexed) -> bool:
    return any(isinstance(index, tree.Star | tree.Interval) for index in node.indices)
