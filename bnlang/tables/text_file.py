"""A CSV file as a stream of pieces."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from bnlang import files
from bnlang.errors import DataError
from bnlang.formats.text import as_utf8, decode, one_byte_line_ends
from bnlang.network import Domain
from bnlang.tables import mistakes
from bnlang.tables.cutting import line_end, whole_rows
from bnlang.tables.headers import find_header
from bnlang.tables.pieces import Piece
from bnlang.tables.table import Marks
from bnlang.tables.values import decimal_marks

_HEAD = 2**20  # bytes in which the header is sought
_MOST_BYTES = 2**23  # in a piece


class TextFile:
    def __init__(self, name: str, stream: files.Reader, domains: Mapping[str, Domain]) -> None:
        self._name, self.stream = name, stream
        self._read = one_byte_line_ends(stream.content).read
        head = self._read(_HEAD)
        lines = head[: line_end(head, len(head) - 1)] if len(head) >= _HEAD else head
        if (suffix := files.suffix_of(name)) in (".json", ".jsonl", ".ndjson"):
            raise DataError(mistakes.unreadable(name, "it is JSON, and not CSV or Parquet"))
        self._header = find_header(decode(name, lines).text, domains)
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
        return {column: decimal_marks(table.cells(column)) for column in self._header.variables}
