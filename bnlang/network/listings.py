"""Tables that plainly list every case, read in bulk. Large models are almost wholly these.

Nothing here explains a mistake: it gives None, and a careful reader then goes row by row.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from bnlang.network.model import Floats

END_OF_ROW = "\0"  # no name holds it

Find = Callable[[str], int | None]  # a state's position


def rows_by_case(
    labels: list[str], finders: Sequence[Find], shape: Sequence[int]
) -> NDArray[np.intp] | None:
    """The number of each case's row. `labels` has a row's labels, END_OF_ROW, and so on."""
    count, width = math.prod(shape), len(shape) + 1
    if len(labels) != count * width or labels[width - 1 :: width] != [END_OF_ROW] * count:
        return None
    cases = np.zeros(count, np.intp)
    for index, (find, states) in enumerate(zip(finders, shape, strict=True)):
        column = labels[index::width]
        positions = {label: find(label) for label in set(column)}
        if None in positions.values():
            return None
        cases = cases * states + np.fromiter(map(positions.__getitem__, column), np.intp, count)
    rows = np.full(count, -1)
    rows[cases] = np.arange(count)
    return None if rows.min() < 0 else rows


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
