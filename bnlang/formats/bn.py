"""Writes a network as `.bn` source."""

import itertools
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal

from bnlang.errors import Report
from bnlang.errors.render import display_width
from bnlang.network import BOOLEAN, Domain, Network, Variable
from bnlang.network.names import UNWRITABLE, spell, spell_state


def write(network: Network, report: Report) -> Iterator[str]:
    for index, variable in enumerate(network.visible):
        yield "\n" * bool(index)
        for line in variable.doc.splitlines():
            yield f"## {UNWRITABLE.sub(' ', line)}".rstrip() + "\n"
        yield from _definition(variable, [network[parent].domain for parent in variable.parents])


def _definition(variable: Variable, parents: list[Domain]) -> Iterator[str]:
    head, domain = spell(variable.name) + _domain(variable.domain), variable.domain
    if not parents:
        certain, entries = _entries(variable.table.tolist(), domain)
        yield f"{head} < {'-> ' * certain}{', '.join(entries)} >\n"
        return
    yield f"{head} | {', '.join(map(spell, variable.parents))} <\n"
    # Textbooks put a plain Boolean's `true` first.
    orders = [slice(None, None, -1 if parent == BOOLEAN else 1) for parent in parents]
    states = [
        list(map(spell_state, each.states[order]))
        for each, order in zip(parents, orders, strict=True)
    ]
    labels = _aligned(list(itertools.product(*states)))
    table = variable.table[tuple(orders)].reshape(-1, len(domain))
    rows = [_entries(row.tolist(), domain) for row in table]
    numbers = iter(_aligned([entries for certain, entries in rows if not certain]))
    for label, (certain, entries) in zip(labels, rows, strict=True):
        yield (
            f"  {label} -> {entries[0]}\n" if certain else f"  {label} : {next(numbers).rstrip()}\n"
        )
    yield ">\n"


def _domain(domain: Domain) -> str:
    if domain == BOOLEAN:
        return ""
    if domain.values and not domain.is_boolean and len(domain) > 2:
        low = int(domain.values[0])
        if domain.states == tuple(map(str, range(low, low + len(domain)))):
            return f": {low}..{domain.states[-1]}"
    return f": {{{', '.join(map(spell_state, domain.states))}}}"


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


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    cells = [[*(f"{text}," for text in row[:-1]), row[-1]] for row in rows]
    width = {text: display_width(text) for text in {text for row in cells for text in row}}
    columns = [
        max(map(width.__getitem__, filter(None, each))) for each in itertools.zip_longest(*cells)
    ]
    return [
        " ".join(
            [text + " " * (most - width[text]) for text, most in zip(row, columns, strict=False)]
        )
        for row in cells
    ]
