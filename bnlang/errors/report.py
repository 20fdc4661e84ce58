"""Gathering every mistake of one run."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from bnlang.errors.diagnostic import Diagnostic
from bnlang.errors.exceptions import ModelError, TooLarge

# Adds to a diagnostic which turn of a loop, or which use of a shared table, it arose in.
Context = Callable[[Diagnostic], Diagnostic]


class Abandoned(Exception):
    """The work at hand rests on something whose mistake is already reported."""


class Report:
    """Text that is checked many times gets each kind of mistake reported once."""

    def __init__(self) -> None:
        self._found: dict[Hashable, Diagnostic] = {}
        self._contexts: list[Context | None] = []
        self.remarks = 0  # errors and warnings, each time that they were met
        self.failures = 0  # parts that went wrong, those abandoned in silence included

    def add(self, *diagnostics: Diagnostic) -> None:
        for diagnostic in diagnostics:
            self.failures += diagnostic.severity == "error"
            self.remarks += 1
            span = diagnostic.span
            key = (diagnostic.code, span) if span and span.end else diagnostic
            if key not in self._found:
                for context in filter(None, reversed(self._contexts)):
                    diagnostic = context(diagnostic)
                self._found[key] = diagnostic

    @contextmanager
    def recovering(self, context: Context | None = None) -> Iterator[None]:
        """Check one independent part: record its mistake, and go on after it."""
        self._contexts.append(context)
        try:
            yield
        except (ModelError, TooLarge) as error:
            self.add(*error.diagnostics)
        except Abandoned:
            self.failures += 1
        finally:
            self._contexts.pop()

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return tuple(sorted(self._found.values(), key=_place))

    def finish(self) -> tuple[Diagnostic, ...]:
        """The warnings in source order. If there are errors, raise them with the warnings."""
        if self.failures:
            raise ModelError(*self.diagnostics)
        return self.diagnostics


def _place(diagnostic: Diagnostic) -> tuple[str, int]:
    return (diagnostic.span.source.name, diagnostic.span.start) if diagnostic.span else ("", 0)
