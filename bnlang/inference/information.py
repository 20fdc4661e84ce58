"""Which observation would say the most about a question's subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bnlang.inference.conditions import Conditions
from bnlang.inference.conflicts import impossible
from bnlang.network import Floats, Probability
from bnlang.network.model import is_hidden

_NOISE = 1e-14  # bits


class Gain(NamedTuple):
    variable: str
    bits: float  # its mutual information with the subject, given the evidence


def subject_of(question: Probability) -> set[str]:
    return {*question.free, *(name for event in question.events for name in event.variables)}


def gains(conditions: Conditions, question: Probability, candidates: Sequence[str]) -> list[Gain]:
    """The subject is the variable that is asked about, or else whether the event holds."""
    runner, findings = conditions
    targets, subject = tuple((name,) for name in candidates), subject_of(question)
    whole = runner.given(findings, targets)
    if not whole.mantissa[0]:
        raise impossible(runner, findings)
    is_variable = not question.events or (len(subject) == 1 and not is_hidden(min(subject)))
    if is_variable:
        parts = runner.given(findings, targets, tuple(sorted(subject)))
    else:
        parts = runner.given((*findings, *question.events), targets)
    weights = np.exp(parts.log_evidence - whole.log_evidence)
    joint = np.nan_to_num(parts.probabilities) * weights[:, np.newaxis]
    if not is_variable:
        joint = np.concatenate([joint, (whole.probabilities - joint).clip(0)])
    ends = np.cumsum([len(runner.network[name].domain) for name in candidates], dtype=int)
    found = map(Gain, candidates, map(_bits, np.split(joint, ends, axis=1)))
    return sorted(found, key=lambda gain: -gain.bits)


def _bits(joint: Floats) -> float:
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=0)
    seen = (joint > 0) & (apart > 0)
    bits = float(joint[seen] @ np.log2(joint[seen] / apart[seen]))
    return bits if bits > _NOISE else 0.0
