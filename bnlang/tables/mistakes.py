"""The wording of mistakes in tables of data."""

from collections.abc import Sequence

from bnlang.errors import Diagnostic, Source
from bnlang.errors.wording import counted, listed, quoted
from bnlang.network import Domain
from bnlang.network.names import spell


def unreadable(table: str, reason: str) -> Diagnostic:
    return Diagnostic("malformed", f"this table cannot be read: {reason}", Source(table).whole)


def long_row(table: str, row: int, found: int, width: int) -> Diagnostic:
    return Diagnostic(
        "malformed",
        f"row {row} has {found} cells, but the header has {counted(width, 'column')}",
        Source(table).whole,
        help="a cell that holds the separator, as a decimal comma may, needs quotes",
    )


def no_columns(table: str, header: Sequence[str], plate: str, names: Sequence[str]) -> Diagnostic:
    found = (
        f"its columns are {quoted(column[:40] for column in header)}" if header else "it is empty"
    )
    return Diagnostic(
        "columns",
        f"no column of this table is a variable of `{spell(plate)}`: {found}",
        Source(table).whole,
        help=f"name a column {quoted(names, 'or')}",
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
    message = "the column `count` could be a variable of the plate, or how often a row stands"
    return Diagnostic("columns", message, Source(table).whole, help="rename the variable")


def bad_cell(
    table: str, row: int, column: str, cell: object, domain: Domain | None, two_readings: bool
) -> Diagnostic:
    """Without a domain, the cell is a count."""
    skip = "; `--unknown missing` takes such cells as unknown"
    if two_readings:
        fault, advice = (
            "could have a decimal mark or a thousands mark",
            "write it without the latter",
        )
    elif domain is None:
        fault, advice = "is not a count", "a count is a whole number, 0 or more"
    elif domain.is_real:
        fault, advice = "is not a number", f"write a number, or leave the cell empty{skip}"
    else:
        fault, advice = "is no one state", f"the states are {quoted(domain.states)}{skip}"
    shown = "an empty cell" if cell in (None, "") else f"`{str(cell)[:60]}`"
    message = f"row {row}, column `{column}`: {shown} {fault}"
    return Diagnostic("cell", message, Source(table).whole, help=advice)
