"""What a whole column means. Plain cells are read in bulk, and each distinct other one once."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bnlang.errors import DataError
from bnlang.inference.evidence import Unknown
from bnlang.network import Domain
from bnlang.tables import cells, mistakes
from bnlang.tables.table import Table

Mask = NDArray[np.bool_]

_CLEAR_DECIMAL = r"^\s*[+-]?(?:[0-9]*{0}(?:[0-9]{{1,2}}|[0-9]{{4,}})|0{0}[0-9]+)\s*$"
_GLANCE = 256  # cells, in which the commonest spellings are sought
_MOST_SPELLINGS_COMPARED = 12  # beyond that, hashing is quicker


class Column(NamedTuple):
    values: NDArray[Any]  # codes with -1 for unknown, or numbers with NaN
    skipped: NDArray[np.intp]  # the rows whose cells could not be read


def read_column(table: Table, column: int, domain: Domain, unknown: Unknown) -> Column:
    series = table.cells(column)
    mark = functools.cache(lambda: _decimal_mark(table, column))
    reader = cells.CellReader(domain, mark)
    if domain.is_real or domain.edges:
        values, settled = _plain_numbers(series, domain, mark)
    else:
        values, settled = _common_spellings(series, reader)
    rest = np.flatnonzero(~settled)
    found = _each_distinct(table, column, rest, reader.read, domain, unknown)
    skipped = found == np.inf
    values[rest] = np.where(skipped, reader.unknown, found)
    return Column(values, rest[skipped])


def read_counts(table: Table, column: int) -> NDArray[np.float64]:
    return _each_distinct(table, column, np.arange(len(table.frame)), cells.count, None, "error")


def decimal_marks(series: pl.Series) -> frozenset[str]:
    """The marks that some cell uses, where it cannot be for thousands."""
    texts = series.unique()
    return frozenset(
        mark for mark in ".," if texts.str.contains(_CLEAR_DECIMAL.format(f"[{mark}]")).any()
    )


def _decimal_mark(table: Table, column: int) -> str:
    """A point, unless the separator and the column's other cells leave that in doubt."""
    if table.separator in ",":
        return "."
    marks = decimal_marks(table.cells(column)).union(table.marks.get(column, ()))
    return min(marks) if len(marks) == 1 else "none"


def _common_spellings(series: pl.Series, reader: cells.CellReader) -> tuple[NDArray[Any], Mask]:
    which, codes = np.zeros(len(series), np.int8), [0]
    common = series.head(_GLANCE).unique().to_list()
    for cell in common if len(common) <= _MOST_SPELLINGS_COMPARED else ():
        with contextlib.suppress(cells.Unreadable):
            codes.append(int(reader.read(cell)))
            matches = series.is_null() if cell is None else series.eq_missing(cell)
            which += matches.to_numpy() * np.int8(len(codes) - 1)
    return np.array(codes, np.int32).take(which), which > 0


def _plain_numbers(
    series: pl.Series, domain: Domain, mark: Callable[[], str]
) -> tuple[NDArray[Any], Mask]:
    if series.dtype == pl.String:
        doubtful = series.str.contains(f"^{cells.THOUSANDS.pattern}$")
        if doubtful.any():
            series = series.set(doubtful & ~series.str.contains(mark(), literal=True), None)
        series = series.str.replace(",", ".", literal=True)
    elif not series.dtype.is_numeric():
        series = series.clear(len(series)).cast(pl.Null)
    numbers = series.cast(pl.Float64, strict=False).to_numpy(writable=True)
    if domain.is_real:
        return numbers, np.isfinite(numbers)
    bins = np.searchsorted(domain.edges, numbers, side="right").astype(np.int32) - 1
    return bins, np.isfinite(numbers) & (bins >= 0) & (bins < len(domain))


def _each_distinct(
    table: Table,
    column: int,
    rows: NDArray[np.intp],
    read: Callable[[object], float],
    domain: Domain | None,
    unknown: Unknown,
) -> NDArray[np.float64]:
    """The meanings of some rows' cells, with infinity for those that are skipped."""
    if not len(rows):
        return np.empty(0)
    series = table.cells(column).gather(rows)
    distinct, meanings = series.unique(maintain_order=True), []
    for index, cell in enumerate(distinct):
        try:
            meanings.append(read(cell))
        except cells.Unreadable as reason:
            two_readings = isinstance(reason, cells.TwoReadings)
            if two_readings or unknown == "error":
                row = table.numbers[rows[series.arg_unique()[index]]]
                place = table.name, int(row), table.header[column]
                raise DataError(mistakes.bad_cell(*place, cell, domain, two_readings)) from None
            meanings.append(np.inf)
    return series.replace_strict(distinct, pl.Series(meanings, dtype=pl.Float64)).to_numpy()
