"""Noisy gates, written as gates."""

from dataclasses import replace
from fractions import Fraction

from bnlang.formats.bn.rows import named_entries, one_says_both, probability
from bnlang.network import Chain, Domain, Network, Variable
from bnlang.network.names import spell, spell_state


def gate_text(network: Network, variable: Variable) -> tuple[Domain, str, list[str]] | None:
    """The domain that it needs, its kind and its arguments; or None if it must be a table."""
    chain, domain = variable.definition, variable.domain
    is_ambiguous = any(word in network.variables for word in ("leak", "true", "false"))
    if not (isinstance(chain, Chain) and chain.gate) or is_ambiguous:
        return None
    leak, falling = chain.gate.leak.tolist(), chain.gate.falling
    draws = chain.gate.by_parent(variable.parents)
    ranked = _ranked(domain, falling)
    if draws is None or ranked is None:
        return None
    causes = [each for name in draws for each in _causes(network, name, draws[name].tolist())]
    causes += [("leak", leak)] * any(leak[1:])
    is_two_valued = len(domain) == 2 and (domain.is_boolean or ranked.declared_values)
    if is_two_valued and all(one_says_both(row[1], row[0]) for _, row in causes):
        return ranked, "noisy_or", [f"{cause}: {probability(row[1])}" for cause, row in causes]
    if domain.is_boolean and falling:
        return None
    order = slice(None, None, -1 if falling else 1)
    rows = (", ".join(named_entries(row[order], domain.states)) for _, row in causes)
    return ranked, "noisy_max", [f"{x}: [{row}]" for (x, _), row in zip(causes, rows, strict=True)]


def _ranked(domain: Domain, falling: bool) -> Domain | None:
    """With values that say which state is absent, where that is not the first."""
    if domain.is_boolean:
        return domain if falling != bool(domain.position_of_truth(True)) else None
    if not falling or domain.declared_values:
        return domain
    if domain.edges or domain.names_have_values:
        return None
    return replace(domain, declared_values=tuple(map(Fraction, reversed(range(len(domain))))))


def _causes(network: Network, name: str, draws: list[list[float]]) -> list[tuple[str, list[float]]]:
    """States with the same effect make one cause. A parent with no effect still has to be named."""
    domain = network[name].domain
    alike: dict[tuple[float, ...], list[str]] = {}
    for state, row in zip(domain.states, draws, strict=True):
        if any(row[1:]):
            alike.setdefault(tuple(row), []).append(state)
    causes = []
    for draw, states in (alike or {tuple(draws[0]): [domain.states[0]]}).items():
        if domain.is_boolean and len(states) == 1:
            cause = "not " * (states[0].lower() == "false") + spell(name)
        elif len(states) == 1 and states[0] not in network.variables:
            cause = f"{spell(name)} == {spell_state(states[0])}"
        else:
            cause = f"{spell(name)} in {{{', '.join(map(spell_state, states))}}}"
        causes.append((cause, list(draw)))
    return causes
