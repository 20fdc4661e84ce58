"""Tables that plainly give each case one row, read in bulk. Large models are almost wholly these.

Nothing here explains a mistake: it gives None, and a careful reader then goes row by row.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from bnlang.network.model import Floats

END_OF_ROW = "\0"  # no name holds it

ANY = -1

Find = Callable[[str], int | None]  # a state's position, or ANY


def rows_by_case(
    labels: list[str], finders: Sequence[Find], shape: Sequence[int], has_else: bool = False
) -> NDArray[np.intp] | None:
    """The number of each case's row, if it has just one. An `else` row comes after the others.

    `labels` has a row's labels, END_OF_ROW, the next row's labels, and so on.
    """
    width, total = len(shape) + 1, math.prod(shape)
    count = len(labels) // width
    if len(labels) % width or labels[width - 1 :: width] != [END_OF_ROW] * count:
        return None
    owners, cases = np.arange(count), np.zeros(count, np.intp)
    for index, (find, states) in enumerate(zip(finders, shape, strict=True)):
        column = labels[index::width]
        found = {label: find(label) for label in set(column)}
        if None in found.values():
            return None
        positions = np.fromiter(map(found.__getitem__, column), np.intp, count)[owners]
        if ANY in found.values():
            copies = np.where(positions == ANY, states, 1)
            if copies.sum() > total:
                return None
            turns = np.arange(copies.sum()) - (copies.cumsum() - copies).repeat(copies)
            owners, cases = owners.repeat(copies), cases.repeat(copies)
            positions = np.maximum(positions, 0).repeat(copies) + turns
        cases = cases * states + positions
    rows = np.full(total, count)
    rows[cases] = owners
    covered = np.count_nonzero(rows < count)
    return rows if covered == len(cases) and (covered < total) == has_else else None


def distinct_rows(
    texts: Sequence[str], read: Callable[[str], list[float]], states: int
) -> tuple[Floats, NDArray[np.intp]] | None:
    """The numbers of each distinct text, and which of those each text is. Most rows repeat."""
    numbers = {text: index for index, text in enumerate(dict.fromkeys(texts))}
    try:
        rows = np.array(list(map(read, numbers)))
    except ValueError:
        return None
    if rows.shape[1:] != (states,):
        return None
    return rows, np.fromiter(map(numbers.__getitem__, texts), np.intp, len(texts))
