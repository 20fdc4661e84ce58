"""A mistake as data, ready for a terminal, JSON or an editor."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from bnlang.errors.source import Span


class Note(NamedTuple):
    """A second place that helps to explain a mistake."""

    span: Span
    label: str


class Fix(NamedTuple):
    """A replacement that would mend a mistake."""

    span: Span
    text: str


@dataclass(frozen=True)
class Diagnostic:
    code: str
    message: str
    span: Span | None = None
    label: str = ""
    help: str = ""
    notes: tuple[Note, ...] = ()
    fix: Fix | None = None
    severity: Literal["error", "warning"] = "error"

    @property
    def file(self) -> str | None:
        return self.span.source.name if self.span else None

    @property
    def line(self) -> int | None:
        return self.span.source.position(self.span.start)[0] if self.span else None

    @property
    def column(self) -> int | None:
        return self.span.source.position(self.span.start)[1] if self.span else None
