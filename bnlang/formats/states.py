"""A variable's states, from the names and numbers that a file gives for them."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from bnlang.errors import ModelError, Span
from bnlang.formats import mistakes
from bnlang.formats.draft import Word
from bnlang.network import Domain, limits
from bnlang.network.budget import check_limit
from bnlang.network.domain import INTEGER, number_text
from bnlang.network.mistakes import repeated
from bnlang.network.names import checked_name, spell_state


def named_states(variable: Word, states: Sequence[Word]) -> Domain:
    _check_count(variable.span, len(states))
    places: dict[str, Span] = {}
    for word in states:
        state = checked_name(*word)
        if state in places:
            raise ModelError(
                repeated(word.span, f"the state `{spell_state(state)}`", places[state])
            )
        places[state] = word.span
    return Domain(tuple(places))


def counted_states(count: Word) -> Domain:
    """`0`, `1` and so on."""
    _check_count(count.span, states := whole_number(count))
    return Domain(tuple(map(str, range(states))))


def described_states(
    variable: Word, labels: Sequence[Word], numbers: Sequence[float], are_edges: bool
) -> Domain:
    """A state that has no label is named by its interval, its value, or else its position."""
    count = len(numbers) - are_edges if numbers else len(labels)
    if labels and len(labels) != count:
        raise ModelError(mistakes.state_count(variable.span, str(count), len(labels)))
    _check_count(variable.span, count)
    texts = [" ".join(label.text.split()) for label in labels] or [""] * count
    pairs = list(itertools.pairwise(numbers))
    if numbers and all(map(INTEGER.fullmatch, texts)):  # they would be taken for the values
        texts = [""] * count
    if pairs and are_edges and not all(texts) and all(low < high for low, high in pairs):
        return Domain.of_bins(numbers)
    if not numbers:
        spare = list(map(str, range(count)))
    elif are_edges:
        spare = [" to ".join(dict.fromkeys(map(number_text, pair))) for pair in pairs]
    else:
        spare = list(map(number_text, numbers))
    spans = [label.span for label in labels] or [variable.span] * count
    names = (text or other for text, other in zip(texts, spare, strict=True))
    domain = named_states(variable, list(map(Word, names, spans)))
    if are_edges or domain.names_have_values or not all(map(math.isfinite, numbers)):
        return domain
    return replace(domain, declared_values=tuple(Fraction(number_text(x)) for x in numbers))


def whole_number(word: Word) -> int:
    if not (word.text.isascii() and word.text.isdigit() and len(word.text) < 19):
        raise ModelError(mistakes.not_a_count(word.span, word.text))
    return int(word.text)


def _check_count(span: Span, states: int) -> None:
    if states < 1:
        raise ModelError(mistakes.malformed(span, "this variable has no states"))
    check_limit(span, "this variable", states, "state", limits.STATES)
