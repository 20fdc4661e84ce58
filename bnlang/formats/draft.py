"""A network as another tool's file describes it, held to the checks that `.bn` has."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from bnlang.errors import Abandoned, Diagnostic, ModelError, Report, Source, Span
from bnlang.formats import mistakes
from bnlang.network import Domain, Floats, Network, Variable, limits, rows
from bnlang.network import mistakes as common
from bnlang.network.budget import Budget, check_limit
from bnlang.network.names import checked_name, spell, spell_state

_LOOSE_ROUNDING = 1e-2  # other tools print few digits, and their users cannot write `_`
_MOST_SUGGESTIONS = 50
_LONG_EXPONENT = re.compile(r"-[0-9]{3}")


class Word(NamedTuple):
    text: str
    span: Span


class Read(NamedTuple):
    network: Network
    warnings: tuple[Diagnostic, ...]


class Family(NamedTuple):
    """A variable and its parents, ready for a table."""

    name: str
    domain: Domain
    parents: dict[str, Domain]
    shape: tuple[int, ...]

    def case_text(self, row: int) -> str:
        positions = np.unravel_index(row, self.shape[:-1])
        states = [each.states[i] for each, i in zip(self.parents.values(), positions, strict=True)]
        return common.case_text(list(self.parents), states)

    def rows_of(self, numbers: Floats, span: Span, child_first: bool = False) -> Floats:
        """A whole table, as a row for each case. Its last parent changes fastest."""
        states = len(self.domain)
        if numbers.size != math.prod(self.shape):
            raise ModelError(mistakes.table_length(span, numbers.size, self.name, self.shape))
        return numbers.reshape(states, -1).T if child_first else numbers.reshape(-1, states)


class Draft:
    """Declare every variable first, and then give each its table."""

    def __init__(self, source: Source) -> None:
        self.report = Report()
        self._source, self._budget = source, Budget()
        self._declared: dict[str, Span] = {}
        self._domains: dict[str, Domain] = {}
        self._docs: dict[str, str] = {}
        self._tabled: dict[str, Span] = {}
        self._uses: dict[str, dict[str, Span]] = {}
        self._variables: dict[str, Variable] = {}
        self._unknown: set[str] = set()

    @contextmanager
    def declaring(self, word: Word) -> Iterator[Callable[[Domain, str], None]]:
        """Yields a function that takes the domain and the doc. A mistake leaves the name known."""
        name = checked_name(*word)
        if name in self._declared:
            what = f"the variable `{spell(name)}`"
            raise ModelError(common.repeated(word.span, what, self._declared[name]))
        self._declared[name] = word.span
        check_limit(word.span, "this model", len(self._declared), "variable", limits.VARIABLES)

        def finish(domain: Domain, doc: str) -> None:
            self._domains[name], self._docs[name] = domain, doc

        yield finish

    def family(self, child: Word, parents: Sequence[Word]) -> Family:
        name = self._known(child)
        if name in self._tabled:
            what = f"a table for `{spell(name)}`"
            raise ModelError(common.repeated(child.span, what, self._tabled[name]))
        self._tabled[name] = child.span
        uses = self._uses[name] = {}
        for word in parents:
            parent = self._known(word)
            if parent in uses:
                what = f"the parent `{spell(parent)}`"
                raise ModelError(common.repeated(word.span, what, uses[parent]))
            uses[parent] = word.span
        if not self._domains.keys() >= {name, *uses}:
            raise Abandoned
        domain, above = self._domains[name], {each: self._domains[each] for each in uses}
        family = Family(name, domain, above, (*map(len, above.values()), len(domain)))
        self._budget.claim(child.span, family.shape)
        return family

    def define(self, family: Family, numbers: Floats, place: Callable[[int], Span]) -> None:
        """`numbers` has a row for each case, and `place` finds where a row was written."""
        if not 0 <= numbers.min() <= numbers.max() <= 1 + _LOOSE_ROUNDING:
            row, state = np.argwhere(~((numbers >= 0) & (numbers <= 1 + _LOOSE_ROUNDING)))[0]
            raise ModelError(mistakes.not_a_probability(place(row), numbers[row, state]))
        gaps = rows.gaps(numbers)
        row = int(gaps.argmax())
        if gaps[row] > rows.ROUNDING:
            label, total = common.row_text(family.name, family.case_text(row)), numbers[row].sum()
            if gaps[row] > _LOOSE_ROUNDING:
                advice = mistakes.order_advice(numbers)
                raise ModelError(common.row_sum(place(row), total, label, advice))
            count = np.count_nonzero(gaps > rows.ROUNDING)
            self.report.add(mistakes.rescaled(place(row), total, label, int(count)))
        table = np.ascontiguousarray(rows.rescaled(numbers)).reshape(family.shape)
        name, domain, parents, _ = family
        self._variables[name] = Variable(name, domain, tuple(parents), table, self._docs[name])

    def finish(self) -> Read:
        if not self._declared and not self.report.failures:
            self.report.add(common.no_variables(self._source.whole))
        # A table under an unknown name is most likely the one that is missing.
        for name, span in () if self._unknown else self._declared.items():
            if name in self._domains and name not in self._tabled:
                self.report.add(mistakes.no_table(span, name))
        self.report.add(*common.cycles(self._uses))
        warnings = self.report.finish()
        return Read(Network.of(self._variables[name] for name in self._declared), warnings)

    def _known(self, word: Word) -> str:
        name = unicodedata.normalize("NFC", word.text)
        if name in self._declared:
            return name
        if name in self._unknown:
            raise Abandoned
        self._unknown.add(name)
        known = self._declared if len(self._unknown) <= _MOST_SUGGESTIONS else ()
        raise ModelError(common.unknown_name(word.span, name, known))


def may_underflow(text: str) -> bool:
    return "0" * 200 in text or ("-" in text and bool(_LONG_EXPONENT.search(text)))


def parse_numbers(text: str, span: Span) -> Floats:
    """Numbers between commas or white space."""
    words = text.replace(",", " ").split()
    try:
        numbers = np.fromiter(map(float, words), np.float64, len(words))
    except ValueError as error:
        raise ModelError(mistakes.not_a_number(span, str(error).partition(": ")[2])) from None
    if may_underflow(text):
        zeros = (words[index] for index in np.flatnonzero(numbers == 0))
        if any(word.lower().partition("e")[0].strip("+-0.") for word in zeros):
            raise ModelError(common.too_small(span))
    return numbers


def domain_of(variable: Word, states: Sequence[Word]) -> Domain:
    if not states:
        raise ModelError(mistakes.malformed(variable.span, "this variable has no states"))
    check_limit(variable.span, "this variable", len(states), "state", limits.STATES)
    places: dict[str, Span] = {}
    for word in states:
        state = checked_name(*word)
        if state in places:
            what = f"the state `{spell_state(state)}`"
            raise ModelError(common.repeated(word.span, what, places[state]))
        places[state] = word.span
    return Domain(tuple(places))
