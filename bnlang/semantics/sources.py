"""A file and all that it includes."""

from collections.abc import Callable, Iterator

from bnlang.errors import ModelError, Report, Source, Span
from bnlang.semantics import mistakes
from bnlang.semantics.scope import Doubts
from bnlang.syntax import parse_model, tree

# From the including source and the path as written. One file must always give the same Source.
ReadInclude = Callable[[Source, str], Source]


class Sources:
    def __init__(self, main: Source, read: ReadInclude, report: Report, doubts: Doubts) -> None:
        self._read, self._report, self._doubts = read, report, doubts
        self.files = {main: parse_model(main, report)}
        self.statements: list[tree.Statement] = []  # each file's stand where it is first included
        reading: list[Iterator[tree.Statement]] = [iter(self.files[main].statements)]
        while reading:
            statement = next(reading[-1], None)
            if statement is None:
                reading.pop()
            elif isinstance(statement, tree.Include):
                reading.append(iter(self._included(statement)))
            else:
                self.statements.append(statement)

    def doc(self, statement: Span) -> str:
        return self.files[statement.source].docs.get(statement.start, "")

    def _included(self, statement: tree.Include) -> tuple[tree.Statement, ...]:
        span, path = statement.path
        try:
            source = self._read(span.source, path)
        except ModelError as error:
            self._report.add(mistakes.cannot_include(span, error.diagnostics[0]))
            self._doubts.incomplete = True
            return ()
        if source in self.files:
            return ()
        self.files[source] = parse_model(source, self._report)
        return self.files[source].statements
