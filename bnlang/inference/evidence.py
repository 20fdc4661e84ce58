"""Names and states as Python callers give them."""

import math
import numbers
import reprlib
import unicodedata
from collections.abc import Iterable, Mapping

import numpy as np

from bnlang.errors import DataError, Diagnostic
from bnlang.network import Finding, Network, Variable
from bnlang.network.mistakes import repeated, unknown_name, unknown_state
from bnlang.network.names import spell, spell_finding

Evidence = Mapping[str, object]


def wrong_argument(name: str, wanted: str, given: object) -> Diagnostic:
    return Diagnostic("type", f"`{name}` must be {wanted}, not {reprlib.repr(given)}")


def positive_count(name: str, given: object) -> int:
    if not (isinstance(given, numbers.Real) and 1 <= float(given) < math.inf and given % 1 == 0):
        raise DataError(wrong_argument(name, "a whole number above zero", given))
    return int(float(given))


def variable_named(network: Network, name: object) -> Variable:
    variable = network.variables.get(unicodedata.normalize("NFC", str(name)))
    if variable is None or variable.hidden:
        raise DataError(unknown_name(None, str(name), [each.name for each in network.visible]))
    return variable


def distinct_names(network: Network, names: Iterable[str]) -> tuple[str, ...]:
    found: dict[str, None] = {}
    for each in [names] if isinstance(names, str) else names:
        name = variable_named(network, each).name
        if name in found:
            raise DataError(repeated(None, f"`{spell(name)}`"))
        found[name] = None
    return tuple(found)


def observed_states(network: Network, evidence: Evidence | None) -> dict[str, int]:
    """The position of each state that is given. None stands for unknown."""
    states = {}
    if evidence is not None and not hasattr(evidence, "items"):
        raise DataError(wrong_argument("evidence", "a mapping from names to states", evidence))
    for name, value in () if evidence is None else evidence.items():
        variable = variable_named(network, name)
        if value is not None:
            states[variable.name] = _position(variable, value)
    return states


def as_findings(network: Network, states: Mapping[str, int]) -> list[Finding]:
    findings = []
    for name, position in states.items():
        names = network[name].states
        weights = (np.arange(len(names)) == position).astype(np.float64)
        findings.append(Finding(name, weights, spell_finding(name, names[position])))
    return findings


def _position(variable: Variable, value: object) -> int:
    """A number is a state's name or its value, and never its position."""
    domain, text = variable.domain, unicodedata.normalize("NFC", str(value))
    position = domain.find(text)
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if position is None and is_number and domain.values and value in domain.values:
        position = domain.values.index(value)
    if position is None:
        raise DataError(unknown_state(None, text, variable.name, domain))
    return position
