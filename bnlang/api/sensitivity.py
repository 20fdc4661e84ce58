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
from bnlang.network.graph import resting_on_open
from bnlang.semantics import Checked, Claim
from bnlang.semantics.sources import Parse, parse_once
from bnlang.semantics.traces import Trace

_STEP, _CLEAR_STEP = Fraction(1, 10**6), Fraction(1, 50)  # shares of a parameter
_ROUNDING, _MEASURABLE = 1e-14, 1e-9  # shares of an answer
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
    taken = known | subject_of(question) | resting_on_open(conditions.runner.network)
    taken = taken if observed is None else set()
    observations = gains(conditions, question, [x for x in candidates if x not in taken])
    if not question.is_single:
        return Sensitivity(None, [], observations)
    value = _number(world, claim)
    slopes = table_slopes(conditions, question.events, value)
    for name in question.intervened:
        slopes.pop(name, None)
    if checked.text:
        traces: list[Trace] = []
        parse, parameters = parse_once(), set(checked.scope.parameters)
        network = checked.text.analyse(traces=traces, parse=parse).network
        numbers = [*written_slopes(network, slopes, traces, parameters, value)]
        for name, span in checked.text.parameters.items():
            own = float(checked.scope.parameters[name] or 0)
            slope = _parameter_slope(checked, world, text, value, name, parse)
            numbers.append(Slope.of(f"param {name}", own, slope, value, span))
    else:
        numbers = list(cell_slopes(world.network, slopes, value))
    numbers.sort(key=lambda each: (-abs(each.elasticity or 0), -abs(each.slope or 0)))
    return Sensitivity(value, numbers, observations)


def _parameter_slope(
    checked: Checked, world: World, question: str, answer: float, name: str, parse: Parse
) -> float | None:
    """A parameter may stand anywhere, so the model is compiled again on each side of it."""
    text, value = checked.text, checked.scope.parameters[name]
    assert text and value is not None

    def changes(step: Fraction) -> Iterator[float]:
        for sign in (-1, 1):
            with contextlib.suppress(BnError), warnings.catch_warnings(action="ignore"):
                moved = text.analyse({name: value + sign * step}, parse=parse)
                there = _number(World(world.runner.on(moved.network)), moved.claim(question))
                yield sign * (there - answer)

    # A row that lacks `_` would let a tiny step pass for rounding, and refuses this one.
    if next(changes(abs(value) * _CLEAR_STEP), None) is None:
        return None
    step = abs(value) * _STEP or _STEP**2
    while sides := list(changes(step)):
        largest = max(map(abs, sides))
        if largest > _MEASURABLE * answer or step >= _STEP * max(Fraction(1), abs(value)):
            noise = _ROUNDING * answer
            if abs(sides[0] - sides[-1]) > _SMOOTH * largest + 10 * noise:
                return None
            return sum(sides) / len(sides) / float(step) if largest > noise else 0.0
        step *= 1000
    return None


def _number(world: World, claim: Claim) -> float:
    value = evaluate(world, claim)
    assert isinstance(value, Fraction)
    return float(value)
