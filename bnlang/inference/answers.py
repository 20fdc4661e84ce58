"""The answer to one question."""

import itertools
import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from bnlang.engine import Outcome
from bnlang.errors import BnWarning
from bnlang.inference import mistakes
from bnlang.inference.conditions import Conditions
from bnlang.inference.conflicts import impossible
from bnlang.inference.maxima import Maximum, maximum
from bnlang.inference.runner import Runner
from bnlang.inference.world import World
from bnlang.network import Independence, Probability, Question, Variable
from bnlang.network.graph import is_independent

_NOISE = 1e-14

Marginals = dict[str, dict[str, float]]
Nested = dict[str, Any]  # from states to numbers, or to more of the same
Value = Fraction | bool | Nested | Maximum


def answer(world: World, question: Question) -> Value:
    """A single number is a Fraction, which holds one far below the smallest double."""
    if isinstance(question, Independence):
        return is_independent(world.network, question)
    runner, given = conditions = Conditions.of(world, question)
    if question.function == "argmax":
        return maximum(conditions, question.free)
    below = runner.given(given, () if question.events else question.targets, question.cases)
    if not below.mantissa.any():
        raise impossible(runner, given)
    if question.function == "E":
        means = _expectations(question, below)
        return _by_case(runner, question, means, below) if question.cases else Fraction(means[0])
    above = below
    if question.events:
        above = runner.given(given + question.events, question.targets, question.cases)
    if question.is_single:
        return above.evidence.share_of(below.evidence)
    return _by_case(runner, question, _tables(runner, question, above, below), below)


def marginals(states: Mapping[str, Sequence[str]], probabilities: list[float]) -> Marginals:
    numbers = iter(probabilities)
    # With any keyword, even `strict=False`, `zip` takes half as long again.
    return {name: dict(zip(own, numbers)) for name, own in states.items()}  # noqa: B905


def _expectations(question: Probability, outcome: Outcome) -> list[float]:
    """Where terms cancel, all that is left may be their rounding, which is no answer."""
    constant = math.fsum(term.values[0] for term in question.terms if not term.variables)
    values = np.concatenate([[], *(term.values for term in question.terms if term.variables)])
    means, sizes = (
        outcome.probabilities @ x + y for x, y in ((values, constant), (abs(values), abs(constant)))
    )
    found: list[float] = np.where(abs(means) > _NOISE * sizes, means, 0.0).tolist()
    return found


def _tables(runner: Runner, question: Probability, above: Outcome, below: Outcome) -> Iterator[Any]:
    free = [runner.network[name] for name in question.free]
    with np.errstate(invalid="ignore", under="ignore"):
        ratio = above.mantissa / below.mantissa
        shift = np.where(ratio > 0, above.exponent - below.exponent, 0).clip(-2200).astype(np.int32)
        events = np.minimum(np.ldexp(ratio, shift), 1)[:, np.newaxis]
        rows = np.nan_to_num(above.probabilities) * events if free else events
    states = {each.name: each.states for each in free}
    for row in rows.tolist():
        yield marginals(states, row) if question.each_alone else _joint(free, iter(row))


def _by_case(
    runner: Runner, question: Probability, values: Iterable[Any], below: Outcome
) -> Nested:
    root: Nested = {}
    left_out = []
    cases = itertools.product(*(runner.network[name].states for name in question.cases))
    for case, value, is_possible in zip(cases, values, below.mantissa > 0, strict=True):
        if not is_possible:
            left_out.append(case)
            continue
        *path, last = ("", *case)
        level = root
        for state in path:
            level = level.setdefault(state, {})
        level[last] = value
    if left_out:
        warnings.warn(BnWarning(mistakes.impossible_cases(question, left_out)), stacklevel=2)
    nested: Nested = root[""]
    return nested


def _joint(variables: Sequence[Variable], numbers: Iterator[float]) -> Nested | float:
    if not variables:
        return next(numbers)
    return {state: _joint(variables[1:], numbers) for state in variables[0].states}
