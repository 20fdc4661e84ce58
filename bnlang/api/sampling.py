"""From evidence, as a mapping or as text, to samples."""

from collections.abc import Iterator

from bnlang.errors import DataError
from bnlang.inference import mistakes
from bnlang.inference.conditions import Conditions
from bnlang.inference.evidence import Evidence, observe, whole_number
from bnlang.inference.sampling import Columns, samples
from bnlang.inference.world import World
from bnlang.network import Probability, Variable
from bnlang.semantics import Checked


def sampled(
    checked: Checked, world: World, count: int, given: Evidence | str | None, seed: int | None
) -> tuple[list[Variable], Iterator[Columns]]:
    network = world.network
    if isinstance(given, str) and given.strip():
        question = checked.claim(f"argmax(* | {given})").lone_question
        if not isinstance(question, Probability):
            raise DataError(mistakes.wrong_argument("given", "evidence", given))
        conditions = Conditions.of(world, question)
        readings = {each.variable: each.value for each in question.readings}
    else:
        seen = observe(network, None if isinstance(given, str) else given)
        conditions = Conditions(world.runner, (*world.background(), *seen.findings(network)))
        readings = seen.readings
    variables = [each for each in network.variables.values() if not each.plate]
    seed = None if seed is None else whole_number("seed", seed)
    return variables, samples(conditions, variables, readings, whole_number("n", count), seed)
