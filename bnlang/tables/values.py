"""What a whole column means. Plain cells are read in bulk, and each distinct other one once."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bnlang.errors import DataError
from bnlang.inference.evidence import Unknown
from bnlang.network import Domain
from bnlang.tables import cells, mistakes
from bnlang.tables.table import Table

_UNREAD = -2
_CLEAR_DECIMAL = r"^\s*[+-]?(?:[0-9]*{0}(?:[0-9]{{1,2}}|[0-9]{{4,}})|0{0}[0-9]+)\s*$"
_GLANCE = 128  # cells, in which the commonest spellings are sought
_MOST_SPELLINGS_COMPARED = 16  # beyond that, hashing is quicker


class Column(NamedTuple):
    values: NDArray[Any]  # codes with -1 for unknown, or numbers with NaN
    skipped: NDArray[np.intp]  # the rows whose cells could not be read


def read_columns(table: Table, domains: Mapping[int, Domain], unknown: Unknown) -> list[Column]:
    """All in one query, which Polars runs without Python's lock."""
    frame = pl.DataFrame([table.cells(column) for column in domains])
    readers, queries = [], []
    for series, (column, domain) in zip(frame, domains.items(), strict=True):
        mark = functools.cache(functools.partial(_decimal_mark, table, column))
        readers.append(cells.CellReader(domain, mark))
        if domain.is_real or domain.edges:
            queries.append(_plain_numbers(series, mark))
        else:
            queries.append(_common_spellings(series, domain, readers[-1]))
    found = []
    for series, reader, column in zip(frame.with_columns(queries), readers, domains, strict=True):
        values = _values(series, domains[column])
        rest = np.flatnonzero(
            ~np.isfinite(values) if domains[column].is_real else values == _UNREAD
        )
        meanings = _each_distinct(table, column, rest, reader.read, domains[column], unknown)
        skipped = meanings == np.inf
        values[rest] = np.where(skipped, reader.unknown, meanings)
        found.append(Column(values, rest[skipped]))
    return found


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


def _common_spellings(series: pl.Series, domain: Domain, reader: cells.CellReader) -> pl.Expr:
    common = {*series.head(_GLANCE).to_list(), None}
    if not common.isdisjoint(domain.positions) and len(domain) < _MOST_SPELLINGS_COMPARED:
        common.update(domain.states)
    codes = {}
    for cell in common if len(common) <= _MOST_SPELLINGS_COMPARED else ():
        with contextlib.suppress(cells.Unreadable):
            codes[cell] = int(reader.read(cell))
    return _comparisons(series.name, series.dtype, frozenset(codes.items()), len(domain) < 2**7)


@functools.lru_cache(2**12)
def _comparisons(
    name: str, dtype: pl.DataType, codes: frozenset[tuple[Any, int]], narrow: bool
) -> pl.Expr:
    kind = pl.Int8 if narrow else pl.Int32
    query, column = pl.lit(_UNREAD, kind), pl.col(name)
    for cell, code in codes:
        matches = column.is_null() if cell is None else column == pl.lit(cell, dtype)
        query = pl.when(matches).then(pl.lit(code, kind)).otherwise(query)
    return query.alias(name)


def _plain_numbers(series: pl.Series, mark: Callable[[], str]) -> pl.Expr:
    column = pl.col(series.name)
    if series.dtype == pl.String:
        plain = column.str.replace(",", ".", literal=True)
        doubtful = column.str.contains(f"^{cells.THOUSANDS.pattern}$")
        column = pl.when(column.str.contains(mark(), literal=True) | ~doubtful).then(plain)
    elif not series.dtype.is_numeric():
        column = pl.lit(None)
    return column.cast(pl.Float64, strict=False).alias(series.name)


def _values(series: pl.Series, domain: Domain) -> NDArray[Any]:
    """What the query found, with _UNREAD, or for a `real` NaN, where it found nothing."""
    numbers = series.to_numpy(writable=True)
    if not domain.edges:
        return numbers
    bins = np.searchsorted(domain.edges, numbers, side="right") - 1
    return np.where(np.isfinite(numbers) & (bins >= 0) & (bins < len(domain)), bins, _UNREAD)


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
