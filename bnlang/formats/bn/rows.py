"""A distribution as the entries of a row."""

import math
from decimal import Decimal

from bnlang.network import BOOLEAN, Domain
from bnlang.network.names import spell_state

_FEWEST_ZEROS_LEFT_OUT = 5


def row_entries(row: list[float], domain: Domain) -> tuple[str, list[str]]:
    """`->` and a state, or `:` and what follows it."""
    if row.count(0) == len(row) - 1:
        return "->", [spell_state(domain.states[row.index(max(row))])]
    if domain.is_boolean:
        truth = domain.position_of_truth(True)
        if one_says_both(row[truth], row[1 - truth]):
            return ":", [probability(row[truth])]
    if domain == BOOLEAN:
        return ":", [f"false = {probability(row[0])}", f"true = {probability(row[1])}"]
    if len(row) > 2 and row.count(row[0]) == len(row):
        return ":", ["uniform"]
    if row.count(0) >= max(_FEWEST_ZEROS_LEFT_OUT, 2 * len(row) / 3):
        return ":", named_entries(row, domain.states)
    return ":", list(map(probability, row))


def named_entries(row: list[float], states: tuple[str, ...]) -> list[str]:
    pairs = zip(states, row, strict=True)
    return [f"{spell_state(state)} = {probability(share)}" for state, share in pairs if share]


def one_says_both(share: float, rest: float) -> bool:
    """Not if the share is too near 1 to say how near."""
    return math.isclose(1 - Decimal(repr(share)), rest, rel_tol=1e-14)


def probability(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0").replace("e-0", "e-")
