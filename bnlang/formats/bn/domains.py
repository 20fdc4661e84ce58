"""Domains as they are written. A list of states that several variables share gets a name."""

import collections
import re
from collections.abc import Collection, Iterable
from fractions import Fraction

from bnlang.network import BOOLEAN, Domain
from bnlang.network.domain import number_text
from bnlang.network.names import spell_state

_LONGEST_NAME = 24


def domain_text(domain: Domain) -> str:
    if domain == BOOLEAN:
        return ""
    if domain.is_real:
        return "real"
    if domain.edges:
        return f"bins({', '.join(map(number_text, domain.edges))})"
    states = list(map(spell_state, domain.states))
    if domain.declared_values:
        pairs = zip(states, domain.declared_values, strict=True)
        states = [f"{state} = {_exactly(value)}" for state, value in pairs]
    elif domain.values and len(domain) > 1 and not domain.is_boolean:
        low = int(domain.values[0])
        if states == list(map(str, range(low, low + len(domain)))):
            return f"{low}..{states[-1]}"
    return f"{{{', '.join(states)}}}"


def shared_lists(domains: Iterable[Domain], variables: Collection[str]) -> dict[Domain, str]:
    names: dict[Domain, str] = {}
    taken, tries = set(variables), collections.Counter[str]()
    for domain, uses in collections.Counter(domains).items():
        if uses > 1 and domain_text(domain).startswith("{"):
            name = stem = _name(domain.states)
            while name in taken:
                tries[stem] += 1
                name = f"{stem}{tries[stem] + 1}"
            taken.add(names.setdefault(domain, name))
    return names


def _name(states: tuple[str, ...]) -> str:
    """`YesNo`, or for a long list `LowToHigh`."""
    words = ["".join(x.capitalize() for x in re.findall("[A-Za-z0-9]+", each)) for each in states]
    for name in ("".join(words), f"{words[0]}To{words[-1]}")[len(words) > 3 :]:
        if all(words) and name[0].isalpha() and len(name) <= _LONGEST_NAME:
            return name
    return "States"


def _exactly(value: Fraction) -> str:
    text = number_text(value)
    return text if Fraction(text) == value or value.denominator > 10**15 else str(value)
