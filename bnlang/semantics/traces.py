"""Where each number of a table was written, for those who ask."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnlang.errors import Span
from bnlang.network import Floats


class Cell(NamedTuple):
    state: int
    span: Span
    names: frozenset[str]  # that its expression mentions


class WrittenRow(NamedTuple):
    labels: tuple[str, ...]  # none for `else`
    cells: list[Cell]


class Trace(NamedTuple):
    table: Floats  # the very array that its variables hold
    owners: NDArray[np.int32]  # for each case, its row
    rows: list[WrittenRow]


def plain_cells(span: Span) -> Iterator[Cell]:
    start = span.start
    for state, text in enumerate(span.text.split(",")):
        first = start + len(text) - len(text.lstrip())
        yield Cell(state, Span(span.source, first, first + len(text.strip())), frozenset())
        start += len(text) + 1
