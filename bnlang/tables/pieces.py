"""A table's files as a stream of pieces, each small enough for memory and complete in itself."""

import glob
import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import polars as pl

from bnlang import files
from bnlang.errors import DataError
from bnlang.formats.text import as_utf8, decode, one_byte_line_ends
from bnlang.tables import mistakes
from bnlang.tables.columns import folded
from bnlang.tables.cutting import line_end, whole_rows
from bnlang.tables.delimited import find_header, parse_rows
from bnlang.tables.table import Marks, Table, reading
from bnlang.tables.values import decimal_marks

_HEAD = 2**20  # bytes in which the header is sought
_MOST_BYTES = 2**23  # of text in a piece
_MOST_CELLS = 2**21  # of Parquet in a piece
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, eq=False)
class Piece:
    name: str
    header: list[str]
    content: bytes | pl.DataFrame  # text is in UTF-8
    first_row: int  # of its file, until the pieces before it have been counted
    separator: str = ""
    marks: Marks = field(default_factory=dict)
    part: int = 0  # which file it is from
    share: float = 0.0  # how much is read by its end, from 0 to 1

    def table(self) -> tuple[Table, int]:
        """With the number of rows that it spans, empty lines included."""
        if isinstance(self.content, bytes):
            with reading(self.name):
                table, rows = parse_rows(
                    self.name, self.header, self.separator, self.content, self.first_row
                )
            return table._replace(marks=self.marks), rows
        frame = self.content.rename(
            dict(zip(self.header, map(str, range(len(self.header))), strict=True))
        )
        return Table(self.name, self.header, frame, self.first_row + np.arange(len(frame))), len(
            frame
        )


def paths_of(given: files.Paths) -> list[str]:
    """A file, the files under a folder, or those that a pattern matches; part 2 before part 10."""
    if not isinstance(given, str | os.PathLike):
        return [path for each in given for path in paths_of(each)] or paths_of("")
    name = os.fspath(given)
    if os.path.isdir(name):  # noqa: PTH112
        found = glob.glob(os.path.join(glob.escape(name), "**"), recursive=True)  # noqa: PTH118, PTH207
        # Writers of partitioned tables keep their own notes in files like `_SUCCESS`.
        found = [each for each in found if not re.search(r"(^|[\\/])_[^=]*$", each[len(name) :])]
    elif "\0" in name or os.path.lexists(name) or glob.escape(name) == name:
        return [name]
    else:
        found = glob.glob(name, recursive=True)  # noqa: PTH207
    paths = sorted(filter(os.path.isfile, found), key=_with_numbers_padded)
    if not paths:
        raise DataError(mistakes.no_files(name))
    return paths


def _with_numbers_padded(name: str) -> str:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name)


class TableFiles:
    """`names` are the columns that are hoped for, which tell a header from a title."""

    def __init__(self, given: files.Paths, names: Collection[str]) -> None:
        self._given = os.fspath(given) if isinstance(given, str | os.PathLike) else ""
        self._names, self.paths = names, paths_of(given)
        self._part = self._open(self.paths[0])
        self.name, self.header = self.paths[0], self._part.header
        self.is_parquet = isinstance(self._part, _Parquet)
        self.metadata = self._part.metadata if isinstance(self._part, _Parquet) else {}

    def close(self) -> None:
        self._part.stream.close()

    def pieces(self, most_rows: int) -> Iterator[Piece]:
        """At least one of each file. The same files are always cut in the same places."""
        for index, path in enumerate(self.paths):
            if index:
                self.close()
                self._part = self._open(path)
            if self._part.header != self.header:
                fault = mistakes.other_columns(path, self._part.header, self.name, self.header)
                raise DataError(fault)
            with reading(path):
                for piece in self._part.pieces(most_rows):
                    yield replace(piece, part=index, share=(index + piece.share) / len(self.paths))

    def _open(self, path: str) -> "_Text | _Parquet":
        with reading(path):
            stream = files.Reader(path)
            try:
                if stream.content.peek(4).startswith(b"PAR1"):
                    return _Parquet(path, stream, self._keys(path))
                return _Text(path, stream, self._names)
            except BaseException:
                stream.close()
                raise

    def _keys(self, path: str) -> dict[str, str | None]:
        """Folders named like `year=2020` each stand for a column."""
        folders = Path(path).parent.parts if path != self._given else ()
        if self._given and Path(self._given).is_dir():
            folders = folders[len(Path(self._given).parts) :]
        pairs = (map(unquote, each.split("=", 1)) for each in folders if "=" in each)
        return {key: None if value == _NO_VALUE else value for key, value in pairs}


class _Text:
    def __init__(self, name: str, stream: files.Reader, names: Collection[str]) -> None:
        self._name, self.stream, self._names = name, stream, set(map(folded, names))
        self._read = one_byte_line_ends(stream.content).read
        head = self._read(_HEAD)
        lines = head[: line_end(head, len(head) - 1)] if len(head) >= _HEAD else head
        if (suffix := files.suffix_of(name)) in (".json", ".jsonl", ".ndjson"):
            raise DataError(mistakes.unreadable(name, "it is JSON, and not CSV or Parquet"))
        self._header = find_header(decode(name, lines).text, names)
        if suffix == ".tsv" and len(self._header.cells) == 1:
            self._header = self._header._replace(separator="\t")
        self.header = self._header.cells
        self._rest = head[sum(map(len, lines.splitlines(True)[: self._header.lines])) :]

    def pieces(self, most_rows: int) -> Iterator[Piece]:
        separator, lines = self._header.separator, self._rest.splitlines(True)
        size = min(_MOST_BYTES, most_rows * len(self._rest) // max(1, len(lines)))
        cut = whole_rows(self._name, self._rest, self._read, max(1, size), separator)
        runs = as_utf8(self._name, cut)
        piece = Piece(self._name, self.header, next(runs, b""), self._header.row + 1, separator)
        yield replace(piece, share=self.stream.share_read())
        marks = None
        for content in runs:
            marks = self._marks(piece) if marks is None else marks
            yield replace(piece, content=content, marks=marks, share=self.stream.share_read())

    def _marks(self, first: Piece) -> Marks:
        """So that a short last piece need not show anew what `1,234` means."""
        if first.separator == ",":
            return {}
        table, _ = first.table()
        columns = [i for i, column in enumerate(self.header) if folded(column) in self._names]
        return {column: decimal_marks(table.cells(column)) for column in columns}


def _pandas_notes(metadata: dict[str, str]) -> tuple[dict[str, str], list[dict[str, Any]]]:
    """What pandas needs to restore its types; and the indexes that it saved only as ranges."""
    try:
        notes = json.loads(metadata["pandas"])
        ranges = [each for each in notes["index_columns"] if isinstance(each, dict)]
        notes["index_columns"] = [each for each in notes["index_columns"] if each not in ranges]
        whole = [
            {"name": x["name"], "start": int(x["start"]), "step": int(x["step"])} for x in ranges
        ]
    except (KeyError, TypeError, ValueError):
        return {}, []
    return {"pandas": json.dumps(notes)}, whole


class _Parquet:
    def __init__(self, name: str, stream: files.Reader, keys: dict[str, str | None]) -> None:
        self._name, self.stream = name, stream
        source = Path(name).absolute() if stream.is_plain_file else stream.content.read()
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        own = scan.collect_schema().names()
        added = {key: pl.lit(value, pl.String) for key, value in keys.items() if key not in own}
        self.metadata, ranges = _pandas_notes(pl.read_parquet_metadata(source))
        for each in (each for each in ranges if each["name"] not in (None, *own)):
            scan = scan.with_row_index(key := str(each["name"]))
            added[key] = pl.col(key).cast(pl.Int64) * each["step"] + each["start"]
        self._scan = scan.with_columns(**added)
        self.header = self._scan.collect_schema().names()

    def pieces(self, most_rows: int) -> Iterator[Piece]:
        size = max(1, min(most_rows, _MOST_CELLS // len(self.header)))
        total, done = self._scan.select(pl.len()).collect().item(), 0
        batches = self._scan.collect_batches(chunk_size=size) if total else [self._scan.collect()]
        for frame in batches:
            done += len(frame)
            yield Piece(self._name, self.header, frame, 1, share=done / max(1, total))
