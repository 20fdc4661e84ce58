"""The quick way through a table of plain rows. In any doubt it leaves the table to `tables.py`."""

import functools
import re
from collections.abc import Sequence
from fractions import Fraction

from bnlang.network import BOOLEAN, Domain, Floats, rows
from bnlang.network.listings import ANY, END_OF_ROW, distinct_rows, rows_by_case
from bnlang.semantics.scope import Scope
from bnlang.syntax.plain import PlainRows

_LABEL = re.compile(rf'"[^"]+"|\w+|{END_OF_ROW}')
_NAMED = re.compile(r'("[^"]+"|\w+) *= *([^, \t]+)')


def read_plain(
    written: PlainRows, domain: Domain, parents: Sequence[Domain], scope: Scope
) -> Floats | None:
    if scope.uses is not None or scope.traces is not None or domain.is_real or not parents:
        return None
    heads, tails = zip(*written.texts(), strict=True)
    has_else = heads[-1].rstrip() == "else"
    text = f" {END_OF_ROW} ".join([*heads[: len(heads) - has_else], ""])
    labels = _LABEL.findall(text) if '"' in text else text.replace(",", " ").split()
    shape = list(map(len, parents))
    order = rows_by_case(
        labels, [functools.partial(_match, x, scope) for x in parents], shape, has_else
    )
    found = distinct_rows(tails, functools.partial(_numbers, domain, scope), len(domain))
    if order is None or found is None:
        return None
    numbers, which = found
    if numbers.max() > 1 or numbers.min() < 0 or not rows.only_rounded(numbers).all():
        return None
    return rows.rescaled(numbers)[which[order]].reshape(*shape, -1)


def _match(domain: Domain, scope: Scope, label: str) -> int | None:
    return ANY if label == "_" else None if label == "else" else _find(domain, scope, label)


def _find(domain: Domain, scope: Scope, label: str) -> int | None:
    name = label.strip('"')
    return None if name in scope.parameters else domain.find(name)


def _numbers(domain: Domain, scope: Scope, tail: str) -> list[float]:
    """Empty for a row that is not as expected."""
    if tail[0] == "-":
        certain = _find(domain, scope, tail[2:].strip())
        return [float(position == certain) for position in range(len(domain))]
    if "=" in tail:
        pairs = _NAMED.findall(tail)
        shares = {_find(domain, scope, state): float(share) for state, share in pairs}
        is_sound = (
            None not in shares and len(shares) == len(pairs) == _NAMED.sub("", tail).count(",") + 1
        )
        return [shares.get(position, 0.0) for position in range(len(domain))] if is_sound else []
    if "uniform" in tail:
        return [] if "uniform" in scope.parameters else [1 / len(domain)] * len(domain)
    if "," in tail or not domain.is_boolean:
        return [] if domain is BOOLEAN else list(map(float, tail[1:].split(",")))
    truth = Fraction(tail[1:])
    row = [float(1 - truth), float(truth)]
    return row if domain.position_of_truth(True) else row[::-1]
