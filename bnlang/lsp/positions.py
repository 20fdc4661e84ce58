"""Offsets to the protocol's positions and back, on our own index of lines."""

from typing import NamedTuple

from lsprotocol import types

from bnlang.errors import Source, Span

_UNITS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Positions(NamedTuple):
    encoding: str  # in whose units the editor counts columns

    def position(self, source: Source, offset: int) -> types.Position:
        line, column = source.position(min(offset, len(source.text)))
        codec, size = _UNITS[self.encoding]
        before = source.text[offset - column + 1 : offset].encode(codec, "surrogatepass")
        return types.Position(line - 1, len(before) // size)

    def range(self, span: Span) -> types.Range:
        return types.Range(
            self.position(span.source, span.start), self.position(span.source, span.end)
        )

    def offset(self, source: Source, position: types.Position) -> int:
        if position.line >= len(source.line_starts):
            return len(source.text)
        codec, size = _UNITS[self.encoding]
        before = source.line(position.line + 1).encode(codec, "replace")[
            : position.character * size
        ]
        return source.line_starts[position.line] + len(before.decode(codec, "ignore"))
