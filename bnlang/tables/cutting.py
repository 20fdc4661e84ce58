"""Cutting a stream of CSV into runs of whole rows, without parsing it."""

import re
from collections.abc import Callable, Iterator

import numpy as np

from bnlang.errors import DataError
from bnlang.tables import mistakes

LONGEST_ROW = 2**26  # bytes

_BLOCK = 2**16  # so that counting needs no fresh memory


def whole_rows(
    name: str, data: bytes, read: Callable[[int], bytes], size: int, separator: str
) -> Iterator[bytes]:
    """Runs of about `size` bytes: `data`, and then what `read` gives."""
    wanted = size
    while len(data := data + read(max(0, wanted + 1 - len(data)))) > wanted:
        end = line_end(data, wanted)
        # A quote that is never closed is for the parser to report, which knows its row.
        if wanted < LONGEST_ROW:
            end = _outside_quotes(data, end, separator)
        elif not end:
            raise DataError(mistakes.endless_row(name, LONGEST_ROW))
        if end:
            yield data[:end]
        data, wanted = data[end:], size if end else min(2 * wanted, LONGEST_ROW)
    if data := data.rstrip(b"\r\n"):
        yield data


def line_end(data: bytes, before: int) -> int:
    """Just past the last line end that starts before a position, or 0."""
    end = data.rfind(b"\n", 0, before) + 1 or data.rfind(b"\r", 0, before) + 1
    return end + (data[end - 1 : end + 1] == b"\r\n")


def occurrences(data: bytes, word: bytes) -> int:
    """Of one byte or two, several times quicker than `bytes.count`."""
    if word[:1] not in data:
        return 0
    codes, total = np.frombuffer(data, np.uint8), 0
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK + len(word) - 1]
        found = (
            block == word[0] if len(word) == 1 else (block[:-1] == word[0]) & (block[1:] == word[1])
        )
        total += int(np.count_nonzero(found))
    return total


def _outside_quotes(data: bytes, end: int, separator: str) -> int:
    """`end`, unless that is inside a quoted cell: then the last row's end before it."""
    if not end or b'"' not in data:
        return end
    codes = np.frombuffer(data, np.uint8)[:end]
    line_ends = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
    quotes_before = np.flatnonzero(codes == ord('"')).searchsorted(line_ends)
    # Where each line has its quotes in pairs, only the last is worth a closer look.
    start = 0 if (quotes_before % 2).any() else line_end(data, max(0, end - 2))
    mark = re.escape(separator.encode())
    cell = rb'(?:"(?:[^"]++|"")*+"|(?!"))[^%s\r\n]*+' % mark
    rows = re.compile(rb"(?:%s(?:%s%s)*+(?:\r\n|[\r\n]))*+" % (cell, mark, cell))
    found = rows.match(data, start, end)
    return found.end() if found else start
