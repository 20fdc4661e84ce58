"""Whether named distributions fit a variable, and the rows that they make for it."""

import sys
from collections.abc import Sequence

import numpy as np

from bnlang.errors import ModelError, Span
from bnlang.network import Floats, rows, tails
from bnlang.network.distributions import Distribution, masses, possible
from bnlang.semantics import mistakes
from bnlang.semantics.states import Subject

_LEAST_KEPT = 1e-280  # by `truncated`; any less, and what vanished would count beside it


def rows_of(distributions: Sequence[Distribution], subject: Subject, span: Span) -> Floats:
    name, domain = subject
    for each in () if domain.edges else distributions:
        if each.is_continuous or not domain.values or len(set(domain.values)) < len(domain):
            raise ModelError(mistakes.wrong_domain(span, each, name))
    found = masses(distributions, domain)
    inside = found.sum(axis=1)
    may_lose = np.array([each.truncated for each in distributions])
    for index in np.flatnonzero(
        ~np.where(may_lose, inside > _LEAST_KEPT, inside >= 1 - rows.ROUNDING)
    )[:1]:
        raise ModelError(mistakes.lost_mass(span, distributions[index], name, 1 - inside[index]))
    vanished = found < sys.float_info.min
    for index in np.flatnonzero(vanished.any(axis=1)).tolist():
        vanished[index] &= possible(distributions[index], domain)
    return tails.marked(rows.rescaled(found), vanished)


def check_for_real(distributions: Sequence[Distribution], subject: Subject, span: Span) -> None:
    if not all(each.is_continuous for each in distributions):
        raise ModelError(mistakes.real_needs_density(span, subject.name))
