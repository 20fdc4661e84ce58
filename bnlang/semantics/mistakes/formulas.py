"""Mistakes in domains, functions and distributions."""

import math
from dataclasses import replace

from bnlang.errors import Diagnostic, Span
from bnlang.errors.wording import listed, quoted, significant
from bnlang.network import BOOLEAN, Domain
from bnlang.network.distributions import Distribution
from bnlang.network.domain import number_text
from bnlang.network.names import spell, spell_state
from bnlang.semantics.mistakes.expressions import expected, named


def outside_domain(span: Span, result: str, name: str, domain: Domain) -> Diagnostic:
    advice = f"its states are {quoted(map(spell_state, domain.states))}"
    if domain is BOOLEAN:
        advice = (
            f"a probability goes in a table (`{spell(name)} < 0.2 >`), and a number in a `param`; "
            f"or declare its states (`{spell(name)}: 0..3 = ...`)"
        )
    message = f"this can be {result}, which is no one state of {named(name)}"
    return Diagnostic("outside-domain", message, span, help=advice)


def not_ruled_out(fault: Diagnostic) -> Diagnostic:
    return replace(
        fault,
        message=f"this formula is too wide to rule out that {fault.message}",
        help="it mentions a variable twice; define the shared part as a variable of its own",
    )


def table_as_function(span: Span) -> Diagnostic:
    return expected(span, "a function, but this is a `table`", "a table follows `~`, not `=`")


def lost_mass(span: Span, distribution: Distribution, name: str, loss: float) -> Diagnostic:
    share = significant(float(loss), 3)
    advice = "widen the domain, or write `truncated(...)` to rescale what is inside it"
    return Diagnostic(
        "outside-domain",
        f"{distribution} has {share} of its mass outside the states of {named(name)}",
        span,
        help="nothing is left inside to rescale" if distribution.truncated else advice,
    )


def wrong_domain(span: Span, distribution: Distribution, name: str) -> Diagnostic:
    needs = "`bins(...)` or `real`"
    if not distribution.is_continuous:
        needs = "states that are distinct numbers, such as `0..10`, or `bins(...)`"
    message = f"`{distribution.family}` does not fit the states of {named(name)}"
    return Diagnostic("type", message, span, help=f"it needs {needs}")


def real_needs_density(span: Span, name: str) -> Diagnostic:
    message = f"{named(name)} is a `real`, so it needs a continuous distribution"
    return Diagnostic("real", message, span, help="such as `normal(0, 1)` or `lognormal(3, 0.8)`")


def not_a_distribution(span: Span, found: str) -> Diagnostic:
    advice = "write `bernoulli(p)` for a probability, or define a function with `=`"
    return expected(span, f"a distribution, but this is {found}", advice)


def wrong_gate(span: Span, gate: str, name: str) -> Diagnostic:
    advice = (
        "`noisy_or` makes a Boolean; `noisy_max` takes states in order, by default absent first"
    )
    return Diagnostic(
        "type", f"`{gate}` does not fit the states of {named(name)}", span, help=advice
    )


def unlisted_parent(span: Span, name: str) -> Diagnostic:
    message = f"{named(name)} is used here, but is not among the parents after the bar"
    return Diagnostic("parents", message, span, help="list it too, or leave the bar out")


def unused_parent(span: Span, name: str) -> Diagnostic:
    message = f"{named(name)} is listed as a parent, but has no effect"
    return Diagnostic("parents", message, span, help="use it, or remove it", severity="warning")


def mixed_values(span: Span) -> Diagnostic:
    advice = "write all of them as `state = value`, or none"
    return Diagnostic(
        "mixed-entries", "some of these states have a value and some do not", span, help=advice
    )


def values_twice(span: Span) -> Diagnostic:
    message = "integers, `true` and `false` have values already, and cannot be given others"
    return Diagnostic("ambiguous", message, span, help="give the states names")


def edges_out_of_order(span: Span) -> Diagnostic:
    return Diagnostic("bins", "each edge must be above the one before it", span)


def not_an_edge(span: Span, name: str, domain: Domain) -> Diagnostic:
    edges = (
        listed(number_text(edge) for edge in domain.edges if math.isfinite(edge))
        if len(domain) > 1
        else "its ends"
    )
    return Diagnostic(
        "bins",
        f"the bins of {named(name)} cannot settle this comparison",
        span,
        help=f"use `<` or `>=` with an edge ({edges}), or `=` with a bin's name; "
        "only a finding in a question may give an exact value",
    )
