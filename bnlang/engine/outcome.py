"""What goes into a back end, and what comes out."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnlang.network import Floats, Weights

Codes = NDArray[np.integer[Any]]
Rows = slice | NDArray[np.intp]


class Batch(NamedTuple):
    codes: Codes  # rows x columns
    likelihoods: Sequence[Weights]  # each rows x cells

    @property
    def rows(self) -> int:
        return len(self.codes)

    def take(self, rows: Rows) -> "Batch":
        return Batch(self.codes[rows], [Weights(m[rows], e[rows]) for m, e in self.likelihoods])


class Outcome(NamedTuple):
    """P(evidence) is `mantissa * 2**exponent`, because it may be far below the smallest double."""

    probabilities: Floats  # rows x the answers' cells
    mantissa: Floats
    exponent: Floats

    @classmethod
    def blank(cls, rows: int, width: int) -> "Outcome":
        return cls(np.empty((rows, width), order="F"), np.empty(rows), np.zeros(rows))

    def put(self, rows: Rows, part: "Outcome") -> None:
        for whole, values in zip(self, part, strict=True):
            whole[rows] = values

    def log_evidence(self) -> Floats:
        with np.errstate(divide="ignore"):
            logs = np.log(self.mantissa)
        if self.exponent.any():
            logs += self.exponent * math.log(2)
        return logs
