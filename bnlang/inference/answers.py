"""The answer to one question."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from bnlang.engine import Outcome
from bnlang.errors import BnWarning, Diagnostic
from bnlang.errors.wording import listed
from bnlang.inference.conflicts import impossible
from bnlang.inference.runner import Runner
from bnlang.network import Floats, Independence, Probability, Question, Variable
from bnlang.network.graph import is_independent
from bnlang.network.mistakes import case_text

Marginals = dict[str, dict[str, float]]
Nested = dict[str, Any]  # from states to numbers, or to more of the same


def answer(runner: Runner, question: Question) -> Fraction | bool | Nested:
    """A single probability is a Fraction, which holds one far below the smallest double."""
    if isinstance(question, Independence):
        return is_independent(runner.network, question)
    if question.intervened or question.gates:
        runner = runner.on(runner.network.cut_above(question.intervened).extended(question.gates))
    joint = question.free and not question.each_alone
    targets = (question.free,) if joint else tuple((name,) for name in question.free)
    below = runner.given(question.given, () if question.events else targets, question.cases)
    if not below.mantissa.any():
        raise impossible(runner, question.given)
    above = below
    if question.events:
        above = runner.given(question.given + question.events, targets, question.cases)
    if question.is_single:
        return min(above.evidence(0) / below.evidence(0), Fraction(1))
    return _table(runner, question, above, below)


def marginals(variables: Sequence[Variable], probabilities: Floats) -> Marginals:
    numbers = iter(probabilities.tolist())
    return {each.name: dict(zip(each.states, numbers, strict=False)) for each in variables}


def _table(runner: Runner, question: Probability, above: Outcome, below: Outcome) -> Nested:
    free = [runner.network[name] for name in question.free]
    possible = below.mantissa > 0
    with np.errstate(invalid="ignore", under="ignore"):
        ratio = above.mantissa / below.mantissa
        shift = np.where(ratio > 0, above.exponent - below.exponent, 0).astype(np.int64)
        events = np.minimum(np.ldexp(ratio, shift), 1)[:, np.newaxis]
        rows = np.nan_to_num(above.probabilities) * events if free else events
    root: Nested = {}
    left_out = []
    cases = itertools.product(*(runner.network[name].states for name in question.cases))
    for case, row, is_possible in zip(cases, rows, possible, strict=True):
        if not is_possible:
            left_out.append(case)
            continue
        *path, last = ("", *case)
        level = root
        for state in path:
            level = level.setdefault(state, {})
        level[last] = (
            marginals(free, row) if question.each_alone else _joint(free, iter(row.tolist()))
        )
    if left_out:
        warnings.warn(BnWarning(_impossible_cases(question, left_out)), stacklevel=2)
    nested: Nested = root[""]
    return nested


def _joint(variables: Sequence[Variable], numbers: Iterator[float]) -> Nested | float:
    if not variables:
        return next(numbers)
    return {state: _joint(variables[1:], numbers) for state in variables[0].states}


def _impossible_cases(question: Probability, cases: list[tuple[str, ...]]) -> Diagnostic:
    texts = listed((f"({case_text(question.cases, case)})" for case in cases), most=4)
    message = f"the answer leaves out what is impossible: {texts}"
    return Diagnostic("impossible-case", message, question.span, severity="warning")
