"""A text as bare tokens, for tools that work below the tree or on text that does not parse."""

import re
from collections.abc import Iterator
from functools import cache

from bnlang.errors import Span
from bnlang.syntax.parser import terminal_pattern


@cache
def _token() -> re.Pattern[str]:
    words = "|".join(map(terminal_pattern, ("COMMENT", "STRING", "NUMBER", "NAME")))
    return re.compile(rf"{words}|\w+|->|\.\.|[<>=!~]=|[^\s\ufeff]")


def tokens(span: Span) -> Iterator[Span]:
    """Comments included, and line ends not."""
    matches = _token().finditer(span.source.text, span.start, span.end)
    return (Span(span.source, *match.span()) for match in matches)
