"""Merging a table's equal rows under `_` and `else`, where that makes it clearer."""

import collections
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_MOST_CASES_MERGED = 2**16
_WORTH_MERGING = 0.75  # the share of the lines that may be left
_WORTH_AN_ELSE = 0.4  # the share of the lines that it must replace

Rows = NDArray[np.intp]  # which distinct row each case has, with an axis for each parent


class Line(NamedTuple):
    pattern: tuple[int | None, ...] | None  # a position or any, for each parent; None for `else`
    row: int


def lines_for(rows: Rows) -> list[Line]:
    """No two patterns share a case, so their order carries no meaning."""
    listed = _listed(rows)
    if rows.max() + 1 > _WORTH_MERGING * rows.size:
        return list(listed)
    can_merge = rows.size <= _MOST_CASES_MERGED
    lines = list(_merged(rows, (None,) * rows.ndim) if can_merge else listed)
    ((commonest, count),) = collections.Counter(line.row for line in lines).most_common(1)
    if count > 1 and count >= _WORTH_AN_ELSE * len(lines):
        lines = [*(line for line in lines if line.row != commonest), Line(None, commonest)]
    return lines if len(lines) <= _WORTH_MERGING * rows.size else list(_listed(rows))


def _listed(rows: Rows) -> Iterator[Line]:
    return map(Line, itertools.product(*map(range, rows.shape)), rows.ravel().tolist())


def _merged(region: Rows, pattern: tuple[int | None, ...]) -> Iterator[Line]:
    """Split on the parent that settles the most cases, until none makes a difference."""
    settled = {}
    for axis in np.flatnonzero(np.array(region.shape) > 1).tolist():
        slices = np.moveaxis(region, axis, 0).reshape(region.shape[axis], -1)
        if (slices != slices[0]).any():
            settled[axis] = (slices == slices[:, :1]).all(axis=1).mean()
    if not settled:
        yield Line(pattern, int(region.flat[0]))
        return
    axis = max(settled, key=settled.__getitem__)
    for state in range(region.shape[axis]):
        narrower = (*pattern[:axis], state, *pattern[axis + 1 :])
        yield from _merged(region.take([state], axis), narrower)
