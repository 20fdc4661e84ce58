"""Posteriors for each row of a table."""

import collections
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bnlang.engine import UNKNOWN, Codes
from bnlang.errors import BnWarning, DataError
from bnlang.errors.wording import VERY_LIKE
from bnlang.inference.evidence import Unknown
from bnlang.inference.rows import Job
from bnlang.network import Domain, Floats
from bnlang.tables import mistakes
from bnlang.tables.columns import bind, warn_of_near_misses
from bnlang.tables.frames import Frame, is_dask
from bnlang.tables.table import Table
from bnlang.tables.table_files import TableFiles
from bnlang.tables.values import read_columns

_NAME = "the table"


class Rows(NamedTuple):
    codes: Codes
    reals: dict[str, Floats]
    skipped_cells: int


class Scores(NamedTuple):
    columns: pl.DataFrame
    impossible_rows: NDArray[np.int64]  # by their numbers
    skipped_cells: int


@dataclass(frozen=True, eq=False)
class Scorer:
    job: Job  # it observes the variables that have a column, in the order of `columns`
    columns: Mapping[str, int]
    unknown: Unknown
    threads: int | None
    recurring: bool | None = None  # as for `Job.run`

    @classmethod
    def of(
        cls, job: Job, table: Frame | TableFiles, unknown: Unknown, threads: int | None = None
    ) -> "Scorer":
        """A job that leaves open which variables are which takes that from the columns."""
        names, targets = domains_of(job), set(job.targets)
        bound = bind(table.name, table.header, names)
        is_open = len(job.observed) == len(names) and all(
            name in targets or job.world.network[name].domain.is_real for name in names
        )
        evidence = [name for name in job.observed if is_open or name not in targets]
        columns = {name: bound[name] for name in evidence if name in bound}
        if not columns:
            what = "a variable of the model" if is_open else "an observed variable"
            what += " outside the plates" * bool(job.world.network.plates)
            raise DataError(mistakes.no_columns(table.name, table.header, what, evidence))
        by_choice = job.observed_by_choice or len({*evidence, *targets}) < len(names)
        if by_choice and len(columns) < len(evidence):
            absent = [name for name in evidence if name not in columns]
            warnings.warn(BnWarning(mistakes.absent_columns(table.name, absent)), stacklevel=4)
        else:  # a target's true state often stands beside, under a name such as `Ill_true`
            warn_of_near_misses(table.name, table.header, bound, evidence, VERY_LIKE)
        asked = tuple([name for name in job.targets if name not in columns])
        return cls(replace(job, targets=asked, observed=tuple(columns)), columns, unknown, threads)

    @cached_property
    def added(self) -> list[str]:
        """The names of the new columns."""
        variables = map(self.job.world.network.__getitem__, self.job.targets)
        posteriors = [f"P({each.name}={state})" for each in variables for state in each.states]
        return [*posteriors, "log_evidence"]

    def check_room(self, table: Frame | TableFiles) -> None:
        counts = collections.Counter([*table.header, *self.added])
        if taken := [name for name in self.added if counts[name] > 1]:
            raise DataError(mistakes.column_taken(table.name, taken))

    def rows(self, table: Table) -> Rows:
        network = self.job.world.network
        domains = {column: network[name].domain for name, column in self.columns.items()}
        found = dict(zip(self.columns, read_columns(table, domains, self.unknown), strict=True))
        reals = {name: each.values for name, each in found.items() if not network[name].states}
        blank = np.full(len(table.frame), UNKNOWN, np.int8)
        codes = np.stack([blank if name in reals else each.values for name, each in found.items()])
        return Rows(codes.T, reals, sum(len(each.skipped) for each in found.values()))

    def __call__(self, table: Table) -> Scores:
        codes, reals, skipped_cells = self.rows(table)
        probabilities, logs = self.job.run(codes, self.threads, reals, self.recurring)
        impossible = table.numbers[logs == -np.inf]
        columns = dict(zip(self.added, [*probabilities.T, logs], strict=True))
        frame = pl.DataFrame(columns, nan_to_null=bool(len(impossible)))
        return Scores(frame, impossible, skipped_cells)

    def extend(self, frame: Frame) -> Any:
        added, impossible, skipped_cells = self(frame.table(self.columns.values()))
        if len(impossible):
            fault = mistakes.impossible_rows(frame.name, len(impossible), int(impossible[0]))
            warnings.warn(BnWarning(fault), stacklevel=4)
        _warn_of_skipped(frame, skipped_cells)
        return frame.extended(added)


def domains_of(job: Job) -> dict[str, Domain]:
    return {
        name: each.domain for name, each in job.world.network.variables.items() if not each.plate
    }


def score_frame(job: Job, given: Any, unknown: Unknown, threads: int | None) -> Any:
    frame = Frame(given._meta if is_dask(given) else given, _NAME)
    scorer = Scorer.of(job, frame, unknown, threads)
    scorer.check_room(frame)
    if not is_dask(given):
        return scorer.extend(frame)
    import dask

    # Dask runs a partition on each thread. As one task's result, the scorer is compiled once.
    shared = dask.delayed(replace(scorer, threads=threads or 1, recurring=True), traverse=False)
    return given.map_partitions(_score_partition, shared, meta=scorer.extend(frame))


def encode_frame(job: Job, given: Any, unknown: Unknown) -> Codes:
    frame = Frame(given.compute() if is_dask(given) else given, _NAME)
    scorer = Scorer.of(job, frame, unknown)
    found, reals, skipped_cells = scorer.rows(frame.table(scorer.columns.values()))
    for name, values in reals.items():
        if not np.isnan(values).all():
            raise DataError(mistakes.real_has_no_code(frame.name, name))
    _warn_of_skipped(frame, skipped_cells)
    codes = np.full((len(found), len(job.observed)), UNKNOWN, np.int32, order="F")
    codes[:, [name in scorer.columns for name in job.observed]] = found
    return codes


def _score_partition(part: Any, scorer: Scorer, partition_info: Any = None) -> Any:
    return scorer.extend(Frame(part, f"partition {partition_info['number']} of {_NAME}"))


def _warn_of_skipped(frame: Frame, cells: int) -> None:
    if cells:
        warnings.warn(BnWarning(mistakes.skipped_cells(frame.name, cells)), stacklevel=4)
