"""The wording of the mistakes that the semantic pass finds."""

import re
from collections.abc import Sequence

from bnlang.errors import Diagnostic, Fix, Note, Span
from bnlang.errors.wording import quoted
from bnlang.network import Domain
from bnlang.network.names import spell, spell_finding, spell_state
from bnlang.syntax import tree


def named(name: str) -> str:
    return f"`{spell(name)}`"


# ---- Tables


def row_sum_advice(entries: Sequence[tree.Expression], states: int, transposed: bool) -> str:
    if transposed:
        return "the columns sum to one instead: give each case of the parents a row, not a column"
    values = [each.right if isinstance(each, tree.Comparison) else each for each in entries]
    if any(isinstance(value, tree.Blank) for value in values):
        return "the other entries leave nothing for `_`; lower one of them"
    if 0 < len(entries) < states:
        return "a state that is left out gets 0; with `state = _` it takes what is left"
    return "write `_` for one entry, and it takes what is left"


def unlabelled_rows(span: Span, parents: Sequence[str], table: Span, rows: list[str]) -> Diagnostic:
    advice = f"start each row with a state of {quoted(map(spell, parents))}, and a colon"
    if rows:
        shown = rows if len(rows) <= 8 else [*rows[:7], "..."]
        advice = "\n".join(["label the rows, and check that this is the order you meant:", *shown])
    return Diagnostic(
        "unlabelled-rows",
        "these numbers do not say which case of the parents they are for",
        span,
        help=advice,
        fix=Fix(table, "<\n" + "".join(f"  {row}\n" for row in rows) + ">") if rows else None,
    )


def labels_without_parents(span: Span, name: str) -> Diagnostic:
    return Diagnostic(
        "label-count",
        f"this row has a label, but {named(name)} has no parents",
        span,
        help=f"name a parent (`{spell(name)} | Parent < ... >`), or for a state of its own "
        "write `state = p`",
    )


def misplaced_label(span: Span, wanted: str, owner: str, parents: Sequence[str]) -> Diagnostic:
    return Diagnostic(
        "unknown-state",
        f"`{span.text}` is a state of {named(owner)}, but this place is for {named(wanted)}",
        span,
        help=f"labels follow the order of the parents: {', '.join(map(spell, parents))}",
    )


def unreachable_row(span: Span, covering: Sequence[Span], has_parents: bool) -> Diagnostic:
    advice = "the first matching row wins, so an exception goes before its rule"
    return Diagnostic(
        "unreachable-row",
        "this row can never apply",
        span,
        notes=tuple(Note(each, "this row comes first") for each in covering),
        help=advice if has_parents else "a variable without parents has one row, joined by commas",
    )


def spare_else(span: Span) -> Diagnostic:
    return Diagnostic(
        "spare-else",
        "the rows above leave no case for `else`",
        span,
        help="remove this row",
        severity="warning",
    )


def overlap(span: Span, other: Span, case: str) -> Diagnostic:
    return Diagnostic(
        "overlap",
        f"two rows disagree about the case ({case})",
        span,
        label="and so does this one",
        notes=(Note(other, "this row matches it"),),
        help="settle that case with a row of its own above both",
    )


def boolean_order(span: Span, name: str, length: int) -> Diagnostic:
    advice = "write P(true) alone, name the states (`true = 0.2, false = 0.8`), or declare their "
    advice += f"order: `{spell(name)}: {{true, false}}`"
    if length > 2:
        advice = f"for more than two states, list them: `{spell(name)}: {{a, b, c}}`"
    elif re.fullmatch(r"0,[0-9]+", span.text):
        advice = f"a decimal takes a point: `{span.text.replace(',', '.')}`"
    return Diagnostic(
        "boolean-order",
        f"{named(name)} is Boolean and takes one number, P(true), but this row has {length}",
        span,
        help=advice,
    )


def mixed_entries(span: Span) -> Diagnostic:
    return Diagnostic(
        "mixed-entries",
        "some of these entries name their state and some do not",
        span,
        help="write all of them as `state = p`, or none",
    )


def state_for_number(span: Span, state: str) -> Diagnostic:
    return expected(
        span, "a probability", f"to make this state certain, write `-> {spell_state(state)}`"
    )


def unquoted_state(span: Span) -> Diagnostic:
    advice = f'a state that is not a plain name or an integer goes in quotes: `"{span.text}"`'
    return expected(span, "the name of a state", advice if len(span.text) < 40 else "")


def empty_range(span: Span, low: int, high: int) -> Diagnostic:
    return Diagnostic(
        "range", f"the range {low}..{high} is empty", span, help="the low end is first"
    )


# ---- Expressions


def expected(span: Span, what: str, advice: str = "") -> Diagnostic:
    return Diagnostic("type", f"expected {what}", span, help=advice)


def state_for_variable(span: Span, variable: str) -> Diagnostic:
    return Diagnostic(
        "unknown-name",
        f"`{span.text}` is not a variable, but a state of {named(variable)}",
        span,
        help=f"write `{spell(variable)} = {span.text}`, or `{spell(variable)} in {{...}}`",
    )


def several_states(span: Span, variable: str) -> Diagnostic:
    return expected(span, "one state", f"for several, write `{spell(variable)} in {{a, b}}`")


def wrong_kind(span: Span, wanted: str, found: str) -> Diagnostic:
    return expected(span, f"{wanted}, but this is {found}")


def out_of_place(node: tree.Expression) -> Diagnostic:
    match node:
        case tree.Blank():
            advice = "`_` is what the other entries of a row leave, or any state in a label"
        case tree.Star():
            advice = "`*` stands alone before the bar: `P(* | A)`"
        case tree.Set():
            advice = "to test for one of several states, write `A in {a, b}`"
        case tree.Pair():
            advice = "to name a state, write `A = a`"
        case _:
            advice = ""
    return expected(node.span, "a single value", advice)


def no_values(span: Span, name: str) -> Diagnostic:
    return Diagnostic(
        "type",
        f"the states of {named(name)} are not numbers, so they have no order or arithmetic",
        span,
        help="name the states that you mean: `a or b` in a row's label, `in {a, b}` in an event",
    )


def not_boolean(span: Span, name: str, domain: Domain) -> Diagnostic:
    advice = f"compare it with a state: `{spell_finding(name, domain.states[0])}`"
    return expected(span, f"true or false, but {named(name)} is not Boolean", advice)


def no_common_state(span: Span, left: str, right: str) -> Diagnostic:
    message = f"{named(left)} and {named(right)} have no state in common, so they are never equal"
    return Diagnostic("type", message, span)


def not_constant(span: Span, name: str) -> Diagnostic:
    advice = "to depend on a variable, list it after the bar and give each of its states a row"
    return expected(span, f"a fixed number, but {named(name)} is a variable", advice)


def ambiguous(span: Span, name: str, other: str) -> Diagnostic:
    message = f"{named(name)} could be {other}, or a variable or parameter"
    return Diagnostic("ambiguous", message, span, help="rename the variable or parameter")


def ambiguous_state(span: Span, name: str, variable: str) -> Diagnostic:
    return Diagnostic(
        "ambiguous",
        f"{named(name)} could be a state of {named(variable)}, or a variable or parameter",
        span,
        help=f"for the state, write `{spell(variable)} in {{{spell(name)}}}`",
    )


def undefined(span: Span, reason: str) -> Diagnostic:
    return Diagnostic("arithmetic", reason, span)


def usage(span: Span, function: str, form: str) -> Diagnostic:
    return Diagnostic(
        "arguments", f"these are not the arguments of `{function}`", span, help=f"write `{form}`"
    )


# ---- Questions


def misplaced_call(span: Span, function: str) -> Diagnostic:
    if function in ("do", "likelihood"):
        advice = f"it stands by itself after the bar of a question: `P(A | {function}(...), C)`"
    else:
        advice = "a question belongs in a query or an `assert`, and not inside another question"
    return Diagnostic("misplaced", f"`{function}` cannot be used here", span, help=advice)


def misplaced_approximation(span: Span) -> Diagnostic:
    advice = "it compares an answer with a rounded number: `assert P(A) ~= 0.28`"
    return Diagnostic("misplaced", "`~=` cannot be used here", span, help=advice)


def variable_outside_question(span: Span) -> Diagnostic:
    advice = f"ask for its probability: `P({span.text})`"
    return Diagnostic("misplaced", "a variable has no value outside a question", span, help=advice)


def approximation_needs_digits(span: Span) -> Diagnostic:
    advice = "`~= 0.50` allows 0.495 to 0.505; to compare with anything else, use `==`"
    return expected(span, "a number with a point or an exponent, to say how close is close", advice)


def table_for_number(span: Span) -> Diagnostic:
    advice = "give each variable in it a state, as in `P(A = a | B = b)`"
    return expected(span, "one number, but this question has a table for its answer", advice)


def likelihood_order(span: Span) -> Diagnostic:
    return Diagnostic(
        "boolean-order",
        "these weights do not say which is for `true`",
        span,
        help="name the states: `[true = 0.8, false = 0.1]`",
    )


def incomplete_likelihood(span: Span, absent: Sequence[str]) -> Diagnostic:
    return Diagnostic(
        "row-length",
        f"this likelihood has no weight for {quoted(map(spell_state, absent))}",
        span,
        help="only the ratios of the weights count, so each state needs one, even if it is 0",
    )


def negative_likelihood(span: Span) -> Diagnostic:
    return Diagnostic("range", "a likelihood cannot be negative", span)
