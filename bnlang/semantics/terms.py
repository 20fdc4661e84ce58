"""The value of an expression, for every combination of the states of the variables in it."""

import enum
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bnlang.errors import Diagnostic, Span
from bnlang.network import Domain, Variable, limits
from bnlang.network.budget import check_limit, check_table
from bnlang.semantics import mistakes
from bnlang.semantics.numbers import Undefined

_SMALL_TABLE = 2**6  # cells; beyond this, operands go through gates


class Kind(enum.Enum):
    NUMBER = "a number"
    TRUTH = "true or false"
    STATE = "a state"


class Failed(NamedTuple):
    """No value. That is a mistake only if no `if` steers round it."""

    diagnostic: Diagnostic | None  # None for an answer that is not known yet


Value = Fraction | bool | str | Failed


class Term(NamedTuple):
    """Each distinct value is held, and so worked out, once."""

    kind: Kind
    values: tuple[Value, ...]
    variables: tuple[str, ...] = ()
    choice: NDArray[np.intp] = np.zeros((), np.intp)  # among `values`; an axis for each variable

    @classmethod
    def of_variable(cls, name: str, kind: Kind, values: Sequence[Value]) -> "Term":
        return cls(kind, tuple(values), (name,), np.arange(len(values)))


class Gates:
    """Hidden variables that each hold one term's value, so that no table needs many parents."""

    def __init__(self, owner: str) -> None:
        self._owner = owner
        self.variables: list[Variable] = []

    def hold(self, term: Term, span: Span) -> Term:
        """The same values, now over one new variable."""
        states = len(term.values)
        check_table(span, (*term.choice.shape, states))
        name = f"{self._owner}\0{len(self.variables)}"
        table = (term.choice[..., np.newaxis] == np.arange(states)).astype(np.float64)
        domain = Domain(tuple(map(str, range(states))))
        self.variables.append(Variable(name, domain, term.variables, table, hidden=True))
        return Term.of_variable(name, term.kind, term.values)


def combine(
    span: Span,
    kind: Kind,
    function: Callable[..., Any],
    terms: Sequence[Term],
    gates: Gates | None,
    strict: bool = True,
) -> Term:
    """Apply a function case by case. A strict one has no value where an operand has none."""

    def apply(values: Sequence[Value]) -> Value:
        for value in values if strict else ():
            if isinstance(value, Failed):
                return value
        try:
            result: Value = function(*values)
        except Undefined as reason:
            return Failed(mistakes.undefined(span, str(reason)))
        return result

    if not any(term.variables for term in terms):
        return Term(kind, (apply([term.values[0] for term in terms]),))
    if gates and len(terms) > 1 and math.prod(_sizes(terms).values()) > _SMALL_TABLE:
        terms = [gates.hold(term, span) if _gate_pays(term, terms) else term for term in terms]
    sizes = _sizes(terms)
    check_table(span, (*sizes.values(), 1))
    counts = [len(term.values) for term in terms]
    joint = np.ravel_multi_index([_spread(term, tuple(sizes)) for term in terms], counts)
    cases, choice = np.unique(joint, return_inverse=True)
    check_limit(span, "this expression", len(cases), "distinct case", limits.ANSWER_CELLS)
    columns = [
        [term.values[index] for index in indices.tolist()]
        for term, indices in zip(terms, np.unravel_index(cases, counts), strict=True)
    ]
    distinct: dict[Value, int] = {}
    merged = [distinct.setdefault(apply(row), len(distinct)) for row in zip(*columns, strict=True)]
    return Term(kind, tuple(distinct), tuple(sizes), np.array(merged)[choice].reshape(joint.shape))


def _sizes(terms: Sequence[Term]) -> dict[str, int]:
    return {
        name: size
        for term in terms
        for name, size in zip(term.variables, term.choice.shape, strict=True)
    }


def _gate_pays(term: Term, among: Sequence[Term]) -> bool:
    """Whether the table shrinks if the term's own variables give way to one for its value."""
    shared = _sizes([other for other in among if other is not term])
    own = [size for name, size in _sizes([term]).items() if name not in shared]
    return len(term.variables) > 1 and len(term.values) < math.prod(own)


def _spread(term: Term, variables: tuple[str, ...]) -> NDArray[np.intp]:
    order = [term.variables.index(name) for name in variables if name in term.variables]
    missing = [axis for axis, name in enumerate(variables) if name not in term.variables]
    return np.expand_dims(term.choice.transpose(order), missing)
