"""CSV as people save it: any of four separators, and perhaps a title above the header."""

import csv
import io
import itertools
from collections.abc import Collection, Iterator
from typing import NamedTuple

import polars as pl

from bnlang.errors import DataError, Source
from bnlang.tables import mistakes
from bnlang.tables.columns import folded

_SEPARATORS = ",;\t|"
_MOST_ROWS_ABOVE_THE_HEADER = 50
_HEAD = 2**20  # characters in which the header is sought


class _Header(NamedTuple):
    cells: list[str]
    separator: str
    row: int
    start: int
    end: int
    variables: int  # that it names

    @property
    def width(self) -> int:
        return sum(bool(cell.strip()) for cell in self.cells)


def read_delimited(
    source: Source, names: Collection[str]
) -> tuple[list[str], pl.DataFrame, int, str]:
    """The header, the cells as text, the number of the first row, and the separator."""
    text = source.text.replace("\r\n", "\n").replace("\r", "\n")
    header = _header(text[:_HEAD], set(map(folded, names)))
    body = text[header.end :]
    frame = _regular(body, header) if header.variables else pl.DataFrame()
    if frame is None:
        frame = _irregular(source.name, body, header)
    return header.cells, frame, header.row + 1, header.separator


def _header(head: str, wanted: set[str]) -> _Header:
    """The first row that names a variable, unless it is a lone title above one that is wider."""
    rows = [row for separator in _SEPARATORS for row in _first_rows(head, separator, wanted)]
    rows.sort(key=lambda row: (not row.variables, row.start, -row.variables, -row.width))
    if not rows:
        return _Header([], ",", 1, 0, 0, 0)
    wider = (row for row in rows if row.variables and row.width > 1)
    return next(wider, rows[0]) if rows[0].width == 1 else rows[0]


def _first_rows(head: str, separator: str, wanted: set[str]) -> Iterator[_Header]:
    stream, start = io.StringIO(head), 0
    rows = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
    try:
        for row, cells in enumerate(itertools.islice(rows, _MOST_ROWS_ABOVE_THE_HEADER), start=1):
            named = len(wanted.intersection(map(folded, cells)))
            yield _Header(cells, separator, row, start, stream.tell(), named)
            start = stream.tell()
    except csv.Error:  # a cell too long to be in a header
        return


def _regular(body: str, header: _Header) -> pl.DataFrame | None:
    """Through Polars, if each line is one row. A stray quote would make it join rows in silence."""
    if f'{header.separator} "' in body:
        return None
    # A header of our own fixes the number of columns, whatever the first row holds.
    content = f"{header.separator.join(map(str, range(len(header.cells))))}\n{body}".encode()
    try:
        frame = pl.read_csv(content, separator=header.separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    return frame if len(frame) == body.count("\n") + (body[-1:] not in "\n") else None


def _irregular(name: str, body: str, header: _Header) -> pl.DataFrame:
    """Slower, but it takes a quote inside a cell as text, and knows which row is broken."""
    width = len(header.cells)
    rows: list[list[str]] = []
    reader = csv.reader(
        io.StringIO(body), delimiter=header.separator, skipinitialspace=True, strict=True
    )
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[width:]):
                raise DataError(
                    mistakes.long_row(name, header.row + 1 + len(rows), len(cells), width)
                )
            rows.append(cells[:width] + [""] * (width - len(cells)))
    except csv.Error as error:
        reason = (
            f"row {header.row + 1 + len(rows)} has a quote that does not end its cell ({error})"
        )
        raise DataError(mistakes.unreadable(name, reason)) from None
    return pl.DataFrame(rows, dict.fromkeys(map(str, range(width)), pl.String), orient="row")
