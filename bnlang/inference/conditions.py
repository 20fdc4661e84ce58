"""What a question is conditioned on."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnlang.engine import Batch, Codes
from bnlang.engine.tracing import States
from bnlang.inference.readings import as_finding
from bnlang.inference.runner import Runner
from bnlang.inference.world import World
from bnlang.network import Finding, Probability, Request
from bnlang.planner.plan import Planned


class Conditions(NamedTuple):
    runner: Runner  # on the network under the question's interventions, and with its gates
    findings: tuple[Finding, ...]

    @classmethod
    def of(cls, world: World, question: Probability) -> "Conditions":
        runner = world.runner
        densities = (as_finding(world.network, reading) for reading in question.readings)
        findings = (*world.background(), *question.given, *densities)
        if question.intervened or question.gates:
            network = runner.network.cut_above(question.intervened).extended(question.gates)
            runner = runner.on(network)
        return cls(runner, findings)


class Given(NamedTuple):
    """Evidence without a question."""

    conditions: Conditions
    findings: tuple[Finding, ...]  # those about states, and not those of plates
    readings: dict[str, float]
    intervened: tuple[str, ...]
    text: str


def traced_codes(
    names: Sequence[str],
    planned: Planned,
    request: Request,
    batch: Batch,
    states: States,
    rows: int,
) -> list[Codes]:
    """Each variable's codes: as chosen, as observed, or else those of its only state."""
    observed, labels = dict(zip(request.observed, batch.codes.T, strict=True)), planned.labels
    found = (states.get(labels[x], observed.get(x, 0)) if x in labels else 0 for x in names)
    return [np.broadcast_to(each, rows) for each in found]
