"""Filling in open tables: by counting, and by expectation maximisation where cells are unknown."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnlang.engine import UNKNOWN, Batch, Codes
from bnlang.errors import ImpossibleEvidence, Span
from bnlang.inference import mistakes
from bnlang.inference.ascent import Step, ascent
from bnlang.inference.gaps import Batches
from bnlang.inference.plates import Sample
from bnlang.inference.readings import with_readings
from bnlang.inference.runner import Runner
from bnlang.network import Floats, Network, Open, Request, Variable
from bnlang.network.graph import ancestors, parents_first
from bnlang.network.model import Opening

MOST_ITERATIONS = 1000

_CELLS_AT_ONCE = 2**23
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
        for opening in variable.openings:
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
    steps = ascent(fitter.start(np.random.default_rng(seed)), fitter.step)
    for iteration, best in enumerate(steps, 1):
        progress(iteration, best.objective)
        if not fitter.inferred or iteration == MOST_ITERATIONS:
            break
    rows, counts = fitter.blocks(best.point), fitter.blocks(best.counts)
    return Fitted(rows, counts, best.log_likelihood, iteration, iteration < MOST_ITERATIONS)


class _Fitter:
    def __init__(self, runner: Runner, sample: Sample, prior: float) -> None:
        self._runner, self._sample, self._prior = runner, sample, prior
        network = self._network = runner.network
        self._openings = {span: opening for span, (_, opening) in openings(network).items()}
        columns = sample.columns.items()
        self._reals = {name: values for name, values in columns if not network[name].states}
        self._codes: dict[str, Codes] = {
            name: values.astype(np.min_scalar_type(-len(network[name].domain)))
            for name, values in columns
            if network[name].states and (values != UNKNOWN).any()
        }
        self._informs = self._informing_rows()
        self._open = [network[name] for name in self._informs if network[name].is_open]
        self.inferred = [x for x in self._open if (self._informs[x.name] > self._shows(x)).any()]
        self._counted = {each.name: self._count(each) for each in self._open}

    def start(self, chance: "np.random.Generator") -> Floats:
        """From the rows that show a whole family. Chance alone can tell hidden states apart."""
        counts = dict(self._counted)
        for variable in self.inferred:
            is_hidden = not self._codes.keys() >= set(_family(variable))
            shape = counts[variable.name].shape
            counts[variable.name] = counts[variable.name] + (
                chance.exponential(10 + self._prior, shape) if is_hidden else 1
            )
        return _flat(self._pooled(counts)) + self._prior

    def step(self, weights: Floats) -> Step:
        rows = self._rows(weights)
        counts, log_likelihood = self._expect(rows)
        objective, flat = log_likelihood + self._log_prior(rows), _flat(counts)
        following = _flat(self._rows(flat + self._prior))
        return Step(_flat(rows), objective, following, flat, log_likelihood)

    def blocks(self, flat: Floats) -> Blocks:
        shapes = {span: (each.rows, len(each.fixed)) for span, each in self._openings.items()}
        parts = np.split(flat, np.cumsum(list(map(math.prod, shapes.values()))))
        return {x: part.reshape(shapes[x]) for x, part in zip(shapes, parts, strict=False)}

    def _informing_rows(self) -> dict[str, NDArray[np.bool_]]:
        """A row says nothing of a variable's table unless it knows something at or below it."""
        known = {name: codes != UNKNOWN for name, codes in self._codes.items()}
        known |= {name: ~np.isnan(values) for name, values in self._reals.items()}
        parents = self._network.parents(ancestors(self._network, known))
        for name in reversed(parents_first(parents)):
            known |= {x: known[name] | known.get(x, False) for x in parents[name]}
        return known

    def _shows(self, variable: Variable) -> NDArray[np.bool_]:
        """The rows that know its whole family."""
        if not self._codes.keys() >= set(_family(variable)):
            return np.zeros(len(self._sample.counts), np.bool_)
        return np.asarray(np.all([self._codes[x] != UNKNOWN for x in _family(variable)], axis=0))

    def _expect(self, rows: Blocks) -> tuple[Blocks, float]:
        """The expected counts, and the log-likelihood."""
        network, sample = self._filled(rows), self._sample
        self._runner = self._runner.renumbered(network)
        batches = Batches(self._runner, None, recurring=bool(self.inferred))
        request = Request(tuple(map(_family, self.inferred)), tuple(self._codes))
        counts = {each.name: np.zeros_like(self._counted[each.name]) for each in self.inferred}
        ends, log_likelihood = np.cumsum([0, *(each.size for each in counts.values())]), 0.0
        chunk = max(1, _CELLS_AT_ONCE // (1 + int(ends[-1]) + len(sample.columns)))
        for some in (slice(start, start + chunk) for start in range(0, len(sample.counts), chunk)):
            weights = sample.counts[some]
            codes = np.array([each[some] for each in self._codes.values()], np.int32)
            batch = Batch(codes.reshape(-1, len(weights)).T, ())
            reals = {name: values[some] for name, values in self._reals.items()}
            asked, batch, scale = with_readings(network, request, batch, reals)
            outcome = batches.run(asked, batch)
            for row in np.flatnonzero(outcome.mantissa == 0)[:1]:
                raise ImpossibleEvidence(mistakes.impossible_row(*sample.place(some.start + row)))
            for (name, own), start, end in zip(counts.items(), ends, ends[1:], strict=False):
                found = _total(
                    weights * self._informs[name][some], outcome.probabilities[:, start:end]
                )
                own[:] += found.reshape(own.shape)
            log_likelihood += float(_total(weights, outcome.log_evidence + scale))
        return self._pooled(self._counted | counts), log_likelihood

    def _rows(self, weights: Floats) -> Blocks:
        """The open entries of a row share what its fixed ones leave, by their weights."""
        rows = self.blocks(weights)
        for span, opening in self._openings.items():
            is_open = np.isnan(opening.fixed)
            shares = rows[span] * is_open
            shares[~shares.any(axis=1)] = is_open
            shares *= max(0.0, 1 - np.nansum(opening.fixed)) / shares.sum(axis=1, keepdims=True)
            rows[span] = shares + np.nan_to_num(opening.fixed)
        return rows

    def _log_prior(self, rows: Blocks) -> float:
        shares = (rows[span][:, np.isnan(each.fixed)] for span, each in self._openings.items())
        return self._prior * math.fsum(np.log(each[each > 0]).sum() for each in shares)

    def _count(self, variable: Variable) -> Floats:
        """Of the rows of data in which its whole family is known."""
        shape = [len(self._network[name].domain) for name in _family(variable)]
        counts = np.zeros(math.prod(shape))
        if (known := self._shows(variable)).any():
            cells = np.ravel_multi_index([self._codes[x][known] for x in _family(variable)], shape)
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


def _total(weights: Floats, rows: Floats) -> Floats:
    """Not by `@`, whose idle threads would spin while the engine needs the cores."""
    return np.asarray(np.einsum("r,r...->...", weights, rows))


def _flat(blocks: Blocks) -> Floats:
    return np.concatenate(list(blocks.values()), axis=None)


def _family(variable: Variable) -> tuple[str, ...]:
    return (*variable.parents, variable.name)


def _uses(variable: Variable) -> Iterator[tuple[Opening, NDArray[np.intp]]]:
    assert isinstance(variable.definition, Open)
    _, owners, own = variable.definition
    return ((opening, np.flatnonzero(owners == index)) for index, opening in enumerate(own))
