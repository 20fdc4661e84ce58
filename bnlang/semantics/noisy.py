"""`noisy_or` and `noisy_max`: each cause that is present raises the effect, or fails to.

The chain has one link for each cause, and holds the highest level so far. `noisy_or` is the case
of two levels. Nothing is subtracted, so small probabilities keep their digits.
"""

import math

import numpy as np

from bnlang.errors import ModelError
from bnlang.network import BOOLEAN, Floats, Variable, rows
from bnlang.network.mistakes import repeated, row_sum
from bnlang.semantics import mistakes
from bnlang.semantics.entries import RowReader
from bnlang.semantics.expressions import Evaluator
from bnlang.semantics.states import Subject
from bnlang.semantics.terms import Gates
from bnlang.syntax import tree

_FORMS = {
    "noisy_or": "noisy_or(A: 0.8, B == b: 0.4, leak: 0.01)",
    "noisy_max": "noisy_max(A: [0.2, 0.5, 0.3], leak: [0.98, 0.02, 0])",
}


def noisy_gate(
    call: tree.Call, subject: Subject, evaluator: Evaluator, gates: Gates
) -> tuple[Variable, int]:
    """The last link, and how many free numbers were written."""
    kind, domain = call.function.text, subject.domain
    pairs = [each for each in call.arguments if isinstance(each, tree.Pair)]
    if len(pairs) < len(call.arguments) or call.given:
        raise ModelError(mistakes.usage(call.span, kind, _FORMS[kind]))
    true_first = domain.is_boolean and not domain.position_of_truth(True)
    rising = not domain.is_real and list(domain.values or ()) == sorted(domain.values or ())
    if not (domain.is_boolean if kind == "noisy_or" else rising):
        raise ModelError(mistakes.wrong_gate(call.function.span, kind, subject.name))
    levels = len(domain)
    leaks = [pair for pair in pairs if _is_leak(pair, evaluator)]
    _check_distinct(pairs)
    table = _effect(leaks[0], kind, subject, evaluator) if leaks else np.eye(1, levels)[0]
    parents: tuple[str, ...] = ()
    for pair in pairs:
        if leaks and pair is leaks[0]:
            continue
        cause = evaluator.settled(evaluator.truth(pair.key))
        if not cause.variables:
            raise ModelError(mistakes.expected(pair.key.span, "a cause that mentions a variable"))
        earlier = (gates.add(parents, table),) if parents else ()
        gates.budget.claim(pair.span, (*cause.choice.shape, levels, levels))
        present = np.array(cause.values, np.intp)[cause.choice]
        steps = np.stack([np.eye(levels), _raising(_effect(pair, kind, subject, evaluator))])[
            present
        ]
        table, parents = steps if earlier else table @ steps, cause.variables + earlier
    table = table[..., ::-1] if true_first else table
    return Variable(*subject, parents, table), len(pairs) * (levels - 1)


def _raising(effect: Floats) -> Floats:
    """From the level so far to the higher of it and a draw from `effect`."""
    higher = np.triu(np.broadcast_to(effect, (len(effect), len(effect))), 1)
    return np.asarray(higher + np.diag(np.minimum(effect.cumsum(), 1)))


def _is_leak(pair: tree.Pair, evaluator: Evaluator) -> bool:
    if not (isinstance(pair.key, tree.Name) and pair.key.text == "leak"):
        return False
    if "leak" in evaluator.scope.domains:
        raise ModelError(mistakes.ambiguous(pair.key.span, "leak", "the gate's leak"))
    return True


def _check_distinct(pairs: list[tree.Pair]) -> None:
    seen: dict[str, tree.Pair] = {}
    for pair in pairs:
        if isinstance(pair.key, tree.Name) and seen.setdefault(pair.key.text, pair) is not pair:
            first = seen[pair.key.text].key.span
            raise ModelError(repeated(pair.key.span, mistakes.named(pair.key.text), first))


def _effect(pair: tree.Pair, kind: str, subject: Subject, evaluator: Evaluator) -> Floats:
    """The distribution of the effect, from absent upwards, when this cause acts alone."""
    value = pair.value
    if isinstance(value, tree.Vector) != (kind == "noisy_max"):
        raise ModelError(mistakes.usage(pair.span, kind, _FORMS[kind]))
    items = value.items if isinstance(value, tree.Vector) else (value,)
    own = subject if kind == "noisy_max" else Subject(subject.name, BOOLEAN)
    row = np.array(RowReader(own, True, evaluator.scope).read(tree.Entries(value.span, items)))
    if not rows.only_rounded(row):
        advice = mistakes.row_sum_advice(items, len(row), transposed=False)
        raise ModelError(row_sum(value.span, math.fsum(row), "", advice))
    return rows.rescaled(row)
