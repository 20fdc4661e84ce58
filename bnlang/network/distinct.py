"""The distinct rows of an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def distinct_rows(array: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each distinct row first stands, and which of them each row is.

    As strings of bytes, rows sort several times as fast as in `np.unique(axis=0)`.
    """
    keys = np.ascontiguousarray(array).view(np.dtype((np.void, array.itemsize * array.shape[1])))
    return np.unique(keys.ravel(), return_index=True, return_inverse=True)[1:]
