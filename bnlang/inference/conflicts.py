"""When evidence is impossible: which findings are at odds."""

from collections.abc import Sequence

from bnlang.errors import Diagnostic, ImpossibleEvidence, Note, TooLarge
from bnlang.errors.wording import quoted
from bnlang.inference.runner import Runner
from bnlang.network import Finding
from bnlang.network.graph import ancestors

_MOST_VARIABLES_REPLANNED = 30_000


def impossible(runner: Runner, findings: Sequence[Finding]) -> ImpossibleEvidence:
    culprits = _at_odds(runner.on(runner.network), list(findings))
    texts = quoted(finding.text for finding in culprits)
    *others, last = culprits
    return ImpossibleEvidence(
        Diagnostic(
            "impossible",
            f"the evidence is impossible: {texts} "
            + ("cannot hold together" if others else "has probability zero"),
            last.span,
            notes=tuple(Note(each.span, "") for each in others[:4] if each.span),
            help="check the evidence, or the zeros in the tables above it",
        )
    )


def _at_odds(runner: Runner, findings: list[Finding]) -> list[Finding]:
    """Drop ever smaller runs of findings, for as long as the rest stay impossible."""
    budget = _MOST_VARIABLES_REPLANNED
    length = len(findings)
    while length > 1:
        length = (length + 1) // 2
        start = 0
        while start < len(findings) and budget > 0:
            rest = findings[:start] + findings[start + length :]
            budget -= len(ancestors(runner.network, [finding.variable for finding in rest]))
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
