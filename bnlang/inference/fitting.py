"""Filling in open tables: by counting, and by expectation maximisation where cells are unknown."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnlang.engine import UNKNOWN, Batch
from bnlang.errors import ImpossibleEvidence, Span
from bnlang.inference import mistakes
from bnlang.inference.gaps import Batches
from bnlang.inference.plates import Sample
from bnlang.inference.readings import with_readings
from bnlang.inference.runner import Runner
from bnlang.network import Floats, Network, Open, Request, Variable
from bnlang.network.graph import ancestors
from bnlang.network.model import Opening

MOST_ITERATIONS = 1000

_LEAST_GAIN = 1e-9  # in the objective, for each row of data
_CELLS_AT_ONCE = 2**24
_NO_DATA = 1e-6  # of an expected count

Blocks = dict[Span, Floats]  # for each opening, one row; or one for each case of a whole table


class Fitted(NamedTuple):
    rows: Blocks
    counts: Blocks  # expected
    log_likelihood: float
    iterations: int
    converged: bool


def openings(network: Network) -> dict[Span, tuple[Variable, Opening]]:
    """Each with the first variable that uses it."""
    found: dict[Span, tuple[Variable, Opening]] = {}
    for variable in network.variables.values():
        for opening in (
            variable.definition.openings if isinstance(variable.definition, Open) else ()
        ):
            found.setdefault(opening.span, (variable, opening))
    return found


def rows_without_data(counts: Floats, opening: Opening) -> list[int]:
    seen = counts[:, np.isnan(opening.fixed)].sum(axis=1)
    return np.flatnonzero(seen < _NO_DATA).tolist()


def fit(
    runner: Runner,
    sample: Sample,
    prior: float,
    seed: int,
    progress: Callable[[int, float], object],
) -> Fitted:
    """`progress` gets each iteration's objective: the log-likelihood and the log of the prior."""
    fitter = _Fitter(runner, sample, prior)
    rows, earlier = fitter.start(np.random.default_rng(seed)), -math.inf
    for iteration in range(1, MOST_ITERATIONS + 1):
        counts, log_likelihood = fitter.expect(rows)
        objective = log_likelihood + fitter.log_prior(rows)
        progress(iteration, objective)
        converged = not fitter.inferred or objective - earlier <= _LEAST_GAIN * sample.counts.sum()
        if converged or iteration == MOST_ITERATIONS:
            break
        rows, earlier = fitter.maximise(counts), objective
    return Fitted(rows, counts, log_likelihood, iteration, bool(converged))


class _Fitter:
    def __init__(self, runner: Runner, sample: Sample, prior: float) -> None:
        self._runner, self._sample, self._prior = runner, sample, prior
        network = self._network = runner.network
        self._openings = {span: opening for span, (_, opening) in openings(network).items()}
        columns = sample.columns.items()
        self._reals = {name: values for name, values in columns if not network[name].states}
        self._codes = {
            name: values.astype(np.int32)
            for name, values in columns
            if network[name].states and (values != UNKNOWN).any()
        }
        complete = {name for name, codes in self._codes.items() if codes.min() != UNKNOWN}
        # The data says nothing of a variable that has no column at or below it.
        informed = map(network.__getitem__, ancestors(network, [*self._codes, *self._reals]))
        self._open = [each for each in informed if each.is_open]
        self.inferred = [each for each in self._open if not complete.issuperset(_family(each))]
        self._counted = {each.name: self._count(each) for each in self._open}

    def start(self, chance: "np.random.Generator") -> Blocks:
        """From the rows that show a whole family. Chance alone can tell hidden states apart."""
        counts = dict(self._counted)
        for variable in self.inferred:
            is_hidden = not self._codes.keys() >= set(_family(variable))
            shape = counts[variable.name].shape
            counts[variable.name] = counts[variable.name] + (
                chance.exponential(10 + self._prior, shape) if is_hidden else 1
            )
        return self.maximise(self._pooled(counts))

    def expect(self, rows: Blocks) -> tuple[Blocks, float]:
        """The expected counts, and the log-likelihood."""
        network, sample = self._filled(rows), self._sample
        self._runner = self._runner.renumbered(network)
        request = Request(tuple(map(_family, self.inferred)), tuple(self._codes))
        sizes = [self._counted[each.name].size for each in self.inferred]
        totals, log_likelihood = np.zeros(sum(sizes)), 0.0
        chunk = max(1, _CELLS_AT_ONCE // (1 + sum(sizes) + len(sample.columns)))
        for some in (slice(start, start + chunk) for start in range(0, len(sample.counts), chunk)):
            weights = sample.counts[some]
            codes = np.array([each[some] for each in self._codes.values()], np.int32)
            batch = Batch(codes.reshape(-1, len(weights)).T, ())
            reals = {name: values[some] for name, values in self._reals.items()}
            asked, batch, scale = with_readings(network, request, batch, reals)
            outcome = Batches(self._runner, None, recurring=bool(self.inferred)).run(asked, batch)
            for row in np.flatnonzero(outcome.mantissa == 0)[:1]:
                raise ImpossibleEvidence(mistakes.impossible_row(*sample.place(some.start + row)))
            totals += weights @ outcome.probabilities
            log_likelihood += float(weights @ (outcome.log_evidence + scale))
        expected = zip(self.inferred, np.split(totals, np.cumsum(sizes, dtype=int)), strict=False)
        counts = {each.name: own.reshape(-1, len(each.domain)) for each, own in expected}
        return self._pooled(self._counted | counts), log_likelihood

    def maximise(self, counts: Blocks) -> Blocks:
        """The open entries of a row share what its fixed ones leave."""
        rows = {}
        for span, opening in self._openings.items():
            is_open = np.isnan(opening.fixed)
            shares = (counts[span] + self._prior) * is_open
            shares[~shares.any(axis=1)] = is_open
            shares *= max(0.0, 1 - np.nansum(opening.fixed)) / shares.sum(axis=1, keepdims=True)
            rows[span] = shares + np.nan_to_num(opening.fixed)
        return rows

    def log_prior(self, rows: Blocks) -> float:
        if not self._prior:
            return 0.0
        shares = (rows[span][:, np.isnan(each.fixed)] for span, each in self._openings.items())
        return self._prior * math.fsum(np.log(each[each > 0]).sum() for each in shares)

    def _count(self, variable: Variable) -> Floats:
        """Of the rows of data in which its whole family is known."""
        shape = [len(self._network[name].domain) for name in _family(variable)]
        counts = np.zeros(math.prod(shape))
        if self._codes.keys() >= set(_family(variable)):
            codes = np.array([self._codes[name] for name in _family(variable)])
            known = (codes != UNKNOWN).all(axis=0)
            cells = np.ravel_multi_index(tuple(codes[:, known]), shape)
            counts += np.bincount(cells, self._sample.counts[known], len(counts))
        return counts.reshape(-1, shape[-1])

    def _pooled(self, counts: dict[str, Floats]) -> Blocks:
        """Rows that were written once are tied."""
        blocks = {span: np.zeros((x.rows, len(x.fixed))) for span, x in self._openings.items()}
        for variable in self._open:
            for opening, cases in _uses(variable):
                own = counts[variable.name][cases]
                blocks[opening.span] += own if opening.parents else own.sum(axis=0)
        return blocks

    def _filled(self, rows: Blocks) -> Network:
        filled = []
        for variable in (each for each in self._network.variables.values() if each.is_open):
            table = np.array(variable.discrete_table, np.float64, order="C")
            for opening, cases in _uses(variable):
                table.reshape(-1, len(variable.domain))[cases] = rows[opening.span]
            filled.append(replace(variable, definition=table))
        return self._network.extended(filled)


def _family(variable: Variable) -> tuple[str, ...]:
    return (*variable.parents, variable.name)


def _uses(variable: Variable) -> Iterator[tuple[Opening, NDArray[np.intp]]]:
    assert isinstance(variable.definition, Open)
    _, owners, own = variable.definition
    return ((opening, np.flatnonzero(owners == index)) for index, opening in enumerate(own))
