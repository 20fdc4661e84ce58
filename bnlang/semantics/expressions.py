"""One evaluator for probabilities, events and assertions."""

import functools
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from bnlang.errors import Abandoned, ModelError, Span
from bnlang.network.mistakes import unknown_name, unknown_state
from bnlang.semantics import mistakes, numbers
from bnlang.semantics.scope import Scope
from bnlang.semantics.states import Subject, state_spelling
from bnlang.semantics.terms import Failed, Gates, Kind, Term, Value, combine
from bnlang.syntax import tree
from bnlang.syntax.tree import Expression

QUESTIONS = ("P", "independent")

_RELATIONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_TRUTHS = {"true": True, "false": False}


class Evaluator:
    """Without `gates`, an expression must be constant: it may not mention a variable."""

    def __init__(self, scope: Scope, gates: Gates | None = None) -> None:
        self.scope, self.gates = scope, gates

    def constant(self, node: Expression) -> Fraction:
        (value,) = settled(self.number(node)).values
        assert isinstance(value, Fraction)
        return value

    def integer(self, node: Expression) -> int:
        value = Evaluator(self.scope).constant(node)
        if value.denominator != 1 or abs(value) >= 10**30:
            raise ModelError(mistakes.expected(node.span, "a whole number"))
        return value.numerator

    def bounds(self, node: tree.Interval) -> tuple[int, int]:
        low, high = self.integer(node.low), self.integer(node.high)
        if low > high:
            raise ModelError(mistakes.empty_range(node.span, low, high))
        return low, high

    def members(self, subject: Subject, node: Expression) -> list[int]:
        """The positions of the states in a set or a range, or of a single state."""
        if isinstance(node, tree.Interval):
            return subject.between(node, *self.bounds(node))
        items = node.items if isinstance(node, tree.Set) else (node,)
        return [subject.state(item) for item in items]

    def number(self, node: Expression) -> Term:
        if subject := self._subject(node):
            if subject.domain.values is None:
                raise ModelError(mistakes.no_values(node.span, subject.name))
            return Term.of_variable(subject.name, Kind.NUMBER, subject.domain.values)
        return self._counted(self.term(node), node.span)

    def truth(self, node: Expression) -> Term:
        term = self.term(node)
        if term.kind is Kind.TRUTH:
            return term
        if subject := self._subject(node):
            raise ModelError(mistakes.not_boolean(node.span, subject.name, subject.domain))
        raise ModelError(mistakes.wrong_kind(node.span, Kind.TRUTH.value, term.kind.value))

    def term(self, node: Expression) -> Term:
        match node:
            case tree.Number(span):
                return self.apply(span, Kind.NUMBER, lambda: numbers.literal(span.text))
            case tree.Name():
                return self._name(node)
            case tree.Group(_, inner):
                return self.term(inner)
            case tree.Prefix(span, "not", operand):
                return self.apply(span, Kind.TRUTH, operator.not_, self.truth(operand))
            case tree.Prefix(span, _, operand):
                return self.apply(span, Kind.NUMBER, operator.neg, self.number(operand))
            case tree.Operation():
                return self._operation(node)
            case tree.Comparison():
                return self.comparison(node)
            case tree.Conditional():
                return self._conditional(node)
            case tree.Call():
                return self.call(node)
        raise ModelError(mistakes.out_of_place(node))

    def call(self, node: tree.Call) -> Term:
        name, arguments = node.function.text, node.arguments
        if name in (*QUESTIONS, "do", "likelihood"):
            raise ModelError(mistakes.misplaced_call(node.function.span, name))
        if name not in numbers.UNARY and name not in numbers.VARIADIC:
            known = [*numbers.UNARY, *numbers.VARIADIC, *QUESTIONS, "do", "likelihood"]
            raise ModelError(unknown_name(node.function.span, name, known, "function"))
        if name in numbers.UNARY:
            if len(arguments) != 1 or node.given:
                raise ModelError(mistakes.usage(node.span, name, f"{name}(x)"))
            return self.arithmetic(node.span, numbers.UNARY[name], self.number(arguments[0]))
        if not arguments or node.given:
            raise ModelError(mistakes.usage(node.span, name, f"{name}(x, y, ...)"))
        step = functools.partial(self.arithmetic, node.span, numbers.VARIADIC[name])
        return functools.reduce(step, map(self.number, arguments))

    def comparison(self, node: tree.Comparison) -> Term:
        span, relation, left, right = node
        if relation == "~=":
            raise ModelError(mistakes.misplaced_approximation(span))
        if relation in ("in", "not in"):
            return self._membership(node)
        if relation in ("=", "!=") and (by_name := self._by_state_name(node)):
            return by_name
        holds = functools.partial(self._holds, relation)
        return self.apply(span, Kind.TRUTH, holds, self.number(left), self.number(right))

    def _holds(self, relation: str, left: Fraction, right: Fraction) -> bool:
        close = abs(left - right) <= self.tolerance(relation) * max(abs(left), abs(right))
        return _RELATIONS[relation](left, left if close else right)

    def tolerance(self, relation: str) -> Fraction:
        """The share of two numbers by which they may differ, and still count as equal."""
        return numbers.ROUNDING

    def arithmetic(self, span: Span, function: Callable[..., Fraction], *terms: Term) -> Term:
        return self.apply(span, Kind.NUMBER, functools.partial(numbers.apply, function), *terms)

    def variable(self, name: tree.Name) -> Subject:
        domain = self.scope.domain(name)
        if not self.gates:
            raise ModelError(mistakes.not_constant(name.span, name.text))
        return Subject(name.text, domain)

    def apply(self, span: Span, kind: Kind, function: Callable[..., Any], *terms: Term) -> Term:
        return combine(span, kind, function, terms, self.gates)

    def _counted(self, term: Term, span: Span) -> Term:
        if term.kind is Kind.STATE:
            raise ModelError(mistakes.wrong_kind(span, Kind.NUMBER.value, Kind.STATE.value))
        return term if term.kind is Kind.NUMBER else self.apply(span, Kind.NUMBER, Fraction, term)

    def _subject(self, node: Expression) -> Subject | None:
        """The variable that a node names, if it is just a variable's name."""
        node = tree.ungrouped(node)
        if isinstance(node, tree.Name) and node.text in self.scope.domains:
            return self.variable(node)
        return None

    def _name(self, name: tree.Name) -> Term:
        if name.text in _TRUTHS:
            if name.text in self.scope:
                raise ModelError(mistakes.ambiguous(name.span, name.text, "a truth value"))
            return Term(Kind.TRUTH, (_TRUTHS[name.text],))
        if name.text in self.scope.parameters:
            return Term(Kind.NUMBER, (self.scope.parameter(name),))
        if name.text not in self.scope and not self.gates:
            raise self.scope.unknown(name, "parameter", self.scope.parameters)
        _, domain = self.variable(name)
        if domain.is_boolean:
            truths = [state.lower() == "true" for state in domain.states]
            return Term.of_variable(name.text, Kind.TRUTH, truths)
        return Term.of_variable(name.text, Kind.STATE, domain.states)

    def _operation(self, node: tree.Operation) -> Term:
        logical = node.operators[0] in ("and", "or")
        terms = map(self.truth if logical else self.number, node.operands)
        result = next(terms)
        for symbol, operand, term in zip(node.operators, node.operands[1:], terms, strict=True):
            span = node.span.to(operand.span)
            if logical:
                step = functools.partial(_short_circuit, symbol == "or")
                result = combine(span, Kind.TRUTH, step, (result, term), self.gates, strict=False)
            else:
                result = self.arithmetic(span, numbers.OPERATORS[symbol], result, term)
        return result

    def _conditional(self, node: tree.Conditional) -> Term:
        test, then, otherwise = (
            self.truth(node.test),
            self.term(node.then),
            self.term(node.otherwise),
        )
        if then.kind is not otherwise.kind:
            then, otherwise = self.number(node.then), self.number(node.otherwise)
        terms = test, then, otherwise
        return combine(node.span, then.kind, _choose, terms, self.gates, strict=False)

    def _membership(self, node: tree.Comparison) -> Term:
        subject = self._subject(node.left)
        if subject is None:
            self.term(node.left)
            raise ModelError(mistakes.expected(node.left.span, "a variable before `in`"))
        return _among(subject, set(self.members(subject, node.right)), node.operator == "in")

    def _by_state_name(self, node: tree.Comparison) -> Term | None:
        """`Variable = state` and `Variable = Variable`. None if it is numbers that are compared."""
        for side, other in ((node.left, node.right), (node.right, node.left)):
            subject = self._subject(side)
            if subject and (position := self._state_named(subject, other)) is not None:
                return _among(subject, {position}, node.operator == "=")
        left, right = self._subject(node.left), self._subject(node.right)
        if not (left and right):
            return None
        sides = [_state_names(left), _state_names(right)]
        if set(sides[0].values).isdisjoint(sides[1].values):
            raise ModelError(mistakes.no_common_state(node.span, left.name, right.name))
        return self.apply(node.span, Kind.TRUTH, _RELATIONS[node.operator], *sides)

    def _state_named(self, subject: Subject, node: Expression) -> int | None:
        text = state_spelling(node)
        if text is None:
            options = tree.joined_by("or", node)
            first = state_spelling(options[0]) or ""
            if isinstance(node, tree.Set) or (options[1:] and first in subject.domain.positions):
                raise ModelError(mistakes.several_states(node.span, subject.name))
            return None
        position = subject.domain.find(text)
        if isinstance(node, tree.Name) and text in self.scope:
            if position is not None:
                raise ModelError(mistakes.ambiguous_state(node.span, text, subject.name))
            return None
        if position is not None:
            return position
        if isinstance(node, tree.Name) or self.constant(node) not in (subject.domain.values or ()):
            raise ModelError(unknown_state(node.span, text, subject.name, subject.domain))
        return None


def settled(term: Term) -> Term:
    """The term, if it has a value in every case."""
    for value in term.values:
        if isinstance(value, Failed):
            raise ModelError(value.diagnostic) if value.diagnostic else Abandoned
    return term


def _among(subject: Subject, positions: set[int], inside: bool) -> Term:
    truths = [(position in positions) == inside for position in range(len(subject.domain))]
    return Term.of_variable(subject.name, Kind.TRUTH, truths)


def _state_names(subject: Subject) -> Term:
    name, domain = subject
    states = [state.lower() if domain.is_boolean else state for state in domain.states]
    return Term.of_variable(name, Kind.STATE, states)


def _short_circuit(decisive: bool, left: Value, right: Value) -> Value:
    return left if left is decisive or isinstance(left, Failed) else right


def _choose(test: Value, then: Value, otherwise: Value) -> Value:
    return test if isinstance(test, Failed) else then if test else otherwise
