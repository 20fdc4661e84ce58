"""Holding a model to the limits on its size, before its tables exist."""

import math
from collections.abc import Sequence

from bnlang.errors import Abandoned, ModelError, Span
from bnlang.network import limits, mistakes


def check_limit(span: Span, what: str, count: int, noun: str, limit: int) -> None:
    if count > limit:
        raise ModelError(mistakes.over_limit(span, what, count, noun, limit))


def check_table(span: Span, shape: Sequence[int]) -> None:
    check_limit(span, "this table", math.prod(shape), "cell", limits.TABLE_CELLS)
    check_limit(span, "this table", len(shape) - 1, "parent", limits.PARENTS)


class Budget:
    """The cells of one model."""

    def __init__(self) -> None:
        self._cells = 0

    @property
    def is_spent(self) -> bool:
        return self._cells > limits.MODEL_CELLS

    def claim(self, span: Span, shape: Sequence[int]) -> None:
        check_table(span, shape)
        if self.is_spent:
            raise Abandoned
        self._cells += math.prod(shape)
        check_limit(span, "with this table, the model", self._cells, "cell", limits.MODEL_CELLS)
