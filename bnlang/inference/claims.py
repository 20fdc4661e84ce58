"""The values of queries, and the verdicts on assertions."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from bnlang.errors import BnError, Diagnostic, Note, Span
from bnlang.errors.wording import significant
from bnlang.inference.answers import Nested, answer
from bnlang.inference.runner import Runner
from bnlang.semantics import Claim


class Verdict(NamedTuple):
    span: Span
    failure: Diagnostic | None

    @property
    def passed(self) -> bool:
        return self.failure is None


def evaluate(runner: Runner, claim: Claim) -> Fraction | bool | Nested:
    if question := claim.lone_question:
        return answer(runner, question)
    return claim.value(_answers(runner, claim))


def judge(runner: Runner, claim: Claim) -> Verdict:
    span = claim.expression.span
    try:
        answers = _answers(runner, claim)
        if claim.value(answers):
            return Verdict(span, None)
    except BnError as error:
        cause = error.diagnostics[0]
        return Verdict(span, cause if cause.span else replace(cause, span=span))
    notes = tuple(Note(place, f"is {_shown(value)}") for place, value in answers.items())
    return Verdict(span, Diagnostic("assertion", "this assertion is false", span, notes=notes))


def _answers(runner: Runner, claim: Claim) -> dict[Span, Fraction | bool]:
    answers = {}
    for span, question in claim.questions.items():
        value = answer(runner, question)
        assert not isinstance(value, dict)
        answers[span] = value
    return answers


def _shown(value: Fraction | bool) -> str:
    return str(value).lower() if isinstance(value, bool) else significant(value, 12)
