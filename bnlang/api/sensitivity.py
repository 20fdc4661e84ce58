"""Which numbers, and which next observation, matter most to an answer."""

import contextlib
import warnings
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

from bnlang.errors import BnError, DataError, ModelError
from bnlang.inference import mistakes
from bnlang.inference.claims import evaluate
from bnlang.inference.conditions import Conditions
from bnlang.inference.evidence import plan_lists
from bnlang.inference.information import Gain, gains, subject_of
from bnlang.inference.slopes import Slope, cell_slopes, table_slopes, written_slopes
from bnlang.inference.world import World
from bnlang.network import Probability
from bnlang.semantics import Checked, Claim
from bnlang.semantics.traces import Trace

_STEP = Fraction(1, 10**6)  # the share of a parameter by which it is moved
_ROUNDING = 1e-14  # of an answer
_SMOOTH = 0.01  # the share by which the slopes on its two sides may differ


class Sensitivity(NamedTuple):
    value: float | None  # None for a question about a whole distribution, which has no slopes
    numbers: list[Slope]  # the largest elasticity first
    observations: list[Gain]  # the most telling first


def sensitivity(
    checked: Checked, world: World, text: str, observed: Iterable[str] | None
) -> Sensitivity:
    for plate in world.network.plates:
        raise DataError(mistakes.not_with_plates("sensitivity", plate))
    claim = checked.claim(text)
    question = claim.lone_question
    if not isinstance(question, Probability) or question.function != "P":
        raise ModelError(mistakes.not_one_probability(claim.expression.span))
    if question.cases or question.each_alone or (question.free and question.events):
        raise ModelError(mistakes.not_one_probability(claim.expression.span))
    conditions = Conditions.of(world, question)
    known = {each.variables[0] for each in question.given if each.state is not None}
    # The first list holds only variables that have states.
    candidates, _ = plan_lists(world.network, observed, ())
    taken = known | subject_of(question) if observed is None else set()
    observations = gains(conditions, question, [x for x in candidates if x not in taken])
    if not question.is_single:
        return Sensitivity(None, [], observations)
    value = _number(world, claim)
    slopes = table_slopes(conditions, question.events, value)
    for name in question.intervened:
        slopes.pop(name, None)
    if checked.text:
        traces: list[Trace] = []
        network, parameters = (
            checked.text.analyse(traces=traces).network,
            set(checked.scope.parameters),
        )
        numbers = [*written_slopes(network, slopes, traces, parameters, value)]
        numbers += _parameter_slopes(checked, world, text, value)
    else:
        numbers = list(cell_slopes(world.network, slopes, value))
    numbers.sort(key=lambda each: (-abs(each.elasticity or 0), -abs(each.slope or 0)))
    return Sensitivity(value, numbers, observations)


def _parameter_slopes(checked: Checked, world: World, text: str, answer: float) -> Iterator[Slope]:
    """A parameter may stand anywhere, so the model is compiled again on each side of it."""
    assert checked.text
    for name, value in checked.scope.parameters.items():
        assert value is not None
        step, sides = abs(value) * _STEP or _STEP, []
        for move in (-step, step):
            with contextlib.suppress(BnError), warnings.catch_warnings(action="ignore"):
                moved = checked.text.analyse({name: value + move})
                change = _number(World(world.runner.on(moved.network)), moved.claim(text)) - answer
                sides.append(change / float(move) if abs(change) > _ROUNDING * answer else 0.0)
        noise = 10 * _ROUNDING * answer / float(step)
        is_smooth = sides and abs(sides[0] - sides[-1]) <= _SMOOTH * abs(sides[0]) + noise
        slope = sum(sides) / len(sides) if is_smooth else None
        yield Slope.of(f"param {name}", float(value), slope, answer, checked.text.parameters[name])


def _number(world: World, claim: Claim) -> float:
    value = evaluate(world, claim)
    assert isinstance(value, Fraction)
    return float(value)
