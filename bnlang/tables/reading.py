"""Opening a table: a CSV or Parquet file, or the caller's own frame."""

import io
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bnlang import files
from bnlang.errors import BnError, DataError
from bnlang.formats.text import decode
from bnlang.inference.mistakes import wrong_argument
from bnlang.tables import mistakes
from bnlang.tables.delimited import read_delimited

_POLARS_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class Table(NamedTuple):
    name: str
    header: list[str]
    frame: pl.DataFrame  # its columns follow the header, and are named by their positions
    first_row: int = 0  # as a spreadsheet, or for a frame Python, would number it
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
        return Table(name, *read_delimited(decode(name, data), names))
    except BnError as error:
        raise DataError(*error.diagnostics) from None
    except _POLARS_FAULTS as error:
        raise DataError(mistakes.unreadable(name, str(error).partition("\n")[0])) from None


def _of_frame(name: str, given: Any) -> Table:
    try:
        columns = list(_columns(given))
        frame = pl.DataFrame({str(i): _series(cells) for i, (_, cells) in enumerate(columns)})
    except (TypeError, ValueError, *_POLARS_FAULTS):
        wanted = "a path, a frame, or a mapping of columns of one length"
        raise DataError(wrong_argument("data", wanted, given)) from None
    return Table(name, [str(column) for column, _ in columns], frame)


def _columns(given: Any) -> Iterable[tuple[object, Any]]:
    if isinstance(given, Mapping):
        return given.items()
    if hasattr(given, "iloc"):  # pandas, where a named index holds data too
        levels = [name for name in given.index.names if name is not None]
        own = (given.to_frame() if given.ndim == 1 else given).items()
        return [*((name, given.index.get_level_values(name)) for name in levels), *own]
    if not hasattr(given, "__arrow_c_stream__"):
        raise TypeError
    return pl.DataFrame(given).to_dict().items()


def _series(cells: Any) -> pl.Series:
    """Polars would cast a mixed column to its first cell's type, so such cells become text."""
    if isinstance(cells, str | Mapping):
        raise TypeError
    if not isinstance(cells, pl.Series):
        dtype = getattr(cells, "dtype", None)
        if isinstance(dtype, np.dtype) and dtype.kind in "biuf" and not np.ma.isMaskedArray(cells):
            array = np.asarray(cells)
            cells = pl.Series(array.astype(str).astype(float) if dtype == np.float16 else array)
        else:
            cells = pl.Series(list(map(_text, cells)), dtype=pl.String)
    series: pl.Series = cells.fill_nan(None) if cells.dtype.is_float() else cells
    # Widened, a single-precision 36.1 would fall just under an edge at 36.1.
    return series.cast(pl.String) if series.dtype == pl.Float32 else series


def _text(cell: object) -> str | None:
    if isinstance(cell, str):
        return cell
    text = str(cell)
    return None if cell is None or cell is np.ma.masked or text in ("nan", "<NA>", "NaT") else text
