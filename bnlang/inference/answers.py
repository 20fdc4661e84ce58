"""The answer to one question."""

import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from bnlang.engine import Outcome
from bnlang.errors import BnWarning
from bnlang.inference import mistakes
from bnlang.inference.conflicts import impossible
from bnlang.inference.readings import as_finding
from bnlang.inference.runner import Runner
from bnlang.inference.world import World
from bnlang.network import Independence, Probability, Question, Variable
from bnlang.network.graph import is_independent

_LOWEST_EXPONENT = -3_400_000  # so that any answer above 1e-1000000 keeps its digits

Marginals = dict[str, dict[str, float]]
Nested = dict[str, Any]  # from states to numbers, or to more of the same


def answer(world: World, question: Question) -> Fraction | bool | Nested:
    """A single probability is a Fraction, which holds one far below the smallest double."""
    if isinstance(question, Independence):
        return is_independent(world.network, question)
    runner = world.runner
    densities = (as_finding(world.network, reading) for reading in question.readings)
    given = (*world.background(), *question.given, *densities)
    if question.intervened or question.gates:
        runner = runner.on(runner.network.cut_above(question.intervened).extended(question.gates))
    joint = question.free and not question.each_alone
    targets = (question.free,) if joint else tuple((name,) for name in question.free)
    below = runner.given(given, () if question.events else targets, question.cases)
    if not below.mantissa.any():
        raise impossible(runner, given)
    above = below
    if question.events:
        above = runner.given(given + question.events, targets, question.cases)
    if question.is_single:
        return _ratio(above, below)
    return _table(runner, question, above, below)


def marginals(states: Mapping[str, Sequence[str]], probabilities: list[float]) -> Marginals:
    numbers = iter(probabilities)
    # With any keyword, even `strict=False`, `zip` takes half as long again.
    return {name: dict(zip(own, numbers)) for name, own in states.items()}  # noqa: B905


def _table(runner: Runner, question: Probability, above: Outcome, below: Outcome) -> Nested:
    free = [runner.network[name] for name in question.free]
    possible = below.mantissa > 0
    with np.errstate(invalid="ignore", under="ignore"):
        ratio = above.mantissa / below.mantissa
        shift = np.where(ratio > 0, above.exponent - below.exponent, 0).clip(-2200).astype(np.int32)
        events = np.minimum(np.ldexp(ratio, shift), 1)[:, np.newaxis]
        rows = np.nan_to_num(above.probabilities) * events if free else events
    states = {each.name: each.states for each in free}
    root: Nested = {}
    left_out = []
    cases = itertools.product(*(runner.network[name].states for name in question.cases))
    for case, row, is_possible in zip(cases, rows.tolist(), possible, strict=True):
        if not is_possible:
            left_out.append(case)
            continue
        *path, last = ("", *case)
        level = root
        for state in path:
            level = level.setdefault(state, {})
        level[last] = marginals(states, row) if question.each_alone else _joint(free, iter(row))
    if left_out:
        warnings.warn(BnWarning(mistakes.impossible_cases(question, left_out)), stacklevel=2)
    nested: Nested = root[""]
    return nested


def _joint(variables: Sequence[Variable], numbers: Iterator[float]) -> Nested | float:
    if not variables:
        return next(numbers)
    return {state: _joint(variables[1:], numbers) for state in variables[0].states}


def _ratio(above: Outcome, below: Outcome) -> Fraction:
    shift = above.exponent[0] - below.exponent[0]
    if not above.mantissa[0] or shift < _LOWEST_EXPONENT:
        return Fraction(0)
    ratio = Fraction(above.mantissa[0]) / Fraction(below.mantissa[0]) * Fraction(2) ** int(shift)
    return min(ratio, Fraction(1))
