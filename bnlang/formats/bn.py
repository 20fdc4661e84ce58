"""Writes a network as `.bn` source."""

import itertools
import math
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from bnlang.errors import ModelError, Report
from bnlang.formats import mistakes
from bnlang.formats.capacity import check_tables_fit
from bnlang.network import BOOLEAN, Densities, Domain, Network, Variable
from bnlang.network.contraction import spread
from bnlang.network.domain import number_text
from bnlang.network.names import UNWRITABLE, spell, spell_state, spell_unindexed
from bnlang.syntax.columns import RowText, aligned_rows


def write(network: Network, report: Report) -> Iterator[str]:
    check_tables_fit(network)
    for variable in network.variables.values():
        if variable.domain.is_real and len(variable.links) > 1:
            what = f"the formula of the `real` `{spell(variable.name)}`"
            raise ModelError(mistakes.cannot_hold("a model that is written out", what))
    outside = [variable for variable in network.variables.values() if not variable.plate]
    yield from _definitions(network, outside)
    for index, (plate, variables) in enumerate(network.plates.items()):
        yield "\n" * bool(outside or index) + f"plate {spell_unindexed(plate)} {{\n"
        yield from (
            line if line == "\n" else f"  {line}" for line in _definitions(network, variables)
        )
        yield "}\n"


def _definitions(network: Network, variables: list[Variable]) -> Iterator[str]:
    for index, variable in enumerate(variables):
        if index:
            yield "\n"
        for line in variable.doc.splitlines():
            yield f"## {UNWRITABLE.sub(' ', line)}".rstrip() + "\n"
        yield from _definition(variable, [network[parent].domain for parent in variable.parents])


def _definition(variable: Variable, parents: list[Domain]) -> Iterator[str]:
    head = spell(variable.name) + _domain(variable.domain)
    # Textbooks put a plain Boolean's `true` first.
    orders = [slice(None, None, -1 if parent == BOOLEAN else 1) for parent in parents]
    rows = _rows(variable, parents, (*orders, ...))
    if not parents:
        certain, entries = rows[0]
        yield f"{head} < {'-> ' * certain}{', '.join(entries)} >\n"
        return
    yield f"{head} | {', '.join(map(spell, variable.parents))} <\n"
    states = (each.states[order] for each, order in zip(parents, orders, strict=True))
    cases = itertools.product(*(list(map(spell_state, each)) for each in states))
    texts = [
        RowText(list(case), "->" if certain else ":", entries)
        for case, (certain, entries) in zip(cases, rows, strict=True)
    ]
    yield from (f"  {line}\n" for line in aligned_rows(texts))
    yield ">\n"


def _rows(variable: Variable, parents: list[Domain], order: Any) -> list[tuple[bool, list[str]]]:
    last, domain = variable.links[-1], variable.domain
    if not isinstance(last.definition, Densities):
        table = variable.table[order].reshape(-1, len(domain))
        return [_entries(row.tolist(), domain) for row in table]
    choice, distributions = last.definition
    choice = np.broadcast_to(
        spread(choice, last.parents, variable.parents), list(map(len, parents))
    )
    return [(False, [str(distributions[index])]) for index in choice[order].ravel()]


def _domain(domain: Domain) -> str:
    if domain == BOOLEAN:
        return ""
    if domain.is_real:
        return ": real"
    if domain.edges:
        return f": bins({', '.join(map(number_text, domain.edges))})"
    states = list(map(spell_state, domain.states))
    if domain.declared_values:
        states = [
            f"{state} = {_exactly(x)}"
            for state, x in zip(states, domain.declared_values, strict=True)
        ]
    elif domain.values and len(domain) > 2:
        low = int(domain.values[0])
        if states == list(map(str, range(low, low + len(domain)))):
            return f": {low}..{states[-1]}"
    return f": {{{', '.join(states)}}}"


def _exactly(value: Fraction) -> str:
    text = number_text(value)
    return text if Fraction(text) == value or value.denominator > 10**15 else str(value)


def _entries(row: list[float], domain: Domain) -> tuple[bool, list[str]]:
    """Whether the row is certain, and then its state or its numbers."""
    if row.count(0) == len(row) - 1:
        return True, [spell_state(domain.states[row.index(max(row))])]
    texts = [repr(value).removesuffix(".0") for value in row]
    if domain != BOOLEAN:
        return False, texts
    if math.isclose(1 - Decimal(texts[1]), row[0], rel_tol=1e-14):
        return False, texts[1:]
    return False, [f"false = {texts[0]}", "true = _"]  # P(true) is too near 1 to say how near
