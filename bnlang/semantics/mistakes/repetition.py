"""Mistakes in loops, indices, shared tables and included files."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from bnlang.errors import Diagnostic, Note, Span
from bnlang.errors.wording import listed
from bnlang.network.names import spell
from bnlang.semantics.mistakes.expressions import expected, named
from bnlang.syntax import tree


def in_turn(diagnostic: Diagnostic, turns: Sequence[tuple[tree.Name, int]]) -> Diagnostic:
    values = ", ".join(f"{spell(name.text)} = {value}" for name, value in turns)
    return replace(diagnostic, message=f"{diagnostic.message} (when {values})")


def in_use(span: Span, name: str, diagnostic: Diagnostic) -> Diagnostic:
    message = f"{diagnostic.message} (as used for {named(name)})"
    return replace(diagnostic, message=message, notes=(*diagnostic.notes, Note(span, "used here")))


def cannot_include(span: Span, cause: Diagnostic) -> Diagnostic:
    looked = f"looked for {cause.file}" if cause.file else ""
    return replace(cause, span=span, label=looked)


def only_at_the_top(span: Span, block: Span) -> Diagnostic:
    keyword = re.split(r"\W", span.text)[0]
    return Diagnostic(
        "misplaced",
        f"`{keyword}` cannot be used inside a block",
        span._replace(end=span.start + len(keyword)),
        notes=(Note(block, "move it out of this"),),
    )


def defined_in_every_turn(span: Span, name: str) -> Diagnostic:
    advice = "give it an index for each loop around it, as in `X[i][j]`"
    return Diagnostic(
        "repeated", f"{named(name)} is defined in more than one turn", span, help=advice
    )


def built_in_name(span: Span, name: str) -> Diagnostic:
    return Diagnostic("ambiguous", f"{named(name)} is built in", span, help="choose another name")


def list_for_variable(span: Span) -> Diagnostic:
    advice = "a list goes among parents or arguments, as in `count(X[1..3])`"
    return expected(span, "one variable, but this is a list", advice)


def unknown_index(span: Span, name: str, stem: str, indices: Collection[int]) -> Diagnostic:
    low, high = min(indices), max(indices)
    shown = (
        f"{low}..{high}"
        if high - low + 1 == len(indices) > 1
        else listed(map(str, sorted(indices)))
    )
    message = f"there is no variable named {named(name)}"
    return Diagnostic("unknown-name", message, span, help=f"{named(stem)} takes an index: {shown}")


def unused_table(span: Span) -> Diagnostic:
    message = "nothing uses this table, so its rows are not checked"
    return Diagnostic("unused", message, span, help="use it, or remove it", severity="warning")
