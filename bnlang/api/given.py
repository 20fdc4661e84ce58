"""Evidence as a mapping, or as the text that follows a question's bar."""

from bnlang.errors import DataError
from bnlang.inference import mistakes
from bnlang.inference.conditions import Conditions, Given
from bnlang.inference.evidence import Evidence, observe
from bnlang.inference.world import World
from bnlang.network import Probability
from bnlang.semantics import Checked


def given_of(checked: Checked, world: World, given: Evidence | str | None) -> Given:
    if isinstance(given, str) and given.strip():
        question = checked.claim(f"P(* | {given})").lone_question
        if not isinstance(question, Probability):
            raise DataError(mistakes.wrong_argument("given", "evidence such as `A = a, B`", given))
        for name in question.cases:
            raise DataError(mistakes.no_state_given(question.span, name))
        readings = {each.variable: each.value for each in question.readings}
        conditions, text = Conditions.of(world, question), " ".join(given.split())
        return Given(conditions, question.given, readings, question.intervened, text)
    seen = observe(world.network, None if isinstance(given, str) else given)
    findings = seen.findings(world.network)
    conditions = Conditions(world.runner, (*world.background(), *findings))
    text = ", ".join(finding.text for finding in findings)
    return Given(conditions, tuple(findings[: len(seen.states)]), seen.readings, (), text)
