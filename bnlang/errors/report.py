"""Gathering every mistake of one run."""

from collections.abc import Iterator
from contextlib import contextmanager

from bnlang.errors.diagnostic import Diagnostic
from bnlang.errors.exceptions import ModelError


class Abandoned(Exception):
    """The work at hand rests on something whose mistake is already reported."""


class Report:
    def __init__(self) -> None:
        self._diagnostics: list[Diagnostic] = []
        self.failures = 0  # parts that went wrong, those abandoned in silence included

    def add(self, *diagnostics: Diagnostic) -> None:
        self._diagnostics += diagnostics
        self.failures += any(each.severity == "error" for each in diagnostics)

    @contextmanager
    def recovering(self) -> Iterator[None]:
        """Check one independent part: record its mistake, and go on after it."""
        try:
            yield
        except ModelError as error:
            self.add(*error.diagnostics)
        except Abandoned:
            self.failures += 1

    def finish(self) -> tuple[Diagnostic, ...]:
        """The warnings in source order. If there are errors, raise them with the warnings."""
        found = sorted(dict.fromkeys(self._diagnostics), key=_place)
        if self.failures:
            raise ModelError(*found)
        return tuple(found)


def _place(diagnostic: Diagnostic) -> tuple[str, int]:
    return (diagnostic.span.source.name, diagnostic.span.start) if diagnostic.span else ("", 0)
