"""From a table to its distinct rows."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bnlang.errors import BnWarning, DataError
from bnlang.errors.wording import LIKE
from bnlang.inference.evidence import Unknown
from bnlang.inference.plates import Sample
from bnlang.network import Domain, Floats
from bnlang.network.distinct import distinct_rows
from bnlang.tables import mistakes
from bnlang.tables.columns import bind, folded, warn_of_near_misses
from bnlang.tables.frames import Frame, is_dask
from bnlang.tables.table import Table, blank
from bnlang.tables.table_files import TableFiles
from bnlang.tables.values import read_columns, read_counts
from bnlang.tables.workers import each_result

_COUNT = "count"
_LIKE_COUNT = ("counts", "n", "size", "len", "freq", "frequency", "weight", "0")  # pandas may say 0
_ROWS_IN_A_PIECE = 2**20


class Tally(NamedTuple):
    sample: Sample
    used: tuple[str, ...]  # columns
    unused: tuple[str, ...]
    skipped_cells: int


class _Groups(NamedTuple):
    """Rows that stand for several, in the order that they first appear."""

    values: Any  # groups x variables; small integers, unless one is a `real`
    counts: Floats
    places: Any  # groups x (which table, which row)
    skipped_cells: float


@dataclass(frozen=True)
class _Grouper:
    bound: Mapping[str, int]
    domains: Mapping[str, Domain]  # of the variables that have a column
    unknown: Unknown

    @classmethod
    def of(
        cls,
        table: Frame | TableFiles,
        plate: str | None,
        domains: Mapping[str, Domain],
        unknown: Unknown,
    ) -> "_Grouper":
        bound = bind(table.name, table.header, dict.fromkeys([*domains, _COUNT]))
        if not bound.keys() & domains:
            what = mistakes.variable_of(plate)
            raise DataError(mistakes.no_columns(table.name, table.header, what, list(domains)))
        if _COUNT in bound and _COUNT in domains:
            raise DataError(mistakes.count_is_a_variable(table.name))
        warn_of_near_misses(table.name, table.header, bound, domains, LIKE)
        return cls(bound, {name: domains[name] for name in bound if name in domains}, unknown)

    def __call__(self, table: Table) -> _Groups:
        """Rows that are equal as written are grouped first, so that few cells are read."""
        keys = [str(column) for column in self.bound.values()]
        frame = table.frame.with_columns(map(table.cells, self.bound.values()))
        # An empty row is nobody. The bound columns are tested after grouping, when they are short.
        groups = (
            frame.with_row_index("row")
            .with_columns(rest_is_blank=blank(frame, [x for x in frame.columns if x not in keys]))
            .group_by(*keys, "rest_is_blank")
            .agg(pl.len(), pl.col("row").min())
            .filter(~(pl.col("rest_is_blank") & blank(frame, keys)))
            .sort("row")
        )
        table = table._replace(frame=groups, numbers=table.numbers[groups["row"].to_numpy()])
        counts = groups["len"].to_numpy().astype(np.float64)
        if _COUNT in self.bound:
            counts *= read_counts(table, self.bound[_COUNT])
        domains = {self.bound[name]: domain for name, domain in self.domains.items()}
        columns = read_columns(table, domains, self.unknown)
        values = np.column_stack([column.values for column in columns])
        places = np.column_stack([np.zeros_like(table.numbers), table.numbers])
        return _Groups(values, counts, places, sum(counts[x.skipped].sum() for x in columns))

    def of_frame(self, given: object, name: str) -> _Groups:
        frame = Frame(given, name)
        return self(frame.table(range(len(frame.header))))


def tally(
    given: Any,
    plate: str | None,
    domains: Mapping[str, Domain],
    unknown: Unknown,
    scheduler: str | None,
    threads: int | None,
) -> Tally:
    name = f"the table for {plate}" if plate else "the table"
    if _is_files(given):
        with contextlib.closing(TableFiles(given, domains)) as table:
            header, names = table.header, table.paths
            grouper = _Grouper.of(table, plate, domains, unknown)
            results = each_result(grouper, table.pieces(_ROWS_IN_A_PIECE), scheduler, threads)
            with contextlib.closing(results):
                groups = _total(_at(each, piece.part, piece.first_row) for piece, each in results)
    elif is_dask(given):
        import dask

        empty = Frame(given._meta, name)
        header, grouper = empty.header, _Grouper.of(empty, plate, domains, unknown)
        names = [f"partition {index} of {name}" for index in range(given.npartitions)]
        tasks = map(dask.delayed(grouper.of_frame), given.to_delayed(), names)
        groups = _total(_at(each, index, 0) for index, each in enumerate(dask.compute(*tasks)))
    else:
        frame = Frame(given, name)
        header, names, grouper = frame.header, [name], _Grouper.of(frame, plate, domains, unknown)
        groups = _total([grouper(frame.table(range(len(header))))])
    used = set(grouper.bound.values())
    unused = tuple(column for index, column in enumerate(header) if index not in used and column)
    if _COUNT not in grouper.bound and (groups.counts == 1).all():
        for column in [each for each in unused if folded(each) in _LIKE_COUNT][:1]:
            warnings.warn(BnWarning(mistakes.count_by_another_name(names[0], column)), stacklevel=4)
    columns = dict(zip(grouper.domains, groups.values.T, strict=True))
    return Tally(
        Sample(columns, groups.counts, names, groups.places),
        tuple(column for index, column in enumerate(header) if index in used),
        unused,
        int(groups.skipped_cells),
    )


def _is_files(given: object) -> bool:
    paths = given if isinstance(given, list) and given else [given]
    return all(isinstance(path, str | os.PathLike) for path in paths)


def _at(groups: _Groups, table: int, first_row: int) -> _Groups:
    return groups._replace(places=groups.places + np.array([table, first_row]))


def _total(parts: Iterable[_Groups]) -> _Groups:
    """Merged whenever the new rows outnumber the old, so memory follows the distinct ones."""
    waiting: list[_Groups] = []
    for part in parts:
        waiting.append(part)
        if sum(len(each.counts) for each in waiting[1:]) > max(len(waiting[0].counts), 2**18):
            waiting = [_merged(waiting)]
    return _merged(waiting)


def _merged(parts: list[_Groups]) -> _Groups:
    """Rows that were written differently may still mean the same."""
    values, counts, places = (np.concatenate([part[i] for part in parts]) for i in range(3))
    values, places, counts = (each[counts > 0] for each in (values, places, counts))
    first, group = distinct_rows(values)
    order = first.argsort()
    totals = np.bincount(group, counts, len(first))[order].astype(np.float64)
    skipped = sum(part.skipped_cells for part in parts)
    return _Groups(values[first[order]], totals, places[first[order]], skipped)
