"""A file's declarations, nested as its blocks are."""

from collections.abc import Callable, Iterator, Sequence

from lsprotocol import types

from bnlang.errors import Span
from bnlang.syntax import tree

_KINDS = {
    tree.Definition: types.SymbolKind.Variable,
    tree.Broken: types.SymbolKind.Variable,
    tree.Param: types.SymbolKind.Constant,
    tree.States: types.SymbolKind.Enum,
    tree.SharedTable: types.SymbolKind.Function,
}


def outline(
    statements: Sequence[tree.Statement], locate: Callable[[Span], types.Range]
) -> Iterator[types.DocumentSymbol]:
    for statement in statements:
        whole = locate(statement.span)
        if isinstance(statement, tree.Block):
            inside = list(outline(statement.body, locate))
            extent = types.Range(whole.start, inside[-1].range.end if inside else whole.end)
            name = " ".join(statement.span.text.removesuffix("{").split())
            yield types.DocumentSymbol(
                name, types.SymbolKind.Namespace, extent, whole, children=inside
            )
        elif not isinstance(statement, tree.Assert | tree.Include):
            parents = statement.parents if isinstance(statement, tree.Definition) else ()
            detail = f"| {', '.join(parent.span.text for parent in parents)}" if parents else None
            place = statement.name.span
            yield types.DocumentSymbol(
                place.text, _KINDS[type(statement)], whole, locate(place), detail
            )
