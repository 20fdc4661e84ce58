"""What a place in the text refers to, and every other place that does."""

from collections.abc import Hashable
from typing import NamedTuple

from bnlang.errors import Source, Span
from bnlang.lsp.analysis import Analysis
from bnlang.network.names import INDEXED
from bnlang.semantics.uses import Use
from bnlang.syntax.tokens import tokens


class Symbol(NamedTuple):
    here: list[Use]  # one for each turn of a loop that means something else by this place
    uses: list[Use]  # everywhere; for an indexed variable, of its whole family

    @property
    def definitions(self) -> list[Span]:
        targets = {use.target for use in self.here}
        return list(dict.fromkeys(x.span for x in self.uses if x.declares and x.target in targets))


def name_span(use: Use) -> Span:
    """Without the indices, if there are any."""
    return next(tokens(use.span)) if use.kind == "variable" else use.span


def symbol_at(analysis: Analysis, source: Source, offset: int) -> Symbol | None:
    uses = [use for use in analysis.resolved[1] if use.kind != "rest"]
    around = [x for x in uses if x.span.source is source and x.span.start <= offset <= x.span.end]
    if not around:
        return None
    innermost = min(around, key=lambda use: use.span.end - use.span.start)
    if offset > name_span(innermost).end:  # on an index, which is not this name
        return None
    here = [use for use in around if use[:2] == innermost[:2]]
    # A list of states in a loop may make several domains, but it is one declaration.
    declared = {use.target: use.span for use in uses if use.kind == "state" and use.declares}

    def family(use: Use) -> Hashable:
        if use.kind == "variable" and (indexed := INDEXED.fullmatch(str(use.target))):
            return indexed[1], "[]"
        return declared.get(use.target, use.target)

    wanted = set(map(family, here))
    return Symbol(here, [x for x in uses if x.kind == innermost.kind and family(x) in wanted])
