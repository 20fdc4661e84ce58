"""Batches in which some cells are unknown."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from bnlang.engine import Batch, Outcome
from bnlang.errors import TooLarge
from bnlang.network import Request

UNKNOWN = -1

_PARTS_WHEN_TOO_LARGE = 8

Run = Callable[[Request, Batch], Outcome]


def run_with_gaps(run: Run, request: Request, batch: Batch) -> Outcome:
    """Complete rows go to the Program that slices every column, which is far the quickest."""
    if batch.codes.min(initial=0) != UNKNOWN:
        return run(request, batch)
    has_gap = (batch.codes == UNKNOWN).any(axis=1)
    if has_gap.all():
        return _incomplete(run, request, batch)
    return _in_parts(run, request, batch, (np.flatnonzero(~has_gap), np.flatnonzero(has_gap)))


def _incomplete(run: Run, request: Request, batch: Batch) -> Outcome:
    """Only a column with gaps is optional, and one with nothing else is no evidence at all."""
    unknown = batch.codes == UNKNOWN
    gaps = np.count_nonzero(unknown, axis=0)
    used = np.flatnonzero(gaps < batch.rows)
    observed = tuple([request.observed[column] for column in used])
    optional = frozenset([request.observed[column] for column in used if gaps[column]])
    try:
        return run(
            replace(request, observed=observed, optional=optional),
            Batch(batch.codes[:, used], batch.likelihoods),
        )
    except TooLarge:
        if not optional:
            raise
    # One Program for all these gaps is too large, but fewer rows have gaps in fewer columns.
    _, pattern = np.unique(unknown, axis=0, return_inverse=True)
    part = pattern.ravel() * _PARTS_WHEN_TOO_LARGE // (pattern.max() + 1)
    return _in_parts(
        run, request, batch, (np.flatnonzero(part == each) for each in np.unique(part))
    )


def _in_parts(
    run: Run, request: Request, batch: Batch, parts: Iterable[NDArray[np.intp]]
) -> Outcome:
    whole = None
    for rows in parts:
        part = run_with_gaps(run, request, batch.take(rows))
        whole = whole or Outcome.blank(batch.rows, part.probabilities.shape[1])
        whole.put(rows, part)
    assert whole
    return whole
