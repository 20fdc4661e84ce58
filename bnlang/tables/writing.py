"""Writing a table a piece at a time. Pieces are encoded apart, and may be on other machines."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from bnlang import files
from bnlang.errors import DataError
from bnlang.tables import mistakes
from bnlang.tables.table import POLARS_FAULTS

Encoded = bytes | pl.DataFrame

_KINDS = {
    **{"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv"},
    **{".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl"},
}
_SEPARATORS = {"csv": ",", "tsv": "\t"}


def table_kind(path: files.PathLike) -> str:
    if (suffix := files.suffix_of(path)) not in _KINDS:
        raise DataError(mistakes.unknown_kind(str(path), list(filter(None, _KINDS))))
    return _KINDS[suffix]


@dataclass(frozen=True)
class Writer:
    name: str  # of the table that the rows come from
    kind: str
    header: list[str]

    def __post_init__(self) -> None:
        if self.kind not in _SEPARATORS and len(set(self.header)) < len(self.header):
            raise DataError(mistakes.repeated_column(self.name, self.header))

    def encode(self, frame: pl.DataFrame) -> Encoded:
        buffer = io.BytesIO()
        if self.kind not in _SEPARATORS:
            frame = frame.rename(dict(zip(frame.columns, self.header, strict=True)))
        if self.kind == "parquet":
            return frame
        try:
            if self.kind == "jsonl":
                frame.write_ndjson(buffer)
            else:
                frame.write_csv(buffer, include_header=False, separator=_SEPARATORS[self.kind])
        except POLARS_FAULTS as error:
            raise DataError(mistakes.cannot_hold(self.name, self.kind, error)) from None
        return buffer.getvalue()

    def write(self, file: BinaryIO, pieces: Iterable[Any]) -> None:
        if self.kind == "parquet":
            return self._write_parquet(file, iter(pieces))
        if self.kind in _SEPARATORS:
            line = io.StringIO()
            csv.writer(line, delimiter=_SEPARATORS[self.kind]).writerow(self.header)
            file.write(line.getvalue().removesuffix("\r\n").encode() + b"\n")
        return file.writelines(pieces)

    def _write_parquet(self, file: BinaryIO, frames: Iterator[pl.DataFrame]) -> None:
        first = next(frames)
        faults: list[BaseException] = []  # Polars would turn them into faults of its own

        def source(*_: object) -> Iterator[pl.DataFrame]:
            try:
                for frame in itertools.chain([first], frames):
                    yield self._like(first, frame)
            except GeneratorExit:
                raise
            except BaseException as fault:
                faults.append(fault)

        scan = register_io_source(source, schema=first.schema)
        try:
            scan.sink_parquet(file, row_group_size=max(len(first), 2**10))
        except POLARS_FAULTS as error:
            faults.append(OSError(str(error).partition("\n")[0]))
        if faults:
            raise faults[0]

    def _like(self, first: pl.DataFrame, frame: pl.DataFrame) -> pl.DataFrame:
        """One file has one type for a column, and no value may change to fit it."""
        for wanted, found in zip(first, frame, strict=True):
            if found.dtype != wanted.dtype and found.null_count() < len(found):
                fault = mistakes.two_types(self.name, found.name, wanted.dtype, found.dtype)
                raise DataError(fault)
        return frame if frame.schema == first.schema else frame.cast(first.schema)
