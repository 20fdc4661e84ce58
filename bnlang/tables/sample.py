"""From a table to its distinct rows. Each distinct cell is read once, however often it stands."""

import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl

from bnlang.errors import DataError
from bnlang.inference.plates import Sample
from bnlang.network import Domain, Floats
from bnlang.tables import cells, mistakes
from bnlang.tables.columns import bind
from bnlang.tables.reading import Table, open_table

Unknown = Literal["error", "missing"]

_COUNT = "count"
_CLEAR_DECIMAL = re.compile(r"\s*[+-]?(?:[0-9]*([.,])(?:[0-9]{1,2}|[0-9]{4,})|0([.,])[0-9]+)\s*")


class Tally(NamedTuple):
    sample: Sample
    used: tuple[str, ...]  # columns
    unused: tuple[str, ...]
    skipped_cells: int


def tally(given: object, plate: str, domains: Mapping[str, Domain], unknown: Unknown) -> Tally:
    table = open_table(given, plate, domains)
    bound = bind(table.name, table.header, dict.fromkeys([*domains, _COUNT]))
    if not bound.keys() & domains:
        raise DataError(mistakes.no_columns(table.name, table.header, plate, list(domains)))
    if _COUNT in bound and _COUNT in domains:
        raise DataError(mistakes.count_is_a_variable(table.name))
    groups = _Groups(table, bound)
    counts = groups.sizes.astype(np.float64)
    if _COUNT in bound:
        counts *= groups.read(_COUNT, cells.count, None)[0]
    columns, skipped = {}, 0.0
    for name in filter(domains.__contains__, bound):
        reader = cells.CellReader(domains[name], groups.decimal_mark(name))
        columns[name], bad = groups.read(name, reader.read, domains[name], unknown == "missing")
        skipped += counts[bad].sum()
    used = set(bound.values())
    return Tally(
        _merged(table.name, columns, counts, groups.first_rows),
        tuple(column for index, column in enumerate(table.header) if index in used),
        tuple(column for index, column in enumerate(table.header) if index not in used and column),
        int(skipped),
    )


class _Groups:
    """The rows that are equal as written, in the order that they first appear."""

    def __init__(self, table: Table, bound: Mapping[str, int]) -> None:
        self._table, self._bound = table, bound
        frame, keys = table.frame, [str(index) for index in bound.values()]
        for name, key in zip(bound, keys, strict=True):
            if frame[key].dtype.is_nested() or frame[key].dtype == pl.Object:
                raise DataError(
                    mistakes.unreadable(table.name, f"`{name}` holds {frame[key].dtype}")
                )
        others = [name for name in frame.columns if name not in keys]
        # An empty row is nobody. The bound columns are tested after grouping, when they are short.
        groups = (
            frame.with_row_index("row")
            .with_columns(rest_is_blank=_blank(frame, others))
            .group_by(*keys, "rest_is_blank")
            .agg(pl.len(), pl.col("row").min())
            .filter(~(pl.col("rest_is_blank") & _blank(frame, keys)))
            .sort("row")
        )
        self._groups = groups
        self.sizes = groups["len"].to_numpy()
        self.first_rows = groups["row"].to_numpy().astype(np.int64) + table.first_row
        self._cells = functools.cache(self._column)

    def decimal_mark(self, name: str) -> str:
        """A point, unless the separator or the column's other cells leave that in doubt."""
        if self._table.separator == ",":
            return "."
        texts = (cell for cell in set(self._cells(name)) if isinstance(cell, str))
        marks = {found[1] or found[2] for found in map(_CLEAR_DECIMAL.fullmatch, texts) if found}
        return marks.pop() if len(marks) == 1 else "none"

    def read(
        self, name: str, read: Callable[[Any], float], domain: Domain | None, lenient: bool = False
    ) -> tuple[Floats, Any]:
        """Each group's value, and which groups had a cell that could not be read."""
        column = self._cells(name)
        meanings = dict.fromkeys(column, math.inf)
        for cell in meanings:
            try:
                meanings[cell] = read(cell)
            except cells.Unreadable as reason:
                two_readings = isinstance(reason, cells.TwoReadings)
                if two_readings or not lenient:
                    row = int(self.first_rows[column.index(cell)])
                    place = self._table.name, row, self._table.header[self._bound[name]]
                    raise DataError(mistakes.bad_cell(*place, cell, domain, two_readings)) from None
        values = np.fromiter(map(meanings.__getitem__, column), np.float64, len(column))
        bad = values == math.inf
        return np.where(bad, np.nan, values), bad

    def _column(self, name: str) -> list[Any]:
        return self._groups[str(self._bound[name])].to_list()


def _blank(frame: pl.DataFrame, columns: list[str]) -> pl.Expr:
    schema, blank = frame.schema, pl.lit(True)
    for name in columns:
        is_text, cell = schema[name] == pl.String, pl.col(name)
        blank &= cell.fill_null("").str.strip_chars() == "" if is_text else cell.is_null()
    return blank


def _merged(name: str, columns: dict[str, Floats], counts: Floats, first_rows: Any) -> Sample:
    """Rows that were written differently may still mean the same."""
    kept = counts > 0
    matrix = np.column_stack(list(columns.values()))[kept]
    rows = matrix.view(np.dtype((np.void, matrix.itemsize * len(columns)))).ravel()
    _, first, group = np.unique(rows, return_index=True, return_inverse=True)
    order = first.argsort()
    totals = np.bincount(group, counts[kept], len(first))[order].astype(np.float64)
    distinct = dict(zip(columns, matrix[first[order]].T, strict=True))
    return Sample(name, distinct, totals, first_rows[kept][first[order]])
