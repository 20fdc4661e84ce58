"""A file and all that it includes."""

import functools
from collections.abc import Callable, Iterator

from bnlang.errors import ModelError, Report, Source
from bnlang.semantics import mistakes
from bnlang.semantics.scope import Doubts
from bnlang.syntax import parse_model, tree

# From the including source and the path as written. One file must always give the same Source.
ReadInclude = Callable[[Source, str], Source]
Parse = Callable[[Source, Report], tree.File]


def parse_once() -> Parse:
    """For sound texts that are to be analysed many times."""
    parsed = functools.cache(lambda source: parse_model(source, Report()))
    return lambda source, _: parsed(source)


class Sources:
    def __init__(
        self, main: Source, read: ReadInclude, parse: Parse, report: Report, doubts: Doubts
    ) -> None:
        self._read, self._parse, self._report, self._doubts = read, parse, report, doubts
        self.files = {main: parse(main, report)}
        self.included: dict[tuple[str, str], Source] = {}  # by the includer's name, and the path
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
        self.docs = {span: doc for file in self.files.values() for span, doc in file.docs.items()}

    def _included(self, statement: tree.Include) -> tuple[tree.Statement, ...]:
        span, path = statement.path
        try:
            source = self.included[span.source.name, path] = self._read(span.source, path)
        except ModelError as error:
            self._report.add(mistakes.cannot_include(span, error.diagnostics[0]))
            self._doubts.incomplete = True
            return ()
        if source in self.files:
            return ()
        self.files[source] = self._parse(source, self._report)
        return self.files[source].statements
