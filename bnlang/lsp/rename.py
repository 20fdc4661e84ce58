"""Renaming. The new text is checked, and must be the same model, before it is offered."""

import numpy as np

from bnlang.api.source_files import SourceFiles
from bnlang.errors import BnError, Source, Span
from bnlang.lsp.analysis import Analysis
from bnlang.lsp.symbols import Symbol, name_span
from bnlang.network import Densities, Network
from bnlang.network.names import INDEXED, spell, spell_state, spell_unindexed
from bnlang.semantics import analyse
from bnlang.semantics.uses import Use


class Refused(Exception):
    """The argument tells the user why."""


def renaming(analysis: Analysis, symbol: Symbol, typed: str) -> dict[Span, str]:
    if not analysis.is_sound:
        raise Refused("Mend the model's errors first: they may hide some uses of this name.")
    if not symbol.definitions:
        raise Refused("This state is built in, so there is no declaration to rename.")
    name = typed.strip()
    name = name[1:-1] if len(name) > 1 and name[0] == name[-1] == '"' else name
    edits = {name_span(use): _spelling(use, name) for use in symbol.uses}
    buffers = {file: _edited(source, edits) for file, source in analysis.sources.items()}
    try:
        after = analyse(buffers[analysis.root], {}, SourceFiles(buffers).include).network
    except BnError as error:
        raise Refused(f"After this renaming, {error.diagnostics[0].message}.") from None
    if not _is_same(analysis.checked.network, after):
        raise Refused("This renaming would change the model, because states compare by name.")
    return edits


def _spelling(use: Use, name: str) -> str:
    if use.kind == "state":
        return spell_state(name)
    indexed = INDEXED.fullmatch(str(use.target)) if use.kind == "variable" else None
    if indexed and name_span(use) == use.span:  # the indices are inside its quotes
        return spell(name + indexed[2])
    return spell(name) if use.kind == "variable" and not indexed else spell_unindexed(name)


def _edited(source: Source, edits: dict[Span, str]) -> Source:
    own = (span for span in edits if span.source is source)
    pieces, end = [], 0
    for span in sorted(own, key=lambda span: span.start):
        pieces += [source.text[end : span.start], edits[span]]
        end = span.end
    return Source(source.name, "".join([*pieces, source.text[end:]]))


def _is_same(before: Network, after: Network) -> bool:
    def arrays(network: Network) -> list[np.ndarray]:
        links = (link for variable in network.variables.values() for link in variable.links)
        return [
            x.definition.choice if isinstance(x.definition, Densities) else x.table for x in links
        ]

    old, new = arrays(before), arrays(after)
    return len(old) == len(new) and all(map(np.array_equal, old, new))
