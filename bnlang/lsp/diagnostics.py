"""The compiler's diagnostics and their fixes, as the protocol has them."""

from collections.abc import Callable, Iterator

from lsprotocol import types

from bnlang.errors import Diagnostic, Source, Span
from bnlang.lsp.analysis import Analysis

Locate = Callable[[Span], types.Location]

_TITLES = {"missing-rows": "Add the missing rows", "unlabelled-rows": "Label the rows"}


def in_file(analysis: Analysis, source: Source) -> Iterator[tuple[Span, Diagnostic]]:
    for diagnostic in analysis.diagnostics:
        span = analysis.absolute(diagnostic.span or analysis.sources[analysis.root].whole)
        if span.source is source:
            yield span, diagnostic


def converted(
    analysis: Analysis, span: Span, found: Diagnostic, locate: Locate
) -> types.Diagnostic:
    is_error = found.severity == "error"
    notes = (note._replace(span=analysis.absolute(note.span)) for note in found.notes)
    return types.Diagnostic(
        range=locate(span).range,
        message="\n".join(
            filter(None, (found.message, found.label, found.help and f"help: {found.help}"))
        ),
        severity=types.DiagnosticSeverity.Error if is_error else types.DiagnosticSeverity.Warning,
        code=found.code,
        source="bnc",
        related_information=[
            types.DiagnosticRelatedInformation(locate(s), text) for s, text in notes
        ],
    )


def quick_fixes(analysis: Analysis, view: Span, locate: Locate) -> Iterator[types.CodeAction]:
    line_end = view.source.line_end
    lines = [view.source.position(offset)[0] for offset in (view.start, view.end)]
    for span, diagnostic in in_file(analysis, view.source):
        first, last = (span.source.position(offset)[0] for offset in (span.start, span.end))
        if diagnostic.fix and first <= lines[1] and lines[0] <= last:
            place, text = locate(analysis.absolute(diagnostic.fix.span)), diagnostic.fix.text
            edit = types.TextEdit(place.range, text.replace("\n", line_end))
            yield types.CodeAction(
                title=_TITLES.get(diagnostic.code, f"Change to {text}"),
                kind=types.CodeActionKind.QuickFix,
                diagnostics=[converted(analysis, span, diagnostic, locate)],
                edit=types.WorkspaceEdit({place.uri: [edit]}),
            )
