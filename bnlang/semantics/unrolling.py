"""Loops become one instance of each statement for each turn, after their size is checked."""

import re
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from bnlang.errors import Diagnostic, ModelError, Report, Span
from bnlang.network import limits
from bnlang.network.mistakes import over_limit
from bnlang.semantics import mistakes
from bnlang.semantics.expressions import Evaluator
from bnlang.semantics.scope import Scope
from bnlang.syntax import tree


class Place(NamedTuple):
    """The turn of each loop that is under way, and the plate."""

    turns: tuple[tuple[tree.Name, int], ...] = ()
    plate: str | None = None

    def scope(self, outer: Scope) -> Scope:
        return outer.within({name.text: Fraction(value) for name, value in self.turns}, self.plate)

    def turn(self, loop: tree.Loop, value: int) -> "Place":
        return Place((*self.turns, (loop.variable, value)), self.plate)

    def key(self, span: Span) -> Hashable:
        """Equal for turns in which a stretch of text means the same: it may not use every loop."""
        used = _words(span) if self.turns else frozenset()
        return span, *(value for name, value in self.turns if used is None or name.text in used)

    def explain(self, diagnostic: Diagnostic) -> Diagnostic:
        return mistakes.in_turn(diagnostic, self.turns) if self.turns else diagnostic


@lru_cache(maxsize=2**10)
def _words(span: Span) -> frozenset[str] | None:
    """All that could be a name in a text, or None if one may be spelled in another way."""
    text = span.text
    return (
        frozenset(re.findall(r"[A-Za-z_]\w*", text)) if text.isascii() and '"' not in text else None
    )


class Instance(NamedTuple):
    statement: tree.Definition | tree.Assert
    place: Place


class _Size(NamedTuple):
    turns: int = 0
    variables: int = 0
    assertions: int = 0

    def plus(self, other: "_Size", times: int, span: Span) -> "_Size":
        total = _Size(
            self.turns + times * other.turns,
            self.variables + times * other.variables,
            self.assertions + times * other.assertions,
        )
        for count, noun, limit in (
            (total.variables, "variable", limits.VARIABLES),
            (total.assertions, "assertion", limits.VARIABLES),
            (total.turns, "loop turn", limits.LOOP_TURNS),
        ):
            if count > limit:
                raise ModelError(over_limit(span, "by here, the model", count, noun, limit))
        return total


def _turns_differ(loop: tree.Loop) -> bool:
    """Whether some turns may hold more than others. A window like `i..i+2` only slides."""
    name = loop.variable.text
    for inner in tree.statements_in(loop.body):
        if isinstance(inner, tree.Loop) and _slope(inner.values, name) != 0:
            slopes = {_slope(end, name) for end in tree.children(inner.values)}
            if len(slopes) != 1 or None in slopes or _turns_differ(inner):
                return True
    return False


def _slope(node: tree.Expression, name: str) -> int | None:
    """How much an expression grows with one name, if that is plain from its sums."""
    node = tree.ungrouped(node)
    if isinstance(node, tree.Name):
        return int(node.text == name)
    slopes = [_slope(child, name) for child in tree.children(node)]
    if isinstance(node, tree.Operation) and node.operators[0] in "+-" and None not in slopes:
        signed = zip(("+", *node.operators), slopes, strict=True)
        return sum(-slope if sign == "-" else slope for sign, slope in signed if slope)
    return 0 if all(slope == 0 for slope in slopes) else None


class Unroller:
    def __init__(self, scope: Scope, report: Report) -> None:
        self._scope, self._report = scope, report
        self.failed: dict[Span, tree.Loop] = {}

    def unroll(self, statements: Sequence[tree.Statement]) -> list[Instance]:
        """Raises ModelError, before it unrolls anything, if the model is past a limit."""
        self._size(statements, Place())
        return list(self._instances(statements, Place()))

    def _size(self, statements: Sequence[tree.Statement], place: Place) -> _Size:
        total = _Size()
        for statement in statements:
            match statement:
                case tree.Loop():
                    own = self._loop_size(statement, place)
                case tree.Plate():
                    own = self._size(statement.body, place)
                case _:
                    own = _Size(
                        0, *(isinstance(statement, x) for x in (tree.Definition, tree.Assert))
                    )
            total = total.plus(own, 1, statement.span)
        return total

    def _loop_size(self, loop: tree.Loop, place: Place) -> _Size:
        values = self._values(loop, place)
        turns = max(0, values.stop - values.start)
        if not _turns_differ(loop):
            body = self._size(loop.body, place.turn(loop, values.start)) if turns else _Size()
            return _Size(turns=turns).plus(body, turns, loop.span)
        total = _Size().plus(_Size(turns=1), turns, loop.span)
        for value in values:
            total = total.plus(self._size(loop.body, place.turn(loop, value)), 1, loop.span)
        return total

    def _instances(self, statements: Sequence[tree.Statement], place: Place) -> Iterator[Instance]:
        for statement in statements:
            match statement:
                case tree.Loop():
                    for value in self._values(statement, place) if statement.body else ():
                        yield from self._instances(statement.body, place.turn(statement, value))
                case tree.Plate(_, name, body):
                    yield from self._instances(body, Place(place.turns, name.text))
                case tree.Definition() | tree.Assert():
                    yield Instance(statement, place)

    def _values(self, loop: tree.Loop, place: Place) -> range:
        with self._report.recovering(place.explain):
            if not isinstance(loop.values, tree.Interval):
                raise ModelError(mistakes.expected(loop.values.span, "a range, such as `1..10`"))
            return Evaluator(place.scope(self._scope)).indices(loop.values)
        self.failed[loop.span] = loop
        return range(0)
