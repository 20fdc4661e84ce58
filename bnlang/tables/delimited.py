"""The rows of CSV as people save it."""

import csv
import io
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from bnlang.errors import DataError
from bnlang.tables import mistakes
from bnlang.tables.cutting import occurrences
from bnlang.tables.table import Table, blank_rows


class Extent(NamedTuple):
    rows: int  # empty lines included
    short_rows: Sequence[int] = ()  # their numbers


def parse_rows(
    name: str, header: list[str], separator: str, data: bytes, first_row: int
) -> tuple[Table, Extent]:
    """The cells as text. An empty line is no row of a wider table."""
    body = _without_spaces_before_quotes(data, separator) if b'"' in data else data
    frame = _regular(body, len(header), separator)
    named = max((index for index, name in enumerate(header, 1) if name.strip()), default=1)
    if frame is None:
        rows = _irregular(name, body.decode(), len(header), separator, first_row)
        schema = dict.fromkeys(map(str, range(len(header))), pl.String)
        frame = pl.DataFrame([cells for cells, _ in rows], schema, orient="row")
        widths = np.array([width for _, width in rows], int)
        empty, short = np.flatnonzero(widths == 0).tolist(), np.flatnonzero(widths < named)
    else:
        blank = blank_rows(frame).tolist()
        lines = body.split(b"\n") if blank else []
        empty = [row for row in blank if not lines[row].strip(b" \r")]
        short = _short_rows(body, frame, separator, named)
    table = Table(name, header, frame, np.arange(first_row, first_row + len(frame)), separator)
    if len(short):
        short = np.delete(short, blank_rows(frame[short]))
    if empty and len(header) > 1:
        table = table.only(~np.isin(np.arange(len(frame)), empty))
    return table, Extent(len(frame), (first_row + short).tolist())


def _without_spaces_before_quotes(body: bytes, separator: str) -> bytes:
    """People type `a, "b, c"`. Such a cell counts as quoted only if it ends on its own line."""
    if not occurrences(body, b' "'):
        return body
    other = rb"[^%s\r\n]" % re.escape(separator.encode())
    quoted, spaced = rb'"(?:[^"]++|"")*+"', rb' ++("(?:[^"\r\n]++|"")*+")'
    cells = rb"(?<!%s)(?:%s|%s(?!%s))" % (other, quoted, spaced, other)
    return re.sub(cells, lambda cell: cell[1] or cell[0], body)


def _regular(body: bytes, width: int, separator: str) -> pl.DataFrame | None:
    """Through Polars, if each line is one row. A stray quote would make it join rows in silence."""
    if occurrences(body, b"\r") != occurrences(body, b"\r\n"):
        return None
    # A header of our own fixes the number of columns, whatever the first row holds.
    content = f"{separator.join(map(str, range(width)))}\n".encode() + body
    try:
        frame = pl.read_csv(content, separator=separator, infer_schema=False)
    except pl.exceptions.PolarsError:
        return None
    return frame if len(frame) == occurrences(body, b"\n") + (body[-1:] not in b"\n") else None


def _short_rows(body: bytes, frame: pl.DataFrame, separator: str, width: int) -> NDArray[np.intp]:
    """Polars pads them in silence."""
    is_quoted, most = b'"' in body, (frame.width - 1) * len(frame)
    if not frame[:, width - 1].has_nulls() or (
        not is_quoted and occurrences(body, separator.encode()) == most
    ):
        return np.empty(0, np.intp)
    codes = np.frombuffer(body + b"\n", np.uint8)
    ends = np.flatnonzero(codes == ord("\n"))[: len(frame)]
    found = np.diff(np.flatnonzero(codes == ord(separator)).searchsorted(ends), prepend=0)
    if is_quoted:
        inside = pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True))
        found -= frame.select(inside).to_series().to_numpy()
    return np.flatnonzero(found + 1 < width)


def _irregular(
    name: str, text: str, width: int, separator: str, first_row: int
) -> list[tuple[list[str | None], int]]:
    """Slower, but it takes a quote inside a cell as text, and knows which row is broken.

    Each row comes with the number of cells that it had, which is 0 for an empty line.
    """
    rows: list[tuple[list[str | None], int]] = []
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=separator, strict=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[width:]):
                raise DataError(mistakes.long_row(name, first_row + len(rows), len(cells), width))
            padded = [cell or None for cell in cells[:width]] + [None] * (width - len(cells))
            rows.append((padded, len(cells) if len(cells) > 1 or "".join(cells).strip() else 0))
    except csv.Error as error:
        reason = f"row {first_row + len(rows)} has a quote that does not end its cell ({error})"
        raise DataError(mistakes.unreadable(name, reason)) from None
    return rows
