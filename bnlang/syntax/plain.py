"""Tokens that stand for a whole set, row or table. They give the tree that their parts would."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property

from bnlang.errors import Span
from bnlang.syntax import tree

_LABEL = r'(?P<label>(?P<digits>[0-9]+)|\w+|"[^"]+")'
_LABEL_IN_A_SET = re.compile(_LABEL)
_LABEL_IN_A_ROW = re.compile(rf"{_LABEL} *(?:,|(?P<colon>:)|(?P<arrow>->))? *")
_ROW = re.compile(r'[\s;]*+((?:[^":-]++|"[^"]*+")++)((?:[^";\r\n]++|"[^"]*+")++)')


def plain_set(span: Span) -> tree.Set:
    labels = _LABEL_IN_A_SET.finditer(span.source.text, span.start, span.end)
    return tree.Set(span, tuple([_label(span, each) for each in labels]))


def plain_row(span: Span) -> tree.Row:
    source, start, end = span
    labels: list[tree.Expression] = []
    while label := _LABEL_IN_A_ROW.match(source.text, start, end):
        labels.append(_label(span, label))
        start = label.end()
        if label["colon"]:
            rest = Span(source, start, end)
            values = (
                tree.Numbers(rest) if "," in rest.text else tree.Entries(rest, (tree.Number(rest),))
            )
            return tree.Row(span, tree.Entries(span.to(labels[-1].span), tuple(labels)), values)
        if label["arrow"]:
            arrow = Span(source, label.start("arrow"), end)
    state = labels.pop()
    entries = tree.Entries(span.to(labels[-1].span), tuple(labels))
    return tree.Row(span, entries, tree.Certain(arrow, state))


class PlainRows:
    """A table's rows. They become nodes only if someone asks, which a sound model never does."""

    def __init__(self, table: Span, parse: Callable[[Span], tuple[tree.Row, ...]]) -> None:
        self._parse = parse
        self._span = Span(table.source, table.start + 1, table.end - 1)

    def __iter__(self) -> Iterator[tree.Row]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def texts(self) -> list[tuple[str, str]]:
        """Each row's labels, and the rest of it from its `:` or `->` on."""
        return _ROW.findall(self._span.source.text, self._span.start, self._span.end)

    @cached_property
    def _rows(self) -> tuple[tree.Row, ...]:
        return self._parse(self._span)


def _label(within: Span, found: re.Match[str]) -> tree.Name | tree.Number:
    place = Span(within.source, *found.span("label"))
    return tree.Number(place) if found["digits"] else tree.Name(place, found["label"].strip('"'))
