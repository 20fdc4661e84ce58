"""What one cell means."""

import math
import numbers
import re
import unicodedata
from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from bnlang.engine import UNKNOWN
from bnlang.network import Domain
from bnlang.tables.columns import folded

_UNKNOWN_WORDS = frozenset(("", "na", "n/a", "nan", "null", "?"))
_TRUTHS = {**dict.fromkeys(("yes", "t"), True), **dict.fromkeys(("no", "f"), False)}
_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_SPACED_THOUSANDS = re.compile(r"[0-9]{1,3}(?:\s[0-9]{3})+")


class Unreadable(Exception):
    pass


class TwoReadings(Unreadable):
    """`1,234` may be about one, or about a thousand."""


def number(cell: object, decimal_mark: Callable[[], str]) -> float:
    """`decimal_mark` gives the one that the table is known to use, if it is known."""
    if isinstance(cell, str):
        text = cell.strip().replace("\N{MINUS SIGN}", "-")
        if THOUSANDS.fullmatch(text) and decimal_mark() not in text:
            raise TwoReadings
        text = text.replace(",", ".")
        value = float(text) if _NUMBER.fullmatch(text) else math.nan
    else:
        value = float(cell) if isinstance(cell, numbers.Real | Decimal) else math.nan
    if not math.isfinite(value):
        raise Unreadable
    return value


def count(cell: object) -> float:
    # No count has decimals, so a mark before three digits may well be for thousands.
    spaced = isinstance(cell, str) and _SPACED_THOUSANDS.fullmatch(cell.strip())
    value = number("".join(spaced[0].split()) if spaced else cell, decimal_mark=lambda: "none")
    if value < 0 or value % 1 or value > 2**53:
        raise Unreadable
    return value


class CellReader:
    """Gives a state's position, a real's value, or `unknown`."""

    def __init__(self, domain: Domain, decimal_mark: Callable[[], str]) -> None:
        self.unknown = math.nan if domain.is_real else UNKNOWN
        self._domain, self._decimal_mark = domain, decimal_mark
        alike = Counter(map(folded, domain.states))
        self._loose = {folded(state): position for position, state in enumerate(domain.states)}
        self._ambiguous = {word for word, times in alike.items() if times > 1}
        if domain.is_boolean:
            self._loose |= {
                word: domain.position_of_truth(truth) for word, truth in _TRUTHS.items()
            }

    def read(self, cell: object) -> float:
        domain = self._domain
        if cell is None:
            return self.unknown
        text = unicodedata.normalize("NFC", str(cell))
        for spelling in (text, text.strip()):
            if spelling in domain.positions:
                return domain.positions[spelling]
        word = folded(text)
        if word in self._ambiguous:
            raise Unreadable
        if word in self._loose:
            return self._loose[word]
        if word in _UNKNOWN_WORDS:
            return self.unknown
        if isinstance(cell, bool) and not domain.values:
            raise Unreadable
        value = number(cell, self._decimal_mark)
        position = value if domain.is_real else domain.locate(value)
        if position is None:
            raise Unreadable
        return position
