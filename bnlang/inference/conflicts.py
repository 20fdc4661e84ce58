"""When evidence is impossible: which findings are at odds."""

from collections.abc import Sequence
from dataclasses import replace

from bnlang.errors import BnError, DataError, ImpossibleEvidence, TooLarge
from bnlang.inference import mistakes
from bnlang.inference.runner import Runner
from bnlang.network import Finding
from bnlang.network.graph import ancestors

_MOST_VARIABLES_REPLANNED = 30_000


def impossible(runner: Runner, findings: Sequence[Finding]) -> BnError:
    if refusal := too_unlikely(runner, findings):
        return refusal
    culprits = _at_odds(runner.on(runner.at_ceiling.network), list(findings))
    return ImpossibleEvidence(mistakes.impossible(culprits))


def too_unlikely(runner: Runner, findings: Sequence[Finding]) -> DataError | None:
    """For evidence that has come out as impossible: whether vanished cells are why."""
    names = runner.network.with_tails
    lifted = [replace(each, weights=each.weights.at_ceiling()) for each in findings if names]
    if not names or _is_impossible(runner.at_ceiling, lifted):
        return None
    above = ancestors(runner.network.linked, (x for each in findings for x in each.variables))
    return DataError(mistakes.rests_on_tails(names.intersection(above) or names))


def _at_odds(runner: Runner, findings: list[Finding]) -> list[Finding]:
    """Drop ever smaller runs of findings, for as long as the rest stay impossible."""
    budget = _MOST_VARIABLES_REPLANNED
    length = len(findings)
    while length > 1:
        length = (length + 1) // 2
        start = 0
        while start < len(findings) and budget > 0:
            rest = findings[:start] + findings[start + length :]
            names = [name for finding in rest for name in finding.variables]
            budget -= len(ancestors(runner.network.linked, names))
            if _is_impossible(runner, rest):
                findings = rest
            else:
                start += length
    return findings


def _is_impossible(runner: Runner, findings: list[Finding]) -> bool:
    try:
        return not runner.given(findings).mantissa[0]
    except TooLarge:  # fewer findings can make a harder problem
        return False
