"""The wording of mistakes in tables of data."""

import re
from collections import Counter
from collections.abc import Sequence

from bnlang.errors import Diagnostic, Source
from bnlang.errors.wording import byte_size, counted, listed, quoted
from bnlang.network import Domain
from bnlang.network.names import spell


def _rows_from(first: int, count: int, verb: str, plural: str) -> str:
    return f"row {first} {verb}" if count == 1 else f"{count:,} rows, from row {first} on, {plural}"


def unreadable(table: str, reason: str) -> Diagnostic:
    return Diagnostic("malformed", f"this table cannot be read: {reason}", Source(table).whole)


def long_row(table: str, row: int, found: int, width: int) -> Diagnostic:
    return Diagnostic(
        "malformed",
        f"row {row} has {found} cells, but the header has {counted(width, 'column')}",
        Source(table).whole,
        help="a cell that holds the separator, as a decimal comma may, needs quotes",
    )


def short_rows(table: str, count: int, first: int) -> Diagnostic:
    which = _rows_from(first, count, "has", "have")
    return Diagnostic(
        "malformed",
        f"{which} fewer cells than the header, so the last columns are taken as empty",
        Source(table).whole,
        help="check for a lost separator, a footer, or a file that was cut short",
        severity="warning",
    )


def near_misses(table: str, pairs: Sequence[tuple[str, str]]) -> Diagnostic:
    columns, names = (quoted(each, "or") for each in zip(*pairs, strict=True))
    return Diagnostic(
        "columns",
        f"no variable is named {columns}, and there is no column for {names}",
        Source(table).whole,
        help="if a column is misspelt, rename it",
        severity="warning",
    )


def endless_row(table: str, limit: int) -> Diagnostic:
    return unreadable(table, f"one row is longer than {byte_size(limit)}, which is the limit")


def no_files(table: str) -> Diagnostic:
    return Diagnostic("file", "there is no file here", Source(table).whole)


def unknown_kind(path: str, suffixes: Sequence[str]) -> Diagnostic:
    message = "this file's name does not end in a format that a table can be written in"
    return Diagnostic(
        "unsupported", message, Source(path).whole, help=f"use {listed(suffixes, 'or')}"
    )


def cannot_hold(table: str, kind: str, reason: str) -> Diagnostic:
    message = f"this table cannot be written as {kind}: {reason.splitlines()[0]}"
    return Diagnostic("unsupported", message, Source(table).whole, help="write it as .parquet")


def two_types(table: str, column: str, first: object, second: object) -> Diagnostic:
    message = f"the column `{column}` holds {first} in this file, and {second} in a later one"
    advice = "write a folder, with `-o NAME/`, or CSV"
    return Diagnostic("columns", message, Source(table).whole, help=advice)


def other_columns(
    table: str, header: Sequence[str], first: str, wanted: Sequence[str]
) -> Diagnostic:
    odd = [x[:40] for x in (*wanted, *header) if (x in header) != (x in wanted)]
    difference = f"only one of them has {quoted(odd)}" if odd else "their order differs"
    message = f"this file's columns are not those of {first}: {difference}"
    return Diagnostic("columns", message, Source(table).whole)


def repeated_column(table: str, header: Sequence[str]) -> Diagnostic:
    ((name, _),) = Counter(header).most_common(1)
    message = f"two columns are named `{name}`, which the result cannot hold"
    return Diagnostic("columns", message, Source(table).whole, help="rename all but one")


def column_taken(table: str, names: Sequence[str]) -> Diagnostic:
    message = f"scoring adds {quoted(names)}, which would then stand twice"
    return Diagnostic("columns", message, Source(table).whole, help="rename or drop the old scores")


def absent_columns(table: str, names: Sequence[str]) -> Diagnostic:
    message = f"there is no column for {quoted(names, 'or')}, so no row has that evidence"
    return Diagnostic("columns", message, Source(table).whole, severity="warning")


def real_has_no_code(table: str, name: str) -> Diagnostic:
    message = f"`{spell(name)}` is a `real`, so its values have no codes"
    return Diagnostic("codes", message, Source(table).whole, help="`plan.score` takes them")


def impossible_rows(table: str, count: int, first: int) -> Diagnostic:
    which = _rows_from(first, count, "is", "are")
    return Diagnostic(
        "impossible",
        f"{which} impossible under the model",
        Source(table).whole,
        help="such a row has no posteriors, and its log_evidence is -inf",
        severity="warning",
    )


def skipped_cells(table: str, count: int) -> Diagnostic:
    message = f"took {counted(count, 'unreadable cell')} as unknown"
    return Diagnostic("cell", message, Source(table).whole, severity="warning")


def no_dask() -> Diagnostic:
    advice = "install bnlang with its `dask` extra, here and on each worker"
    return Diagnostic("cluster", "a scheduler needs Dask, which is not installed", help=advice)


def cluster_failed(address: str, error: Exception) -> Diagnostic:
    is_lost = re.search("Cancelled|Closed", type(error).__name__)
    reason = (
        "the connection was lost" if is_lost else " ".join(str(error).split())[:300] or repr(error)
    )
    advice = "check that the scheduler runs, and has workers with this version of bnlang"
    return Diagnostic("cluster", f"the cluster at {address} failed: {reason}", help=advice)


def variable_of(plate: str | None) -> str:
    return f"a variable of `{spell(plate)}`" if plate else "a variable of the model"


def no_columns(table: str, header: Sequence[str], what: str, names: Sequence[str]) -> Diagnostic:
    found = (
        f"its columns are {quoted(column[:40] for column in header)}" if header else "it is empty"
    )
    return Diagnostic(
        "columns",
        f"no column of this table is {what}: {found}",
        Source(table).whole,
        help=f"name a column {quoted(names, 'or')}" if names else "observe some variables",
    )


def two_columns(table: str, name: str, indices: Sequence[int]) -> Diagnostic:
    message = f"columns {listed(str(index + 1) for index in indices)} could each be `{name}`"
    return Diagnostic("columns", message, Source(table).whole, help="rename all but one")


def two_variables(table: str, column: str, first: str, second: str) -> Diagnostic:
    message = f"the column `{column}` could be `{first}` or `{second}`"
    return Diagnostic(
        "columns", message, Source(table).whole, help="spell it exactly as one of them"
    )


def count_is_a_variable(table: str) -> Diagnostic:
    message = "the column `count` could be a variable, or how often a row stands"
    return Diagnostic("columns", message, Source(table).whole, help="rename the variable")


def count_by_another_name(table: str, column: str) -> Diagnostic:
    message = f"each row counts once, and the column `{column}` is not used"
    advice = "if it says how often its row stands, name it `count`"
    return Diagnostic("columns", message, Source(table).whole, help=advice, severity="warning")


def bad_cell(
    table: str, row: int, column: str, cell: object, domain: Domain | None, two_readings: bool
) -> Diagnostic:
    """Without a domain, the cell is a count."""
    skip = '; `--unknown missing`, or in Python `unknown="missing"`, skips such cells'
    if two_readings:
        fault, advice = (
            "could have a decimal mark or a thousands mark",
            "write it with no thousands mark",
        )
    elif domain is None:
        fault, advice = "is not a count", "a count is a whole number, 0 or more"
    elif domain.is_real:
        fault, advice = "is not a number", f"write a number, or leave the cell empty{skip}"
    else:
        fault, advice = "does not name one state", f"the states are {quoted(domain.states)}{skip}"
    shown = "an empty cell" if cell in (None, "") else f"`{str(cell)[:60]}`"
    message = f"row {row}, column `{column}`: {shown} {fault}"
    return Diagnostic("cell", message, Source(table).whole, help=advice)
