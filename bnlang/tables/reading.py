"""Opening a table: a CSV or Parquet file through Polars, or the caller's own frame."""

import csv
import io
import itertools
import os
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import narwhals as nw
import polars as pl

from bnlang import files
from bnlang.errors import BnError, DataError, Source
from bnlang.formats.text import decode
from bnlang.inference.mistakes import wrong_argument
from bnlang.tables import mistakes
from bnlang.tables.columns import folded

_SEPARATORS = ",;\t|"
_MOST_LINES_ABOVE_THE_HEADER = 50
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")


class Table(NamedTuple):
    name: str
    header: list[str]
    frame: "nw.DataFrame[Any]"  # its columns follow the header, under any names
    first_row: int  # as a spreadsheet, or for a frame Python, would number it
    separator: str = ","


def open_table(given: object, plate: str, names: Collection[str]) -> Table:
    """`names` are the columns that are hoped for, which tell the header from a title."""
    if not isinstance(given, str | os.PathLike):
        return _of_frame(f"the table for {plate}", given)
    name = os.fspath(given)
    try:
        data = files.read_bytes(given)
        if data.startswith(b"PAR1"):
            return _of_frame(name, pl.read_parquet(io.BytesIO(data)))._replace(first_row=1)
        return _of_text(decode(name, data), names)
    except BnError as error:
        raise DataError(*error.diagnostics) from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error, OSError) as error:
        raise DataError(mistakes.unreadable(name, str(error).partition("\n")[0])) from None


def _of_frame(name: str, given: Any) -> Table:
    try:
        native = pl.DataFrame(dict(given), strict=False) if isinstance(given, Mapping) else given
        frame = nw.from_native(native, eager_only=True)
    except (TypeError, ValueError, pl.exceptions.PolarsError):
        wanted = "a path, a frame with distinct column names, or a mapping of columns of one length"
        raise DataError(wrong_argument("data", wanted, given)) from None
    return Table(name, list(map(str, frame.columns)), frame, 0)


def _of_text(source: Source, names: Collection[str]) -> Table:
    text, wanted = source.text, set(map(folded, names))
    lines = list(itertools.islice(_LINE.finditer(text), _MOST_LINES_ABOVE_THE_HEADER))

    def cells(choice: tuple[int, str]) -> list[str]:
        line, separator = choice
        return next(csv.reader([lines[line][0].rstrip("\r\n")], delimiter=separator), [])

    def merit(choice: tuple[int, str]) -> tuple[int, bool]:
        found = list(map(folded, cells(choice)))
        return len(wanted.intersection(found)), len(found) > 1

    line, separator = max(itertools.product(range(len(lines)), _SEPARATORS), key=merit)
    header, body = cells((line, separator)), text[lines[line].end() :]
    if not header:
        return _of_frame(source.name, {})
    # A header of our own fixes the number of columns, whatever the first row holds.
    end = "\r" if lines[line][0].endswith("\r") else "\n"
    content = (separator.join(map(str, range(len(header)))) + end + body).encode()
    try:
        frame = pl.read_csv(content, separator=separator, infer_schema=False, eol_char=end)
    except pl.exceptions.PolarsError:
        _find_broken_row(source.name, body, separator, len(header), line + 2)
        raise
    return Table(source.name, header, nw.from_native(frame), line + 2, separator)


def _find_broken_row(name: str, body: str, separator: str, width: int, first_row: int) -> None:
    """Polars says what is wrong with a file, but not where."""
    row = first_row
    try:
        for cells in csv.reader(io.StringIO(body, newline=""), delimiter=separator, strict=True):
            if len(cells) > width:
                raise DataError(mistakes.long_row(name, row, len(cells), width))
            row += 1
    except csv.Error:
        raise DataError(mistakes.unreadable(name, f"a quote in row {row} is not closed")) from None
