"""The states that a definition declares."""

from collections.abc import Mapping

from bnlang.errors import Abandoned, ModelError, Span
from bnlang.network import BOOLEAN, Domain, limits
from bnlang.network.budget import check_limit
from bnlang.network.domain import INTEGER
from bnlang.network.mistakes import repeated
from bnlang.network.names import spell_state
from bnlang.semantics import mistakes
from bnlang.semantics.expressions import Evaluator
from bnlang.semantics.scope import Scope
from bnlang.semantics.states import state_spelling
from bnlang.syntax import tree


def domain_of(
    node: tree.Expression | None, scope: Scope, declared: Mapping[str, Domain | None]
) -> Domain:
    match node:
        case None:
            return BOOLEAN
        case tree.Set():
            return listed_states(node)
        case tree.Interval(span):
            low, high = Evaluator(scope).bounds(node)
            check_limit(span, "this range", high - low + 1, "state", limits.STATES)
            return Domain(tuple(map(str, range(low, high + 1))))
        case tree.Name(_, name):
            if name not in declared:
                raise scope.unknown(node, "`states` declaration", declared)
            if (domain := declared[name]) is None:
                raise Abandoned
            return domain
    raise ModelError(mistakes.expected(node.span, "states, such as `{low, high}` or `0..5`"))


def listed_states(node: tree.Set) -> Domain:
    check_limit(node.span, "this list", len(node.items), "state", limits.STATES)
    places: dict[str, Span] = {}
    for item in node.items:
        state = state_spelling(item)
        if state is None or not (isinstance(item, tree.Name) or INTEGER.fullmatch(state)):
            raise ModelError(mistakes.unquoted_state(item.span))
        if state in places:
            raise ModelError(
                repeated(item.span, f"the state `{spell_state(state)}`", places[state])
            )
        places[state] = item.span
    return Domain(tuple(places))
